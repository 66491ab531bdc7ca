import numpy as np
import pandas as pd
import pytest

import imbauto
from imbauto import Context, KnowledgeBase
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.specs import StepSpec
from imbauto.recommender.growth import fit_growth_exponents, scale_to_table_size
from imbauto.recommender.timing import fit_slowdown_exponents, fit_timing_model, predict_fit_seconds

SIZE = {"features": 5, "encoded_features": 5, "classes": 2}


def scale_step(name, row_ratio, minority_count):
    specs = imbauto.load_catalog().specs(StepSpec)
    context = Context(class_counts=(10**7, minority_count))
    candidate = scale_to_table_size(Candidate.parse(name), specs, row_ratio, context)
    return dict(candidate.steps[-1].settings)


def test_trees_grow_only_with_both_row_count_and_minority_count():
    assert scale_step("smote+lightgbm_small", 16, 10**6)["num_leaves"] > 12
    assert scale_step("lightgbm_small", 1e6, 10**6) == scale_step("lightgbm_small", 16, 10**6)
    assert scale_step("lightgbm_small", 16, 600) == scale_step("lightgbm_small", 1.2, 10**6) == {}
    assert scale_step("lightgbm", 16, 10**6) == {}


def test_declared_growth_exponent_scales_a_plugin():
    space = {"depth": imbauto.Range(1, 100, growth=0.5)}
    imbauto.register(
        imbauto.LearnerSpec(name="deep", summary="", factory=lambda _, depth=3: None, space=space)
    )
    assert scale_step("deep", 4, 10**6) == {"depth": 6}


def test_growth_exponent_is_fitted_to_best_settings():
    sizes = {"train_rows": 24_000, "size.rows": 32_000, "size.majority_rows": 20_000}
    candidates = [f"lightgbm_small(num_leaves={count})" for count in (8, 16, 32)]
    trials = pd.DataFrame({"dataset": "cut", "candidate": candidates, "log_loss": [2, 1, 3]})
    exponents = fit_growth_exponents(KnowledgeBase(pd.DataFrame(sizes, index=["cut"]), trials))
    assert list(exponents.values()) == pytest.approx([0.5]), "twice the leaves at 4 times the rows"


@pytest.fixture
def timed_base():
    """Times are linear, but cuts come from a slower machine and grow with the power 1.5."""
    row_counts = np.array([1000, 3000, 6000, 24_000, 96_000])
    is_cut = row_counts > 6000
    datasets = pd.DataFrame(
        {"train_rows": row_counts, "cut_rows": np.where(is_cut, row_counts, np.nan), "digest": "a"}
    )
    seconds = np.where(is_cut, 2 * (row_counts / 6000) ** 1.5, row_counts / 6000)
    trials = pd.DataFrame({"dataset": datasets.index, "fold_seconds": seconds})
    return KnowledgeBase(datasets.assign(**SIZE), trials.assign(candidate="c45", status="done"))


def test_slowdown_exponent_is_independent_of_machine_speed(timed_base):
    assert fit_slowdown_exponents(timed_base) == pytest.approx({"c45": 0.5})


def test_candidate_with_only_cuts_is_timed_from_them(timed_base):
    cuts = KnowledgeBase(timed_base.datasets[3:], timed_base.trials[3:])
    seconds = predict_fit_seconds(fit_timing_model(cuts, ["c45"]), SIZE | {"train_rows": 24_000})
    assert seconds == pytest.approx([16])

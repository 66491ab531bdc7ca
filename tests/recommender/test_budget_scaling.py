from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import imbauto
from imbauto.data.task import Task
from imbauto.evaluation.folds import make_folds
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.roles import DEFAULT_META_REGRESSOR
from imbauto.plugin.specs import MetaRegressorSpec
from imbauto.recommender.recommender import get_recommender
from imbauto.search.candidate_scaling import scale_candidates
from imbauto.search.scheduler import Study

BOOSTED, LINEAR = Candidate.parse("focused_trees"), Candidate.parse("logistic")
ROW_COUNT = 6000


@pytest.fixture(scope="module")
def scale_to_budget():
    catalog, rows = imbauto.load_catalog(), np.arange(ROW_COUNT)
    X, y = np.random.default_rng(0).random((ROW_COUNT, 40)), (rows % 3 == 0).astype(int)
    task = Task(X, y, tuple(map(str, range(40))), (0,) * 40, np.arange(2), 1, rows)
    spec = catalog.find(MetaRegressorSpec, DEFAULT_META_REGRESSOR)
    study = Study(task, make_folds(task), catalog)

    def scale(budget, rows=ROW_COUNT, exclude=(), knowledge_base=None):
        knowledge_base = knowledge_base or imbauto.KnowledgeBase.shipped()
        recommender = get_recommender(knowledge_base, "log_loss", spec)
        scaled_candidates, seconds = scale_candidates(recommender, study, rows, exclude, budget)
        return {
            key: SimpleNamespace(candidate=value, seconds=seconds[key])
            for key, value in scaled_candidates.items()
        }

    return scale


def get_hyperparameters(proposal):
    return dict(proposal.candidate.steps[-1].settings)


def test_short_budget_reduces_trees_and_raises_learning_rate(scale_to_budget):
    long_budget, short_budget = scale_to_budget(600), scale_to_budget(0.1)
    assert long_budget[BOOSTED].candidate == BOOSTED
    assert get_hyperparameters(short_budget[BOOSTED])["n_estimators"] < 125
    assert get_hyperparameters(short_budget[BOOSTED])["learning_rate"] > 0.07
    assert short_budget[BOOSTED].seconds < long_budget[BOOSTED].seconds / 2
    assert short_budget[LINEAR] == long_budget[LINEAR]


def test_subsampled_table_scales_leaves_to_full_row_count(scale_to_budget):
    baseline, subsampled_result = (
        scale_to_budget(600)[BOOSTED],
        scale_to_budget(600, rows=5 * ROW_COUNT)[BOOSTED],
    )
    assert get_hyperparameters(subsampled_result)["num_leaves"] > 14
    assert get_hyperparameters(baseline) == {}


def test_budget_scaling_is_independent_of_imbalance_method(scale_to_budget):
    short_budget = scale_to_budget(0.3)
    assert get_hyperparameters(short_budget[BOOSTED])
    for name in "weighted", "generated":
        candidate = Candidate.parse(f"{name}+{BOOSTED.name}")
        with_method = short_budget[candidate]
        assert with_method.candidate.learner_only == short_budget[BOOSTED].candidate
        assert with_method.seconds < scale_to_budget(600)[candidate].seconds


def test_candidate_is_excluded_by_scaled_name(scale_to_budget):
    assert BOOSTED not in scale_to_budget(
        0.1, exclude=[scale_to_budget(0.1)[BOOSTED].candidate.name]
    )


def test_register_rejects_non_numeric_haste():
    spec = imbauto.LearnerSpec(
        name="invalid", summary="Invalid.", factory=list, haste={"trees": "half"}
    )
    with pytest.raises(imbauto.ImbAutoError, match="haste"):
        imbauto.register(spec)


def test_candidate_that_scales_to_another_ones_name_is_listed_once(scale_to_budget):
    """A knowledge base of past fits holds the scaled names."""
    scaled_name = scale_to_budget(0.1)[BOOSTED].candidate.name
    shipped = imbauto.KnowledgeBase.shipped()
    scaled_trials = shipped.trials.query("candidate == @BOOSTED.name")
    trials = pd.concat(
        [shipped.trials, scaled_trials.assign(candidate=scaled_name, fold_seconds=0.001)]
    )
    proposals = scale_to_budget(0.1, knowledge_base=replace(shipped, trials=trials))
    assert [item.candidate.name for item in proposals.values()].count(scaled_name) == 1

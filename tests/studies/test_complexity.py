import json

import numpy as np
import pandas as pd
import pytest

import imbauto
from imbauto import ImbAutoError, ImbAutoWarning, KnowledgeBase


@pytest.fixture(scope="module")
def large_table():
    X, y = imbauto.make_gaussians(900, 1.2, 5, majority_rows=11_000)
    return X, y, imbauto.complexity(X, y)


def test_sampled_values_lie_within_their_errors(large_table):
    X, y, exact_complexity = large_table
    is_within_interval = []
    for seed in range(6):
        sampled_complexity = imbauto.complexity(X, y, max_rows=1_000, random_state=seed)
        deviations = (sampled_complexity.per_class - exact_complexity.per_class).abs()
        margins = (sampled_complexity.per_class_error + exact_complexity.per_class_error).to_numpy()
        is_within_interval.extend((deviations.to_numpy() <= margins)[margins > 0])
        assert deviations.loc["N3", 1] < 0.03
        assert 0 < sampled_complexity.per_class_error.loc["N3", 1] < 0.03
        assert (deviations.loc[["F2", "F3", "F4"]] == 0).all(axis=None)
    assert np.mean(is_within_interval) > 0.9
    assert (exact_complexity.mode, sampled_complexity.mode) == ("exact", "sampled")
    assert (exact_complexity.per_class_error.loc[["N1", "N2", "N3", "T1", "L2"]] == 0).all(
        axis=None
    )


def test_error_includes_linear_model_sampling():
    X, y = imbauto.make_gaussians(200, 1.5, majority_rows=25_000)
    exact_complexity, sampled_complexity = (
        imbauto.complexity(X, y, "L1", max_rows) for max_rows in (None, 1_000)
    )
    deviation = (sampled_complexity.per_class - exact_complexity.per_class).abs().loc["L1", 1]
    assert 0 < deviation < sampled_complexity.per_class_error.loc["L1", 1] < 0.2


@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
def test_omitted_levels_give_nan_error():
    X = pd.DataFrame(np.random.default_rng(0).integers(32, size=(4_400, 70))).astype("category")
    errors = imbauto.complexity(X, np.arange(4_400) < 90, ["F3", "CM"], 200).per_class_error
    assert errors.isna().any(axis=1).tolist() == [True, False]


def test_a_table_within_max_rows_is_exact():
    X, y = imbauto.make_gaussians(10, majority_rows=40)
    assert imbauto.complexity(X, y, "N3", max_rows=50).mode == "exact"


def test_simulated_values_approximate_exact_values(large_table):
    X, y, exact_complexity = large_table
    simulated_complexity = imbauto.complexity(X, y, simulated=True)
    assert "estimates" in repr(simulated_complexity)
    assert simulated_complexity.to_dict()["mode"] == "simulated"
    assert (simulated_complexity.per_class - exact_complexity.per_class).abs().mean(axis=None) < 0.1
    assert (simulated_complexity.per_class_error > 0).all(axis=None)


@pytest.mark.parametrize("labels", [["a", "b"], ["b", "a"], ["c", "a", "b"]])
def test_simulated_values_are_independent_of_label_order(labels):
    X, y = imbauto.make_gaussians(40, 0.0)
    y[np.flatnonzero(y == 0)[:300]] = 2 * (len(labels) - 2)
    X[y == 2] += 9
    n3 = imbauto.complexity(X, np.array(labels)[y], "N3", simulated=True).per_class.loc["N3"]
    assert n3[labels[1]] > 0.7
    assert (n3.drop(labels[1]) < 0.25).all()


def test_hardest_rows_use_input_row_indices():
    X, y = imbauto.make_gaussians(30, 9.0)
    outlier_row = np.flatnonzero(y)[-1]
    X[outlier_row] = X[np.flatnonzero(y == 0)[5]] + 1e-6
    labels = np.where(y, "rare", "common").astype(object)
    labels[np.flatnonzero(y == 0)[0]] = None
    with pytest.warns(ImbAutoWarning):
        hardest_rows = imbauto.complexity(X, labels).hardest
    assert hardest_rows.index[0] == outlier_row
    assert hardest_rows.iloc[0, :3].tolist() == [1, np.flatnonzero(y == 0)[5], "common"]
    assert len(hardest_rows) == 30


@pytest.mark.parametrize(("distance", "grade"), [(9, "is easy"), (0, "is very hard")])
def test_verdict_grades_class_distance(distance, grade):
    assert grade in imbauto.complexity(*imbauto.make_gaussians(50, distance)).verdict


def test_singleton_class_emits_notice():
    X, y = imbauto.make_gaussians(20, 1.0, majority_rows=60)
    with pytest.warns(ImbAutoWarning):
        complexity = imbauto.complexity(np.vstack([X, [0.1, 0.1]]), np.append(y, 2))
    assert "lone_row" in [notice.kind for notice in complexity.notices]
    assert complexity.per_class.loc[["N1", "N2", "N3", "T1", "BI3"], 2].tolist() == [1, 1, 1, 1, 0]


def test_ties_between_classes_are_reported():
    with pytest.warns(ImbAutoWarning):
        complexity = imbauto.complexity(np.arange(60)[:, None] % 3, np.arange(60) >= 50)
    assert "ties" in [notice.kind for notice in complexity.notices]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"measures": ["N3", "n9"]}, "measures.*F1.*'n9'"),
        ({"measures": []}, r"measures.*\[\]"),
        ({"measures": "F1", "simulated": True}, "simulated.*'F1'"),
        ({"max_rows": 0.5}, "max_rows"),
        ({"max_rows": 3}, "max_rows"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_complexity_rejects_invalid_arguments(arguments, message):
    with pytest.raises(ImbAutoError, match=message):
        imbauto.complexity(*imbauto.make_gaussians(), **arguments)


def test_complexity_rejects_constant_table():
    with pytest.raises(ImbAutoError, match="constant"):
        imbauto.complexity(np.ones((20, 2)), np.arange(20) % 2)


def test_json_holds_no_nan_or_infinity():
    complexity = imbauto.complexity([[0], [0], [0], [1], [1]], [0, 0, 0, 1, 1])
    decoded_json = json.loads(json.dumps(complexity.to_dict(), allow_nan=False))
    assert decoded_json["per_class"]["BI3"]["0"] is None
    assert decoded_json["per_class"]["N3"] == {"0": 0, "1": 0}


def test_full_table_measure_receives_subsample(large_table):
    def count_edges(geometry):
        return len(geometry.spanning_tree)

    options = {"summary": "", "scope": "table", "bounded": False}
    imbauto.register(imbauto.MeasureSpec(name="edges", compute=count_edges, **options))
    complexity = imbauto.complexity(*large_table[:2], "edges", max_rows=500)
    assert 490 < complexity.overall["edges"] < 500
    assert np.isnan(complexity.overall_error["edges"])


def test_plot_shows_percentile_and_does_not_parse_labels(tmp_path):
    X, y = imbauto.make_gaussians(50, 1.5)
    complexity = imbauto.complexity(X, np.where(y, r"$\broken{$", "other"))
    meta_features = {"size.minority_share": [0.1] * 4, "per_class.N3_minority": [0, 0.01, 0.02, 1]}
    figure = complexity.plot(KnowledgeBase(pd.DataFrame(meta_features)))
    figure.savefig(tmp_path / "plot.png")
    assert figure.axes[1].get_title() == "Harder than 75% of 4 known datasets"

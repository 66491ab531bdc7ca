import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.datasets import load_iris

import imbauto
from imbauto_plugins.classic_learners.c45.classifier import C45
from imbauto_plugins.classic_learners.c45.pruning import estimate_errors
from imbauto_plugins.classic_learners.c45.training import add_normal_deviate
from imbauto_plugins.inspection import as_text


@pytest.fixture
def golf_table():
    """Return the golf table of Quinlan's worked example."""
    outlook_names = {"s": "sunny", "o": "overcast", "r": "rain"}
    X = pd.DataFrame(
        {
            "outlook": [outlook_names[day] for day in "sssssoooorrrrr"],
            "temperature": [75, 80, 85, 72, 69, 72, 83, 64, 81, 71, 65, 75, 68, 70],
            "humidity": [70, 90, 85, 95, 70, 90, 78, 65, 75, 80, 70, 80, 80, 96],
            "wind": ["strong" if day == "1" else "weak" for day in "11000101011000"],
        }
    )
    return X, ["play" if day == "1" else "stay" for day in "10001111100111"]


def test_tree_matches_quinlan_example(golf_table, fit_candidate):
    assert as_text(fit_candidate("c45", *golf_table)).splitlines() == [
        "outlook = overcast: play (4)",
        "outlook = rain",
        "|   wind = strong: stay (2)",
        "|   wind = weak: play (3)",
        "outlook = sunny",
        "|   humidity <= 77.5: play (2)",
        "|   humidity > 77.5: stay (3)",
    ]


def test_missing_value_averages_all_branches(golf_table, fit_candidate):
    X, y = golf_table
    day = X.iloc[[1]].assign(outlook=None, wind="weak")
    assert fit_candidate("c45", X, y).predict_proba(day)[0] == pytest.approx([9 / 14, 5 / 14])


def test_training_row_with_missing_value_is_split_across_branches():
    X = np.r_[np.zeros(6), np.ones(3), np.nan][:, None]
    tree = C45((2,)).fit(X, np.r_[np.zeros(6), np.ones(4)])
    np.testing.assert_allclose(tree.counts_[1:3], [[6, 2 / 3], [0, 3 + 1 / 3]])


def test_unseen_level_gets_node_frequencies():
    tree = C45((3,)).fit(np.repeat([0.0, 2.0], [6, 4])[:, None], np.repeat([0, 1], [6, 4]))
    np.testing.assert_allclose(tree.predict_proba(np.array([[1.0], [9.0]])), [[0.6, 0.4]] * 2)


def test_iris_tree_matches_reference(fit_candidate):
    iris = load_iris(as_frame=True)
    text = as_text(fit_candidate("c45", iris.data, iris.target_names[iris.target]))
    leaves = [line.split(": ")[1] for line in text.splitlines() if ": " in line]
    assert leaves == [
        "setosa (50)",
        "versicolor (48/1)",
        "virginica (3)",
        "versicolor (3/1)",
        "virginica (46/1)",
    ]


@pytest.mark.parametrize(("counts", "rate"), [([6, 0], 0.206), ([9, 0], 0.143), ([1, 0], 0.750)])
def test_error_limits_match_quinlan(counts, rate):
    limit = estimate_errors(np.array([counts], dtype=float), 0, add_normal_deviate(0.25))
    assert limit / sum(counts) == pytest.approx(rate, abs=0.001)


def find_reference_root_split(X, y, weights, levels):
    """Compute the root's feature and threshold directly from the definition of gain ratio."""

    def compute_information(rows):
        return weights[rows].sum() * entropy(np.bincount(y[rows], weights[rows]))

    tests = []
    for feature, column in enumerate(X.T):
        is_known = ~np.isnan(column)
        values, min_weight, cost = np.unique(column[is_known]), 2, 0
        splits = [(np.nan, [column == value for value in values])]
        if not levels[feature]:
            min_weight = max(2, min(25, 0.1 * weights[is_known].sum() / (y.max() + 1)))
            splits = [
                (threshold, [column <= threshold, column > threshold])
                for threshold in (values[1:] + values[:-1]) / 2
            ]
            cost = np.log(len(splits))
        gains = [
            (
                compute_information(is_known) - sum(map(compute_information, branches)) - cost,
                threshold,
                branches,
            )
            for threshold, branches in splits
            if sum(weights[branch].sum() >= min_weight for branch in branches) >= 2
        ]
        gain, threshold, branches = max(gains, key=lambda split: round(split[0], 8))
        if gain > 0:
            sizes = [weights[branch].sum() for branch in [*branches, ~is_known]]
            tests.append((gain, gain / entropy(sizes), feature, threshold))
    mean_gain = np.mean([test[0] for test in tests]) - 1e-9
    return max((test for test in tests if test[0] >= mean_gain), key=lambda test: test[1])[2:]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(0, 10_000), st.booleans(), st.integers(2, 3), st.integers(0, 2))
def test_root_split_matches_reference_implementation(seed, is_weighted, class_count, digits):
    rng, levels = np.random.default_rng(seed), (0, 0, 0, 4)
    y = rng.integers(class_count, size=80)
    X = (rng.normal(size=(80, 4)) + y[:, None]).round(digits)
    X[:, 3] = X[:, 3].round().clip(0, 3)
    X[rng.random(X.shape) < 0.1] = np.nan
    weights = rng.uniform(0.2, 3, 80) if is_weighted else np.ones(80)
    root = C45(levels, confidence=1).fit(X, y, weights).nodes_[0]
    expected = find_reference_root_split(X, y, weights / weights.mean(), levels)
    np.testing.assert_allclose((root["feature"], root["threshold"]), expected)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.integers(0, 10_000))
def test_pruning_reduces_leaves_and_preserves_counts(seed):
    rng, levels = np.random.default_rng(seed), (0, 0, 5, 5)
    X = np.column_stack([rng.normal(size=(300, 2)), rng.integers(5, size=(300, 2))])
    y = X[:, 0] + X[:, 2] % 2 + rng.normal(size=300) > 1
    X[rng.random(X.shape) < 0.05] = np.nan
    leaf_counts = []
    for confidence in (1, 0.25):
        tree, leaves, pending_nodes = C45(levels, confidence).fit(X, y), [], [0]
        while pending_nodes:
            node = tree.nodes_[index := pending_nodes.pop()]
            pending_nodes += range(node["first"], node["first"] + node["branches"])
            leaves += [] if node["branches"] else [index]
        np.testing.assert_allclose(tree.counts_[leaves].sum(axis=0), np.bincount(y))
        leaf_counts.append(len(leaves))
    assert leaf_counts[1] < leaf_counts[0]


def test_fit_handles_high_cardinality_with_missing_values():
    rng = np.random.default_rng(0)
    codes = rng.integers(2000, size=12_000).astype(float)
    y = codes % 2 == 0
    codes[:2000] = np.nan
    X = codes[:, None]
    assert (C45((2000,)).fit(X, y).predict(X) == y)[2000:].all()


def test_predict_rejects_wrong_column_count():
    tree = C45().fit(*load_iris(return_X_y=True))
    with pytest.raises(imbauto.ImbAutoError, match="4 columns"):
        tree.predict(np.zeros((3, 2)))


def test_as_text_exports_ensemble_member(table, fit_candidate):
    pipeline = fit_candidate("underbagging+c45", *table("mixed"))
    assert "sick" in as_text(pipeline, member=3)
    with pytest.raises(imbauto.ImbAutoError, match="10 members"):
        as_text(pipeline)

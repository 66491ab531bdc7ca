import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import log_loss

from imbauto_plugins.learners.forests import Forest
from imbauto_plugins.methods.balanced_forest import BalancedForest

parametrize_forest_type = pytest.mark.parametrize("extra", [False, True])


@parametrize_forest_type
def test_log_loss_matches_scikit_learn(extra):
    X, y = make_classification(3000, 12, n_informative=6, n_classes=3, random_state=0)
    reference_model = (ExtraTreesClassifier if extra else RandomForestClassifier)(random_state=0)
    actual, reference = (
        log_loss(y[1000:], model.fit(X[:1000], y[:1000]).predict_proba(X[1000:]))
        for model in (Forest(extra), reference_model.set_params(criterion="entropy"))
    )
    assert actual == pytest.approx(reference, rel=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_extra_trees_interpolate_training_rows(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.lognormal(0, 8, 150), rng.integers(3, size=150), np.ones(150)])
    y = rng.integers(3, size=150)
    probabilities = (
        Forest(True, 7, random_state=seed).fit(X, y, rng.uniform(0.1, 5, 150)).predict_proba(X)
    )
    assert probabilities[np.arange(150), y].min() > 7 / 7.5
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_random_forest_is_invariant_to_monotonic_transform():
    X, y = make_classification(300, 5, random_state=0)
    baseline, transformed_result = (
        Forest(trees=5).fit(features, y).predict_proba(features) for features in (X, np.exp(3 * X))
    )
    np.testing.assert_allclose(baseline, transformed_result)


@parametrize_forest_type
def test_leaf_stores_weighted_class_proportions(extra):
    X, y = np.zeros((400, 1)), np.arange(400) % 2
    probabilities = Forest(extra, 200).fit(X, y, np.where(y, 3.0, 1.0)).predict_proba(X[:1])
    np.testing.assert_allclose(probabilities, [[0.25, 0.75]], atol=0.01)


@parametrize_forest_type
def test_leaves_respect_min_samples_leaf(extra):
    X, y = make_classification(200, 5, flip_y=0.5, random_state=0)
    first_children = Forest(extra, 1, min_samples_leaf=25).fit(X, y).first_children_
    assert 1 < np.count_nonzero(first_children == np.arange(len(first_children))) <= 8


@parametrize_forest_type
def test_predictions_are_independent_of_thread_count(extra):
    X, y = make_classification(300, 5, random_state=0)
    serial_probabilities, parallel_probabilities = (
        Forest(extra, 20, threads=thread_count).fit(X, y).predict_proba(X)
        for thread_count in (1, 3)
    )
    np.testing.assert_array_equal(serial_probabilities, parallel_probabilities)


def test_balanced_forest_handles_extreme_imbalance():
    X = np.random.default_rng(0).normal(size=(60_000, 1))
    y = X[:, 0] > np.sort(X[:, 0])[-11]
    assert BalancedForest(trees=5).fit(X, y).predict(np.array([[-1.0], [9.0]])).tolist() == [
        False,
        True,
    ]

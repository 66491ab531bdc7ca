import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import imbauto
from imbauto.inference.predictor import make_predictor
from imbauto.trees import Split, flatten_trees
from imbauto_plugins.classic_learners.bayes import NaiveBayes

CANDIDATES = [
    "logistic",
    "random_over+svm_linear",
    "weighted+spline_logistic",
    "nystroem_logistic",
    "generated+guided_net",
    "neural_net(knots=0)",
    "mlp(steps=5)",
    "focused_trees(n_estimators=20)",
    "lightgbm_encoded(n_estimators=10)",
    "extra_trees_coded(n_estimators=5)",
    "random_forest(n_estimators=5)",
    "boosting(members=3)+c45",
    "naive_bayes",
]


@pytest.fixture(scope="module")
def make_table(make_imbalanced_table):
    """Add a column of many levels, some of which only the other seed has."""

    def generate_table(seed, class_count):
        X, y = make_imbalanced_table(300, seed)
        X["town"] = np.random.default_rng(seed).integers(seed, 40 + 5 * seed, len(X)).astype(str)
        X["town"] = ("town " + X["town"]).mask(X["noise"] > 1.5)
        return X, y.mask(X["noise"] < -1, "other") if class_count == 3 else y

    return generate_table


@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", CANDIDATES)
def test_predictor_matches_its_estimator_in_any_batch(name, class_count, make_table):
    X, y = make_table(0, class_count)
    pipeline = imbauto.make_pipeline(name, X, y).fit(X, y)
    matrix = pipeline["columns"].transform(make_table(1, class_count)[0])
    predictor = make_predictor(pipeline["model"])
    unused_predictor_bytes = pickle.dumps(predictor)

    probabilities = predictor.predict_proba(matrix)
    assert_allclose(probabilities, pipeline["model"].predict_proba(matrix), atol=1e-4)
    for rows in slice(3, 4), slice(5, 42), slice(1, None):
        assert_allclose(predictor.predict_proba(matrix[rows]), probabilities[rows], atol=1e-13)
    assert b"_sklearn_version" not in unused_predictor_bytes
    assert len(pickle.dumps(predictor)) == len(unused_predictor_bytes)


def test_subclass_override_of_predict_proba_is_used():
    class ReversedBayes(NaiveBayes):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, ::-1]

    X, y = np.arange(8.0)[:, None], np.arange(8) // 4
    estimator = ReversedBayes().fit(X, y)
    assert_allclose(make_predictor(estimator).predict_proba(X), estimator.predict_proba(X))


def test_deep_forest_matches_its_estimator():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 3)), rng.integers(2, size=1500)
    estimator = imbauto.make_pipeline("extra_trees(n_estimators=3)", X, y).fit(X, y)["model"]
    assert len(estimator.estimator_.features_) > 3 * 512
    new_rows = rng.normal(size=(99, 3))
    actual = make_predictor(estimator).predict_proba(new_rows)
    assert_allclose(actual, estimator.predict_proba(new_rows))


def make_random_tree(split_count, rng):
    if not split_count:
        return rng.normal()
    left_count = rng.integers(split_count)
    children = (
        make_random_tree(child_split_count, rng)
        for child_split_count in (left_count, split_count - 1 - left_count)
    )
    if rng.random() < 0.2:
        level_count = rng.choice([5, 300])
        levels = rng.choice(level_count, level_count // 2, replace=False)
        return Split(2, *children, categories=tuple(levels.tolist()))
    return Split(rng.integers(2), *children, rng.integers(1000) / 10, rng.random() < 0.5)


def descend_tree(node, row):
    while isinstance(node, Split):
        value = row[node.feature]
        if np.isnan(value):
            goes_right = node.missing_goes_right
        else:
            goes_right = value not in node.categories if node.categories else value > node.threshold
        node = node.right if goes_right else node.left
    return node


@pytest.mark.parametrize("split_counts", [[0, 0], [255, 0, *[40] * 40], [300, 1]])
def test_tree_sum_matches_tree_traversal(split_counts):
    rng = np.random.default_rng(0)
    roots = [make_random_tree(split_count, rng) for split_count in split_counts]
    X = np.column_stack([rng.integers(-5, 1005, (200, 2)) / 10, rng.integers(-1, 20, 200) ** 2])
    X[rng.random(X.shape) < 0.1] = np.nan
    X[:2] = [[np.inf], [-np.inf]]
    expected = [
        [sum(descend_tree(root, row) for root in roots[output_index::2]) for row in X]
        for output_index in (0, 1)
    ]
    trees = flatten_trees(roots, 2)
    assert_allclose(trees.predict_scores(np.tile(X, (11, 1))), np.tile(expected, 11))
    assert_allclose(np.hstack([trees.predict_scores(row[None]) for row in X]), expected)


def fit_blend(X, y):
    names = ["logistic", "logistic(C=0.9)", "logistic(C=0.8)"]
    parameters = {"include": names, "max_trials": 3, "cv": 5, "n_jobs": 1, "tracking": False}
    return imbauto.ImbAutoClassifier(600, random_state=0, **parameters).fit(X, y)


def test_members_keep_a_fold_model_per_tenth_of_weight(make_imbalanced_table):
    members = fit_blend(*make_imbalanced_table()).fitted_.ensemble.members
    fold_counts = [len(member.estimators) for member in members]
    assert fold_counts == [min(5, np.ceil(10 * member.weight)) for member in members]
    assert min(fold_counts) < 5


@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
def test_members_keep_every_fold_model_if_one_lacks_a_class(make_imbalanced_table):
    X, y = make_imbalanced_table()
    y[0] = "single"
    members = fit_blend(X, y).fitted_.ensemble.members
    assert min(member.weight for member in members) < 0.4
    assert {len(member.estimators) for member in members} == {5}

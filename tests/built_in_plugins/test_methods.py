import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

import imbauto
from imbauto_plugins.methods.boosting import Boosting


def test_class_weights_multiply_sample_weights(recorded_fits, table, fit_candidate):
    X, y = table("numeric")
    sample_weight = 1.0 + np.arange(len(y)) % 2
    fit_candidate("weighted+recorder", X, y, sample_weight=sample_weight)
    np.testing.assert_allclose(
        recorded_fits[0]["weights"], sample_weight * np.where(y == "sick", 4, 1)
    )


def test_underbagging_keeps_minority_and_resamples_majority(recorded_fits, table, fit_candidate):
    fit_candidate("underbagging(bootstrap=False)+recorder", *table("numeric"))
    assert [np.bincount(fit["y"]).tolist() for fit in recorded_fits] == [[24, 24]] * 10
    assert len({fit["X"][fit["y"] == 0].tobytes() for fit in recorded_fits}) == 1
    assert len({fit["X"][fit["y"] == 1].tobytes() for fit in recorded_fits}) == 10


def test_underbagging_bootstraps_each_member(table, fit_candidate, recorded_fits):
    fit_candidate("underbagging+recorder", *table("numeric"))
    assert {(*np.bincount(fit["y"]), len(np.unique(fit["X"][:, 0]))) for fit in recorded_fits} == {
        (48,) * 3
    }
    assert len({np.sort(fit["X"][fit["y"] == 0, 0]).tobytes() for fit in recorded_fits}) == 10


def test_smotebagging_increases_duplicate_fraction(recorded_fits, table, fit_candidate):
    X, y = table("numeric", row_count=125)
    fit_candidate("smotebagging+recorder", X, y)
    assert [np.bincount(fit["y"]).tolist() for fit in recorded_fits] == [[100, 100]] * 10
    duplicate_counts = [np.isin(fit["X"][fit["y"] == 0, 0], X["a"]).sum() for fit in recorded_fits]
    assert duplicate_counts == list(range(10, 101, 10))


def test_boosting_weights_match_adaboost():
    X, y = make_classification(200, 6, n_informative=4, n_classes=3, random_state=0)
    stump = DecisionTreeClassifier(max_depth=1)
    reference = (
        AdaBoostClassifier(stump, n_estimators=10, random_state=0).fit(X, y).estimator_weights_
    )
    np.testing.assert_allclose(
        Boosting(stump).fit(X, y).member_weights_, reference / reference.sum()
    )


def test_boosting_resamples_round_with_chance_level_error():
    X, y = np.zeros((101, 1)), np.arange(101) % 2
    assert len(Boosting(DummyClassifier(strategy="uniform"), 8).fit(X, y).members_) == 8


def test_boosting_raises_when_all_rounds_have_chance_level_error():
    with pytest.raises(imbauto.NotApplicableError, match="10 attempts"):
        Boosting(DummyClassifier()).fit(np.zeros((10, 1)), np.arange(10) % 2)


@pytest.mark.parametrize(
    "name",
    [
        "underbagging+c45",
        "underboosting+c45",
        "smoteboost+c45",
        "smotebagging+c45",
        "easy_ensemble+c45",
        "self_paced+c45",
        "balance_cascade+c45",
        "balanced_random_forest(trees=20)",
        "boosting+adasyn+knn",
    ],
)
def test_ensemble_improves_balanced_accuracy_over_single_tree(name, fit_candidate):
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.05
    X = rng.normal(size=(4000, 4)) + 0.9 * y[:, None]
    baseline_score, ensemble_score = (
        balanced_accuracy_score(
            y[800:], fit_candidate(candidate, X[:800], y[:800]).predict(X[800:])
        )
        for candidate in ("c45", name)
    )
    assert ensemble_score > baseline_score + 0.03


@pytest.mark.parametrize("name", ["one_class_svm_rbf", "random_under+isolation_forest"])
@pytest.mark.parametrize("minority_label", ["a", "z"])
def test_one_class_model_predicts_minority_for_outliers(name, minority_label, fit_candidate):
    X = np.random.default_rng(0).normal(size=(200, 2))
    X[:30] += 6
    pipeline = fit_candidate(name, X, [minority_label] * 30 + ["m"] * 170)
    assert pipeline.predict(np.array([[0.0, 0], [6, 6], [-9, 9]])).tolist() == [
        "m",
        minority_label,
        minority_label,
    ]


# A stump misclassifies only the positive row at 0. The positive class has the cost 3.
STUMP_X, STUMP_Y = np.array([[0.0]] * 7 + [[1.0]]), np.array([0] * 6 + [1] * 2)


@pytest.mark.parametrize(
    ("name", "first_weights", "second_weights"),
    [
        # The weighted error is 1/4, so alpha is log(3) / 2.
        ("adacost", [1, 3, 3], [3 ** (-1 / 6), 3**1.5, 3]),
        ("adauboost", [1, 3, 3], [3**-0.5, 3 ** (7 / 6), 3 ** (5 / 6)]),
        ("asymboost", [1, 3**0.5, 3**0.5], [1, 3 * (6 + 3**0.5) / 3**0.5, 3]),
    ],
)
def test_cost_boosting_weights_match_published_update(name, first_weights, second_weights):
    fitted_weights = []

    class RecordingStump(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None):
            fitted_weights.append(sample_weight[5:] / sample_weight[0])
            return super().fit(X, y, sample_weight)

    spec = imbauto.load_catalog().find(imbauto.MethodSpec, name)
    spec.factory(imbauto.Context(), RecordingStump(), members=2).fit(STUMP_X, STUMP_Y)
    expected_weights = np.array([first_weights, second_weights])
    np.testing.assert_allclose(fitted_weights[:2], expected_weights / expected_weights[:, :1])


def test_balance_cascade_ends_with_hardest_majority_rows():
    samples = []

    class RecordingLogistic(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            samples.append(np.sort(X[y == 0, 0]))
            return super().fit(X, y, sample_weight)

    X = np.arange(90.0)[:, None]
    spec = imbauto.load_catalog().find(imbauto.MethodSpec, "balance_cascade")
    spec.factory(imbauto.Context(), RecordingLogistic(), rounds=1).fit(X, X[:, 0] >= 80)
    assert [len(sample) for sample in samples] == [10] * 4
    # The majority shrinks from 80 rows to 40, 20 and 10.
    assert all(
        sample.min() >= bound for sample, bound in zip(samples, [0, 40, 60, 70], strict=True)
    )


def test_balance_cascade_stops_when_remaining_rows_are_inseparable(fit_candidate):
    X, y = np.array([[0.0]] * 70 + [[1.0]] * 20), np.arange(90) >= 80
    assert fit_candidate("balance_cascade+c45", X, y).predict(X[[0, -1]]).tolist() == [False, True]

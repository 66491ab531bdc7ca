"""Each conformance check fails for the defect that it targets, and for no other."""

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import imbauto
from imbauto import Range, Requirements


def get_failed_checks(spec_type, **fields):
    failures = set()
    for check in imbauto.plugin_checks(spec_type(name="tested", summary="", **fields)):
        try:
            check()
        except AssertionError:
            failures.add(check.name)
    return failures


class InputModifyingClassifier(LogisticRegression):
    def fit(self, X, y):
        X[0] = 0
        return super().fit(X, y)


class StateLosingClassifier(LogisticRegression):
    def __setstate__(self, state):
        super().__setstate__(state)
        if hasattr(self, "coef_"):
            self.coef_ = 0 * self.coef_


class ClosureClassifier(LogisticRegression):
    def fit(self, X, y):
        self.link_ = lambda margin: margin
        return super().fit(X, y)


class BinaryOnlyClassifier(LogisticRegression):
    def predict_proba(self, X):
        probabilities = super().predict_proba(X)[:, 1]
        return np.column_stack([1 - probabilities, probabilities])


class InputReversingSampler(BaseEstimator):
    def fit_resample(self, X, y):
        X[:], y[:] = X[::-1].copy(), y[::-1].copy()
        return X.copy(), y.copy()


class InputModifyingRidge(Ridge):
    def fit(self, X, y, sample_weight=None):
        X[0] = 0
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize(
    ("make_estimator", "fields", "expected_checks"),
    [
        (LogisticRegression, {}, set()),
        (lambda: ExtraTreesClassifier(3, min_samples_leaf=5), {}, {"seeding"}),
        (InputModifyingClassifier, {}, {"inputs_unchanged"}),
        (StateLosingClassifier, {}, {"saving"}),
        (ClosureClassifier, {}, {"saving"}),
        (BinaryOnlyClassifier, {}, {"requirements"}),
        (BinaryOnlyClassifier, {"requirements": Requirements(binary_only=True)}, set()),
        (
            LogisticRegression,
            {"requirements": Requirements(accepts_nan=True, accepts_categories=True)},
            {"requirements"},
        ),
        (LogisticRegression, {"space": {"C": Range(-1.0, 1.0)}}, {"tuning_space"}),
    ],
)
def test_learner_defect_fails_expected_check(make_estimator, fields, expected_checks):
    def build_learner(context, **parameters):
        return make_estimator(**parameters)

    assert (
        get_failed_checks(imbauto.LearnerSpec, factory=build_learner, **fields) == expected_checks
    )


def test_resampler_defect_fails_expected_check():
    def build_smote(context):
        return SMOTE(random_state=context.seed)

    spec_type = imbauto.ResamplerSpec
    assert get_failed_checks(spec_type, factory=build_smote) == {"tiny_classes"}
    assert (
        get_failed_checks(
            spec_type, factory=build_smote, requirements=Requirements(min_minority_rows=6)
        )
        == set()
    )
    assert "inputs_unchanged" in get_failed_checks(
        spec_type, factory=lambda _: InputReversingSampler()
    )


def test_method_returning_none_fails_results_check():
    assert "results" in get_failed_checks(
        imbauto.MethodSpec, factory=lambda context, estimator: None
    )


def test_measure_defect_fails_expected_check():
    def sort_in_place(geometry):
        geometry.enemies.distances.sort()
        return [0.5] * len(geometry.counts)

    def draw_unseeded(geometry):
        return np.random.default_rng().random(len(geometry.counts))

    spec_type = imbauto.MeasureSpec
    assert get_failed_checks(spec_type, compute=sort_in_place) == {"inputs_unchanged"}
    assert get_failed_checks(spec_type, compute=draw_unseeded) == {"seeding"}
    assert get_failed_checks(spec_type, compute=lambda geometry: [0.1, 0.2]) == {"requirements"}
    assert "results" in get_failed_checks(spec_type, compute=lambda geometry: geometry.counts)


def test_meta_regressor_defect_fails_expected_check():
    spec_type = imbauto.MetaRegressorSpec
    unseeded_regressor = ExtraTreesRegressor(3, min_samples_leaf=5)
    assert get_failed_checks(spec_type, factory=lambda _: unseeded_regressor) == {"seeding"}
    assert get_failed_checks(spec_type, factory=lambda _: InputModifyingRidge()) == {
        "inputs_unchanged"
    }

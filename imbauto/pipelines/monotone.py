"""Apply monotone constraints to multiclass tasks, by a positive-versus-rest decomposition."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier

from imbauto.arrays import Floats, Ints, Labels
from imbauto.pipelines.learner_adapter import AlignedClassifierMixin
from imbauto.pipelines.step_fitting import fit_step


class PositiveVersusRest(AlignedClassifierMixin, BaseEstimator):
    """A constrained binary model of the positive class, and a model of the other classes.

    The second model ignores the constrained columns, so each other class's probability is monotone
    in the opposite direction. A blend of such models is also monotone.
    """

    def __init__(
        self, binary: Any, rest: Any, positive: int, monotone_constraints: tuple[int, ...]
    ) -> None:
        self.binary = binary
        self.rest = rest
        self.positive = positive
        self.monotone_constraints = monotone_constraints

    def fit(
        self,
        X: Floats,
        y: Ints,
        sample_weight: Floats | None = None,
        groups: Ints | None = None,
        times: Floats | None = None,
    ) -> Self:
        row_data = {"sample_weight": sample_weight, "groups": groups, "times": times}
        is_rest = y != self.positive
        self.classes_ = np.unique(y)
        self.binary_ = _fit_classifier(self.binary, X, (~is_rest).astype(np.intp), row_data)
        row_data = {
            name: values if values is None else values[is_rest] for name, values in row_data.items()
        }
        self.rest_ = _fit_classifier(
            self.rest, self._mask_constrained_columns(X[is_rest]), y[is_rest], row_data
        )
        return self

    def predict_proba(self, X: Floats) -> Floats:
        binary_probabilities, is_rest = (
            self.binary_.predict_proba(X),
            self.classes_ != self.positive,
        )
        probabilities = np.empty((len(X), len(self.classes_)))
        probabilities[:, is_rest] = binary_probabilities[:, :1] * self.rest_.predict_proba(
            self._mask_constrained_columns(X)
        )
        probabilities[:, ~is_rest] = binary_probabilities[:, 1:]
        return probabilities

    def predict(self, X: Floats) -> Labels:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def _mask_constrained_columns(self, X: Floats) -> Floats:
        return np.where(np.array(self.monotone_constraints) != 0, 0.0, X)


def _fit_classifier(estimator: Any, X: Floats, y: Ints, row_data: dict[str, Any]) -> Any:
    """Fit a clone of `estimator`, or a `DummyClassifier` if `y` has one class."""
    return fit_step(clone(estimator) if np.ptp(y) else DummyClassifier(), X, y, **row_data)

"""Base classes and utilities for the built-in plugins."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from imbauto import ImbAutoError, fit_step
from imbauto.arrays import Floats, Ints, Labels, Mask


@dataclass(frozen=True, eq=False)
class Rows:
    """Training rows, with their optional `sample_weight`, `groups` and `times`."""

    X: Floats
    y: Ints
    sample_weight: Floats | None = None
    groups: Ints | None = None
    times: Floats | None = None

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight

    @property
    def relative_weights(self) -> Floats:
        """The weights scaled to mean 1, for limits and penalties in units of rows."""
        return np.asarray(self.weights / self.weights.mean())

    def take(self, rows: Ints | Mask) -> Self:
        return replace(
            self, **{name: array[rows] for name, array in vars(self).items() if array is not None}
        )

    def fit_estimator(self, estimator: Any) -> Any:
        """Fit `estimator` on these rows and return it."""
        return fit_step(estimator, **vars(self))


class Classifier(ClassifierMixin, BaseEstimator):
    """Base class that encodes `y` as class indices and passes `Rows` to `_fit_rows`."""

    def fit(
        self,
        X: Floats,
        y: Labels,
        sample_weight: Floats | None = None,
        groups: Ints | None = None,
        times: Floats | None = None,
    ) -> Self:
        self.classes_, y = np.unique(y, return_inverse=True)
        X = csr_matrix(X) if issparse(X) else np.asarray(X, dtype=np.float64)
        self.n_features_in_ = X.shape[1]
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        self._fit_rows(Rows(X, y, weights, groups, times))
        return self

    def _fit_rows(self, rows: Rows) -> None:
        raise NotImplementedError

    def predict_proba(self, X: Floats) -> Floats:
        raise NotImplementedError

    def predict(self, X: Floats) -> Labels:
        labels: Labels = self.classes_[self.predict_proba(X).argmax(axis=1)]
        return labels

    def _validate_columns(self, X: Floats) -> Floats:
        """Return `X` after validating its column count; compiled kernels do no bounds checking."""
        if np.shape(X)[1:] != (self.n_features_in_,):
            raise ImbAutoError(
                f"X must have {self.n_features_in_} columns, as in fit; got shape {np.shape(X)}."
            )
        return X


def draw_sort_keys(y: Ints, rng: np.random.Generator) -> Floats:
    """Draw a uniform sort key per row, scaled so that small classes tend to sort first."""
    return np.asarray(rng.random(len(y)) * np.sqrt(np.bincount(y))[y])


@contextmanager
def suppress_solver_checks() -> Iterator[None]:
    """Skip finiteness checks, and ignore ConvergenceWarning from an intentional iteration limit."""
    with warnings.catch_warnings(), config_context(assume_finite=True):
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield

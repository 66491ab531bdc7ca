"""Adapt a classifier to any labels, NaN, categories and weights, and give it `predict_proba`."""

__lazy_modules__ = ["sklearn.linear_model"]

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression

from imbauto.arrays import Floats, Ints, Labels
from imbauto.data.alignment import check_row_alignment
from imbauto.inference.affine import Affine
from imbauto.inference.links import Softmax
from imbauto.inference.predictor import Stages, has_stages
from imbauto.pipelines.encoding import Encoder, Imputer
from imbauto.pipelines.normalization import MagnitudeNormalizer
from imbauto.pipelines.step_fitting import fit_step


class AlignedClassifierMixin(ClassifierMixin):
    """A `ClassifierMixin` whose `score` rejects misaligned pandas indexes."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`."""
        check_row_alignment(X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))


def read_fit_input(X: Any, y: Labels, **row_data: Any) -> tuple[Any, Labels, Ints]:
    """Return `X` as an array or CSR matrix, the classes, and `y` as indices into them."""
    check_row_alignment(X, y=y, **row_data)
    classes, class_indices = np.unique(y, return_inverse=True)
    return X.tocsr() if issparse(X) else np.asarray(X), classes, class_indices


class AdaptedLearner(AlignedClassifierMixin, BaseEstimator):
    """A learner or method, preceded by the preprocessing that its requirements specify.

    Parameters
    ----------
    estimator : classifier
        The object that the plugin's factory returned.
    random_state : int
        The seed for sampling rows by weight, if `estimator` takes no `sample_weight`.
    levels : tuple of int
        The number of levels of each column; 0 for a numeric one. If given, numeric columns with
        extreme magnitudes are normalized before `preparation`.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator. Its labels are indices into `classes_`.
    """

    # Defaults for stored models that lack these attributes.
    levels: tuple[int, ...] = ()
    normalizer_: MagnitudeNormalizer | None = None

    def __init__(
        self,
        estimator: Any,
        preparation: Encoder | Imputer | None = None,
        random_state: int = 0,
        levels: tuple[int, ...] = (),
    ) -> None:
        self.estimator = estimator
        self.preparation = preparation
        self.random_state = random_state
        self.levels = levels

    def fit(
        self,
        X: Floats,
        y: Labels,
        sample_weight: Floats | None = None,
        groups: Ints | None = None,
        times: Floats | None = None,
    ) -> Self:
        X, self.classes_, y = read_fit_input(
            X, y, sample_weight=sample_weight, groups=groups, times=times
        )
        if sample_weight is not None:
            sample_weight = np.asarray(sample_weight, dtype=np.float64)
        self.normalizer_ = MagnitudeNormalizer.fit(X, self.levels) if self.levels else None
        X = self._normalize_columns(X)
        self.preparation_ = None if self.preparation is None else clone(self.preparation)
        if isinstance(self.preparation_, Encoder):
            X = self.preparation_.fit_transform(X, y, groups, sample_weight)
        elif self.preparation_ is not None:
            X = self.preparation_.fit_transform(X)
        row_data = {"sample_weight": sample_weight, "groups": groups, "times": times}
        estimator = clone(self.estimator, safe=False)
        self.estimator_ = fit_step(estimator, X, y, seed=self.random_state, **row_data)
        return self

    def predict(self, X: Floats) -> Labels:
        """Return the labels from the wrapped estimator's `predict`."""
        indices = np.asarray(self.estimator_.predict(self._prepare_features(X)), int)
        return np.asarray(self.classes_[indices])

    def predict_proba(self, X: Floats) -> Floats:
        """Return uncalibrated probabilities, from margins or labels if the estimator has none."""
        X = self._prepare_features(X)
        if hasattr(self.estimator_, "predict_proba"):
            return np.asarray(self.estimator_.predict_proba(X), dtype=np.float64)
        if not hasattr(self.estimator_, "decision_function"):
            return np.eye(len(self.classes_)).take(np.asarray(self.estimator_.predict(X), int), 0)
        margins = self.estimator_.decision_function(X)
        if margins.ndim == 1:
            return np.column_stack([expit(-margins), expit(margins)])
        return np.asarray(softmax(margins, axis=1))

    def make_stages(self) -> Stages:
        estimator = self.estimator_
        if has_stages(estimator):
            stages = estimator.make_stages()
        elif type(estimator) is LogisticRegression:
            stages = Affine(estimator.coef_, estimator.intercept_), Softmax()
        else:
            return (self,)
        encoding = None if self.preparation_ is None else self.preparation_.make_encoding()
        return *filter(None, [self.normalizer_, encoding]), *stages

    def _prepare_features(self, X: Floats) -> Floats:
        X = self._normalize_columns(X if issparse(X) else np.asarray(X))
        return X if self.preparation_ is None else self.preparation_.transform(X)

    def _normalize_columns(self, X: Floats) -> Floats:
        return X if self.normalizer_ is None else self.normalizer_.transform(X)

"""A meta-regressor: candidates' scores are correlated, so a low-rank model explains them."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge

from imbauto.arrays import Floats


class LowRankRidge(RegressorMixin, BaseEstimator):
    """Ridge regression with predictions projected onto `rank` principal components."""

    def __init__(self, rank: int = 4, alpha: float = 30.0) -> None:
        self.rank = rank
        self.alpha = alpha

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        self.ridge_ = Ridge(self.alpha).fit(X, y, sample_weight)
        self.centre_ = np.average(y, axis=0, weights=sample_weight)
        self.patterns_ = np.linalg.svd(self._predict_offsets(X), full_matrices=False).Vh[
            : self.rank
        ]
        return self

    def predict(self, X: Floats) -> Floats:
        return np.asarray(
            self.centre_ + self._predict_offsets(X) @ self.patterns_.T @ self.patterns_
        )

    def _predict_offsets(self, X: Floats) -> Floats:
        return np.asarray(self.ridge_.predict(X).reshape(len(X), -1) - self.centre_)

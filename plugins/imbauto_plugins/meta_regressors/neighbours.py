"""Distance-weighted kNN regression with sample weights."""

from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin

from imbauto.arrays import Floats


class WeightedNeighbours(RegressorMixin, BaseEstimator):
    """Inverse-distance regression on the nearest rows, up to a total weight of `n_neighbors`."""

    def __init__(self, n_neighbors: int = 7) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        self.rows_, self.targets_ = X, y
        self.weights_ = np.ones(len(X)) if sample_weight is None else sample_weight
        return self

    def predict(self, X: Floats) -> Floats:
        distances = cdist(X, self.rows_)
        order = np.argsort(distances, axis=1)
        weights = self.weights_[order]
        weights *= weights.cumsum(axis=1) - weights < self.n_neighbors
        votes = np.zeros_like(distances)
        np.put_along_axis(votes, order, weights, axis=1)
        votes /= distances + 1e-9
        return np.asarray((votes / votes.sum(axis=1, keepdims=True)) @ self.targets_)

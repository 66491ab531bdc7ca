"""Hart's condensed nearest neighbour rule, without imbalanced-learn's refit per kept row."""

import numpy as np
from sklearn.base import BaseEstimator

from imbauto.arrays import Floats, Ints
from imbauto_plugins.resamplers.rates import find_majority_classes


class Condensed(BaseEstimator):
    """Keep minority rows, and the majority rows needed for zero 1-NN error (Hart 1968)."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit_resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        order = np.random.default_rng(self.random_state).permutation(len(y))
        points, labels = X[order], y[order]
        norms = np.square(points).sum(axis=1)
        is_selected = np.zeros(len(y), dtype=bool)
        nearest_distances, predictions = np.full(len(y), np.inf), np.full(len(y), -1)

        def select_row(row: int) -> None:
            distances = norms + norms[row] - 2 * (points @ points[row])
            is_nearer = distances < nearest_distances
            is_selected[row], nearest_distances[is_nearer], predictions[is_nearer] = (
                True,
                distances[is_nearer],
                labels[row],
            )

        first_class_rows = np.unique(labels, return_index=True)[1]
        for row in np.union1d(
            first_class_rows, np.flatnonzero(~np.isin(labels, find_majority_classes(y)))
        ):
            select_row(int(row))
        while (is_misclassified := ~is_selected & (predictions != labels)).any():
            select_row(int(is_misclassified.argmax()))
        self.sample_indices_ = np.sort(order[is_selected])
        return X[self.sample_indices_], y[self.sample_indices_]

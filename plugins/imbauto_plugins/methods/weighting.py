"""Class weights for any learner."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from imbauto.arrays import Floats, Labels
from imbauto.inference.predictor import Stages, make_stages
from imbauto_plugins.base import Classifier, Rows


def compute_class_weights(rows: Rows, power: float) -> Floats:
    """Return (size of the largest class / size of the class) ** `power`, for each class.

    A class's size is the sum of its rows' weights, if they have any.
    """
    class_sizes = np.bincount(rows.y, rows.weights)
    return np.asarray(
        (class_sizes.max() / np.where(class_sizes > 0, class_sizes, class_sizes.max())) ** power
    )


class Weighted(Classifier):
    """Fit `estimator` with row weights multiplied by the class weights."""

    def __init__(self, estimator: Any, power: float = 1.0) -> None:
        self.estimator = estimator
        self.power = power

    def _fit_rows(self, rows: Rows) -> None:
        self.class_weights_ = compute_class_weights(rows, self.power)
        weighted_rows = replace(rows, sample_weight=rows.weights * self.class_weights_[rows.y])
        self.estimator_ = weighted_rows.fit_estimator(clone(self.estimator))

    def predict_proba(self, X: Floats) -> Floats:
        return np.asarray(self.estimator_.predict_proba(X))

    def make_stages(self) -> Stages:
        return make_stages(self.estimator_)

    def predict(self, X: Floats) -> Labels:
        labels: Labels = self.classes_[self.estimator_.predict(X)]
        return labels

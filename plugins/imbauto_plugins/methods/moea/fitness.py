"""Score a subset of rows and features by the balanced accuracy of a learner fitted on it."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from imbauto import AdaptedLearner, NotApplicableError
from imbauto.arrays import Floats, Ints, Mask
from imbauto_plugins.base import Rows
from imbauto_plugins.classic_learners.c45.classifier import C45
from imbauto_plugins.classic_learners.c45.training import SortedTable, classify_rows, train_tree


def mask_features(X: Floats, features: Mask) -> Floats:
    """Zero the columns outside `features`. Dropping them would invalidate column indices."""
    return np.where(features, X, 0.0)


def fit_subset(estimator: Any, rows: Rows, is_selected: Mask, features: Mask) -> Any:
    """Return a clone of `estimator`, fitted on the `is_selected` rows and `features`."""
    subset = rows.take(is_selected)
    return replace(subset, X=mask_features(subset.X, features)).fit_estimator(clone(estimator))


def get_unwrapped_tree(estimator: Any) -> C45 | None:
    """Return the C45 inside `estimator` if it has no preprocessing, and otherwise None."""
    is_unwrapped = isinstance(estimator, AdaptedLearner) and estimator.preparation is None
    return estimator.estimator if is_unwrapped and isinstance(estimator.estimator, C45) else None


class Fitness:
    """A callable that fits on the selected rows and features, and scores `validation_rows`."""

    def __init__(self, estimator: Any, rows: Rows, validation_rows: Mask) -> None:
        self.estimator, self.rows, self.tree = estimator, rows, get_unwrapped_tree(estimator)
        self.validation_rows = np.flatnonzero(validation_rows).astype(np.uint32)
        self.y_true, weights = rows.y[validation_rows], rows.weights[validation_rows]
        class_weights = np.bincount(self.y_true, weights)
        self.score_weights = (
            weights / class_weights.clip(1e-300)[self.y_true] / np.count_nonzero(class_weights)
        )
        if self.tree is not None:
            self.table = SortedTable.from_data(rows.X, rows.y, rows.sample_weight, self.tree.levels)

    def __call__(self, is_selected: Mask, features: Mask) -> float:
        try:
            is_correct = self._predict_validation(is_selected, features) == self.y_true
        except NotApplicableError:
            return 0.0
        # Rounded, so that the order of a sum cannot make one of two equal scores dominate.
        return round(float(self.score_weights @ is_correct), 12)

    def _predict_validation(self, is_selected: Mask, features: Mask) -> Ints:
        if self.tree is None:
            model = fit_subset(self.estimator, self.rows, is_selected, features)
            return np.asarray(
                model.predict(mask_features(self.rows.X[self.validation_rows], features))
            )
        tree = train_tree(
            self.table, is_selected, features, self.tree.min_rows, self.tree.confidence
        )
        return classify_rows(self.table, tree, self.validation_rows)

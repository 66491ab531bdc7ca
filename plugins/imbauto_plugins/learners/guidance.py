"""Select features and spline knots for a smooth learner from fast boosted trees."""

from typing import Self

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.inference.columns import BasisExpansion
from imbauto.trees import TreeSum
from imbauto_plugins.learners.bases import PiecewiseLinearEncoder
from imbauto_plugins.learners.focused.boosting import FocusedTrees

MAX_COLUMNS = 200
# The importance of a column that no tree splits on, relative to the mean importance.
MIN_IMPORTANCE = 0.1
# The scale of the linear features, relative to the piecewise-linear features.
LINEAR_SCALE = 0.5


class TreeGuidedEncoder(PiecewiseLinearEncoder):
    """Linear and piecewise-linear features, with knots at tree thresholds, scaled by importance.

    Parameters
    ----------
    knots : int
        The knot count of a typical important column. The maximum is three times this.
    importance_power : float
        The power of importance by which columns are scaled.
    leaf_count : int
        The maximum number of leaves in each tree.
    """

    def __init__(
        self,
        knots: int = 4,
        importance_power: float = 1.0,
        leaf_count: int = 8,
        random_state: int = 0,
    ) -> None:
        self.knots = knots
        self.importance_power = importance_power
        self.leaf_count = leaf_count
        self.random_state = random_state

    def fit(self, X: Floats, y: Ints) -> Self:
        tree_model = FocusedTrees(
            (0,) * X.shape[1],
            n_estimators=60,
            learning_rate=0.12,
            num_leaves=self.leaf_count,
            colsample_bytree=0.6,
            subsample=0.8,
            reg_lambda=3.0,
            max_bin=127,
            focus=4.0,
            random_state=self.random_state,
        )
        trees = tree_model.fit(X, y).trees_
        importances = _compute_importances(trees, X.shape[1])
        self.selected_columns_ = np.argsort(-importances, kind="stable")[:MAX_COLUMNS]
        X, importances = X[:, self.selected_columns_], importances[self.selected_columns_]

        knot_counts = (
            (self.knots * importances / (importances @ importances))
            .clip(2, 3 * self.knots)
            .astype(int)
        )
        edges = np.repeat(X.max(axis=0)[:, None], knot_counts.max() + 2, axis=1)
        edges[:, 0] = X.min(axis=0)
        for index, (column, knot_count) in enumerate(
            zip(self.selected_columns_, knot_counts, strict=True)
        ):
            thresholds = np.sort(trees.thresholds[trees.features == column])
            if len(thresholds) and thresholds[0] < thresholds[-1]:
                ranks = (np.arange(knot_count) + 0.5) / knot_count * len(thresholds)
                edges[index, 1 : knot_count + 1] = thresholds[ranks.astype(int)]
            elif not len(thresholds):
                edges[index] = 0
        self._set_segments(edges)
        scales = (importances / importances.mean() + MIN_IMPORTANCE) ** self.importance_power
        self.scales_ = scales / np.sqrt(np.mean(scales**2))
        return self

    def make_expansion(self) -> BasisExpansion:
        sources = np.concatenate([self.selected_columns_, self.selected_columns_[self.columns_]])
        scales = np.concatenate([LINEAR_SCALE * self.scales_, self.scales_[self.columns_]])
        return BasisExpansion(sources, scales, self.starts_, self.widths_)


def _compute_importances(trees: TreeSum, column_count: int) -> Floats:
    """Return each column's fraction of the splits, with earlier trees weighted more."""
    split_counts = np.diff(trees.split_ends, prepend=0)
    round_indices = np.repeat(np.arange(len(split_counts)) // trees.output_count, split_counts)
    weighted_counts = np.bincount(trees.features, 1 / (round_indices + 5), column_count) + 1e-9
    return np.asarray(weighted_counts / weighted_counts.sum())

"""The out-of-fold targets, used to fit and score the calibration, blend and rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.task import Task
from imbauto.evaluation.folds import Folds

# Folds beyond this count are merged, which bounds the time of cross-fitting.
CROSS_FIT_FOLD_COUNT = 5


@dataclass(frozen=True, eq=False)
class OutOfFoldTargets:
    """Labels, weights and folds of the rows that have out-of-fold scores, without features.

    Attributes
    ----------
    class_count, positive : int
        The number of classes, and the index of the positive one.
    weights : ndarray of shape (rows,)
        The subsampling weight times `sample_weight`.
    fold_indices : ndarray of shape (rows,)
        Each row's fold. Anything scored on one fold is fitted on the others.
    rows : ndarray of shape (rows,), optional
        Each row's index in the input table. None in a model migrated from format 1.
    sampling_weights : ndarray of shape (rows,), optional
        `weights` without `sample_weight`, if there was one.
    """

    y: Ints
    class_count: int
    positive: int
    weights: Floats
    fold_indices: Ints
    groups: Ints | None = None
    rows: Ints | None = None
    sampling_weights: Floats | None = None

    @classmethod
    def from_folds(cls, task: Task, folds: Folds, sampling_weights: Floats | None = None) -> Self:
        rows = folds.validated_rows
        weights = np.ones(len(task.y)) if sampling_weights is None else sampling_weights
        row_sampling_weights = None
        if task.sample_weight is not None:
            row_sampling_weights, weights = weights[rows], weights * task.sample_weight
        groups = None if task.groups is None else task.groups[rows]
        indices = folds.get_first_fold_indices()
        if len(np.unique(indices)) == 1:
            # A single validation set is partitioned, so that its scores can be cross-fitted.
            unit_indices = np.unique(rows if groups is None else groups, return_inverse=True)[1]
            indices = (
                unit_indices if unit_indices.any() else np.arange(len(rows))
            ) % CROSS_FIT_FOLD_COUNT
        y, class_count = task.y[rows], len(task.classes)
        return cls(
            y,
            class_count,
            task.positive,
            weights[rows],
            indices,
            groups,
            task.rows[rows],
            row_sampling_weights,
        )

    @property
    def is_positive(self) -> Mask:
        mask: Mask = self.y == self.positive
        return mask

    @property
    def class_proportions(self) -> Floats:
        """Each class's fraction of the total weight. An empty class counts as half a row."""
        totals = np.bincount(self.y, self.weights, self.class_count)
        totals = np.where(totals > 0, totals, self.weights.mean() / 2)
        return np.asarray(totals / totals.sum())

    @property
    def effective_minority_count(self) -> float:
        """The effective number of rows outside the largest class, per class."""
        weights = self.weights[self.y != self.class_proportions.argmax()]
        return compute_effective_sample_size(weights) / (self.class_count - 1)

    def take(self, rows: Mask | Ints) -> Self:
        return replace(
            self,
            y=self.y[rows],
            weights=self.weights[rows],
            fold_indices=self.fold_indices[rows],
            groups=None if self.groups is None else self.groups[rows],
            sampling_weights=None if self.sampling_weights is None else self.sampling_weights[rows],
            rows=None if self.rows is None else self.rows[rows],
        )

    def cross_fit[T: NDArray[Any]](self, predict_held_out: Callable[[Mask], T], like: T) -> T:
        """Return an array shaped as `like`, filled by `predict_held_out` for each fold's mask."""
        predictions: T = np.empty_like(like)
        fold_indices = np.unique(self.fold_indices, return_inverse=True)[1] % CROSS_FIT_FOLD_COUNT
        for fold_index in np.unique(fold_indices):
            is_held_out = fold_indices == fold_index
            predictions[is_held_out] = predict_held_out(is_held_out)
        return predictions


def compute_effective_sample_size(weights: Floats) -> float:
    """Return the number of equally weighted rows with the same variance (Kish 1965)."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0

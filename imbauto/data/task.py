"""The Task: the validated feature matrix and labels that every later stage reads."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints, Labels, Mask
from imbauto.notices import Notice

MAX_DIGEST_ROWS = 50_000
# A text stands for many columns, so a test for coincidental repeats must count it several times.
KEY_REPEAT_COUNT = 3


@dataclass(frozen=True, eq=False)
class FoldFeatures:
    """The values, of shape (folds, rows, features), that replace the features from `start` on."""

    start: int
    values: Floats


@dataclass(frozen=True, eq=False)
class Task:
    """A feature matrix with encoded labels and per-row metadata.

    Attributes
    ----------
    X : ndarray of shape (rows, features)
        Finite float64, or NaN if missing. A category's codes index its levels sorted as strings.
    y, positive : ndarray of shape (rows,), int
        Indices into `classes`, the sorted original labels.
    features, levels : tuple
        The name and the number of levels of each column of `X`. A numeric feature has 0 levels.
    rows : ndarray of shape (rows,)
        Each row's index in the input table.
    groups : ndarray of shape (rows,), optional
        Rows of one group stay in one fold: user groups, inferred entities and duplicate rows.
    times : ndarray of shape (rows,), optional
        Rows are validated only by models fitted on earlier rows.
    inferred_groups, inferred_time_column : str, optional
        The source of `groups` and of `times`, if they were inferred.
    rebalancing_factors : ndarray of shape (classes,), optional
        Each class's factor from the user's oversampling or class weights; not in `sample_weight`.
    label_delay : float
        The gap between a time fold's training and test rows, in the unit of `times`.
    has_dates : bool
        Whether `times` are seconds since 1970.
    texts, sparse : DataFrame and csr_array, optional
        The text columns, and a wide sparse table. Featurizers read these, and `X` only summarises
        them.
    fold_features : FoldFeatures, optional
        The outputs of the featurizers that were fitted in each fold.
    """

    X: Floats
    y: Ints
    features: tuple[str, ...]
    levels: tuple[int, ...]
    classes: Labels
    positive: int
    rows: Ints
    groups: Ints | None = None
    times: Floats | None = None
    sample_weight: Floats | None = None
    notices: tuple[Notice, ...] = ()
    inferred_groups: str | None = None
    inferred_time_column: str | None = None
    rebalancing_factors: Floats | None = None
    label_delay: float = 0.0
    has_dates: bool = False
    texts: pd.DataFrame | None = None
    sparse: Any = None
    fold_features: FoldFeatures | None = None

    @property
    def categorical(self) -> Mask:
        return np.array(self.levels) > 0

    @cached_property
    def has_missing(self) -> tuple[bool, ...]:
        """Whether each feature has a missing value."""
        return tuple(np.isnan(self.X.min(axis=0)).tolist())

    @cached_property
    def class_counts(self) -> Ints:
        return np.bincount(self.y, minlength=len(self.classes))

    @property
    def row_data(self) -> dict[str, Any]:
        """The groups, times and weights that are present, as keyword arguments for `fit`."""
        arguments = {
            "groups": self.groups,
            "times": self.times,
            "sample_weight": self.sample_weight,
        }
        return {name: values for name, values in arguments.items() if values is not None}

    def take(self, rows: Ints) -> Self:
        """Return the task restricted to `rows`."""
        row_data = {name: values[rows] for name, values in self.row_data.items()}
        if self.texts is not None:
            row_data["texts"] = self.texts.iloc[rows]
        if self.sparse is not None:
            row_data["sparse"] = self.sparse[rows]
        if (features := self.fold_features) is not None:
            row_data["fold_features"] = replace(features, values=features.values[:, rows])
        return replace(self, X=self.X[rows], y=self.y[rows], rows=self.rows[rows], **row_data)

    def select_fold(self, fold_index: int) -> Self:
        """Return the task with the features that one fold's featurizers computed.

        The last fold may have no test rows. It uses the featurizers fitted on all rows.
        """
        features = self.fold_features
        if features is None or fold_index == len(features.values):
            return self
        X, values = self.X.copy(), features.values[fold_index]
        X[:, features.start : features.start + values.shape[1]] = values
        return replace(self, X=X, fold_features=None)

    def compute_row_keys(self) -> Floats:
        """Return `X` and hashes of `texts` and `sparse`, so that only equal rows are equal."""
        keys = []
        if self.texts is not None:
            keys.append(pd.util.hash_pandas_object(self.texts, index=False).to_numpy(float))
        if self.sparse is not None:
            keys.append(self.sparse @ np.random.default_rng(0).random(self.sparse.shape[1]))
        return np.column_stack([self.X, *keys * KEY_REPEAT_COUNT]) if keys else self.X


def compute_digest(task: Task) -> str:
    """Hash the labels, evenly spaced rows, and the column sums, which cover the other rows."""
    step = 1 + len(task.y) // MAX_DIGEST_ROWS
    X = task.compute_row_keys()
    column_sums = np.add.reduce(X, axis=0, where=~np.isnan(X)) if step > 1 else np.zeros(0)
    digest = hashlib.sha256(repr(task.features).encode())
    for values in (task.y.astype(np.int64), X[::step], column_sums):
        digest.update(np.where(values == values, values, np.nan).tobytes())
    return digest.hexdigest()[:12]

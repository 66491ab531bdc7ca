"""The measures' input columns, with missing values imputed and constant columns removed."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.task import Task

NUMERIC_LEVEL = -1
# Beyond 2 to this power, or below its inverse, squares leave the range of float64.
EXTREME_EXPONENT = 300


@dataclass(frozen=True, eq=False)
class Columns:
    """A task's non-constant columns, imputed and transposed.

    Attributes
    ----------
    values : ndarray of shape (columns, rows)
        A missing number holds the median. A nominal column holds codes; the last means missing.
    low, span : ndarray of shape (columns,)
        Each numeric column's minimum and range; 0 and 1 for a nominal one.
    positions : ndarray of shape (columns,)
        Each column's index among the task's features.
    """

    values: Floats
    nominal: Mask
    low: Floats
    span: Floats
    positions: Ints

    @classmethod
    def from_task(cls, task: Task) -> Self:
        values, is_nominal = _transpose_in_blocks(task.X), task.categorical
        minima, maxima = values.min(axis=1), values.max(axis=1)
        for column_index in np.flatnonzero(np.isnan(minima)):
            column, is_missing = values[column_index], np.isnan(values[column_index])
            observed_values = np.zeros(1) if is_missing.all() else column[~is_missing]
            column[is_missing] = (
                observed_values.max() + 1
                if is_nominal[column_index]
                else np.median(observed_values / 2) * 2
            )
            minima[column_index], maxima[column_index] = column.min(), column.max()

        # Scaling by a power of two is exact, and no measure depends on a column's unit.
        exponents = np.frexp(np.maximum(-minima, maxima))[1]
        for column_index in np.flatnonzero(np.abs(exponents) > EXTREME_EXPONENT):
            values[column_index] = np.ldexp(values[column_index], -exponents[column_index])
            minima[column_index], maxima[column_index] = (
                values[column_index].min(),
                values[column_index].max(),
            )

        is_varying = maxima > minima
        minima, spans = np.where(is_nominal, 0, minima), np.where(is_nominal, 1, maxima - minima)
        subset = slice(None) if is_varying.all() else is_varying
        feature_indices = np.flatnonzero(is_varying)
        return cls(
            values[subset], is_nominal[subset], minima[subset], spans[subset], feature_indices
        )

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> Self:
        """Return a subset of the rows, with the full table's scaling."""
        return replace(self, values=self.values.take(rows, axis=1))


def _transpose_in_blocks(X: Floats) -> Floats:
    """Transpose `X` in blocks that fit the CPU cache, which is several times faster."""
    values = np.empty(X.shape[::-1])
    for start in range(0, len(X), 1024):
        values[:, start : start + 1024] = X[start : start + 1024].T
    return values


@dataclass(frozen=True, eq=False)
class Encoding:
    """The layout of the encoded table, in which each level of a nominal column is a 0/1 column.

    Attributes
    ----------
    source : ndarray of shape (width,)
        The column that each encoded column comes from.
    level : ndarray of shape (width,)
        The code that it marks, or -1 if it is numeric.
    """

    source: Ints
    level: Ints

    @classmethod
    def from_columns(cls, columns: Columns, max_levels: int | None = None) -> Self:
        """Encode every level, or each column's quota of `max_levels`, most frequent first."""
        level_quota = max_levels and max(2, max_levels // max(1, int(columns.nominal.sum())))
        levels = [np.array([NUMERIC_LEVEL])] * len(columns)
        for column_index in np.flatnonzero(columns.nominal):
            counts = np.bincount(columns.values[column_index].astype(np.intp))
            frequency_order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            levels[column_index] = np.sort(frequency_order[:level_quota])
        source = np.repeat(np.arange(len(columns)), [len(level) for level in levels])
        return cls(source, np.concatenate(levels))

    def __len__(self) -> int:
        return len(self.source)

    @property
    def numeric(self) -> Mask:
        return np.asarray(self.level == NUMERIC_LEVEL)

    def column(self, values: Floats, column_index: int) -> Floats:
        """Return one encoded column of `values`, which has the shape (columns, rows)."""
        column: Floats = values[self.source[column_index]]
        return (
            column
            if self.level[column_index] == NUMERIC_LEVEL
            else (column == self.level[column_index]).astype(float)
        )

    def to_dense(self, values: Floats) -> Floats:
        """Return the encoded table, of shape (rows, width)."""
        encoded_values, is_indicator = values[self.source], ~self.numeric
        encoded_values[is_indicator] = (
            encoded_values[is_indicator] == self.level[is_indicator, None]
        )
        return encoded_values.T

    def to_sparse(self, values: Floats) -> Any:
        """Return the encoded table as a SciPy array, for columns with many levels."""
        blocks = []
        for column_index, column in enumerate(values):
            levels = self.level[self.source == column_index]
            if levels[0] == NUMERIC_LEVEL:
                blocks.append(sparse.coo_array(column[:, None]))
            else:
                rows = np.flatnonzero(np.isin(column, levels))
                entries = np.ones(len(rows)), (rows, np.searchsorted(levels, column[rows]))
                blocks.append(sparse.coo_array(entries, shape=(len(column), len(levels))))
        return sparse.hstack(blocks, format="csr")

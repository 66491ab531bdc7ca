"""Quantise each column to uint8. Bin 0 holds missing values and infrequent levels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.inference.columns import IMPUTE, LOOK_UP, ColumnEncoding
from imbauto.jit import compile_kernel, copy_transposed
from imbauto_plugins.base import draw_sort_keys

MAX_BINS = 256
SAMPLED_ROWS_PER_BIN = 40
MIN_LEVEL_ROWS = 10
BLOCK_ROWS, BLOCK_COLUMNS = 1000, 64


@dataclass(frozen=True, eq=False)
class LevelBins:
    """The bin of every level of the categorical `columns`, in one table.

    A column's last entry, just before its end, is 0. It applies to missing values and higher codes.
    """

    columns: Ints
    starts: Ints
    ends: Ints
    table: Ints

    @classmethod
    def from_data(cls, X: Floats, columns: Ints) -> Self:
        tables = [_compute_level_bins(X[:, column]) for column in columns]
        bounds = np.cumsum([0, *map(len, tables)])
        return cls(columns, bounds[:-1], bounds[1:], np.concatenate([*tables, np.zeros(1, "u1")]))

    def make_encoding(self, column_count: int) -> ColumnEncoding:
        """Return the stage that replaces each level with its bin, and copies the other columns."""
        operations = np.full(column_count, IMPUTE)
        offsets, level_counts = np.full((2, column_count), np.nan)
        operations[self.columns], level_counts[self.columns] = LOOK_UP, self.ends - self.starts - 1
        # LOOK_UP has separate entries for missing values and for higher codes.
        offsets[self.columns] = self.starts + np.arange(len(self.starts))
        block = operations, np.arange(column_count), offsets, level_counts
        return ColumnEncoding.from_blocks(block, table=np.insert(self.table, self.ends, 0))


@dataclass(frozen=True, eq=False)
class FeatureBins:
    """The bin boundaries of each column.

    Attributes
    ----------
    edges : ndarray of shape (columns, 256)
        The highest value of each of a numeric column's bins.
    levels : LevelBins
    sizes : ndarray of shape (columns,)
        The bin count of each column.
    categorical : ndarray of shape (columns,)
    """

    edges: Floats
    levels: LevelBins
    sizes: Ints
    categorical: Mask

    @classmethod
    def from_data(
        cls, X: Floats, y: Ints, is_categorical: Mask, max_bins: int, rng: np.random.Generator
    ) -> Self:
        """Compute at most `max_bins` bins per column, on a sample biased to minority classes."""
        sample_size = min(len(y), SAMPLED_ROWS_PER_BIN * max_bins)
        sample = np.sort(np.argpartition(draw_sort_keys(y, rng), sample_size - 1)[:sample_size])
        blocks = (
            X[sample, column_index : column_index + BLOCK_COLUMNS]
            for column_index in range(0, X.shape[1], BLOCK_COLUMNS)
        )
        edges = np.vstack([_compute_edges(copy_transposed(block), max_bins) for block in blocks])
        levels = LevelBins.from_data(X, np.flatnonzero(is_categorical))
        sizes = (edges < np.inf).sum(axis=1) + 1
        sizes[is_categorical] = np.maximum.reduceat(levels.table, levels.starts).astype(int) + 1
        return cls(edges, levels, sizes, is_categorical)

    def transform(self, X: Floats) -> Ints:
        """Return the bin indices of `X`, transposed to shape (columns, rows)."""
        search_depths = np.frexp(self.sizes - 1)[1].astype(np.int64)
        search_depths[self.levels.columns] = 0
        columns = np.empty(X.shape[::-1], np.uint8)
        encoding = self.levels.make_encoding(X.shape[1])
        for start in range(0, len(X), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            values = encoding.transform(X[rows]).T
            columns[:, rows] = _search_bins(values, self.edges, search_depths)
            columns[self.levels.columns, rows] = values[self.levels.columns]
        return columns


def _compute_edges(columns: Floats, max_bins: int) -> Floats:
    """Return each column's bin edges, at the mean of row and distinct-value quantiles."""
    columns.sort(axis=1)
    is_increase = columns[:, 1:] > columns[:, :-1]
    column, row = np.divmod(np.flatnonzero(is_increase), max(1, is_increase.shape[1]))
    counts = np.bincount(column, minlength=len(columns))
    rank = np.arange(len(row)) - (counts.cumsum() - counts)[column]
    value_quantiles = (rank + 0.5) / counts[column]
    row_quantiles = row / np.count_nonzero(~np.isnan(columns), axis=1)[column]
    fractions = np.where(
        counts[column] < max_bins, value_quantiles, (value_quantiles + row_quantiles) / 2
    )
    is_selected = (
        np.diff(column * max_bins + (fractions * (max_bins - 1)).astype(np.intp), prepend=-1) > 0
    )
    column, row = column[is_selected], row[is_selected]
    lower_value, upper_value = columns[column, row], columns[column, row + 1]
    midpoints = lower_value / 2 + upper_value / 2
    edges = np.full((len(columns), MAX_BINS), np.inf)
    edges[:, 0] = -np.inf
    indices = 1 + np.arange(len(column)) - np.searchsorted(column, column)
    edges[column, indices] = np.where(midpoints < upper_value, midpoints, lower_value)
    return edges


def _compute_level_bins(column: Floats) -> Ints:
    counts = np.bincount(column[column >= 0].astype(np.intp))
    frequent_levels = np.argsort(-counts, kind="stable")[: MAX_BINS - 1]
    frequent_levels = frequent_levels[
        counts[frequent_levels] >= min(MIN_LEVEL_ROWS, 1 + len(column) // 100)
    ]
    bins = np.zeros(frequent_levels.max(initial=0) + 2, np.uint8)
    bins[frequent_levels] = np.arange(len(frequent_levels)) + 1
    return bins


@compile_kernel
def _search_bins(columns: Floats, edges: Floats, search_depths: Ints) -> Ints:
    """Return the bin of each value of `columns`, by a lockstep binary search of `edges`."""
    bins = np.empty(columns.shape, np.uint8)
    for column_index in range(len(columns)):
        indices = np.zeros(columns.shape[1], np.uint64)
        for power in range(search_depths[column_index]):
            shift = np.uint64(search_depths[column_index] - 1 - power)
            for i in range(len(indices)):
                is_above = (
                    edges[column_index, indices[i] + (np.uint64(1) << shift)]
                    < columns[column_index, i]
                )
                indices[i] += np.uint64(is_above) << shift
        for i in range(len(indices)):
            bins[column_index, i] = indices[i] + np.uint64(
                columns[column_index, i] == columns[column_index, i]
            )
    return bins

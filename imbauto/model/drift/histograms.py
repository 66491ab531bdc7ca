"""Per-column histograms, which can be summed over batches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from imbauto.arrays import Floats, Ints, Mask

QUANTILE_BIN_COUNT = 20
# A column is on another scale if its median magnitude has changed by more than this factor.
SCALE_FACTOR = 7.0
# A value stays in its bin after a round trip through single precision.
RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-300
BELOW_RANGE_BIN, ABOVE_RANGE_BIN, MISSING_BIN = 0, -2, -1


@dataclass(frozen=True, eq=False)
class Histograms:
    """Counts of the values of each column. Every array has one row per column.

    Attributes
    ----------
    counts : ndarray of shape (columns, bins)
        The values below the training range, in each quantile bin, above the range, and missing.
    magnitude_counts : ndarray of shape (columns, 3)
        The non-zero values far below the training median magnitude, near it, and far above it.
    """

    counts: Floats
    magnitude_counts: Floats
    minima: Floats
    maxima: Floats

    @property
    def row_count(self) -> float:
        return float(self.counts[:1].sum())

    def merge(self, other: Self, weight: float = 1.0) -> Self:
        """Add the counts of `other`, multiplied by `weight`."""
        return type(self)(
            self.counts + weight * other.counts,
            self.magnitude_counts + weight * other.magnitude_counts,
            np.fmin(self.minima, other.minima),
            np.fmax(self.maxima, other.maxima),
        )


@dataclass(frozen=True, eq=False)
class ColumnBins:
    """The bins of each column's first feature.

    Attributes
    ----------
    features : ndarray of shape (columns,)
        Indices into a task's matrix.
    is_text : ndarray of shape (columns,)
        The feature is a text's length, which is 0 if the text is missing.
    edges : ndarray of shape (columns, QUANTILE_BIN_COUNT + 1)
    median_magnitudes : ndarray of shape (columns,)
        Of the non-zero values.
    """

    features: Ints
    is_text: Mask
    edges: Floats
    median_magnitudes: Floats

    @classmethod
    @np.errstate(over="ignore")
    def from_matrix(cls, X: Floats, features: Ints, is_text: Mask, level_counts: Ints) -> Self:
        values = sort_features(X, features, is_text)
        quantiles = select_quantiles(values, np.linspace(0, 1, QUANTILE_BIN_COUNT + 1))
        has_few_levels = (level_counts > 0) & (level_counts <= QUANTILE_BIN_COUNT)
        quantiles[has_few_levels] = np.arange(QUANTILE_BIN_COUNT + 1)
        # The second occurrence of a quantile closes a bin that holds only that frequent value.
        is_upper_edge = np.diff(quantiles, prepend=np.nan) == 0
        is_upper_edge[:, -1] = True
        margins = RELATIVE_TOLERANCE * np.abs(quantiles) + ABSOLUTE_TOLERANCE
        edges = np.sort(quantiles + np.where(is_upper_edge, margins, -margins))
        magnitudes = np.sort(np.where(values == 0, np.nan, np.abs(values)))
        return cls(features, is_text, edges, select_quantiles(magnitudes, np.array([0.5]))[:, 0])

    @np.errstate(over="ignore")
    def count_values(self, X: Floats) -> Histograms:
        """Return the `Histograms` of the matrix `X`, computed by sorting each column."""
        values = sort_features(X, self.features, self.is_text)
        limits = (
            np.outer(self.median_magnitudes, [0, 1 / SCALE_FACTOR, SCALE_FACTOR])
            + ABSOLUTE_TOLERANCE
        )
        cutoffs = np.c_[self.edges, np.full(len(values), np.inf), limits, -limits]
        ranks = np.array(list(map(np.ndarray.searchsorted, values, cutoffs)), float)
        ranks = ranks.reshape(cutoffs.shape)
        bin_ranks, present_counts = ranks[:, :-6], ranks[:, -7:-6]
        exceeding_counts = present_counts - ranks[:, -6:-3] + ranks[:, -3:]
        return Histograms(
            np.diff(bin_ranks, prepend=0, append=len(X)),
            -np.diff(exceeding_counts, append=0),
            np.fmin.reduce(values, axis=1, initial=np.nan),
            np.fmax.reduce(values, axis=1, initial=np.nan),
        )

    def find_bins(self, column: int, values: Floats) -> Ints:
        edges = self.edges[column]
        return np.where(np.isnan(values), len(edges) + 1, edges.searchsorted(values, "right"))


def sort_features(X: Floats, features: Ints, is_text: Mask) -> Floats:
    """Return the sorted values of each of `features` as a row, with the missing values last."""
    values = np.ascontiguousarray(X.T[features])
    values[is_text] = np.where(values[is_text] == 0, np.nan, values[is_text])
    values.sort()
    return values


def select_quantiles(sorted_values: Floats, fractions: Floats) -> Floats:
    """Return each row's quantiles among its non-missing values, or 0 if it has none."""
    last_indices = (~np.isnan(sorted_values)).sum(axis=1, keepdims=True) - 1
    indices = (fractions * last_indices).round().astype(np.intp)
    return np.nan_to_num(np.take_along_axis(sorted_values, indices, axis=1))

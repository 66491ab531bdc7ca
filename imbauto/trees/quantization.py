"""Convert a `TreeSum`'s splits to equivalent tests on uint8 bin indices.

The bin matrix has a column per table row. A numeric feature has a matrix row for each page of its
distinct thresholds: 0 for NaN, and otherwise 1 plus the count of the page's thresholds below the
value. A categorical feature has a matrix row for every 8 levels, with one bit per level.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_kernel

if TYPE_CHECKING:
    from imbauto.trees.sums import TreeSum

PAGE_SIZE = 254
# A larger tree needs leaf indices of more than one byte.
MAX_SMALL_TREE_SPLITS = 255
# The bin matrix is padded to a multiple of this, so that vectorised loops have no scalar remainder.
VECTOR_BYTES = 128


class QuantizedSplits(NamedTuple):
    """Splits on bins. A numeric one sends a row right if ``uint8(bin - shift) > cut``.

    Attributes
    ----------
    edges : ndarray
        The sorted thresholds of each page, padded with infinity to ``2 ** depth - 1`` entries.
    page_features, page_depths : ndarray of shape (pages,)
    categorical_features : ndarray
    categorical_bounds : ndarray
        The first matrix row of each of `categorical_features`, and then the matrix's row count.
    bin_rows : ndarray of shape (splits,)
        The matrix row that a split tests, or the first of several if it is categorical.
    shifts : ndarray of shape (splits,)
        1 if NaN goes right, so that bin 0 wraps around to 255.
    byte_ends : ndarray of shape (splits,)
        End offsets into `bitsets`, the levels that go left.
    """

    edges: Floats
    page_features: Ints
    page_depths: Ints
    categorical_features: Ints
    categorical_bounds: Ints
    bin_rows: Ints
    cuts: Ints
    shifts: Ints
    sources: Ints
    byte_ends: Ints
    bitsets: Ints


def quantize_splits(trees: "TreeSum") -> QuantizedSplits:
    byte_counts = 4 * np.diff(trees.word_ends, prepend=0)
    numeric_splits = np.flatnonzero(byte_counts == 0)
    thresholds, threshold_ranks = np.unique(trees.thresholds[numeric_splits], return_inverse=True)
    stride = max(1, len(thresholds))
    keys = trees.features[numeric_splits] * stride + threshold_ranks
    keys, edge_indices = np.unique(keys, return_inverse=True)
    features = keys // stride
    ranks = (np.arange(len(keys)) - np.searchsorted(features, features)) % PAGE_SIZE
    pages = np.cumsum(ranks == 0) - 1
    page_depths = np.frexp(np.bincount(pages))[1].astype(np.int64)
    page_bounds = np.cumsum([0, *(2**page_depths - 1)])
    edges = np.full(page_bounds[-1], np.inf)
    edges[page_bounds[pages] + ranks] = thresholds[keys % stride]

    bin_rows, cuts = np.zeros((2, len(byte_counts)), np.int32)
    bin_rows[numeric_splits] = pages[edge_indices]
    cuts[numeric_splits] = ranks[edge_indices] + 1
    categorical_features, indices = np.unique(trees.features[byte_counts > 0], return_inverse=True)
    max_byte_counts = np.zeros(len(categorical_features), np.int64)
    np.maximum.at(max_byte_counts, indices, byte_counts[byte_counts > 0])
    categorical_bounds = np.cumsum([len(page_depths), *max_byte_counts])
    bin_rows[byte_counts > 0] = categorical_bounds[indices]

    max_split_count = np.diff(trees.split_ends, prepend=0).max(initial=0)
    return QuantizedSplits(
        edges,
        features[ranks == 0],
        page_depths,
        categorical_features,
        categorical_bounds,
        bin_rows,
        (cuts - trees.missing_goes_right).astype(np.uint8),
        trees.missing_goes_right.astype(np.uint8),
        trees.sources.astype(np.uint8 if max_split_count <= MAX_SMALL_TREE_SPLITS else np.uint32),
        byte_counts.cumsum(),
        trees.words.astype("<u4").view(np.uint8),
    )


def quantize_columns(columns: Floats, splits: QuantizedSplits) -> Ints:
    padded_count = columns.shape[1] + -columns.shape[1] % VECTOR_BYTES
    bins = np.zeros((splits.categorical_bounds[-1], padded_count), np.uint8)
    _fill_bins(columns, splits, bins)
    return bins


@compile_kernel
def _fill_bins(columns: Floats, splits: QuantizedSplits, bins: Ints) -> None:
    """Write the bin of each value of `columns` to `bins`, by a lockstep binary search."""
    row_count, edges, bounds = columns.shape[1], splits.edges, splits.categorical_bounds
    start = 0
    for page in range(len(splits.page_depths)):
        feature_index, depth = np.uint64(splits.page_features[page]), splits.page_depths[page]
        for power in range(depth - 1, -1, -1):
            pivot_index = np.uint64(start + (1 << power) - 1)
            # A shift, since a multiplication by the comparison compiles to a branch.
            for i in range(row_count):
                bins[page, i] += (
                    np.uint8(edges[pivot_index + bins[page, i]] < columns[feature_index, i])
                    << power
                )
        for i in range(row_count):
            bins[page, i] += columns[feature_index, i] == columns[feature_index, i]
        start += (1 << depth) - 1
    for index in range(len(splits.categorical_features)):
        feature_index, level_count = (
            splits.categorical_features[index],
            8 * (bounds[index + 1] - bounds[index]),
        )
        for i in range(row_count):
            if 0 <= columns[feature_index, i] < level_count:
                level = int(columns[feature_index, i])
                bins[np.uint64(bounds[index] + (level >> 3)), i] = 1 << (level & 7)

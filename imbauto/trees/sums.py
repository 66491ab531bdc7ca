"""Boosted trees stored as a flat list of splits, for vectorised prediction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imbauto.arrays import Floats, Ints, Mask, apply_softmax, get_columns
from imbauto.jit import compile_kernel
from imbauto.records import CachingRecord
from imbauto.trees.quantization import (
    VECTOR_BYTES,
    QuantizedSplits,
    quantize_columns,
    quantize_splits,
)

BLOCK_ROWS = 16 * VECTOR_BYTES


@dataclass(frozen=True, eq=False)
class TreeSum(CachingRecord):
    """An additive tree ensemble, in which tree i contributes to output ``i % output_count``.

    Every row starts in leaf 0. Split i moves the rows of its source leaf that go right to leaf i +
    1. Each row is tested against all of a tree's splits, not only those on its path, so the loop is
    branch-free and vectorises. It runs on one-byte bins, so an instruction tests 32 rows or more.

    Attributes
    ----------
    output_count : int
        1 for two classes, and otherwise the number of classes.
    split_ends : ndarray of shape (trees,)
    features, thresholds, sources, missing_goes_right : ndarray of shape (splits,)
    word_ends : ndarray of shape (splits,)
        End offsets into `words`, the bitsets of levels that go left at categorical splits.
    words : ndarray of uint32
    values : ndarray of shape (leaves,)
        Or (scores, leaves) if `output_count` is 1 and each leaf has several scores.
    """

    output_count: int
    split_ends: Ints
    features: Ints
    thresholds: Floats
    sources: Ints
    missing_goes_right: Mask
    word_ends: Ints
    words: Ints
    values: Floats

    def predict_scores(self, X: Floats) -> Floats:
        """Return the sums of the leaves, with shape (outputs, rows)."""
        values = np.atleast_2d(self.values)
        scores = np.zeros((self.output_count * len(values), len(X)))
        for start in range(0, len(X), BLOCK_ROWS):
            bins = quantize_columns(get_columns(X[start : start + BLOCK_ROWS]), self._splits)
            leaves = np.zeros(bins.shape[1], self._splits.sources.dtype)
            left_bits = np.zeros(bins.shape[1], np.uint8)
            _sum_trees(
                bins, self.split_ends, self._splits, values, leaves, left_bits, start, scores
            )
        return scores

    def predict_proba(self, X: Floats) -> Floats:
        return apply_softmax(self.predict_scores(X).T)

    @cached_property
    def _splits(self) -> QuantizedSplits:
        return quantize_splits(self)


@compile_kernel
def _sum_trees(
    bins: Ints,
    split_ends: Ints,
    splits: QuantizedSplits,
    values: Floats,
    leaves: Ints,
    left_bits: Ints,
    first_row: int,
    scores: Floats,
) -> None:
    """Add the leaf values to `scores` from `first_row`. `leaves` and `left_bits` are buffers."""
    padded_count, output_count = len(leaves), len(scores) // len(values)
    row_count = min(padded_count, scores.shape[1] - first_row)
    split = first_byte = 0
    for tree in range(len(split_ends)):
        # Each earlier tree has one more leaf than it has splits.
        first_split, first_leaf = split, np.uint64(split + tree)
        while split < split_ends[tree]:
            source, new_leaf = splits.sources[split], leaves.dtype.type(split - first_split + 1)
            if row_count == 1 and leaves[0] != source:
                pass  # A single row needs only the splits on its path.
            elif first_byte == splits.byte_ends[split]:
                bin_row, cut = np.uint64(splits.bin_rows[split]), splits.cuts[split]
                shift = splits.shifts[split]
                for i in range(padded_count):
                    goes_right = np.uint8(bins[bin_row, i] - shift) > cut
                    leaves[i] += (new_leaf - source) * (goes_right & (leaves[i] == source))
            else:
                for byte in range(first_byte, splits.byte_ends[split]):
                    bin_row = np.uint64(splits.bin_rows[split] + byte - first_byte)
                    bitset = splits.bitsets[byte]
                    for i in range(padded_count if bitset else 0):
                        left_bits[i] |= bins[bin_row, i] & bitset
                for i in range(padded_count):
                    goes_right = left_bits[i] == 0
                    leaves[i] += (new_leaf - source) * (goes_right & (leaves[i] == source))
                    left_bits[i] = 0
            first_byte, split = splits.byte_ends[split], split + 1
        for score_index in range(len(values)):
            output = np.uint64(tree % output_count + score_index)
            for i in range(row_count):
                scores[output, np.uint64(first_row + i)] += values[
                    score_index, first_leaf + leaves[i]
                ]
        for i in range(padded_count):
            leaves[i] = 0

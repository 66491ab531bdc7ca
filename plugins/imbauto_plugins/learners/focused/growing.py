"""Grow one tree on binned rows, splitting the leaf with the highest gain first."""

from typing import NamedTuple

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.jit import compile_fastmath_kernel
from imbauto_plugins.learners.focused.histograms import (
    LAST_BIN,
    accumulate_histogram,
    fill_histogram,
    find_best_cut,
)

# Offsets into a split's uint32 record. A row moves to the new leaf if its bin's bit is set.
FEATURE, SOURCE, CUT, BITS, SPLIT_WIDTH = 0, 1, 2, 3, 11


class TreeBuffers(NamedTuple):
    """Arrays shared by all of a model's trees.

    Attributes
    ----------
    table : ndarray of shape (rows, columns)
        Bin indices.
    sizes, categorical, probabilities : ndarray of shape (columns,)
        A leaf tries each of a column's cuts with its probability.
    uniform_samples : ndarray
        Pregenerated samples that trees slice, because sampling costs more than growing a tree.
    histograms : ndarray of shape (leaves, bins)
        Scratch buffer.
    """

    table: Ints
    sizes: Ints
    categorical: Mask
    probabilities: Floats
    uniform_samples: Floats
    histograms: Ints


@compile_fastmath_kernel
def grow_tree(
    buffers: TreeBuffers,
    rows: Ints,
    sums: Ints,
    columns: Ints,
    limits: tuple[float, float, float],
    splits: Ints,
) -> Ints:
    """Fill in `splits`, reordering the rows and their sums. Return each leaf's sum.

    `limits` are a leaf's L2 penalty, its minimum Hessian, and a level's prior Hessian.
    """
    table, sizes, _, _, uniform_samples, histograms = buffers
    penalty, min_hessian, prior = limits
    starts = np.zeros(len(columns) + 1, np.uint32)
    for column_index in range(len(columns)):
        starts[column_index + 1] = starts[column_index] + sizes[columns[column_index]]
    counts = np.zeros(np.int64(starts[-1]), np.int64)
    fill_histogram(table, rows, sums, columns, starts, counts)
    order, probabilities = _order_bins(buffers, columns, starts, counts, prior)

    max_leaves = len(splits) + 1
    leaf_starts, leaf_ends = np.zeros(max_leaves, np.int64), np.zeros(max_leaves, np.int64)
    totals, best_cuts = np.zeros(max_leaves, np.int64), np.zeros(max_leaves, np.int64)
    for index in range(starts[1]):
        totals[0] += counts[index]
    accumulate_histogram(counts, order, probabilities, histograms[0])
    leaf_ends[0], best_cuts[0] = (
        len(rows),
        find_best_cut(
            histograms[0], totals[0], probabilities, uniform_samples, penalty, min_hessian
        ),
    )
    for new_leaf in range(1, max_leaves):
        source = column_index = 0
        for leaf in range(new_leaf):
            source = leaf if best_cuts[leaf] > best_cuts[source] else source
        if not best_cuts[source] >> 32:
            return totals[:new_leaf]
        cut, split = best_cuts[source] & 0xFFFFFFFF, splits[new_leaf - 1]
        while starts[column_index + 1] <= cut:
            column_index += 1
        split[FEATURE], split[SOURCE], split[CUT] = (
            columns[column_index],
            source,
            order[cut] - starts[column_index],
        )
        for index in range(cut + 1, np.int64(starts[column_index + 1])):
            moved_bin = np.int64(order[index]) - np.int64(starts[column_index])
            split[BITS + (moved_bin >> 5)] |= 1 << (moved_bin & 31)
        left_sum = histograms[source, cut]
        totals[new_leaf], totals[source] = totals[source] - left_sum, left_sum
        if new_leaf == max_leaves - 1:
            break

        leaf_start, end = leaf_starts[source], leaf_ends[source]
        split_offset = leaf_start + _partition_rows(
            table, split, rows[leaf_start:end], sums[leaf_start:end]
        )
        leaf_starts[new_leaf], leaf_ends[new_leaf], leaf_ends[source] = (
            split_offset,
            end,
            split_offset,
        )
        # Build the smaller child's histogram, and obtain its sibling's by subtraction.
        smaller_leaf = new_leaf if end - split_offset < split_offset - leaf_start else source
        leaf_start, end = leaf_starts[smaller_leaf], leaf_ends[smaller_leaf]
        fill_histogram(table, rows[leaf_start:end], sums[leaf_start:end], columns, starts, counts)
        child_histogram, parent_histogram = histograms[new_leaf], histograms[source]
        accumulate_histogram(counts, order, probabilities, child_histogram)
        for index in range(len(order)):
            remainder = parent_histogram[index] - child_histogram[index]
            parent_histogram[index], child_histogram[index] = (
                (remainder, child_histogram[index])
                if smaller_leaf == new_leaf
                else (child_histogram[index], remainder)
            )
        for leaf in source, new_leaf:
            best_cuts[leaf] = find_best_cut(
                histograms[leaf], totals[leaf], probabilities, uniform_samples, penalty, min_hessian
            )
    return totals


@compile_fastmath_kernel
def _order_bins(
    buffers: TreeBuffers, columns: Ints, starts: Ints, counts: Ints, prior: float
) -> tuple[Ints, Floats]:
    """Return the bin order of `columns` for this tree, and each cut's sampling probability.

    Levels are sorted by mean gradient. A numeric column's missing bin is first or last, at random.
    """
    order, probabilities = np.empty(len(counts), np.uint32), np.empty(len(counts), np.float32)
    for column_index in range(len(columns)):
        start, end = np.int64(starts[column_index]), np.int64(starts[column_index + 1])
        indices, bin_values = order[start:end], probabilities[start:end]
        if buffers.categorical[columns[column_index]]:
            for i in range(len(bin_values)):
                bin_values[i] = (counts[start + i] >> 32) / (np.int32(counts[start + i]) + prior)
            for i in range(len(bin_values)):
                rank = 0
                for other_bin in range(len(bin_values)):
                    rank += (bin_values[other_bin] < bin_values[i]) | (
                        (bin_values[other_bin] == bin_values[i]) & (other_bin < i)
                    )
                indices[rank] = start + i
        else:
            is_missing_last = np.random.random() < 0.5
            for i in range(len(bin_values)):
                indices[i] = start + i + is_missing_last
            indices[-1] -= len(bin_values) * is_missing_last
        for i in range(len(bin_values)):
            bin_values[i] = buffers.probabilities[columns[column_index]]
        bin_values[-1] = LAST_BIN
    return order, probabilities


@compile_fastmath_kernel
def _partition_rows(table: Ints, split: Ints, rows: Ints, sums: Ints) -> int:
    """Move the `rows` that go left at `split` to the front, and return their count."""
    moved_rows, moved_sums = np.empty(len(rows), np.uint32), np.empty(len(rows), np.int64)
    feature, bits = split[FEATURE], split[BITS:]
    left_count = right_count = np.uint64(0)
    for i in range(len(rows)):
        rows[left_count] = moved_rows[right_count] = row = rows[i]
        sums[left_count] = moved_sums[right_count] = sums[i]
        index = np.uint64(table[row, feature])
        goes_right = (bits[index >> np.uint64(5)] >> (index & np.uint64(31))) & np.uint64(1)
        left_count, right_count = left_count + np.uint64(1) - goes_right, right_count + goes_right
    for moved_index in range(right_count):
        rows[left_count + moved_index], sums[left_count + moved_index] = (
            moved_rows[moved_index],
            moved_sums[moved_index],
        )
    return int(np.int64(left_count))

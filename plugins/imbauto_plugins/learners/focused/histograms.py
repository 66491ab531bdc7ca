"""Build a leaf's histogram and find its best split.

A row's gradient and Hessian are packed into the two halves of an int64, so one addition sums both.
Unsigned indices avoid Numba's checks for negative ones.
"""

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_fastmath_kernel

# Marks a column's last bin, after which there is nothing to cut.
LAST_BIN = -1.0


@compile_fastmath_kernel
def fill_histogram(
    table: Ints, rows: Ints, sums: Ints, columns: Ints, starts: Ints, counts: Ints
) -> None:
    """Add each row's sum to its bin in each column. Column j's bins begin at ``starts[j]``."""
    for i in range(len(rows)):
        row, packed_sum = rows[i], sums[i]
        for column_index in range(len(columns)):
            counts[starts[column_index] + table[row, columns[column_index]]] += packed_sum


@compile_fastmath_kernel
def accumulate_histogram(counts: Ints, order: Ints, probabilities: Floats, histogram: Ints) -> None:
    """Write the cumulative `counts`, in bin `order`, to `histogram`, and zero `counts`."""
    cumulative_sum = 0
    for cut in range(len(order)):
        cumulative_sum = (cumulative_sum + counts[order[cut]]) * (probabilities[cut] != LAST_BIN)
        histogram[cut] = cumulative_sum
    for cut in range(len(order)):
        counts[cut] = 0


@compile_fastmath_kernel
def find_best_cut(
    histogram: Ints,
    packed_total: int,
    probabilities: Floats,
    uniform_samples: Floats,
    penalty: float,
    min_hessian: float,
) -> int:
    """Return the best cut's gain and index, packed into an int64 that sorts by gain.

    Each cut is evaluated with its probability, and needs `min_hessian` on each side.
    """
    gradient, hessian = np.float32(np.int32(packed_total >> 32)), np.float32(np.int32(packed_total))
    parent_score, best_cut = gradient * gradient / (hessian + penalty), 0
    draws = uniform_samples[int(np.random.random() * (len(uniform_samples) - len(probabilities))) :]
    for cut in range(len(probabilities)):
        left_gradient = np.float32(np.int32(histogram[cut] >> 32))
        left_hessian = np.float32(np.int32(histogram[cut]))
        right_gradient, right_hessian = gradient - left_gradient, hessian - left_hessian
        gain = (
            left_gradient * left_gradient / (left_hessian + penalty)
            + right_gradient * right_gradient / (right_hessian + penalty)
            - parent_score
        )
        is_eligible = (
            (left_hessian >= min_hessian)
            & (right_hessian >= min_hessian)
            & (draws[cut] < probabilities[cut])
        )
        # Random jitter breaks ties among the cuts in the empty bins between two rows.
        gain_bits = np.float32(gain * (np.float32(1000) + draws[cut])).view(np.int32)
        best_cut = max(best_cut, ((gain_bits * is_eligible) << 32) | cut)
    return best_cut

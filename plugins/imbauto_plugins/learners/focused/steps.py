"""Row sampling before each tree, and the update of the odds after it."""

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.jit import compile_fastmath_kernel
from imbauto_plugins.learners.focused.growing import BITS, CUT, FEATURE, SOURCE

# A tree's fixed-point gradients sum to about this value, which cannot overflow 32 bits.
FIXED_POINT_TOTAL = 2.0**28
MAX_STEP = 5.0
MAX_ODDS = np.float32(1e15)


@compile_fastmath_kernel
def sample_rows(
    odds: Floats,
    totals: Floats,
    is_positive: Mask,
    weights: Floats,
    uniform_samples: Floats,
    sampling: tuple[float, float, float, float],
    seed: int,
) -> tuple[Ints, Ints, float, float]:
    """Sample rows in proportion to their errors, with inverse-probability weights.

    Returns the row indices, their packed gradients and Hessians, the fixed-point scale of those,
    and the mean absolute error.
    """
    np.random.seed(seed)
    focus, min_rows, max_rows, subsample = sampling
    errors, total_error = np.empty(len(odds), np.float32), np.float32(1e-6)
    for i in range(len(odds)):
        errors[i] = np.float32(is_positive[i]) - odds[i] / totals[i]
        total_error += abs(errors[i]) * weights[i]
    scale = np.float32(
        min(max(focus, min_rows / float(total_error)), max_rows / float(total_error))
    )
    max_probability = np.float32(subsample)
    fixed_point_scale = np.float32(FIXED_POINT_TOTAL / (total_error / max_probability + 10 / scale))

    draws = uniform_samples[int(np.random.random() * (len(uniform_samples) - len(odds))) :]
    rows, sampled_count = np.empty(len(odds), np.uint32), np.uint64(0)
    for i in range(len(odds)):
        rows[sampled_count] = i
        sampled_count += np.uint64(
            draws[i] < min(max_probability, scale * abs(errors[i]) * weights[i])
        )
    sums = np.empty(np.int64(sampled_count), np.int64)
    for i in range(len(sums)):
        error, weight = errors[rows[i]], weights[rows[i]]
        weight *= fixed_point_scale / min(max_probability, scale * abs(error) * weight)
        hessian = abs(error) * (np.float32(1) - abs(error))
        sums[i] = (np.int64(error * weight) << 32) + np.int64(hessian * weight)
    return rows[: len(sums)], sums, float(fixed_point_scale), float(total_error) / len(odds)


@compile_fastmath_kernel
def update_odds(
    columns: Ints,
    is_categorical: Mask,
    splits: Ints,
    totals: Ints,
    learning_rate: float,
    penalty: float,
    odds: Floats,
) -> Floats:
    """Multiply `odds` in place by each leaf's exponentiated Newton step, and return the steps."""
    leaves = np.zeros(len(odds), np.uint8)
    for split_index in range(len(totals) - 1):
        split = splits[split_index]
        bins, source, new_leaf = (
            columns[split[FEATURE]],
            np.uint8(split[SOURCE]),
            np.uint8(split_index + 1),
        )
        if not is_categorical[split[FEATURE]]:
            cut, missing_goes_right = np.uint8(split[CUT]), split[BITS] & 1 > 0
            for i in range(len(odds)):
                goes_right = (bins[i] > cut) | (missing_goes_right & (bins[i] == 0))
                leaves[i] = new_leaf if goes_right & (leaves[i] == source) else leaves[i]
            continue
        for word in range(len(split) - BITS):
            bits, first_bin = split[BITS + word], np.uint8(32 * word)
            for i in range(len(odds) if bits else 0):
                index = np.uint8(bins[i] - first_bin)
                goes_right = (index < 32) & (np.uint32(1 << (index & 31)) & bits > 0)
                leaves[i] = new_leaf if goes_right & (leaves[i] == source) else leaves[i]

    steps, factors = np.empty(len(totals), np.float64), np.empty(len(totals), np.float32)
    for leaf in range(len(totals)):
        step = (totals[leaf] >> 32) / (np.int32(totals[leaf]) + penalty)
        steps[leaf] = learning_rate * min(max(step, -MAX_STEP), MAX_STEP)
        factors[leaf] = np.exp(steps[leaf])
    for i in range(len(odds)):
        odds[i] = min(max(odds[i] * factors[leaves[i]], np.float32(1) / MAX_ODDS), MAX_ODDS)
    return steps

"""Choose a node's test by gain ratio.

Information is kept multiplied by the weight of the rows, and in nats, so that it is a sum
of w log w terms.
"""

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_kernel

NO_TEST = -1
EPSILON = 1e-9
# A cut must leave a tenth of the rows per class on each side, but never more than this many.
MAX_REQUIRED_ROWS = 25.0
# A category with this many levels per row has an inflated gain, so the mean gain excludes it.
MAX_LEVELS_PER_ROW = 0.3
TABLE_SIZE = 2**15
_W_LOG_W = np.arange(TABLE_SIZE) * np.log(np.arange(TABLE_SIZE).clip(1))
_CUT_PENALTIES = np.array([np.inf, 0.0])


@compile_kernel
def compute_w_log_w(weight: float) -> float:
    integer_weight = int(weight)
    if integer_weight == weight and 0 <= integer_weight < TABLE_SIZE:
        return float(_W_LOG_W[integer_weight])
    return weight * np.log(weight) if weight > EPSILON else 0.0


@compile_kernel
def find_best_test(
    columns: Floats,
    y: Ints,
    row_weights: Floats,
    features: Ints,
    levels: Ints,
    row_lists: Ints,
    span: tuple[int, int],
    counts: Floats,
    min_rows: float,
) -> tuple[int, float]:
    """Return the index in `features` and the threshold of the best test, or `NO_TEST`.

    ``row_lists[j, start:end]`` holds the node's rows sorted by ``features[j]``, NaN last.
    """
    start, class_count, total_weight = span[0], len(counts), counts.sum()
    test_scores = np.zeros((len(features), 3))
    known_weights, left_weights = np.empty(class_count), np.empty(class_count)
    has_unit_weights = class_count == 2 and span[1] - start < TABLE_SIZE
    for i in range(start, span[1]):
        has_unit_weights &= row_weights[row_lists[0, i]] == 1
    gain_sum, gain_count = 0.0, 0
    for feature_index in range(len(features)):
        feature, end = features[feature_index], span[1]
        for label in range(class_count):
            known_weights[label], left_weights[label] = counts[label], 0.0
        while end > start and np.isnan(columns[feature, row_lists[feature_index, end - 1]]):
            end -= 1
            known_weights[y[row_lists[feature_index, end]]] -= row_weights[
                row_lists[feature_index, end]
            ]
        if (
            end == start
            or columns[feature, row_lists[feature_index, start]]
            == columns[feature, row_lists[feature_index, end - 1]]
        ):
            continue
        known_weight, joint_term = 0.0, 0.0
        for label in range(class_count):
            known_weight, joint_term = (
                known_weight + known_weights[label],
                joint_term + compute_w_log_w(known_weights[label]),
            )

        values, rows, threshold = columns[feature], row_lists[feature_index, start:end], np.nan
        if levels[feature]:
            split_entropy, branch_term = _score_nominal_test(
                values, y, row_weights, rows, left_weights, min_rows
            )
        else:
            min_weight = (
                max(min_rows, min(0.1 * known_weight / class_count, MAX_REQUIRED_ROWS)) - EPSILON
            )
            if has_unit_weights:
                split_entropy, left_weight, cut_index, cut_count = _find_unweighted_cut(
                    values, y, rows, known_weights[1], min_weight
                )
            else:
                split_entropy, left_weight, cut_index, cut_count = _find_weighted_cut(
                    values, y, row_weights, rows, known_weights, left_weights, min_weight
                )
            split_entropy += np.log(cut_count)
            branch_term = compute_w_log_w(left_weight) + compute_w_log_w(known_weight - left_weight)
            lower_value, upper_value = values[rows[cut_index]], values[rows[cut_index + 1]]
            threshold = (
                lower_value / 2 + upper_value / 2
                if lower_value / 2 + upper_value / 2 < upper_value
                else lower_value
            )
        gain = compute_w_log_w(known_weight) - joint_term - split_entropy
        if gain > EPSILON * total_weight:
            split_information = (
                compute_w_log_w(total_weight)
                - branch_term
                - compute_w_log_w(total_weight - known_weight)
            )
            (
                test_scores[feature_index, 0],
                test_scores[feature_index, 1],
                test_scores[feature_index, 2],
            ) = gain, gain / split_information, threshold
            if levels[feature] < MAX_LEVELS_PER_ROW * len(y):
                gain_sum, gain_count = gain_sum + gain, gain_count + 1

    mean_gain = gain_sum / max(gain_count, 1)
    best_test, best_ratio = NO_TEST, 0.0
    for feature_index in range(len(features)):
        if (
            test_scores[feature_index, 0] >= mean_gain * (1 - EPSILON)
            and test_scores[feature_index, 1] > best_ratio + EPSILON
        ):
            best_test, best_ratio = feature_index, test_scores[feature_index, 1]
    return best_test, test_scores[best_test, 2]


@compile_kernel
def _score_nominal_test(
    values: Floats, y: Ints, row_weights: Floats, rows: Ints, level_weights: Floats, min_rows: float
) -> tuple[float, float]:
    """Return the entropy after splitting by level, and the branches' sum of w log w."""
    branch_term, joint_term, large_branch_count = 0.0, 0.0, 0
    for i in range(len(rows)):
        level_weights[y[rows[i]]] += row_weights[rows[i]]
        if i + 1 == len(rows) or values[rows[i + 1]] != values[rows[i]]:
            branch_weight = 0.0
            for label in range(len(level_weights)):
                branch_weight += level_weights[label]
                joint_term += compute_w_log_w(level_weights[label])
                level_weights[label] = 0.0
            branch_term += compute_w_log_w(branch_weight)
            large_branch_count += branch_weight >= min_rows - EPSILON
    return (branch_term - joint_term if large_branch_count >= 2 else np.inf), branch_term


@compile_kernel
def _find_weighted_cut(
    values: Floats,
    y: Ints,
    row_weights: Floats,
    rows: Ints,
    known_weights: Floats,
    left_weights: Floats,
    min_weight: float,
) -> tuple[float, float, int, int]:
    """Find the minimum-entropy cut with at least `min_weight` on each side.

    Returns the entropy after the cut, the left weight, the index of the last left row, and the
    number of candidate cuts.
    """
    total_weight, left_weight = known_weights.sum(), 0.0
    best_score, best_left, best_index = np.inf, 0.0, 0
    cut_count, has_candidate, is_tied = 0, False, False
    for i in range(len(rows) - 1):
        row, next_row = rows[i], rows[i + 1]
        left_weights[y[row]] += row_weights[row]
        left_weight += row_weights[row]
        if values[row] == values[next_row]:
            is_tied = True
            continue
        cut_count += 1
        is_untied, is_tied = not is_tied, False
        if left_weight < min_weight or total_weight - left_weight < min_weight:
            continue
        # Inside a run of one class, a cut beats its neighbours only if one of them is not
        # allowed (Fayyad and Irani 1992).
        if (
            y[row] == y[next_row]
            and is_untied
            and has_candidate
            and total_weight - left_weight - row_weights[next_row] >= min_weight
            and i + 2 < len(rows)
            and values[rows[i + 2]] != values[next_row]
        ):
            continue
        has_candidate = True
        split_entropy = compute_w_log_w(left_weight) + compute_w_log_w(total_weight - left_weight)
        for label in range(len(known_weights)):
            split_entropy -= compute_w_log_w(left_weights[label]) + compute_w_log_w(
                known_weights[label] - left_weights[label]
            )
        if split_entropy < best_score - EPSILON:
            best_score, best_left, best_index = split_entropy, left_weight, i
    return best_score, best_left, best_index, cut_count


@compile_kernel
def _find_unweighted_cut(
    values: Floats, y: Ints, rows: Ints, positive_count: float, min_weight: float
) -> tuple[float, float, int, int]:
    """Specialise `_find_weighted_cut` for 2 classes and unit weights: no logarithms or branches.

    `positive_count` is the row count of class 1. Unsigned indices avoid Numba's negative checks.
    """
    unsigned_one, row_count, min_row_count = (
        np.uint64(1),
        np.uint64(len(rows)),
        np.uint64(np.ceil(min_weight)),
    )
    left_positives, right_positives, value = (
        np.uint64(0),
        np.uint64(positive_count),
        values[rows[0]],
    )
    entropy_bound, best_left, cut_count = np.inf, unsigned_one, 0
    for left_count in range(unsigned_one, row_count):
        label, right_count, next_value = (
            y[rows[left_count - unsigned_one]],
            row_count - left_count,
            values[rows[left_count]],
        )
        left_positives, right_positives = left_positives + label, right_positives - label
        split_entropy = (
            _W_LOG_W[left_count] - _W_LOG_W[left_positives] - _W_LOG_W[left_count - left_positives]
        ) + (
            _W_LOG_W[right_count]
            - _W_LOG_W[right_positives]
            - _W_LOG_W[right_count - right_positives]
        )
        is_distinct, value = value != next_value, next_value
        cut_count += is_distinct
        split_entropy += _CUT_PENALTIES[
            np.uint64(is_distinct & (left_count >= min_row_count) & (right_count >= min_row_count))
        ]
        is_better = split_entropy < entropy_bound
        entropy_bound, best_left = (
            (split_entropy - EPSILON, np.uint64(left_count))
            if is_better
            else (entropy_bound, best_left)
        )
    return entropy_bound + EPSILON, float(best_left), int(best_left) - 1, cut_count

"""Grow and evaluate rules: arrays with one (feature, relation, value) row per condition."""

import math

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.jit import compile_kernel

AT_MOST, ABOVE, EQUALS = 0, 1, 2
RELATION_SYMBOLS = ("<=", ">", "=")
EMPTY_RULE = np.empty((0, 3))
MAX_CONDITIONS = 32


@compile_kernel
def count_satisfied_conditions(rule: Floats, columns: Floats) -> Ints:
    """Return how many leading conditions of `rule` each row satisfies. NaN satisfies none."""
    satisfied_counts = np.zeros(columns.shape[1], np.int64)
    for index in range(len(rule)):
        values = columns[int(rule[index, 0])]
        relation, value = rule[index, 1], rule[index, 2]
        for row in range(len(satisfied_counts)):
            satisfied_counts[row] += (satisfied_counts[row] == index) & _satisfies_condition(
                values[row], relation, value
            )
    return satisfied_counts


def compute_coverage(rule: Floats, columns: Floats) -> Mask:
    is_covered: Mask = count_satisfied_conditions(rule, columns) == len(rule)
    return is_covered


@compile_kernel
def _satisfies_condition(row_value: float, relation: float, value: float) -> bool:
    return (
        row_value <= value
        if relation == AT_MOST
        else row_value > value
        if relation == ABOVE
        else row_value == value
    )


@compile_kernel
def grow_rule(
    columns: Floats,
    orders: Ints,
    is_nominal: Mask,
    target_weights: Floats,
    weights: Floats,
    rows: Mask,
    min_rows: float,
) -> Floats:
    """Add the condition with the most FOIL gain until the rule covers no non-target row of `rows`.

    `orders` sorts the rows by each column, missing values last. `target_weights` is each row's
    weight if it is in the target class, and otherwise 0.
    """
    rule, condition_count = np.empty((MAX_CONDITIONS, 3)), 0
    row_lists, row_count, covered_rows = orders.copy(), len(rows), rows.copy()
    while condition_count < MAX_CONDITIONS:
        selected_count = 0
        for feature in range(len(row_lists)):
            selected_count = 0
            for i in range(row_count):
                row_lists[feature, selected_count] = row_lists[feature, i]
                selected_count += covered_rows[row_lists[feature, i]]
        row_count, target_weight, total_weight = selected_count, 0.0, 0.0
        for row in row_lists[0, :row_count]:
            target_weight, total_weight = (
                target_weight + target_weights[row],
                total_weight + weights[row],
            )
        if target_weight >= total_weight:
            break
        precision, best_gain = (target_weight + 1) / (total_weight + 1), 1e-9
        rule[condition_count, 0] = -1

        for feature in range(len(row_lists)):
            values, order = columns[feature], row_lists[feature]
            end, known_target_weight, known_weight = row_count, target_weight, total_weight
            while end and np.isnan(values[order[end - 1]]):
                end -= 1
                known_target_weight, known_weight = (
                    known_target_weight - target_weights[order[end]],
                    known_weight - weights[order[end]],
                )
            positive_weight, weight = 0.0, 0.0
            for i in range(end):
                value = values[order[i]]
                positive_weight, weight = (
                    positive_weight + target_weights[order[i]],
                    weight + weights[order[i]],
                )
                next_value = values[order[i + 1]] if i + 1 < end else np.nan
                if next_value == value:
                    continue
                if is_nominal[feature]:
                    gain, relation = (
                        _compute_foil_gain(positive_weight, weight, precision, best_gain, min_rows),
                        EQUALS,
                    )
                    positive_weight, weight = 0.0, 0.0
                elif i + 1 < end:
                    left_gain = _compute_foil_gain(
                        positive_weight, weight, precision, best_gain, min_rows
                    )
                    right_gain = _compute_foil_gain(
                        known_target_weight - positive_weight,
                        known_weight - weight,
                        precision,
                        best_gain,
                        min_rows,
                    )
                    gain, relation = (
                        (left_gain, AT_MOST) if left_gain >= right_gain else (right_gain, ABOVE)
                    )
                    midpoint = value / 2 + next_value / 2
                    value = midpoint if midpoint < next_value else value
                else:
                    break
                if gain > best_gain:
                    best_gain = gain
                    rule[condition_count, 0], rule[condition_count, 1], rule[condition_count, 2] = (
                        feature,
                        relation,
                        value,
                    )

        if rule[condition_count, 0] < 0:
            break
        values = columns[int(rule[condition_count, 0])]
        for row in row_lists[0, :row_count]:
            covered_rows[row] = _satisfies_condition(
                values[row], rule[condition_count, 1], rule[condition_count, 2]
            )
        condition_count += 1
    return rule[:condition_count]


@compile_kernel
def _compute_foil_gain(
    positive_weight: float, weight: float, precision: float, best_gain: float, min_rows: float
) -> float:
    """Return a condition's FOIL gain, or 0 if it cannot beat `best_gain`."""
    # log(x) is below x - 1, which avoids most of the logarithms.
    expected_positives = (weight + 1) * precision
    if (
        positive_weight < min_rows
        or positive_weight * (positive_weight + 1 - expected_positives)
        <= best_gain * expected_positives
    ):
        return 0.0
    return positive_weight * math.log((positive_weight + 1) / expected_positives)

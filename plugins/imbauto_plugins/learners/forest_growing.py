"""Numba kernels that grow one randomised tree.

The loops over a node's rows are branch-free, so they vectorise. Unsigned indices avoid Numba's
checks for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_fastmath_kernel, compile_kernel
from imbauto_plugins.classic_learners.c45.splitting import compute_w_log_w

FLOAT32_MAX: Any = np.finfo(np.float32).max
MAX_CUTS = 16


class TreeParameters(NamedTuple):
    """A node evaluates up to `max_cuts` thresholds in each of `max_features` columns."""

    class_count: int
    max_features: int
    max_cuts: int
    min_leaf_rows: int


@compile_fastmath_kernel
def grow_tree(
    keys: Floats, y: Ints, weights: Floats, rows: Ints, parameters: TreeParameters, seed: int
) -> tuple[Ints, Floats, Ints, Floats]:
    """Return each node's feature, threshold, first child and weight by class.

    `keys` has a row per column. A leaf is its own first child, and `rows` is reordered.
    """
    np.random.seed(seed)
    max_nodes = 2 * len(rows)
    features, first_children = np.zeros(max_nodes, np.int32), np.empty(max_nodes, np.int32)
    thresholds, class_weights = (
        np.empty(max_nodes, np.float32),
        np.empty((max_nodes, parameters.class_count)),
    )
    starts, ends = np.zeros(max_nodes, np.int64), np.empty(max_nodes, np.int64)
    values, node_weights = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    labels, order = np.empty(len(rows), np.int32), np.arange(len(keys))
    ends[0], node, node_count = len(rows), 0, 1
    while node < node_count:
        node_rows, totals, class_count = rows[starts[node] : ends[node]], class_weights[node], 0
        for i in range(len(node_rows)):
            labels[i], node_weights[i] = y[node_rows[i]], weights[node_rows[i]]
        for label in range(parameters.class_count):
            totals[label] = _sum_left_weight(
                FLOAT32_MAX, node_weights, node_weights, labels, len(node_rows), label
            )
            class_count += totals[label] > 0
        best_entropy, tried_count = FLOAT32_MAX, 0
        first_children[node], thresholds[node] = node, FLOAT32_MAX
        for iteration in range(
            len(order) * (class_count > 1) * (len(node_rows) >= 2 * parameters.min_leaf_rows)
        ):
            swap_index = iteration + int(np.random.random() * (len(order) - iteration))
            order[iteration], order[swap_index] = order[swap_index], order[iteration]
            feature, min_value, max_value = np.uint64(order[iteration]), FLOAT32_MAX, -FLOAT32_MAX
            for i in range(len(node_rows)):
                values[i] = keys[feature, node_rows[i]]
            for i in range(len(node_rows)):
                min_value, max_value = min(min_value, values[i]), max(max_value, values[i])
            if min_value == max_value:
                continue
            entropy, cut = _find_best_cut(
                values,
                node_weights,
                labels,
                len(node_rows),
                (min_value, max_value),
                totals,
                parameters,
            )
            if entropy < best_entropy:
                best_entropy, features[node], thresholds[node] = entropy, feature, cut
            tried_count += 1
            if tried_count == parameters.max_features:
                break
        if best_entropy < FLOAT32_MAX:
            left_count = _partition_rows(keys[features[node]], thresholds[node], node_rows, labels)
            starts[node_count], ends[node_count + 1] = starts[node], ends[node]
            ends[node_count] = starts[node_count + 1] = starts[node] + left_count
            first_children[node], node_count = node_count, node_count + 2
        node += 1
    return (
        features[:node_count],
        thresholds[:node_count],
        first_children[:node_count],
        class_weights[:node_count],
    )


@compile_fastmath_kernel
def _find_best_cut(
    values: Floats,
    node_weights: Floats,
    labels: Ints,
    row_count: int,
    value_range: tuple[float, float],
    totals: Floats,
    parameters: TreeParameters,
) -> tuple[float, float]:
    """Return the minimum entropy and its threshold, among evenly spaced, randomly offset cuts."""
    min_value: Any = value_range[0]
    range_width = value_range[1] - min_value
    cut_count = max(1, min(parameters.max_cuts, row_count, int(min(range_width, MAX_CUTS))))
    best_entropy, best_threshold, offset, previous_left_count = (
        FLOAT32_MAX,
        min_value,
        np.random.random(),
        parameters.min_leaf_rows - 1,
    )
    for step in range(cut_count):
        cut, left_count = (
            np.float32(min_value + range_width * (step + offset) / cut_count),
            np.int32(0),
        )
        for i in range(row_count):
            left_count = np.int32(left_count + (values[i] <= cut))
        if not previous_left_count < left_count <= row_count - parameters.min_leaf_rows:
            continue
        previous_left_count, left_weight, right_weight, joint_term = int(left_count), 0.0, 0.0, 0.0
        for label in range(len(totals)):
            class_left_weight = _sum_left_weight(
                cut, values, node_weights, labels, row_count, label
            )
            left_weight, right_weight = (
                left_weight + class_left_weight,
                right_weight + totals[label] - class_left_weight,
            )
            joint_term += compute_w_log_w(class_left_weight) + compute_w_log_w(
                totals[label] - class_left_weight
            )
        entropy = np.float32(
            compute_w_log_w(left_weight) + compute_w_log_w(right_weight) - joint_term
        )
        if entropy < best_entropy:
            best_entropy, best_threshold = entropy, cut
    return best_entropy, best_threshold


@compile_fastmath_kernel
def _sum_left_weight(
    cut: float, values: Floats, node_weights: Floats, labels: Ints, row_count: int, label: int
) -> float:
    weight = np.float32(0)
    for i in range(row_count):
        weight += node_weights[i] * np.float32((values[i] <= cut) & (labels[i] == np.int32(label)))
    return float(np.float64(weight))


@compile_kernel
def _partition_rows(keys: Floats, cut: float, rows: Ints, buffer: Ints) -> int:
    """Move the `rows` whose key is at most `cut` to the front, and return their count."""
    left_count = right_count = np.uint64(0)
    for i in range(len(rows)):
        rows[left_count] = buffer[right_count] = row = rows[i]
        goes_right = keys[row] > cut
        left_count, right_count = (
            left_count + np.uint64(not goes_right),
            right_count + np.uint64(goes_right),
        )
    for index in range(right_count):
        rows[left_count + index] = buffer[index]
    return int(np.int64(left_count))

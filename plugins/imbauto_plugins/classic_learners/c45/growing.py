"""Grow an unpruned C4.5 tree from presorted columns."""

from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_kernel
from imbauto_plugins.classic_learners.c45.nodes import (
    NODE_DTYPE,
    Nodes,
    double_capacity,
    partition_rows,
)
from imbauto_plugins.classic_learners.c45.splitting import EPSILON, NO_TEST, find_best_test


@compile_kernel
def grow_tree(
    columns: Floats,
    y: Ints,
    class_count: int,
    features: Ints,
    levels: Ints,
    row_lists: Ints,
    weights: Floats,
    min_rows: float,
) -> Nodes:
    """Return the nodes of an unpruned tree.

    ``row_lists[j]`` holds the training rows sorted by ``features[j]``, with missing values last.
    `weights` is aligned with ``row_lists[0]``.
    """
    nodes, node_count = np.zeros(64, NODE_DTYPE), 1
    row_weights, row_branches = np.empty(len(y)), np.empty(len(y), np.int32)
    counts = np.empty(class_count)
    root: Any = np.int64(0)
    node_stack = [(root, row_lists, weights, (root, len(weights)))]
    while node_stack:
        node, row_lists, weights, span = node_stack.pop()
        counts[:] = 0.0
        for i in range(span[0], span[1]):
            row_weights[row_lists[0, i]] = weights[i]
            counts[y[row_lists[0, i]]] += weights[i]
        total_weight, present_class_count = 0.0, 0
        for class_weight in counts:
            total_weight, present_class_count = (
                total_weight + class_weight,
                present_class_count + int(class_weight > EPSILON),
            )
        if present_class_count < 2 or total_weight < 2 * min_rows - EPSILON:
            continue
        best_feature, threshold = find_best_test(
            columns, y, row_weights, features, levels, row_lists, span, counts, min_rows
        )
        if best_feature == NO_TEST:
            continue

        branch_levels = _list_branch_levels(
            columns[features[best_feature]], row_lists[best_feature, span[0] : span[1]], threshold
        )
        while node_count + len(branch_levels) > len(nodes):
            nodes = double_capacity(nodes)
        split_node = nodes[node]
        split_node.feature, split_node.threshold = features[best_feature], threshold
        split_node.first, split_node.branches = node_count, len(branch_levels)
        for level in branch_levels:
            nodes[node_count].level = level
            node_count += 1

        row_lists, weights, edges = partition_rows(
            nodes, node, columns, row_lists, weights, span, row_branches
        )
        # Siblings share their lists. Leaving the largest until last frees them soonest.
        largest_branch = 0
        for branch in range(len(branch_levels)):
            if (
                edges[branch + 1] - edges[branch]
                > edges[largest_branch + 1] - edges[largest_branch]
            ):
                largest_branch = branch
        for iteration in range(len(branch_levels)):
            branch = (largest_branch + iteration) % len(branch_levels)
            child = node_count - len(branch_levels) + branch
            node_stack.append((child, row_lists, weights, (edges[branch], edges[branch + 1])))
    return nodes[:node_count]


@compile_kernel
def _list_branch_levels(values: Floats, rows: Ints, threshold: float) -> list[int]:
    """Return a level for each branch of a test, and -1 for a branch that has no single one."""
    if not np.isnan(threshold):
        return [-1, -1]
    branch_levels = [int(values[rows[0]])]
    for row in rows:
        if values[row] > branch_levels[-1]:
            branch_levels.append(int(values[row]))
    branch_levels.append(-1)
    return branch_levels

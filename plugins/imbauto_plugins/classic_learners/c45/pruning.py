"""Error-based pruning: replace a subtree by a leaf, or by its largest branch."""

import math
from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_kernel
from imbauto_plugins.classic_learners.c45.nodes import (
    MISSING_BRANCH,
    Nodes,
    find_level_branch,
    partition_rows,
    route_rows,
)

# The simpler tree is preferred unless its estimated errors are higher by more than this.
ERROR_TOLERANCE = 0.1
# An empty leaf takes its parent's counts times this: equal frequencies, negligible weight.
EMPTY_LEAF_SCALE = 1e-12


@compile_kernel
def estimate_errors(counts: Floats, leaf: int, confidence: tuple[float, float]) -> float:
    """Return the upper confidence limit of a leaf's errors.

    `confidence` is the level and its normal deviate.
    """
    total_weight, majority_weight = 0.0, 0.0
    for label in range(counts.shape[1]):
        total_weight, majority_weight = (
            total_weight + counts[leaf, label],
            max(majority_weight, counts[leaf, label]),
        )
    if total_weight < 1e-6:
        return 0.0
    errors, (level, z_score) = total_weight - majority_weight, confidence
    zero_error_limit = total_weight * (1 - math.pow(level, 1 / total_weight)) if errors < 1 else 0.0
    if errors == 0:
        return zero_error_limit
    rate = (max(errors, 1.0) + 0.5) / total_weight
    limit = total_weight
    if rate < 1:
        margin = z_score * np.sqrt(
            rate * (1 - rate) / total_weight + z_score * z_score / (4 * total_weight * total_weight)
        )
        limit = (
            total_weight
            * (rate + z_score * z_score / (2 * total_weight) + margin)
            / (1 + z_score * z_score / total_weight)
        )
    if errors >= 1:
        return limit
    # The normal approximation fails below one error, so interpolate from the exact limit for none.
    return (1 - errors) * zero_error_limit + errors * limit


@compile_kernel
def prune_tree(
    nodes: Nodes,
    columns: Floats,
    y: Ints,
    class_count: int,
    row_lists: Ints,
    weights: Floats,
    confidence: tuple[float, float],
) -> Floats:
    """Prune `nodes` in place, and return each one's weight by class.

    `row_lists` has one list of the training rows. A confidence level of 1 prunes nothing.
    """
    counts, errors = np.zeros((len(nodes), class_count)), np.zeros(len(nodes))
    raised_counts, row_branches = np.empty((len(nodes), class_count)), np.empty(len(y), np.int32)
    root: Any = np.int64(0)
    # Each node is visited twice: to partition its rows, and to be pruned after its children.
    node_stack = [(root, root, row_lists, weights, (root, len(weights)), root)]
    while node_stack:
        node, parent, row_lists, weights, span, visit_count = node_stack.pop()
        first_child, branch_count = nodes[node].first, nodes[node].branches
        if not visit_count:
            is_empty = span[0] == span[1]
            for label in range(class_count):
                counts[node, label] = EMPTY_LEAF_SCALE * counts[parent, label] if is_empty else 0.0
            for i in range(span[0], span[1]):
                counts[node, y[row_lists[0, i]]] += weights[i]
            if is_empty or not branch_count:
                nodes[node].branches = 0
                errors[node] = estimate_errors(counts, node, confidence)
                continue
            if confidence[0] < 1:
                node_stack.append((node, parent, row_lists, weights, span, root + 1))
            row_lists, weights, edges = partition_rows(
                nodes, node, columns, row_lists, weights, span, row_branches
            )
            for branch in range(branch_count):
                node_stack.append(
                    (
                        first_child + branch,
                        node,
                        row_lists,
                        weights,
                        (edges[branch], edges[branch + 1]),
                        root,
                    )
                )
            continue

        subtree_errors, largest_index = 0.0, int(first_child)
        for child in range(first_child, first_child + branch_count):
            subtree_errors += errors[child]
            if nodes[child].share > nodes[largest_index].share:
                largest_index = child
        leaf_errors = raised_errors = estimate_errors(counts, node, confidence)
        if nodes[largest_index].branches:
            rows, other_weights = _select_other_rows(
                nodes, node, largest_index, columns, row_lists[0], weights, span
            )
            raised_errors = _estimate_raised_errors(
                nodes,
                largest_index,
                columns,
                y,
                rows,
                other_weights,
                counts,
                raised_counts,
                confidence,
            )
        if leaf_errors <= min(subtree_errors, raised_errors) + ERROR_TOLERANCE:
            nodes[node].branches, errors[node] = 0, leaf_errors
        elif raised_errors <= subtree_errors + ERROR_TOLERANCE:
            split_node, largest_child = nodes[node], nodes[largest_index]
            split_node.feature, split_node.threshold = (
                largest_child.feature,
                largest_child.threshold,
            )
            split_node.first, split_node.branches = largest_child.first, largest_child.branches
            node_stack.append((node, parent, row_lists, weights, span, root))
        else:
            errors[node] = subtree_errors
    return counts


@compile_kernel
def _select_other_rows(
    nodes: Nodes,
    node: int,
    child: int,
    columns: Floats,
    rows: Ints,
    weights: Floats,
    span: tuple[int, int],
) -> tuple[Ints, Floats]:
    """Return the rows of `node` that are not routed to `child`, and their weights."""
    split_node, row_count = nodes[node], 0
    other_rows, other_weights = np.empty(span[1] - span[0], np.uint32), np.empty(span[1] - span[0])
    for i in range(span[0], span[1]):
        value = columns[split_node.feature, rows[i]]
        branch = MISSING_BRANCH if np.isnan(value) else int(value > split_node.threshold)
        if branch != MISSING_BRANCH and np.isnan(split_node.threshold):
            branch = find_level_branch(nodes, split_node.first, split_node.branches, value)
        other_rows[row_count] = rows[i]
        other_weights[row_count] = weights[i] * (
            1 - nodes[child].share if branch == MISSING_BRANCH else 1.0
        )
        row_count += branch != child - split_node.first
    return other_rows[:row_count], other_weights[:row_count]


@compile_kernel
def _estimate_raised_errors(
    nodes: Nodes,
    root: int,
    columns: Floats,
    y: Ints,
    rows: Ints,
    weights: Floats,
    counts: Floats,
    raised_counts: Floats,
    confidence: tuple[float, float],
) -> float:
    """Return the estimated errors of the subtree at `root` after adding `rows` to it."""
    subtree, visited_count = [root], 0
    while visited_count < len(subtree):
        node = subtree[visited_count]
        visited_count += 1
        for label in range(counts.shape[1]):
            raised_counts[node, label] = counts[node, label]
        for branch in range(nodes[node].branches):
            subtree.append(nodes[node].first + branch)
    origins, leaves, fractions = route_rows(nodes, root, columns, rows)
    for i in range(len(origins)):
        raised_counts[leaves[i], y[rows[origins[i]]]] += weights[origins[i]] * fractions[i]
    errors = 0.0
    for node in subtree:
        if not nodes[node].branches:
            errors += estimate_errors(raised_counts, node, confidence)
    return errors

"""A tree stored as one array of nodes, and the routing of rows through it.

Throughout, `columns` is `X` transposed, and the root is node 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imbauto.arrays import Floats, Ints, get_columns
from imbauto.jit import compile_kernel

NODE_DTYPE = np.dtype(
    [
        ("feature", np.int32),
        # A node's children are consecutive. A leaf has none.
        ("first", np.int32),
        ("branches", np.int32),
        # The level that leads here from a nominal test. The last branch takes all other levels.
        ("level", np.int32),
        # NaN at a nominal test.
        ("threshold", np.float64),
        # This branch's fraction of its parent's weight, which also weights missing values.
        ("share", np.float64),
    ]
)
type Nodes = NDArray[Any]
MISSING_BRANCH = -1
MAX_MISSING_BRANCHES = 64
# Rows with missing values break into many fragments, so predict a batch at a time.
BATCH_SIZE = 4096


@dataclass(frozen=True, eq=False)
class C45Tree:
    """The prediction stage of C4.5: the tree's nodes and their per-class weights."""

    nodes: Nodes
    counts: Floats

    def predict_proba(self, X: Floats) -> Floats:
        columns, rows = get_columns(X), np.arange(len(X), dtype=np.uint32)
        batches = (rows[i : i + BATCH_SIZE] for i in range(0, max(len(X), 1), BATCH_SIZE))
        return np.concatenate(
            [predict_probabilities(self.nodes, self.counts, columns, batch) for batch in batches]
        )


@compile_kernel
def double_capacity(array: NDArray[Any]) -> NDArray[Any]:
    """Return a copy of `array` with twice the length, padded with zeros."""
    resized_array = np.zeros(2 * len(array), array.dtype)
    for i in range(len(array)):
        resized_array[i] = array[i]
    return resized_array


@compile_kernel
def find_level_branch(nodes: Nodes, first_child: int, branch_count: int, level: float) -> int:
    """Return the branch of a nominal test that takes `level`."""
    lower_index, upper_index = 0, branch_count - 1
    while lower_index < upper_index:
        middle_index = (lower_index + upper_index) // 2
        if nodes[first_child + middle_index].level < level:
            lower_index = middle_index + 1
        else:
            upper_index = middle_index
    return lower_index if nodes[first_child + lower_index].level == level else branch_count - 1


@compile_kernel
def partition_rows(
    nodes: Nodes,
    node: int,
    columns: Floats,
    row_lists: Ints,
    weights: Floats,
    span: tuple[int, int],
    row_branches: Ints,
) -> tuple[Ints, Floats, Ints]:
    """Partition the rows of `node` among its branches, and record each one's weight fraction.

    Parameters
    ----------
    row_lists, weights, span
        ``row_lists[:, start:end]`` holds the node's rows, in one or more orders. `weights` is
        aligned with the first order.
    row_branches
        Scratch space, with an entry for each row of the table.

    Returns
    -------
    row_lists, weights, edges
        The children's rows and weights, delimited by `edges`. Each order is preserved.
    """
    start, end = span
    first_child, branch_count, threshold = (
        nodes[node].first,
        nodes[node].branches,
        nodes[node].threshold,
    )
    values = columns[nodes[node].feature]
    edges, known_weights = np.zeros(branch_count + 1, np.int64), np.zeros(branch_count)
    missing_count = 0
    for i in range(start, end):
        row = row_lists[0, i]
        if np.isnan(values[row]):
            row_branches[row] = MISSING_BRANCH
            missing_count += 1
            continue
        branch = int(values[row] > threshold)
        if np.isnan(threshold):
            branch = find_level_branch(nodes, first_child, branch_count, values[row])
        row_branches[row] = branch
        edges[branch + 1] += 1
        known_weights[branch] += weights[i]

    total_weight = known_weights.sum()
    missing_branches, missing_branch_count = np.empty(branch_count, np.int64), 0
    for branch in range(branch_count):
        fraction = nodes[first_child + branch].share = (
            known_weights[branch] / total_weight if total_weight else 1 / branch_count
        )
        if fraction > (0 if branch_count <= MAX_MISSING_BRANCHES else 1 / MAX_MISSING_BRANCHES):
            missing_branches[missing_branch_count] = branch
            missing_branch_count += 1
            edges[branch + 1] += missing_count
        edges[branch + 1] += edges[branch]

    child_lists, child_weights = (
        np.empty((len(row_lists), edges[-1]), np.uint32),
        np.empty(edges[-1]),
    )
    write_offsets = np.empty(branch_count, np.int64)
    for order in range(len(row_lists)):
        if order and branch_count == 2 and not missing_count:
            # The usual case, written so that the processor has no branch to predict.
            left_offset, right_offset = 0, edges[1]
            for i in range(start, end):
                row = row_lists[order, np.uint64(i)]
                goes_right = row_branches[row]
                child_lists[order, np.uint64(right_offset if goes_right else left_offset)] = row
                left_offset, right_offset = left_offset + 1 - goes_right, right_offset + goes_right
            continue
        for branch in range(branch_count):
            write_offsets[branch] = edges[branch]
        for i in range(start, end):
            row = row_lists[order, i]
            is_known = row_branches[row] != MISSING_BRANCH
            for copy_index in range(1 if is_known else missing_branch_count):
                branch = row_branches[row] if is_known else missing_branches[copy_index]
                child_lists[order, write_offsets[branch]] = row
                if order == 0:
                    row_fraction = 1.0 if is_known else nodes[first_child + branch].share
                    child_weights[write_offsets[branch]] = weights[i] * row_fraction
                write_offsets[branch] += 1
    return child_lists, child_weights, edges


@compile_kernel
def route_rows(nodes: Nodes, root: int, columns: Floats, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """Route `rows` from `root` to leaves. A missing value splits a row into weighted fragments.

    Returns
    -------
    origins, leaves, fractions
        For each fragment: its index in `rows`, its leaf, and its fraction of the row's weight.
    """
    fragment_count = len(rows)
    origins, leaves = np.empty(fragment_count + 1, np.int64), np.empty(fragment_count + 1, np.int64)
    fractions = np.empty(fragment_count + 1)
    for i in range(fragment_count):
        origins[i], leaves[i], fractions[i] = i, root, 1.0
    i = _descend_tree(nodes, columns, rows, origins, leaves, np.int64(0), fragment_count)
    while i < fragment_count:
        first_child, branch_count = nodes[leaves[i]].first, nodes[leaves[i]].branches
        while fragment_count + branch_count > len(fractions):
            origins, leaves, fractions = (
                double_capacity(origins),
                double_capacity(leaves),
                double_capacity(fractions),
            )
        for child in range(first_child + 1, first_child + branch_count):
            if nodes[child].share:
                origins[fragment_count], leaves[fragment_count] = origins[i], child
                fractions[fragment_count] = fractions[i] * nodes[child].share
                fragment_count += 1
        leaves[i] = first_child
        fractions[i] *= nodes[first_child].share
        i = _descend_tree(nodes, columns, rows, origins, leaves, i, fragment_count)
    return origins[:fragment_count], leaves[:fragment_count], fractions[:fragment_count]


@compile_kernel
def _descend_tree(
    nodes: Nodes, columns: Floats, rows: Ints, origins: Ints, indices: Ints, start: int, end: int
) -> int:
    """Move fragments to their leaves. Return the index of the first stopped by NaN, or `end`."""
    for i in range(start, end):
        row, node_index = rows[origins[i]], np.uint32(indices[i])
        while nodes[node_index].branches:
            node = nodes[node_index]
            value = columns[np.uint32(node.feature), row]
            if np.isnan(value):
                indices[i] = node_index
                return i
            branch = int(value > node.threshold)
            if np.isnan(node.threshold):
                branch = find_level_branch(nodes, node.first, node.branches, value)
            node_index = np.uint32(node.first + branch)
        indices[i] = node_index
    return end


@compile_kernel
def predict_probabilities(nodes: Nodes, counts: Floats, columns: Floats, rows: Ints) -> Floats:
    """Return each row's class frequencies, averaged over its leaves by fragment weight."""
    origins, leaves, fractions = route_rows(nodes, np.int64(0), columns, rows)
    probabilities = np.zeros((len(rows), counts.shape[1]))
    for i in range(len(origins)):
        total_weight = 0.0
        for label in range(counts.shape[1]):
            total_weight += counts[leaves[i], label]
        for label in range(counts.shape[1]):
            probabilities[origins[i], label] += (
                fractions[i] * counts[leaves[i], label] / total_weight
            )
    return probabilities

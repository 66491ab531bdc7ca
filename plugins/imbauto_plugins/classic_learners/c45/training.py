"""Train C4.5 trees on row and feature subsets of a presorted table."""

from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.jit import compile_kernel, copy_transposed
from imbauto_plugins.classic_learners.c45.growing import grow_tree
from imbauto_plugins.classic_learners.c45.nodes import Nodes, predict_probabilities
from imbauto_plugins.classic_learners.c45.pruning import prune_tree


class SortedTable(NamedTuple):
    """The input of the kernels. `orders` sorts the row indices by each column, NaN last."""

    columns: Floats
    orders: Ints
    y: Ints
    weights: Floats
    levels: Ints
    class_count: int

    @classmethod
    def from_data(cls, X: Floats, y: Ints, weights: Floats | None, levels: tuple[int, ...]) -> Self:
        columns = copy_transposed(X)
        return cls(
            columns,
            np.argsort(columns, axis=1).astype(np.uint32),
            y.astype(np.uint32),
            np.ones(len(y)) if weights is None else np.array(weights, dtype=np.float64),
            np.array(levels or (0,) * len(columns), dtype=np.int64),
            int(y.max()) + 1,
        )


def add_normal_deviate(confidence: float) -> tuple[float, float]:
    return float(confidence), NormalDist().inv_cdf(1 - confidence) if confidence < 1 else 0.0


def train_tree(
    table: SortedTable, rows: Mask, features: Mask, min_rows: float, confidence: float
) -> tuple[Nodes, Floats]:
    """Return the nodes of a pruned tree, and each node's weight by class."""
    feature_indices = np.flatnonzero(features)
    row_lists, weights = _select_sorted_rows(table.orders, table.weights, rows, feature_indices)
    columns, y, class_count = table.columns, table.y, table.class_count
    nodes = grow_tree(
        columns, y, class_count, feature_indices, table.levels, row_lists, weights, float(min_rows)
    )
    return nodes, prune_tree(
        nodes, columns, y, class_count, row_lists[:1], weights, add_normal_deviate(confidence)
    )


def classify_rows(table: SortedTable, tree: tuple[Nodes, Floats], rows: Ints) -> Ints:
    """Return the class index that `tree` predicts for each of `rows` in `table`."""
    probabilities = predict_probabilities(*tree, table.columns, rows.astype(np.uint32, copy=False))
    return np.asarray(probabilities.argmax(axis=1))


@compile_kernel
def _select_sorted_rows(
    orders: Ints, row_weights: Floats, rows: Mask, features: Ints
) -> tuple[Ints, Floats]:
    """Return the selected `rows` sorted by each of `features`, and weights with mean 1."""
    is_selected, row_count, total_weight = np.empty(len(rows), np.uint8), 0, 0.0
    for row in range(len(rows)):
        is_selected[row] = rows[row] & (row_weights[row] > 0)
        row_count, total_weight = (
            row_count + is_selected[row],
            total_weight + is_selected[row] * row_weights[row],
        )
    row_lists, weights = np.empty((len(features), row_count), np.uint32), np.empty(row_count)
    for feature_index in range(len(features)):
        filled_count = 0
        for row in orders[features[feature_index]]:
            if filled_count == row_count:
                break
            row_lists[feature_index, filled_count] = row
            filled_count += is_selected[row]
    for i in range(row_count):
        weights[i] = row_weights[row_lists[0, i]] * (row_count / total_weight)
    return row_lists, weights

"""Random forests and extra trees, stored as flat arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from imbauto import map_in_threads
from imbauto.arrays import Floats
from imbauto.inference.predictor import Stages
from imbauto.jit import copy_transposed
from imbauto.trees.votes import NodeTable, VotingTrees
from imbauto_plugins.base import Classifier, Rows
from imbauto_plugins.learners.forest_growing import (
    FLOAT32_MAX,
    MAX_CUTS,
    TreeParameters,
    grow_tree,
)

# Fully grown trees on many rows are slow to use and large to store.
MAX_LEAVES = 2500

# Returns the row weights for one tree.
WeightSampler = Callable[[np.random.Generator], Floats]


class Forest(Classifier):
    """A random forest (Breiman 2001) or extra trees (Geurts et al. 2006). X must have no NaN.

    Splits lower the entropy. The random forest departs from the paper in trying up to 16 cuts of
    a column, evenly spaced in rank, so that no node sorts. The classes' overall proportions vote as
    half a tree, so that no probability is exactly 0.

    Parameters
    ----------
    extra : bool
        Evaluate one random threshold per column, and fit every tree on all rows.
    max_features : float, optional
        The fraction of the columns that a node tries. By default, their square root.
    max_samples : float
        The bootstrap sample size, as a fraction of the rows. Rows are sampled by weight.
    """

    def __init__(
        self,
        extra: bool = False,
        trees: int = 100,
        max_features: float | None = None,
        min_samples_leaf: int = 1,
        max_samples: float = 1.0,
        threads: int = 1,
        random_state: int = 0,
    ) -> None:
        self.extra = extra
        self.trees = trees
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.max_samples = max_samples
        self.threads = threads
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        keys, y = copy_transposed(rows.X, np.float32), rows.y.astype(np.uint32)
        unique_values = [] if self.extra else [np.unique(column) for column in keys]
        for column, values in zip(keys, unique_values, strict=False):
            column[:] = np.searchsorted(values, column)
        parameters, draw_weights = (
            self._make_tree_parameters(rows),
            self._make_weight_sampler(rows),
        )

        def fit_tree(rng: np.random.Generator) -> tuple[Any, ...]:
            weights = draw_weights(rng)
            sampled_rows = np.flatnonzero(weights).astype(np.uint32)
            *nodes, counts = grow_tree(
                keys, y, weights, sampled_rows, parameters, rng.integers(2**31)
            )
            fractions = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
            # Copying releases the buffers that were allocated for the maximum node count.
            return *map(np.copy, nodes), fractions.astype(np.float32)

        generators = np.random.default_rng(self.random_state).spawn(self.trees)
        trees = list(map_in_threads(fit_tree, generators, self.threads))
        node_counts = [len(nodes[0]) for nodes in trees]
        self.roots_ = np.cumsum([0, *node_counts[:-1]])
        self.features_, self.thresholds_, self.first_children_, self.proportions_ = map(
            np.concatenate, zip(*trees, strict=True)
        )
        self.first_children_ += np.repeat(self.roots_, node_counts)
        if unique_values:
            self._convert_rank_thresholds(unique_values)
        self.prior_ = np.bincount(rows.y, rows.weights) / rows.weights.sum()

    def predict_proba(self, X: Floats) -> Floats:
        return self._get_nodes().predict_proba(self._validate_columns(X))

    def make_stages(self) -> Stages:
        return (VotingTrees.from_nodes(self._get_nodes()),)

    def _get_nodes(self) -> NodeTable:
        nodes = self.features_, self.thresholds_, self.first_children_, self.proportions_
        return NodeTable(self.roots_, *nodes, self.prior_ / (2 * len(self.roots_)))

    def _convert_rank_thresholds(self, unique_values: list[Floats]) -> None:
        """Convert each threshold from a rank to a value interpolated in `unique_values`."""
        values, starts = np.concatenate(unique_values), np.cumsum([0, *map(len, unique_values)])
        is_internal = self.thresholds_ < FLOAT32_MAX
        fractions, ranks = np.modf(self.thresholds_[is_internal])
        indices = starts[self.features_[is_internal]] + ranks.astype(np.intp)
        lower_values, upper_values = values[indices], values[indices + 1]
        interpolated_values = lower_values + fractions * (upper_values - lower_values)
        self.thresholds_[is_internal] = np.where(
            interpolated_values < upper_values, interpolated_values, lower_values
        )

    def _make_tree_parameters(self, rows: Rows) -> TreeParameters:
        column_count = rows.X.shape[1]
        max_features = (
            column_count**0.5 if self.max_features is None else self.max_features * column_count
        )
        min_leaf_rows = max(self.min_samples_leaf, self._count_draws(rows) // MAX_LEAVES)
        max_cuts = 1 if self.extra else MAX_CUTS
        return TreeParameters(
            len(self.classes_), max(1, int(max_features)), max_cuts, min_leaf_rows
        )

    def _count_draws(self, rows: Rows) -> int:
        return max(1, round(self.max_samples * len(rows.y)))

    def _make_weight_sampler(self, rows: Rows) -> WeightSampler:
        if self.extra:
            weights = rows.relative_weights
            return lambda rng: weights
        row_count, draw_count = len(rows.y), self._count_draws(rows)
        probabilities = None if rows.sample_weight is None else rows.weights / rows.weights.sum()
        return lambda rng: (
            1.0
            * np.bincount(rng.choice(row_count, draw_count, p=probabilities), minlength=row_count)
        )

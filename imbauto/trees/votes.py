"""A forest whose trees vote with the class proportions of their leaves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.jit import compile_kernel
from imbauto.records import CachingRecord
from imbauto.trees.quantization import MAX_SMALL_TREE_SPLITS
from imbauto.trees.sums import TreeSum

FLOAT32_MAX = float(np.finfo(np.float32).max)
# This many rows descend a tree together, so that their memory loads overlap.
GROUP_ROWS = 8


@dataclass(frozen=True, eq=False)
class NodeTable:
    """A forest's nodes, each tree's in breadth-first order. X must have no NaN.

    Attributes
    ----------
    roots : ndarray of shape (trees,)
    features, thresholds, first_children : ndarray of shape (nodes,)
        A leaf is its own first child, and no value exceeds its threshold.
    proportions : ndarray of shape (nodes, classes)
    prior_votes : ndarray of shape (classes,)
        Added to each tree's votes, so that no probability is exactly 0.
    """

    roots: Ints
    features: Ints
    thresholds: Floats
    first_children: Ints
    proportions: Floats
    prior_votes: Floats

    def predict_proba(self, X: Floats) -> Floats:
        rows = np.zeros((len(X) + -len(X) % GROUP_ROWS, np.shape(X)[1]), np.float32)
        rows[: len(X)] = _round_to_single(X)
        votes = np.zeros((len(self.prior_votes), len(rows)))
        table = self.roots, self.features, self.thresholds, self.first_children, self.proportions
        _sum_votes(rows, *table, np.empty(GROUP_ROWS, np.uint32), votes)
        return _average_votes(votes[:, : len(X)], len(self.roots), self.prior_votes)


@dataclass(frozen=True, eq=False)
class VotingTrees(CachingRecord):
    """A compact `NodeTable` that omits unused and derivable entries.

    Attributes
    ----------
    is_split : ndarray of shape (nodes,)
    features, thresholds : ndarray of shape (splits,)
    proportions : ndarray of shape (leaves, classes)
    """

    is_split: Mask
    roots: Ints
    features: Ints
    thresholds: Floats
    proportions: Floats
    prior_votes: Floats

    @classmethod
    def from_nodes(cls, nodes: NodeTable) -> Self:
        is_split = nodes.first_children != np.arange(len(nodes.first_children), dtype=np.int32)
        splits, leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)
        return cls(
            is_split,
            nodes.roots,
            nodes.features[splits],
            nodes.thresholds[splits],
            nodes.proportions.take(leaves, axis=0),
            nodes.prior_votes,
        )

    def predict_proba(self, X: Floats) -> Floats:
        if isinstance(self._trees, NodeTable):
            return self._trees.predict_proba(X)
        votes = self._trees.predict_scores(_round_to_single(X))
        return _average_votes(votes, len(self.roots), self.prior_votes)

    @cached_property
    def _trees(self) -> NodeTable | TreeSum:
        """The trees in their faster form: a `TreeSum` if all are small, else a `NodeTable`."""
        split_counts = np.diff(self.roots, append=len(self.is_split)) // 2
        is_small = split_counts.max() <= MAX_SMALL_TREE_SPLITS
        return self._make_tree_sum(split_counts) if is_small else self._make_node_table()

    def _make_tree_sum(self, split_counts: Ints) -> TreeSum:
        splits, left_children = np.flatnonzero(self.is_split), self._find_first_children()
        split_ends = split_counts.cumsum()
        first_splits = split_ends - split_counts
        # In a `TreeSum`, a root or a right child starts a leaf, and a left child continues one.
        leaves = np.zeros(len(self.is_split), np.int64)
        leaves[left_children + 1] = np.arange(len(splits)) - first_splits.repeat(split_counts) + 1
        while (leaves[left_children] != leaves[splits]).any():
            leaves[left_children] = leaves[splits]
        first_leaves = (first_splits + np.arange(len(self.roots))).repeat(split_counts + 1)
        values = np.empty(self.proportions.shape[::-1])
        values[:, first_leaves + leaves[~self.is_split]] = self.proportions.T
        return TreeSum(
            1,
            split_ends,
            self.features.astype(np.int64),
            self.thresholds.astype(np.float64),
            leaves[splits],
            np.zeros(len(splits), bool),
            np.zeros(len(splits), np.int64),
            np.zeros(0, np.uint32),
            values,
        )

    def _find_first_children(self) -> Ints:
        """Return the index of each split's first child; siblings are adjacent."""
        return np.delete(np.arange(len(self.is_split)), self.roots)[::2]

    def _make_node_table(self) -> NodeTable:
        node_count, splits = len(self.is_split), np.flatnonzero(self.is_split)
        features = np.zeros(node_count, np.int32)
        thresholds = np.full(node_count, FLOAT32_MAX, np.float32)
        first_children = np.arange(node_count, dtype=np.int32)
        features[splits], thresholds[splits] = self.features, self.thresholds
        first_children[splits] = self._find_first_children()
        proportions = self.proportions.take(np.cumsum(~self.is_split) - 1, axis=0)
        return NodeTable(
            self.roots, features, thresholds, first_children, proportions, self.prior_votes
        )


def _round_to_single(X: Floats) -> Floats:
    """Convert `X` to float32, the precision in which the trees were fitted."""
    return np.clip(X, -FLOAT32_MAX, FLOAT32_MAX).astype(np.float32)


def _average_votes(votes: Floats, tree_count: int, prior_votes: Floats) -> Floats:
    return np.asarray((votes.T / tree_count + prior_votes) / (1 + prior_votes.sum()))


@compile_kernel
def _sum_votes(
    X: Floats,
    roots: Ints,
    features: Ints,
    thresholds: Floats,
    first_children: Ints,
    proportions: Floats,
    nodes: Ints,
    votes: Floats,
) -> None:
    """Add each row's leaf proportions to `votes`, of shape (classes, rows). `nodes` is a buffer."""
    for root in roots:
        for start in range(0, len(X), GROUP_ROWS):
            for i in range(GROUP_ROWS):
                nodes[i] = root
            changed_bits = 1
            while changed_bits:
                changed_bits = 0
                for i in range(GROUP_ROWS):
                    node = nodes[i]
                    value = X[np.uint64(start + i), np.uint32(features[node])]
                    child = np.uint32(first_children[node] + (value > thresholds[node]))
                    nodes[i] = child
                    changed_bits |= child ^ node
            for label in range(len(votes)):
                for i in range(GROUP_ROWS):
                    votes[label, np.uint64(start + i)] += proportions[nodes[i], label]

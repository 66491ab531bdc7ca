"""Feature bins in input units, and the logit tables (`Term`) indexed by them."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from typing import Self

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_kernel
from imbauto.trees import Node, Split

MAX_QUANTILE_ROWS = 4000
NO_LEVELS: Ints = np.zeros(0, np.intp)


@dataclass(frozen=True, eq=False)
class Bins:
    """A partition of a feature's values. The last bin holds missing values and unseen levels.

    Attributes
    ----------
    edges : ndarray
        For a numeric feature, the inclusive upper bound of each bin but the last two.
    level_bins : ndarray
        For a categorical feature, the bin of each level.
    """

    feature: int
    edges: Floats
    level_bins: Ints

    @property
    def is_categorical(self) -> bool:
        return len(self.level_bins) > 0

    @cached_property
    def count(self) -> int:
        return int(self.level_bins.max(initial=len(self.edges))) + 2

    def assign(self, X: Floats) -> Ints:
        """Return the bin of each row of `X`."""
        return _assign_bins(X[:, self.feature].copy(), self.edges, self.level_bins, self.count - 1)

    def merge(self, groups: Ints) -> Self:
        """Move each bin but the last to bin ``groups[i]``. Numeric groups must be ascending."""
        if self.is_categorical:
            return replace(self, level_bins=groups[self.level_bins])
        return replace(self, edges=self.edges[np.diff(groups) > 0])

    def make_tree(self, leaves: Sequence[Node]) -> Split:
        """Return the balanced tree that sends a row in bin i to ``leaves[i]``."""

        def make_node(start: int, stop: int) -> Node:
            if stop - start == 1:
                return leaves[start]
            middle_index = (start + stop) // 2
            children = make_node(start, middle_index), make_node(middle_index, stop)
            if self.is_categorical:
                levels = np.flatnonzero(
                    (self.level_bins >= start) & (self.level_bins < middle_index)
                )
                return Split(self.feature, *children, categories=tuple(levels.tolist()))
            is_last = middle_index > len(self.edges)
            threshold = sys.float_info.max if is_last else float(self.edges[middle_index - 1])
            return Split(self.feature, *children, threshold)

        root = make_node(0, self.count)
        assert isinstance(root, Split)
        return root


@dataclass(frozen=True, eq=False)
class Term:
    """A table of logits for one feature or a pair.

    Attributes
    ----------
    values : ndarray of shape (outputs, cells)
        The cells are the combinations of the bins of `axes`, in row-major order.
    """

    axes: tuple[Bins, ...]
    values: Floats

    def assign(self, X: Floats) -> Ints:
        """Return the cell of each row of `X`."""
        cells = self.axes[0].assign(X)
        for axis in self.axes[1:]:
            cells = cells * axis.count + axis.assign(X)
        return cells

    def count_rows(self, X: Floats) -> Ints:
        return np.bincount(self.assign(X), minlength=self.values.shape[1])

    def make_trees(self) -> list[Node]:
        """Return a tree for each output."""
        nodes: list[Node] = list(self.values.ravel().tolist())
        for axis in reversed(self.axes):
            nodes = [axis.make_tree(leaves) for leaves in batched(nodes, axis.count, strict=True)]
        return nodes


def make_bins(X: Floats, feature: int, level_count: int, max_count: int) -> Bins:
    """Return quantile bins for a numeric feature, or one bin per frequent level."""
    values = X[:, feature] if level_count else X[:: 1 + len(X) // MAX_QUANTILE_ROWS, feature]
    values = values[~np.isnan(values)]
    if level_count:
        counts = np.bincount(values.astype(np.intp), minlength=level_count)
        return make_level_bins(feature, counts, max_count)
    bounds = np.unique(values)
    if len(bounds) > max_count:
        # Sine spacing gives narrower bins in the tails, where a rare class often is.
        fractions = np.linspace(0, 1, max_count + 1)[1:]
        fractions = (fractions + np.sin(fractions * np.pi / 2) ** 2) / 2
        bounds = np.unique(np.sort(values)[(fractions * (len(values) - 1)).round().astype(int)])
    return Bins(feature, _round_edges(bounds[:-1], bounds[1:]), NO_LEVELS)


def make_level_bins(feature: int, priorities: Floats | Ints, max_count: int) -> Bins:
    """Return one bin per level with the highest `priorities`, and one bin for the rest."""
    ranks = np.argsort(np.argsort(-priorities, kind="stable"))
    return Bins(feature, np.zeros(0), ranks.clip(max=max_count - 1))


def _round_edges(edges: Floats, next_edges: Floats) -> Floats:
    """Round `edges` up to few significant digits, keeping each below its `next_edges`."""
    with np.errstate(all="ignore"):
        distances = np.minimum(next_edges - edges, np.where(edges == 0, 1, np.abs(edges)))
        exponents = np.floor(np.log10(distances) - 0.5)
        # Negative powers of 10 are inexact, so they are applied by division.
        factors, divisors = 10 ** exponents.clip(min=0), 10 ** (-exponents).clip(min=0)
        steps = np.round(edges * divisors / factors)
        steps += steps * factors / divisors < edges
        rounded_edges = steps * factors / divisors + 0.0
    return np.where((edges <= rounded_edges) & (rounded_edges < next_edges), rounded_edges, edges)


@compile_kernel
def _assign_bins(values: Floats, edges: Floats, level_bins: Ints, missing_bin: int) -> Ints:
    bins = np.zeros(len(values), np.uint16)
    # Counting the lower edges vectorises, unlike a binary search.
    for edge in edges:
        for i in range(len(values)):
            bins[i] += values[i] > edge
    for i in range(len(values)):
        if np.isnan(values[i]):
            bins[i] = missing_bin
        elif len(level_bins):
            bins[i] = level_bins[int(values[i])]
    return bins

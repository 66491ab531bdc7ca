"""Trees as nested nodes, and their conversion to and from a `TreeSum`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Ints
from imbauto.trees.sums import TreeSum

# A leaf is its value.
type Node = Split | float


@dataclass(frozen=True)
class Split:
    """An internal tree node that tests one feature.

    Attributes
    ----------
    threshold : float
        If `categories` is empty, values up to and including it go left.
    missing_goes_right : bool
        Always true if there are `categories`.
    categories : tuple of int
        The category codes that go left.
    """

    feature: int
    left: Node
    right: Node
    threshold: float = 0.0
    missing_goes_right: bool = True
    categories: tuple[int, ...] = ()


def flatten_trees(roots: Sequence[Node], output_count: int) -> TreeSum:
    """Return a `TreeSum` in which ``roots[i]`` contributes to output ``i % output_count``."""
    splits: list[Split] = []
    sources: list[int] = []
    values: list[Node] = []
    split_ends = []
    for root in roots:
        leaves = [root]
        # The list grows during the loop, by each split's right child.
        for index, node in enumerate(leaves):
            while isinstance(node, Split):
                splits.append(node)
                sources.append(index)
                leaves.append(node.right)
                node = node.left
            values.append(node)
        split_ends.append(len(splits))
    bitsets = [_pack_categories(split.categories) for split in splits if split.categories]
    word_counts = np.zeros(len(splits), np.int64)
    word_counts[[bool(split.categories) for split in splits]] = list(map(len, bitsets))
    return TreeSum(
        output_count,
        np.array(split_ends, np.int64),
        np.array([split.feature for split in splits], np.int64),
        np.array([split.threshold for split in splits], np.float64),
        np.array(sources, np.int64),
        np.array([split.missing_goes_right for split in splits], bool),
        word_counts.cumsum(),
        np.concatenate([np.zeros(0, np.uint32), *bitsets]),
        np.array(values, np.float64),
    )


def nest_trees(trees: TreeSum) -> Iterator[Node]:
    """Yield the root of each tree. This is the inverse of `flatten_trees`."""
    features, sources = trees.features.tolist(), trees.sources.tolist()
    thresholds, missing_goes_right = trees.thresholds.tolist(), trees.missing_goes_right.tolist()
    word_offsets, start = [0, *trees.word_ends.tolist()], 0
    for tree, end in enumerate(trees.split_ends.tolist()):
        nodes: list[Node] = trees.values[start + tree : end + tree + 1].tolist()
        for i in reversed(range(start, end)):
            categories = _unpack_categories(trees.words[word_offsets[i] : word_offsets[i + 1]])
            nodes[sources[i]] = Split(
                features[i],
                nodes[sources[i]],
                nodes.pop(),
                thresholds[i],
                missing_goes_right[i] or bool(categories),
                categories,
            )
        yield nodes[0]
        start = end


def _pack_categories(categories: tuple[int, ...]) -> Ints:
    bits = np.zeros(32 * (max(categories) // 32 + 1), bool)
    bits[list(categories)] = True
    return np.packbits(bits, bitorder="little").view("<u4")


def _unpack_categories(words: Ints) -> tuple[int, ...]:
    if not len(words):
        return ()
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return tuple(np.flatnonzero(bits).tolist())

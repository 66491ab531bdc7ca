"""Read the trees of a LightGBM model from its text format."""

import re
from typing import Any

import numpy as np

from imbauto.trees.sums import TreeSum

# Otherwise LightGBM selects a histogram layout by timing, so results vary between runs.
DETERMINISTIC_PARAMETERS = {"deterministic": True, "force_col_wise": True, "verbosity": -1}
# The bits of a split's `decision_type` in LightGBM's model text.
CATEGORICAL, DEFAULT_LEFT, MISSING_TYPE_NAN = 1, 2, 8


def read_trees(text: str, output_count: int) -> TreeSum:
    """Parse LightGBM's model `text` into a `TreeSum` with `output_count` outputs."""

    def parse_field(name: str, dtype: type = np.int64) -> Any:
        return np.fromstring(" ".join(re.findall(f"\n{name}=(.*)", text)), dtype, sep=" ")

    leaf_counts, decision_types, thresholds = (
        parse_field("num_leaves"),
        parse_field("decision_type"),
        parse_field("threshold", float),
    )
    split_ends = np.cumsum(leaf_counts - 1)
    first_splits = np.repeat(split_ends - (leaf_counts - 1), leaf_counts - 1)
    # A split's source is the leaf at the end of its left side, which is written as ~leaf.
    sources = left_children = parse_field("left_child")
    while (is_internal := sources >= 0).any():
        sources = np.where(
            is_internal, left_children[first_splits + sources * is_internal], sources
        )
    # Each tree's boundaries start again from 0.
    word_counts, boundary_differences = (
        np.zeros_like(decision_types),
        np.diff(parse_field("cat_boundaries")),
    )
    word_counts[decision_types & CATEGORICAL > 0] = boundary_differences[boundary_differences > 0]
    return TreeSum(
        output_count,
        split_ends,
        parse_field("split_feature"),
        thresholds,
        ~sources,
        np.where(
            decision_types & MISSING_TYPE_NAN, decision_types & DEFAULT_LEFT == 0, thresholds < 0
        ),
        np.cumsum(word_counts),
        parse_field("cat_threshold", np.uint32),
        parse_field("leaf_value", float),
    )

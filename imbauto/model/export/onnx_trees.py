"""Encode trees as the attributes of ONNX's ``TreeEnsemble`` operator."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from imbauto.trees import Node, Split

BRANCH_LEQ, BRANCH_MEMBER = 0, 6


def encode_trees(roots: Sequence[Split]) -> dict[str, Any]:
    """Return the attributes, with NumPy arrays for those that are tensors."""
    splits: list[Split] = []
    leaves: list[float] = []
    children: dict[int, tuple[int, int]] = {}

    def add_node(node: Node) -> int:
        """Append `node` in preorder, as onnx's reference evaluator expects; return its index."""
        if not isinstance(node, Split):
            leaves.append(node)
            return len(leaves) - 1
        index = len(splits)
        splits.append(node)
        children[index] = add_node(node.left), add_node(node.right)
        return index

    root_indices = [add_node(root) for root in roots]
    modes = [BRANCH_MEMBER if split.categories else BRANCH_LEQ for split in splits]
    members = [
        code for split in splits if split.categories for code in (*split.categories, math.nan)
    ]
    missing_goes_left = [int(not split.missing_goes_right) for split in splits]
    return {
        "n_targets": 1,
        "tree_roots": root_indices,
        "nodes_featureids": [split.feature for split in splits],
        "nodes_modes": np.array(modes, np.uint8),
        "nodes_splits": np.array([split.threshold for split in splits], np.float64),
        "nodes_missing_value_tracks_true": missing_goes_left if any(missing_goes_left) else None,
        "nodes_truenodeids": [children[index][0] for index in range(len(splits))],
        "nodes_falsenodeids": [children[index][1] for index in range(len(splits))],
        "nodes_trueleafs": [int(not isinstance(split.left, Split)) for split in splits],
        "nodes_falseleafs": [int(not isinstance(split.right, Split)) for split in splits],
        "leaf_targetids": [0] * len(leaves),
        "leaf_weights": np.array(leaves, np.float64),
        "membership_values": np.array(members, np.float64) if members else None,
    }

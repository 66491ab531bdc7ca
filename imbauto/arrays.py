"""Type aliases for the arrays that pass between stages, and operations on their layout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Labels = NDArray[Any]


def get_columns(X: Floats) -> Floats:
    """Return the transpose of `X` as kernels expect it, without a copy if `X` is column-major."""
    return np.require(np.transpose(X), np.float64, ["C", "W"])


def apply_softmax(logits: Floats) -> Floats:
    """Return column-major probabilities. A single column holds the second class's log-odds."""
    # NumPy reduces slowly along a short last axis, so the classes go first.
    odds = np.zeros((max(2, logits.shape[1]), len(logits)))
    odds[-logits.shape[1] :] = logits.T
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.T

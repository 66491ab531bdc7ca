"""Row-wise batching, which keeps temporary arrays small enough for the CPU cache."""

from collections.abc import Callable

import numpy as np

from imbauto.arrays import Floats
from imbauto.workers.threads import map_in_threads

MAX_BATCH_ROWS = 2000
MAX_BATCH_CELLS = 1_000_000


def in_batches(function: Callable[[Floats], Floats], X: Floats, threads: int = 1) -> Floats:
    """Return ``function(X)``, computed in batches. `function` must treat rows independently."""
    row_count = X.shape[0]
    # The size of a sparse matrix is its number of non-zeros.
    batch_size = min(MAX_BATCH_ROWS, 1 + MAX_BATCH_CELLS * row_count // max(X.size, 1))
    if row_count <= batch_size:
        return function(X)
    starts = range(0, row_count, batch_size)
    batches = map_in_threads(function, (X[i : i + batch_size] for i in starts), threads)
    for start, batch in zip(starts, batches, strict=True):
        if not start:
            output = np.empty((row_count, *batch.shape[1:]), batch.dtype)
        output[start : start + batch_size] = batch
    return output

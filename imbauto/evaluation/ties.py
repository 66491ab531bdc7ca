"""Find groups of tied rows, to which the final model assigns the same probability.

Each fold's model scores such a group a little differently, so a threshold chosen on out-of-fold
probabilities can split it, although the final model flags all of it or none of it.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.checks.duplicates import hash_rows

# Splitting a smaller group moves a score by much less than its interval.
MIN_TIED_FRACTION = 0.01
MIN_TIED_ROWS = 5


def find_tied_rows(keys: Floats, fold_indices: Ints) -> Mask:
    """Return a mask of the rows whose `keys` form a large group that spans several folds."""
    group_indices = _index_duplicates(keys)
    group_sizes = np.bincount(group_indices)
    pair_groups = np.unique(np.c_[group_indices, fold_indices], axis=0)[:, 0]
    is_large = group_sizes >= _get_min_group_size(len(keys))
    return np.asarray((is_large & (np.bincount(pair_groups) > 1))[group_indices])


def group_equal_scores(scorers: Iterable[Callable[[Floats], Floats]], X: Floats) -> Ints:
    """Return a group index per row of `X`. Rows in a large group are tied under all `scorers`.

    Each scorer sees only the distinct rows that are still in a large group, which are usually none.
    """
    distinct_indices = pd.factorize(hash_rows(X))[0]
    _, first_rows, counts = np.unique(distinct_indices, return_index=True, return_counts=True)
    remaining_rows: Ints = np.arange(len(counts))
    groups: Ints = np.zeros(len(counts), np.intp)
    for scorer in scorers:
        groups = _index_duplicates(np.column_stack([groups, scorer(X[first_rows[remaining_rows]])]))
        is_large = np.bincount(groups, counts[remaining_rows])[groups] >= _get_min_group_size(
            len(X)
        )
        remaining_rows, groups = remaining_rows[is_large], groups[is_large]
        if not len(remaining_rows):
            break
    group_indices = -1 - np.arange(len(counts))
    group_indices[remaining_rows] = groups
    return np.asarray(group_indices[distinct_indices])


def assign_tied_probabilities(
    tied_probabilities: Floats, out_of_fold_scores: Floats, fold_indices: Ints
) -> Floats:
    """Permute each fold's `tied_probabilities` into the order of `out_of_fold_scores`.

    The values are the final model's, so a threshold flags the same fraction as in use. The order
    is that of a model that has not seen the rows, so their labels do not leak into recall.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(tied_probabilities)))
    values, folds = tied_probabilities[rows], fold_indices[rows]
    assigned_probabilities = tied_probabilities.copy()
    score_order = np.lexsort((out_of_fold_scores[rows], folds))
    assigned_probabilities[rows[score_order]] = values[np.lexsort((values, folds))]
    # Matrix products round equal rows differently, which would offer a threshold between them.
    return assigned_probabilities.round(12)


def _index_duplicates(keys: Floats) -> Ints:
    return np.unique(np.where(np.isnan(keys), np.inf, keys), axis=0, return_inverse=True)[1]


def _get_min_group_size(row_count: int) -> float:
    return max(MIN_TIED_ROWS, MIN_TIED_FRACTION * row_count)

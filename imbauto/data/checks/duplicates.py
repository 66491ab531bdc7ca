"""Group duplicate rows, so that no model is validated on a row that it was trained on."""

__lazy_modules__ = ["scipy.sparse", "scipy.sparse.csgraph", "scipy.special"]

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import gammainc

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.parsing.cells import format_count
from imbauto.notices import Notice

MAX_SAMPLE_ROWS = 5_000
# Equal rows are duplicates if their p-value under independent columns is below this level.
SIGNIFICANCE_LEVEL = 0.01
# With fewer distinct rows, or with larger groups, the folds cannot be balanced.
MIN_DISTINCT_ROWS = 20
MAX_GROUP_FRACTION = 0.05
# Duplicates have equal labels. Above this fraction of conflicts, equal rows are distinct cases.
MAX_CONFLICT_FRACTION = 0.3


def round_to_single_precision(values: Floats) -> Floats:
    """Round the mantissas, so that a value keeps its hash after a round trip through a file."""
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(mantissas.astype(np.float32), exponents, dtype=float))


def hash_rows(X: Floats) -> Ints:
    """Return a 64-bit hash of each row."""
    multipliers = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.empty(len(X), np.uint64)
    block_rows = 2**15 // X.shape[1] + 1
    for start in range(0, len(X), block_rows):
        # Adding zero and applying fmin canonicalize the bits of -0.0 and NaN.
        bits = (np.fmin(X[start : start + block_rows], np.inf) + 0.0).view(np.uint64)
        bits ^= bits >> 31
        bits *= multipliers
        bits ^= bits >> 29
        hashes[start : start + block_rows] = bits @ multipliers
    return hashes


def group_duplicate_rows(
    X: Floats, y: Ints, groups: Ints | None, seed: int
) -> tuple[Ints | None, list[Notice]]:
    """Return `groups` with the duplicates of each row merged; unchanged if there are none."""
    patterns, _ = pd.factorize(hash_rows(X))
    pattern_counts = np.bincount(patterns)
    if len(pattern_counts) == len(X) or len(pattern_counts) < MIN_DISTINCT_ROWS:
        return groups, []
    representative_rows = np.empty(len(pattern_counts), np.intp)
    representative_rows[patterns] = np.arange(len(X))
    is_duplicate = _find_candidates(patterns, pattern_counts, y)
    repeated_rows = np.flatnonzero(is_duplicate)
    is_duplicate[repeated_rows] = _test_significance(
        X, representative_rows[repeated_rows], pattern_counts[repeated_rows], seed
    )
    if not is_duplicate.any():
        return groups, []
    original_rows = np.where(
        is_duplicate[patterns], representative_rows[patterns], np.arange(len(X))
    )
    description = format_count(int((pattern_counts[is_duplicate] - 1).sum()), "duplicate row")
    joined_groups = (
        pd.factorize(original_rows)[0] if groups is None else join_groups(groups, original_rows)
    )
    max_size = np.bincount(joined_groups).max()
    if groups is not None and max_size > max(len(X) / 4, 2 * int(np.bincount(groups).max())):
        message = (
            f"Found {description}, which link too many groups to stay in one fold. "
            "Validation scores may be inflated."
        )
        return groups, [Notice("copies", message)]
    message = f"Found {description}. Equal rows stay in one fold, so they cannot inflate scores."
    return joined_groups, [Notice("copies", message)]


def _find_candidates(patterns: Ints, pattern_counts: Ints, y: Ints) -> Mask:
    """Flag the repeated patterns that can be grouped without unbalancing the folds."""
    class_sizes = np.bincount(y)
    pairs = (patterns * len(class_sizes) + y)[pattern_counts[patterns] > 1]
    pairs, counts = np.unique(pairs, return_counts=True)
    pair_patterns, labels = np.divmod(pairs, len(class_sizes))
    is_candidate: Mask = (pattern_counts > 1) & (
        pattern_counts <= max(10, MAX_GROUP_FRACTION * len(y))
    )
    # A class dominated by one pattern cannot be in both the training and the test rows.
    is_candidate[pair_patterns[(counts > 1) & (2 * counts > class_sizes[labels])]] = False

    is_minority = labels != class_sizes.argmax()
    conflict_count = np.count_nonzero(is_minority & (counts < pattern_counts[pair_patterns]))
    # Oversampling duplicates nearly every minority row, regardless of coincidental repeats.
    is_oversampled = counts[is_minority & (counts > 1)].sum() > 0.9 * (len(y) - class_sizes.max())
    if conflict_count >= max(5, MAX_CONFLICT_FRACTION * is_minority.sum()) and not is_oversampled:
        is_candidate[:] = False
    return is_candidate


def _test_significance(
    X: Floats, representative_rows: Ints, pattern_counts: Ints, seed: int
) -> Mask:
    """Flag the rows that repeat more often than the marginal frequencies of their values explain.

    Coincidental repeats also occur in new data, so validation must include them.
    """
    sample = X[np.random.default_rng(seed).permutation(len(X))[:MAX_SAMPLE_ROWS]]
    expected_counts = np.full(len(representative_rows), float(len(X)))
    for feature in range(X.shape[1]):
        undecided_indices = np.flatnonzero(expected_counts > SIGNIFICANCE_LEVEL)
        if not len(undecided_indices):
            break
        sorted_values = np.sort(sample[:, feature])
        values = X[representative_rows[undecided_indices], feature]
        match_counts = sorted_values.searchsorted(values, "right") - sorted_values.searchsorted(
            values
        )
        expected_counts[undecided_indices] *= np.maximum(match_counts, 1) / len(sorted_values)
    # The Poisson tail probability of the observed number of repeats.
    return np.asarray(gammainc(pattern_counts - 1, expected_counts) < SIGNIFICANCE_LEVEL)


def join_groups(groups: Ints, original_rows: Ints) -> Ints:
    """Merge the group of each row with the group of the row at its index in `original_rows`."""
    shape = (groups.max() + 1,) * 2
    adjacency = coo_array((np.ones(len(groups), bool), (groups, groups[original_rows])), shape)
    return np.asarray(connected_components(adjacency, directed=False)[1], np.intp)[groups]

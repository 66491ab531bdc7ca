"""The sampling rate (Barella 2021): the fraction of the class size difference that is removed."""

import numpy as np

from imbauto import NotApplicableError
from imbauto.arrays import Ints


def count_added_rows(y: Ints, rate: float) -> Ints:
    """Return the number of rows to add to each class. `rate` 1 equalises to the largest."""
    counts = np.bincount(y)
    return np.where(counts > 0, _scale_counts(counts.max() - counts, rate), 0)


def count_retained_rows(y: Ints, rate: float) -> Ints:
    """Return the number of rows to keep in each class. `rate` 1 equalises to the smallest."""
    counts = np.bincount(y)
    is_present = counts > 0
    retained_counts = np.where(
        is_present, counts - _scale_counts(counts - counts[is_present].min(), rate), 0
    )
    if retained_counts[is_present].min() < 1:
        raise NotApplicableError(
            f"rate must leave at least 1 row of each class; got {rate:g}, which would remove all "
            f"{counts.max():,} rows of the largest class."
        )
    return retained_counts


def _scale_counts(differences: Ints, rate: float) -> Ints:
    return np.asarray(np.rint(rate * differences), dtype=np.intp)


def find_majority_classes(y: Ints) -> list[int]:
    """Return the classes larger than the mean class size, which cleaners may undersample."""
    counts = np.bincount(y)
    return np.flatnonzero(counts > counts[counts > 0].mean()).tolist()

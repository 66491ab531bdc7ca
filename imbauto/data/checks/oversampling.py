"""Detect the rows that an oversampler added to some classes before `fit`.

Such rows leak into validation and change the prevalence, so removing them corrects both. A class
is oversampled only relative to another class: a pattern in all classes is a property of the data.
"""

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.checks.duplicates import hash_rows
from imbauto.data.checks.interpolation import SegmentTest
from imbauto.data.checks.jitter import find_jittered_rows
from imbauto.data.subsampling import sample_indices
from imbauto.workers.threads import limit_blas_threads

MAX_INTERPOLATED_CLASSES = 20
MIN_CLASS_ROWS = 10
MAX_SAMPLE_ROWS, MAX_REFERENCE_ROWS = 1_000, 30_000
MIN_INTERPOLATED_FRACTION, MIN_DUPLICATE_FRACTION = 0.06, 0.15
# How many times more frequent the added rows must be than in the reference class.
MIN_CONTRAST = 8
# Oversampling usually stops at about the size of the largest class. Up to the second ratio, a
# class counts only if it is a minority without the interpolated rows.
MAX_SIZE_RATIO, MAX_OVERSHOOT_RATIO = 1.25, 5
# Correlated integers are often collinear, so they count only in a class near that size.
MIN_INTEGER_SIZE_RATIO = 0.4


def find_oversampled_rows(
    X: Floats, y: Ints, numeric_features: Ints, seed: int, *, has_groups: bool = False
) -> Mask:
    """Flag the duplicated, interpolated and jittered rows of oversampled classes."""
    is_added = _find_duplicated_rows(X, y)
    if y.max() >= MAX_INTERPOLATED_CLASSES:
        return is_added
    rng = np.random.default_rng(seed)
    class_rows: list[Ints] = [
        np.flatnonzero(~is_added & (y == label)) for label in range(y.max() + 1)
    ]
    class_rows = [rows for rows in class_rows if len(rows) >= MIN_CLASS_ROWS]
    sample = X[sample_indices(np.arange(len(X)), MAX_SAMPLE_ROWS, rng)]
    segment_test = SegmentTest.from_sample(sample, numeric_features)
    if segment_test is None or len(class_rows) < 2:
        return is_added
    fractional_features = segment_test.features[(sample[:, segment_test.features] % 1).any(axis=0)]
    with limit_blas_threads():
        rows = _find_interpolated_rows(
            X, class_rows, segment_test, not len(fractional_features), rng
        )
    # The rows of one group are similar without being copies.
    if not len(rows) and not has_groups:
        rows = _find_jittered_rows(X, class_rows, fractional_features, rng)
    is_added[rows] = True
    return is_added


def _find_duplicated_rows(X: Floats, y: Ints) -> Mask:
    counts = np.bincount(y)
    if counts.max() > 0.8 * len(y):
        # The minority rows alone rule out most tables, at a fraction of the cost.
        hashes = hash_rows(X[y != counts.argmax()])
        if len(pd.unique(hashes)) == len(hashes):
            return np.zeros(len(y), bool)
    patterns = pd.factorize(hash_rows(X) + y.astype(np.uint64))[0]
    # Patterns are numbered in order of appearance.
    is_duplicate: Mask = np.diff(np.maximum.accumulate(patterns), prepend=-1) == 0
    if not is_duplicate.any():
        return is_duplicate
    labels = y[~is_duplicate]
    repeat_counts = np.bincount(patterns) - 1.0
    original_counts = np.bincount(labels)
    fractions = np.bincount(labels, repeat_counts > 0) / original_counts
    mean_repeat_counts = np.bincount(labels, repeat_counts) / original_counts
    variances = np.bincount(labels, repeat_counts**2) / original_counts - mean_repeat_counts**2
    min_fraction = max(MIN_DUPLICATE_FRACTION, MIN_CONTRAST * fractions[original_counts.argmax()])
    is_oversampled = (
        (fractions >= min_fraction)
        & (counts - original_counts >= 5)
        & (original_counts >= 2)
        # Random oversampling gives Poisson counts. Natural repeats are overdispersed.
        & (
            (variances <= mean_repeat_counts * (1.3 + 6 / np.sqrt(original_counts)))
            | (fractions > 0.9)
        )
    )
    return np.asarray(is_duplicate & is_oversampled[y])


def _find_interpolated_rows(
    X: Floats,
    class_rows: list[Ints],
    segment_test: SegmentTest,
    is_integral: bool,
    rng: np.random.Generator,
) -> Ints:
    max_rows = MAX_REFERENCE_ROWS // len(class_rows)
    fractions = [
        segment_test.estimate_fraction(X, sample_indices(rows, max_rows, rng))
        for rows in class_rows
    ]
    threshold = max(MIN_INTERPOLATED_FRACTION, MIN_CONTRAST * min(fractions))
    original_sizes = [len(rows) for i, rows in enumerate(class_rows) if fractions[i] < threshold]
    reference_size = max(original_sizes, default=0)
    min_size = MIN_INTEGER_SIZE_RATIO * reference_size if is_integral else 0
    interpolated_rows: list[Ints] = [np.zeros(0, np.intp)]
    for rows, fraction in zip(class_rows, fractions, strict=True):
        if fraction >= threshold and min_size <= len(rows) <= MAX_OVERSHOOT_RATIO * reference_size:
            added_rows = rows[segment_test.find_interpolated(X, rows, rng)]
            was_minority = MIN_CLASS_ROWS <= len(rows) - len(added_rows) <= reference_size / 2
            if was_minority or len(rows) <= MAX_SIZE_RATIO * reference_size:
                interpolated_rows.append(added_rows)
    return np.concatenate(interpolated_rows)


def _find_jittered_rows(
    X: Floats, class_rows: list[Ints], features: Ints, rng: np.random.Generator
) -> Ints:
    jittered_rows: list[Ints] = [np.zeros(0, np.intp)]
    for rows in class_rows:
        reference_rows = max(
            (other_rows for other_rows in class_rows if other_rows is not rows), key=len
        )
        if len(rows) <= MAX_SIZE_RATIO * len(reference_rows):
            jittered_rows.append(find_jittered_rows(X, features, rows, reference_rows, rng))
    return np.concatenate(jittered_rows)

"""Sample size limits and per-class row quotas for large tables."""

from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Ints

MIN_CLASS_ROWS = 10


@dataclass(frozen=True, kw_only=True)
class SampleLimits:
    """Upper bounds on the sample sizes for measuring a table."""

    max_query_rows: int  # Query rows. Their neighbours are searched among all rows.
    max_subsample_rows: int  # For measures that need every row's neighbours.
    max_training_rows: int  # Training rows of a linear model.
    max_synthetic_points: int  # Interpolated points, over all classes.
    max_class_pairs: int  # Class pairs averaged in an overall value.
    max_levels: int | None  # One-hot columns in the encoded table.
    should_refit: bool = False  # Estimate the linear models' error on a second sample.


def allocate_favouring_positive(
    counts: Ints, row_count: int, positive: int, fraction: float = 0.5
) -> Ints:
    """Allocate `row_count` rows: up to `fraction` to the positive class, and the rest evenly."""
    quotas = np.zeros_like(counts)
    other_classes = [
        other_class for other_class in np.argsort(counts, kind="stable") if other_class != positive
    ]
    remaining_count = row_count - min(int(counts[positive]), int(row_count * fraction))
    for rank, class_index in enumerate(other_classes):
        even_quota = max(remaining_count // (len(other_classes) - rank), MIN_CLASS_ROWS)
        quotas[class_index] = min(counts[class_index], even_quota)
        remaining_count -= quotas[class_index]
    quotas[positive] = min(counts[positive], max(row_count - int(quotas.sum()), MIN_CLASS_ROWS))
    return quotas


def allocate_proportionally(counts: Ints, row_count: int, min_count: int = MIN_CLASS_ROWS) -> Ints:
    """Allocate about `row_count` rows in proportion to class size, with a minimum per class."""
    min_count = max(2, min(min_count, row_count // len(counts)))
    return np.asarray(np.minimum(counts, np.maximum(counts * row_count // counts.sum(), min_count)))

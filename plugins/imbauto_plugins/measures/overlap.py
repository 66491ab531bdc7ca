"""The feature overlap measures F2, F3 and F4, from the classes' per-column ranges.

A row is *inside* on a column if it lies within the ranges of both groups.
"""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Self

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_finite_kernel
from imbauto.profiling import Geometry, Measurement

LOWER_INDEX, UPPER_INDEX, INSIDE_INDEX = 0, 1, 2
FIRST_GROUP, BOTH_GROUPS = [0], [0, 1]


class Overlap:
    """Two row groups' ranges on every encoded column, updated as rows are removed.

    Attributes
    ----------
    bounds : ndarray of shape (2 groups, 2, columns)
        Each group's lowest and highest value.
    counts : ndarray of shape (2 groups, 3, columns)
        Each group's row counts at its lower bound, at its upper bound, and inside.
    """

    def __init__(self, geometry: Geometry, first_class: int, second_class: int | None) -> None:
        self.values, self.encoding = geometry.columns.values, geometry.encoding
        self._layout = self.values, self.encoding.source, self.encoding.level
        other_rows = (
            np.flatnonzero(geometry.y != first_class)
            if second_class is None
            else geometry.members[second_class]
        )
        self.groups = [geometry.members[first_class], other_rows]
        self.bounds = np.empty((2, 2, len(self.encoding)))
        self.counts = np.empty((2, 3, len(self.encoding)), np.intp)
        self._recompute_columns(np.arange(len(self.encoding)))

    def count_rows(self, groups: Sequence[int]) -> int:
        return sum(len(self.groups[group]) for group in groups)

    def count_inside(self, groups: Sequence[int]) -> Ints:
        first_counts, *other_counts = (self.counts[group, INSIDE_INDEX] for group in groups)
        inside_counts: Ints = sum(other_counts, first_counts)
        return inside_counts

    def copy(self) -> Self:
        overlap_copy = copy(self)
        overlap_copy.groups = [*self.groups]
        overlap_copy.bounds, overlap_copy.counts = self.bounds.copy(), self.counts.copy()
        return overlap_copy

    def discard_outside(self, column: int, unused_columns: Ints) -> None:
        """Discard the rows that are not inside on `column`, and update the `unused_columns`."""
        values = self.encoding.column(self.values, column)
        lower_bound, upper_bound = (
            self.bounds[:, LOWER_INDEX, column].max(),
            self.bounds[:, UPPER_INDEX, column].min(),
        )
        is_outside = (values < lower_bound) | (values > upper_bound)
        for group, rows in enumerate(self.groups):
            is_removed = is_outside[rows]
            if is_removed.any():
                self.groups[group] = rows[~is_removed]
                self._update_counts(unused_columns, rows[is_removed], group, -1)
        if all(map(len, self.groups)):
            # A column's bounds move only when the last row at one of them is removed.
            self._recompute_columns(
                unused_columns[self.counts[:, :INSIDE_INDEX].min(axis=(0, 1))[unused_columns] == 0]
            )

    def _recompute_columns(self, columns: Ints) -> None:
        self.counts[:, :, columns] = 0
        for rows, bounds in zip(self.groups, self.bounds, strict=True):
            _find_bounds(*self._layout, columns, rows, bounds)
        for group, rows in enumerate(self.groups):
            self._update_counts(columns, rows, group, 1)

    def _update_counts(self, columns: Ints, rows: Ints, group: int, sign: int) -> None:
        bounds = self.bounds[group], self.bounds[1 - group]
        _update_counts(*self._layout, columns, rows, *bounds, sign, self.counts[group])


def compute_f2(geometry: Geometry) -> Measurement:
    return _aggregate_pairs(geometry, _compute_volume)


def compute_f3(geometry: Geometry) -> Measurement:
    return _aggregate_pairs(geometry, _compute_best_overlap)


def compute_f4(geometry: Geometry) -> Measurement:
    return _aggregate_pairs(geometry, _compute_joint_overlap)


def _aggregate_pairs(
    geometry: Geometry, measure: Callable[[Overlap, Sequence[int]], float]
) -> Measurement:
    if len(geometry.counts) == 2:
        overlap = geometry.shared(Overlap, 0, 1)
        per_class = [measure(overlap, [class_index]) for class_index in (0, 1)]
        pair_values = [measure(overlap, BOTH_GROUPS)]
    else:
        # Keeping an overlap for every class and pair would take more memory than the table.
        classes = range(len(geometry.counts))
        per_class = [
            measure(Overlap(geometry, class_index, None), FIRST_GROUP) for class_index in classes
        ]
        pair_values = [measure(Overlap(geometry, *pair), BOTH_GROUPS) for pair in geometry.pairs]
    error = geometry.encoded_error
    return Measurement(np.array(per_class), float(np.mean(pair_values)), error, error)


def _compute_volume(overlap: Overlap, groups: Sequence[int]) -> float:
    lower_bound, upper_bound = (
        overlap.bounds[:, LOWER_INDEX].max(axis=0),
        overlap.bounds[:, UPPER_INDEX].min(axis=0),
    )
    span = overlap.bounds[groups, UPPER_INDEX].max(axis=0) - overlap.bounds[
        groups, LOWER_INDEX
    ].min(axis=0)
    factors = np.divide(
        (upper_bound - lower_bound).clip(0),
        span,
        out=1.0 * (upper_bound >= lower_bound),
        where=span > 0,
    )
    return float(factors.prod())


def _compute_best_overlap(overlap: Overlap, groups: Sequence[int]) -> float:
    return float(overlap.count_inside(groups).min() / overlap.count_rows(groups))


def _compute_joint_overlap(overlap: Overlap, groups: Sequence[int]) -> float:
    initial_count, overlap = overlap.count_rows(groups), overlap.copy()
    unused_columns = np.arange(len(overlap.encoding))
    while len(unused_columns) and all(map(len, overlap.groups)):
        row_count, inside_counts = (
            overlap.count_rows(BOTH_GROUPS),
            overlap.count_inside(BOTH_GROUPS)[unused_columns],
        )
        best_index = np.argmin(
            overlap.count_inside(groups)[unused_columns] * (row_count + 1) + inside_counts
        )
        if inside_counts[best_index] == row_count:
            break
        column, unused_columns = unused_columns[best_index], np.delete(unused_columns, best_index)
        overlap.discard_outside(column, unused_columns)
    return overlap.count_rows(groups) / initial_count


@compile_finite_kernel
def _find_bounds(
    values: Floats, source: Ints, level: Ints, columns: Ints, rows: Ints, bounds: Floats
) -> None:
    for column_index in columns:
        lower_bound, upper_bound, source_column, code = (
            np.inf,
            -np.inf,
            source[column_index],
            level[column_index],
        )
        for row in rows:
            value = (
                values[source_column, row]
                if code < 0
                else 1.0 * (values[source_column, row] == code)
            )
            lower_bound, upper_bound = min(lower_bound, value), max(upper_bound, value)
        bounds[LOWER_INDEX, column_index], bounds[UPPER_INDEX, column_index] = (
            lower_bound,
            upper_bound,
        )


@compile_finite_kernel
def _update_counts(
    values: Floats,
    source: Ints,
    level: Ints,
    columns: Ints,
    rows: Ints,
    group_bounds: Floats,
    other_bounds: Floats,
    sign: int,
    counts: Ints,
) -> None:
    for column_index in columns:
        lower_count = upper_count = inside_count = 0
        source_column, code = source[column_index], level[column_index]
        for row in rows:
            value = (
                values[source_column, row]
                if code < 0
                else 1.0 * (values[source_column, row] == code)
            )
            lower_count += value == group_bounds[LOWER_INDEX, column_index]
            upper_count += value == group_bounds[UPPER_INDEX, column_index]
            inside_count += (value >= other_bounds[LOWER_INDEX, column_index]) & (
                value <= other_bounds[UPPER_INDEX, column_index]
            )
        counts[LOWER_INDEX, column_index] += sign * lower_count
        counts[UPPER_INDEX, column_index] += sign * upper_count
        counts[INSIDE_INDEX, column_index] += sign * inside_count

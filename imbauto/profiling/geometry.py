"""The geometry that all measures of a table share. Each part is computed on first use."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.subsampling import take_class_quotas
from imbauto.data.task import Task
from imbauto.profiling.columns import Columns, Encoding
from imbauto.profiling.measurement import Z_SCORE_95, Measurement
from imbauto.profiling.sampling import (
    SampleLimits,
    allocate_favouring_positive,
    allocate_proportionally,
)
from imbauto.profiling.space import Nearest, Space
from imbauto.profiling.spanning_tree import build_spanning_tree
from imbauto.profiling.svm import LinearModel

NEIGHBOUR_COUNT = 11
# Synthetic points per class range from 10,000 (small tables) to 1,000 (wide tables).
SYNTHETIC_CELLS, SYNTHETIC_POINTS = 1_000_000, (1_000, 10_000)
POINT_BATCH_SIZE = 2_600
POSITIVE_QUERY_FRACTION = 0.75


class Geometry:
    """A table's neighbours, nearest other-class rows, spanning tree and linear models.

    Distances are Gower's. An *enemy* of a row is a row of another class, and a *friend* is
    another row of its own. Measures share the arrays, so they must not change them.

    Attributes
    ----------
    task : Task
        The table unmodified, with its missing values.
    columns : Columns
        The same table with missing values imputed and constant columns removed.
    y : ndarray of shape (rows,)
        Each row's class index.
    counts : ndarray of shape (classes,)
    limits : SampleLimits, optional
        Without limits, everything is exact.
    """

    def __init__(
        self,
        task: Task,
        *,
        seed: int = 0,
        threads: int = 1,
        limits: SampleLimits | None = None,
        columns: Columns | None = None,
    ) -> None:
        self.task = task
        self.columns = Columns.from_task(task) if columns is None else columns
        self.y, self.counts = task.y, task.class_counts
        self.seed, self.threads, self.limits = seed, threads, limits
        self._cache: dict[tuple[Any, ...], Any] = {}

    def shared[T](self, compute: Callable[..., T], *arguments: Any) -> T:
        """Return ``compute(self, *arguments)``, cached across measures."""
        key = compute, *arguments
        if key not in self._cache:
            self._cache[key] = compute(self, *arguments)
        result: T = self._cache[key]
        return result

    @cached_property
    def members(self) -> list[Ints]:
        """The row indices of each class."""
        return [np.flatnonzero(self.y == class_index) for class_index in range(len(self.counts))]

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """The pairs of classes over which an overall value is averaged."""
        # In order of appearance, so that renaming the classes changes nothing.
        classes = np.argsort([rows[0] for rows in self.members]).tolist()
        pairs = list(combinations(classes, 2))
        if self.limits is None or len(pairs) <= self.limits.max_class_pairs:
            return pairs
        pair_indices = np.random.default_rng(self.seed).permutation(len(pairs))[
            : self.limits.max_class_pairs
        ]
        return [pairs[pair_index] for pair_index in pair_indices]

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding.from_columns(self.columns, self.limits.max_levels if self.limits else None)

    @property
    def encoded_error(self) -> float:
        """The error added by omitting levels or class pairs: 0, or NaN for unknown."""
        has_all_pairs = 2 * len(self.pairs) == len(self.counts) * (len(self.counts) - 1)
        return 0.0 if has_all_pairs and not (self.limits and self.limits.max_levels) else np.nan

    @cached_property
    def space(self) -> Space:
        """A nearest-neighbour index of all rows."""
        return Space(self.columns, self.threads)

    def sample(self, total: int, positive_share: float = 0.5) -> Ints:
        """Return about `total` row indices, with up to `positive_share` of them positive."""
        quotas = allocate_favouring_positive(self.counts, total, self.task.positive, positive_share)
        return self._sample_rows(quotas)

    @cached_property
    def asked(self) -> Ints:
        """The indices of the query rows: all rows, unless sampling."""
        row_count = self.limits.max_query_rows if self.limits else len(self.y)
        return self.sample(row_count, POSITIVE_QUERY_FRACTION)

    @cached_property
    def thinned(self) -> Self:
        """A stratified subsample small enough to query every row."""
        if self.limits is None or len(self.asked) == len(self.y):
            return self
        rows = self._sample_rows(
            allocate_proportionally(self.counts, self.limits.max_subsample_rows)
        )
        return type(self)(
            self.task.take(rows),
            seed=self.seed,
            threads=self.threads,
            limits=replace(self.limits, max_query_rows=len(rows)),
            columns=self.columns.take(rows),
        )

    @cached_property
    def redrawn(self) -> Self | None:
        """A copy with different random samples, for estimating the linear models' error."""
        if not (
            self.limits and self.limits.should_refit and self.limits.max_training_rows < len(self.y)
        ):
            return None
        limits = replace(self.limits, should_refit=False)
        return type(self)(self.task, seed=self.seed + 1, limits=limits, columns=self.columns)

    @cached_property
    def neighbours(self) -> Nearest:
        """Each query row's 11 nearest other rows, or all of them in a smaller table."""
        neighbour_count = min(NEIGHBOUR_COUNT, len(self.y) - 1)
        return self.space.nearest(self._query_points, neighbour_count, avoid=self.asked)

    @property
    def has_neighbours(self) -> bool:
        """Whether `neighbours` has already been computed."""
        return "neighbours" in vars(self)

    @cached_property
    def hostile(self) -> Mask:
        """A mask of the `neighbours` that belong to another class."""
        return np.asarray(self.y[self.neighbours.rows] != self.y[self.asked, None])

    @cached_property
    def enemies(self) -> Nearest:
        """Each query row's nearest row of another class."""
        return self._find_nearest(is_other_class=True)

    @cached_property
    def friends(self) -> Nearest:
        """Each query row's nearest row of the same class; row -1 if there is none."""
        return self._find_nearest(is_other_class=False)

    @cached_property
    def spanning_tree(self) -> Ints:
        """The edges of the minimum spanning tree of all rows, in an array of shape (edges, 2)."""
        if len(self.asked) < len(self.y):
            raise ValueError(
                f"spanning_tree requires all {len(self.y):,} rows as query rows; "
                f"got {len(self.asked):,}. Use geometry.thinned."
            )
        return build_spanning_tree(self.space, self.neighbours)

    def linear_model(self, first: int, second: int | None = None) -> LinearModel:
        """Return the linear SVM that separates class `first` from `second`, or from the rest."""
        if second is None and len(self.counts) == 2:
            second = 1 - first
        if second is None or self.members[first][0] < self.members[second][0]:
            return self.shared(Geometry._fit_linear, first, second)
        model = self.linear_model(second, first)
        return replace(model, weights=-model.weights, intercept=-model.intercept)

    def synthetic(self, class_index: int) -> Iterator[Floats]:
        """Yield points interpolated between a class's rows, in (columns, points) batches."""
        rows, values = self.members[class_index], self.columns.values
        if self.limits:
            point_count = max(self.limits.max_synthetic_points // len(self.counts), 20)
        else:
            min_count = int(np.clip(SYNTHETIC_CELLS // len(values), *SYNTHETIC_POINTS))
            point_count = max(2 * len(self.y) // len(self.counts), min_count)
        rng = np.random.default_rng([self.seed, rows[0]])
        for batch_size in map(
            len, np.array_split(np.arange(point_count), point_count // POINT_BATCH_SIZE + 1)
        ):
            start_rows = rng.integers(len(rows), size=batch_size)
            end_rows = (start_rows + rng.integers(1, max(len(rows), 2), size=batch_size)) % len(
                rows
            )
            start_points = values.take(rows[start_rows], axis=1)
            points = values.take(rows[end_rows], axis=1)
            points -= start_points
            points *= rng.random(batch_size)
            points += start_points
            for column_index in np.flatnonzero(self.columns.nominal):
                points[column_index] = values[column_index, rng.choice(rows, batch_size)]
            yield points

    def mean(self, values: Floats | Mask) -> Measurement:
        """Average one value per query row, by class and overall, with the sampling error."""
        y = self.y[self.asked]
        query_counts = np.bincount(y)
        means = np.bincount(y, values) / query_counts
        # A sample fraction of 0 or 1 is still uncertain, so add the variance of one row.
        squares = np.bincount(y, (values - means[y]) ** 2) + (values.dtype == bool)
        errors = Z_SCORE_95 * np.sqrt(squares * (1 - query_counts / self.counts)) / query_counts
        return self.weighted(means, errors)

    def weighted(self, per_class: Floats, errors: Floats | float = 0.0) -> Measurement:
        """Combine per-class values with their mean weighted by class size."""
        overall_value = np.average(per_class, weights=self.counts)
        overall_error = np.linalg.norm(errors * self.counts / len(self.y))
        return Measurement(per_class, float(overall_value), errors, float(overall_error))

    @cached_property
    def _shuffled_rows(self) -> Ints:
        return np.random.default_rng(self.seed).permutation(len(self.y))

    def _sample_rows(self, quotas: Ints) -> Ints:
        if quotas.sum() == len(self.y):
            return np.arange(len(self.y))
        return np.sort(take_class_quotas(self._shuffled_rows, self.y, quotas))

    @property
    def _query_points(self) -> Floats:
        values = self.columns.values
        return values if len(self.asked) == len(self.y) else values[:, self.asked]

    def _find_nearest(self, is_other_class: bool) -> Nearest:
        """Return each query row's nearest other-class row, or its nearest same-class row."""
        matches = self.hostile == is_other_class
        first_matches = np.arange(len(matches)), matches.argmax(axis=1)
        rows, distances = (
            self.neighbours.rows[first_matches],
            self.neighbours.distances[first_matches],
        )
        unmatched_queries = np.flatnonzero(~matches[first_matches])
        classes = self.y[self.asked[unmatched_queries]]
        for class_index in np.unique(classes):
            class_queries = unmatched_queries[classes == class_index]
            subset_rows = np.flatnonzero((self.y != class_index) == is_other_class)
            nearest_neighbours = self._search_subset(self.asked[class_queries], subset_rows)
            rows[class_queries] = nearest_neighbours.rows[:, 0]
            distances[class_queries] = nearest_neighbours.distances[:, 0]
        return Nearest(rows, distances)

    def _search_subset(self, rows: Ints, subset: Ints) -> Nearest:
        """Find the nearest other row in `subset` for rows that are all of one class."""
        points = self.columns.values[:, rows]
        if 2 * len(subset) > len(self.y) and self.y[subset[0]] != self.y[rows[0]]:
            # Masking a small class costs less than copying all the others.
            return self.space.nearest(points, tags=self.y, avoid=self.y[rows])
        space = Space(self.columns.take(subset), self.threads)
        nearest_neighbours = space.nearest(points, tags=subset, avoid=rows)
        return Nearest(
            np.where(nearest_neighbours.rows < 0, -1, subset[nearest_neighbours.rows]),
            nearest_neighbours.distances,
        )

    def _fit_linear(self, first_class: int, second_class: int | None) -> LinearModel:
        counts = self.counts.copy()
        if second_class is not None:
            counts[~np.isin(np.arange(len(counts)), [first_class, second_class])] = 0
        quotas = counts
        if self.limits:
            quotas = allocate_favouring_positive(counts, self.limits.max_training_rows, first_class)
        rows = self._sample_rows(quotas)
        y = self.y[rows]
        # Sampling weights restore the full table's class ratio.
        costs = counts[y] / quotas[y]
        return LinearModel.fit(
            self.encoding, self.columns.take(rows).values, y == first_class, costs
        )

"""Detect rows that SMOTE or one of its variants interpolated between two rows of their class."""

__lazy_modules__ = ["scipy.spatial"]

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from imbauto.arrays import Floats, Ints, Mask

MAX_FEATURES = 32
# An integer column with fewer values may hold category codes, which SMOTENC does not interpolate.
MIN_DISTINCT_VALUES = 13
NEIGHBOR_COUNT = 24
QUERY_COUNT = 48
SPARSE_REFERENCE_ROWS = 300
# Thresholds on the log-odds against a row lying on a segment by coincidence.
WEAK_LOG_ODDS, MODERATE_LOG_ODDS, STRONG_LOG_ODDS = 4.0, 10.0, 15.0
# Correlated features give moderate log-odds to a smaller fraction of the rows.
MIN_MODERATE_FRACTION = 0.45
MAX_PASSES = 30
MAX_DISTANCES_PER_PASS, MAX_DISTANCES_PER_BATCH, MIN_BLOCK_ROWS = 20_000_000, 1_000_000, 256


@dataclass(frozen=True)
class SegmentTest:
    """Tests whether rows lie on a line segment between two of their nearest neighbors.

    The arrays describe the matrix columns in `features`. `resolution` is the rounding tolerance.
    Features with a false `is_tested` only select neighbors.
    """

    features: Ints
    center: Floats
    scale: Floats
    resolution: Floats
    is_tested: Mask

    @classmethod
    def from_sample(cls, sample: Floats, features: Ints) -> Self | None:
        """Return the test, or None if fewer than two of `features` are continuous."""
        magnitudes = np.abs(sample).max(axis=0)[features]
        features = features[(magnitudes > 1e-15) & (magnitudes < 1e15)]
        features = features[np.argsort(-sample[:, features].std(axis=0))[: 8 * MAX_FEATURES]]
        distinct_values = [np.unique(np.abs(sample[:, feature])) for feature in features]
        usable_indices = [
            i for i, column in enumerate(distinct_values) if len(column) >= MIN_DISTINCT_VALUES
        ]
        usable_indices = usable_indices[:MAX_FEATURES]
        if len(usable_indices) < 2:
            return None
        values = sample[:, features[usable_indices]]
        # Rounding to significant digits is coarsest in the largest values.
        largest_values = [
            distinct_values[index][-len(distinct_values[index]) // 4 :] for index in usable_indices
        ]
        resolution = np.array(
            [max(np.diff(column).min(), 1e-5 * column[-1]) for column in largest_values]
        )
        if len(usable_indices) == 2 and all(map(_has_full_precision, largest_values)):
            # In a plane, many segments pass near any row, so only an exact match is significant.
            resolution = np.array([1e-7 * column[-1] for column in largest_values])
        is_fractional = (values % 1 != 0).any(axis=0)
        is_tested = is_fractional | (is_fractional.sum() < 4)
        scale = values.std(axis=0)
        return cls(features[usable_indices], values.mean(axis=0), scale, resolution, is_tested)

    def estimate_fraction(self, X: Floats, rows: Ints) -> float:
        """Estimate which fraction of `rows`, given in random order, is interpolated."""
        points = self._read_points(X, rows)
        # Among dense rounded rows, only a sparse sample has segments long enough to test.
        references = [points, points[:SPARSE_REFERENCE_ROWS]][: 1 + (len(points) > 600)]
        queries = slice(QUERY_COUNT)
        log_odds = [
            self._compute_log_odds(reference_points, queries, is_scaled=False)
            for reference_points in references
        ]
        max_log_odds = np.max(log_odds, axis=0)
        moderate_fraction = float(np.mean(max_log_odds >= MODERATE_LOG_ODDS))
        strong_fraction = float(np.mean(max_log_odds >= STRONG_LOG_ODDS))
        return moderate_fraction if moderate_fraction >= MIN_MODERATE_FRACTION else strong_fraction

    def find_interpolated(self, X: Floats, rows: Ints, rng: np.random.Generator) -> Mask:
        """Return a mask of the interpolated rows among `rows`, which are of one class.

        Each pass removes rows, which brings the ends of longer segments among the neighbors.
        """
        points = self._read_points(X, rows)
        is_interpolated = np.zeros(len(rows), bool)
        # The weak threshold is last, because a segment's end can lie between two close rows.
        thresholds = [MODERATE_LOG_ODDS] * 2 + [WEAK_LOG_ODDS] * 2
        for index in range(MAX_PASSES):
            remaining_rows = np.flatnonzero(~is_interpolated)
            max_block_rows = max(MIN_BLOCK_ROWS, MAX_DISTANCES_PER_PASS // len(remaining_rows))
            for block in _partition_rows(points, remaining_rows, max_block_rows, rng):
                block_points, step = points[block], MAX_DISTANCES_PER_BATCH // len(block) + 1
                for start in range(0, len(block), step):
                    queries = slice(start, start + step)
                    log_odds = self._compute_log_odds(
                        block_points, queries, is_scaled=index % 2 > 0
                    )
                    is_interpolated[block[queries]] = log_odds >= thresholds[0]
            if is_interpolated[remaining_rows].mean() < 0.003:
                thresholds.pop(0)
            if not thresholds or (~is_interpolated).sum() < 3:
                break
        # A row within rounding error of a segment's end is a duplicate of that end.
        remaining_rows = np.flatnonzero(~is_interpolated)
        is_interpolated[remaining_rows[self._find_near_duplicates(points[remaining_rows])]] = True
        return is_interpolated

    def _read_points(self, X: Floats, rows: Ints) -> Floats:
        points: Floats = np.nan_to_num(X[np.ix_(rows, self.features)] - self.center)
        return points.clip(-1e16, 1e16)

    def _find_near_duplicates(self, points: Floats) -> Ints:
        quartile_ranges = np.ptp(np.quantile(points, [0.25, 0.75], axis=0), axis=0)
        # Independent rows are rarely this close in all of five features.
        min_radii = 0.1 * quartile_ranges * (self.is_tested.sum() >= 5)
        radii = np.maximum(1.5 * self.resolution, min_radii)
        tree = KDTree((points / radii)[:, self.is_tested])
        return np.asarray(tree.query_pairs(1, p=np.inf, output_type="ndarray")[:, 1])

    def _compute_log_odds(self, points: Floats, queries: slice, *, is_scaled: bool) -> Floats:
        """Return the log-odds that each query is interpolated; 0 if it is on no segment."""
        if len(points) < 3:
            return np.zeros(len(points[queries]))
        # The rows may have been scaled before or after they were interpolated.
        neighbors = _find_neighbors(points / self.scale if is_scaled else points, queries)
        offsets = (points[neighbors] - points[queries, None]) / self.resolution
        offsets = offsets[..., self.is_tested]
        offsets[(np.abs(offsets) <= 1.5).all(axis=2)] = 0

        # Select the longest segment that passes within rounding error of the query.
        products = offsets @ offsets.transpose(0, 2, 1)
        norms = np.einsum("ijj->ij", products)
        squared_lengths = norms[:, :, None] + norms[:, None, :] - 2 * products
        squared_areas = norms[:, :, None] * norms[:, None, :] - products**2
        tolerance = 0.3 * offsets.shape[2]
        squared_lengths *= (products < 0) & (squared_areas <= tolerance * squared_lengths)
        pair, indices = squared_lengths.reshape(len(offsets), -1).argmax(1), np.arange(len(offsets))
        start, end = (
            offsets[indices, end_index] for end_index in np.divmod(pair, neighbors.shape[1])
        )

        segment = end - start
        position = -(start * segment).sum(axis=1) / (segment**2).sum(axis=1).clip(1e-300)
        residual = np.abs(start + position[:, None] * segment).max(axis=1)
        # One coordinate fixes the position on the segment; each other one adds to the log-odds.
        log_lengths = np.log(np.abs(segment).clip(1))
        return np.where(residual <= 1.25, log_lengths.sum(axis=1) - log_lengths.max(axis=1), 0)


def _find_neighbors(points: Floats, queries: slice) -> Ints:
    """Return each query's nearest rows, and the row most nearly opposite to the nearest one.

    The latter is the far end of a long segment, for a query that is close to the other end.
    """
    origins, norms = points[queries], np.einsum("ij,ij->i", points, points)
    distances = origins @ (-2 * points.T) + norms + norms[queries, None]
    distances[distances <= 1e-12 * norms[queries, None]] = np.inf
    neighbor_count = min(NEIGHBOR_COUNT, len(points))
    nearest_indices = distances.argpartition(neighbor_count - 1, axis=1)[:, :neighbor_count]
    directions = origins - points[distances.argmin(axis=1)]
    projections = directions @ points.T - (directions * origins).sum(axis=1, keepdims=True)
    return np.column_stack([nearest_indices, (projections / np.sqrt(distances)).argmax(axis=1)])


def _has_full_precision(values: Floats) -> bool:
    return any(float(f"{value:.7g}") != value for value in values)


def _partition_rows(
    points: Floats, rows: Ints, max_rows: int, rng: np.random.Generator
) -> list[Ints]:
    """Split `rows` into blocks of nearby points, as a random projection tree does."""
    if len(rows) <= max_rows:
        return [rows]
    start_point, end_point = points[rng.choice(rows, 2, replace=False)]
    row_halves = np.array_split(rows[np.argsort(points[rows] @ (start_point - end_point))], 2)
    return [
        block
        for half_rows in row_halves
        for block in _partition_rows(points, half_rows, max_rows, rng)
    ]

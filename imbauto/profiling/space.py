"""Nearest-neighbour search by Gower's distance, without a full distance matrix."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.profiling.columns import Columns
from imbauto.profiling.gower import (
    COLUMN_BATCH_SIZE,
    DISTANCE_SCALE,
    TILE_QUERIES,
    TILE_ROWS,
    find_nearest,
    find_within,
)
from imbauto.workers.threads import map_in_threads

QUERY_BATCH_SIZE = 256
# Comparing fewer cells than this takes less time than starting threads.
MIN_PARALLEL_CELLS = 2e7
# No two rows lie further apart than 1.
MISSING_DISTANCE = 2.0
CACHE_LINE = 64


class Nearest(NamedTuple):
    """A search's row indices and distances. A missing neighbour has index -1 and distance 2."""

    rows: Ints
    distances: Floats


class Space:
    """An exact nearest-neighbour index of `columns`. Ties resolve to the lowest row index.

    Distances are rounded to 12 decimals. Points are given as ``columns.values`` holds rows: in
    an array of shape (columns, points). They must lie within the columns' ranges.
    """

    def __init__(self, columns: Columns, threads: int = 1) -> None:
        self.columns = columns
        self.threads = threads
        self._row_count = columns.values.shape[1]
        is_nominal = columns.nominal
        numeric_group_count = -(-int(np.sum(~is_nominal)) // COLUMN_BATCH_SIZE)
        first_code = numeric_group_count * COLUMN_BATCH_SIZE
        nominal_group_count = -(-int(is_nominal.sum()) // COLUMN_BATCH_SIZE)
        self._width = first_code + nominal_group_count * COLUMN_BATCH_SIZE + 1
        self._slots = (
            np.where(is_nominal, first_code + np.cumsum(is_nominal), np.cumsum(~is_nominal)) - 1
        )
        tiles = _allocate_aligned(-(-self._row_count // TILE_ROWS), self._width, TILE_ROWS)
        for tile_index, tile in enumerate(tiles):
            rows = columns.values[:, tile_index * TILE_ROWS : (tile_index + 1) * TILE_ROWS]
            self._write_scaled(rows, tile[:, : rows.shape[1]])
        self._table = tiles, numeric_group_count, columns.values, columns.span
        # In a sorted table, each tile in turn would hold nearer rows than the one before.
        self._tile_order = np.random.default_rng(0).permutation(len(tiles))

    def nearest(
        self, points: Floats, k: int = 1, *, tags: Ints | None = None, avoid: Ints | None = None
    ) -> Nearest:
        """Return each point's `k` nearest rows, in arrays of shape (points, k).

        Parameters
        ----------
        tags : ndarray of shape (rows,), optional
            A number for each row; by default its index.
        avoid : ndarray of shape (points,), optional
            Each point skips the rows with this tag.
        """
        point_count = points.shape[1]
        tags = np.arange(self._row_count) if tags is None else tags.astype(np.intp)
        avoid = np.full(point_count, -1) if avoid is None else avoid.astype(np.intp)
        rows, distances = (
            np.full((point_count, k), -1),
            np.full((point_count, k), MISSING_DISTANCE * DISTANCE_SCALE),
        )

        def search_batch(batch: slice) -> None:
            queries = self._prepare_queries(points[:, batch])
            outputs = rows[batch], distances[batch]
            find_nearest(*self._table, *queries, self._tile_order, tags, avoid[batch], *outputs)

        self._run_in_batches(search_batch, point_count)
        distances /= DISTANCE_SCALE
        return Nearest(rows, distances)

    def count_within(self, points: Floats, radii: Floats, ties_before: Ints | None = None) -> Ints:
        """Count the rows nearer to each point than its radius.

        A row exactly at the radius counts if its index is below the point's `ties_before`.
        """
        counts = np.zeros(len(radii), np.intp)
        tie_cutoffs = np.zeros_like(counts) if ties_before is None else ties_before.astype(np.intp)

        def count_batch(batch: slice) -> None:
            self._search_within(points[:, batch], radii[batch], tie_cutoffs[batch], counts[batch])

        self._run_in_batches(count_batch, len(radii))
        return counts

    def within(self, point: Floats, radius: float) -> Mask:
        """Return a mask of the rows nearer to `point` than `radius`."""
        tie_cutoffs, counts = np.zeros((2, 1), np.intp)
        return self._search_within(point[:, None], np.array([radius]), tie_cutoffs, counts)

    def _search_within(
        self, points: Floats, radii: Floats, tie_cutoffs: Ints, counts: Ints
    ) -> Mask:
        is_inside, scaled_radii = np.zeros(self._row_count, bool), np.rint(radii * DISTANCE_SCALE)
        find_within(
            *self._table,
            *self._prepare_queries(points),
            scaled_radii,
            tie_cutoffs,
            counts,
            is_inside,
        )
        return is_inside

    def _prepare_queries(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the points scaled for screening, the points by row, and a buffer for the sums."""
        queries = np.array(points.T, dtype=np.float64, order="C")
        scaled_queries = np.zeros((len(queries), self._width), np.float32)
        self._write_scaled(points, scaled_queries.T)
        return scaled_queries, queries, _allocate_aligned(TILE_QUERIES, TILE_ROWS)

    def _write_scaled(self, points: Floats, output: Floats) -> None:
        """Write `points` to `output` in the float32 tile layout of `gower`."""
        scaled_points = points - self.columns.low[:, None]
        scaled_points *= 2 / self.columns.span[:, None]
        output[self._slots] = scaled_points
        output[-1] = np.where(self.columns.nominal, 0, 0.5) @ scaled_points

    def _run_in_batches(self, process_batch: Callable[[slice], None], point_count: int) -> None:
        threads = (
            self.threads if point_count * self._row_count * self._width > MIN_PARALLEL_CELLS else 1
        )
        batch_size = min(QUERY_BATCH_SIZE, point_count // threads + 1)
        batches = [slice(start, start + batch_size) for start in range(0, point_count, batch_size)]
        list(map_in_threads(process_batch, batches, threads))


def _allocate_aligned(*shape: int) -> Floats:
    """Return a cache-line-aligned float32 array of zeros, for faster vector loads."""
    element_count = prod(shape)
    buffer = np.zeros(element_count + CACHE_LINE, np.float32)
    start = -buffer.ctypes.data % CACHE_LINE // buffer.itemsize
    return buffer[start : start + element_count].reshape(shape)

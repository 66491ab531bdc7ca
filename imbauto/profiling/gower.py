"""Numba kernels for nearest-neighbour and radius searches by Gower's distance.

Rows are prefiltered in tiles of `TILE_ROWS` in float32, which vectorises. The rows that pass are
measured again in float64, so results are exact. Distances are integer multiples of
``1 / DISTANCE_SCALE``, so that rounding error cannot break a tie.

In a tile, a row holds its numbers scaled to [0, 2], then its codes, each padded to a multiple of
`COLUMN_BATCH_SIZE`, then half the sum of those numbers. Since ``|a - b| = 2 max(a, b) - a - b``, a
column costs two instructions.
"""

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.jit import compile_finite_kernel

DISTANCE_SCALE = 1e12
TILE_ROWS = 256
TILE_QUERIES = 8
COLUMN_BATCH_SIZE = 4
SCREEN_BATCH_SIZE = 16
FLOAT32_ERROR = 1.2e-7


@compile_finite_kernel
def _screen_tile(
    tile: Floats, numeric_group_count: int, scaled_queries: Floats, first_query: int, sums: Floats
) -> None:
    """Fill `sums` with approximate distance sums from a batch of queries to the rows of `tile`.

    The entire batch uses a group of columns while it is in the processor's fastest cache.
    """
    sum_column, query_count = len(tile) - 1, min(TILE_QUERIES, len(scaled_queries) - first_query)
    for batch_index in range(query_count):
        query_value = scaled_queries[first_query + batch_index, sum_column]
        for tile_row in range(TILE_ROWS):
            sums[batch_index, tile_row] = -tile[sum_column, tile_row] - query_value
    for group in range(sum_column // COLUMN_BATCH_SIZE):
        column_index = group * COLUMN_BATCH_SIZE
        for batch_index in range(query_count):
            value_0, value_1 = (
                scaled_queries[first_query + batch_index, column_index],
                scaled_queries[first_query + batch_index, column_index + 1],
            )
            value_2, value_3 = (
                scaled_queries[first_query + batch_index, column_index + 2],
                scaled_queries[first_query + batch_index, column_index + 3],
            )
            if group < numeric_group_count:
                for tile_row in range(TILE_ROWS):
                    partial_sum = max(tile[column_index, tile_row], value_0) + max(
                        tile[column_index + 1, tile_row], value_1
                    )
                    sums[batch_index, tile_row] += partial_sum + (
                        max(tile[column_index + 2, tile_row], value_2)
                        + max(tile[column_index + 3, tile_row], value_3)
                    )
            else:
                for tile_row in range(TILE_ROWS):
                    partial_sum = np.float32(tile[column_index, tile_row] != value_0) + np.float32(
                        tile[column_index + 1, tile_row] != value_1
                    )
                    partial_sum += np.float32(
                        tile[column_index + 2, tile_row] != value_2
                    ) + np.float32(tile[column_index + 3, tile_row] != value_3)
                    sums[batch_index, tile_row] += partial_sum


@compile_finite_kernel
def _compute_distance(
    values: Floats, spans: Floats, row: int, queries: Floats, query: int
) -> float:
    """Return the exact distance in integer units. Each column contributes at most 1."""
    distance_sum = 0.0
    for column_index in range(len(spans)):
        distance_sum += min(
            abs(values[column_index, row] - queries[query, column_index]) / spans[column_index], 1.0
        )
    distance: float = np.rint(distance_sum / len(spans) * DISTANCE_SCALE)
    return distance


@compile_finite_kernel
def _compute_sum_bounds(
    distance: float, column_count: int, query_sum: float
) -> tuple[np.float32, np.float32]:
    """Return the bounds of the float32 sum of a row whose exact distance is `distance`."""
    distance_sum = distance / DISTANCE_SCALE * column_count
    relative_error = FLOAT32_ERROR * (column_count / COLUMN_BATCH_SIZE + 8)
    tolerance = relative_error * (2 * query_sum + distance_sum) + column_count / DISTANCE_SCALE
    return np.float32(distance_sum - tolerance), np.float32(distance_sum + tolerance)


@compile_finite_kernel
def _has_value_up_to(
    limit: np.float32, sums: Floats, batch_index: int, first_row: int, row_count: int
) -> bool:
    has_match = False
    for tile_row in range(row_count):
        has_match |= sums[batch_index, np.uintp(first_row + tile_row)] <= limit
    return has_match


@compile_finite_kernel
def find_nearest(
    tiles: Floats,
    numeric_group_count: int,
    values: Floats,
    spans: Floats,
    scaled_queries: Floats,
    queries: Floats,
    sums: Floats,
    tile_order: Ints,
    tags: Ints,
    query_tags: Ints,
    rows: Ints,
    distances: Floats,
) -> None:
    """Fill `rows` and `distances` with each query's nearest rows that have a different tag."""
    last_rank = rows.shape[1] - 1
    for tile in tile_order:
        tile_start = tile * TILE_ROWS
        for query in range(len(queries)):
            batch_index = query % TILE_QUERIES
            if batch_index == 0:
                _screen_tile(tiles[tile], numeric_group_count, scaled_queries, query, sums)
            if distances[query, last_rank] == 0 and rows[query, last_rank] < tile_start:
                continue
            limit = _compute_sum_bounds(
                distances[query, last_rank], len(spans), scaled_queries[query, -1]
            )[1]
            if not _has_value_up_to(limit, sums, batch_index, 0, TILE_ROWS):
                continue
            for block in range(TILE_ROWS // SCREEN_BATCH_SIZE):
                block_start = block * SCREEN_BATCH_SIZE
                if not _has_value_up_to(limit, sums, batch_index, block_start, SCREEN_BATCH_SIZE):
                    continue
                for tile_row in range(
                    block_start, min(block_start + SCREEN_BATCH_SIZE, len(tags) - tile_start)
                ):
                    row = tile_start + tile_row
                    if sums[batch_index, tile_row] <= limit and tags[row] != query_tags[query]:
                        distance = _compute_distance(values, spans, row, queries, query)
                        _insert_neighbour(row, distance, query, rows, distances)
                        limit = _compute_sum_bounds(
                            distances[query, last_rank], len(spans), scaled_queries[query, -1]
                        )[1]


@compile_finite_kernel
def _insert_neighbour(row: int, distance: float, query: int, rows: Ints, distances: Floats) -> None:
    """Insert `row` into the sorted neighbours of `query`, if it is nearer than the last one."""
    for rank in range(rows.shape[1] - 1, -1, -1):
        current_distance = distances[query, rank]
        if current_distance < distance or (
            current_distance == distance and rows[query, rank] < row
        ):
            break
        if rank + 1 < rows.shape[1]:
            distances[query, rank + 1], rows[query, rank + 1] = current_distance, rows[query, rank]
        distances[query, rank], rows[query, rank] = distance, row


@compile_finite_kernel
def find_within(
    tiles: Floats,
    numeric_group_count: int,
    values: Floats,
    spans: Floats,
    scaled_queries: Floats,
    queries: Floats,
    sums: Floats,
    radii: Floats,
    ties_before: Ints,
    counts: Ints,
    is_inside: Mask,
) -> None:
    """Count the rows within each query's radius. `is_inside` marks those of the last query."""
    for tile in range(len(tiles)):
        row_count = min(TILE_ROWS, values.shape[1] - tile * TILE_ROWS)
        for query in range(len(queries)):
            batch_index = query % TILE_QUERIES
            if batch_index == 0:
                _screen_tile(tiles[tile], numeric_group_count, scaled_queries, query, sums)
            lower_bound, upper_bound = _compute_sum_bounds(
                radii[query], len(spans), scaled_queries[query, -1]
            )
            inner_count = outer_count = 0
            for tile_row in range(row_count):
                inner_count += sums[batch_index, tile_row] < lower_bound
                outer_count += sums[batch_index, tile_row] <= upper_bound
            if outer_count > inner_count or (outer_count and query == len(queries) - 1):
                for tile_row in range(row_count):
                    row, is_within = (
                        tile * TILE_ROWS + tile_row,
                        sums[batch_index, tile_row] < lower_bound,
                    )
                    if lower_bound <= sums[batch_index, tile_row] <= upper_bound:
                        distance = _compute_distance(values, spans, row, queries, query)
                        is_within = distance < radii[query] + (row < ties_before[query])
                        inner_count += is_within
                    if query == len(queries) - 1:
                        is_inside[row] = is_within
            counts[query] += inner_count

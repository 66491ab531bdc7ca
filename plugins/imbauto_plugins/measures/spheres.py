"""T1: the number of hyperspheres that cover a class without containing another class."""

import heapq

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.profiling import Geometry, Measurement, Space
from imbauto_plugins.measures.estimates import estimate_from_subsample

# A row on a sphere's surface is not covered, regardless of rounding error.
SURFACE_TOLERANCE = 1e-10
# A greedy cover's radii are about this fraction of the nearest other-class distance.
RADIUS_FRACTION = 0.65


def compute_t1(geometry: Geometry) -> Measurement:
    return estimate_from_subsample(geometry, _select_centres, _estimate_sphere_fraction)


def _estimate_sphere_fraction(geometry: Geometry) -> Floats:
    """Estimate the spheres per row from each row's neighbour count within its radius."""
    is_close = geometry.neighbours.distances < geometry.enemies.distances[:, None] * RADIUS_FRACTION
    fractions: Floats = np.where(is_close[:, -1], 0, 1 / (1 + is_close.sum(axis=1)))
    return fractions


def _compute_radii(geometry: Geometry) -> Floats:
    other_class_rows, distances = geometry.enemies
    radii = np.where(
        other_class_rows[other_class_rows] == np.arange(len(other_class_rows)),
        distances / 2,
        np.nan,
    )
    pending_indices = np.flatnonzero(np.isnan(radii))
    while len(pending_indices):
        radii[pending_indices] = (
            distances[pending_indices] - radii[other_class_rows[pending_indices]]
        )
        pending_indices = pending_indices[np.isnan(radii[pending_indices])]
    return radii


def _select_centres(geometry: Geometry) -> Mask:
    radii = _compute_radii(geometry) - SURFACE_TOLERANCE
    is_selected = np.zeros(len(radii), bool)
    for rows in geometry.members:
        is_selected[rows] = _cover_greedily(geometry, rows, radii[rows])
    return is_selected


def _cover_greedily(geometry: Geometry, rows: Ints, radii: Floats) -> Mask:
    """Return a mask of the sphere centres that a greedy set cover of `rows` selects.

    A sphere's count can only decrease, so it is recomputed only at the head of the queue
    (Minoux 1978). A sphere whose radius is within the known neighbours needs no search.
    """
    space = Space(geometry.columns.take(rows), geometry.threads)
    points = space.columns.values
    is_covered = geometry.neighbours.distances[rows] < radii[:, None]
    neighbours = np.searchsorted(rows, geometry.neighbours.rows[rows])
    counts, needs_search = 1 + is_covered.sum(axis=1), is_covered[:, -1]
    counts[needs_search] = space.count_within(points[:, needs_search], radii[needs_search])

    is_remaining, is_selected = np.ones(len(rows), bool), np.zeros(len(rows), bool)
    queue = sorted((-int(counts[centre]), centre) for centre in np.flatnonzero(counts > 1).tolist())
    while queue:
        priority, centre = heapq.heappop(queue)
        if not is_remaining[centre]:
            continue
        if needs_search[centre]:
            covered_rows = np.flatnonzero(space.within(points[:, centre], radii[centre]))
        else:
            covered_rows = np.append(neighbours[centre, is_covered[centre]], centre)
        covered_count = int(np.count_nonzero(is_remaining[covered_rows]))
        if covered_count == -priority:
            is_remaining[covered_rows], is_selected[centre] = False, True
        elif covered_count > 1:
            heapq.heappush(queue, (-covered_count, centre))
    return is_selected | is_remaining

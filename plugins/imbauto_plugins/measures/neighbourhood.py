"""N1 to N4: class overlap among nearest neighbours."""

import numpy as np

from imbauto.arrays import Floats, Mask
from imbauto.profiling import Geometry, Measurement, Space
from imbauto_plugins.measures.estimates import estimate_draw_fraction, estimate_from_subsample

PREFILTER_STRIDE = 5


def compute_n1(geometry: Geometry) -> Measurement:
    return estimate_from_subsample(geometry, _find_border_rows, _estimate_border)


def _find_border_rows(geometry: Geometry) -> Mask:
    edges = geometry.spanning_tree
    is_on_border = np.zeros(len(geometry.y), bool)
    is_on_border[edges[geometry.y[edges[:, 0]] != geometry.y[edges[:, 1]]]] = True
    return is_on_border


def _estimate_border(geometry: Geometry) -> Floats:
    """Approximate the spanning tree by the edges to each row's nearest neighbours."""
    is_other_class = geometry.hostile[:, :4]
    probabilities = np.array([1, 0.45, 0.2, 0.1])[: is_other_class.shape[1]]
    return np.asarray(1 - np.prod(1 - is_other_class * probabilities, axis=1))


def compute_n2(geometry: Geometry) -> Measurement:
    has_same_class = geometry.friends.rows >= 0
    same_distances = geometry.friends.distances * has_same_class
    other_distances = geometry.enemies.distances * has_same_class
    intra_distance, inter_distance = geometry.mean(same_distances), geometry.mean(other_distances)
    total_distances = np.append(
        intra_distance.per_class + inter_distance.per_class,
        intra_distance.overall + inter_distance.overall,
    )
    is_separated = np.append(inter_distance.per_class, inter_distance.overall) > 0
    total_distances = np.where(is_separated, total_distances, 1)
    ratios = np.where(
        is_separated,
        np.append(intra_distance.per_class, intra_distance.overall) / total_distances,
        1,
    )

    # The error of a ratio comes from each row's influence on it (the delta method).
    y, distance_sums = geometry.y[geometry.asked], same_distances + other_distances
    class_influence = geometry.mean(
        (same_distances - ratios[y] * distance_sums) / total_distances[y]
    )
    overall_influence = geometry.mean(
        (same_distances - ratios[-1] * distance_sums) / total_distances[-1]
    )
    return Measurement(
        ratios[:-1], ratios[-1], class_influence.per_class_error, overall_influence.overall_error
    )


def compute_n3(geometry: Geometry) -> Measurement:
    return geometry.mean(geometry.hostile[:, 0])


def compute_n4(geometry: Geometry) -> Measurement:
    error_masks = [
        _find_misclassified(geometry, class_index) for class_index in range(len(geometry.counts))
    ]
    return geometry.weighted(*estimate_draw_fraction(error_masks))


def _find_misclassified(geometry: Geometry, class_index: int) -> Mask:
    """Return a mask of a class's synthetic points whose nearest row has a different class.

    For a dominant class, a subset of its rows is searched first: if one of them is nearer than
    every other-class row, the point is classified correctly without a full search.
    """
    class_rows = geometry.members[class_index]
    other_class_rows = np.flatnonzero(geometry.y != class_index)
    subset = np.sort(np.append(other_class_rows, class_rows[::PREFILTER_STRIDE]))
    is_dominant = geometry.limits is None and len(class_rows) > PREFILTER_STRIDE * len(
        other_class_rows
    )
    prefilter = Space(geometry.columns.take(subset), geometry.threads) if is_dominant else None
    error_masks = []
    for points in geometry.synthetic(class_index):
        is_misclassified = np.ones(points.shape[1], bool)
        if prefilter:
            is_misclassified = (
                geometry.y[subset[prefilter.nearest(points).rows[:, 0]]] != class_index
            )
        is_misclassified[is_misclassified] = (
            geometry.y[geometry.space.nearest(points[:, is_misclassified]).rows[:, 0]]
            != class_index
        )
        error_masks.append(is_misclassified)
    return np.concatenate(error_masks)

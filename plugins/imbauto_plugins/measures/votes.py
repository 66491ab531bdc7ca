"""Measures from the votes of a row's neighbours.

CM is from Anwar, Jones and Ganesh (2014), wCM and dwCM from Singh, Gosain and Saha (2020), and
BI3 from Lu, Cheung and Tang (2019).
"""

import numpy as np

from imbauto.arrays import Floats
from imbauto.profiling import Z_SCORE_95, Geometry, Measurement

CM_NEIGHBOUR_COUNT = 3
BI3_NEIGHBOUR_COUNT = 5
# When sampling, an isolated row's rank costs a second search, so limit their count.
MAX_SAMPLED_RANKS = 300


def compute_cm(geometry: Geometry) -> Measurement:
    return _measure_outvoted(
        geometry, np.ones_like(geometry.neighbours.distances[:, :CM_NEIGHBOUR_COUNT])
    )


def compute_wcm(geometry: Geometry) -> Measurement:
    return _measure_outvoted(geometry, _compute_closeness(geometry.neighbours.distances))


def compute_dwcm(geometry: Geometry) -> Measurement:
    distances = geometry.neighbours.distances
    min_distances, max_distances = distances[:, :1], distances[:, -1:]
    return _measure_outvoted(
        geometry,
        _compute_closeness(distances)
        * _compute_ratio(max_distances + min_distances, max_distances + distances),
    )


def _compute_closeness(distances: Floats) -> Floats:
    min_distances, max_distances = distances[:, :1], distances[:, -1:]
    return _compute_ratio(max_distances - distances, max_distances - min_distances)


def _compute_ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Return `numerator / denominator`, or 1 where `denominator` is 0."""
    ones = np.ones(np.broadcast_shapes(numerator.shape, denominator.shape))
    ratio: Floats = np.divide(numerator, denominator, out=ones, where=denominator > 0)
    return ratio


def _measure_outvoted(geometry: Geometry, weights: Floats) -> Measurement:
    other_class_fraction = (weights * geometry.hostile[:, : weights.shape[1]]).sum(
        axis=1
    ) / weights.sum(axis=1)
    return geometry.mean(other_class_fraction > 0.5 + 1e-9)


def compute_bi3(geometry: Geometry) -> Measurement:
    """Return the mean gain in a row's class probability if the classes were balanced."""
    counts, query_rows = geometry.counts, geometry.asked
    is_same_class = ~geometry.hostile
    fractions = is_same_class[:, :BI3_NEIGHBOUR_COUNT].mean(axis=1)
    needs_rank = (fractions == 0) & is_same_class.any(axis=1)
    fractions[needs_rank] = 1 / (1 + is_same_class[needs_rank].argmax(axis=1))

    per_class, errors = np.full((2, len(counts)), np.nan)
    for class_index in np.argsort(counts, kind="stable")[:-1]:
        class_rows = np.flatnonzero(geometry.y[query_rows] == class_index)
        isolated_indices = (
            class_rows[fractions[class_rows] == 0] if counts[class_index] > 1 else class_rows[:0]
        )
        ranked_indices = isolated_indices
        if len(query_rows) < len(geometry.y):
            ranked_indices = np.random.default_rng(geometry.seed).permutation(isolated_indices)[
                :MAX_SAMPLED_RANKS
            ]
        if len(isolated_indices):
            same_class_rows = geometry.friends.rows[ranked_indices]
            distances = geometry.friends.distances[ranked_indices]
            points = geometry.columns.values[:, query_rows[ranked_indices]]
            # The count includes the row itself, so it equals the same-class neighbour's rank.
            ranks = geometry.space.count_within(points, distances, ties_before=same_class_rows)
            fractions[isolated_indices] = np.resize(1 / ranks, len(isolated_indices))
        probabilities, odds = (
            fractions[class_rows],
            (counts.sum() - counts[class_index]) / counts[class_index],
        )
        gains = odds * probabilities / (1 - probabilities + odds * probabilities) - probabilities
        effective_count = len(class_rows) * (len(ranked_indices) + 1) / (len(isolated_indices) + 1)
        per_class[class_index] = gains.mean()
        errors[class_index] = (
            Z_SCORE_95
            * gains.std()
            * np.sqrt(max(1 / effective_count - 1 / counts[class_index], 0))
        )
    return Measurement(per_class, per_class_error=errors)

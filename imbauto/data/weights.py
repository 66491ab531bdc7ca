"""Normalize `sample_weight`, and detect weights that only rebalance the classes."""

import numpy as np

from imbauto.arrays import Floats, Ints

# Weights in this range keep their unit, so that frequency weights still count rows.
MIN_MEAN_WEIGHT, MAX_MEAN_WEIGHT = 1e-3, 1e6
# Covers weights that were rounded in a file.
RELATIVE_TOLERANCE = 1e-3


def normalize_weights(weights: Floats) -> Floats:
    """Rescale weights of an extreme magnitude to a mean of 1, so that squares stay finite."""
    relative_weights = weights / weights.max()
    if MIN_MEAN_WEIGHT <= relative_weights.mean() * weights.max() <= MAX_MEAN_WEIGHT:
        return weights
    return np.asarray(relative_weights / relative_weights.mean())


def find_rebalancing_factors(weights: Floats, y: Ints) -> Floats | None:
    """Return the factor of each class if `weights` rebalance the classes, and otherwise None.

    Weights rebalance if they are constant within each class and reduce the imbalance, or if they
    equalize the totals of unequal classes. Sampling weights that restore a population's imbalance
    do neither. ``weights / factors[y]`` are the weights without the rebalancing.
    """
    weights = weights / weights.max()
    counts, class_totals = np.bincount(y), np.bincount(y, weights)
    is_present = counts > 0
    if not class_totals[is_present].all():
        return None
    factors = np.divide(class_totals, counts, out=np.ones(len(counts)), where=is_present)
    counts, class_totals = counts[is_present], class_totals[is_present]
    is_constant = np.allclose(weights, factors[y], rtol=RELATIVE_TOLERANCE, atol=0)
    is_equalized = np.allclose(class_totals, class_totals[0], rtol=RELATIVE_TOLERANCE, atol=0)
    reduces_imbalance = _compute_entropy(class_totals) > _compute_entropy(counts) + 1e-6
    if reduces_imbalance and (is_constant or is_equalized):
        return np.asarray(factors / factors[y].mean())
    return None


def is_compensating(weights: Floats, y: Ints, oversampling_factors: Floats) -> bool:
    """Test whether `weights` already divide each class by its oversampling factor."""
    log_means = np.log((np.bincount(y, weights) / np.bincount(y)).clip(1e-300))
    return bool(np.ptp(log_means + np.log(oversampling_factors)) < np.ptp(log_means) / 4)


def _compute_entropy(class_totals: Floats | Ints) -> float:
    proportions = class_totals / class_totals.sum()
    return float(-proportions @ np.log(proportions))

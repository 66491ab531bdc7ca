"""Weighted statistics of a category's levels, for the encoder and for plugins."""

__lazy_modules__ = ["scipy.special"]

import numpy as np
from scipy.special import logit

from imbauto.arrays import Floats, Ints, Mask


def within_class(weights: Floats | None, y: Ints) -> Floats:
    """Rescale `weights` to a mean of 1 per class, so that a level's total does not leak `y`."""
    if weights is None:
        return np.ones(len(y))
    return np.asarray(weights / _compute_mean_weights(np.bincount(y, weights), np.bincount(y))[y])


def held_out(
    codes: Ints, fold_indices: Ints, weights: Floats, is_positive: Mask
) -> tuple[Floats, Floats, Floats]:
    """Return the out-of-fold total, positive and mean weight of each row's level."""
    totals, positive_totals, row_counts = (
        _sum_other_folds(codes, fold_indices, values)
        for values in (weights, weights * is_positive, np.ones(len(codes)))
    )
    return totals, positive_totals, _compute_mean_weights(totals, row_counts)


def relative_odds(
    totals: Floats, positive_totals: Floats, overall: float | Floats, prior_rare_rows: float
) -> Floats:
    """Return each level's smoothed log-odds minus that of `overall`, the positive fraction."""
    prior_weight = prior_rare_rows / np.minimum(overall, 1 - overall)
    rates = (positive_totals + prior_weight * overall) / (totals + prior_weight)
    return np.asarray(logit(rates) - logit(overall))


def _sum_other_folds(codes: Ints, fold_indices: Ints, weights: Floats) -> Floats:
    """For each row, sum the `weights` of the rows with the same code in the other folds."""
    fold_count = fold_indices.max() + 1
    totals = np.bincount(codes * fold_count + fold_indices, weights, (codes.max() + 1) * fold_count)
    fold_totals = totals.reshape(-1, fold_count)
    return np.asarray(fold_totals.sum(axis=1)[codes] - fold_totals[codes, fold_indices])


def _compute_mean_weights(totals: Floats | Ints, row_counts: Floats | Ints) -> Floats:
    """Return ``totals / row_counts``, or 1 where the total is 0."""
    return np.asarray(np.divide(totals, row_counts, out=np.ones(len(row_counts)), where=totals > 0))

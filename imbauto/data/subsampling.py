"""Subsample a quota of rows per class, in a fixed order or by a pilot model's residuals."""

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints

# Keeps the sampling probability positive for rows that the pilot model predicts exactly.
MIN_RESIDUAL = 0.02


def take_class_quotas(order: Ints, y: Ints, quotas: Ints) -> Ints:
    """Return the first `quotas[label]` rows of each class in `order`, keeping that order."""
    labels = y[order].astype(np.min_scalar_type(len(quotas)))
    counts = np.bincount(labels, minlength=len(quotas))
    class_indices = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
    selected_indices = [
        indices[:quota] for indices, quota in zip(class_indices, quotas, strict=True)
    ]
    return order[np.sort(np.concatenate(selected_indices))]


def sample_by_residual(
    y: Ints, quotas: Ints, probabilities: Floats, weights: Floats, seed: int
) -> tuple[Ints, Floats]:
    """Return each class's quota of rows, sorted, and weights that preserve the class totals.

    `probabilities` holds the pilot model's probability of each row's true class. This is local
    case-control sampling (Fithian and Hastie 2014) by priority sampling (Duffield et al. 2007):
    a weighted sum over the sample estimates the sum over all rows.
    """
    residuals = 1 - probabilities + MIN_RESIDUAL
    priorities = residuals * weights / (1 - np.random.default_rng(seed).random(len(y)))
    is_sampled, new_weights = np.zeros(len(y), bool), weights.copy()
    for label, quota in enumerate(quotas):
        rows = np.flatnonzero(y == label)
        if quota < len(rows):
            total_weight = weights[rows].sum()
            rows, rejected_rows = np.split(rows[np.argpartition(-priorities[rows], quota)], [quota])
            adjusted_weights = np.maximum(
                weights[rows], priorities[rejected_rows[0]] / residuals[rows]
            )
            new_weights[rows] = (
                adjusted_weights * total_weight / adjusted_weights.sum().clip(1e-300)
            )
        is_sampled[rows] = True
    return np.flatnonzero(is_sampled), new_weights[is_sampled]


def sample_indices(indices: Ints, max_count: int, rng: np.random.Generator) -> Ints:
    """Return at most `max_count` of `indices`, in random order."""
    return rng.choice(indices, min(max_count, len(indices)), replace=False)


def rank_columns(X: Floats) -> Floats:
    """Return each value's quantile in its column. A missing value gets 0.5."""
    return np.asarray(pd.DataFrame(X).rank(pct=True).fillna(0.5))

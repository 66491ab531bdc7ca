"""Calibration and discrimination statistics for the positive class against the rest."""

__lazy_modules__ = ["scipy.optimize", "scipy.special"]

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from imbauto.arrays import Floats
from imbauto.evaluation.curves import ScoreDistribution, find_quantile_indices

TARGET_RECALLS = 0.8, 0.9, 0.95
BAND_COUNT = 10
# A threshold is rounded down before it is scored, so that the printed value gives the same scores.
THRESHOLD_ROUNDING = Context(prec=4, rounding=ROUND_FLOOR)


@dataclass(frozen=True)
class OperatingPoint:
    """The scores at the highest `threshold` whose recall is at least `target_recall`."""

    target_recall: float
    threshold: float
    recall: float
    precision: float
    flagged: float


@dataclass(frozen=True)
class ScoreBand:
    """The weighted counts of rows and positive rows in one range of probabilities."""

    min_probability: float
    max_probability: float
    mean_probability: float
    rows: float
    positives: float


@dataclass(frozen=True)
class Diagnostics:
    """Calibration and discrimination statistics, operating points and score bands.

    Attributes
    ----------
    statistics : dict of str to float
        ``brier``, ``calibration_slope``, ``observed_over_expected``, ``gini`` and ``ks``.
    score_bands : tuple of ScoreBand
        Deciles of the rows, highest probability first. Tied rows share a band.
    """

    statistics: dict[str, float]
    operating_points: tuple[OperatingPoint, ...]
    score_bands: tuple[ScoreBand, ...]


def compute_diagnostics(distribution: ScoreDistribution) -> Diagnostics | None:
    """Compute the diagnostics, or None unless `distribution` has positive and other rows."""
    scores, weights, positives = distribution
    negatives = weights - positives
    if not (positives.any() and negatives.any()):
        return None
    recall = positives.cumsum() / positives.sum()
    false_positive_rate = negatives.cumsum() / negatives.sum()
    statistics = {
        "brier": (positives @ (1 - scores) ** 2 + negatives @ scores**2) / weights.sum(),
        "calibration_slope": _fit_calibration_slope(scores, positives, negatives),
        "observed_over_expected": positives.sum() / max(float(weights @ scores), 1e-300),
        "gini": 2 * np.trapezoid(np.r_[0, recall], np.r_[0, false_positive_rate]) - 1,
        "ks": np.abs(recall - false_positive_rate).max(),
    }
    return Diagnostics(
        {name: float(value) for name, value in statistics.items()},
        tuple(_find_operating_point(distribution, recall, target) for target in TARGET_RECALLS),
        _split_score_bands(distribution),
    )


def _fit_calibration_slope(scores: Floats, positives: Floats, negatives: Floats) -> float:
    """Regress the labels on the log-odds (Cox 1958). The slope is NaN for separable classes."""
    log_odds = logit(scores.clip(1e-12, 1 - 1e-12))
    positive_log_odds, negative_log_odds = log_odds[positives > 0], log_odds[negatives > 0]
    if (
        positive_log_odds.min() >= negative_log_odds.max()
        or negative_log_odds.min() >= positive_log_odds.max()
    ):
        return math.nan
    # Merging nearly equal scores makes the optimizer's time independent of the row count.
    scale = float(log_odds.std())
    standard_scores, cells = np.unique(
        ((log_odds - log_odds.mean()) / scale).round(3), return_inverse=True
    )
    successes = np.bincount(cells, positives) / positives.sum()
    trials = np.bincount(cells, positives + negatives) / positives.sum()

    def compute_loss(coefficients: Floats) -> tuple[float, Floats]:
        margins = coefficients[0] * standard_scores + coefficients[1]
        residuals = trials * expit(margins) - successes
        loss = trials @ np.logaddexp(0, margins) - successes @ margins
        return float(loss), np.array([residuals @ standard_scores, residuals.sum()])

    return float(minimize(compute_loss, np.array([scale, log_odds.mean()]), jac=True).x[0] / scale)


def _find_operating_point(
    distribution: ScoreDistribution, recall: Floats, target_recall: float
) -> OperatingPoint:
    scores, weights, positives = distribution
    score = float(scores[recall.searchsorted(target_recall - 1e-9)])
    threshold = float(THRESHOLD_ROUNDING.create_decimal(repr(score)))
    is_flagged = scores >= threshold
    true_positives = float(positives[is_flagged].sum())
    flagged_weight = float(weights[is_flagged].sum())
    return OperatingPoint(
        target_recall,
        threshold,
        recall=true_positives / float(positives.sum()),
        precision=true_positives / flagged_weight,
        flagged=flagged_weight / float(weights.sum()),
    )


def _split_score_bands(distribution: ScoreDistribution) -> tuple[ScoreBand, ...]:
    scores, weights, positives = distribution
    ends = np.array(find_quantile_indices(weights.cumsum() / weights.sum() + 1e-12, BAND_COUNT))
    starts = np.r_[0, ends[:-1] + 1]
    expected_counts, row_counts, observed_counts = np.add.reduceat(
        [weights * scores, weights, positives], starts, 1
    )
    bands = np.column_stack(
        [scores[ends], scores[starts], expected_counts / row_counts, row_counts, observed_counts]
    )
    return tuple(ScoreBand(*band) for band in bands.tolist())

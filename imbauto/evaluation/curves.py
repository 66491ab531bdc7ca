"""Compute the points of the precision-recall, threshold and calibration curves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imbauto.arrays import Floats
from imbauto.evaluation.estimates import Predictions

CURVE_POINT_COUNT = 120
MAX_BIN_COUNT = 10
POSITIVES_PER_BIN = 8


@dataclass(frozen=True)
class Curves:
    """Curve points for the positive class against the rest.

    Attributes
    ----------
    thresholds : tuple of float
        Descending. `recall`, `precision`, `specificity` and `flagged` have a value for each.
    stated, observed : tuple of float
        For bins of rows by probability: their mean probability, and their fraction of positives.
    """

    thresholds: tuple[float, ...]
    recall: tuple[float, ...]
    precision: tuple[float, ...]
    specificity: tuple[float, ...]
    flagged: tuple[float, ...]
    stated: tuple[float, ...]
    observed: tuple[float, ...]


class ScoreDistribution(NamedTuple):
    """The distinct probabilities, descending, with the weight of all and of positive rows."""

    scores: Floats
    weights: Floats
    positives: Floats


def compute_score_distribution(predictions: Predictions) -> ScoreDistribution:
    is_weighted = predictions.weights > 0
    scores = predictions.probabilities[is_weighted, predictions.positive]
    negated_scores, ranks = np.unique(-scores, return_inverse=True)
    weights, y = predictions.weights[is_weighted], predictions.y[is_weighted]
    totals = (np.bincount(ranks, weights * mask) for mask in (True, y == predictions.positive))
    return ScoreDistribution(-negated_scores, *totals)


@np.errstate(invalid="ignore", divide="ignore")
def compute_curves(distribution: ScoreDistribution, positive_count: int) -> Curves:
    scores, weights, positive_weights = distribution
    flagged_weights, true_positives = weights.cumsum(), positive_weights.cumsum()
    false_positives = flagged_weights - true_positives
    expected_positives = (scores * weights).cumsum()

    # Even steps in both rows and positives, so that neither end of a curve is coarse.
    fractions = (
        flagged_weights / flagged_weights[-1] + np.nan_to_num(true_positives / true_positives[-1])
    ) / 2
    point_indices = find_quantile_indices(fractions, CURVE_POINT_COUNT)
    bin_count = int(np.clip(positive_count // POSITIVES_PER_BIN, 2, MAX_BIN_COUNT))
    bin_fractions = (
        flagged_weights / flagged_weights[-1] + expected_positives / expected_positives[-1]
    ) / 2
    bin_ends = find_quantile_indices(bin_fractions, bin_count)
    bin_weights = np.diff(flagged_weights[bin_ends], prepend=0)
    series = (
        scores[point_indices],
        true_positives[point_indices] / true_positives[-1],
        true_positives[point_indices] / flagged_weights[point_indices],
        1 - false_positives[point_indices] / false_positives[-1],
        flagged_weights[point_indices] / flagged_weights[-1],
        np.diff(expected_positives[bin_ends], prepend=0) / bin_weights,
        np.diff(true_positives[bin_ends], prepend=0) / bin_weights,
    )
    return Curves(*(tuple(negated_scores.tolist()) for negated_scores in series))


def find_quantile_indices(fractions: Floats, quantile_count: int) -> list[int]:
    indices = np.searchsorted(fractions, np.linspace(0, 1, quantile_count + 1)[1:])
    return list(np.unique(indices.clip(max=len(fractions) - 1)))

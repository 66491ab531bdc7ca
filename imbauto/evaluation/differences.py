"""Paired differences between a model and a baseline on the same rows."""

from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Floats, Mask
from imbauto.evaluation.estimates import Estimate, Predictions
from imbauto.evaluation.metrics import LOWER_IS_BETTER, compute_decision_metrics, sum_by_rank
from imbauto.evaluation.weighted_sums import WeightedSums

EQUAL_FLAG_METRICS = ("recall", "precision", "f1")


@dataclass(frozen=True)
class PairedScore:
    """The model's and the baseline's value of a metric. `difference` > 0 favours the model."""

    model: float
    baseline: float
    difference: Estimate


@dataclass(frozen=True)
class BaselineComparison:
    """The paired metrics of a model and a baseline on the same rows.

    Attributes
    ----------
    kind : {"model", "score", "rule"}
        A score has no threshold, so only its ranking is in `scores`.
    scores : dict of PairedScore
        The metrics when the model and the baseline each use their own threshold.
    equal_flag_scores : dict of PairedScore
        The metrics when both flag their top `equal_flagged` fraction of the rows. That is the
        fraction that a rule flags, and otherwise the model's own.
    """

    name: str
    kind: str
    rows: int
    scores: dict[str, PairedScore]
    equal_flag_scores: dict[str, PairedScore]
    equal_flagged: float


def compare_scores(
    model: Predictions, baseline: Predictions, excluded_metrics: tuple[str, ...]
) -> dict[str, PairedScore]:
    model_values, baseline_values = model.compute_metrics(), baseline.compute_metrics()
    scores = {}
    for name, raw_difference in model.compute_differences(baseline).items():
        if name not in ("flagged", *excluded_metrics):
            negated_difference = Estimate(
                0.0 - raw_difference.value, 0.0 - raw_difference.high, 0.0 - raw_difference.low
            )
            difference = negated_difference if name in LOWER_IS_BETTER else raw_difference
            scores[name] = PairedScore(model_values[name], baseline_values[name], difference)
    return scores


def compare_at_equal_flags(
    model: Predictions, model_scores: Floats, baseline_scores: Floats, is_flagged: Mask
) -> dict[str, PairedScore]:
    """Return paired metrics when both scores flag the same total weight as `is_flagged`."""
    is_positive = model.y == model.positive

    def score_ranking(scores: Floats, sums: WeightedSums) -> dict[str, Floats]:
        flag_totals = sums.sum_by_cell(is_flagged.astype(np.intp), 2)[:, 1]
        negatives, positives = sum_by_rank(is_positive, scores, sums)
        rank_weights = negatives + positives
        # Tied rows at the cutoff are flagged in proportion, as by a random tie-break.
        remaining_flags = flag_totals[:, None] - rank_weights.cumsum(axis=1)
        fractions = (remaining_flags / rank_weights.clip(1e-300) + 1).clip(0, 1)
        cells = [
            (counts * class_fractions).sum(axis=1)
            for counts in (negatives, positives)
            for class_fractions in (1 - fractions, fractions)
        ]
        return compute_decision_metrics(np.column_stack(cells).reshape(-1, 2, 2), positive=1)

    resamples, t_score, _ = model.plan_bootstrap()
    with np.errstate(over="ignore"):
        values, baseline_values, model_resamples, baseline_resamples = (
            score_ranking(scores, sums)
            for sums in (WeightedSums(model.weights), resamples)
            for scores in (model_scores, baseline_scores)
        )
    comparison = {}
    for name in EQUAL_FLAG_METRICS:
        value, baseline_value = float(values[name][0]), float(baseline_values[name][0])
        resampled_differences = model_resamples[name] - baseline_resamples[name]
        difference = Estimate.from_resamples(value - baseline_value, resampled_differences, t_score)
        comparison[name] = PairedScore(value, baseline_value, difference)
    return comparison

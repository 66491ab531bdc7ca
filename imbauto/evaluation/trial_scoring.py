"""Compute a trial's metrics, both uncalibrated and after calibration and threshold tuning."""

from dataclasses import replace

import numpy as np

from imbauto.arrays import Floats
from imbauto.evaluation.calibration import fit_platt_scaling, to_margins
from imbauto.evaluation.estimates import Predictions
from imbauto.evaluation.folds import Folds
from imbauto.evaluation.metrics import compute_score_metrics, score_decisions
from imbauto.evaluation.rules import choose_metric_rules
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.trial import FoldResults, Trial
from imbauto.evaluation.weighted_sums import WeightedSums

type Metrics = dict[str, float]


def score_trial(
    trial: Trial, results: FoldResults, folds: Folds, targets: OutOfFoldTargets
) -> tuple[Trial, Floats | None]:
    """Return `trial` with its metrics, and its out-of-fold margins if its status is done."""
    if trial.status != "done":
        return trial, None
    untuned_scores, tuned_scores, margins = score_results(results, folds, targets)
    metrics = tuned_scores | {f"own_{name}": untuned_scores[name] for name in tuned_scores}
    return replace(trial, metrics=metrics), margins


def score_results(
    results: FoldResults, folds: Folds, targets: OutOfFoldTargets
) -> tuple[Metrics, Metrics, Floats]:
    """Return the uncalibrated metrics, the tuned metrics and each validated row's margins."""
    probabilities = np.concatenate([result.probabilities for result in results])
    predicted_labels = np.concatenate([result.predicted for result in results])
    stacked_targets = targets.take(np.searchsorted(folds.validated_rows, folds.stacked_rows))
    untuned_predictions = Predictions(
        stacked_targets.y,
        predicted_labels,
        probabilities,
        stacked_targets.positive,
        stacked_targets.weights,
    )
    margins = folds.average_repeats(to_margins(probabilities))
    tuned_scores = _compute_tuned_metrics(margins, targets)
    return untuned_predictions.compute_metrics(), tuned_scores, margins.astype(np.float32)


def _compute_tuned_metrics(margins: Floats, targets: OutOfFoldTargets) -> Metrics:
    calibrated_probabilities = fit_platt_scaling(margins, targets).predict_proba(margins)
    sums, y, positive = WeightedSums(targets.weights), targets.y, targets.positive
    metrics = compute_score_metrics(y, calibrated_probabilities, positive, sums)
    for name, rule in choose_metric_rules(calibrated_probabilities, targets).items():
        predicted_labels = rule.apply(calibrated_probabilities)
        metrics[name] = score_decisions(y, predicted_labels, targets.class_count, positive, sums)[
            name
        ]
    return {name: float(values[0]) for name, values in metrics.items()}

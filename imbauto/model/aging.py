"""Measure average precision as a function of the time since training."""

from dataclasses import replace
from functools import partial

import numpy as np

from imbauto.data.events.time_axis import format_duration
from imbauto.evaluation.calibration import to_probabilities
from imbauto.evaluation.estimates import Predictions
from imbauto.evaluation.folds import Fold
from imbauto.evaluation.period_score import PeriodScore
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.model.ensemble import Ensemble
from imbauto.pipelines.candidate import Candidate
from imbauto.search.fold_fitting import fit_fold
from imbauto.search.scheduler import Study


def score_later_periods(
    study: Study, targets: OutOfFoldTargets, ensemble: Ensemble
) -> tuple[PeriodScore, ...]:
    """Refit the top-weighted member on the first fold, and score it on each test period."""
    task, folds = study.task, study.folds
    train_rows, rows = folds.folds[0].train, folds.validated_rows
    if task.times is None or task.times[train_rows].max() >= task.times[rows].min():
        return ()
    elapsed_times = task.times[rows] - task.times[train_rows].max()
    member = max(ensemble.members, key=lambda member: member.weight)
    first_fold = replace(folds, folds=(Fold(train_rows, rows),))
    estimator = study.build_estimators(Candidate.parse(member.name))[-1]
    probabilities = fit_fold((task, first_fold), estimator, 0, True).probabilities
    retrained_probabilities = to_probabilities(member.validation_margins)
    is_scored = targets.weights > 0
    if task.groups is not None:
        is_scored &= ~np.isin(task.groups[rows], task.groups[train_rows])
    format_elapsed = partial(format_duration, has_dates=task.has_dates)
    scores = []
    for fold in folds.folds:
        indices = np.flatnonzero(np.isin(rows, fold.test) & is_scored)
        period_targets = targets.take(indices)
        if period_targets.is_positive.all() or not period_targets.is_positive.any():
            continue
        predictions = Predictions(
            period_targets.y,
            None,
            probabilities[indices],
            task.positive,
            period_targets.weights,
            period_targets.groups,
        )
        retrained_predictions = replace(predictions, probabilities=retrained_probabilities[indices])
        start, end = float(elapsed_times[indices].min()), float(elapsed_times[indices].max())
        scores.append(
            PeriodScore(
                start,
                end,
                f"{format_elapsed(start)} to {format_elapsed(end)}",
                predictions.compute_estimates()["average_precision"],
                retrained_predictions.compute_metrics()["average_precision"],
            )
        )
    return tuple(scores)

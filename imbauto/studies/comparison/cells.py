"""A cell: one candidate's scores on one dataset, or the reason why it has none."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.evaluation.calibration import fit_platt_scaling, to_margins
from imbauto.evaluation.estimates import Predictions
from imbauto.evaluation.rules import choose_metric_rules
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.trial import FoldResults, Trial
from imbauto.evaluation.trial_scoring import Metrics, score_results
from imbauto.search.scheduler import Study


@dataclass(frozen=True)
class Cell:
    """One candidate's result on one dataset. Unless `status` is "done", it has no metrics.

    Attributes
    ----------
    status : {"done", "skipped", "failed", "stopped"}
    own : dict
        Uncalibrated, with the pipeline's `predict`, over all out-of-fold predictions.
    tuned : dict
        After calibration, and with a rule tuned for each metric, as `fit` scores a trial.
    own_by_fold, tuned_by_fold : tuple of dict
        The same for each fold's test rows.
    """

    dataset: str
    candidate: str
    status: str
    reason: str = ""
    seconds: float = 0.0
    own: Metrics = field(default_factory=dict)
    tuned: Metrics = field(default_factory=dict)
    own_by_fold: tuple[Metrics, ...] = ()
    tuned_by_fold: tuple[Metrics, ...] = ()


def make_cell(dataset: str, trial: Trial, results: FoldResults, study: Study) -> Cell:
    base_fields = dataset, trial.name, trial.status, trial.reason, trial.seconds
    if trial.status != "done":
        return Cell(*base_fields)

    targets = OutOfFoldTargets.from_folds(study.task, study.folds)
    uncalibrated_scores, tuned_scores, margins = score_results(results, study.folds, targets)
    # All folds use one calibration and rule, since each has too few minority rows to tune on.
    calibration = fit_platt_scaling(margins, targets)
    rules = choose_metric_rules(calibration.predict_proba(margins), targets)
    uncalibrated_by_fold, tuned_by_fold = [], []
    for fold, result in zip(study.folds.folds, results, strict=True):
        if not len(fold.test):
            continue
        score_fold = partial(_score_rows, study, fold.test)
        uncalibrated_by_fold.append(score_fold(result.predicted, result.probabilities))
        calibrated_probabilities = calibration.predict_proba(to_margins(result.probabilities))
        metrics = score_fold(None, calibrated_probabilities)
        for name, rule in rules.items():
            metrics[name] = score_fold(
                rule.apply(calibrated_probabilities), calibrated_probabilities
            )[name]
        tuned_by_fold.append(metrics)
    return Cell(
        *base_fields,
        uncalibrated_scores,
        tuned_scores,
        tuple(uncalibrated_by_fold),
        tuple(tuned_by_fold),
    )


def _score_rows(study: Study, rows: Ints, y_pred: Ints | None, probabilities: Floats) -> Metrics:
    task = study.task
    weights = np.ones(len(rows)) if task.sample_weight is None else task.sample_weight[rows]
    predictions = Predictions(task.y[rows], y_pred, probabilities, task.positive, weights)
    return predictions.compute_metrics()

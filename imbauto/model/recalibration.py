"""Refit a model's calibration and decision rule on recent labelled rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from imbauto.arrays import Floats
from imbauto.data.row_data import read_amounts
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError
from imbauto.evaluation.assessment import DECISION_NOTICE_KINDS, choose_and_assess_rule
from imbauto.evaluation.calibration import Calibration, fit_intercept_shift, fit_platt_scaling
from imbauto.evaluation.decision import calibrate_margins, get_amount_column
from imbauto.evaluation.folds import make_folds
from imbauto.evaluation.objectives import Objective
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.model.attachment import attach_period
from imbauto.model.fitted_model import FittedModel
from imbauto.model.scored_rows import ScoredRows, score_rows
from imbauto.notices import Notice, emit_warnings

MIN_CLASS_ROWS = 2
# With fewer minority rows, a fitted slope adds more variance than it removes bias.
MIN_ROWS_TO_FIT_SLOPE = 30
NOTICE_KINDS = ("intercept_only", "prevalence_replaced")


def recalibrate_model(
    model: FittedModel,
    X: Any,
    y: Any,
    objective: Objective,
    prevalence: float | None,
    **row_data: Any,
) -> FittedModel:
    """Refit the calibration and rule on `X` and `y`; `row_data` holds groups and weights."""
    model = attach_period(model, X, y)
    unadjusted_model = replace(model, decision=replace(model.decision, odds_factor=1.0))
    scored_rows = score_rows(unadjusted_model, X, y, **row_data)
    targets = _make_targets(model, scored_rows)
    # `to_margins` would compress the smallest probabilities, unlike the ensemble's calibration.
    logits = np.log(scored_rows.predictions.probabilities.clip(1e-300))
    fits_slope = targets.effective_minority_count >= MIN_ROWS_TO_FIT_SLOPE
    correction, validation = calibrate_margins(
        logits[:, 1:] - logits[:, :1],
        targets,
        fit_platt_scaling if fits_slope else fit_intercept_shift,
    )
    amounts = read_amounts(X, model.schema, get_amount_column(objective))
    decision, assessment, decision_notices = choose_and_assess_rule(
        validation,
        objective,
        model.report.data.positive,
        prevalence,
        None if amounts is None else amounts[scored_rows.indices],
        is_held_out=True,
    )
    notices = (*_make_notices(model, prevalence, fits_slope=fits_slope), *decision_notices)
    emit_warnings([*scored_rows.notices, *notices])

    report, slope = model.report, float(correction.slopes[0])
    outdated_kinds = (*DECISION_NOTICE_KINDS, *NOTICE_KINDS)
    report = replace(
        report,
        assessment=assessment,
        validation=f"cross-fitting the new calibration on {len(targets.y):,} recent rows",
        importances={name: slope * value for name, value in report.importances.items()},
        effect_curves=tuple(
            replace(curve, effects=tuple(slope * effect for effect in curve.effects))
            for curve in report.effect_curves
        ),
        notices=(
            *(notice for notice in report.notices if notice.kind not in outdated_kinds),
            *notices,
        ),
    )
    previous_calibration, training_rows = model.ensemble.calibration, model.training_rows
    intercepts: Floats = slope * previous_calibration.intercepts + correction.intercepts
    return replace(
        model,
        ensemble=replace(
            model.ensemble, calibration=Calibration(slope * previous_calibration.slopes, intercepts)
        ),
        validation=validation,
        decision=decision,
        report=report,
        # The training rows' out-of-fold probabilities were in the previous `validation`.
        training_rows=training_rows
        and replace(
            training_rows, validation_indices=np.full_like(training_rows.validation_indices, -1)
        ),
    ).with_current_terms()


def _make_targets(model: FittedModel, scored_rows: ScoredRows) -> OutOfFoldTargets:
    predictions = scored_rows.predictions
    positive_count = int((predictions.y == predictions.positive).sum())
    if min(positive_count, len(predictions.y) - positive_count) < MIN_CLASS_ROWS:
        raise ImbAutoError(
            f"y must have at least {MIN_CLASS_ROWS} rows of {model.report.data.positive!r} and of "
            f"other classes; got {positive_count:,} of that class in {len(predictions.y):,} rows."
        )
    task = Task(
        X=np.empty((len(predictions.y), 0)),
        y=predictions.y,
        features=(),
        levels=(),
        classes=model.classes,
        positive=predictions.positive,
        rows=scored_rows.indices,
        groups=predictions.groups,
        sample_weight=predictions.weights if np.ptp(predictions.weights) else None,
    )
    return OutOfFoldTargets.from_folds(task, make_folds(task))


def _make_notices(model: FittedModel, prevalence: float | None, fits_slope: bool) -> list[Notice]:
    notices = []
    if not fits_slope:
        message = (
            f"With fewer than {MIN_ROWS_TO_FIT_SLOPE} rows per minority class, only the "
            "calibration's intercept was changed."
        )
        notices.append(Notice("intercept_only", message))
    if prevalence is None and model.decision.prevalence is not None:
        message = (
            f"The class ratio of these rows replaces prevalence={model.decision.prevalence:g}. "
            "If they are not a random sample, pass prevalence (--prevalence) again."
        )
        notices.append(Notice("prevalence_replaced", message))
    return notices

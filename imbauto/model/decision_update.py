"""Replace a fitted model's decision rule or calibration."""

__lazy_modules__ = ["imbauto.model.recalibration"]

from typing import Any

from imbauto.evaluation.decision import check_prevalence
from imbauto.evaluation.objectives import Objective, check_objective
from imbauto.model.fitted_model import FittedModel
from imbauto.model.recalibration import recalibrate_model
from imbauto.notices import emit_warnings
from imbauto.workers.threads import limit_blas_threads


def update_decision(
    model: FittedModel, objective: Objective | None, prevalence: float | None
) -> FittedModel:
    """Return a copy with a new rule, and emit its new notices. None keeps the current value."""
    check_prevalence(prevalence)
    updated_model = model.with_decision(
        _resolve_objective(model, objective), prevalence or model.decision.prevalence
    )
    notices = updated_model.report.notices
    emit_warnings(notice for notice in notices if notice not in model.report.notices)
    return updated_model


def update_calibration(
    model: FittedModel,
    X: Any,
    y: Any,
    objective: Objective | None,
    prevalence: float | None,
    **row_data: Any,
) -> FittedModel:
    """Return a copy whose calibration and rule are learned from `X` and `y`."""
    check_prevalence(prevalence)
    objective = _resolve_objective(model, objective)
    with limit_blas_threads():
        return recalibrate_model(model, X, y, objective, prevalence, **row_data)


def _resolve_objective(model: FittedModel, objective: Objective | None) -> Objective:
    """Return the validated `objective`, or that of `model` if it is None."""
    return model.decision.objective if objective is None else check_objective(objective)

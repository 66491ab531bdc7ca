"""Read the `baseline` of an evaluation, and compare the model with it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints, Labels
from imbauto.data.alignment import check_row_alignment
from imbauto.data.labels import match_labels
from imbauto.data.parsing.cells import format_values
from imbauto.data.row_data import get_named_column, read_amounts, read_numbers, to_column
from imbauto.data.table import Table, to_array_like
from imbauto.errors import ImbAutoError
from imbauto.evaluation.differences import (
    BaselineComparison,
    compare_at_equal_flags,
    compare_scores,
)
from imbauto.evaluation.estimates import Predictions
from imbauto.model.attachment import attach_period
from imbauto.model.fitted_model import FittedModel
from imbauto.model.host_model import EvaluableModel
from imbauto.model.scored_rows import ScoredRows, score_rows
from imbauto.notices import Notice, emit_warnings


def compare_with_baseline(
    model: EvaluableModel, X: Any, y: Any, scored_rows: ScoredRows, baseline: Any
) -> BaselineComparison:
    """Compare `model` with `baseline` on the `scored_rows` that both can predict."""
    is_model = hasattr(baseline, "predict_proba")
    name = baseline if isinstance(baseline, str) else "baseline"
    if is_model:
        outputs, predicted_labels = _predict_baseline(model, X, y, baseline)
    else:
        outputs, predicted_labels = _read_scores(model, X, baseline, name), None
    is_known = ~np.isnan(outputs[scored_rows.indices]).any(axis=1)
    if not is_known.any():
        raise ImbAutoError(
            f"{name!r} must have a value in at least 1 labelled row; got only missing values."
        )
    if not is_known.all():
        message = f"The comparison excludes {(~is_known).sum():,} rows that {name!r} did not score."
        emit_warnings([Notice("baseline_missing", message)])
    scored_rows = scored_rows.take(np.flatnonzero(is_known))
    model_predictions, outputs = scored_rows.predictions, outputs[scored_rows.indices]

    kind = "model" if is_model else "score"
    if outputs.shape[1] == 1:
        model_predictions, scores = _binarize_predictions(model_predictions), outputs[:, 0]
        if np.isin(scores, (0, 1)).all():
            kind, predicted_labels = "rule", scores.astype(np.intp)
        baseline_predictions = replace(
            model_predictions, probabilities=np.c_[-scores, scores], predicted=predicted_labels
        )
    else:
        predicted_labels = (
            None if predicted_labels is None else predicted_labels[scored_rows.indices]
        )
        baseline_predictions = replace(
            model_predictions, probabilities=outputs, predicted=predicted_labels
        )
    baseline_predictions = replace(
        baseline_predictions, costs=_compute_costs(model, X, scored_rows, baseline_predictions)
    )
    is_flagged = np.asarray(
        (baseline_predictions if kind == "rule" else model_predictions).predicted
        == model_predictions.positive
    )
    rankings = (
        predictions.probabilities[:, model_predictions.positive]
        for predictions in (model_predictions, baseline_predictions)
    )
    return BaselineComparison(
        name=name,
        kind=kind,
        rows=len(model_predictions.y),
        scores=compare_scores(
            model_predictions,
            baseline_predictions,
            excluded_metrics=("log_loss",) * (outputs.shape[1] == 1),
        ),
        equal_flag_scores=compare_at_equal_flags(
            model_predictions, next(rankings), next(rankings), is_flagged
        ),
        equal_flagged=float(np.average(is_flagged, weights=model_predictions.weights)),
    )


def _predict_baseline(model: EvaluableModel, X: Any, y: Any, baseline: Any) -> tuple[Floats, Ints]:
    """Return probabilities and class indices in the order of `model.classes`."""
    order = _match_classes(baseline.classes_, model.classes)
    fitted_model = getattr(baseline, "fitted_", None)
    if not isinstance(fitted_model, FittedModel):
        probabilities = np.asarray(baseline.predict_proba(X), float)
        return probabilities[:, np.argsort(order)], match_labels(baseline.predict(X), model.classes)
    baseline_rows = score_rows(attach_period(fitted_model, X, y), X, y)
    emit_warnings(
        Notice(notice.kind, f"Baseline: {notice.message}")
        for notice in baseline_rows.notices
        if notice.kind == "training_rows"
    )
    row_count = len(Table.from_input(X))
    probabilities = np.full((row_count, len(order)), np.nan)
    predicted_labels = np.zeros(row_count, int)
    probabilities[baseline_rows.indices] = baseline_rows.predictions.probabilities[
        :, np.argsort(order)
    ]
    predicted_labels[baseline_rows.indices] = order[baseline_rows.predictions.predicted]
    return probabilities, predicted_labels


def _match_classes(baseline_classes: Labels, classes: Labels) -> Ints:
    with suppress(ImbAutoError):
        order = match_labels(baseline_classes, classes)
        if sorted(order) == list(range(len(classes))):
            return order
    raise ImbAutoError(
        f"baseline must have the classes {format_values(classes)}; "
        f"got {format_values(baseline_classes)}."
    )


def _read_scores(model: EvaluableModel, X: Any, baseline: Any, name: str) -> Floats:
    """Return `baseline` as one column of scores or flags, or one probability column per class."""
    if isinstance(baseline, str):
        baseline = get_named_column(X, name, "to use as baseline")
    check_row_alignment(X, baseline=baseline)
    values, row_count = to_array_like(baseline, name), len(Table.from_input(X))
    if values.shape == (row_count, len(model.classes)):
        return np.column_stack([read_numbers(column, name) for column in np.asarray(values).T])
    if to_column(values, name, row_count).kind not in "iufb":
        with suppress(ImbAutoError):
            return read_numbers(values, name)[:, None]
        with suppress(ImbAutoError):
            labels = match_labels(values, model.classes)
            return np.where(labels < 0, np.nan, labels == model.decision.rule.positive)[:, None]
    return read_numbers(values, name)[:, None]


def _binarize_predictions(predictions: Predictions) -> Predictions:
    """Convert `predictions` to the positive class against the rest."""
    positive = predictions.positive
    scores = predictions.probabilities[:, positive]
    return replace(
        predictions,
        y=(predictions.y == positive).astype(np.intp),
        predicted=np.asarray(predictions.predicted == positive, np.intp),
        probabilities=np.c_[1 - scores, scores],
        positive=1,
    )


def _compute_costs(
    model: EvaluableModel, X: Any, scored_rows: ScoredRows, baseline: Predictions
) -> Floats | None:
    """Return the cost of each `baseline` prediction under the objective of `model`, or None."""
    if baseline.predicted is None:
        return None
    decision = model.decision
    amounts = read_amounts(X, model.schema, decision.amount_column)
    decision = replace(decision, rule=replace(decision.rule, positive=baseline.positive))
    amounts = None if amounts is None else amounts[scored_rows.indices]
    return decision.compute_costs(baseline.y, baseline.predicted, amounts)

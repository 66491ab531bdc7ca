"""Probabilities, decisions and reasons for new rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints
from imbauto.data.row_data import read_amounts
from imbauto.model.drift.diagnosis import check_batch
from imbauto.model.fitted_model import FittedModel
from imbauto.model.reasons import make_reason_columns
from imbauto.notices import Notice, emit_warnings

type NoticeHandler = Callable[[Sequence[Notice]], None]


def predict_probabilities(model: FittedModel, X: Any, threads: int = 1) -> Floats:
    return score_matrix(model, _read_batch(model, X), threads)


def apply_rule(model: FittedModel, X: Any, probabilities: Floats) -> Ints:
    """Return the class index that the rule predicts from the `probabilities` of `X`."""
    decision = model.decision
    return decision.rule.apply(probabilities, read_amounts(X, model.schema, decision.amount_column))


def predict_table(
    model: FittedModel,
    X: Any,
    explain: int = 0,
    threads: int = 1,
    handle_notices: NoticeHandler = emit_warnings,
) -> pd.DataFrame:
    matrix = _read_batch(model, X, handle_notices)
    probabilities = score_matrix(model, matrix, threads)
    predicted_labels = apply_rule(model, X, probabilities)
    table: dict[str, Any] = {"prediction": model.classes[predicted_labels]}
    table |= _make_probability_columns(model, probabilities)
    if explain:
        table |= make_reason_columns(model, X, matrix, predicted_labels, explain, threads)
    return pd.DataFrame(table, index=X.index if isinstance(X, pd.DataFrame) else None)


def make_out_of_fold_table(model: FittedModel) -> pd.DataFrame:
    targets = model.validation.targets
    probabilities = model.decision.adjust(model.validation.cross_fitted_probabilities)
    table = {"label": model.classes[targets.y], **_make_probability_columns(model, probabilities)}
    table |= {"weight": targets.weights, "fold": targets.fold_indices}
    rows = np.full(len(targets.y), -1) if targets.rows is None else targets.rows
    return pd.DataFrame(table, index=pd.Index(rows, name="row"))


def read_matrix(model: FittedModel, X: Any) -> Floats:
    matrix, notices = convert_table(model, X)
    emit_warnings(notices)
    return matrix


def convert_table(model: FittedModel, X: Any) -> tuple[Floats, tuple[Notice, ...]]:
    matrix, notices = model.schema.transform(X)
    return matrix if model.events is None else model.events.extend_matrix(matrix, X), notices


def score_matrix(model: FittedModel, matrix: Floats, threads: int = 1) -> Floats:
    return model.decision.adjust(model.ensemble.predict_proba(matrix, threads))


def _read_batch(
    model: FittedModel, X: Any, handle_notices: NoticeHandler = emit_warnings
) -> Floats:
    """Return the matrix of `X`, and emit notices for coerced values and invalid columns."""
    matrix, notices = convert_table(model, X)
    handle_notices([*notices, *check_batch(model, matrix, notices)])
    return matrix


def _make_probability_columns(model: FittedModel, probabilities: Floats) -> dict[str, Any]:
    return {
        f"probability_{label}": probabilities[:, class_index]
        for class_index, label in enumerate(model.classes)
    }

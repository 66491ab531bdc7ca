"""Predict labelled rows out of sample, with their weights, groups and costs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.alignment import check_row_alignment
from imbauto.data.labels import match_labels
from imbauto.data.parsing.column import Column
from imbauto.data.row_data import (
    get_named_column,
    read_amounts,
    read_groups,
    read_weights,
    to_column,
)
from imbauto.data.table import Table
from imbauto.data.weights import find_rebalancing_factors, normalize_weights
from imbauto.errors import ImbAutoError
from imbauto.evaluation.estimates import Predictions
from imbauto.model.host_model import EvaluableModel, HostModel
from imbauto.model.prediction import read_matrix, score_matrix
from imbauto.notices import Notice


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """The labelled rows of positive weight that have out-of-sample probabilities.

    Attributes
    ----------
    indices : ndarray of shape (rows,)
        Each row's index in `X`.
    predictions : Predictions
        The rows' labels, probabilities, predicted classes, weights, groups and costs.
    """

    indices: Ints
    predictions: Predictions
    notices: tuple[Notice, ...]

    def take(self, rows: Ints) -> Self:
        arrays = {
            name: values[rows]
            for name, values in vars(self.predictions).items()
            if isinstance(values, np.ndarray)
        }
        predictions = replace(self.predictions, **arrays)  # type: ignore[arg-type]
        return replace(self, indices=self.indices[rows], predictions=predictions)


def score_rows(
    model: EvaluableModel, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None
) -> ScoredRows:
    """Predict the labelled rows of `X` out of sample. The caller emits the result's notices."""
    decision = model.decision
    check_row_alignment(X, y=y, groups=groups, sample_weight=sample_weight)
    probabilities, is_scored, notices = _predict_out_of_sample(model, X)
    y_true = match_labels(y, model.classes)
    if len(y_true) != len(probabilities):
        raise ImbAutoError(
            f"y must have one label for each of {len(probabilities):,} rows; got {len(y_true):,}."
        )
    amounts = read_amounts(X, model.schema, decision.amount_column)
    predicted_labels = decision.rule.apply(probabilities, amounts)
    costs = decision.compute_costs(y_true, predicted_labels, amounts)
    is_grouped = groups is not None and groups is not False
    read_argument = partial(_read_row_argument, X, row_count=len(y_true))
    group_codes = read_groups(read_argument(groups, "groups")) if is_grouped else None
    weights: Floats = np.ones(len(y_true))
    if sample_weight is not None:
        column = read_argument(sample_weight, "sample_weight")
        weights = read_weights(column, Table.from_input(X).styles.get(column.name, ""), y_true + 1)
        weights = normalize_weights(weights)
        has_label = y_true >= 0
        factors = find_rebalancing_factors(weights[has_label], y_true[has_label])
        if factors is not None:
            weights = weights / factors[y_true]
            message = "sample_weight only rebalances the classes, which would inflate precision."
            notices.append(Notice("class_weights", f"{message} The rebalancing was removed."))

    scored_rows = np.flatnonzero((y_true >= 0) & (weights > 0) & is_scored)
    if not len(scored_rows):
        raise ImbAutoError(
            "y must have at least 1 labelled row with sample_weight > 0; "
            f"got none among {len(y_true):,} rows."
        )
    if unlabelled_count := int((y_true < 0).sum()):
        notices.append(Notice("unlabelled", f"{unlabelled_count:,} unlabelled rows were excluded."))
    predictions = Predictions(
        y_true, predicted_labels, probabilities, decision.rule.positive, weights, group_codes, costs
    )
    return ScoredRows(np.arange(len(y_true)), predictions, tuple(notices)).take(scored_rows)


def _predict_out_of_sample(model: EvaluableModel, X: Any) -> tuple[Floats, Mask, list[Notice]]:
    """Return out-of-sample probabilities, a mask of the rows that have them, and notices."""
    if isinstance(model, HostModel):
        matrix, probabilities = model.predict_rows(X)
    else:
        matrix = read_matrix(model, X)
        probabilities = score_matrix(model, matrix)
    is_scored = np.ones(len(matrix), bool)
    if model.training_rows is None or model.validation is None:
        return probabilities, is_scored, []
    is_training_row, indices = model.training_rows.find_rows(matrix)
    if not len(indices):
        return probabilities, is_scored, []

    fold_probabilities = model.validation.cross_fitted_probabilities[indices]
    probabilities[is_training_row] = model.decision.adjust(fold_probabilities)
    is_scored[is_training_row] = indices >= 0
    message = f"{len(indices):,} of the {len(matrix):,} rows of X are training rows of the model"
    # A subsample holds mostly minority rows, so excluding it would distort the class ratio.
    is_subsampled = len(model.training_rows.hashes) < model.report.data.rows
    if not is_scored.any() or (is_subsampled and not is_scored.all()):
        raise ImbAutoError(
            f"X must contain only rows outside the training set; got {len(indices):,} training "
            f"rows among {len(matrix):,}, which would inflate the scores."
        )
    message += ". They were scored with their out-of-fold probabilities"
    if excluded_count := np.count_nonzero(~is_scored):
        message += f", except for {excluded_count:,} that no fold predicted, which were excluded"
    return probabilities, is_scored, [Notice("training_rows", f"{message}.")]


def _read_row_argument(X: Any, argument: Any, parameter_name: str, row_count: int) -> Column:
    if isinstance(argument, str):
        return to_column(get_named_column(X, argument, f"to use as {parameter_name}"), argument)
    return to_column(argument, parameter_name, row_count)

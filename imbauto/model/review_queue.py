"""Build a review queue of limited capacity, and score it against labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from imbauto.arrays import Ints
from imbauto.data.row_data import get_named_column
from imbauto.data.table import Table
from imbauto.errors import ImbAutoError
from imbauto.evaluation.estimates import Estimate, Predictions
from imbauto.model.attachment import attach_period
from imbauto.model.fitted_model import FittedModel
from imbauto.model.host_model import EvaluableModel
from imbauto.model.prediction import read_matrix, score_matrix
from imbauto.model.queue_cases import QueueOptions, rank_rows
from imbauto.model.reasons import make_reason_columns


@dataclass(frozen=True)
class QueueScores:
    """The result of reviewing `capacity` cases per period. A case is an entity in one period.

    Attributes
    ----------
    precision, recall : Estimate
        Over the cases of all periods. A case is positive if any of its rows is.
    amount_recovered, amount_at_risk : float, optional
        The total amount of the positive rows in the reviewed cases, and in all cases.
    """

    capacity: int
    period_count: int
    reviewed_count: int
    precision: Estimate
    recall: Estimate
    amount_recovered: float | None
    amount_at_risk: float | None


def build_review_queue(
    model: FittedModel, X: Any, options: QueueOptions, reason_count: int, threads: int
) -> pd.DataFrame:
    model = attach_period(model, X)
    matrix, positive = read_matrix(model, X), model.decision.rule.positive
    probabilities = score_matrix(model, matrix, threads)[:, positive]
    ranked_rows = rank_rows(model, X, np.arange(len(matrix)), probabilities, options)
    ranked_rows = ranked_rows[ranked_rows["rank"].between(1, options.capacity)]
    rows, data = ranked_rows.index.to_numpy(), Table.from_input(X).data
    selected_rows = data.iloc[rows] if isinstance(data, pd.DataFrame) else data[rows]

    names = ["period"] * (options.period is not None) + ["rank", "probability"]
    names += ["expected_loss"] * (options.amount_column is not None)
    columns = {name: ranked_rows[name].to_numpy() for name in names}
    if reason_count:
        # Reasons are for the positive class, whether or not the rule flags the case.
        class_indices = np.full(len(rows), positive)
        columns |= make_reason_columns(
            model, selected_rows, matrix[rows], class_indices, reason_count, threads
        )
    queue = pd.DataFrame(columns, index=getattr(selected_rows, "index", rows))
    if options.amount_column is not None:
        insert_input_column(queue, options.amount_column, ranked_rows["amount"].to_numpy())
    if options.entity_column is not None:
        entities = get_named_column(selected_rows, options.entity_column, "as entity_column")
        insert_input_column(queue, options.entity_column, pd.array(entities, copy=True))
    return queue


def insert_input_column(queue: pd.DataFrame, name: str, values: Any) -> None:
    """Insert a column of the input after `rank`."""
    if name in queue:
        raise ImbAutoError(
            f"An input column's name must not be one of {list(queue)}; got {name!r}. Rename it."
        )
    queue.insert(queue.columns.get_loc("rank") + 1, name, values)


def score_queue(
    model: EvaluableModel, X: Any, rows: Ints, predictions: Predictions, options: QueueOptions
) -> QueueScores:
    """Score the queue of the labelled `rows` of `X`."""
    positive = predictions.positive
    is_positive = pd.Series(predictions.y == positive, index=rows)
    ranked_rows = rank_rows(model, X, rows, predictions.probabilities[:, positive], options)
    ranked_rows = ranked_rows.assign(
        is_positive=is_positive,
        is_reviewed=ranked_rows["rank"].between(1, options.capacity),
        loss=ranked_rows.get("amount", 0.0) * is_positive,
    )
    cases = ranked_rows.groupby("case").agg(
        {"is_positive": "max", "is_reviewed": "max", "probability": "first", "loss": "sum"}
    )
    is_reviewed, probability = cases["is_reviewed"].to_numpy(), cases["probability"].to_numpy()
    estimates = Predictions(
        cases["is_positive"].to_numpy(int),
        is_reviewed.astype(int),
        np.column_stack([1 - probability, probability]),
        positive=1,
        weights=np.ones(len(cases)),
    ).compute_estimates()
    has_amounts = options.amount_column is not None
    return QueueScores(
        capacity=int(options.capacity),
        period_count=ranked_rows["period"].nunique(),
        reviewed_count=int(is_reviewed.sum()),
        precision=estimates["precision"],
        recall=estimates["recall"],
        amount_recovered=float(cases["loss"][is_reviewed].sum()) if has_amounts else None,
        amount_at_risk=float(cases["loss"].sum()) if has_amounts else None,
    )

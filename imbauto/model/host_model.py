"""Adapt another library's calibrated model to the interface of evaluation and tracking."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from imbauto.arrays import Floats, Labels
from imbauto.data.schema import Schema
from imbauto.evaluation.decision import Decision, Validation
from imbauto.evaluation.report import Report
from imbauto.model.fitted_model import FittedModel
from imbauto.model.training_rows import TrainingRowIndex

type EvaluableModel = FittedModel | HostModel


@dataclass(frozen=True, eq=False)
class HostModel:
    """The fields of a `FittedModel` that do not depend on its blend.

    Attributes
    ----------
    predict_rows : callable
        Maps a raw table to the matrix that `training_rows` hashes, and to its probabilities.
    """

    schema: Schema
    classes: Labels
    validation: Validation | None
    decision: Decision
    report: Report
    training_rows: TrainingRowIndex | None
    predict_rows: Callable[[Any], tuple[Floats, Floats]]

    @property
    def time_column(self) -> str | None:
        """The only date column, if there is exactly one."""
        date_columns = self.schema.find_columns(["date"])
        return date_columns[0] if len(date_columns) == 1 else None

    @property
    def input_schema(self) -> Schema:
        return self.schema

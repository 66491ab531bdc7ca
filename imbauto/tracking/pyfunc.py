"""The loader module that ``mlflow.pyfunc.load_model`` calls for an imbauto model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imbauto.arrays import Labels
from imbauto.data.io.reader import read_batches
from imbauto.data.schema import Schema
from imbauto.errors import ImbAutoError
from imbauto.inference.predictor import predict_class_probabilities
from imbauto.model.event_features import EventFeatures
from imbauto.model.fitted_model import FittedModel
from imbauto.model.prediction import predict_table
from imbauto.notices import Notice, emit_warnings
from imbauto.storage.archive import unpack_model
from imbauto.tracking.csv_requests import install_csv_handler
from imbauto.tracking.flavor import TRIAL_COLUMNS, TRIAL_ESTIMATORS
from imbauto.tracking.served_history import attach_served_history
from imbauto.workers.pool import count_workers


class ServedModel(ABC):
    @abstractmethod
    def predict(self, model_input: Any) -> pd.DataFrame: ...

    @abstractmethod
    def read_file(self, path: Path) -> Iterator[pd.DataFrame]: ...

    def predict_file(self, path: Path) -> pd.DataFrame:
        return pd.concat(map(self.predict, self.read_file(path)), ignore_index=True)


@dataclass(frozen=True)
class FinalModel(ServedModel):
    fitted_model: FittedModel

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        reason_count = (params or {}).get("explain", 0)
        if reason_count < 0:
            raise ImbAutoError(f"explain must be >= 0; got {reason_count}.")
        _check_index(model_input)
        model = replace(self.fitted_model, events=attach_served_history(self.fitted_model.events))
        return predict_table(model, model_input, reason_count, count_workers(-1), _handle_notices)

    def read_file(self, path: Path) -> Iterator[pd.DataFrame]:
        amount_column = self.fitted_model.decision.amount_column
        retained_columns = [amount_column] if amount_column else []
        return read_batches(path, self.fitted_model.input_schema, keep=retained_columns)


@dataclass(frozen=True, eq=False)
class TrialModel(ServedModel):
    """Averages the uncalibrated probabilities of a trial's fold estimators; predicts the argmax."""

    estimators: tuple[Any, ...]
    schema: Schema
    classes: Labels
    events: EventFeatures | None = None

    def predict(self, model_input: Any) -> pd.DataFrame:
        _check_index(model_input)
        matrix, notices = self.schema.transform(model_input)
        _handle_notices(notices)
        if events := attach_served_history(self.events):
            matrix = events.extend_matrix(matrix, model_input)
        fold_probabilities = [
            predict_class_probabilities(estimator, matrix, len(self.classes))
            for estimator in self.estimators
        ]
        probabilities = np.mean(fold_probabilities, axis=0)
        table = pd.DataFrame(
            probabilities,
            index=model_input.index if isinstance(model_input, pd.DataFrame) else None,
            columns=[f"probability_{label}" for label in self.classes],
        )
        table.insert(0, "prediction", self.classes[probabilities.argmax(axis=1)])
        return table

    def read_file(self, path: Path) -> Iterator[pd.DataFrame]:
        return read_batches(
            path, self.events.extend_schema(self.schema) if self.events else self.schema
        )


def _check_index(model_input: Any) -> None:
    if isinstance(model_input, pd.DataFrame) and model_input.index.dtype.kind == "f":
        raise ImbAutoError(
            f"model_input must not have a float index; got dtype {model_input.index.dtype}, which "
            "pandas creates from CSV rows that have more fields than the header. Remove the "
            "trailing delimiters, or reset the index."
        )


def _handle_notices(notices: Sequence[Notice]) -> None:
    """Raise for unreadable values, since a server's client receives no warnings."""
    if messages := [notice.message for notice in notices if notice.kind == "unreadable"]:
        raise ImbAutoError(
            "model_input has unreadable values; expected the column types seen at fit. "
            f"{' '.join(messages)}"
        )
    emit_warnings(notices)


def _load_pyfunc(data: str) -> FinalModel | TrialModel:
    install_csv_handler(ServedModel)
    path = Path(data)
    if not path.is_dir():
        return FinalModel(unpack_model(path, FittedModel))
    estimators = unpack_model(path.parent / TRIAL_ESTIMATORS, tuple)
    return TrialModel(estimators, *unpack_model(path.parent / TRIAL_COLUMNS, tuple))

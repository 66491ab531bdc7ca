"""Save a model's history apart from the model, and attach it again."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from imbauto.data.column_names import format_names
from imbauto.data.events.records import EventSchema
from imbauto.errors import ImbAutoError
from imbauto.model.attachment import get_event_features
from imbauto.model.event_features import EventFeatures
from imbauto.model.fitted_model import FittedModel
from imbauto.model.history import History
from imbauto.storage.archive import unpack_model
from imbauto.storage.model_file import save_model


def save_history(model: FittedModel, path: str | PathLike[str]) -> None:
    save_model(get_event_features(model).get_history(), path)


def attach_history_file(model: FittedModel, path: str | PathLike[str]) -> FittedModel:
    """Return a copy of `model` whose history also holds the events that `save_history` wrote."""
    return replace(model, events=read_history(get_event_features(model), path))


def read_history(features: EventFeatures, path: str | PathLike[str]) -> EventFeatures:
    for segment in unpack_model(Path(path).expanduser(), History).segments:
        events = segment.events
        missing_names = [name for name in features.columns if name not in events.columns]
        if missing_names or _describe_encoding(events.schema) != _describe_encoding(
            features.schema
        ):
            mismatch = (
                f"lacks {format_names(missing_names)}"
                if missing_names
                else "has other columns or classes"
            )
            raise ImbAutoError(
                f"The history {path} was saved from another model, and {mismatch}; expected a file "
                "from this model's save_history. Otherwise, pass the event log to with_history or "
                "--history."
            )
        features = features.attach(replace(events, schema=features.schema))
    return features


def _describe_encoding(schema: EventSchema) -> tuple[object, ...]:
    """Return the fields of `schema` that determine how times, labels and ids are encoded."""
    columns = schema.time_column, schema.id_column, schema.column_types
    return *columns, schema.has_dates, schema.classes

"""Attach an event history to a fitted model."""

from dataclasses import replace
from typing import Any

from imbauto.data.alignment import check_row_alignment
from imbauto.data.labels import match_labels
from imbauto.errors import ImbAutoError
from imbauto.model.event_features import EventFeatures
from imbauto.model.fitted_model import FittedModel


def attach_history(model: FittedModel, X: Any, y: Any = None) -> FittedModel:
    """Return a copy of `model` with the rows of `X` added to its history. `y` is optional."""
    features = get_event_features(model)
    check_row_alignment(X, y=y)
    labels = None if y is None else match_labels(y, model.classes)
    return replace(model, events=features.attach(features.schema.read_events(X, labels)))


def attach_period(model: FittedModel, X: Any, y: Any = None) -> FittedModel:
    """Attach the rows of `X` before scoring, so that each row's features use the earlier rows.

    Return `model` unchanged if it has no entity columns, and raise if it has no history.
    """
    if model.events is None:
        return model
    model.events.get_history()
    return attach_history(model, X, y)


def get_event_features(model: FittedModel) -> EventFeatures:
    if model.events is None:
        raise ImbAutoError(
            "History requires a model fitted with entity_columns (--entity-column); got a model "
            "with entity_columns=None."
        )
    return model.events

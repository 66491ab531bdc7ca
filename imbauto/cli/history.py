"""The options that describe an event log, and that attach its history to a model."""

__lazy_modules__ = [
    "imbauto.data.column_names",
    "imbauto.data.io.reader",
    "imbauto.model.attachment",
    "imbauto.model.fitted_model",
    "imbauto.storage.history_file",
    "pandas",
]

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import pandas as pd

from imbauto.cli.options import make_option
from imbauto.cli.output_kinds import HISTORY, HISTORY_SIGNATURE_BYTES
from imbauto.data.column_names import format_names, match_names
from imbauto.data.io.reader import read_table
from imbauto.errors import ImbAutoError
from imbauto.model.attachment import attach_history, get_event_features
from imbauto.model.fitted_model import FittedModel
from imbauto.storage.history_file import attach_history_file

EVENTS_PANEL = "Event logs"

HistoryFiles = Annotated[
    list[str] | None,
    make_option(
        "--history FILE",
        "Earlier events: a labelled table or a saved history. Repeatable.",
        EVENTS_PANEL,
    ),
]
SaveHistory = Annotated[
    Path | None, make_option("--save-history FILE", "Write the attached events.", EVENTS_PANEL)
]


def parse_event_options(
    entity_columns: Annotated[
        list[str] | None,
        make_option(
            "--entity-column COL",
            "A column whose past matters, or 'auto'. Repeatable.",
            EVENTS_PANEL,
        ),
    ] = None,
    event_id_column: Annotated[
        str | None, make_option("--event-id-column COL", "Identifies an event.", EVENTS_PANEL)
    ] = None,
    label_delay: Annotated[
        str | None,
        make_option(
            "--label-delay TIME", "How long a label takes to arrive, such as 7d.", EVENTS_PANEL
        ),
    ] = None,
) -> dict[str, Any]:
    """Return the event parameters of `ImbAutoClassifier`."""
    return {
        "entity_columns": "auto" if entity_columns == ["auto"] else entity_columns or None,
        "event_id_column": event_id_column,
        "label_delay": label_delay,
    }


EventGroup = Annotated[dict[str, Any], parse_event_options]


def attach_history_files(
    model: FittedModel,
    sources: Sequence[str] | None,
    target: str | None = None,
    encoding: str | None = None,
) -> FittedModel:
    """Attach each of `sources`. A table's labels are in `target`, by default the model's own."""
    if not sources:
        return model
    has_labels = get_event_features(model).history is not None
    target = target or model.report.data.target
    for source in sources:
        if _is_history_file(Path(source).expanduser()):
            model, has_labels = attach_history_file(model, source), True
            continue
        table = read_table(source, encoding=encoding)
        name = _find_label_column(table, target, model.schema.columns)
        labels = None if name is None else table.pop(name)
        has_labels |= labels is not None
        try:
            model = attach_history(model, table, labels)
        except ImbAutoError as error:
            raise ImbAutoError(f"In --history {source}: {error}") from None
    if not has_labels:
        expected_column = "a label column" if target is None else f"the label column {target!r}"
        raise ImbAutoError(
            f"--history must have {expected_column}, empty where a label has not arrived; got "
            f"{format_names(sources)} without it."
        )
    return model


def _is_history_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(HISTORY.matches(file.read(HISTORY_SIGNATURE_BYTES)))


def _find_label_column(table: pd.DataFrame, target: str | None, features: Sequence[str]) -> Any:
    """Return the column `target`, or if the labels had no name, the only new column."""
    if target is None:
        new_names = [name for name in table.columns if name not in features]
        return new_names[0] if len(new_names) == 1 else None
    (index,) = match_names([target], list(map(str, table.columns)))
    return table.columns[index] if index >= 0 else None

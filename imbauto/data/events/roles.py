"""Validate the parameters that describe an event log, and build its schema."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from imbauto.data.column_names import find_column, format_names
from imbauto.data.events.entity_inference import group_entity_columns, infer_entity_columns
from imbauto.data.events.keys import read_keys
from imbauto.data.events.records import EventSchema
from imbauto.data.parsing.formats import Category, Date, Format, Number, Ordinal
from imbauto.data.row_data import infer_time_format
from imbauto.data.schema import Schema
from imbauto.data.table import Table
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

COLUMN_TYPE_NAMES = {Number: "number", Category: "category", Ordinal: "ordinal", Date: "date"}
# The format of a column whose values are read as keys, and never stored.
KEY_FORMAT = Category(())


@dataclass(frozen=True)
class EventOptions:
    """The estimator's parameters of the same names, before validation."""

    entity_columns: Any = None
    event_id_column: Any = None
    label_delay: Any = None


@dataclass(frozen=True)
class EventRoles:
    """The names of a log's time, entity and identifier columns."""

    time_column: str | None = None
    entity_columns: tuple[str, ...] = ()
    id_column: str | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def key_columns(self) -> tuple[str, ...]:
        """The entity and event ID columns, which are not features."""
        return self.entity_columns + (() if self.id_column is None else (self.id_column,))


def resolve_roles(
    table: Table, options: EventOptions, times: Any, reserved_columns: Collection[str]
) -> EventRoles:
    """Resolve the column names in `options`. ``"auto"`` skips `reserved_columns`."""
    id_column = options.event_id_column
    if id_column is not None:
        id_column = _find_name(id_column, table, "event_id_column")
    requested_columns = _list_entity_columns(options.entity_columns)
    if not requested_columns:
        return EventRoles(id_column=id_column)
    time_name = getattr(times, "name", times)
    if not isinstance(time_name, str):
        received_value = times if isinstance(times, bool | None) else f"a {type(times).__name__}"
        raise ImbAutoError(
            "With entity_columns, times (--times) must be the name of a column of X; "
            f"got times={received_value}."
        )
    time_column = _find_name(time_name, table, "times")
    if requested_columns == ["auto"] and isinstance(options.entity_columns, str):
        names = infer_entity_columns(table, {*reserved_columns, time_column, id_column or ""})
        message = (
            f"Inferred entity_columns: {format_names(names)}. Their history replaces them."
            if names
            else "entity_columns='auto' found no column of recurring keys, so history is not used."
        )
        return EventRoles(time_column, tuple(names), id_column, (Notice("entities", message),))
    names = [_find_name(name, table, "entity_columns") for name in requested_columns]
    roles = EventRoles(time_column, tuple(dict.fromkeys(names)), id_column)
    if len({time_column, *roles.key_columns}) <= len(roles.key_columns):
        raise ImbAutoError(
            "times, entity_columns and event_id_column must name different columns; got "
            f"{time_column!r}, {names} and {id_column!r}."
        )
    return roles


def build_event_schema(table: Table, roles: EventRoles, schema: Schema, task: Task) -> EventSchema:
    assert roles.time_column is not None
    columns = {name: table.get_column(table.names.index(name)) for name in roles.entity_columns}
    time_values = table.get_column(table.names.index(roles.time_column))
    formats: dict[str, Format] = dict.fromkeys(roles.key_columns, KEY_FORMAT)
    column_types = dict.fromkeys(roles.entity_columns, "entity")
    for name, column_format in zip(schema.used_columns, schema.formats, strict=True):
        if type(column_format) in COLUMN_TYPE_NAMES and name != roles.time_column:
            formats[name] = (
                column_format if isinstance(column_format, Number | Date) else KEY_FORMAT
            )
            column_types[name] = COLUMN_TYPE_NAMES[type(column_format)]
    style = table.styles.get(roles.time_column, "")
    formats[roles.time_column] = infer_time_format(time_values, style)
    return EventSchema(
        Schema(schema.columns, schema.has_names, tuple(formats), tuple(formats.values())),
        column_types,
        roles.time_column,
        group_entity_columns({name: read_keys(column) for name, column in columns.items()}),
        roles.id_column,
        task.label_delay,
        tuple(map(str, task.classes)),
        task.positive,
    )


def _list_entity_columns(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _find_name(name: Any, table: Table, parameter: str) -> str:
    if isinstance(name, bool) or not isinstance(name, str | Integral):
        raise ImbAutoError(f"{parameter} must name columns of X; got {name!r}.")
    # The columns of an array are named x0, x1 and so on.
    prefix = "x" if not table.has_names and str(name).isdecimal() else ""
    return table.names[find_column(f"{prefix}{name}", table.names, f"to use as {parameter}")]

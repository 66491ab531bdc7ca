"""The events that a featurizer receives, and the schema that reads them from a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.checks.duplicates import round_to_single_precision
from imbauto.data.events.keys import MISSING_KEY, combine_keys, find_repeated_keys, read_keys
from imbauto.data.events.time_axis import format_duration
from imbauto.data.parsing.cells import format_count
from imbauto.data.parsing.formats import Date, Number
from imbauto.data.row_data import convert_times
from imbauto.data.schema import Schema
from imbauto.data.table import Table
from imbauto.errors import ImbAutoError

UNKNOWN_LABEL = -1


@dataclass(frozen=True)
class EventSchema:
    """The roles of a log's columns. It contains no entity identifiers.

    Attributes
    ----------
    inputs : Schema
        The time, the entities, and the model's number, category and date columns.
    column_types : dict
        For each of those columns but the time: "entity", "number", "category", "ordinal" or "date".
    entity_sets : tuple of tuple of str
        The entity columns, grouped by the set of entities that they share.
    label_delay : float
        In the unit of the times.
    classes : tuple of str
        The labels as text.
    """

    inputs: Schema
    column_types: dict[str, str]
    time_column: str
    entity_sets: tuple[tuple[str, ...], ...]
    id_column: str | None
    label_delay: float
    classes: tuple[str, ...]
    positive: int

    @property
    def has_dates(self) -> bool:
        """Whether the times are dates, in seconds since 1970."""
        return isinstance(self._formats[self.time_column], Date)

    def get_columns(self, column_type: str) -> list[str]:
        return [name for name, value in self.column_types.items() if value == column_type]

    def format_duration(self, duration: float, qualifier: str = "") -> str:
        """Return text such as "7 days", with `qualifier` before the unit."""
        return format_duration(duration, has_dates=self.has_dates, qualifier=qualifier)

    def read_rows(self, X: Any, names: Iterable[str]) -> "Events":
        """Read the times and the columns `names` of `X`, without labels or event IDs."""
        table = Table.from_input(X)
        selected_columns = {*names, self.time_column}
        schema = self.inputs.drop_columns(self._formats.keys() - selected_columns)
        cells = table.iterate_columns(schema.locate_in_table(table)[0])
        columns: dict[str, NDArray[Any]] = {}
        for name, column in zip(schema.used_columns, cells, strict=True):
            column_format, style = self._formats[name], table.styles.get(column.name, "")
            if name == self.time_column:
                assert isinstance(column_format, Date | Number)
                columns[name] = convert_times(column, column_format, style)
            elif isinstance(column_format, Date):
                columns[name] = column_format.to_seconds(column)[0]
            elif isinstance(column_format, Number):
                number_schema = schema.drop_columns(selected_columns - {name})
                columns[name] = number_schema.convert(table, {})[0][:, 0]
            else:
                columns[name] = read_keys(column)
        times = columns.pop(self.time_column)
        labels = np.full(len(times), UNKNOWN_LABEL, np.int32)
        return Events(self, times, columns, labels, np.zeros(len(times), np.int64))

    def read_events(self, X: Any, labels: Ints | None) -> "Events":
        """Read `X` as events with IDs. `labels` holds class indices, or `UNKNOWN_LABEL`."""
        events = self.read_rows(X, self._formats)
        if labels is not None and len(labels) != len(events):
            raise ImbAutoError(
                f"y must have one label for each of {len(events):,} rows; got {len(labels):,}."
            )
        columns = dict(events.columns)
        ids = columns.pop(self.id_column) if self.id_column else _identify_by_content(events)
        if self.id_column and (missing_count := int((ids == MISSING_KEY).sum())):
            raise ImbAutoError(
                f"event_id_column {self.id_column!r} must have a value in every row; got "
                f"{format_count(missing_count, 'missing value')}."
            )
        labels = events.labels if labels is None else labels.astype(np.int32)
        return replace(events, columns=columns, labels=labels, ids=ids)

    @cached_property
    def _formats(self) -> dict[str, object]:
        return dict(zip(self.inputs.used_columns, self.inputs.formats, strict=True))


@dataclass(frozen=True, eq=False)
class Events:
    """Rows of an event log, in any order.

    Attributes
    ----------
    schema : EventSchema
    times : ndarray of shape (rows,)
        Seconds since 1970 if ``schema.has_dates``.
    columns : dict of ndarray
        Numbers, and dates in seconds, are floats with NaN for a missing value. Entities and
        categories are int64 keys, with `Events.MISSING_KEY` for a missing value.
    labels : ndarray of shape (rows,)
        Indices into ``schema.classes``, or -1 if unknown.
    ids : ndarray of shape (rows,)
        A key that is the same whenever the same event is attached.
    """

    MISSING_KEY = MISSING_KEY

    schema: EventSchema
    times: Floats
    columns: dict[str, NDArray[Any]]
    labels: Ints
    ids: Ints

    def __len__(self) -> int:
        return len(self.times)

    def get_keys(self, names: Sequence[str]) -> Ints:
        """Return a key for each row's combination of values. With no `names`, all are equal."""
        if not names:
            return np.zeros(len(self), np.int64)
        keys = self.columns[names[0]]
        for name in names[1:]:
            is_missing = (keys == MISSING_KEY) | (self.columns[name] == MISSING_KEY)
            keys = np.where(is_missing, MISSING_KEY, combine_keys(keys, self.columns[name]))
        return keys

    def take(self, rows: Ints | Mask | slice) -> Self:
        columns = {name: values[rows] for name, values in self.columns.items()}
        return type(self)(self.schema, self.times[rows], columns, self.labels[rows], self.ids[rows])

    def select_columns(self, names: Iterable[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names})

    def hide_labels(self) -> Self:
        return replace(self, labels=np.full_like(self.labels, UNKNOWN_LABEL))

    def concatenate(self, other_events: Self) -> Self:
        return type(self)(
            self.schema,
            np.append(self.times, other_events.times),
            {
                name: np.append(values, other_events.columns[name])
                for name, values in self.columns.items()
            },
            np.append(self.labels, other_events.labels),
            np.append(self.ids, other_events.ids),
        )

    def hash_contents(self) -> Ints:
        """Hash each row's time and columns."""
        keys: Ints = (self.times + 0.0).view(np.int64)
        for name in sorted(self.columns):
            values = self.columns[name]
            if values.dtype.kind == "f":
                # fmin gives every NaN one bit pattern.
                values = round_to_single_precision(np.fmin(values, np.inf) + 0.0).view(np.int64)
            keys = combine_keys(keys, values)
        return keys


def _identify_by_content(events: Events) -> Ints:
    """Return event IDs: each row's hash, combined with its rank among equal rows."""
    hashes = events.hash_contents()
    repeated_rows = np.flatnonzero(find_repeated_keys(hashes))
    ranks = 1 + pd.Series(repeated_rows).groupby(hashes[repeated_rows]).cumcount().to_numpy()
    hashes[repeated_rows] = combine_keys(hashes[repeated_rows], ranks)
    return hashes

"""Group rows into review cases, one per period and entity, and rank each period's cases."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints
from imbauto.data.events.keys import MISSING_KEY, read_keys
from imbauto.data.events.time_axis import read_duration
from imbauto.data.parsing.cells import format_count
from imbauto.data.parsing.dates import SECONDS_PER_DAY
from imbauto.data.parsing.formats import Date
from imbauto.data.row_data import (
    convert_times,
    get_named_column,
    infer_time_format,
    read_numbers,
    to_column,
)
from imbauto.data.table import Table
from imbauto.errors import ImbAutoError
from imbauto.model.host_model import EvaluableModel
from imbauto.notices import Notice, emit_warnings

# Periods are counted from Monday, 5 January 1970, so that a week starts on a Monday.
PERIOD_ORIGIN_SECONDS = 4 * SECONDS_PER_DAY


@dataclass(frozen=True)
class QueueOptions:
    """The parameters of `ImbAutoClassifier.build_review_queue` that define the cases."""

    capacity: int
    period: Any = None
    entity_column: str | None = None
    amount_column: str | None = None
    time_column: str | None = None

    def __post_init__(self) -> None:
        capacity: object = self.capacity
        if isinstance(capacity, bool) or not isinstance(capacity, Integral) or int(capacity) < 1:
            raise ImbAutoError(f"capacity must be an integer >= 1; got {capacity!r}.")


def make_queue_options(*values: Any) -> QueueOptions | None:
    """Return the options with these field `values`, or None if all of them are None."""
    return QueueOptions(*values) if any(value is not None for value in values) else None


def rank_rows(
    model: EvaluableModel, X: Any, rows: Ints, probabilities: Floats, options: QueueOptions
) -> pd.DataFrame:
    """Return `rows` of `X` by period and decreasing priority, indexed by their indices in `X`.

    `case` numbers each pair of period and entity. A case's first row represents it: `rank` is its
    position in the period's queue from 1, and 0 for the case's other rows.
    """
    frame = pd.DataFrame({"probability": probabilities, "period": 0}, index=rows)
    if options.period is not None:
        frame["period"] = _read_periods(model, X, options)[rows]
    priority = "probability"
    if options.amount_column is not None:
        frame["amount"] = _read_amounts(X, options.amount_column)[rows]
        frame[priority := "expected_loss"] = frame["probability"] * frame["amount"]
    keys = rows
    if (name := options.entity_column) is not None:
        keys = read_keys(to_column(get_named_column(X, name, "as entity_column"), name))[rows]
        # A row without an entity is a case of its own.
        keys = np.where(keys == MISSING_KEY, -1 - rows, pd.factorize(keys)[0])
    frame["case"] = frame.groupby(["period", keys]).ngroup()
    frame = frame.sort_values(["period", priority], ascending=[True, False], kind="stable")
    is_first = ~frame["case"].duplicated()
    return frame.assign(rank=is_first.groupby(frame["period"]).cumsum() * is_first)


def find_time_column(model: EvaluableModel, options: QueueOptions) -> str:
    """Return `options.time_column`, or else `model.time_column`; raise if both are None."""
    if name := options.time_column or model.time_column:
        return name
    raise ImbAutoError(
        f"period={options.period!r} requires time_column (--times); got time_column=None and a "
        "model fitted without a time column."
    )


def _read_periods(model: EvaluableModel, X: Any, options: QueueOptions) -> Any:
    """Return the start of each row's period."""
    name = find_time_column(model, options)
    values = get_named_column(X, name, "as time_column")
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = values.dt.tz_localize(None)  # A team's day starts at local midnight.
    column, style = to_column(values, name), Table.from_input(X).styles.get(name, "")
    # One day's dates alone may not show whether the day or the month is first.
    schema = model.input_schema
    time_format = dict(zip(schema.used_columns, schema.formats, strict=True)).get(name)
    if not isinstance(time_format, Date):
        time_format = infer_time_format(column, style)
    has_dates = isinstance(time_format, Date)
    period_length = read_duration(options.period, "period", has_dates=has_dates)
    if not period_length:
        raise ImbAutoError(f"period must be a duration > 0; got {options.period!r}.")
    origin = PERIOD_ORIGIN_SECONDS * has_dates
    starts = (
        convert_times(column, time_format, style) - origin
    ) // period_length * period_length + origin
    return pd.to_datetime(starts, unit="s") if has_dates else starts


def _read_amounts(X: Any, name: str) -> Floats:
    amounts = read_numbers(get_named_column(X, name, "as amount_column"), name)
    is_missing = np.isnan(amounts)
    if not is_missing.any():
        return amounts
    if is_missing.all():
        raise ImbAutoError(f"amount_column {name!r} must hold numbers; got only missing values.")
    rows = format_count(int(is_missing.sum()), "row")
    message = f"{name!r} is missing in {rows}. Those rows are ranked with the mean amount."
    emit_warnings([Notice("amount_gaps", message)])
    return np.where(is_missing, np.nanmean(amounts), amounts)

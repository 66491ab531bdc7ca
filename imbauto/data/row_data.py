"""Parse per-row values that are not features: groups, times, weights and costs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints
from imbauto.data.column_names import find_column
from imbauto.data.parsing.cells import fold_case, format_cell, format_count, format_values
from imbauto.data.parsing.column import Column
from imbauto.data.parsing.date_inference import find_ambiguous_date
from imbauto.data.parsing.formats import Date, Number
from imbauto.data.parsing.numbers import POINT
from imbauto.data.parsing.styles import DATE_ORDERS, DECIMAL_MARKS, STYLES_ATTRIBUTE, infer_style
from imbauto.data.parsing.type_inference import infer_format
from imbauto.data.schema import Schema
from imbauto.data.table import Table, to_array_like
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice, emit_warnings


def read_numbers(values: Any, name: str) -> Floats:
    """Parse `values` as finite numbers, with NaN for missing values. Raise for any other value."""
    style = getattr(values, "attrs", {}).get(STYLES_ATTRIBUTE, {}).get(name, "")
    return _parse_numbers(to_column(values, name), style)


def to_column(values: Any, name: str, row_count: int | None = None) -> Column:
    values = to_array_like(values, name)
    if values.ndim != 1 or row_count not in (None, len(values)):
        expected_shape = "one dimension" if row_count is None else f"shape ({row_count},)"
        raise ImbAutoError(
            f"{name} must have one value for each row, in {expected_shape}; "
            f"got shape {values.shape}."
        )
    return Column.from_values(name, values)


def read_groups(column: Column) -> Ints:
    """Encode the groups as integers from 0. A row with a missing value is a singleton group."""
    values, codes = column.distinct
    if column.kind not in "iuf":
        # Merging two groups is harmless, while splitting one would leak.
        keys = np.array([fold_case(format_cell(value)) or None for value in values], object)
        codes = np.append(pd.factorize(keys)[0], -1)[codes]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes).astype(np.intp)


def infer_time_format(column: Column, style: str) -> Number | Date:
    decoded_column = _decode_categories(column)
    column_format = infer_format(decoded_column, style)
    if not isinstance(column_format, Date):
        return _infer_number_format(decoded_column, style)
    if style not in DATE_ORDERS and (example := find_ambiguous_date(decoded_column)):
        raise ImbAutoError(
            f"The dates in {column.name!r} must be unambiguous, such as year-month-day; got "
            f"{example!r}, which could be day first or month first."
        )
    return replace(column_format, timezone="UTC")


def convert_times(
    column: Column, time_format: Number | Date, style: str, *, allow_missing: bool = False
) -> Floats:
    """Return numeric times unchanged, and dates as seconds since 1970."""
    column = _decode_categories(column)
    if style in (DATE_ORDERS if isinstance(time_format, Date) else DECIMAL_MARKS):
        time_format = replace(time_format, style=style)
    if isinstance(time_format, Number):
        times = _convert_numbers(column, time_format)
    else:
        times, invalid_counts = time_format.to_seconds(column)
        _check_parsed(invalid_counts, column.name, "dates")
    return times if allow_missing else _check_complete(times, column.name, "time")


def _decode_categories(column: Column) -> Column:
    return Column(column.name, np.asarray(column.cells)) if column.is_categorical else column


def read_weights(column: Column, style: str, y: Ints) -> Floats:
    weights = _check_complete(_parse_numbers(column, style), column.name, "weight")
    if weights.min() < 0:
        raise ImbAutoError(f"{column.name!r} must be non-negative; got {weights.min():g}.")
    if np.count_nonzero(np.bincount(y, weights)) < 2:
        raise ImbAutoError(
            f"{column.name!r} must be positive in at least 2 classes; got weights that are all "
            "zero, or positive in only one class."
        )
    return weights


def _parse_numbers(column: Column, style: str) -> Floats:
    return _convert_numbers(column, _infer_number_format(column, style))


def _infer_number_format(column: Column, style: str) -> Number:
    if column.kind in "iuf":
        return Number()
    default_mark = style if style in DECIMAL_MARKS else POINT
    decimal_mark = infer_style(column.sample, DECIMAL_MARKS) or default_mark
    inferred_format = infer_format(column, decimal_mark)
    return inferred_format if isinstance(inferred_format, Number) else Number(decimal_mark)


def _convert_numbers(column: Column, column_format: Number) -> Floats:
    numbers, invalid_counts = column_format.convert(column)
    if infinite_count := int(np.isinf(numbers).sum()):
        invalid_counts["infinity"] = infinite_count
    _check_parsed(invalid_counts, column.name, "numbers")
    return np.array(numbers, float)


def _check_parsed(invalid_counts: dict[str, int], name: str, expected_type: str) -> None:
    if invalid_counts:
        count_text = format_count(sum(invalid_counts.values()), "other value")
        examples = format_values(invalid_counts)
        raise ImbAutoError(f"{name!r} must hold {expected_type}; got {count_text}: {examples}.")


def _check_complete(values: Floats, name: str, quantity: str) -> Floats:
    if missing_count := int(np.isnan(values).sum()):
        rows = format_count(missing_count, "row")
        raise ImbAutoError(f"{name!r} must have a {quantity} in every row; got none in {rows}.")
    return values


def read_amounts(X: Any, schema: Schema, column: str | None) -> Floats | None:
    """Parse the amounts in `column`, in its fitted format if any. Missing values stay NaN."""
    if column is None:
        return None
    amount_schema = schema.drop_columns(set(schema.used_columns) - {column})
    if amount_schema.levels == (0,):
        amounts = amount_schema.transform(X)[0][:, 0]
    else:
        amounts = read_numbers(get_named_column(X, column, "for the cost of a miss"), column)
    if np.isnan(amounts).any():
        message = (
            f"Missing amounts in {column!r} are imputed with the training mean. "
            "If that mean is unknown, their rows are flagged."
        )
        emit_warnings([Notice("amount_gaps", message)])
    return amounts


def get_named_column(X: Any, name: str, purpose: str) -> Any:
    table = Table.from_input(X)
    index = find_column(name, table.names, purpose)
    return table.data.iloc[:, index] if hasattr(table.data, "iloc") else table.data[:, index]

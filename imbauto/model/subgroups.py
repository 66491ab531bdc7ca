"""Split rows into subgroups by the values of one or several columns."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints
from imbauto.data.parsing.cells import fold_case, format_cell
from imbauto.data.parsing.column import Column
from imbauto.data.parsing.formats import Category, Number
from imbauto.data.parsing.type_inference import infer_format
from imbauto.data.row_data import get_named_column, to_column
from imbauto.data.schema import Schema
from imbauto.data.table import Table
from imbauto.errors import ImbAutoError

MAX_SUBGROUPS = 100
MISSING_SUBGROUP = "(missing)"
# A numeric column with more distinct values than this is binned at its quantiles.
MAX_UNBINNED_VALUES = 20
BIN_COUNT = 5


def index_subgroups(X: Any, by: Any, rows: Ints, schema: Schema) -> dict[str, dict[str, Ints]]:
    """Return the indices into `rows` of each subgroup, by column name and subgroup name."""
    table = Table.from_input(X)
    formats = dict(zip(schema.used_columns, schema.formats, strict=True))
    subgroups: dict[str, dict[str, Ints]] = {}
    for column in _read_columns(table, by):
        column = column.take(rows)
        is_nominal = column.is_categorical or isinstance(formats.get(column.name), Category)
        numbers = None if is_nominal else _parse_continuous(column, table.styles)
        names, codes = _encode_values(column) if numbers is None else _bin_numbers(numbers)
        names.append(MISSING_SUBGROUP)
        subgroups[column.name] = {
            names[code]: np.flatnonzero(codes == code)
            for code in sorted(np.unique(codes), key=lambda code: code < 0)
        }
    return subgroups


def _read_columns(table: Table, by: Any) -> list[Column]:
    if isinstance(by, pd.DataFrame):
        return [to_column(values, str(name), len(table)) for name, values in by.items()]
    names = [by] if isinstance(by, str) else by
    if isinstance(by, str) or _is_name_list(by, table):
        return [
            to_column(get_named_column(table.data, name, "to use as by"), name) for name in names
        ]
    name = getattr(by, "name", None)
    return [to_column(by, name if isinstance(name, str) and name else "by", len(table))]


def _is_name_list(by: Any, table: Table) -> bool:
    """Whether `by` lists column names, rather than one value for each row."""
    if not (isinstance(by, list | tuple) and all(isinstance(item, str) for item in by)):
        return False
    return len(by) != len(table) or (len(set(by)) == len(by) and set(by) <= set(table.names))


def _parse_continuous(column: Column, styles: Any) -> Floats | None:
    """Return the values of a numeric column that needs binning, and None for any other."""
    if len(column.distinct[0]) <= MAX_UNBINNED_VALUES:
        return None
    style = styles.get(column.name, "")
    column_format = Number() if column.kind in "iuf" else infer_format(column, style)
    if not isinstance(column_format, Number):
        return None
    return np.asarray(column_format.convert(column)[0], float)


def _bin_numbers(numbers: Floats) -> tuple[list[str], Ints]:
    """Return the names of quantile bins, and each row's bin; -1 for a missing value."""
    finite_values = numbers[np.isfinite(numbers)]
    quantiles = np.unique(
        np.quantile(finite_values, np.linspace(0, 1, BIN_COUNT + 1), method="lower")
    )
    # Two significant digits of the narrowest bin keep the edges short and distinct.
    decimal_count = 1 - math.floor(math.log10(np.diff(quantiles).min()))
    inner_edges = np.quantile(finite_values, np.arange(1, BIN_COUNT) / BIN_COUNT, method="lower")
    # A constant upper tail would otherwise share a bin with every smaller value.
    edges = np.unique(inner_edges.clip(max=np.unique(finite_values)[-2]).round(decimal_count)) + 0.0
    texts = [np.format_float_positional(edge, trim="-") for edge in edges]
    inner_names = (
        f"over {lower_edge} to {upper_edge}" for lower_edge, upper_edge in pairwise(texts)
    )
    names = [f"up to {texts[0]}", *inner_names, f"over {texts[-1]}"]
    return names, np.where(np.isnan(numbers), -1, edges.searchsorted(numbers))


def _encode_values(column: Column) -> tuple[list[str], Ints]:
    """Return the sorted names of the values, and each row's index into them; -1 if missing."""
    values, codes = column.distinct
    texts = list(map(format_cell, values))
    # Spellings that differ only in case or spacing are one subgroup, as labels are.
    spellings = {"": "", MISSING_SUBGROUP: ""}
    texts = [spellings.setdefault(fold_case(text), text) for text in texts]
    names = sorted(set(texts) - {""}, key=float if column.kind in "iuf" else str)
    if len(names) > MAX_SUBGROUPS:
        raise ImbAutoError(
            f"by must have at most {MAX_SUBGROUPS} distinct values unless it is numeric; "
            f"got {len(names):,} in {column.name!r}. Merge its values first."
        )
    return names, pd.Index(names).get_indexer([*texts, ""])[codes]

"""Convert a file's text columns to a DataFrame, preserving the spelling of labels and codes."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbauto.data.io.layout import UNNAMED_PREFIX, has_value
from imbauto.data.io.source import Source
from imbauto.data.labels import MAX_DISCRETE_VALUES
from imbauto.data.limits import MAX_CELL_LENGTH, check_cell_length
from imbauto.data.parsing.column import may_contain
from imbauto.data.parsing.numbers import CODE_PATTERN, COMMA
from imbauto.data.parsing.styles import DECIMAL_MARKS, STYLES_ATTRIBUTE, Styles, infer_styles
from imbauto.data.table import from_arrow

SAMPLE_SIZE = 100
_TEXT_DTYPE = pd.StringDtype("pyarrow", np.nan)
# Shuffling makes the first cells of a sample representative of a sorted column.
_SHUFFLED_INDICES = np.random.default_rng(0).permutation(SAMPLE_SIZE)


def to_typed_frame(table: pa.Table, source: Source) -> pd.DataFrame:
    """Convert the columns of unformatted numbers to numeric types. The others stay text."""
    texts = {
        name: column
        for name, column in zip(table.column_names, table.columns, strict=True)
        if not (name.startswith(UNNAMED_PREFIX) and column.null_count == len(column))
    }
    declared_names = source.nominal_columns | source.text_columns
    numbers = {
        name: numeric_column
        for name, column in texts.items()
        if name not in declared_names and (numeric_column := _to_numbers(column)) is not None
    }
    styles = infer_file_styles(table, (name for name in texts if name not in numbers), source)
    if COMMA in styles.values():
        # With decimal commas, 1.234 may mean 1234, so it stays text until its format is inferred.
        styles = infer_file_styles(table, texts, source)
        numbers = {
            name: values
            for name, values in numbers.items()
            if values.dtype.kind != "f" or styles.get(name) != COMMA
        }
    columns = {
        name: numbers[name] if name in numbers else _to_text(column, name, source)
        for name, column in texts.items()
    }
    frame = pd.DataFrame(columns, copy=False)
    text_styles = {name: style for name, style in styles.items() if name not in numbers}
    frame.attrs[STYLES_ATTRIBUTE] = Styles(text_styles)
    return frame


def to_verbatim_frame(table: pa.Table, styles: dict[str, str]) -> pd.DataFrame:
    """Convert `table` without changing any column's type."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        _check_cell_lengths(column, name)
    frame = from_arrow(table)
    frame.attrs[STYLES_ATTRIBUTE] = Styles(styles)
    return frame


def infer_file_styles(table: pa.Table, names: Iterable[str], source: Source) -> dict[str, str]:
    """Return the decimal marks and date orders that a sample of the rows determines."""
    sample_size = min(len(table), SAMPLE_SIZE)
    ranks = _SHUFFLED_INDICES[sample_size > _SHUFFLED_INDICES]
    row_indices = ranks * (len(table) - 1) // max(sample_size - 1, 1)
    sample = table.select(list(names)).take(row_indices)
    texts = {
        name: [text for text in cells.to_pylist() if has_value(text)]
        for name, cells in zip(sample.column_names, sample.columns, strict=True)
        if source.style or may_contain(cells, b"0123456789")
    }
    styles = infer_styles(texts)
    if source.style in DECIMAL_MARKS:
        return dict.fromkeys(texts, source.style) | styles
    return styles


def _check_cell_lengths(column: Any, name: str) -> None:
    if pa.types.is_dictionary(column.type):
        dictionaries = [chunk.dictionary for chunk in column.chunks]
        column = pa.chunked_array(dictionaries, column.type.value_type)
    # Bytes are quicker to count than characters.
    is_text = column.type in (pa.string(), pa.large_string())
    if is_text and (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_CELL_LENGTH:
        check_cell_length(pc.max(pc.utf8_length(column)).as_py(), name)


def _to_text(column: Any, name: str, source: Source) -> Any:
    _check_cell_lengths(column, name)
    values = _TEXT_DTYPE.__from_arrow__(column)
    return values.astype("category") if name in source.nominal_columns else values


def _to_numbers(column: Any) -> Any:
    """Return a column as numbers, unless that would change how a label or a code is written."""
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    head_cells = column.slice(0, SAMPLE_SIZE)
    # Arrow casts every cell before it raises, so test a sample first.
    head_cells = (
        head_cells
        if head_cells.null_count < len(head_cells)
        else column.drop_null().slice(0, SAMPLE_SIZE)
    )
    texts = set(head_cells.to_numpy()) - {None}
    with suppress(pa.ArrowInvalid):
        if "".join(texts).replace("-", "").isdigit():
            with suppress(pa.ArrowInvalid):
                return _to_integers(column)
        head_cells.cast(pa.float64())
        return _to_floats(column, texts)
    return None


def _to_integers(column: Any) -> Any:
    integers = column.cast(pa.int64())
    # Any other way to write an integer, such as 007 or -0, is longer than the canonical one.
    values = integers.drop_null().to_numpy()
    magnitudes = np.abs(values)
    character_count = len(values) + np.count_nonzero(values < 0)
    for exponent in range(1, len(str(magnitudes.max()))):
        character_count += np.count_nonzero(magnitudes >= 10**exponent)
    if character_count != pc.sum(pc.binary_length(column)).as_py():
        return None
    return pd.Int64Dtype().__from_arrow__(integers) if column.null_count else values.copy()


def _to_floats(column: Any, texts: set[str]) -> Any:
    if any(map(CODE_PATTERN.fullmatch, filter(str.isdigit, texts))):
        return None
    floats = column.cast(pa.float64())
    if len(texts) <= MAX_DISCRETE_VALUES:
        unique_values = column.unique().drop_null()
        if len(unique_values) <= MAX_DISCRETE_VALUES and any(
            text != str(float(text)) or text == "nan" for text in unique_values.to_pylist()
        ):
            return None
    return np.require(floats.to_numpy(), requirements="W")

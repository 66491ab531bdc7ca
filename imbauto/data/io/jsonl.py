"""JSON Lines, and a JSON array of records. Numbers keep the digits they were written with."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

import pyarrow as pa

from imbauto.data.column_names import check_unique_names
from imbauto.data.io.source import Source, make_text_tables
from imbauto.data.io.streams import iter_lines
from imbauto.data.limits import MAX_LINE_LENGTH, check_size
from imbauto.data.parsing.numbers import POINT
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

BLOCK_CHARACTERS = 2**20

_WHITESPACE = re.compile(r"\s*")
_DELIMITER = re.compile(r"\s*([,\]])")


def open_json(
    text: IO[str], notices: list[Notice], *, array_offset: int | None, is_streaming: bool
) -> Source:
    """Open JSON Lines, or the array whose first record starts at character `array_offset`."""
    # Records may omit their empty fields, so only a full pass finds every column.
    fields: dict[str, Any] = {}
    for row_count, record in enumerate(_iter_records(text, array_offset), 1):
        fields |= record
        check_size(0 if is_streaming else row_count, len(fields))
    names = list(fields)

    def read_columns(column_indices: Sequence[int]) -> Iterator[pa.Table]:
        selected_names = [names[index] for index in column_indices]
        records = _iter_records(text, array_offset)
        rows = ([_format_value(record.get(name)) for name in selected_names] for record in records)
        return make_text_tables(rows, selected_names)

    return Source(names, read_columns, style=POINT, notices=notices)


def _flatten_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Flatten {"a": {"b": 1}} to {"a.b": 1}."""
    flat_pairs = []
    for name, value in pairs:
        if isinstance(value, dict):
            if len(name) * len(value) > MAX_LINE_LENGTH:
                raise ImbAutoError(
                    f"The flattened column names of {name!r:.40} must be within the limit of "
                    f"{MAX_LINE_LENGTH:,} characters; got {len(name) * len(value):,}."
                )
            flat_pairs += [(f"{name}.{nested_name}", cell) for nested_name, cell in value.items()]
        else:
            flat_pairs.append((name, value))
    record = dict(flat_pairs)
    if len(record) < len(flat_pairs):
        check_unique_names([name for name, _ in flat_pairs])
    return record


_DECODER = json.JSONDecoder(
    object_pairs_hook=_flatten_object, parse_float=str, parse_int=str, parse_constant=str
)


def _iter_records(text: IO[str], array_offset: int | None) -> Iterator[dict[str, Any]]:
    text.seek(0)
    values = _decode_lines(text) if array_offset is None else _decode_array(text, array_offset)
    try:
        for row_number, value in enumerate(values, 1):
            if not isinstance(value, dict):
                raise ImbAutoError(f"Row {row_number:,} must be a JSON object; got {value!r:.40}.")
            yield value
    except RecursionError:
        raise ImbAutoError(
            "A JSON record is nested beyond the recursion limit; expected flat or shallowly "
            "nested objects."
        ) from None


def _decode_lines(text: IO[str]) -> Iterator[Any]:
    for line_number, line in enumerate(iter_lines(text), 1):
        if line.strip() and not line.startswith(("```", "//", "#")):
            try:
                yield _DECODER.decode(line)
            except json.JSONDecodeError as error:
                raise _make_syntax_error(line_number, error.msg) from None


def _decode_array(text: IO[str], offset: int) -> Iterator[Any]:
    """Yield the elements of an array, holding only a block of its text at a time."""
    previous_line_count = text.read(offset).count("\n")
    buffer, index, delimiter = "", 0, ","
    while delimiter == ",":
        try:
            value, delimiter, index = _decode_element(buffer, index)
        except json.JSONDecodeError as error:
            line_number = previous_line_count + error.lineno
            if len(buffer) - index > MAX_LINE_LENGTH:
                raise ImbAutoError(
                    f"The record at line {line_number:,} is not valid JSON ({error.msg}), "
                    f"or is longer than the limit of {MAX_LINE_LENGTH:,} characters."
                ) from None
            # The element may continue in the next block.
            if not (block := text.read(BLOCK_CHARACTERS)):
                raise _make_syntax_error(line_number, error.msg) from None
            previous_line_count += buffer.count("\n", 0, index)
            buffer, index = buffer[index:] + block, 0
        else:
            yield value
    if buffer[index:].strip() or any(map(str.strip, iter_lines(text))):
        line_number = previous_line_count + buffer.count("\n", 0, index) + 1
        raise _make_syntax_error(line_number, "Extra data after the array")


def _decode_element(buffer: str, index: int) -> tuple[Any, str, int]:
    """Return the element at `index`, the comma or bracket after it, and the index after that."""
    whitespace = _WHITESPACE.match(buffer, index)
    assert whitespace
    value, end = _DECODER.raw_decode(buffer, whitespace.end())
    if not (delimiter := _DELIMITER.match(buffer, end)):
        raise json.JSONDecodeError("Expecting ',' or ']'", buffer, end)
    return value, delimiter[1], delimiter.end()


def _make_syntax_error(line_number: int, reason: str) -> ImbAutoError:
    return ImbAutoError(
        f"Line {line_number:,} is not valid JSON ({reason}). "
        "Write one object on each line, or one array of objects."
    )


def _format_value(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

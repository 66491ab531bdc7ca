"""Delimited text. Arrow parses the regular blocks, and the csv module parses the others."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from operator import length_hint
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from imbauto.data.io.layout import HEAD_ROW_COUNT, Row, filter_data_rows, find_layout
from imbauto.data.io.source import MAX_BATCH_GROWTH, MIN_BATCH_ROWS, Source, make_text_tables
from imbauto.data.io.streams import iter_lines, read_line
from imbauto.data.limits import MAX_CELL_LENGTH, check_size
from imbauto.data.parsing.cells import format_count
from imbauto.data.parsing.column import may_contain
from imbauto.data.parsing.numbers import is_number
from imbauto.data.parsing.styles import DECIMAL_MARKS, find_ambiguous_value, infer_style
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

# In order of precedence on a tie, because commas also occur inside numbers and names.
SEPARATORS = "\t;|,"
BLOCK_CHARACTERS = 2**22
MAX_HEAD_CHARACTERS = 2**20

_SEPARATOR_DECLARATION = re.compile(r'"?sep=([^"\n])"?\s*', re.I)


def open_delimited(text: IO[str], notices: list[Notice], *, keeps_empty_rows: bool) -> Source:
    # The csv module has one limit per process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    head_lines = _read_head(text)
    if declaration := _SEPARATOR_DECLARATION.fullmatch(head_lines[0] if head_lines else ""):
        head_lines[0] = "\n"
    separator = declaration[1] if declaration else _detect_separator(head_lines)
    rows, end_lines = _parse_head(head_lines, separator)
    layout = find_layout(rows)
    notices += layout.notices
    if separator == ";":
        notices += _make_ambiguity_notices(rows[layout.data_start :])
    header_line_count = end_lines[layout.data_start - 1]
    parser = _BlockParser(text, separator, layout.names, notices, header_line_count)

    def read_columns(column_indices: Sequence[int]) -> Iterator[pa.Table]:
        wide_block_size = min(
            MIN_BATCH_ROWS * len(head_lines[-1]), MAX_BATCH_GROWTH * BLOCK_CHARACTERS
        )
        block_size = max(BLOCK_CHARACTERS, wide_block_size)
        raw_tables = parser.parse_tables("".join(head_lines[header_line_count:]), block_size)
        tables = filter_data_rows(raw_tables, notices, keeps_empty_rows=keeps_empty_rows)
        return (table.select(column_indices) for table in tables)

    return Source(layout.names, read_columns, notices=notices)


@dataclass
class _BlockParser:
    """Parses the rows below the header in blocks, and tracks the line number."""

    text: IO[str]
    separator: str
    names: list[str]
    notices: list[Notice]
    line_number: int
    short_row_count: int = 0
    first_short_line: int = 0
    has_padding: bool = False

    def parse_tables(self, prefix: str, block_size: int) -> Iterator[pa.Table]:
        while block := prefix + self.text.read(block_size) + read_line(self.text):
            prefix = ""
            data = (block if block.endswith("\n") else block + "\n").encode()
            table = self._parse_regular(block, data)
            tables: Iterable[pa.Table] = [table]
            if table is None:
                # Padding short rows can multiply a block's size, so the rows are batched.
                tables = make_text_tables(self._parse_rows(block), self.names)
            yield from map(self._strip_cells, tables) if self._may_be_padded(data) else tables
        if self.short_row_count:
            message = (
                f"{format_count(self.short_row_count, 'row')}, first on line "
                f"{self.first_short_line:,}, had fewer cells than the header. The last columns "
                "were read as missing. Check that the file is not truncated."
            )
            self.notices.append(Notice("short_rows", message))
        if self.has_padding:
            self.notices.append(Notice("spaces", "Ignored the spaces around some values."))

    def _parse_regular(self, block: str, data: bytes) -> pa.Table | None:
        """Parse a block whose rows all have the header's column count, or return None."""
        if self.separator not in SEPARATORS:
            return None
        has_quotes = '"' in block
        # Arrow does not recognise a quote that follows a space.
        if has_quotes and ' "' in block and re.search(f'{re.escape(self.separator)} +"', block):
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=self.names,
                    block_size=max(2**20, len(data) // 4),
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=has_quotes),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(self.names, pa.large_string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        # Arrow closes a quote that the block leaves open, and the cell keeps the newline.
        if has_quotes and len(table) and (table[-1][-1].as_py() or "").endswith("\n"):
            return None
        self.line_number += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        return table

    def _parse_rows(self, block: str) -> Iterator[Row]:
        """Parse a block row by row, reading past its end if that is inside a quoted cell."""
        line_count = block.count("\n") + (not block.endswith("\n"))
        # An unclosed quote consumes this extra line too.
        source = chain(io.StringIO(block), iter_lines(self.text), sentinel := iter("\n"))
        reader = _make_reader(source, self.separator)
        column_count = len(self.names)
        while reader.line_num < line_count:
            line_number = self.line_number + reader.line_num + 1
            try:
                row = next(reader)
            except csv.Error:
                raise ImbAutoError(
                    f"A cell on line {line_number:,} exceeds the limit of {MAX_CELL_LENGTH:,} "
                    "characters. Shorten the cell, or check for a quote that is never closed."
                ) from None
            if reader.line_num > line_count and not length_hint(sentinel):
                raise ImbAutoError(
                    f'A quote (") on line {line_number:,} is never closed; expected a closing '
                    "quote before the end of the file."
                )
            if len(row) == column_count:
                yield row
            elif len(row) > column_count or any(map(str.strip, row)):
                yield self._resize_row(row, line_number)
        self.line_number += reader.line_num

    def _resize_row(self, row: Row, line_number: int) -> Row:
        column_count = len(self.names)
        if any(map(str.strip, row[column_count:])):
            raise ImbAutoError(
                f"Line {line_number:,} has {len(row)} cells, but the header has {column_count}. "
                f"Quote the values that contain {self.separator!r}, or name the extra column."
            )
        if len(row) < column_count:
            self.first_short_line = self.first_short_line or line_number
            self.short_row_count += 1
        return (row + [""] * column_count)[:column_count]

    def _may_be_padded(self, data: bytes) -> bool:
        """Return whether a cell in `data` may start or end with a space or a tab."""
        if b"\t" in data and self.separator != "\t":
            return True
        if b" " not in data:
            return False
        byte_values = np.frombuffer(data, np.uint8)
        space_indices, is_edge = np.flatnonzero(byte_values == ord(" ")), np.zeros(256, bool)
        is_edge[list(f'{self.separator}\n"'.encode())] = True
        # Before the first byte, the index wraps around to the final newline.
        neighbours = (byte_values[space_indices + offset] for offset in (-1, 1))
        return any(is_edge[values].any() for values in neighbours)

    def _strip_cells(self, table: pa.Table) -> pa.Table:
        columns = table.columns
        for index, column in enumerate(columns):
            if not may_contain(column, b" \t"):
                continue
            stripped_cells = pc.utf8_trim_whitespace(column)
            if not stripped_cells.equals(column):
                self.has_padding = True
                columns[index] = pc.if_else(pc.equal(stripped_cells, ""), None, stripped_cells)
        return pa.table(columns, names=self.names)


def _make_reader(lines: Any, separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _read_head(text: IO[str]) -> list[str]:
    lines: list[str] = []
    character_count = 0
    for line in islice(iter_lines(text), HEAD_ROW_COUNT):
        lines.append(line)
        character_count += len(line)
        if character_count > MAX_HEAD_CHARACTERS and len(lines) >= 8:
            break
    if sum(line.count("\0") for line in lines) > character_count / 4 and "\0" in lines[0]:
        raise ImbAutoError(
            "The file is not text in a known format: expected UTF-8 or a byte-order mark; got "
            "more than 25% NUL characters. If it is UTF-16 without a byte-order mark, pass "
            "--encoding utf-16-le."
        )
    return lines


def _parse_head(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Return the rows in `lines`, and the line number on which each ends."""
    reader = _make_reader(lines, separator)
    rows, end_lines = [], []
    try:
        for row in reader:
            check_size(0, len(row))
            rows.append(row)
            end_lines.append(reader.line_num)
    except csv.Error:
        if not rows:
            raise ImbAutoError(
                f"A cell in the header is longer than the limit of {MAX_CELL_LENGTH:,} characters; "
                "expected column names. Check for an unclosed quote."
            ) from None
    return rows, end_lines


def _detect_separator(lines: list[str]) -> str:
    """Return the separator that gives the most rows the same number of cells."""
    candidates = [separator for separator in SEPARATORS if any(separator in line for line in lines)]
    if len(candidates) == 1:
        return candidates[0]

    def count_uniform_rows(separator: str) -> int:
        with suppress(ImbAutoError):
            rows = _parse_head(lines, separator)[0]
            return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        return 0

    if candidates:
        return max(candidates, key=count_uniform_rows)
    word_rows = [line.split() for line in lines if line.strip()]
    is_aligned = len({len(row) for row in word_rows}) == 1 and len(word_rows[0]) > 2
    return " " if is_aligned and any(map(is_number, word_rows[-1])) else ","


def _make_ambiguity_notices(rows: list[Row]) -> list[Notice]:
    """Report an ambiguous decimal point: in a semicolon-separated file, 1.200 may mean 1200."""
    columns = [cells for cells in zip(*filter(None, rows), strict=False) if is_number(cells[0])]
    if any(infer_style(cells, DECIMAL_MARKS) for cells in columns):
        return []
    dotted_cells = (cell for cells in columns for cell in cells if "." in cell)
    if not (example := find_ambiguous_value(dotted_cells, DECIMAL_MARKS)):
        return []
    message = (
        f"The point in numbers such as {example!r} is ambiguous, and was read as a decimal mark. "
        "If it separates thousands, save the file without it."
    )
    return [Notice("ambiguous", message)]

"""Locate the header and the data in a grid of cells, excluding titles, footers and empty rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imbauto.arrays import Ints
from imbauto.data.column_names import check_unique_names
from imbauto.data.limits import MIN_EXPANDED_BYTES, check_expansion, check_size
from imbauto.data.parsing.cells import POSSIBLE_MISSING_TOKENS, format_count, format_values
from imbauto.data.parsing.numbers import is_number
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

HEAD_ROW_COUNT = 60
UNNAMED_PREFIX = "Unnamed: "

# The sample that suffices to infer whether a column is numeric.
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 5, 40
_MAX_FOOTER_ROWS = 10
_NON_UNIT_TOKENS = POSSIBLE_MISSING_TOKENS | {"unknown", "unk", "pending", "tbd", "error"}
_TOTAL_PATTERN = re.compile(
    r"((grand |sub-?)?totals?|sum|average|mean|summe|gesamt|totale|totaal|suma|somme):?", re.I
)
# An empty row, a code fence, or the rule that databases and Markdown draw under a header.
_DECORATION_PATTERN = re.compile(r"|```.*|(?=[-+: ]++\Z).*---.*")
_NOTE_PATTERN = re.compile(r"```|\x1a|#.*|\(.*\)|.*[^\W\d]: .*|\S+( \S+){2,}", re.S)

type Row = list[str]


@dataclass(frozen=True)
class Layout:
    """The column names, and the index of the grid's first data row."""

    names: list[str]
    data_start: int
    notices: list[Notice]


def find_layout(head_rows: Sequence[Row]) -> Layout:
    """Find the header among the first rows of a grid."""
    stripped_rows = enumerate(list(map(str.strip, row)) for row in head_rows)
    indexed_rows = [
        (i, row) for i, row in stripped_rows if not _DECORATION_PATTERN.fullmatch("".join(row))
    ]
    if not indexed_rows:
        raise ImbAutoError("The file is empty; expected a header and at least 1 row.")
    rows = [row for _, row in indexed_rows]
    check_size(0, max(map(len, rows)))
    index = _find_header(rows)
    _check_header(rows[index], rows[index + 1 :])
    notices = []
    if index:
        skipped_description = (
            f"{format_count(index, 'row')} above the header, from {_format_row(rows[0])}"
        )
        notices.append(Notice("layout", f"Skipped {skipped_description}."))
    names = [name or f"{UNNAMED_PREFIX}{i}" for i, name in enumerate(rows[index])]
    check_unique_names(names)
    if len(rows) > index + 2 and _is_unit_row(rows[index + 1], rows[index + 2 :]):
        index += 1
        notices.append(Notice("layout", f"Skipped a row of units: {_format_row(rows[index])}."))
    data_start = indexed_rows[index][0] + 1
    if head_rows[data_start:] and any("---" in cell for cell in head_rows[data_start]):
        data_start += bool(_DECORATION_PATTERN.fullmatch("".join(head_rows[data_start])))
    return Layout(names, data_start, notices)


def filter_data_rows(
    tables: Iterable[pa.Table], notices: list[Notice], *, keeps_empty_rows: bool = False
) -> Iterator[pa.Table]:
    """Yield the data rows, without empty rows, repeated headers, totals or closing notes.

    With `keeps_empty_rows`, empty rows before the last data row remain, so no row index changes.
    """
    empty_count = retained_count = header_count = 0
    pending_row = None
    for raw_table in tables:
        table = _drop_headers(raw_table)
        row_indices = _find_nonempty_rows(table)
        header_count += len(raw_table) - len(table)
        empty_count += len(table) - len(row_indices)
        if pending_row is not None and len(row_indices) > _MAX_FOOTER_ROWS:
            yield pending_row
            pending_row = None
        if keeps_empty_rows:
            retained_count += len(table) - len(row_indices)
        elif len(row_indices) < len(table):
            table = table.take(row_indices)
        pending_row = table if pending_row is None else pa.concat_tables([pending_row, table])
        if keeps_empty_rows and not len(row_indices):
            # Empty rows stay in memory until a row of data follows them.
            check_expansion(pending_row.nbytes, MIN_EXPANDED_BYTES)
    if pending_row is not None:
        row_indices = _find_nonempty_rows(pending_row)
        data = pending_row.take(row_indices) if len(row_indices) < len(pending_row) else pending_row
        data = _drop_footer(data, notices)
        end = row_indices[len(data) - 1] + 1 if len(data) else 0
        retained_count -= len(pending_row) - len(row_indices) - (end - len(data))
        yield pending_row.slice(0, end)
    skipped_counts = {"empty row": empty_count - retained_count, "repeated header": header_count}
    for noun, count in skipped_counts.items():
        if count:
            notices.append(Notice("layout", f"Skipped {format_count(count, noun)}."))
    if retained_count:
        message = (
            f"Predicted {format_count(retained_count, 'row')} with every cell empty, "
            "so that the predictions stay aligned with the file's rows."
        )
        notices.append(Notice("empty_rows", message))


def has_value(cell: str | None) -> bool:
    return bool(cell and cell.lower() not in POSSIBLE_MISSING_TOKENS)


def _find_header(rows: list[Row]) -> int:
    """Return the index of the first mostly non-empty row that is not a title for the next."""
    data_rows = rows[len(rows) // 2 :]
    empty_counts = (cells.count("") for cells in zip_longest(*data_rows, fillvalue=""))
    used_columns = {i for i, count in enumerate(empty_counts) if 2 * count <= len(data_rows)} or {0}

    counts = (sum(i < len(row) and row[i] != "" for i in used_columns) for row in rows)
    index = next((i for i, count in enumerate(counts) if 2 * count > len(used_columns)), 0)
    while index + 2 < len(rows):
        row, next_row = rows[index], rows[index + 1]
        is_comment = row[0].startswith("# ") or row[0].endswith(":")
        # pandas leaves the index without a name.
        name_count = sum(map(bool, row)) + (not row[0] and all(row[1:]))
        is_next_longer = sum(map(bool, next_row)) > name_count
        if not ((is_comment or is_next_longer) and _is_header_like(next_row, rows[index + 2 :])):
            break
        index += 1
    return index


def _is_header_like(row: Row, next_rows: list[Row]) -> bool:
    return not any(
        is_number(cell) or any(cell in other_row[index : index + 1] for other_row in next_rows)
        for index, cell in enumerate(row[:_SAMPLE_COLUMNS])
        if has_value(cell)
    )


def _find_numeric_columns(rows: list[Row]) -> list[int]:
    columns = zip(*(row[:_SAMPLE_COLUMNS] for row in rows[:_SAMPLE_ROWS]), strict=False)
    values = (list(filter(has_value, cells)) for cells in columns)
    return [i for i, cells in enumerate(values) if cells and all(map(is_number, cells))]


def _is_unit_row(row: Row, next_rows: list[Row]) -> bool:
    if not _is_header_like(row, next_rows):
        return False
    numeric_indices = _find_numeric_columns(next_rows)
    text_indices = [
        i for i, cell in enumerate(row[:_SAMPLE_COLUMNS]) if cell.lower() not in _NON_UNIT_TOKENS
    ]
    # A code or a date, such as P001, belongs to a row of data.
    if any(re.search(r"\d\d", row[index]) for index in set(text_indices) - set(numeric_indices)):
        return False
    units = {row[index] for index in text_indices if index in numeric_indices}
    # One word beside other text is a row of data whose numbers are all "unknown".
    return len(units) > 1 or (len(units) == 1 and set(text_indices) <= set(numeric_indices))


def _check_header(header: Row, next_rows: list[Row]) -> None:
    """Raise if `header` holds data values. Years and column indices are valid names."""
    numbers = [cell for cell in header[:_SAMPLE_COLUMNS] if is_number(cell)]
    if 2 * len(numbers) <= len(header[:_SAMPLE_COLUMNS]):
        return
    words = ["" if is_number(cell) else cell for cell in header]
    sorted_numbers = sorted(set(numbers), key=lambda text: (len(text), text))
    is_increasing = len(numbers) > 2 and numbers == sorted_numbers
    is_index_row = set(numbers) <= set(map(str, range(len(header))))
    if _is_header_like(words, next_rows) and (any(words) or is_increasing or is_index_row):
        return
    raise ImbAutoError(
        f"The first row, {_format_row(header)}, holds values rather than column names; expected a "
        "header line that names each column."
    )


def _find_nonempty_rows(table: pa.Table) -> Ints:
    """Return the indices of the rows that have a non-null value."""
    if any(not column.null_count for column in table.itercolumns()):
        return np.arange(len(table))
    return np.flatnonzero(reduce(pc.or_, (column.is_valid() for column in table.itercolumns())))


def _drop_headers(table: pa.Table) -> pa.Table:
    """Drop the repeated headers of concatenated files."""
    names = table.column_names
    is_header = None
    for name, column in zip(names, table.itercolumns(), strict=True):
        if not name.startswith(UNNAMED_PREFIX):
            matches_name = pc.equal(column, name).fill_null(False)
            is_header = matches_name if is_header is None else pc.and_(is_header, matches_name)
            if not pc.any(is_header).as_py():
                return table
    return table.filter(pc.invert(is_header)) if is_header is not None and len(names) > 1 else table


def _drop_footer(table: pa.Table, notices: list[Notice]) -> pa.Table:
    for _ in range(min(_MAX_FOOTER_ROWS, len(table) - 1)):
        if table.num_columns < 2 or not _has_footer(table):
            break
        row = [column[-1].as_py() for column in table.itercolumns()]
        notices.append(Notice("layout", f"Skipped a total or note at the end: {_format_row(row)}."))
        table = table.slice(0, len(table) - 1)
    return table


def _has_footer(table: pa.Table) -> bool:
    cells = ((column, column[-1].as_py()) for column in table.itercolumns())
    values = ((column, cell) for column, cell in cells if cell)
    column, first_value = next(values)
    if _TOTAL_PATTERN.fullmatch(first_value):
        is_unique = pc.sum(pc.equal(column, first_value)).as_py() == 1
        return is_unique and all(
            is_number(cell) or cell in POSSIBLE_MISSING_TOKENS for _, cell in values
        )
    # A sentence is data if the rows above hold sentences too.
    sample = column.slice(0, len(column) - 1).slice(0, _SAMPLE_ROWS).drop_null().to_pylist()
    has_prose = any(_NOTE_PATTERN.fullmatch(cell) for cell in sample[: max(1, len(sample) // 2)])
    is_note = table[0][-1].is_valid and bool(_NOTE_PATTERN.fullmatch(first_value))
    return is_note and not has_prose and next(values, None) is None


def _format_row(row: Sequence[str | None]) -> str:
    return format_values(filter(None, row), 3)

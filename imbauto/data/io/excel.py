"""Excel and OpenDocument workbooks, which `workbook_process` parses."""

__lazy_modules__ = ["imbauto.data.io.workbook_process"]

import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa

from imbauto.data.io.layout import HEAD_ROW_COUNT, filter_data_rows, find_layout
from imbauto.data.io.source import Source, make_text_tables
from imbauto.data.io.workbook_process import MEMORY_ERROR_STATUS, SCRIPT_PATH
from imbauto.data.parsing.cells import format_cell, format_values
from imbauto.data.parsing.numbers import POINT
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice
from imbauto.workers.lifetime import ChildProcess


def open_excel(stream: IO[bytes], sheet: str | None, max_bytes: int, stack: ExitStack) -> Source:
    messages = stack.enter_context(closing(_parse_workbook(stream, sheet, max_bytes)))
    notices = _check_sheet(next(messages), sheet)
    rows = ([format_cell(cell).strip() for cell in row or ()] for row in messages)
    head_rows = list(islice(filter(any, rows), HEAD_ROW_COUNT))
    layout = find_layout(head_rows)
    notices += layout.notices

    def read_columns(column_indices: Sequence[int]) -> Iterator[pa.Table]:
        empty_row = [""] * len(layout.names)
        data_rows = (row or empty_row for row in chain(head_rows[layout.data_start :], rows))
        tables = filter_data_rows(make_text_tables(data_rows, layout.names), notices)
        return (table.select(column_indices) for table in tables)

    return Source(layout.names, read_columns, style=POINT, notices=notices)


def _check_sheet(description: dict[str, Any], sheet: str | None) -> list[Notice]:
    """Raise if the sheet in `description` is invalid; return a notice of the selected sheet."""
    if "error" in description:
        raise ImbAutoError(
            f"The workbook is damaged or locked: {description['error']}. Expected a valid workbook "
            "without a password."
        )
    name, names, visible_names = (description[key] for key in ("name", "names", "visible_names"))
    if sheet is not None and sheet not in names:
        raise ImbAutoError(f"sheet must be one of {format_values(names, 20)}; got {sheet!r}.")
    if name is None:
        raise ImbAutoError(
            f"The {'workbook' if sheet is None else f'sheet {sheet!r}'} is empty; expected a "
            "header and at least 1 row."
        )
    if sheet is not None or len(visible_names) == 1:
        return []
    message = f"Read the sheet {name!r} of {format_values(visible_names)}. --sheet chooses another."
    return [Notice("sheet", message)]


def _parse_workbook(stream: IO[bytes], sheet: str | None, max_bytes: int) -> Generator[Any]:
    """Yield the messages of `workbook_process`. Closing the generator kills the process."""
    arguments = [str(max_bytes)] if sheet is None else [str(max_bytes), sheet]
    with ChildProcess(
        [sys.executable, "-P", SCRIPT_PATH, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "PYTHONUNBUFFERED": ""},
    ) as process:
        assert process.stdin and process.stdout
        try:
            # If a pipe ends early, the exit status gives the cause.
            with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
                with process.stdin:
                    shutil.copyfileobj(stream, process.stdin)
                while True:
                    yield pickle.load(process.stdout)
            status = process.wait()
        finally:
            process.kill()
    if status in (-signal.SIGABRT, MEMORY_ERROR_STATUS):
        raise ImbAutoError(
            f"The workbook needs more than its memory limit of {max_bytes:,} bytes. Delete any "
            "cells far outside the table, or save the sheet as CSV."
        )
    if status:
        raise ImbAutoError(
            f"The workbook is damaged: its parser exited with status {status}; expected status 0. "
            "Save the sheet again, or as CSV."
        )

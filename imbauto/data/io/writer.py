"""Write predictions as CSV that is safe to open in a spreadsheet."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbauto.data.parsing.cells import is_missing
from imbauto.errors import ImbAutoError
from imbauto.files import write_atomically

NON_CSV_SUFFIXES = {
    *(".tsv", ".parquet", ".feather", ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".arff"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
}

# Spreadsheets skip leading blanks, and East Asian versions also accept the full-width signs.
_FORMULA = r"^[\t\r]|^[\s\p{Z}\p{C}]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]"
_SIGNED_NUMBER = r"^[+-]((\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?)?$"
# Where a spreadsheet splits at semicolons or tabs, an unquoted one would start a new cell.
_NEEDS_QUOTES = r'[",;\t\r\n]'
_TEXT_TYPE = pa.large_string()


def write_batches(
    batches: Iterable[pd.DataFrame], out: str | os.PathLike[str] | None = None
) -> int:
    """Stream batches as UTF-8 CSV, and return the number of rows.

    `out` is replaced only once every batch is written. Without it, or with ``"-"``, the rows go
    to standard output.
    """
    row_count = 0
    with _open_output(out) as stream:
        for batch_index, batch in enumerate(batches):
            if batch_index == 0:
                header = [_format_cells(pd.Series([str(name)])) for name in batch.columns]
                _write_rows(stream, header)
            _write_rows(stream, [_format_cells(values) for _, values in batch.items()])
            row_count += len(batch)
        stream.flush()
    return row_count


def _format_cells(values: pd.Series) -> Any:
    """Return a column as CSV cells. A formula gets an apostrophe, which marks it as text."""
    kind = values.dtype.kind
    if kind in "iuf":
        text = pa.array(values).cast(_TEXT_TYPE)
        if kind == "f":
            # Arrow writes the label 1.0 as 1, and a spreadsheet would evaluate -inf.
            is_integral = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
            text = pc.if_else(is_integral, _join_strings(text, ".0"), text)
            text = pc.if_else(pc.equal(text, "-inf"), "'-inf", text)
        return text.fill_null("")
    if not isinstance(values.dtype, pd.StringDtype):
        values = [None if is_missing(cell) else str(cell) for cell in values]
    text = pa.array(values, _TEXT_TYPE).fill_null("")
    is_formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER)
    )
    text = pc.if_else(is_formula, _join_strings("'", text), text)
    quoted_cells = _join_strings('"', pc.replace_substring(text, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(text, _NEEDS_QUOTES), quoted_cells, text)


def _join_strings(*parts: Any, separator: str = "") -> Any:
    parts += (separator,)
    operands = (pa.scalar(part, _TEXT_TYPE) if isinstance(part, str) else part for part in parts)
    return pc.binary_join_element_wise(*operands)


def _write_rows(stream: IO[bytes], columns: list[Any]) -> None:
    lines = _join_strings(*columns, separator=",").cast(pa.large_binary()).to_pylist()
    stream.write(b"\n".join([*lines, b""]))


@contextmanager
def _open_output(out: str | os.PathLike[str] | None) -> Iterator[IO[bytes]]:
    if out is None or out == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    path = Path(out)
    if path.suffix.lower() in NON_CSV_SUFFIXES:
        raise ImbAutoError(
            f"--out must name an uncompressed CSV file; got {out}, which ends in {path.suffix}."
        )
    try:
        # A pipe or a device cannot be replaced.
        is_special = path.exists() and not path.is_file()
        writer = nullcontext(path) if is_special else write_atomically(path)
        with writer as output_path, output_path.open("wb") as file:
            yield file
    except OSError as error:
        raise ImbAutoError(
            f"Cannot write {out}: {error.strerror or error}. Expected a writable file path."
        ) from None

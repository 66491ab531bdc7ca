"""Read a table in any supported format, at once or in batches."""

import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from imbauto.data.column_names import MAX_DISPLAYED_NAMES, find_column, match_names
from imbauto.data.io import streams
from imbauto.data.io.arff import open_arff
from imbauto.data.io.delimited import open_delimited
from imbauto.data.io.excel import open_excel
from imbauto.data.io.frames import infer_file_styles, to_typed_frame, to_verbatim_frame
from imbauto.data.io.jsonl import open_json
from imbauto.data.io.layout import UNNAMED_PREFIX
from imbauto.data.io.openml_source import OPENML_PREFIX, fetch_dataset
from imbauto.data.io.parquet import open_parquet
from imbauto.data.io.source import Source, make_text_table
from imbauto.data.limits import check_expansion, check_size, compute_expansion_limit
from imbauto.data.parsing.cells import format_count, format_values
from imbauto.data.schema import Schema
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice, emit_warnings

# The keys in `DataFrame.attrs` for the reader's notices and the label columns that a file declares.
NOTICES_KEY = "imbauto.notices"
TARGETS_KEY = "imbauto.targets"
# The key for the name of the file, without its directory.
SOURCE_KEY = "imbauto.source"
# The values of `column_types` for which 1.10 and 1.1 differ.
VERBATIM_TYPES = ("category", "text")

_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_URL = re.compile(r"[a-z][a-z0-9+]+://", re.I)
_ARFF = re.compile(r"\s*(%.*\s*)*+@(relation|attribute)\s", re.I)
_JSON = re.compile(r'\s*((```|//|#).*\s*)*+(?P<array>\[\s*)?\{\s*("[^\n]*"\s*:|\})')
_CORRUPTION_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


def read_table(
    source: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    column_types: Mapping[Any, str] | None = None,
) -> pd.DataFrame:
    """Read a table, detecting its format and layout. Each inference emits a warning.

    Columns of unformatted numbers become numeric. The others stay text for `fit` to infer, which
    preserves the label ``None`` and the code ``01``. Only an empty cell is a missing value.

    Parameters
    ----------
    source : path or str
        CSV, TSV, Parquet, Excel, JSON Lines, ARFF or KEEL, compressed or not; ``"-"`` for
        standard input; or ``"openml:<id>"``.
    encoding : str, optional
        Needed for text that is not UTF-8, UTF-16 or Windows-1252.
    sheet : str, optional
        The sheet of a workbook. By default, the first that holds a table.
    column_types : dict, optional
        As for `ImbAutoClassifier`. Columns declared ``"category"`` or ``"text"`` keep the file's
        text even if they hold only numbers.
    """
    with _open_source(source, encoding, sheet, is_streaming=False) as reader:
        check_size(reader.row_count, len(reader.names))
        batches, row_count, byte_count = [], 0, 0
        for batch in reader.read_columns(range(len(reader.names))):
            check_size(row_count := row_count + len(batch), len(reader.names))
            check_expansion(byte_count := byte_count + batch.nbytes, reader.max_bytes)
            batches.append(batch)
        if not row_count:
            raise ImbAutoError("The table has no rows; expected at least 1.")
        table = pa.concat_tables(batches)
        if reader.is_typed:
            frame = to_verbatim_frame(table, {})
        else:
            frame = to_typed_frame(table, _declare_text_columns(reader, column_types or {}))
    _attach_source_name(frame, source)
    if targets := [name for name in reader.targets if name in frame]:
        frame.attrs[TARGETS_KEY] = targets
    if reader.notices:
        # Stored as strings, because pandas writes `attrs` into Parquet files as JSON.
        frame.attrs[NOTICES_KEY] = [(notice.kind, notice.message) for notice in reader.notices]
    emit_warnings(reader.notices)
    return frame


def get_reader_notices(table: object) -> tuple[Notice, ...]:
    """Return the notices that `read_table` attached to `table`, if any."""
    return tuple(Notice(*fields) for fields in getattr(table, "attrs", {}).get(NOTICES_KEY, ()))


def get_source_name(table: object) -> str | None:
    """Return the name of the file that `table`, or the frame of this column, was read from."""
    name: str | None = getattr(table, "attrs", {}).get(SOURCE_KEY)
    return name


def read_batches(
    source: str | os.PathLike[str],
    schema: Schema,
    *,
    keep: Sequence[str] = (),
    keep_if_present: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
) -> Iterator[pd.DataFrame]:
    """Yield the rows to predict a batch at a time; one empty batch if there are none.

    Each batch has the columns that `schema` uses and those in `keep`, under those names. Cells of
    text formats stay text, so that no row's parsing depends on its neighbours. A row of only
    separators is a row of missing values, unless no data follows it.
    """
    with _open_source(source, encoding, sheet, is_streaming=True) as reader:
        keep = [*keep, *(name for name in keep_if_present if name in reader.names)]
        keep_indices = {name: find_column(name, reader.names, "to keep") for name in keep}
        index_by_name = _locate_columns(schema, reader, set(keep_indices.values())) | keep_indices
        column_indices = sorted(set(index_by_name.values()))
        output_indices = {index: i for i, index in enumerate(column_indices)}
        order = [output_indices[index] for index in index_by_name.values()]
        styles: dict[str, str] | None = None
        for batch in filter(len, reader.read_columns(column_indices)):
            table = batch.select(order).rename_columns(list(index_by_name))
            if styles is None:
                names = schema.used_columns
                styles = {} if reader.is_typed else infer_file_styles(table, names, reader)
            yield _attach_source_name(to_verbatim_frame(table, styles), source)
        if styles is None:
            yield to_verbatim_frame(make_text_table([], list(index_by_name)), {})
    emit_warnings(reader.notices)


def split_target(
    table: pd.DataFrame, target: str | None, drop: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.Series]:
    """Separate the labels from the features, and remove the columns in `drop`.

    Without a `target`, take the one that an ARFF, KEEL or OpenML source declares. Of
    several declared targets, none is a feature for another.
    """
    names = [str(name) for name in table.columns]
    declared_targets = [name for name in table.attrs.get(TARGETS_KEY, ()) if name in names]
    if target is None:
        if not declared_targets:
            raise ImbAutoError(
                "--target is required and must name the label column; got none. The columns are "
                f"{format_values(names, MAX_DISPLAYED_NAMES)}."
            )
        target = declared_targets[0]
        message = f"Using {target!r} as the target. --target chooses another."
        emit_warnings([Notice("target", message)])
    target_index = find_column(target, names, "to use as the target")
    drop_indices = [find_column(name, names, "to drop") for name in drop]
    if target_index in drop_indices:
        raise ImbAutoError(
            f"--drop cannot include the target column {target!r}; expected only feature columns."
        )
    if names[target_index] in declared_targets:
        drop_indices += map(names.index, declared_targets)
    X = table.drop(columns=table.columns[[target_index, *drop_indices]])
    return X, table.iloc[:, target_index]


def _attach_source_name(frame: pd.DataFrame, source: str | os.PathLike[str]) -> pd.DataFrame:
    name = os.fsencode(Path(source).name).decode(errors="replace")
    frame.attrs[SOURCE_KEY] = "standard input" if name == "-" else name
    return frame


def _declare_text_columns(source: Source, column_types: Mapping[Any, str]) -> Source:
    declared_names = [str(name) for name, kind in column_types.items() if kind in VERBATIM_TYPES]
    names = {source.names[i] for i in match_names(declared_names, source.names) if i >= 0}
    return replace(source, text_columns=source.text_columns | names)


def _locate_columns(schema: Schema, source: Source, keep_indices: set[int]) -> dict[str, int]:
    """Map each column that the schema uses to its index in the file."""
    is_positional = -1 in match_names(schema.used_columns, source.names) and not schema.has_names
    candidates = list(range(len(source.names)))
    if is_positional and len(candidates) > len(schema.columns):
        # Positional matching must exclude the `keep` columns and an unnamed index column.
        unnamed_indices = {
            i for i, name in enumerate(source.names) if name.startswith(UNNAMED_PREFIX)
        }
        candidates = sorted(set(candidates) - keep_indices - unnamed_indices)
    indices, notices = schema.locate_columns([source.names[i] for i in candidates], has_names=True)
    if is_positional:
        message = (
            f"The model has no column names, so it read {format_count(len(indices), 'column')}"
        )
        notices += (Notice("column_names", f"{message} by position."),)
    emit_warnings(notices)
    return {name: candidates[i] for name, i in zip(schema.used_columns, indices, strict=True)}


@contextmanager
def _open_source(
    source: str | os.PathLike[str], encoding: str | None, sheet: str | None, *, is_streaming: bool
) -> Iterator[Source]:
    """Open `source`, and convert read errors to an ImbAutoError that names it."""
    name = os.fspath(source)
    if _URL.match(name):
        # A URL may contain a password, so the message omits it.
        raise ImbAutoError(
            "source must be a file path; got a URL. Download the file, or pipe it to standard "
            "input and pass '-'."
        )
    display_name = "standard input" if name == "-" else name
    if dataset := fetch_dataset(name) if name.startswith(OPENML_PREFIX) else None:
        display_name = f"{name} (cached as {dataset.path})"
        name, encoding = str(dataset.path), "utf-8"
    try:
        with ExitStack() as stack:
            file = streams.open_bytes(name, stack)
            max_bytes = compute_expansion_limit(streams.measure_size(file))
            stream = streams.decompress(file, max_bytes, stack)
            reader = _open_format(stream, encoding, sheet, max_bytes, stack, is_streaming)
            reader = replace(reader, max_bytes=max_bytes)
            yield dataset.annotate_source(reader) if dataset else reader
    except ImbAutoError as error:
        raise ImbAutoError(f"{display_name}: {error}") from None
    except UnicodeError as error:
        raise ImbAutoError(
            f"Cannot read {display_name} as text ({error}). Save it as UTF-8, or pass --encoding. "
            "If it is not text, save it as CSV, Parquet or Excel."
        ) from None
    except (OSError, pa.ArrowException, *_CORRUPTION_ERRORS) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or truncated ({error})"
        raise ImbAutoError(
            f"Cannot read {display_name}: {reason}. Expected a readable table file."
        ) from None


def _open_format(
    stream: IO[bytes],
    encoding: str | None,
    sheet: str | None,
    max_bytes: int,
    stack: ExitStack,
    is_streaming: bool,
) -> Source:
    """Detect the format from the content: a suffix may be wrong, and stdin has none."""
    magic_bytes = streams.peek_bytes(stream, 5)
    if magic_bytes.startswith((streams.ZIP_MAGIC, _XLS_MAGIC)):
        return open_excel(stream, sheet, max_bytes, stack)
    if sheet is not None:
        raise ImbAutoError(f"sheet applies only to workbooks; got {sheet!r} for another format.")
    if magic_bytes.startswith(b"PAR1") and magic_bytes[4:] < b" " and not magic_bytes[4:].isspace():
        return open_parquet(stream, max_bytes)
    notices: list[Notice] = []
    text = stack.enter_context(streams.open_text(stream, encoding, notices))
    head_text = text.read(2**17)
    text.seek(0)
    if _ARFF.match(head_text):
        return open_arff(text, notices)
    if json_match := _JSON.match(head_text):
        array_offset = json_match.end("array") if json_match["array"] else None
        return open_json(text, notices, array_offset=array_offset, is_streaming=is_streaming)
    return open_delimited(text, notices, keeps_empty_rows=is_streaming)

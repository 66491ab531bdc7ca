"""Write results to stdout or to files, and status messages to stderr."""

__lazy_modules__ = [
    "imbauto.reporting.text",
    "imbauto.storage.model_file",
    "imbauto.tracking.destination",
]

import io
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from imbauto.cli.output_kinds import MODEL, PLOT, PLOT_METADATA
from imbauto.errors import ImbAutoError
from imbauto.files import OutputKind, write_atomically
from imbauto.reporting.json_encoding import to_json
from imbauto.reporting.text import escape_control_characters
from imbauto.storage.model_file import check_writable
from imbauto.tracking.config import Tracking
from imbauto.tracking.destination import Destination

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STDOUT = Path("-")
PLOT_SUFFIXES = (".png", ".svg", ".pdf")
PLOT_DPI = 150


def print_json(record: Any) -> None:
    """Print dataclasses, mappings, sequences or arrays as valid JSON."""
    print(to_json(record))


def print_blocks(*blocks: str) -> None:
    """Print the non-empty `blocks`, separated by empty lines."""
    print("\n\n".join(block for block in blocks if block))


def print_status(message: object) -> None:
    """Print `message` to stderr, with its control characters escaped."""
    print(escape_control_characters(message), file=sys.stderr, flush=True)


def print_run_id(run_id: str | None) -> None:
    if run_id:
        print_status(f"Logged the MLflow run {run_id}. `imbauto ui` shows it.")


def check_outputs(
    outputs: Mapping[str, tuple[Path | None, OutputKind]], inputs: Iterable[str | Path] = ()
) -> None:
    """Reject, before any work, an output path that is unwritable or would replace another file.

    `outputs` maps each option to its path and to the kind of file that it writes.
    """
    reserved_paths = {Path(path): "an input" for path in inputs}
    reserved_paths |= dict.fromkeys(_get_store_paths(), "the MLflow store")
    for flag, (path, kind) in outputs.items():
        if path is None:
            continue
        _check_path_format(flag, path, kind)
        if _is_stream(path):
            continue
        for other_path, role in reserved_paths.items():
            if _is_same_file(path, other_path):
                raise ImbAutoError(
                    f"{flag} {path} is also {role}; expected a separate path for each file."
                )
        check_writable(path)
        kind.check_replaceable(path)
        reserved_paths[path] = flag


def write_file(path: Path, content: str | bytes) -> None:
    """Write `content` to `path` atomically. Text is encoded as UTF-8."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    if path == STDOUT:
        sys.stdout.buffer.write(data)
        return
    try:
        writer = nullcontext(path) if _is_stream(path) else write_atomically(path.expanduser())
        with writer as output_path:
            output_path.write_bytes(data)
    except OSError as error:
        raise ImbAutoError(
            f"Cannot write {path}: {error.strerror}. Expected a writable file path."
        ) from None
    print_status(f"Wrote {path}.")


def write_plot(path: Path, figure: "Figure") -> None:
    """Write `figure` in the format that the suffix of `path` names."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=path.suffix[1:].lower(), dpi=PLOT_DPI, metadata=PLOT_METADATA)
    write_file(path, buffer.getvalue())


def _check_path_format(flag: str, path: Path, kind: OutputKind) -> None:
    if kind is MODEL and _is_stream(path):
        raise ImbAutoError(f"{flag} must be a regular file for a model; got {path}.")
    if kind is PLOT and path.suffix.lower() not in PLOT_SUFFIXES:
        raise ImbAutoError(f"{flag} must end in one of {', '.join(PLOT_SUFFIXES)}; got {path}.")


def _get_store_paths() -> list[Path]:
    """Return the files of the SQLite store, which a command may be about to create."""
    destination = Destination.from_config(Tracking())
    if not destination.is_local:
        return []
    database = unquote(urlsplit(destination.uri).path).removeprefix("/")
    return [Path(database + suffix) for suffix in ("", "-journal", "-wal", "-shm")]


def _is_stream(path: Path) -> bool:
    return path == STDOUT or path.is_char_device() or path.is_fifo()


def _is_same_file(path: Path, other_path: Path) -> bool:
    path, other_path = path.expanduser(), other_path.expanduser()
    if str(other_path) == "-":
        # The shell may have redirected standard input from `path`.
        with suppress(OSError):
            return os.path.samestat(path.stat(), os.fstat(0))
    if path.exists() and other_path.exists():
        return path.samefile(other_path)
    return path.resolve() == other_path.resolve()

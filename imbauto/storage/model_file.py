"""Write a model file."""

__lazy_modules__ = ["imbauto.storage.archive"]

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from imbauto.errors import ImbAutoError
from imbauto.files import OutputKind, write_atomically
from imbauto.notices import emit_warnings
from imbauto.storage.archive import pack_model

TEST_WRITE_BYTES = 16_384


def save_model(model: object, path: str | PathLike[str], *, include_history: bool = False) -> None:
    """Write the model atomically: an existing file at `path` is never partly overwritten."""
    packed_model = pack_model(model, include_history=include_history)
    replace_file(path, packed_model.content)
    emit_warnings(packed_model.notices)


def replace_file(path: str | PathLike[str], content: bytes, kind: OutputKind | None = None) -> None:
    """Write `content` atomically. If `kind` is given, an existing file must be of that kind."""
    with _resolve_destination(path) as destination:
        if kind:
            kind.check_replaceable(destination)
        with write_atomically(destination) as temporary_path:
            temporary_path.write_bytes(content)


def check_writable(path: str | PathLike[str]) -> None:
    """Raise the error that `save_model` would raise for `path`, before a search starts."""
    with (
        _resolve_destination(path) as destination,
        tempfile.TemporaryFile(dir=destination.parent) as file,
    ):
        file.write(bytes(TEST_WRITE_BYTES))


@contextmanager
def _resolve_destination(path: str | PathLike[str]) -> Iterator[Path]:
    try:
        destination = Path(path).expanduser().resolve()
        if not destination.parent.is_dir():
            raise ImbAutoError(
                f"Cannot write {path}: there is no directory {destination.parent}; expected a path "
                "in an existing directory."
            )
        if destination.exists() and not destination.is_file():
            raise ImbAutoError(
                f"Cannot write {path}: it is a directory or a device; expected a regular file."
            )
        if destination.exists() and not os.access(destination, os.W_OK):
            raise ImbAutoError(f"Cannot write {path}: it is read-only; expected a writable path.")
        yield destination
    except OSError as error:
        raise ImbAutoError(
            f"Cannot write {path}: {error.strerror}. Expected a writable file path."
        ) from None

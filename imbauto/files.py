"""Atomic file writes: no reader sees a partial file, even after a crash or a signal."""

import os
import signal
import stat
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from imbauto.errors import ImbAutoError

# File names are limited to 255 bytes, and a character takes up to 4.
MAX_PREFIX_LENGTH = 50
# A PDF stores its metadata at the end, so this must cover an entire plot.
MAX_INSPECTED_BYTES = 2**24


@dataclass(frozen=True)
class OutputKind:
    """A description for error messages, and a predicate on a file's leading bytes."""

    description: str
    matches: Callable[[bytes], object]

    def check_replaceable(self, path: Path) -> None:
        """Raise ImbAutoError if `path` is a non-empty file of another kind."""
        path = path.expanduser()
        if not path.is_file():
            return
        with path.open("rb") as file:
            content = file.read(MAX_INSPECTED_BYTES)
        if content and not self.matches(content):
            raise ImbAutoError(
                f"Cannot replace {path}: expected {self.description}; got a file of another kind. "
                "Choose another path, or delete the file first."
            )


@contextmanager
def write_atomically(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield an empty temporary file, which replaces `path` if the block raises no exception.

    An existing file keeps its mode and group, and a symbolic link is followed. If `overwrite` is
    false, a non-empty file at `path` is left unchanged.
    """
    path = path.resolve()
    temporary_path = path.with_name(f".{path.name[:MAX_PREFIX_LENGTH]}.{uuid.uuid4().hex[:8]}.tmp")
    with exit_on_termination(), ExitStack() as stack:
        stack.callback(temporary_path.unlink, missing_ok=True)
        # The existing file may be private, so its replacement is private while it is written.
        temporary_path.touch(0o600 if path.exists() else 0o666, exist_ok=False)
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        if not overwrite:
            # Unlike a rename, a link never replaces a file that another process has just created.
            with suppress(OSError):
                os.link(temporary_path, path)
            if has_content(path):
                return
        if path.exists():
            _copy_permissions(path, temporary_path)
        temporary_path.replace(path)


def has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Raise SystemExit on SIGTERM and SIGHUP, whose default action skips `finally` blocks."""
    with ExitStack() as stack:
        if os.name == "posix" and threading.current_thread() is threading.main_thread():
            for signal_number in signal.SIGTERM, signal.SIGHUP:
                if signal.getsignal(signal_number) == signal.SIG_DFL:
                    stack.callback(signal.signal, signal_number, signal.SIG_DFL)
                    signal.signal(
                        signal_number, lambda received_signal, _: sys.exit(128 + received_signal)
                    )
        yield


def _copy_permissions(source: Path, destination: Path) -> None:
    status = source.stat()
    mode = stat.S_IMODE(status.st_mode)
    if destination.stat().st_gid != status.st_gid:
        try:
            os.chown(destination, -1, status.st_gid)
        except PermissionError:
            # The group bits would grant access to a different group.
            mode &= ~stat.S_IRWXG
    destination.chmod(mode)

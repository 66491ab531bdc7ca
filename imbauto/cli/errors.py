"""Handle notices, errors, closed pipes and SIGINT for every command."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from imbauto.cli.output import print_status
from imbauto.errors import ImbAutoError, ImbAutoWarning

CLOSED_PIPE_STATUS, ERROR_STATUS = 1, 2


@contextmanager
def handle_cli_errors() -> Iterator[None]:
    """Print notices to stderr, and exit with status 2 on ImbAutoError or OSError."""
    try:
        with _print_notices(), redirect_stdout(_open_stdout()) as stdout:
            try:
                yield
            finally:
                _flush_results(stdout)
    except BrokenPipeError:
        sys.exit(CLOSED_PIPE_STATUS)
    except (ImbAutoError, OSError) as error:
        print_status(f"Error: {_format_error(error)}")
        sys.exit(ERROR_STATUS)


@contextmanager
def allow_one_interrupt() -> Iterator[None]:
    """Raise KeyboardInterrupt on the first SIGINT, and ignore later ones to keep the results."""

    def handle_sigint(*_: object) -> None:
        signal.signal(signal.SIGINT, lambda *_: None)
        raise KeyboardInterrupt

    previous_handler = signal.signal(signal.SIGINT, handle_sigint)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)


@contextmanager
def _print_notices() -> Iterator[None]:
    printed_messages = set()

    def show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        # Libraries add filters of their own as they load, so filters alone cannot suppress them.
        if issubclass(category, ImbAutoWarning) and str(message) not in printed_messages:
            printed_messages.add(str(message))
            print_status(f"Notice: {message}")

    with warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("always", ImbAutoWarning)
        warnings.showwarning = show_warning
        yield


def _open_stdout() -> TextIO:
    """Return a standard output on which every incomplete write raises OSError."""
    stdout: TextIO | None = sys.stdout
    if stdout is None:
        raise ImbAutoError(
            "Standard output is closed; expected a writable stream. Redirect it to a file or to "
            "/dev/null."
        )
    if isinstance(stdout, io.TextIOWrapper):
        # A label that the terminal cannot encode must not abort the output.
        stdout.reconfigure(errors="backslashreplace")
        if isinstance(stdout.buffer, io.FileIO):
            # With PYTHONUNBUFFERED, a short write is neither retried nor reported.
            return open(stdout.fileno(), "w", 1, stdout.encoding, stdout.errors, closefd=False)
    return stdout


def _flush_results(stdout: TextIO) -> None:
    try:
        stdout.flush()
    except OSError:
        # Python would flush again at exit and print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        raise


def _format_error(error: Exception) -> str:
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."

"""Progress on stderr: a live bar on a terminal, and rate-limited lines otherwise."""

__lazy_modules__ = [
    "imbauto.evaluation.trial",
    "rich.console",
    "rich.live",
    "rich.progress_bar",
    "rich.table",
    "rich.text",
]

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from imbauto.evaluation.trial import Trial
from imbauto.reporting.text import escape_control_characters

MIN_LINE_INTERVAL_SECONDS = 5.0


@contextmanager
def show_trials(verbose: bool, time_budget: float) -> Iterator[Callable[[Trial], None]]:
    """Yield a callback for each finished trial. The bar shows the time used of `time_budget`."""
    scores: list[tuple[float, str]] = []
    with show_progress(verbose, "Searching", time_budget, is_timed=True) as advance_progress:

        def show_trial(trial: Trial) -> None:
            if trial.status == "done":
                scores.append((trial.metrics["average_precision"], trial.name))
                score, name = max(scores, key=lambda pair: pair[0])
                advance_progress(
                    f"trial {len(scores)}, best average precision {score:.3f} ({name})"
                )

        yield show_trial


@contextmanager
def show_progress(
    verbose: bool, description: str, total: float, *, is_timed: bool = False
) -> Iterator[Callable[[str], None]]:
    """Yield a callback for each finished step. `total` counts steps, or seconds if `is_timed`."""
    progress = _Progress(escape_control_characters(description), total, is_timed)
    if not verbose:
        yield progress.advance
    elif not sys.stderr.isatty():
        yield progress.advance_and_print
    else:
        console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        render_callback = progress.render_bar
        with Live(
            console=console, get_renderable=render_callback, transient=True, redirect_stdout=False
        ):
            yield progress.advance


class _Progress:
    def __init__(self, description: str, total: float, is_timed: bool) -> None:
        self._description, self._total, self._is_timed = description, total, is_timed
        self._start_time = time.monotonic()
        self._step_count, self._status, self._next_line_seconds = 0, "", 0.0

    def advance(self, status: str) -> None:
        self._step_count += 1
        self._status = escape_control_characters(status)

    def advance_and_print(self, status: str) -> None:
        self.advance(status)
        elapsed_seconds = time.monotonic() - self._start_time
        if elapsed_seconds >= self._next_line_seconds:
            interval_seconds = max(MIN_LINE_INTERVAL_SECONDS, elapsed_seconds / 10)
            self._next_line_seconds = elapsed_seconds + interval_seconds
            position = self._format_position(elapsed_seconds)
            print(f"{self._description}, {position}: {self._status}", file=sys.stderr, flush=True)

    def render_bar(self) -> Table:
        elapsed_seconds = time.monotonic() - self._start_time
        completed_amount = elapsed_seconds if self._is_timed else self._step_count
        label = f"{self._format_position(elapsed_seconds)}  {self._status}"
        grid = Table.grid(padding=(0, 1))
        grid.add_row(
            Text(self._description, "bold"),
            ProgressBar(self._total, completed_amount, width=16),
            Text(label, no_wrap=True, overflow="ellipsis"),
        )
        return grid

    def _format_position(self, elapsed_seconds: float) -> str:
        if self._is_timed:
            return f"{elapsed_seconds:.0f} of {self._total:g} s"
        return f"{self._step_count:,} of {self._total:,.0f}"

"""The `Comparison`: every cell, and the ranks and tests computed from them."""

import math
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from imbauto.errors import ImbAutoError
from imbauto.evaluation.metrics import LOWER_IS_BETTER
from imbauto.evaluation.objectives import DECISION_METRICS, SCORE_METRICS
from imbauto.notices import Notice
from imbauto.reporting.text import format_paragraph
from imbauto.studies.comparison import terminal
from imbauto.studies.comparison.cells import Cell
from imbauto.studies.comparison.statistics import (
    Pair,
    compare_pairs,
    compute_friedman_p,
    compute_mean_ranks,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. Printing it gives a summary.

    Attributes
    ----------
    cells : tuple of Cell
        Every metric of each candidate on each dataset, or the reason why it has none.
    metric, tuned : str, bool
        The scores that the tables, tests and plot use. `by` changes both.
    run_id : str or None
        The MLflow run, if one was logged.
    """

    datasets: tuple[str, ...]
    candidates: tuple[str, ...]
    cells: tuple[Cell, ...]
    metric: str = "gmean"
    tuned: bool = False
    notices: tuple[Notice, ...] = ()
    run_id: str | None = None

    def by(self, metric: str | None = None, *, tuned: bool | None = None) -> Self:
        """Return the same comparison under another metric or rule. Nothing is refitted."""
        metric = check_metric(metric or self.metric)
        return replace(self, metric=metric, tuned=self.tuned if tuned is None else tuned)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row per dataset and one column per candidate. A cell that did not finish is NaN."""
        values = {
            (cell.dataset, cell.candidate): (cell.tuned if self.tuned else cell.own)[self.metric]
            for cell in self.cells
            if cell.status == "done"
        }
        rows = [
            [values.get((dataset, name), math.nan) for name in self.candidates]
            for dataset in self.datasets
        ]
        return pd.DataFrame(rows, index=list(self.datasets), columns=list(self.candidates))

    @property
    def unit(self) -> str:
        """The unit of pairing: datasets, or folds if only one dataset has scores."""
        return "datasets" if self.scores.notna().any(axis="columns").sum() > 1 else "folds"

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """The scores that the tests use, with one row for each of `unit`."""
        if self.unit == "datasets":
            return self.scores
        scores_by_fold = {}
        for cell in self.cells:
            if cell.status == "done":
                fold_metrics = cell.tuned_by_fold if self.tuned else cell.own_by_fold
                scores_by_fold[cell.candidate] = [metrics[self.metric] for metrics in fold_metrics]
        return pd.DataFrame(scores_by_fold, columns=list(self.candidates), dtype=float)

    @cached_property
    def ranks(self) -> pd.Series:
        """Mean ranks, best first, over the blocks on which every ranked candidate has a score."""
        return compute_mean_ranks(self._oriented_blocks)

    @property
    def friedman_p(self) -> float:
        """The p-value of the Friedman test. NaN for fewer than three candidates."""
        return compute_friedman_p(self._oriented_blocks)

    @property
    def pairs(self) -> pd.DataFrame:
        """Wins, ties, losses and Wilcoxon's raw and Holm-adjusted p-values, for each pair."""
        columns = [field.name for field in fields(Pair)]
        return pd.DataFrame(map(asdict, self.tests), columns=columns)

    @cached_property
    def tests(self) -> list[Pair]:
        """The rows of `pairs`, as records."""
        return compare_pairs(self._oriented_blocks)

    @property
    def missing(self) -> list[Cell]:
        """The cells that were skipped, failed or timed out."""
        return [cell for cell in self.cells if cell.status != "done"]

    def plot(self) -> "Figure":
        """Draw the critical-difference plot."""
        from imbauto.studies.comparison.plot import plot_ranks

        return plot_ranks(self.ranks, self.tests, self._title)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``imbauto compare --json`` prints."""
        return asdict(self) | {
            "scores": self.scores.to_dict("index"),
            "unit": self.unit,
            "ranks": self.ranks.to_dict(),
            "friedman_p": self.friedman_p,
            "pairs": [asdict(pair) for pair in self.tests],
        }

    def __repr__(self) -> str:
        alternative_comparison = self.by(tuned=not self.tuned)
        sections = (
            format_paragraph(f"{self._title}."),
            terminal.format_ranking(
                self.ranks, self.scores, alternative_comparison.scores, self.tuned
            ),
            terminal.format_scores(self.scores),
            terminal.format_pairs(self.tests),
            terminal.format_remarks(self.blocks, self.unit, self.friedman_p, len(self.tests)),
            terminal.format_missing_cells(self.missing),
        )
        return "\n\n".join(filter(None, sections))

    @property
    def _title(self) -> str:
        return terminal.format_title(self.metric, self.tuned, self.blocks, self.unit)

    @property
    def _oriented_blocks(self) -> pd.DataFrame:
        return -self.blocks if self.metric in LOWER_IS_BETTER else self.blocks


def check_metric(metric: str) -> str:
    if metric not in (valid_metrics := DECISION_METRICS + SCORE_METRICS):
        raise ImbAutoError(f"metric must be one of {', '.join(valid_metrics)}; got {metric!r}.")
    return metric

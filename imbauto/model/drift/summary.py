"""Summarise batches of rows in constant memory, in total and by period."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from imbauto.arrays import Floats
from imbauto.data.parsing.dates import SECONDS_PER_DAY
from imbauto.model.drift.diagnosis import MAX_SAMPLED_ROWS
from imbauto.model.drift.histograms import Histograms

MAX_PERIODS = 36
# An hour, a day, a week and four weeks. Each is a multiple of the last, so periods can be merged.
DATE_WIDTHS = (3600, SECONDS_PER_DAY, 7 * SECONDS_PER_DAY, 28 * SECONDS_PER_DAY)
FIRST_MONDAY_SECONDS = 4 * SECONDS_PER_DAY
MIN_NUMERIC_WIDTH = 2.0**-10


@dataclass(frozen=True, eq=False)
class BatchSummary:
    """The histograms and score totals of a batch, and a uniform sample of its rows.

    Attributes
    ----------
    score_counts : ndarray
        The rows in each bin of the expected scores.
    totals : ndarray of shape (3,)
        The sums of the positive class's probability, of its log-odds and of the flags.
    priorities : ndarray of shape (sampled rows,)
        Uniform random numbers. `sample` holds the rows with the lowest.
    """

    histograms: Histograms
    unseen_counts: Floats
    score_counts: Floats
    totals: Floats
    sample: Floats
    priorities: Floats

    def merge(self, other: Self | None) -> Self:
        if other is None:
            return self
        priorities = np.r_[self.priorities, other.priorities]
        rows = np.argsort(priorities)[:MAX_SAMPLED_ROWS]
        return type(self)(
            self.histograms.merge(other.histograms),
            self.unseen_counts + other.unseen_counts,
            self.score_counts + other.score_counts,
            self.totals + other.totals,
            np.r_[self.sample, other.sample][rows],
            priorities[rows],
        )


@dataclass
class Periods:
    """At most `MAX_PERIODS` summaries by start time. The periods widen as rows are added."""

    has_dates: bool
    width: float = field(init=False)
    summaries: dict[float, BatchSummary] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.width = DATE_WIDTHS[0] if self.has_dates else MIN_NUMERIC_WIDTH

    def assign_starts(self, times: Floats) -> Floats:
        """Return the start of each time's period, after widening the periods to include them."""
        starts = np.union1d(self._round_down(times[np.isfinite(times)]), list(self.summaries))
        while len(starts) > MAX_PERIODS:
            larger_widths = (
                width for width in DATE_WIDTHS if self.has_dates and width > self.width
            )
            self.width = next(larger_widths, 2 * self.width)
            starts = np.unique(self._round_down(starts))
        old_summaries, self.summaries = self.summaries, {}
        for start, summary in old_summaries.items():
            self.add_summary(float(self._round_down(np.array(start))), summary)
        return self._round_down(times)

    def add_summary(self, start: float, summary: BatchSummary) -> None:
        self.summaries[start] = summary.merge(self.summaries.get(start))

    def format_start(self, start: float) -> str:
        if not self.has_dates:
            return f"{start:.12g}"
        unit = "m" if any(other_start % SECONDS_PER_DAY for other_start in self.summaries) else "D"
        return str(np.datetime64(int(start), "s").astype(f"datetime64[{unit}]")).replace("T", " ")

    def _round_down(self, times: Floats) -> Floats:
        origin = FIRST_MONDAY_SECONDS * self.has_dates
        return np.asarray(np.floor((times - origin) / self.width) * self.width + origin)

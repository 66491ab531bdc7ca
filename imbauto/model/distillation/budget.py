"""Allocate the time budget that remains after the search to the stages of distillation.

The transfer sets are sized by an estimate of their cost. Deadlines then end the students' loops if
the estimate was too low. With `max_trials` and enough time, neither depends on the clock.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from imbauto.arrays import Floats
from imbauto.data.task import Task
from imbauto.model.config import FitConfig
from imbauto.model.ensemble import Ensemble
from imbauto.model.model_types import ADDITIVE, COMPACT, SCORECARD

# The rest of the time budget is for the decision rule and the report.
DEADLINE_FRACTION = 0.95
# The time that distillation gets even if the search overran.
MIN_SECONDS = 0.5
# The synthetic rows of all folds: per CPU second, per real row, and at most.
ROWS_PER_SECOND = {COMPACT: 7000, ADDITIVE: 12_000, SCORECARD: 5000}
ROWS_PER_REAL_ROW, MAX_SYNTHETIC_ROWS = 20, 100_000
MIN_REAL_ROWS = 4000
# Beyond this many features or classes, a row takes longer to synthesise and to learn.
BASE_FEATURE_COUNT, BASE_CLASS_COUNT = 50, 3
# The teachers' predictions may take this fraction of the time. A few rows measure their speed.
LABELLING_FRACTION, PILOT_ROW_COUNT = 0.4, 300
# The final student learns from more rows, so it gets this many times the time of a fold's.
FINAL_TIME_FACTOR = 3


@dataclass(frozen=True)
class DistillationBudget:
    """A monotonic-clock `deadline`, and the `cpu_seconds` used to size the transfer sets."""

    deadline: float
    cpu_seconds: float
    threads: int

    @classmethod
    def from_config(cls, config: FitConfig, start_time: float) -> Self:
        """Return the remaining budget of a fit that started at `start_time`."""
        reserved_seconds = config.time_budget - config.search_budget
        if config.member_weights:  # A refit has no deadline.
            return cls(math.inf, reserved_seconds, config.threads)
        current_time = time.monotonic()
        deadline = max(
            start_time + DEADLINE_FRACTION * config.time_budget, current_time + MIN_SECONDS
        )
        cpu_seconds = (
            reserved_seconds if config.max_trials else (deadline - current_time) * config.threads
        )
        return cls(deadline, cpu_seconds, config.threads)

    def count_rows(
        self, task: Task, model_type: str, teachers: Sequence[Ensemble]
    ) -> tuple[int, int]:
        """Return the real and the synthetic row counts that fit the budget."""
        row_cost = max(1, len(task.features) / BASE_FEATURE_COUNT) ** 0.5
        row_cost *= max(1, len(task.classes) / BASE_CLASS_COUNT)
        row_count = ROWS_PER_SECOND[model_type] * self.cpu_seconds / row_cost
        real_count = min(max(row_count, MIN_REAL_ROWS), len(task.y))
        synthetic_count = min(row_count, MAX_SYNTHETIC_ROWS / row_cost)
        synthetic_count = min(synthetic_count, ROWS_PER_REAL_ROW * len(task.y))

        pilot_rows = task.X[:PILOT_ROW_COUNT]
        row_seconds = sum(_measure_row_seconds(teacher, pilot_rows) for teacher in teachers)
        labelling_seconds = row_seconds * (real_count + synthetic_count / len(teachers))
        max_seconds = LABELLING_FRACTION * self._compute_remaining_seconds() * self.threads
        scale = max_seconds / labelling_seconds if labelling_seconds > max_seconds else 1
        return max(int(scale * real_count), len(pilot_rows)), int(scale * synthetic_count)

    def compute_fold_timeout(self, fold_count: int) -> float:
        """Return the timeout in seconds for fitting one fold's student."""
        return self._compute_remaining_seconds() * self.threads / (fold_count + FINAL_TIME_FACTOR)

    def _compute_remaining_seconds(self) -> float:
        return max(self.deadline - time.monotonic(), MIN_SECONDS / 2)


def _measure_row_seconds(teacher: Ensemble, X: Floats) -> float:
    """Return the marginal CPU time per row of `teacher.predict_proba`, in seconds."""
    durations = []
    for rows in X[:1], X:
        start_time = time.thread_time()
        teacher.predict_proba(rows)
        durations.append(time.thread_time() - start_time)
    return max(0, durations[1] - durations[0]) / len(X)

"""The loop that runs trials: one for `fit`, `compare` and the knowledge base, local or on Dask."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

from imbauto.data.task import Task
from imbauto.errors import NotApplicableError, format_exception
from imbauto.evaluation.folds import Folds
from imbauto.evaluation.trial import FoldResult, FoldResults, Trial
from imbauto.pipelines.builder import build_task_estimator, make_context
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import Catalog
from imbauto.plugin.specs import Context
from imbauto.search.fold_fitting import fit_fold
from imbauto.workers.pool import Pool
from imbauto.workers.process import Job, JobResult, SharedData, Status

TIMEOUT_REASON = "It could not finish within the time budget."
# The time past the deadline to wait for the first result from any worker.
FIRST_RESULT_TIMEOUT_SECONDS = 30

type TrialWithResults = tuple[Trial, FoldResults]


class Strategy(Protocol):
    """Chooses the next candidate to run."""

    def propose(self, seconds_left: float) -> Candidate | None:
        """Return the next candidate, or None to wait for running trials or to end the search.

        `seconds_left` is the total uncommitted time of all workers.
        """


class FixedOrderStrategy:
    """Propose each of `candidates` in order."""

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self._candidates = iter(candidates)

    def propose(self, seconds_left: float) -> Candidate | None:
        return next(self._candidates, None)


@dataclass(frozen=True)
class Study:
    """The task, folds and catalog that all trials of a run use."""

    task: Task
    folds: Folds
    catalog: Catalog
    seed: int = 0
    keep_estimators: bool = False
    monotone_constraints: tuple[int, ...] = ()

    @cached_property
    def context(self) -> Context:
        context = make_context(self.task, seed=self.seed)
        counts = self.folds.count_min_training_rows(self.task)
        return replace(context, class_counts=counts, monotone_constraints=self.monotone_constraints)

    def build_estimators(self, candidate: Candidate) -> list[Any]:
        """Return an estimator per fold, with distinct seeds if a model will average them."""
        seeds = (self.seed ^ (i * self.keep_estimators) for i in range(len(self.folds.folds)))
        return [
            build_task_estimator(
                candidate, self.catalog, replace(self.context, seed=seed), self.task
            )
            for seed in seeds
        ]


@dataclass(frozen=True)
class TimeLimits:
    """The deadline and timeouts of a search.

    Attributes
    ----------
    deadline : float
        On the clock of `time.monotonic`.
    min_search_seconds : float
        The minimum duration once a worker is ready, even past the deadline.
    fold_seconds : float
        The timeout of one fold's fit.
    overtime_seconds : float
        The first trial, as the most promising, may run this long past the deadline. So may the
        earliest running trial while none has finished.
    """

    deadline: float = math.inf
    min_search_seconds: float = 0.0
    fold_seconds: float = math.inf
    overtime_seconds: float = 0.0


@dataclass(eq=False)
class _RunningTrial:
    number: int
    candidate: Candidate
    estimators: list[Any]
    pending_folds: list[int]
    results: dict[int, FoldResult] = field(default_factory=dict)
    seconds: float = 0.0

    def estimate_fold_seconds(self) -> float:
        # Use the fastest fold, since the first may include import time.
        return min((result.seconds for result in self.results.values()), default=0.0)

    def finish(self, status: Status, reason: str = "") -> TrialWithResults:
        results = tuple(self.results[i] for i in sorted(self.results)) if status == "done" else ()
        seconds = sum(result.seconds for result in results) or self.seconds
        return _make_trial(self.number, self.candidate, status, reason, seconds), results


def _make_trial(
    number: int, candidate: Candidate, status: Status, reason: str, seconds: float = 0.0
) -> Trial:
    name, treatment, learner = candidate.name, candidate.treatment, candidate.learner
    return Trial(number, name, treatment, learner, status, reason, seconds)


def run_trials(
    study: Study, strategy: Strategy, pool: Pool, limits: TimeLimits, first_number: int = 0
) -> Iterator[TrialWithResults]:
    """Yield each unscored trial as it ends, with its folds' results if its status is done.

    A trial's first fold runs alone, so a hang or crash blocks only one worker. Its other folds then
    take priority over new trials.
    """
    return _Scheduler(study, strategy, pool, limits, first_number).run()


class _Scheduler:
    def __init__(
        self, study: Study, strategy: Strategy, pool: Pool, limits: TimeLimits, first_number: int
    ) -> None:
        self.study, self.strategy, self.pool, self.limits = study, strategy, pool, limits
        self.shared_data = SharedData((study.task, study.folds))
        self.first_number = self.next_number = first_number
        self.has_finished_trial = False
        self.running: list[_RunningTrial] = []
        self.jobs: dict[Future[JobResult], tuple[_RunningTrial, int]] = {}
        self.deadline: float | None = None if limits.min_search_seconds else limits.deadline

    def run(self) -> Iterator[TrialWithResults]:
        while self._get_remaining_seconds(self.running[:1]) > 0:
            yield from self._dispatch_jobs()
            if not self.jobs:
                break
            # A short wait lets Ctrl-C through on every platform.
            seconds = min(self._get_remaining_seconds(self.running[:1]), 0.5)
            finished_futures, _ = wait(self.jobs, seconds, FIRST_COMPLETED)
            for job in finished_futures:
                yield from self._record_result(*self.jobs.pop(job), job.result())
        for trial in self.running:
            yield trial.finish("stopped", TIMEOUT_REASON)

    def _get_remaining_seconds(self, trials: Sequence[_RunningTrial]) -> float:
        """Return the seconds remaining for `trials`, or for a new trial if there are none."""
        now = time.monotonic()
        if self.deadline is None and now > self.limits.deadline + FIRST_RESULT_TIMEOUT_SECONDS:
            return 0.0
        if self.deadline is None:
            return max(self.limits.deadline - now, self.limits.min_search_seconds)
        is_earliest = bool(trials) and trials == self.running[:1]
        if is_earliest and (trials[0].number == self.first_number or not self.has_finished_trial):
            return max(self.deadline, self.limits.deadline + self.limits.overtime_seconds) - now
        return self.deadline - now

    def _get_spare_seconds(self, trials: Sequence[_RunningTrial], seconds_left: float) -> float:
        fold_count = len(self.study.folds.folds)
        committed_seconds = sum(
            trial.estimate_fold_seconds() * (fold_count - len(trial.results)) for trial in trials
        )
        return seconds_left * self.pool.size - committed_seconds

    def _dispatch_jobs(self) -> Iterator[TrialWithResults]:
        while len(self.jobs) < self.pool.size:
            active_trials = (
                trial for trial in self.running if self._get_remaining_seconds([trial]) > 0
            )
            ready_trials = (
                trial for trial in active_trials if trial.pending_folds and trial.results
            )
            if ready_trial := next(ready_trials, None):
                self._submit_fold(ready_trial)
                continue
            if (seconds_left := self._get_remaining_seconds([])) <= 0:
                return
            spare_seconds = self._get_spare_seconds(self.running, seconds_left)
            candidate = self.strategy.propose(spare_seconds)
            if candidate is None:
                return
            yield from self._start_trial(candidate)

    def _start_trial(self, candidate: Candidate) -> Iterator[TrialWithResults]:
        number, self.next_number = self.next_number, self.next_number + 1
        try:
            estimators = self.study.build_estimators(candidate)
        except Exception as error:
            status: Status = "skipped" if isinstance(error, NotApplicableError) else "failed"
            yield _make_trial(number, candidate, status, format_exception(error)), ()
            return
        folds = list(range(len(self.study.folds.folds)))
        self.running.append(_RunningTrial(number, candidate, estimators, folds))
        self._submit_fold(self.running[-1])

    def _submit_fold(self, trial: _RunningTrial) -> None:
        fold_index = trial.pending_folds.pop(0)
        # A cluster's job cannot be stopped from here, so it carries the deadline with it.
        seconds = min(self.limits.fold_seconds, max(self._get_remaining_seconds([trial]), 0) + 1)
        arguments = trial.estimators[fold_index], fold_index, self.study.keep_estimators
        job = Job(fit_fold, arguments, seconds)
        self.jobs[self.pool.submit(job, self.shared_data)] = trial, fold_index

    def _record_result(
        self, trial: _RunningTrial, fold_index: int, job_result: JobResult
    ) -> Iterator[TrialWithResults]:
        if self.deadline is None:
            ready_time = time.monotonic() - job_result.elapsed_seconds
            self.deadline = max(self.limits.deadline, ready_time + self.limits.min_search_seconds)
        if trial not in self.running:
            return
        trial.seconds += job_result.elapsed_seconds
        if job_result.status != "done":
            result = trial.finish(job_result.status, job_result.value)
        else:
            trial.results[fold_index] = job_result.value
            if len(trial.results) == len(self.study.folds.folds):
                result, self.has_finished_trial = trial.finish("done"), True
            elif len(trial.results) == 1 and self._would_time_out(trial):
                result = trial.finish("stopped", TIMEOUT_REASON)
            else:
                return
        self.running.remove(trial)
        yield result

    def _would_time_out(self, trial: _RunningTrial) -> bool:
        trials = self.running[: self.running.index(trial) + 1]
        return self._get_spare_seconds(trials, self._get_remaining_seconds(trials)) < 0


def run_in_process(study: Study, candidate: Candidate, number: int) -> TrialWithResults:
    """Run one trial in this process without a timeout, as the fallback if no trial finished."""
    results = tuple(
        fit_fold((study.task, study.folds), estimator, fold_index, study.keep_estimators)
        for fold_index, estimator in enumerate(study.build_estimators(candidate))
    )
    seconds = sum(result.seconds for result in results)
    return _make_trial(number, candidate, "done", "", seconds), results


def run_candidates(
    study: Study, candidates: Sequence[Candidate], pool: Pool, fold_seconds: float
) -> Iterator[TrialWithResults]:
    """Run all `candidates` in order, with a timeout per fold and no deadline."""
    limits = TimeLimits(fold_seconds=fold_seconds)
    return run_trials(study, FixedOrderStrategy(candidates), pool, limits)

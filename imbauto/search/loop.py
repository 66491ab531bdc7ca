"""Run and score trials, falling back to a fixed candidate if none finishes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from imbauto.evaluation.calibration import MANY_CLASSES
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.trial import FoldResults, Member, Trial
from imbauto.evaluation.trial_scoring import score_trial
from imbauto.notices import Notice
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import raise_if_strict
from imbauto.plugin.roles import FALLBACK_CANDIDATE, MANY_CLASS_FALLBACK_CANDIDATE
from imbauto.search.scheduler import Study, TimeLimits, run_in_process, run_trials
from imbauto.search.strategy import RankedStrategy
from imbauto.search.subsampling import subsample_folds
from imbauto.workers.pool import Pool
from imbauto.workers.threads import limit_blas_threads

FALLBACK = Candidate.parse(FALLBACK_CANDIDATE)
MAX_FALLBACK_CELLS = 100_000
MANY_CLASS_FALLBACK = Candidate.parse(MANY_CLASS_FALLBACK_CANDIDATE)
# Only the best trials can join the blend, so only their estimators stay in memory.
MAX_MEMBERS = 30
# With many classes, this bounds the memory and time of blending.
MAX_RETAINED_MARGINS = 9_000_000


@dataclass
class SearchState:
    """All trials so far, the members that may join the blend, and the notices."""

    trials: list[Trial] = field(default_factory=list)
    members: list[Member] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


type TrialCallback = Callable[[Trial, tuple[bytes, ...]], None]


def search_candidates(
    study: Study,
    targets: OutOfFoldTargets,
    strategy: RankedStrategy,
    pool: Pool,
    limits: TimeLimits,
    state: SearchState,
    on_trial: TrialCallback,
) -> None:
    """Run trials until `limits.deadline`, an early stop, or `KeyboardInterrupt`."""

    def record_trial(trial: Trial, results: FoldResults) -> None:
        trial, margins = score_trial(trial, results, study.folds, targets)
        estimators = tuple(result.estimator for result in results if result.estimator is not None)
        state.trials.append(trial)
        if margins is not None:
            state.members.append(Member(trial.name, 0.0, estimators, margins))
            state.members = _prune_members(state)
        if trial.status == "failed":
            state.notices.append(_make_failure_notice(trial, study))
            raise_if_strict(state.notices)
        strategy.record_trial(trial, margins)
        on_trial(trial, estimators)

    try:
        for trial, results in run_trials(study, strategy, pool, limits, _get_next_number(state)):
            record_trial(trial, results)
    except KeyboardInterrupt:
        if not state.members:
            raise
        message = "The search was interrupted. The model is made from the trials that had finished."
        state.notices.append(Notice("interrupted", message))
    finally:
        pool.close()

    if strategy.stop_notice:
        state.notices.append(strategy.stop_notice)
    if not state.members:
        has_many_classes = targets.class_count >= MANY_CLASSES and not study.monotone_constraints
        fallback = MANY_CLASS_FALLBACK if has_many_classes else FALLBACK
        max_rows = max(
            200, MAX_FALLBACK_CELLS // len(study.task.features), 20 * targets.class_count
        )
        folds = subsample_folds(study.task, study.folds, max_rows, study.seed)
        number = _get_next_number(state)
        has_timed_out = time.monotonic() > limits.deadline
        state.notices.append(_make_fallback_notice(state, has_timed_out, fallback))
        with limit_blas_threads():
            record_trial(*run_in_process(replace(study, folds=folds), fallback, number))


def make_unfinished_notices(include: Sequence[Candidate], trials: Sequence[Trial]) -> list[Notice]:
    """Report each included candidate that did not finish. A failure has its own notice."""
    trials_by_name = {trial.name: trial for trial in trials}
    notices = []
    for candidate in include:
        trial = trials_by_name.get(candidate.name)
        if trial is None or trial.status in ("skipped", "stopped"):
            reason = trial.reason if trial else "time_budget or max_trials ended the search first."
            message = f"The included candidate {candidate.name} did not finish: {reason}"
            notices.append(Notice("unfinished_candidate", message))
    return notices


def _prune_members(state: SearchState) -> list[Member]:
    """Return the best members and each learner's best, or all if none of those has estimators."""
    trials = {trial.name: trial for trial in state.trials if trial.status == "done"}

    def get_sort_key(member: Member) -> tuple[float, bool, int, int]:
        trial = trials[member.name]
        return trial.metrics["log_loss"], not member.estimators, len(trial.name), trial.number

    ranked_trials = sorted(state.members, key=get_sort_key)
    # A step without effect gives duplicate margins, which would only slow the model.
    duplicates = {
        worse_trial
        for better_trial, worse_trial in pairwise(ranked_trials)
        if np.array_equal(better_trial.validation_margins, worse_trial.validation_margins)
    }
    ranked_trials = [member for member in ranked_trials if member not in duplicates]
    learner_best = {
        trials[member.name].learner: member for member in reversed(ranked_trials)
    }.values()
    retained_trials = [
        member
        for i, member in enumerate(ranked_trials)
        if i < MAX_MEMBERS or member in learner_best
    ]
    margins = ranked_trials[0].validation_margins
    if margins.shape[1] + 1 >= MANY_CLASSES:
        retained_trials = retained_trials[: max(1, MAX_RETAINED_MARGINS // margins.size)]
    return (
        retained_trials if any(member.estimators for member in retained_trials) else ranked_trials
    )


def _get_next_number(state: SearchState) -> int:
    return 1 + max((trial.number for trial in state.trials), default=-1)


def _make_failure_notice(trial: Trial, study: Study) -> Notice:
    name = trial.name
    step_names = (step.name for step in Candidate.parse(name).steps)
    if packages := study.catalog.find_third_party_packages(step_names):
        origin = " and ".join(packages)
        return Notice("plugin", f"The candidate {name}, from {origin}, failed: {trial.reason}")
    return Notice("trial_failed", f"The candidate {name} failed: {trial.reason}")


def _make_fallback_notice(state: SearchState, has_timed_out: bool, fallback: Candidate) -> Notice:
    ended_trials = [trial for trial in state.trials if trial.status != "stopped"]
    if not state.trials and not has_timed_out:
        cause = "No candidate is both allowed and applicable to this table"
    elif ended_trials and len(ended_trials) == len(state.trials):
        cause = f"No candidate could be fitted ({ended_trials[0].name}: {ended_trials[0].reason})"
    else:
        cause = "The time budget was too small for any trial to finish"
    model = "a logistic regression" if fallback == FALLBACK else "naive Bayes"
    return Notice("last_resort", f"{cause}, so the model is {model}.")

"""The search strategy of `fit`: the recommended candidates in order, then mutations of the best."""

from collections import deque
from collections.abc import Collection, Sequence

import numpy as np

from imbauto.arrays import Floats
from imbauto.evaluation.trial import Trial
from imbauto.notices import Notice
from imbauto.pipelines.candidate import Candidate
from imbauto.pipelines.hyperparameters import perturb_hyperparameters
from imbauto.plugin.catalog import Catalog
from imbauto.plugin.specs import StepSpec
from imbauto.search.candidate_queue import CandidateQueue
from imbauto.search.stopping import EarlyStopping

DEFAULT_MAX_TRIALS = 150
# With `max_trials`, a proposal ignores the results of this many before it, which may be running.
DETERMINISTIC_LAG = 2
MAX_TUNED_LEARNERS = 5
# The probability that a mutation gives its learner the best candidate's treatment.
CROSSOVER_PROBABILITY = 0.25


class RankedStrategy:
    """Propose `include`, then the candidates of `queue`, then mutations, until an early stop.

    Parameters
    ----------
    queue : CandidateQueue, optional
        A refit has none.
    exclude : collection of str
        Candidates and steps that no mutation may reintroduce.
    previous_trials : sequence of Trial
        They are not proposed again, but may be mutated.
    max_trials : int, optional
        Also makes every proposal independent of the order in which trials end.

    Attributes
    ----------
    stop_notice : Notice or None
        Why `early_stopping` ended the search.
    """

    def __init__(
        self,
        queue: CandidateQueue | None,
        catalog: Catalog,
        *,
        seed: int,
        include: Sequence[Candidate] = (),
        exclude: Collection[str] = (),
        previous_trials: Sequence[Trial] = (),
        max_trials: int | None = None,
        early_stopping: EarlyStopping | None = None,
    ) -> None:
        self.stop_notice: Notice | None = None
        self._queue, self._early_stopping = queue, early_stopping
        self._included_candidates = deque(include)
        self._included_names = {candidate.name for candidate in include}
        self._specs = catalog.specs(StepSpec)
        self._rng = np.random.default_rng([seed, len(previous_trials)])
        self._exclude = exclude
        self._is_deterministic = max_trials is not None
        self._remaining_trials = max_trials or DEFAULT_MAX_TRIALS
        self._proposed_names: set[str] = set()
        # Each proposal that has not yet influenced the search, with its result once it has ended.
        self._pending_results: dict[str, tuple[Trial, Floats | None] | None] = {}
        self._time_ratios = [1.0]
        self._best_by_learner: dict[str, Trial] = {}
        for trial in previous_trials:
            self._record_start(trial.name)
            self.record_trial(trial, None)
        self._apply_results(lag=0)

    def record_trial(self, trial: Trial, margins: Floats | None) -> None:
        """Store a scored `trial` and its out-of-fold `margins`, for later proposals."""
        if trial.name in self._pending_results:
            self._pending_results[trial.name] = trial, margins

    def propose(self, seconds_left: float) -> Candidate | None:
        if not self._remaining_trials:
            return None
        candidate = self._pop_included() or self._choose_candidate(seconds_left)
        if candidate is not None:
            self._record_start(candidate.name)
            self._remaining_trials -= 1
        return candidate

    def _record_start(self, name: str) -> None:
        self._proposed_names.add(name)
        self._pending_results[name] = None
        if self._queue:
            self._queue.record_start(name)

    def _pop_included(self) -> Candidate | None:
        while self._included_candidates:
            if (candidate := self._included_candidates.popleft()).name not in self._proposed_names:
                return candidate
        return None

    def _choose_candidate(self, seconds_left: float) -> Candidate | None:
        if self._queue is None or not self._apply_results(DETERMINISTIC_LAG):
            return None
        if self._early_stopping and not self.stop_notice:
            self.stop_notice = self._early_stopping.make_notice()
        pop_candidate = self._queue.pop_required if self.stop_notice else self._queue.pop
        while candidate := pop_candidate(seconds_left / float(np.median(self._time_ratios))):
            if candidate.name not in self._proposed_names:
                return candidate
        if self.stop_notice or not self._apply_results(lag=0):
            return None
        return self._propose_mutation(seconds_left)

    def _apply_results(self, lag: int) -> bool:
        """Apply the results of completed trials, and return True.

        In deterministic mode, exclude the last `lag` proposals, and return False if an earlier
        result is pending.
        """
        names = list(self._pending_results)
        if self._is_deterministic:
            names = names[: max(0, len(names) - lag)]
        results = [result for name in names if (result := self._pending_results[name])]
        if self._is_deterministic and len(results) < len(names):
            return False
        for trial, margins in results:
            del self._pending_results[trial.name]
            self._apply_result(trial, margins)
        return True

    def _apply_result(self, trial: Trial, margins: Floats | None) -> None:
        if self._queue:
            self._queue.record_trial(trial)
            if trial.metrics and (expected_seconds := self._queue.get_expected_seconds(trial.name)):
                self._time_ratios.append(trial.seconds / expected_seconds)
        if self._early_stopping and margins is not None:
            self._early_stopping.record_margins(margins, trial.name in self._included_names)
        if trial.metrics:
            best_trial = self._best_by_learner.get(trial.learner, trial)
            self._best_by_learner[trial.learner] = min(trial, best_trial, key=_get_sort_key)

    def _is_tunable(self, candidate: Candidate) -> bool:
        return any(self._specs[step.name].space for step in candidate.steps)

    def _propose_mutation(self, seconds_left: float) -> Candidate | None:
        ranked_trials = sorted(self._best_by_learner.values(), key=_get_sort_key)
        names = (trial.name for trial in ranked_trials if trial.seconds <= seconds_left)
        parents = list(filter(self._is_tunable, map(Candidate.parse, names)))[:MAX_TUNED_LEARNERS]
        weights = 1 / np.arange(1, len(parents) + 1)
        for _ in range(20 if parents else 0):
            parent = parents[self._rng.choice(len(parents), p=weights / weights.sum())]
            steps = tuple(
                perturb_hyperparameters(step, self._specs[step.name], self._rng)
                for step in parent.steps
            )
            if self._rng.random() < CROSSOVER_PROBABILITY:
                steps = (*parents[0].steps[:-1], parent.steps[-1])
            child = Candidate(steps)
            if child.name not in self._proposed_names and not child.is_among(self._exclude):
                return child
        return None


def _get_sort_key(trial: Trial) -> tuple[float, str]:
    # The name breaks ties, which would otherwise depend on the order in which trials end.
    return trial.metrics["log_loss"], trial.name

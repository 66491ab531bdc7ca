"""The recommended candidates that `fit` tries before tuning, each chosen when it is due."""

import math
from collections import deque
from collections.abc import Collection, Iterable
from functools import cache, partial

from imbauto.evaluation.report import Profile
from imbauto.evaluation.trial import Trial
from imbauto.pipelines.builder import is_classifier_spec, resolve_specs
from imbauto.pipelines.candidate import BASELINE, LINEAR_BASELINE, Candidate
from imbauto.plugin.catalog import BUILT_IN, Catalog
from imbauto.plugin.roles import BLEND_CANDIDATES, DEFAULT_LEARNER, DEFAULT_META_REGRESSOR
from imbauto.plugin.specs import MetaRegressorSpec, StepSpec
from imbauto.recommender.knowledge_base import KnowledgeBase
from imbauto.recommender.ranker import SHORTLIST_SIZE
from imbauto.recommender.recommender import get_recommender, is_allowed
from imbauto.search.candidate_scaling import scale_candidates
from imbauto.search.ranking import MetricRanking
from imbauto.search.scheduler import Study

QUEUE_LENGTH = 28
# A blend gains from diversity, so each of this many first trials is from a new model family.
DIVERSE_TRIAL_COUNT = 5
# The blend minimises log loss, so that metric chooses all trials but those at these indices.
BLEND_METRIC = "log_loss"
OBJECTIVE_INDICES = (0, 2, 4)
COMPLEMENTARY_CANDIDATES = tuple(map(Candidate.parse, BLEND_CANDIDATES))
# A trial that is chosen regardless of its cost may be expected to take this fraction of the budget,
# or these seconds, which the first trial's overtime covers.
MAX_TRIAL_FRACTION, MIN_TRIAL_SECONDS = 0.5, 1.0
MIN_OVERHEAD_SECONDS = 0.3
REFERENCE_INDEX = 5
# A reference trial, run only for the report, starts early if it needs less of the budget.
MAX_REFERENCE_FRACTION = 0.15
# Third-party plugins without recorded scores are interleaved from this index, at this interval.
FIRST_UNSCORED_INDEX = 2
UNSCORED_INTERVAL = 3


class CandidateQueue:
    """Candidates in order of expected improvement per second, given the finished trials.

    The seconds are the timing model's, so the order does not depend on the machine. Complementary
    candidates, the report's reference trials and unscored plugins are interleaved.
    """

    def __init__(
        self,
        knowledge_base: KnowledgeBase,
        profile: Profile | None,
        study: Study,
        table_row_count: int,
        metric: str,
        exclude: Collection[str],
        time_budget: float,
    ) -> None:
        catalog, self._time_budget = study.catalog, time_budget
        steps = catalog.specs(StepSpec)
        exclude = {*exclude, *(name for name, step in steps.items() if step.keeps_rows)}
        spec = catalog.find(MetaRegressorSpec, DEFAULT_META_REGRESSOR)
        recommender = get_recommender(knowledge_base, metric, spec)
        self._scaled_candidates, self._seconds = scale_candidates(
            recommender, study, table_row_count, exclude, time_budget
        )
        self._candidates_by_name = {
            scaled.name: candidate for candidate, scaled in self._scaled_candidates.items()
        }
        self._rankings = {
            name: MetricRanking(get_recommender(knowledge_base, name, spec), name, profile)
            for name in (metric, BLEND_METRIC)
        }
        self._metric = metric
        self._max_trial_seconds = max(MAX_TRIAL_FRACTION * time_budget, MIN_TRIAL_SECONDS)
        self._get_families = cache(partial(_find_families, catalog=catalog))
        self._started_candidates: list[Candidate] = []
        self._references: list[Candidate] | None = None
        self._unscored_candidates = deque(
            candidate
            for candidate in make_unscored_candidates(recommender.candidates, catalog)
            if is_allowed(candidate, catalog, study.context, exclude)
        )
        self._pop_count = 0

    def get_expected_seconds(self, name: str) -> float:
        """Return the expected seconds of all folds of the candidate `name`, or 0 if unknown."""
        candidate = self._candidates_by_name.get(name)
        return 0.0 if candidate is None else self._seconds[candidate]

    def record_start(self, name: str) -> None:
        if candidate := self._candidates_by_name.get(name):
            self._started_candidates.append(candidate)
            for ranking in self._rankings.values():
                ranking.record_start(candidate)

    def record_trial(self, trial: Trial) -> None:
        """Condition the predicted scores on `trial`, which `record_start` has been given."""
        if candidate := self._candidates_by_name.get(trial.name):
            for ranking in self._rankings.values():
                ranking.record_trial(candidate, trial)

    def pop(self, seconds_left: float) -> Candidate | None:
        """Return the next candidate that is expected to finish within `seconds_left`, if any."""
        index, self._pop_count = self._pop_count, self._pop_count + 1
        is_unscored_due = index % UNSCORED_INTERVAL == FIRST_UNSCORED_INDEX
        if self._unscored_candidates and is_unscored_due:
            return self._unscored_candidates.popleft()
        max_reference_seconds = min(seconds_left, MAX_REFERENCE_FRACTION * self._time_budget)
        max_blend_seconds = min(seconds_left, self._max_trial_seconds)
        return (
            (self._find_untried(COMPLEMENTARY_CANDIDATES, max_blend_seconds) if index % 2 else None)
            or (self._pop_reference(max_reference_seconds) if index >= REFERENCE_INDEX else None)
            or (self._select_candidate(index, seconds_left) if index < QUEUE_LENGTH else None)
            or self.pop_required(seconds_left)
        )

    def pop_required(self, seconds_left: float) -> Candidate | None:
        """Return an unscored plugin or a reference trial, which run even after an early stop."""
        if self._unscored_candidates:
            return self._unscored_candidates.popleft()
        return self._pop_reference(seconds_left)

    def _select_candidate(self, index: int, seconds_left: float) -> Candidate | None:
        ranking = self._rankings[self._metric if index in OBJECTIVE_INDICES else BLEND_METRIC]
        max_seconds = seconds_left if self._started_candidates else self._max_trial_seconds
        candidates = self._list_affordable(ranking, max_seconds)
        if not candidates and not self._started_candidates:
            candidates = sorted(self._seconds, key=self._seconds.__getitem__)[:1]
        if len(self._started_candidates) < DIVERSE_TRIAL_COUNT:
            families = set().union(*map(self._get_families, self._started_candidates))
            candidates = [
                item for item in candidates if not self._get_families(item) <= families
            ] or candidates
        # A trial's duration matters only as a fraction of the budget.
        overhead_seconds = max(self._time_budget / QUEUE_LENGTH, MIN_OVERHEAD_SECONDS)
        candidate = ranking.select_candidate(
            {item: self._seconds[item] + overhead_seconds for item in candidates}
        )
        return candidate and self._scaled_candidates[candidate]

    def _list_affordable(self, ranking: MetricRanking, max_seconds: float) -> list[Candidate]:
        """Return the untried candidates that take at most `max_seconds`, best first."""
        return [
            candidate
            for candidate in ranking.sort_candidates(self._seconds)[:SHORTLIST_SIZE]
            if self._seconds[candidate] <= max_seconds and candidate not in self._started_candidates
        ]

    def _pop_reference(self, max_seconds: float) -> Candidate | None:
        if self._references is None:
            self._references = [BASELINE, *self._find_reference_pair(), LINEAR_BASELINE]
        return self._find_untried(self._references, max_seconds)

    def _find_untried(
        self, candidates: Iterable[Candidate], max_seconds: float
    ) -> Candidate | None:
        """Return the first of `candidates` that is untried and takes at most `max_seconds`."""
        for candidate in candidates:
            is_affordable = self._seconds.get(candidate, math.nan) <= max_seconds
            if is_affordable and candidate not in self._started_candidates:
                return self._scaled_candidates[candidate]
        return None

    def _find_reference_pair(self) -> tuple[Candidate, ...]:
        """Return the best treated and untreated pair of which one has started, for the report."""
        candidates = self._rankings[self._metric].sort_candidates(self._seconds)
        pairs = ((item, item.learner_only) for item in candidates if item.treatment)
        return next((pair for pair in pairs if set(pair) & set(self._started_candidates)), ())


def _find_families(candidate: Candidate, catalog: Catalog) -> set[object]:
    """Return the learner's factory, and the names of the steps that add columns.

    Hyperparameters, encodings and resampling change a learner's scores little by comparison.
    """
    specs = resolve_specs(candidate, catalog)
    factory = getattr(specs[-1].factory, "func", specs[-1].factory)
    return {id(factory), *(spec.name for spec in specs if getattr(spec, "adds_columns", 0))}


def make_unscored_candidates(
    scored_candidates: Iterable[Candidate], catalog: Catalog
) -> list[Candidate]:
    """Return a candidate for each third-party plugin that no `scored_candidates` candidate uses."""
    scored_steps = {step.name for candidate in scored_candidates for step in candidate.steps}
    return [
        Candidate.parse(spec.name if is_classifier_spec(spec) else f"{spec.name}+{DEFAULT_LEARNER}")
        for entry in catalog.entries
        if isinstance(spec := entry.spec, StepSpec)
        and entry.package != BUILT_IN
        and spec.name not in scored_steps
    ]

"""Optuna samplers that choose each next candidate with the sequential recommender."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from imbauto.errors import ImbAutoError
from imbauto.notices import Notice, emit_warnings
from imbauto.warm_starts.candidate_pool import CandidatePool
from imbauto.warm_starts.for_optuna import CANDIDATE_KEY, OptunaSpace, get_fixed_parameters
from imbauto.warm_starts.lightgbm_configs import resolve_parameter_name
from imbauto.warm_starts.starts import check_count

# The system attribute with a trial's candidate, or None if the base sampler has the trial.
CANDIDATE_ATTRIBUTE = "imbauto:candidate"


class SequentialSampler(BaseSampler):
    """Assigns candidates to `trial_count` trials, and delegates everything else to `base_sampler`.

    Its state is in the study's storage, so resumed and parallel studies need no shared sampler.
    """

    def __init__(self, pool: CandidatePool, base_sampler: BaseSampler, trial_count: int) -> None:
        if not isinstance(base_sampler, BaseSampler):
            raise ImbAutoError(f"base_sampler must be an Optuna sampler; got {base_sampler!r:.60}.")
        check_count("trial_count", trial_count)
        if isinstance(base_sampler, SequentialSampler):
            # Nested samplers would each assign a candidate, as when a notebook cell runs twice.
            base_sampler = base_sampler.base_sampler
        self.base_sampler: BaseSampler = base_sampler
        self.trial_count = trial_count
        self._pool = pool

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        # An enqueued or retried trial already has its parameters.
        if not (get_fixed_parameters(trial) or trial.params):
            self._assign_candidate(study, trial)
        self.base_sampler.before_trial(study, trial)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self.base_sampler.infer_relative_search_space(study, trial)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        base_values = self.base_sampler.sample_relative(study, trial, search_space)
        return base_values | self._get_trial_values(study, trial, search_space)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        if values := self._get_trial_values(study, trial, {param_name: param_distribution}):
            return values[param_name]
        return self.base_sampler.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self.base_sampler.after_trial(study, trial, state, values)
        is_assigned = state == TrialState.COMPLETE and trial.system_attrs.get(CANDIDATE_ATTRIBUTE)
        if is_assigned and not self._get_trial_values(study, trial, trial.distributions):
            message = (
                f"Trial {trial.number} got no recommended value, since {type(self).__name__} "
                f"knows none of its parameters {list(trial.params)}."
            )
            emit_warnings([Notice("not_exported", message)])

    def reseed_rng(self) -> None:
        self.base_sampler.reseed_rng()

    @abstractmethod
    def _list_candidates(self, study: Study) -> list[str]:
        """Return the names of the candidates to choose from."""

    @abstractmethod
    def _get_values(self, name: str, space: Mapping[str, BaseDistribution]) -> dict[str, Any]:
        """Return the values of the candidate `name` for those parameters that it determines."""

    def _identify_candidate(self, trial: FrozenTrial) -> str | None:
        return trial.system_attrs.get(CANDIDATE_ATTRIBUTE)

    def _get_trial_values(
        self, study: Study, trial: FrozenTrial, space: Mapping[str, BaseDistribution]
    ) -> dict[str, Any]:
        name = study._storage.get_trial_system_attrs(trial._trial_id).get(CANDIDATE_ATTRIBUTE)
        return {} if name is None else self._get_values(name, space)

    def _assign_candidate(self, study: Study, trial: FrozenTrial) -> None:
        """Claim a candidate, and retry if a concurrent trial has claimed the same one."""

        def get_other_trials() -> list[FrozenTrial]:
            return [
                item for item in study.get_trials(deepcopy=False) if item.number != trial.number
            ]

        while True:
            name = self._select_candidate(study, get_other_trials())
            # Optuna's own samplers also keep their state through the private `_storage`.
            study._storage.set_trial_system_attr(trial._trial_id, CANDIDATE_ATTRIBUTE, name)
            if name is None or name not in map(self._identify_candidate, get_other_trials()):
                return

    def _select_candidate(self, study: Study, trials: list[FrozenTrial]) -> str | None:
        names = self._list_candidates(study)
        sign = 1 if study.directions[0] == StudyDirection.MAXIMIZE else -1
        scores: dict[str, float] = {}
        tried_names: set[str] = set()
        for trial in trials:
            if name := self._identify_candidate(trial):
                tried_names.add(name)
                # A pruned trial's value is partial, so it is as uninformative as a failure.
                if trial.state == TrialState.COMPLETE and math.isfinite(trial.values[0]):
                    scores[name] = sign * trial.values[0]
                elif not trial.state.is_finished():
                    scores.setdefault(name, math.nan)
        return self._select_untried(names, tried_names, scores)

    def _select_untried(
        self, names: list[str], tried_names: set[str], scores: Mapping[str, float]
    ) -> str | None:
        if len(tried_names) >= self.trial_count:
            return None
        untried_names = [name for name in names if name not in tried_names]
        unscored_names = [name for name in untried_names if name not in self._pool.names.values()]
        # A candidate without a predicted score is tried at its index in the ranking.
        if unscored_names and names.index(unscored_names[0]) <= len(tried_names):
            return unscored_names[0]
        return self._pool.select_next(untried_names, scores) or next(iter(unscored_names), None)


class RecommenderSampler(SequentialSampler):
    """Chooses each next pipeline of `space` from the scores of the study's finished trials.

    Attributes
    ----------
    space : OptunaSpace
        Call its `suggest` in the objective.
    """

    def __init__(
        self, space: OptunaSpace, pool: CandidatePool, base_sampler: BaseSampler, trial_count: int
    ) -> None:
        super().__init__(pool, base_sampler, trial_count)
        self.space = space

    def _list_candidates(self, study: Study) -> list[str]:
        self.space.adopt_study(study)
        return [name for name, start in self.space.starts.items() if len(start.recipe.names) == 1]

    def _get_values(self, name: str, space: Mapping[str, BaseDistribution]) -> dict[str, Any]:
        return {key: value for key, value in self.space.get_point(name).items() if key in space}

    def _identify_candidate(self, trial: FrozenTrial) -> str | None:
        """Return a trial's candidate, even if it was enqueued or came from another sampler."""
        if name := super()._identify_candidate(trial):
            return name
        parameters = get_fixed_parameters(trial) | trial.params
        start = self.space.starts.get(parameters.get(CANDIDATE_KEY, ""))
        is_untuned = start and self.space.build(parameters).names == (start.name,)
        return start.name if start and is_untuned else None


class LightGBMSampler(SequentialSampler):
    """Gives a user's search space the nearest values to those of the LightGBM candidates."""

    def __init__(
        self,
        configs: Mapping[str, Mapping[str, Any]],
        parameter_names: Mapping[str, str],
        pool: CandidatePool,
        base_sampler: BaseSampler,
        trial_count: int,
    ) -> None:
        super().__init__(pool, base_sampler, trial_count)
        known_names = sorted(set.intersection(*map(set, configs.values())))
        for key, name in parameter_names.items():
            if resolve_parameter_name(name) not in known_names:
                raise ImbAutoError(
                    f"parameter_names[{key!r}] must be one of {', '.join(known_names)}; "
                    f"got {name!r}."
                )
        self._configs = configs
        self._parameter_names = parameter_names

    def _list_candidates(self, study: Study) -> list[str]:
        return list(self._configs)

    def _get_values(self, name: str, space: Mapping[str, BaseDistribution]) -> dict[str, Any]:
        config, values = self._configs[name], {}
        for key, distribution in space.items():
            parameter_name = resolve_parameter_name(self._parameter_names.get(key, key))
            if parameter_name in config:
                with suppress(LookupError):
                    values[key] = _find_nearest_value(config[parameter_name], distribution)
        return values


def _find_nearest_value(value: Any, distribution: Any) -> Any:
    """Return the value of `distribution` nearest to `value`. Raise LookupError if there is none."""
    if isinstance(distribution, CategoricalDistribution):
        if value in distribution.choices:
            return distribution.choices[distribution.choices.index(value)]
        numbers: list[Any] = [item for item in distribution.choices if isinstance(item, Real)]
        if numbers and isinstance(value, Real):
            return min(numbers, key=lambda number: abs(number - value))
    elif isinstance(value, Real):
        min_value, max_value, step = distribution.low, distribution.high, distribution.step
        nearest_value = min_value + round((value - min_value) / step) * step if step else value
        return type(min_value)(min(max(nearest_value, min_value), max_value))
    raise LookupError(f"value must be comparable with a value of {distribution}; got {value!r}.")

"""Export recommendations as an Optuna search space with initial trials."""

from collections.abc import Mapping, Sequence
from typing import Any

from imbauto.errors import ImbAutoError
from imbauto.notices import Notice, emit_warnings
from imbauto.plugin.specs import Choice, Range
from imbauto.warm_starts.recipe import Recipe
from imbauto.warm_starts.starts import make_starts

CANDIDATE_KEY = "candidate"


class OptunaSpace:
    """A categorical choice among the recommendations, each with its own hyperparameters."""

    def __init__(self, start_names: Sequence[str], recipe_parameters: Mapping[str, Any]) -> None:
        self.starts = make_starts(start_names, recipe_parameters)
        self._recipe_parameters = recipe_parameters
        self._has_long_names = False

    @property
    def points(self) -> list[dict[str, Any]]:
        """The parameters of the recommended trials, in order."""
        return [self.get_point(name) for name in self.starts]

    def get_point(self, name: str) -> dict[str, Any]:
        """Return the parameters that reproduce the untuned candidate `name`."""
        values = self.starts[name].point.items()
        return {CANDIDATE_KEY: name} | {self._format_key(name, key): value for key, value in values}

    def suggest(self, trial: Any) -> Recipe:
        """Sample parameters from `trial`, and return the unfitted classifier for them."""
        if hasattr(trial, "study"):  # A FrozenTrial or FixedTrial has none.
            self.adopt_study(trial.study)
        name = trial.suggest_categorical(CANDIDATE_KEY, list(self.starts))
        for key, hyperparameter in self.starts[name].hyperparameters.items():
            _suggest_value(trial, self._format_key(name, key), hyperparameter.values)
        return self.build(trial.params)

    def build(self, params: Mapping[str, Any]) -> Recipe:
        """Return the unfitted classifier for parameters such as ``study.best_params``."""
        if (name := params.get(CANDIDATE_KEY)) is None or name not in self.starts:
            raise ImbAutoError(
                f"params['candidate'] must be one of {', '.join(self.starts)}; got {name!r}. For "
                "the parameters of a stored study, pass that study to to_optuna."
            )
        start = self.starts[name]
        return start.build_recipe(
            {
                key: params.get(self._format_key(name, key), params.get(f"{name}/{key}", value))
                for key, value in start.point.items()
            }
        )

    def adopt_study(self, study: Any) -> None:
        """Switch to the candidates and parameter names of `study`, which Optuna cannot change."""
        trials = study.get_trials(deepcopy=False)
        points = [get_fixed_parameters(trial) | trial.params for trial in trials]
        self._has_long_names = any(
            key.startswith(f"{point.get(CANDIDATE_KEY)}/") for point in points for key in point
        )
        names = _find_stored_names(trials, list(self.starts))
        if names == list(self.starts):
            return
        try:
            self.starts = make_starts(names, self._recipe_parameters)
        except ImbAutoError as error:
            raise ImbAutoError(
                f"The study's parameter {CANDIDATE_KEY!r} must hold installed candidates; got "
                f"{names}. {error} To seed a search space of your own, call seed_optuna."
            ) from None
        message = (
            f"The study keeps its candidates {', '.join(names)}, which differ from these "
            "recommendations. Create a new study to search only the recommendations."
        )
        emit_warnings([Notice("study_resumed", message)])

    def _format_key(self, name: str, key: str) -> str:
        """Return a parameter name, numbered if an earlier candidate has the same `key`."""
        if self._has_long_names:
            return f"{name}/{key}"
        owner_names = [start.name for start in self.starts.values() if key in start.hyperparameters]
        index = owner_names.index(name)
        return f"{key}.{index + 1}" if index else key


def check_study(study: Any) -> None:
    if not hasattr(study, "enqueue_trial"):
        raise ImbAutoError(f"study must be an optuna.Study; got {study!r:.60}.")


def enqueue_points(space: OptunaSpace, study: Any) -> None:
    check_study(study)
    space.adopt_study(study)
    for point in space.points:
        study.enqueue_trial(point, skip_if_exists=True)  # A resumed study already has it.


def get_fixed_parameters(trial: Any) -> dict[str, Any]:
    """Return the parameters that `trial` was enqueued with."""
    return dict(trial.system_attrs.get("fixed_params", {}))


def _find_stored_names(trials: Sequence[Any], default_names: list[str]) -> list[str]:
    enqueued_names = []
    for trial in trials:
        if distribution := trial.distributions.get(CANDIDATE_KEY):
            return list(map(str, getattr(distribution, "choices", [distribution])))
        # A waiting trial has no distribution yet.
        if not trial.state.is_finished() and CANDIDATE_KEY in get_fixed_parameters(trial):
            enqueued_names.append(str(get_fixed_parameters(trial)[CANDIDATE_KEY]))
    if set(enqueued_names) <= set(default_names):
        return default_names
    return list(dict.fromkeys([*enqueued_names, *default_names]))


def _suggest_value(trial: Any, name: str, values: Range | Choice) -> None:
    if isinstance(values, Choice):
        trial.suggest_categorical(name, values.values)
    else:
        suggest = trial.suggest_int if values.whole else trial.suggest_float
        suggest(name, values.low, values.high, log=values.log)

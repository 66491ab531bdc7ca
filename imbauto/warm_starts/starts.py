"""The initial trials of a host: each recommendation, and averages of the first few."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from numbers import Integral
from typing import Any, Protocol

from imbauto.data.schema import Schema
from imbauto.errors import ImbAutoError
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import load_catalog
from imbauto.plugin.specs import Context
from imbauto.warm_starts.hyperparameters import (
    Hyperparameter,
    apply_hyperparameters,
    get_tunable_hyperparameters,
)
from imbauto.warm_starts.recipe import EstimatorCache, Recipe

# Each additional average increases the host's selection bias.
AVERAGE_SIZES = (2, 3, 5)
AVERAGE_PREFIX = "average_of_top_"


class RankedCandidate(Protocol):
    """The fields of a recommendation that the exporters read."""

    @property
    def name(self) -> str: ...
    @property
    def seconds(self) -> float: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def context(self) -> Context: ...


type RankedCandidates = Sequence[RankedCandidate]


@dataclass(frozen=True, eq=False)
class Start:
    """An initial trial: a recipe that averages `members`, and its tunable hyperparameters."""

    name: str
    recipe: Recipe
    members: Sequence[RankedCandidate] = field(repr=False)
    hyperparameters: Mapping[str, Hyperparameter] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        """The predicted duration of its next trial on all rows."""
        cache = self.recipe.shelf if len(self.members) > 1 else None
        uncached_members = (
            item for item in self.members if not (cache and cache.has_candidate(item.name))
        )
        return sum(item.seconds for item in uncached_members)

    @property
    def point(self) -> dict[str, Any]:
        """The hyperparameter values that reproduce the recommendation."""
        return {key: hyperparameter.start for key, hyperparameter in self.hyperparameters.items()}

    def build_recipe(self, config: Mapping[str, Any]) -> Recipe:
        """Return the unfitted recipe for the hyperparameter values in `config`."""
        names = tuple(
            apply_hyperparameters(Candidate.parse(name), self.hyperparameters, config).name
            for name in self.recipe.names
        )
        recipe: Recipe = copy.copy(self.recipe).set_params(names=names)
        return recipe


def list_start_names(recommendations: RankedCandidates, *, averages: bool) -> list[str]:
    """Return the names in trial order, with each average after its last member."""
    names = []
    for count, item in enumerate(recommendations, start=1):
        names.append(item.name)
        if averages and count > 1 and count in (*AVERAGE_SIZES, len(recommendations)):
            names.append(f"{AVERAGE_PREFIX}{count}")
    return names


def make_starts(
    names: Sequence[str],
    recipe_parameters: Mapping[str, Any],
    recommendations: RankedCandidates = (),
) -> dict[str, Start]:
    """Return the start for each of `names`. `recommendations` provides the members' fit times."""
    catalog = load_catalog()
    candidate_names = tuple(name for name in names if not name.startswith(AVERAGE_PREFIX))
    # Only an average reuses a fitted candidate.
    cache = EstimatorCache(candidate_names if len(candidate_names) < len(names) else ())

    def make_start(name: str) -> Start:
        hyperparameters: Mapping[str, Hyperparameter] = {}
        if name.startswith(AVERAGE_PREFIX):
            member_names = candidate_names[: int(name.removeprefix(AVERAGE_PREFIX))]
        else:
            member_names = (name,)
            hyperparameters = get_tunable_hyperparameters(Candidate.parse(name), catalog)
        recipe = Recipe(member_names, **recipe_parameters, shelf=cache)
        members = [item for item in recommendations if item.name in member_names]
        return Start(name, recipe, members, hyperparameters)

    return {name: make_start(name) for name in names}


def get_shared_parameters(recommendations: RankedCandidates, *, is_raw: bool) -> dict[str, Any]:
    """Return the parameters that all of a table's recipes share."""
    check_not_empty(recommendations)
    schema, context = recommendations[0].schema, recommendations[0].context
    used_columns = set(schema.used_columns)
    ignored_columns = tuple(name for name in schema.columns if name not in used_columns)
    column_parameters = {"schema": schema} if is_raw else {"ignored": ignored_columns}
    return column_parameters | {"positive": context.positive, "random_state": context.seed}


def select_in_budget[T: RankedCandidate](
    recommendations: Sequence[T], budget_seconds: float
) -> tuple[T, ...]:
    selected_items: list[T] = []
    for item in recommendations:
        if not selected_items or item.seconds <= budget_seconds:
            selected_items.append(item)
            budget_seconds -= item.seconds
    return tuple(selected_items)


def check_not_empty(recommendations: RankedCandidates) -> None:
    if not recommendations:
        raise ImbAutoError("Exporting needs at least 1 recommendation; got an empty slice.")


def check_count(parameter_name: str, count: Any) -> None:
    if not (isinstance(count, Integral) and int(count) > 0):
        raise ImbAutoError(f"{parameter_name} must be an integer >= 1; got {count!r}.")


def require_extra(host: str) -> None:
    """Raise an error with the installation command if the package `host` is missing."""
    if find_spec(host) is None:
        raise ImbAutoError(
            f"This export requires the package {host}, which is not installed. Run: pip install "
            f'"imbauto[{host}]".'
        )

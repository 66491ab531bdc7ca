"""Check the estimator's parameters once, before any work starts."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np

from imbauto.arrays import Floats
from imbauto.errors import ImbAutoError
from imbauto.evaluation.objectives import Objective
from imbauto.evaluation.report import DataSummary
from imbauto.model.event_features import EventFeatures
from imbauto.model.model_types import (
    ADDITIVE,
    BLEND,
    SCORECARD,
    SEARCH_FRACTIONS,
    ScorecardConfig,
    read_scorecard_config,
)
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import Catalog
from imbauto.recommender.knowledge_base import KnowledgeBase
from imbauto.search.planning import SHORT_BUDGET_SECONDS


def check_budget(time_budget: object, max_trials: object) -> None:
    if not (isinstance(time_budget, Real) and 0 < float(time_budget) < math.inf):
        raise ImbAutoError(f"time_budget must be finite and > 0 seconds; got {time_budget!r}.")
    if max_trials is not None and not (isinstance(max_trials, Integral) and int(max_trials) > 0):
        raise ImbAutoError(f"max_trials must be None or an integer >= 1; got {max_trials!r}.")


def serialize_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the `parameters` that affect the search, as JSON values.

    Addresses and paths are omitted: they may contain credentials, and are machine-specific.
    """
    serialized_options = {
        name: np.asarray(parameters[name]).tolist()
        for name in ("time_budget", "n_jobs", "max_trials", "include", "exclude")
    }
    if column_types := parameters["column_types"]:
        serialized_options["column_types"] = {
            str(name): value for name, value in column_types.items()
        }
    for name in "entity_columns", "event_id_column", "text_model":
        if parameters[name] is not None:
            serialized_options[name] = np.asarray(parameters[name], str).tolist()
    if (delay := parameters["label_delay"]) is not None:
        serialized_options["label_delay"] = delay if type(delay) in (int, float) else str(delay)
    if parameters["model_type"] != BLEND:
        serialized_options["model_type"] = parameters["model_type"]
    if parameters["model_type"] in (ADDITIVE, SCORECARD):
        serialized_options |= asdict(read_scorecard_config(parameters))
    if parameters["monotone_constraints"]:
        serialized_options["monotone_constraints"] = parameters["monotone_constraints"]
    if not parameters["early_stopping"]:
        serialized_options["early_stopping"] = False
    integers = (name for name in ("random_state", "cv") if isinstance(parameters[name], Integral))
    return serialized_options | {name: int(parameters[name]) for name in integers}


@dataclass(frozen=True, eq=False)
class FitConfig:
    """The validated parameters of a fit."""

    data: DataSummary
    objective: Objective
    prevalence: float | None
    time_budget: float
    max_trials: int | None
    seed: int
    threads: int
    splits: Any
    include: Sequence[Candidate]
    exclude: Sequence[str]
    catalog: Catalog
    knowledge_base: KnowledgeBase
    amounts: Floats | None
    settings: dict[str, Any]
    model_type: str
    scorecard: ScorecardConfig
    monotone_constraints: dict[str, int]
    events: EventFeatures | None = None
    member_weights: dict[str, float] | None = None  # In a refit, which replaces the search.
    text_model: str | PathLike[str] | None = None
    verbose: bool = False
    early_stopping: bool = True

    @property
    def has_short_budget(self) -> bool:
        """Whether the search cannot wait for the meta-features."""
        return self.time_budget < SHORT_BUDGET_SECONDS

    @property
    def search_budget(self) -> float:
        """The part of `time_budget` that precedes distillation."""
        return SEARCH_FRACTIONS[self.model_type] * self.time_budget

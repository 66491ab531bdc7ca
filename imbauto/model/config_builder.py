"""Build a fit's `FitConfig` from the estimator's parameters."""

from typing import Any

from imbauto.data.row_data import read_amounts
from imbauto.data.schema import Schema
from imbauto.data.task import Task
from imbauto.evaluation.decision import check_prevalence, get_amount_column
from imbauto.evaluation.objectives import check_objective
from imbauto.evaluation.report import summarise_data
from imbauto.model.config import FitConfig, serialize_parameters
from imbauto.model.event_features import EventFeatures
from imbauto.model.model_types import read_scorecard_config
from imbauto.model.restriction import read_monotone_constraints
from imbauto.pipelines.builder import check_candidates, check_exclusions
from imbauto.plugin.catalog import Catalog
from imbauto.recommender.knowledge_base import open_knowledge_base
from imbauto.search.planning import read_cv
from imbauto.workers.pool import count_workers


def make_fit_config(
    parameters: dict[str, Any],
    X: Any,
    y: Any,
    schema: Schema,
    task: Task,
    events: EventFeatures | None,
    catalog: Catalog,
    seed: int,
) -> FitConfig:
    """Validate the estimator's `parameters` against the table `X` and its prepared `task`."""
    objective = check_objective(parameters["objective"])
    check_prevalence(parameters["prevalence"])
    constraints = read_monotone_constraints(parameters["monotone_constraints"], schema)
    parameters = parameters | {"monotone_constraints": constraints}
    return FitConfig(
        data=summarise_data(schema, task, y),
        objective=objective,
        prevalence=parameters["prevalence"],
        time_budget=parameters["time_budget"],
        max_trials=parameters["max_trials"],
        seed=seed,
        threads=count_workers(parameters["n_jobs"]),
        splits=read_cv(parameters["cv"], task),
        include=check_candidates(parameters["include"], catalog),
        exclude=check_exclusions(parameters["exclude"], catalog),
        catalog=catalog,
        knowledge_base=open_knowledge_base(parameters["knowledge_base"]),
        amounts=read_amounts(X, schema, get_amount_column(objective)),
        settings=serialize_parameters(parameters),
        model_type=parameters["model_type"],
        scorecard=read_scorecard_config(parameters),
        monotone_constraints=constraints,
        events=events,
        text_model=parameters["text_model"],
        verbose=parameters["verbose"],
        early_stopping=parameters["early_stopping"],
    )

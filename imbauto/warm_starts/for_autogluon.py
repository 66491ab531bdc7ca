"""Export recommendations as AutoGluon models."""

import re
from typing import Any

from autogluon.core.models import AbstractModel
from autogluon.core.utils.exceptions import TimeLimitExceeded
from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config

from imbauto.errors import ImbAutoError
from imbauto.notices import Notice, emit_warnings
from imbauto.warm_starts.recipe import Recipe
from imbauto.warm_starts.splitter import TableSplitter
from imbauto.warm_starts.starts import RankedCandidates, get_shared_parameters
from imbauto.workers.pool import open_pool
from imbauto.workers.process import Job, SharedData

# AutoGluon fits higher priorities first, and gives its own models at most a few hundred.
TOP_PRIORITY = 10_000
# A fit that is killed yields no model, so it must leave time for the models after it.
MAX_TIME_FRACTION = 2 / 3
# Predicted durations are rough, so a fit is skipped only at this multiple of its time limit.
SKIP_FACTOR = 2
RAW_TYPES = ["bool", "int", "float", "category"]
COLUMN_NOTICE = Notice(
    "not_exported",
    "AutoGluon preprocesses the columns before the pipelines receive them: its date features "
    "replace imbauto's, it merges infrequent category levels, and it treats a text column of "
    "fewer than 3 words a row as a category.",
)
VALIDATION_NOTICE = Notice(
    "not_exported",
    "AutoGluon validates on random rows, whatever groups and times are. Pass groups= to "
    "TabularPredictor, or later rows as tuning_data= to its fit.",
)


class RecommendedModel(AbstractModel):
    """An AutoGluon model whose hyperparameters are `seconds_per_row` and those of a `Recipe`."""

    ag_key = "IMBAUTO"
    ag_name = "Imbauto"

    @classmethod
    def supported_problem_types(cls) -> list[str]:
        return ["binary", "multiclass"]

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        num_cpus: int = 1,
        time_limit: float | None = None,
        **_: Any,
    ) -> None:
        parameters, X = self._get_model_params(), self.preprocess(X)
        expected_seconds = parameters.pop("seconds_per_row", 0) * len(y)
        parameters["ignored"] = _find_derived_columns(X.columns, parameters["ignored"])
        recipe = Recipe(**parameters, n_jobs=num_cpus)
        if time_limit is None:
            self.model = recipe.fit(X, y, sample_weight)
        elif expected_seconds > SKIP_FACTOR * time_limit:
            raise TimeLimitExceeded
        else:
            self.model = _run_in_worker(Job(Recipe.fit, (X, y, sample_weight), time_limit), recipe)

    def _get_default_auxiliary_params(self) -> dict[str, Any]:
        defaults: dict[str, Any] = super()._get_default_auxiliary_params()
        return defaults | {"valid_raw_types": RAW_TYPES, "max_time_limit_ratio": MAX_TIME_FRACTION}

    def _more_tags(self) -> dict[str, bool]:
        return {"can_refit_full": True}


class RecommendedTextModel(RecommendedModel):
    """Reads the text columns themselves, in place of AutoGluon's features of them."""

    @classmethod
    def _class_tags(cls) -> dict[str, bool]:
        return {"handles_text": True}

    def _get_default_auxiliary_params(self) -> dict[str, Any]:
        return super()._get_default_auxiliary_params() | {
            "valid_raw_types": [*RAW_TYPES, "object"],
            "ignored_type_group_special": ["text_ngram", "text_as_category", "text_special"],
        }


def export_models(
    recommendations: RankedCandidates, splitter: TableSplitter, portfolio: str | None
) -> dict[Any, Any]:
    # AutoGluon encodes the labels itself, so the recipe uses the minority class as positive.
    parameters = get_shared_parameters(recommendations, is_raw=False) | {"positive": None}
    try:
        host_models = {} if portfolio is None else get_hyperparameter_config(portfolio)
    except ValueError as error:
        raise ImbAutoError(
            f"portfolio must name an AutoGluon portfolio; got {portfolio!r}. {error}"
        ) from None
    schema = recommendations[0].schema
    if any(schema.levels) or schema.features != schema.used_columns:
        emit_warnings([COLUMN_NOTICE])
    if splitter.is_declared:
        emit_warnings([VALIDATION_NOTICE])
    models = [
        {
            "names": (item.name,),
            "seconds_per_row": item.seconds / item.context.rows,
            "ag_args": _make_ag_args(rank, item.name),
            **parameters,
        }
        for rank, item in enumerate(recommendations, start=1)
    ]
    # Start a worker now, so that its imports do not count against the first time limit.
    _run_in_worker(Job(id), Recipe(()))
    model_class = RecommendedTextModel if schema.find_columns(["text"]) else RecommendedModel
    return {model_class: models, **host_models}


def _run_in_worker(job: Job, recipe: Recipe) -> Any:
    """Return the value of `job` for `recipe`, from a process that can be killed on timeout."""
    with open_pool(n_jobs=1) as pool:
        result = pool.submit(job, SharedData(recipe)).result()
    if result.status == "stopped":
        raise TimeLimitExceeded
    if result.status != "done":
        raise ImbAutoError(
            f"The worker for {recipe!r} ended with status {result.status!r}; expected 'done'. "
            f"{result.value}"
        )
    return result.value


def _find_derived_columns(columns: Any, source_names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the `columns` that AutoGluon made from `source_names`, such as ``day.year``."""
    suffix = r"(\.(year|month|day|dayofweek)|_raw_text)$"
    names = map(str, columns)
    return tuple(name for name in names if {name, re.sub(suffix, "", name)} & set(source_names))


def _make_ag_args(rank: int, name: str) -> dict[str, Any]:
    # AutoGluon uses a model's name as the name of its directory.
    return {"name": f"imbauto_{rank}_" + re.sub(r"\W", "_", name), "priority": TOP_PRIORITY - rank}

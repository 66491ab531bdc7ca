"""Export recommendations as FLAML learners."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from flaml import AutoML, tune
from flaml.automl.model import BaseEstimator, LGBMEstimator
from sklearn.dummy import DummyClassifier

from imbauto.arrays import Labels
from imbauto.errors import ImbAutoError, format_exception
from imbauto.evaluation.folds import DEFAULT_FOLD_COUNT
from imbauto.model.config import check_budget
from imbauto.notices import Notice, emit_warnings
from imbauto.plugin.specs import Choice, Context, Range
from imbauto.storage.pickles import migrate_pickles
from imbauto.warm_starts.flaml_raw_tables import preserve_raw_table
from imbauto.warm_starts.hyperparameters import Hyperparameter
from imbauto.warm_starts.recipe import Recipe
from imbauto.warm_starts.splitter import TableSplitter
from imbauto.warm_starts.starts import (
    RankedCandidates,
    Start,
    check_not_empty,
    get_shared_parameters,
    list_start_names,
    make_starts,
    select_in_budget,
)

# FLAML's default of 0.1 leaves too few minority rows. The best model is refitted on all rows.
HOLDOUT_FRACTION = 0.25
# The trials of the starts take about as long as the last refit, and both must fit the budget.
REFIT_FRACTION = 0.5
# The search time available for cross-validating the starts, whose durations are only estimates.
STARTS_FRACTION = 0.9
MIN_FOLD_COUNT = 3
# FLAML tries the cheapest untried learner next, so these costs preserve the ranking.
COST_PER_RANK = 1e-6
# FLAML limits trees and leaves to the rows that remain after a split whose size is unknown here.
MIN_TRAINING_FRACTION = 0.5
VALIDATION_KEYS = ("eval_method", "n_splits", "split_ratio")


@migrate_pickles
@dataclass(frozen=True, eq=False)
class Offer:
    """A callable that replaces a learner class, since a dynamic class could not be pickled."""

    start: Start
    index: int
    row_count: int

    def __call__(self, **config: Any) -> "Learner":
        return Learner(offer=self, **config)

    @property
    def __name__(self) -> str:
        """FLAML logs the learner class's name when an MLflow run is active."""
        return self.start.name

    @property
    def hyperparameters(self) -> Mapping[str, Hyperparameter]:
        """The tunable values. FLAML repeats a learner with none forever, so it gets a constant."""
        return self.start.hyperparameters or {"fixed": Hyperparameter(Choice((True,)), True)}

    @property
    def point(self) -> dict[str, Any]:
        """The initial config. Choices are strings, since NumPy would coerce a mixed list."""
        return {
            key: str(item.start) if isinstance(item.values, Choice) else item.start
            for key, item in self.hyperparameters.items()
        }

    def build_recipe(self, config: Mapping[str, Any]) -> Recipe:
        values = dict(config)
        for key, parameter in self.start.hyperparameters.items():
            if isinstance(parameter.values, Choice) and key in config:
                choices = {str(value): value for value in parameter.values.values}
                values[key] = choices[config[key]]
        recipe: Recipe = self.start.build_recipe(values).set_params(n_jobs=config.get("n_jobs", 1))
        return recipe

    def search_space(self, **_: Any) -> dict[str, dict[str, Any]]:
        return {
            key: {"domain": _to_flaml_domain(parameter.values), "init_value": self.point[key]}
            for key, parameter in self.hyperparameters.items()
        }

    def cost_relative2lgbm(self) -> float:
        return COST_PER_RANK * self.index or 1.0

    size = staticmethod(BaseEstimator.size)
    init = staticmethod(BaseEstimator.init)


class Learner(BaseEstimator):
    """The estimator of one FLAML trial. Its `model` is the fitted `Recipe`."""

    def fit(
        self,
        X_train: Any,
        y_train: Any,
        budget: float | None = None,
        sample_weight: Any = None,
        is_retrain: bool = False,
        **_: Any,
    ) -> float:
        start_time = time.perf_counter()
        learner_config: Offer = self.params["offer"]
        recipe = learner_config.build_recipe(self.params)
        # FLAML cannot skip a trial or handle its error, so such a trial scores as a dummy model.
        self._model = DummyClassifier().fit(X_train, y_train)
        expected_seconds = learner_config.start.seconds * len(y_train) / learner_config.row_count
        if is_retrain or not learner_config.index or budget is None or expected_seconds <= budget:
            try:
                self._model = recipe.fit(X_train, y_train, sample_weight)
            except Exception as error:
                if is_retrain:
                    raise
                message = (
                    f"FLAML's trial of {learner_config.start.name} failed: "
                    f"{format_exception(error)}"
                )
                emit_warnings([Notice("trial_failed", message)])
        return time.perf_counter() - start_time


def export_learners(
    recommendations: RankedCandidates,
    classes: Labels,
    splitter: TableSplitter,
    automl: AutoML,
    time_budget: float | None,
    extra_learners: Sequence[str],
    averages: bool,
) -> dict[str, Any]:
    if not isinstance(automl, AutoML):
        raise ImbAutoError(f"automl must be a flaml.AutoML instance; got {automl!r:.60}.")
    host_learners = [extra_learners] if isinstance(extra_learners, str) else list(extra_learners)
    check_not_empty(recommendations)
    # FLAML encodes the labels only if it may also rewrite the columns, and `ap` and `f1` need that.
    has_integer_labels = classes.tolist() == list(range(len(classes)))
    has_text = bool(recommendations[0].schema.find_columns(["text"]))
    is_raw = has_text or (has_integer_labels and not host_learners)
    if has_text:
        preserve_raw_table(automl, host_learners)
    selected_items = recommendations
    if time_budget is not None:
        check_budget(time_budget, None)
        selected_items = select_in_budget(recommendations, REFIT_FRACTION * time_budget)
    start_names = list_start_names(selected_items, averages=averages)
    starts = make_starts(
        start_names, get_shared_parameters(recommendations, is_raw=is_raw), selected_items
    )
    learner_configs = {
        start.name: Offer(start, index, recommendations[0].context.rows)
        for index, start in enumerate(starts.values())
    }
    for name, learner_config in learner_configs.items():
        automl.add_learner(name, learner_config)
    if dropped_names := ", ".join(
        item.name for item in recommendations if item.name not in learner_configs
    ):
        message = f"time_budget={time_budget:g} leaves FLAML no time for {dropped_names}."
        emit_warnings([Notice("not_exported", message)])
    emit_warnings(list(_make_label_notices(recommendations[0].context, classes, is_raw)))

    arguments: dict[str, Any] = {
        "estimator_list": [*learner_configs, *host_learners],
        "starting_points": {
            name: [learner_config.point] for name, learner_config in learner_configs.items()
        },
        "skip_transform": is_raw,
        # Augmentation duplicates minority rows before splitting, which leaks into validation.
        "auto_augment": False,
    }
    validation: dict[str, Any] = {"split_ratio": HOLDOUT_FRACTION}
    if time_budget is not None:
        refit_seconds = sum(item.seconds for item in selected_items)
        arguments["time_budget"] = time_budget - min(refit_seconds, REFIT_FRACTION * time_budget)
        folds = _choose_folds(refit_seconds, arguments["time_budget"], recommendations[0].context)
        validation = folds or validation
    return arguments | _resolve_validation(automl, validation, splitter)


def make_lgbm_point(config: Mapping[str, Any], row_count: int) -> dict[str, Any]:
    """Return the nearest point to `config` in FLAML's space, since FLAML drops one outside it."""
    space = LGBMEstimator.search_space(data_size=(MIN_TRAINING_FRACTION * row_count,))
    values = {**config, "log_max_bin": round(math.log2(config["max_bin"] + 1))}

    def clip_value(key: str) -> Any:
        domain = space[key]["domain"]
        if isinstance(domain, tune.sample.Integer):  # Its upper bound is exclusive.
            return int(np.clip(values[key], domain.lower, domain.upper - 1))
        return float(np.clip(values[key], domain.lower, domain.upper))

    # Fewer trees need a proportionally higher learning rate.
    values["learning_rate"] *= values["n_estimators"] / clip_value("n_estimators")
    return {key: clip_value(key) for key in space}


def _resolve_validation(
    automl: AutoML, validation: dict[str, Any], splitter: TableSplitter
) -> dict[str, Any]:
    """Return `validation`, unless `automl` has its own or the table has groups or times."""
    parameters, defaults = automl.get_params(), AutoML().get_params()
    is_configured = any(parameters[key] != defaults[key] for key in VALIDATION_KEYS)
    if not splitter.is_declared or parameters["split_type"] != defaults["split_type"]:
        return {} if is_configured else validation
    # FLAML's default splits are random, so they would leak across groups and times.
    fold_count = (parameters if is_configured else validation).get("n_splits", MIN_FOLD_COUNT)
    return {"eval_method": "cv", "split_type": replace(splitter, fold_count=fold_count)}


def _choose_folds(refit_seconds: float, search_seconds: float, context: Context) -> dict[str, Any]:
    """Return a fold count that grows with spare time, to limit overfitting to one split."""
    max_fold_count = 1 + STARTS_FRACTION * search_seconds / max(refit_seconds, 1e-3)
    fold_count = int(min(max_fold_count, DEFAULT_FOLD_COUNT, context.minority_rows))
    return {"eval_method": "cv", "n_splits": fold_count} if fold_count >= MIN_FOLD_COUNT else {}


def _make_label_notices(context: Context, classes: Labels, is_raw: bool) -> Iterator[Notice]:
    if not is_raw and any(context.gappy):
        yield Notice(
            "not_exported",
            "FLAML will impute missing numeric values with medians before the pipelines run. It "
            "skips this if the labels are 0, 1 and so on, and only imbauto's learners are used.",
        )
    if len(classes) == 2 and context.positive == 0:
        positive, negative = np.asarray(classes).tolist()
        yield Notice(
            "not_exported",
            f"FLAML's metrics ap and f1 would score the class {negative!r}, which sorts last, and "
            f"not {positive!r}. To use them, label {positive!r} as 1 and {negative!r} as 0.",
        )


def _to_flaml_domain(values: Range | Choice) -> Any:
    if isinstance(values, Choice):
        return tune.choice(list(map(str, values.values)))
    if values.whole:
        return (tune.lograndint if values.log else tune.randint)(values.low, values.high + 1)
    return (tune.loguniform if values.log else tune.uniform)(values.low, values.high)

"""The scikit-learn estimator `ImbAutoClassifier`, and `load`."""

__lazy_modules__ = [
    "imbauto.data.events.roles",
    "imbauto.model.cold_start",
    "imbauto.model.config",
    "imbauto.model.config_builder",
    "imbauto.model.drift.detection",
    "imbauto.model.drift.result",
    "imbauto.model.evaluation",
    "imbauto.model.event_training",
    "imbauto.model.queue_cases",
    "imbauto.model.refitting",
    "imbauto.model.review_queue",
    "imbauto.model.training",
    "imbauto.recommender.knowledge_base",
    "imbauto.reporting.progress",
    "imbauto.storage.export_files",
]

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from numbers import Integral
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from imbauto.arrays import Floats, Labels
from imbauto.data.events.roles import EventOptions
from imbauto.data.io.reader import get_reader_notices
from imbauto.errors import ImbAutoError
from imbauto.evaluation.objectives import Objective, Threshold
from imbauto.evaluation.report import Report
from imbauto.evaluation.trial import Trial
from imbauto.model.attachment import attach_history, attach_period
from imbauto.model.cold_start import (
    UNCOMPILED_NOTICE,
    compile_in_background,
    exclude_kernels,
    load_kernels,
)
from imbauto.model.config import check_budget
from imbauto.model.config_builder import make_fit_config
from imbauto.model.decision_update import update_calibration, update_decision
from imbauto.model.drift.detection import detect_drift
from imbauto.model.drift.result import Drift
from imbauto.model.evaluation import Evaluation, evaluate_model
from imbauto.model.event_training import prepare_training_task
from imbauto.model.fitted_model import FittedModel
from imbauto.model.model_types import check_model_type
from imbauto.model.prediction import (
    apply_rule,
    make_out_of_fold_table,
    predict_probabilities,
    predict_table,
)
from imbauto.model.queue_cases import QueueOptions, make_queue_options
from imbauto.model.refitting import (
    describe_row_arguments,
    inherit_row_arguments,
    make_refit_parameters,
    restrict_to_members,
)
from imbauto.model.review_queue import build_review_queue
from imbauto.model.training import build_model, profile_task, recommend_candidates, run_search
from imbauto.notices import emit_warnings
from imbauto.pipelines.learner_adapter import AlignedClassifierMixin
from imbauto.plugin.pickling import PluginAwareEstimator
from imbauto.recommender.knowledge_base import KnowledgeBaseSource
from imbauto.reporting.progress import show_trials
from imbauto.seeds import resolve_seed
from imbauto.stopwatch import Stopwatch
from imbauto.storage.export_files import save_onnx, save_sql
from imbauto.storage.history_file import attach_history_file, save_history
from imbauto.storage.model_file import save_model
from imbauto.tracking.config import Tracking
from imbauto.tracking.model_uris import read_model
from imbauto.tracking.runs import open_run
from imbauto.workers.interrupts import ignore_sigint
from imbauto.workers.pool import count_workers, open_pool


class ImbAutoClassifier(AlignedClassifierMixin, PluginAwareEstimator):
    """Find, blend and calibrate the best pipelines for a table with a rare class.

    Parameters
    ----------
    time_budget : float
        The upper limit on the duration of `fit`, in seconds. It usually stops sooner.
    objective : str, Cost, MinRecall, MinPrecision, MaxFlagged or Threshold
        What `predict` should achieve. The names are ``gmean``, ``balanced_accuracy``, ``f1``,
        ``mcc``, ``average_precision``, ``roc_auc`` and ``log_loss``. The last three need no
        threshold, so `predict` uses gmean's.
    random_state : int or None
    n_jobs : int
        The number of parallel workers; -1 is one per core.
    tracking : bool or Tracking
        Whether, and where, to log the run in MLflow.
    positive : label, optional
        The positive class. By default, the least frequent one.
    prevalence : float, optional
        The fraction of positive rows in production, if it differs from the table's.
    column_types : dict, optional
        Maps column names to ``"number"``, ``"category"``, ``"ordinal"``, ``"text"``, ``"date"``
        or ``"ignore"``. It overrides every inference about those columns.
    entity_columns : list of str or "auto", optional
        Columns whose past matters, such as a customer. Features of each entity's earlier events
        replace them. `fit` then needs `times` as a column's name.
    event_id_column : str, optional
        Identifies an event, so that attaching it again replaces it and can change its label.
    label_delay : str, Timedelta or number, optional
        How long a label takes to arrive, such as ``"7d"``; a number if the times are numbers.
        History ignores younger labels, and each time fold leaves this gap before its test rows.
    model_type : {"blend", "compact", "additive", "scorecard"}
        The last three are distilled from the blend, and can be exported: small boosted trees, a
        curve or table per column with a few pairs, and integer points for a few bins.
    monotone_constraints : dict, optional
        Maps column names to 1 or -1. The positive class's probability then never falls, or never
        rises, as that column grows.
    base_score : int
        A scorecard's total points for a row with the training rows' odds.
    points_to_double_odds : float
        The points that double the odds of the positive class.
    max_columns : int
        The maximum number of columns on a scorecard, up to 12.
    min_bin_fraction : float
        The minimum fraction of the rows in a scorecard's bin, except that of missing values.
    text_model : str or path, optional
        A sentence-transformers model's name or directory, whose embeddings of the text columns
        supplement their n-grams. It needs the ``text`` extra.
    max_trials : int, optional
        Stop after this many trials. If they fit the budget, a seed always gives the same model.
    include : list of str, optional
        Candidates to try first, such as ``"smote+lightgbm"``.
    exclude : list of str, optional
        Candidates, or single steps, never to recommend.
    cv : int, splitter or list of (train, test), optional
        By default, the folds follow the number of minority rows, and any groups or times.
    knowledge_base : path, KnowledgeBase or a list of them, optional
        By default, the one that ships with imbauto, which a list can name as ``"shipped"``.
    scheduler : str, optional
        The address of a Dask scheduler, to run the trials on its cluster.
    warm_start : bool
        If true, fitting again on the same rows continues the search without repeating trials.
    verbose : bool
        Show progress on stderr.
    early_stopping : bool
        End the search before `time_budget` or `max_trials` once further trials are not expected
        to improve the blend.

    Attributes
    ----------
    classes_ : ndarray
    report_ : Report
    leaderboard_ : DataFrame
        One row per trial, best first.
    out_of_fold_probabilities_ : DataFrame
        The `label`, `probability_<label>`, `weight` and `fold` of each validated row: the basis
        of `report_`. The index is the row's position in `X`; -1 in a model of release 0.1.0.
    terms_ : DataFrame
        For an additive model or a scorecard, one row per column and bin.
    run_id_ : str or None
        The MLflow run, if one was logged.
    """

    def __init__(
        self,
        time_budget: float = 60,
        objective: Objective = "gmean",
        random_state: int | None = 0,
        n_jobs: int | None = -1,
        tracking: bool | Tracking = True,
        *,
        positive: Any = None,
        prevalence: float | None = None,
        column_types: Mapping[Any, str] | None = None,
        entity_columns: Sequence[str] | str | None = None,
        event_id_column: str | None = None,
        label_delay: str | timedelta | float | None = None,
        model_type: str = "blend",
        monotone_constraints: Mapping[Any, int] | None = None,
        base_score: int = 600,
        points_to_double_odds: float = 20,
        max_columns: int = 12,
        min_bin_fraction: float = 0.02,
        text_model: str | PathLike[str] | None = None,
        max_trials: int | None = None,
        include: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        cv: Any = None,
        knowledge_base: KnowledgeBaseSource | Sequence[KnowledgeBaseSource] | None = None,
        scheduler: str | None = None,
        warm_start: bool = False,
        verbose: bool = False,
        early_stopping: bool = True,
    ) -> None:
        self.time_budget = time_budget
        self.objective = objective
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.tracking = tracking
        self.positive = positive
        self.prevalence = prevalence
        self.column_types = column_types
        self.entity_columns = entity_columns
        self.event_id_column = event_id_column
        self.label_delay = label_delay
        self.model_type = model_type
        self.monotone_constraints = monotone_constraints
        self.base_score = base_score
        self.points_to_double_odds = points_to_double_odds
        self.max_columns = max_columns
        self.min_bin_fraction = min_bin_fraction
        self.text_model = text_model
        self.max_trials = max_trials
        self.include = include
        self.exclude = exclude
        self.cv = cv
        self.knowledge_base = knowledge_base
        self.scheduler = scheduler
        self.warm_start = warm_start
        self.verbose = verbose
        self.early_stopping = early_stopping

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Profile the table, search and blend pipelines, and fit the calibration and threshold.

        Parameters
        ----------
        X : DataFrame (pandas or Polars) or array
            Numbers, categories, dates and text. Missing values are allowed.
        y : array-like
            Labels of any type.
        sample_weight, groups, times : array-like, or the name of a column of X
            Rows of one group stay in one fold. With times, each row is validated by a model of
            earlier rows. By default both are inferred from the columns; False turns that off.
        """
        return self._fit(X, y, {"sample_weight": sample_weight, "groups": groups, "times": times})

    def _fit(
        self, X: Any, y: Any, row_arguments: dict[str, Any], source: Self | None = None
    ) -> Self:
        """Run the stages of `fit`. If `source` is a model, refit its members without a search."""
        stopwatch = Stopwatch()
        check_budget(self.time_budget, self.max_trials)
        seed = resolve_seed(self.random_state)
        previous_model = getattr(self, "fitted_", None) if self.warm_start else None
        with (
            open_pool(self.n_jobs, self.scheduler, self.time_budget) as pool,
            open_run(self.tracking, "refit" if source else "fit") as run,
        ):
            if source:
                run.link_model(source._fitted, getattr(source, "run_id_", None))
            with stopwatch.time_stage("read"):
                catalog = self._load_catalog()
                schema, task, events = prepare_training_task(
                    X,
                    y,
                    EventOptions(self.entity_columns, self.event_id_column, self.label_delay),
                    catalog,
                    positive=self.positive,
                    column_types=self.column_types,
                    previous_schema=source and source._fitted.schema,
                    model_type=check_model_type(self.model_type),
                    monotone_constraints=self.monotone_constraints,
                    infer_folds=isinstance(self.cv, Integral | None),
                    seed=seed,
                    **row_arguments,
                )
                parameters = self.get_params(deep=False)
                config = make_fit_config(parameters, X, y, schema, task, events, catalog, seed)
                config.settings.update(describe_row_arguments(row_arguments))
                config = restrict_to_members(config, source._fitted) if source else config
            if is_cold := not load_kernels(config, stopwatch):
                config = exclude_kernels(config)
                task = replace(task, notices=(*task.notices, UNCOMPILED_NOTICE))
            emit_warnings(task.notices)
            task = replace(task, notices=(*get_reader_notices(X), *task.notices))
            emitted_notices = {*task.notices, *config.catalog.problems}

            with show_trials(self.verbose, self.time_budget) as show_trial:

                def on_trial(trial: Trial, estimators: tuple[bytes, ...]) -> None:
                    show_trial(trial)
                    run.log_trial(trial, estimators)

                inputs = profile_task(schema, task, config, stopwatch, previous_model)
                run.start_fit(config, inputs)
                del task  # Frees a large table's memory for the workers.
                strategy, state = recommend_candidates(inputs, config, stopwatch, previous_model)
                run_search(inputs, strategy, state, config, pool, stopwatch, on_trial)
            with ignore_sigint():
                self.fitted_ = build_model(inputs, state, config, stopwatch)
                self.__dict__.pop("feature_names_in_", None)
                self.run_id_ = run.log_fit(self.fitted_, X, y)
        if is_cold:
            compile_in_background()
        emit_warnings(notice for notice in self.report_.notices if notice not in emitted_notices)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return calibrated probabilities, with columns in the order of `classes_`."""
        return predict_probabilities(self._fitted, X, count_workers(self.n_jobs))

    def predict(self, X: Any) -> Labels:
        """Return the labels that the decision rule predicts, rather than the argmax."""
        class_indices = apply_rule(self._fitted, X, self.predict_proba(X))
        return np.asarray(self.classes_[class_indices])

    def predict_table(self, X: Any, explain: int = 0) -> pd.DataFrame:
        """Return what ``imbauto predict`` writes: `prediction`, and `probability_<label>`.

        Parameters
        ----------
        explain : int
            The number of reasons per row: the columns that most support its prediction, as
            `reason_1` and so on. `value_1` is the row's value in that column, and `effect_1` its
            effect on the log-odds: above 0 for a flagged row, and below 0 for any other. An
            additive model or a scorecard also has `effect_other`, the sum of the unlisted terms.
        """
        return predict_table(self._fitted, X, explain, count_workers(self.n_jobs))

    def build_review_queue(
        self,
        X: Any,
        capacity: int,
        period: str | timedelta | float | None = None,
        entity_column: str | None = None,
        amount_column: str | None = None,
        *,
        time_column: str | None = None,
        explain: int = 3,
    ) -> pd.DataFrame:
        """Return the `capacity` rows to review first in each period, indexed as in `X`.

        Parameters
        ----------
        period : str, Timedelta or number, optional
            Such as ``"1d"`` or ``"7d"``; weeks start on Monday. By default, `X` is one period.
        entity_column : str, optional
            List only the top row of each of its values in a period.
        amount_column : str, optional
            Rank by `expected_loss`, which is `probability` times this amount.
        time_column : str, optional
            By default, the column that was `times` at fit.
        explain : int
            The number of reasons per row, as in `predict_table`.
        """
        options = QueueOptions(capacity, period, entity_column, amount_column, time_column)
        return build_review_queue(self._fitted, X, options, explain, count_workers(self.n_jobs))

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        by: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        baseline: Any = None,
        capacity: int | None = None,
        period: str | timedelta | float | None = None,
        entity_column: str | None = None,
        amount_column: str | None = None,
        time_column: str | None = None,
        tracking: bool | Tracking = False,
    ) -> Evaluation:
        """Score new labelled rows, in the same form as `report_`.

        Rows that the model was trained on are scored with their out-of-fold probabilities.

        Parameters
        ----------
        by, groups, sample_weight : array-like, or the name of a column of X
            Each value of `by` is also scored on its own; a numeric column is binned. `by` can
            also be a list of column names. Groups widen the intervals.
        capacity, period, entity_column, amount_column, time_column : optional
            Also score the queue that `build_review_queue` makes from these, as `queue`.
        baseline : model, array-like or the name of a column of X
            Another fitted model, existing scores or a yes/no rule, for a paired comparison.
        tracking : bool or Tracking
            Log the result as an MLflow run, which is linked to the logged model.
        """
        queue = make_queue_options(capacity, period, entity_column, amount_column, time_column)
        fitted_model = attach_period(self._fitted, X, y)
        with open_run(tracking, "evaluate") as run:
            result = evaluate_model(
                fitted_model,
                X,
                y,
                by=by,
                groups=groups,
                sample_weight=sample_weight,
                baseline=baseline,
                queue=queue,
            )
            run.link_model(fitted_model, getattr(self, "run_id_", None))
            run.link_table(X)
            run.log_evaluation(result)
        return result

    def with_decision(
        self,
        objective: Objective | None = None,
        *,
        threshold: float | None = None,
        prevalence: float | None = None,
    ) -> Self:
        """Return a copy with a new objective, threshold or prevalence, without refitting."""
        if objective is not None and threshold is not None:
            raise ImbAutoError(
                f"Expected either objective or threshold, not both; got {objective=!s} and "
                f"{threshold=}."
            )
        if threshold is not None:
            objective = Threshold(threshold)
        return self._copy_with_decision(update_decision(self._fitted, objective, prevalence))

    def detect_drift(self, X: Any, *, times: Any = None) -> Drift:
        """Check unlabelled rows for changes since training that affect the model.

        Parameters
        ----------
        times : array-like, or the name of a column of X
            Each period is also checked on its own. By default, the model's time column is used
            if `X` has it; False turns that off.
        """
        return detect_drift(self._fitted, [X], times, count_workers(self.n_jobs))

    def with_calibration(
        self,
        X: Any,
        y: Any,
        *,
        objective: Objective | None = None,
        prevalence: float | None = None,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Return a copy with the calibration and rule learned from recent rows, without refitting.

        Its scores are cross-fitted on these rows. With few positive rows, only the intercept moves.

        Parameters
        ----------
        objective : optional
            By default, the model's own.
        prevalence : float, optional
            The fraction of positive rows in production, if it differs from that of these rows.
        groups, sample_weight : array-like, or the name of a column of X
        """
        fitted_model = update_calibration(
            self._fitted, X, y, objective, prevalence, groups=groups, sample_weight=sample_weight
        )
        return self._copy_with_decision(fitted_model)

    def refit_members(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Return a new model with the same members, column types and objective, without a search.

        Every member runs to completion, whatever `time_budget` is. The arguments are those of
        `fit`, and a column that was named at fit is used again by default.
        """
        arguments = {"sample_weight": sample_weight, "groups": groups, "times": times}
        model: Self = copy.copy(self).set_params(**make_refit_parameters(self._fitted, self.cv))
        return model._fit(X, y, inherit_row_arguments(self._fitted, arguments), source=self)

    def with_history(self, X: Any, y: Any = None) -> Self:
        """Return a copy that also predicts from the events in `X`. It needs `entity_columns`.

        An event that is already attached is not counted twice, but its label is updated.

        Parameters
        ----------
        y : array-like, optional
            The events' labels, with a missing value for each one that has not arrived.
        """
        model = copy.copy(self)
        model.fitted_ = attach_history(self._fitted, X, y)
        return model

    def save_history(self, path: str | PathLike[str]) -> None:
        """Write the attached events to one file, atomically. It holds entity identifiers."""
        save_history(self._fitted, path)

    def load_history(self, path: str | PathLike[str]) -> Self:
        """Return a copy that also predicts from the events that `save_history` wrote."""
        model = copy.copy(self)
        model.fitted_ = attach_history_file(self._fitted, path)
        return model

    def save(self, path: str | PathLike[str], *, include_history: bool = False) -> None:
        """Write the model to one file, atomically. `imbauto.load` reads it and runs no code.

        Parameters
        ----------
        include_history : bool
            Also write the attached events, which hold entity identifiers.
        """
        save_model(self._fitted, path, include_history=include_history)

    def export_onnx(self, path: str | PathLike[str]) -> None:
        """Write a compact, additive or scorecard model as an ONNX file, atomically.

        It has one input of shape (rows, 1) per column that the model uses. Its outputs are
        `prediction`, and `probabilities` in the order of `classes_`.
        """
        save_onnx(self._fitted, path)

    def export_sql(
        self,
        path: str | PathLike[str],
        dialect: str = "sqlite",
        table_name: str | Sequence[str] = "input",
        key_columns: Sequence[str] = (),
    ) -> None:
        """Write a compact, additive or scorecard model as one SELECT, atomically.

        Parameters
        ----------
        dialect : {"sqlite", "duckdb", "postgresql"}
        table_name : str, or a pair of a schema and a table
            The table or view that has the model's columns.
        key_columns : list of str
            Its columns to copy into the result, before those of `predict_table`.
        """
        save_sql(self._fitted, path, dialect, table_name, key_columns)

    def log(self, tracking: Tracking | None = None) -> str | None:
        """Log a fitted or loaded model to MLflow as `fit` would have, and return the run's id."""
        with open_run(tracking or True, "fit") as run:
            self.run_id_ = run.log_fit(self._fitted, None, None)
        return self.run_id_

    @property
    def classes_(self) -> Labels:
        return self._fitted.classes

    @property
    def report_(self) -> Report:
        return self._fitted.report

    @property
    def leaderboard_(self) -> pd.DataFrame:
        return self.report_.leaderboard()

    @property
    def out_of_fold_probabilities_(self) -> pd.DataFrame:
        return make_out_of_fold_table(self._fitted)

    @property
    def terms_(self) -> pd.DataFrame:
        distillation = self.report_.distillation
        if distillation is None or not distillation.terms:
            name = distillation.model_type if distillation else "blend"
            raise AttributeError(
                f"terms_ requires model_type 'additive' or 'scorecard'; got {name!r}."
            )
        return distillation.tabulate_terms()

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted.schema.columns)

    # Not a property, since SHAP assigns to it on its copy of the model.
    @cached_property
    def feature_names_in_(self) -> Labels:
        if not self._fitted.schema.has_names:
            raise AttributeError("feature_names_in_ requires column names in X at fit; got none.")
        return np.array(self._fitted.schema.columns, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    @property
    def _fitted(self) -> FittedModel:
        if not hasattr(self, "fitted_"):
            check_is_fitted(self)
        return self.fitted_

    def _copy_with_decision(self, fitted_model: FittedModel) -> Self:
        """Return an unlogged copy whose parameters match the decision of `fitted_model`."""
        model, decision = copy.copy(self), fitted_model.decision
        model.objective, model.prevalence = decision.objective, decision.prevalence
        model.fitted_, model.run_id_ = fitted_model, None
        return model


def load(path: str | PathLike[str], *, trusted: Sequence[str] = ()) -> ImbAutoClassifier:
    """Return the model that `ImbAutoClassifier.save` wrote. No code in the file is run.

    Parameters
    ----------
    path : path or str
        A file, or an MLflow URI in the current store: ``models:/name/1``, ``models:/name@alias``
        or ``runs:/<run id>/model``.
    trusted : list of str, optional
        Packages, such as ``"xgboost"``, whose classes the file may name although they are
        neither imbauto's dependencies nor part of a plugin.

    Raises
    ------
    ImbAutoError
        If the file is damaged, is from a newer imbauto, or needs a plugin that is missing.
    """
    packages = [trusted] if isinstance(trusted, str) else trusted
    fitted_model, run_id = read_model(path, packages)
    model = ImbAutoClassifier(positive=fitted_model.classes[fitted_model.decision.rule.positive])
    model = model._copy_with_decision(fitted_model)
    parameters, settings = model.get_params(deep=False), fitted_model.report.settings
    model.set_params(**{name: settings[name] for name in settings if name in parameters})
    model.run_id_ = run_id
    return model

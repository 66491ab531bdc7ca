"""The logging interface of a command. Only `log_fit` and closing a run block on MLflow."""

__lazy_modules__ = [
    "imbauto.data.schema",
    "imbauto.evaluation.objectives",
    "imbauto.evaluation.report",
    "imbauto.evaluation.targets",
    "imbauto.evaluation.trial",
    "imbauto.model.config",
    "imbauto.model.evaluation",
    "imbauto.model.export.onnx_graph",
    "imbauto.model.fitted_model",
    "imbauto.model.host_model",
    "imbauto.model.training",
    "imbauto.storage.archive",
    "imbauto.storage.trust",
    "imbauto.tracking",
]

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import count
from typing import Any

from imbauto.autologging import suspend_autologging
from imbauto.data.schema import Schema
from imbauto.errors import ImbAutoError, format_exception
from imbauto.evaluation.objectives import get_ranking_metric
from imbauto.evaluation.report import DataSummary, Report
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.trial import Trial
from imbauto.model.config import FitConfig
from imbauto.model.evaluation import Evaluation
from imbauto.model.export.onnx_graph import render_onnx
from imbauto.model.fitted_model import FittedModel
from imbauto.model.host_model import EvaluableModel
from imbauto.model.training import FitInputs
from imbauto.notices import Notice, emit_warnings
from imbauto.storage.archive import pack_model
from imbauto.storage.trust import get_plugin_packages
from imbauto.tracking import datasets, records, run_entries
from imbauto.tracking.async_logger import AsyncLogger
from imbauto.tracking.config import Tracking
from imbauto.tracking.destination import Destination
from imbauto.tracking.flavor import MODEL_FILE, TRIAL_COLUMNS, TRIAL_DIRECTORY
from imbauto.tracking.records import (
    COMMAND_TAG,
    DIGEST_TAG,
    ChildKey,
    ChildRun,
    Dataset,
    Files,
    ModelCard,
    RunEntries,
    Values,
)

TRAINING_DIGEST_TAG = "imbauto.training_digest"

_child_keys = count()


class Run:
    """The base class, which discards all messages. It is used when tracking is disabled."""

    @property
    def id(self) -> str | None:
        """The MLflow run id, after pending messages are written. None if logging failed."""
        return None

    def set_subject(self, table_name: str, objective: str) -> None:
        """Set the parts of the run's default name, before anything is logged."""

    def link_model(self, fitted_model: EvaluableModel, fit_run_id: str | None) -> None:
        """Record the model that the command uses, before anything is logged."""

    def link_table[T](self, X: T) -> T:
        """Record the command's table, or its next batch, before anything is logged. Return it."""
        return X

    def log(
        self,
        params: Values = None,
        metrics: Values = None,
        tags: Values = None,
        artifacts: Files | None = None,
    ) -> None:
        """Log values and named files. Later child runs inherit the tag `DIGEST_TAG`."""
        self._log_entries(RunEntries.from_values(params, metrics, tags), artifacts or {})

    def log_child(
        self, name: str, params: Values = None, metrics: Values = None, tags: Values = None
    ) -> None:
        """Log a finished child run."""
        entries = RunEntries.from_values(params, metrics, tags)
        self.log_child_run(ChildRun(name, records.sanitise_name(name), entries))

    def log_child_run(self, child: ChildRun) -> None:
        self._send("log_children", child)

    def update_child(self, key: ChildKey, metrics: Values = None, tags: Values = None) -> None:
        """Add values to the child run with `key`, if it was logged."""
        self._send("update_child", key, RunEntries.from_values(None, metrics, tags))

    def start_fit(self, config: FitConfig, inputs: FitInputs) -> None:
        """Log what is known before the search, which the trials' runs inherit."""

    def log_evaluation(self, evaluation: Evaluation) -> None:
        """Log the scores and the reports of `evaluation`."""

    def log_trial(self, trial: Trial, estimators: tuple[bytes, ...]) -> None:
        """Log `trial` as a child run. `estimators` are its pickled fold estimators."""

    def log_fit(self, fitted_model: FittedModel, X: Any, y: Any) -> str | None:
        """Log the report, the model and any trials not yet logged. Return the run's id."""
        return None

    def upload_model(self, report: Report, model_card: ModelCard, files: Files) -> None:
        """Upload the files of the model that `create_model` made, and register it if configured."""

    def create_model(self, report: Report) -> None:
        """Create the run's model, without files, and log its scores."""
        self._send("create_model", run_entries.make_model_entries(report))

    def _log_entries(self, entries: RunEntries, files: Files) -> None:
        self._send("log_entries", entries, dict(files), byte_count=sum(map(len, files.values())))

    def _send(self, method: str, *arguments: Any, byte_count: int = 0) -> None:
        """Discard the message."""


class TrackedRun(Run):
    """A run that is created in the store by its first message."""

    def __init__(self, tracking: Tracking, command: str) -> None:
        self._tracking, self._command = tracking, command
        self._destination = Destination.from_config(tracking)
        self._logger = AsyncLogger(self._destination)
        self._start_time_ms = records.get_timestamp_ms()
        self._has_started = self._is_closed = False
        self._trial_keys: dict[tuple[int, str], int] = {}
        self._table_name = self._objective = self._ranking_metric = ""
        self._model: tuple[EvaluableModel, str | None] | None = None
        self._dataset: Dataset | None = None

    @property
    def id(self) -> str | None:
        if self._has_started and not self._is_closed:
            with self._catch_errors():
                self._logger.flush()
        return self._logger.run_id

    def set_subject(self, table_name: str, objective: str) -> None:
        self._table_name, self._objective = table_name, objective

    def link_model(self, fitted_model: EvaluableModel, fit_run_id: str | None) -> None:
        self._model = fitted_model, fit_run_id
        self._objective = fitted_model.report.assessment.objective

    def link_table[T](self, X: T) -> T:
        self._dataset = datasets.make_input_dataset(X, self._dataset)
        return X

    def start_fit(self, config: FitConfig, inputs: FitInputs) -> None:
        self._ranking_metric = get_ranking_metric(config.objective)
        settings = config.settings | {
            "prevalence": config.prevalence,
            "repeats": inputs.plan.repeats,
        }
        self._start_fit(config.data, inputs.schema, inputs.targets, config.objective, settings)

    def log_evaluation(self, evaluation: Evaluation) -> None:
        with self._catch_errors():
            files = run_entries.make_evaluation_files(evaluation)
            self._log_entries(run_entries.make_evaluation_entries(evaluation), files)

    def log_trial(self, trial: Trial, estimators: tuple[bytes, ...]) -> None:
        key = self._trial_keys[trial.number, trial.name] = next(_child_keys)
        self.log_child_run(run_entries.make_trial_run(key, trial, self._ranking_metric))
        if self._tracking.trial_models and estimators:
            byte_count = sum(map(len, estimators))
            self._send("upload_trial_model", key, trial.number, estimators, byte_count=byte_count)

    def log_fit(self, fitted_model: FittedModel, X: Any, y: Any) -> str | None:
        report, decision = fitted_model.report, fitted_model.decision
        with self._catch_errors():
            if not self._logger.has_failed:
                self._ranking_metric = report.ranking_metric
                settings = {"prevalence": decision.prevalence, "repeats": fitted_model.plan.repeats}
                self._start_fit(
                    report.data,
                    fitted_model.schema,
                    fitted_model.validation.targets,
                    decision.objective,
                    report.settings | settings,
                )
                self._log_results(fitted_model)
                if self._tracking.data and X is not None:
                    self.log(artifacts=run_entries.make_data_files(X, y))
        return self.id

    def upload_model(self, report: Report, model_card: ModelCard, files: Files) -> None:
        self._send("upload_model", model_card, files, byte_count=sum(map(len, files.values())))
        if name := self._tracking.register:
            description = records.sanitise_value(run_entries.describe_fit(report))
            self._send("register_model", name, self._tracking.alias, description)

    def close(self, status: str) -> None:
        """End the run with `status`. If nothing was logged, return without waiting for MLflow."""
        with self._catch_errors():
            if self._has_started:
                self._logger.send("end_run", status)
            self._logger.close(wait=self._has_started)
        self._is_closed = True

    def _start_fit(
        self,
        data: DataSummary,
        schema: Schema,
        targets: OutOfFoldTargets,
        objective: object,
        settings: dict[str, Any],
    ) -> None:
        dataset = datasets.make_training_dataset(data, schema)
        self._dataset, self._objective = self._dataset or dataset, str(objective)
        params = run_entries.make_shared_params(
            data, schema, targets, **settings | {"objective": objective}
        )
        self._send("share_params", params)
        self._send("log_dataset", dataset)
        self.log(tags={DIGEST_TAG: data.digest})

    def _log_entries(self, entries: RunEntries, files: Files) -> None:
        self._objective = entries.params.get("objective", self._objective)
        super()._log_entries(entries, files)

    def _log_ensemble(self, fitted_model: FittedModel) -> None:
        for trial in fitted_model.report.trials:
            if (trial.number, trial.name) not in self._trial_keys:
                self.log_trial(trial, ())
        for trial in fitted_model.report.trials:
            if trial.weight:
                key = self._trial_keys[trial.number, trial.name]
                self.update_child(key, tags={"imbauto.weight": f"{trial.weight:.3f}"})

    def _log_results(self, fitted_model: FittedModel) -> None:
        """Log the scores first, since MLflow lists metrics in order, and the uploads last."""
        report, packed_model = fitted_model.report, None
        try:
            packed_model = pack_model(fitted_model, include_history=self._tracking.history)
        except ImbAutoError as error:
            emit_warnings([Notice("tracking", f"The run is logged without its model. {error}")])
            self.log(metrics=run_entries.make_model_entries(report).metrics)
        else:
            self.create_model(report)
        self._log_entries(run_entries.make_fit_entries(fitted_model), {})
        self._log_ensemble(fitted_model)
        self.log(artifacts=run_entries.make_report_files(report))
        # A blend has no ONNX form, nor has a model that reads free text or history.
        with suppress(ImbAutoError):
            self.log(artifacts={"model.onnx": render_onnx(fitted_model)})
        if packed_model:
            model_card = run_entries.make_model_card(fitted_model, MODEL_FILE, packed_model.plugins)
            self.upload_model(report, model_card, {MODEL_FILE: packed_model.content})
            emit_warnings(packed_model.notices)
        if self._tracking.trial_models:
            plugins = sorted(set(get_plugin_packages().values()))
            model_card = run_entries.make_model_card(fitted_model, TRIAL_DIRECTORY, plugins)
            events = (
                fitted_model if self._tracking.history else fitted_model.without_history()
            ).events
            files = {
                TRIAL_COLUMNS: pack_model(
                    (fitted_model.schema, fitted_model.classes, events)
                ).content
            }
            for _ in self._trial_keys:
                self._send(
                    "finish_trial_model", model_card, files, byte_count=len(files[TRIAL_COLUMNS])
                )

    def _send(self, method: str, *arguments: Any, byte_count: int = 0) -> None:
        if not self._has_started:
            self._start()
        self._logger.send(method, *arguments, byte_count=byte_count)
        emit_warnings(self._logger.pop_notices())

    def _start(self) -> None:
        """Create the run, with its name and its links."""
        self._has_started = True
        name = self._tracking.run_name
        if self._destination.run_id:
            # As in `mlflow.start_run`, only the first run of a process resumes this id.
            os.environ.pop("MLFLOW_RUN_ID", None)
        elif not name:
            table_name = self._dataset.name if self._dataset else self._table_name
            objective = self._objective and f"({self._objective})"
            name = " ".join(filter(None, [self._command, table_name, objective]))
        tags = RunEntries.from_values(
            tags={**_get_source_tags(self._command), **self._tracking.tags}
        )
        parent_only_tags = {COMMAND_TAG: self._command, "imbauto.version": version("imbauto")}
        name = name and records.sanitise_name(name)
        self._logger.send("start_run", name, self._start_time_ms, tags.tags, parent_only_tags)
        dataset = self._dataset
        if self._model:
            fitted_model, fit_run_id = self._model
            self._send(
                "link_model", run_entries.compute_model_digest(fitted_model.report), fit_run_id
            )
            self.log(tags={TRAINING_DIGEST_TAG: fitted_model.report.data.digest})
            if dataset:
                # Batches of a text file hold only strings, which the model's schema parses.
                parsed_types = datasets.get_column_types(fitted_model.input_schema)
                column_types = {
                    key: parsed_types.get(key, value) for key, value in dataset.column_types.items()
                }
                dataset = replace(dataset, column_types=column_types)
        if dataset:
            self._send("log_dataset", dataset)

    @contextmanager
    def _catch_errors(self) -> Iterator[None]:
        """Turn a logging error or Ctrl-C into a warning, so that the caller keeps its result."""
        try:
            yield
        except KeyboardInterrupt:
            self._logger.abort("It was interrupted.")
        except Warning:
            raise
        except Exception as error:
            message = f"The run was only partly logged: {format_exception(error)}"
            emit_warnings([Notice("tracking", message)])
        if self._has_started:
            emit_warnings(self._logger.pop_notices())


@contextmanager
def open_run(tracking: bool | Tracking, command: str) -> Iterator[Run]:
    """Yield the run of `command`. Open it early, so that MLflow is imported concurrently.

    If the block logs nothing, no run or store is created. A store error becomes a warning.
    """
    if not isinstance(tracking, Tracking) and tracking not in (True, False):
        raise ImbAutoError(
            f"tracking must be True, False or imbauto.Tracking(...); got {type(tracking).__name__}."
        )
    with suspend_autologging():
        if not tracking:
            yield Run()
            return
        run = TrackedRun(tracking if isinstance(tracking, Tracking) else Tracking(), command)
        try:
            yield run
        except BaseException as error:
            run.close("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        run.close("FINISHED")


def _get_source_tags(command: str) -> dict[str, str]:
    tags = {"mlflow.source.name": f"imbauto {command}", "mlflow.source.type": "LOCAL"}
    with suppress(KeyError, OSError):  # A container's user may have no name.
        tags["mlflow.user"] = getpass.getuser()
    return tags

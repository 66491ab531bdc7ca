"""Write one run, its child runs and its models to a store. This runs in the logger process."""

__lazy_modules__ = ["imbauto.storage.archive", "mlflow.system_metrics.system_metrics_monitor"]

import contextlib
import json
import pickle
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import entities
from mlflow.entities import LoggedModel
from mlflow.environment_variables import MLFLOW_ENABLE_SYSTEM_METRICS_LOGGING
from mlflow.system_metrics.system_metrics_monitor import SystemMetricsMonitor

from imbauto.errors import ImbAutoError, format_root_cause
from imbauto.storage.archive import pack_model
from imbauto.tracking import lineage, records
from imbauto.tracking.flavor import TRIAL_ESTIMATORS, make_model_files
from imbauto.tracking.records import (
    DIGEST_TAG,
    ChildKey,
    ChildRun,
    Dataset,
    Files,
    Message,
    ModelCard,
    RunEntries,
)
from imbauto.tracking.store import Store, suppress_error

MAX_CONCURRENT_REQUESTS = 4
# More could exceed MLflow's limit on the size of a dataset's schema.
MAX_SCHEMA_COLUMNS = 2000
# After a faster failure the store is still responsive, so the run can be marked as failed.
FAST_FAILURE_SECONDS = 3


class Writer:
    """Handles a run's messages. Each names a public method, which `dispatch` calls."""

    def __init__(self, store: Store) -> None:
        self._client = store.client
        self._store = store
        self._warnings: list[str] = []
        self._run_id = self._experiment_id = ""
        self._shared_tags: dict[str, str] = {}
        self._shared_params: dict[str, str] = {}
        self._dataset_keys: set[tuple[str, str]] = set()
        self._system_monitor: SystemMetricsMonitor | None = None
        self._param_names: set[str] = set()
        self._child_run_ids: dict[ChildKey, str] = {}
        self._model: LoggedModel | None = None
        self._trial_models: list[LoggedModel] = []

    def dispatch(self, messages: Sequence[Message]) -> tuple[str, list[str]]:
        start_time = time.monotonic()
        try:
            for method, calls in groupby(messages, key=lambda message: message[0]):
                if method == "log_children":
                    self.log_children(*(child for _, (child,) in calls))
                else:
                    for _, arguments in calls:
                        getattr(self, method)(*arguments)
        except Exception:
            if self._run_id and time.monotonic() - start_time < FAST_FAILURE_SECONDS:
                with contextlib.suppress(Exception):
                    self.end_run("FAILED")
            raise
        warnings, self._warnings = self._warnings, []
        return self._run_id, warnings

    def start_run(
        self,
        name: str | None,
        start_time_ms: int,
        tags: dict[str, str],
        parent_only_tags: dict[str, str],
    ) -> None:
        """Create the run, or resume that of MLFLOW_RUN_ID. Child runs inherit `tags`."""
        destination = self._store.destination
        if run_id := destination.run_id:
            run = self._client.get_run(run_id)
            self._client.update_run(run_id, "RUNNING", name)
            new_tags = {key: value for key, value in tags.items() if key not in run.data.tags}
            self._log_batch(run_id, RunEntries({}, {}, new_tags | parent_only_tags))
        else:
            if destination.parent_run_id:
                parent_only_tags = parent_only_tags | {
                    records.PARENT_TAG: destination.parent_run_id
                }
            experiment_id = self._store.resolve_experiment(self._warnings)
            run = self._client.create_run(
                experiment_id, start_time_ms, tags | parent_only_tags, name
            )
        self._run_id, self._experiment_id = run.info.run_id, run.info.experiment_id
        self._param_names = set(run.data.params)
        self._shared_tags = tags | {records.PARENT_TAG: self._run_id}
        if MLFLOW_ENABLE_SYSTEM_METRICS_LOGGING.get():
            self._system_monitor = SystemMetricsMonitor(
                self._run_id, resume_logging=bool(run_id), tracking_uri=self._store.uri
            )
            self._system_monitor.start()

    def share_params(self, params: dict[str, str]) -> None:
        """Log `params` on the run and on its later children."""
        self._shared_params = params
        self.log_entries(RunEntries(params, {}, {}), {})

    def log_entries(self, entries: RunEntries, files: Files) -> None:
        # MLflow refuses to change a parameter once it is logged.
        params = dict(item for item in entries.params.items() if item[0] not in self._param_names)
        self._log_batch(self._run_id, RunEntries(params, entries.metrics, entries.tags))
        self._param_names.update(params)
        if DIGEST_TAG in entries.tags:
            self._shared_tags[DIGEST_TAG] = entries.tags[DIGEST_TAG]
        if files:
            with _stage_files(files) as directory:
                self._client.log_artifacts(self._run_id, directory)

    def log_children(self, *children: ChildRun) -> None:
        # SQLite admits one writer at a time, so more threads would only wait for its lock.
        thread_count = 1 if self._store.sqlite_path else MAX_CONCURRENT_REQUESTS
        with ThreadPoolExecutor(thread_count) as executor:
            run_ids = list(executor.map(self._create_child_run, children))
        self._child_run_ids.update(zip((child.key for child in children), run_ids, strict=True))
        for child in children:
            if child.dataset:
                self.log_dataset(child.dataset)

    def update_child(self, key: ChildKey, entries: RunEntries) -> None:
        if key in self._child_run_ids:
            self._log_batch(self._child_run_ids[key], entries)

    def log_dataset(self, dataset: Dataset) -> None:
        if (key := (dataset.name, dataset.digest)) not in self._dataset_keys:
            self._dataset_keys.add(key)
            self._client.log_inputs(self._run_id, [_make_dataset_input(dataset)])

    def link_model(self, model_digest: str, fit_run_id: str | None) -> None:
        """Record the logged model that the run uses, if this store has it."""
        with self._report_failure("The run is not fully linked to its model"):
            if model := lineage.find_logged_model(self._client, model_digest, fit_run_id):
                model_input = entities.LoggedModelInput(model.model_id)
                self._client.log_inputs(self._run_id, models=[model_input])
                self._client.set_tag(self._run_id, "imbauto.model_id", model.model_id)
                self._client.set_tag(self._run_id, "imbauto.fit_run_id", model.source_run_id)
                self._store.prepare_registry()
                if versions := lineage.list_model_versions(self._client, model):
                    self._client.set_tag(self._run_id, "imbauto.model_version", ", ".join(versions))

    def create_model(self, entries: RunEntries) -> None:
        """Create the final model, without files. The metrics of `entries` go on the run too."""
        with self._report_failure("The run is logged without its model"):
            self._model = self._client.create_logged_model(
                self._experiment_id,
                "model",
                self._run_id,
                entries.tags,
                entries.params,
                "classifier",
            )
        model_id = self._model.model_id if self._model else None
        self._log_batch(self._run_id, RunEntries({}, entries.metrics, {}), model_id)

    def upload_model(self, model_card: ModelCard, files: Files) -> None:
        model, self._model = self._model, None
        if model:
            with self._report_failure("The run is logged without its model", model):
                self._finish_model(model, model_card, files)
                self._model = model

    def register_model(self, name: str, alias: str | None, description: str) -> None:
        if not self._model:
            return
        with self._report_failure("The model was logged, but not registered"):
            self._store.prepare_registry()
            with suppress_error("RESOURCE_ALREADY_EXISTS"):
                self._client.create_registered_model(name)
            # A models:/ source would be looked up in MLflow's global store, not in this one.
            version = self._client.create_model_version(
                name,
                self._model.artifact_location,
                self._run_id,
                description=description,
                model_id=self._model.model_id,
                await_creation_for=0,
            )
            self._client.set_tag(self._run_id, "imbauto.registered", f"{name}/{version.version}")
            if alias:
                with self._report_failure(f"The model was registered without the alias {alias}"):
                    self._client.set_registered_model_alias(name, alias, version.version)

    def upload_trial_model(self, key: int, number: int, estimators: tuple[bytes, ...]) -> None:
        """Upload a trial's estimators immediately, so that they need not stay in memory."""
        try:
            # These bytes come from this program's own workers, never from a file.
            content = pack_model(tuple(map(pickle.loads, estimators))).content
        except ImbAutoError as error:
            self._warnings.append(f"Trial {number} is logged without its model. {error}")
            return
        name, run_id = f"trial_{number}", self._child_run_ids[key]
        with self._report_failure(f"Trial {number} is logged without its model"):
            model = self._client.create_logged_model(self._experiment_id, name, run_id)
            self._upload_files(model, {TRIAL_ESTIMATORS: content})
            self._trial_models.append(model)

    def finish_trial_model(self, model_card: ModelCard, files: Files) -> None:
        """Finalise one pending trial model with the schema, which is known only after the fit."""
        if self._trial_models:
            model = self._trial_models.pop()
            with self._report_failure(f"The model {model.name} was not logged", model):
                self._finish_model(model, model_card, files)

    def end_run(self, status: str) -> None:
        if self._system_monitor:
            self._system_monitor.finish()
        self._client.set_terminated(self._run_id, status)

    @contextlib.contextmanager
    def _report_failure(self, summary: str, model: LoggedModel | None = None) -> Iterator[None]:
        """Turn an error into a warning, so that the run continues, and mark `model` as failed."""
        try:
            yield
        except Exception as error:
            self._warnings.append(f"{summary}: {format_root_cause(error)}")
            if model:
                with contextlib.suppress(Exception):
                    self._client.finalize_logged_model(model.model_id, "FAILED")

    def _create_child_run(self, child: ChildRun) -> str:
        # Tags cost a transaction of their own in `log_batch`, and none in `create_run`.
        tags = self._shared_tags | child.entries.tags
        run = self._client.create_run(self._experiment_id, child.start_time_ms, tags, child.name)
        params = self._shared_params | child.entries.params
        self._log_batch(run.info.run_id, RunEntries(params, child.entries.metrics, {}))
        if child.dataset:
            self._client.log_inputs(run.info.run_id, [_make_dataset_input(child.dataset)])
        self._client.set_terminated(run.info.run_id, child.status, child.end_time_ms)
        return str(run.info.run_id)

    def _log_batch(self, run_id: str, entries: RunEntries, model_id: str | None = None) -> None:
        timestamp = records.get_timestamp_ms()
        metrics = [
            entities.Metric(*item, timestamp, 0, model_id=model_id)
            for item in entries.metrics.items()
        ]
        params = [entities.Param(*item) for item in entries.params.items()]
        tags = [entities.RunTag(*item) for item in entries.tags.items()]
        self._client.log_batch(run_id, metrics, params, tags, synchronous=True)

    def _finish_model(self, model: LoggedModel, model_card: ModelCard, files: Files) -> None:
        self._upload_files(model, {**files, **make_model_files(model, model_card)})
        self._client.finalize_logged_model(model.model_id, "READY")
        output = entities.LoggedModelOutput(model.model_id, 0)
        self._client.log_outputs(str(model.source_run_id), [output])

    def _upload_files(self, model: LoggedModel, files: Files) -> None:
        with _stage_files(files) as directory:
            self._client.log_model_artifacts(model.model_id, directory)


def _make_dataset_input(dataset: Dataset) -> entities.DatasetInput:
    columns = [{"type": dtype, "name": name} for name, dtype in dataset.column_types.items()]
    profile = {"num_rows": dataset.row_count, "num_elements": dataset.row_count * len(columns)}
    entity = entities.Dataset(
        records.sanitise_name(dataset.name),
        dataset.digest,
        "code",
        json.dumps({"tags": {}}),
        json.dumps({"mlflow_colspec": columns[:MAX_SCHEMA_COLUMNS]}),
        json.dumps(profile),
    )
    return entities.DatasetInput(
        entity, [entities.InputTag("mlflow.data.context", dataset.context)]
    )


@contextlib.contextmanager
def _stage_files(files: Files) -> Iterator[str]:
    with TemporaryDirectory(prefix="imbauto-") as directory:
        for name, content in files.items():
            path = Path(directory, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            data = content.encode(errors="replace") if isinstance(content, str) else content
            path.write_bytes(data)
        yield directory

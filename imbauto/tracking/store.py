"""Connection to a store, and resolution of its experiment. This runs in the logger process."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import sqlalchemy
from alembic.runtime.migration import MigrationContext
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db.utils import _get_latest_schema_revision

from imbauto.errors import ImbAutoError
from imbauto.tracking import sqlite_store
from imbauto.tracking.destination import Destination
from imbauto.tracking.view import EXPERIMENT_TAGS

MAX_NAME_SUFFIX = 100
DIALECTS = ("mssql", "mysql", "postgresql", "sqlite")

_engines: set[sqlalchemy.Engine] = set()
_get_expected_revision = cache(_get_latest_schema_revision)


class Store:
    """The store of a `Destination`. `sqlite_path` is None unless it is a SQLite file."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.sqlite_path = sqlite_store.get_path(destination.uri) if destination.is_local else None
        self.uri = _resolve_uri(destination.uri)
        registry_uri = destination.environment.get("MLFLOW_REGISTRY_URI")
        self._registry_uri = registry_uri and _resolve_uri(registry_uri)

    @cached_property
    def client(self) -> MlflowClient:
        """The MLflow client. A missing SQLite store is created first."""
        _prepare_database(self.uri)
        if self.sqlite_path:
            # MLflow puts artifacts under the working directory. They belong beside the store.
            os.chdir(self.sqlite_path.parent)
        os.environ["MLFLOW_TRACKING_URI"] = self.uri
        if self._registry_uri:
            os.environ["MLFLOW_REGISTRY_URI"] = self._registry_uri
        return MlflowClient(self.uri, self._registry_uri or None)

    def prepare_registry(self) -> None:
        if self._registry_uri:
            _prepare_database(self._registry_uri)

    def check_registry(self) -> None:
        """Reject a separate registry that reading would create or migrate."""
        if self._registry_uri:
            _check_exists(self._registry_uri)
            _prepare_database(self._registry_uri)

    def close_connections(self) -> None:
        """Dispose of the pools, whose connections would keep writing to a deleted file."""
        while _engines:
            _engines.pop().dispose()

    def get_existing_client(self) -> MlflowClient:
        _check_exists(self.uri)
        return self.client

    def resolve_experiment(self, warnings: list[str]) -> str:
        """Return an active experiment's id. Append to `warnings` if it is not the requested one."""
        experiment_key = self.destination.experiment
        if experiment_id := self.destination.experiment_id:
            with suppress_error("RESOURCE_DOES_NOT_EXIST"):
                if self.client.get_experiment(experiment_id).lifecycle_stage == "active":
                    return experiment_id
            warnings.append(
                f"Experiment id {experiment_id} is not active; using {experiment_key!r}."
            )
        # A deleted experiment accepts no runs, but its name stays reserved.
        for name in experiment_key, *(f"{experiment_key}-{i}" for i in range(2, MAX_NAME_SUFFIX)):
            if (experiment := self.client.get_experiment_by_name(name)) is None:
                if name != experiment_key:
                    warnings.append(f"Experiment {experiment_key!r} is deleted; using {name!r}.")
                with suppress_error("RESOURCE_ALREADY_EXISTS"):
                    return self.client.create_experiment(name, tags=EXPERIMENT_TAGS)
                experiment = self.client.get_experiment_by_name(name)
            if experiment and experiment.lifecycle_stage == "active":
                return str(experiment.experiment_id)
        raise ImbAutoError(
            f"Experiment {experiment_key!r} is deleted; expected an active experiment. Restore it, "
            "or set another."
        )


@sqlalchemy.event.listens_for(sqlalchemy.Engine, "engine_connect")
def _record_engine(connection: sqlalchemy.Connection) -> None:
    if connection.engine.url.database:
        _engines.add(connection.engine)


def _resolve_uri(uri: str) -> str:
    return sqlite_store.to_absolute_uri(uri) if uri.startswith("sqlite") else uri


def _check_exists(uri: str) -> None:
    if uri.startswith("sqlite") and not (path := sqlite_store.get_path(uri)).exists():
        raise ImbAutoError(
            f"{path} does not exist; expected a SQLite store. Run a fit to create it."
        )


def _prepare_database(uri: str) -> None:
    if uri.startswith("sqlite"):
        path = sqlite_store.get_path(uri)
        sqlite_store.create_if_missing(path)
        sqlite_store.check_readable(path)
    _check_schema(uri)


def _check_schema(uri: str) -> None:
    """Reject a database of another MLflow version, which MLflow would migrate in place."""
    if not uri.startswith(DIALECTS):
        return
    with sqlalchemy.create_engine(uri).connect() as connection:
        if not sqlalchemy.inspect(connection).has_table("experiments"):
            return
        revision = MigrationContext.configure(connection).get_current_revision()
    if revision != (expected_revision := _get_expected_revision()):
        raise ImbAutoError(
            f"The store's schema revision is {revision}; the installed MLflow expects "
            f"{expected_revision}. Back it up and run `mlflow db upgrade URI`, after which older "
            "MLflow versions cannot open it, or set MLFLOW_TRACKING_URI to another store"
        )


def iterate_pages(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    page = search(*arguments)
    yield from page
    while page.token:
        page = search(*arguments, page_token=page.token)
        yield from page


@contextmanager
def suppress_error(error_code: str) -> Iterator[None]:
    """Suppress an `MlflowException` with `error_code`, such as that of a concurrent creation."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise

"""The jobs that run in the logger process. Importing this module does not import MLflow."""

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from imbauto.errors import ImbAutoError, format_root_cause
from imbauto.tracking.destination import Destination
from imbauto.tracking.records import Message
from imbauto.workers.gc_control import suspend_gc

if TYPE_CHECKING:
    from imbauto.tracking.store import Store
    from imbauto.tracking.writer import Writer

DEFAULT_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # By default, MLflow retries an unreachable server for minutes.
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
}


@dataclass
class Session:
    """The state of the logger process between the jobs of one run."""

    destination: Destination
    store: "Store | None" = None
    writer: "Writer | None" = None


def run_job(session: Session, job: Callable[..., Any], *arguments: Any) -> Any:
    """Call ``job(session, *arguments)``, and replace any exception with its root cause."""
    try:
        return job(session, *arguments)
    except Exception as error:
        raise ImbAutoError(format_root_cause(error)) from None
    finally:
        if session.store:
            session.store.close_connections()


def initialise_logger(session: Session) -> None:
    """Set the environment and import MLflow, without writing to the store."""
    destination = session.destination
    timeout = f"{destination.timeout_seconds:.0f}"
    defaults = DEFAULT_ENVIRONMENT | {"MLFLOW_HTTP_REQUEST_TIMEOUT": timeout}
    threads = {name: value for name, value in os.environ.items() if name.endswith("_NUM_THREADS")}
    os.environ.clear()
    os.environ.update(defaults | destination.environment | threads)
    os.chdir(destination.working_directory)
    import_mlflow(destination.is_local)
    if destination.is_local:
        from imbauto.tracking import sqlite_store

        sqlite_store.precompute_schema(destination.uri)


def connect(session: Session) -> None:
    """Create the `Store`, and check with a read-only request that a server is reachable."""
    from imbauto.tracking.store import Store

    session.store = Store(session.destination)
    if not session.destination.is_local:
        session.store.client.get_experiment_by_name(session.destination.experiment)
        # The server is reachable, so a later error is likely transient, such as a rate limit.
        if "MLFLOW_HTTP_REQUEST_MAX_RETRIES" not in session.destination.environment:
            os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "3"


def write_messages(session: Session, messages: Sequence[Message]) -> tuple[str, list[str]]:
    """Write `messages`, and return the run id and any warnings."""
    from imbauto.tracking.writer import Writer

    assert session.store
    session.writer = session.writer or Writer(session.store)
    return session.writer.dispatch(messages)


@cache
def import_mlflow(is_sqlite: bool) -> None:
    # MLflow's own log lines can quote a URI with its password.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    # MLflow would import Polars only to offer `from_polars`.
    sys.modules["polars"] = None  # type: ignore[assignment]
    try:
        with suspend_gc():
            importlib.import_module("imbauto.tracking.writer")
            if is_sqlite:
                importlib.import_module("mlflow.store.tracking.sqlalchemy_store")
    finally:
        del sys.modules["polars"]

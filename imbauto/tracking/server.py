"""Serve MLflow's UI for a store, on the loopback interface."""

import contextlib
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

from imbauto.errors import ImbAutoError
from imbauto.tracking.async_logger import get_idle_loggers, query_store
from imbauto.tracking.destination import Destination
from imbauto.tracking.logger_process import Session
from imbauto.tracking.view import EXPERIMENT_TAGS, VIEW_NAME, VIEW_TAG
from imbauto.workers.lifetime import ChildProcess

HOST = "127.0.0.1"
POLL_INTERVAL_SECONDS = 0.1
ENV_DEFAULTS = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


@contextlib.contextmanager
def serve_ui(destination: Destination, port: int) -> Iterator[tuple[str, Callable[[], None]]]:
    """Start the server, and yield the URL of the runs and a function that blocks while it runs."""
    if _is_listening(port):
        raise ImbAutoError(f"--port must be a free port; got {port}, which is in use.")
    uri, page, options = query_store(destination, destination.timeout_seconds, _get_ui_config)
    get_idle_loggers().shut_down()
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += [*options, "--workers", "1"]
    # Other users can read a command's arguments, and MLflow's output may quote the URI.
    environment = ENV_DEFAULTS | destination.environment | {"MLFLOW_BACKEND_STORE_URI": uri}
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        server = ChildProcess(command, env=environment, stdout=output, stderr=subprocess.STDOUT)

        def wait_until(condition: Callable[[], bool] = lambda: False) -> None:
            while not condition():
                if server.poll() is not None:
                    output.seek(0)
                    log_tail = destination.redact(" ".join(output.read().splitlines()[-3:]))
                    raise ImbAutoError(
                        f"The MLflow server exited with status {server.returncode}; expected it to "
                        f"serve port {port}. Its last output: {log_tail}"
                    )
                time.sleep(POLL_INTERVAL_SECONDS)

        try:
            wait_until(lambda: _is_listening(port))
            yield f"http://{HOST}:{port}/{page}", wait_until
        finally:
            server.kill()
            server.wait()


def _get_ui_config(session: Session) -> tuple[str, str, list[str]]:
    """Return the store's absolute URI, the default experiment's page and the server's options."""
    assert session.store
    experiment_key = session.destination.experiment_id or session.destination.experiment
    page = "#/experiments?workflowType=machine_learning"
    client = session.store.get_existing_client()
    for experiment in client.search_experiments():
        if experiment_key in (experiment.experiment_id, experiment.name):
            page = f"#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
            page += f"&viewStateShareKey={VIEW_NAME}"
            # The experiment may have been created by the user, or with an older view.
            if experiment.tags.get(VIEW_TAG) != (expected_view := EXPERIMENT_TAGS[VIEW_TAG]):
                client.set_experiment_tag(experiment.experiment_id, VIEW_TAG, expected_view)
    # Otherwise an experiment created in the UI accepts artifacts only through this server.
    path = session.store.sqlite_path
    options = ["--default-artifact-root", (path.parent / "mlruns").as_uri()] if path else []
    return session.store.uri, page, options


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return bool(client.connect_ex((HOST, port)) == 0)

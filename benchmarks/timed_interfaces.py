"""Run and time actions through Python, the command line and the served model."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
import requests
from entrants import measure_seconds

from imbauto.cli.drift import EXIT_STATUSES

BIN_DIRECTORY = Path(sys.executable).parent
MODEL_NAME = "timed"
MAX_REPEATED_SECONDS = 0.3

type Action = Callable[[], object]
# An operation, its interface and its duration in seconds.
type Timing = tuple[str, str, float]


def time_actions(interface: str, actions: dict[str, Action]) -> Iterator[Timing]:
    """Time each action. A short one runs three times, and the minimum counts."""
    for operation, action in actions.items():
        seconds = measure_seconds(action)
        if seconds < MAX_REPEATED_SECONDS:
            seconds = min(seconds, *(measure_seconds(action) for _ in range(2)))
        print(f"{interface}, {operation}: {seconds:.3f}", file=sys.stderr)
        yield operation, interface, seconds


def time_commands(lines: dict[str, str], **environment: str) -> Iterator[Timing]:
    """Time the command line of each operation, in a new process."""
    actions = {name: partial(_run_command, line, environment) for name, line in lines.items()}
    return time_actions("command", actions)


def time_requests(tables: dict[str, pd.DataFrame], **environment: str) -> Iterator[Timing]:
    """Time the CSV request of each operation, to a server of the registered model."""
    with _serve_model(environment) as url:
        actions = {
            name: partial(_post_csv, url, table.to_csv(index=False).encode())
            for name, table in tables.items()
        }
        # A server's first request loads the kernels.
        _post_csv(url, next(iter(tables.values()))[:1].to_csv(index=False).encode())
        yield from time_actions("server", actions)


def _run_command(line: str, environment: dict[str, str]) -> None:
    command = [BIN_DIRECTORY / "imbauto", *line.split()]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True)
    if process.returncode != EXIT_STATUSES["drifted"]:
        process.check_returncode()


def _post_csv(url: str, body: bytes) -> None:
    headers = {"Content-Type": "text/csv"}
    requests.post(f"{url}/invocations", body, headers=headers).raise_for_status()


@contextmanager
def _serve_model(environment: dict[str, str]) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    server = psutil.Popen(
        f"mlflow models serve -m models:/{MODEL_NAME}/1 --env-manager local -p {port}".split(),
        env=os.environ | environment | {"PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        while server.poll() is None:
            with suppress(requests.ConnectionError):
                requests.get(f"{url}/ping")
                break
            time.sleep(0.2)
        yield url
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()

"""The parent's handle on a worker process, and the records that the two exchange.

`multiprocessing` would re-run an unguarded script in each worker, and it refuses to start inside
daemonic processes such as Dask's. `subprocess` has neither problem.
"""

import contextlib
import math
import os
import pickle
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import cloudpickle
import psutil

from imbauto.workers.lifetime import ChildProcess

type Status = Literal["done", "skipped", "failed", "stopped"]

SINGLE_THREAD_ENV = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)
POLL_INTERVAL_SECONDS = 0.05
# By exit code: the signals that other processes send. A crash in a job raises SIGSEGV or SIGABRT.
EXTERNAL_SIGNALS = {-1: "SIGHUP", -9: "SIGKILL", -15: "SIGTERM"}


@dataclass(frozen=True, eq=False)
class SharedData:
    """A large value that many jobs need. Each worker receives it once."""

    value: Any = None
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Job:
    """A call of ``function(shared.value, *arguments)``, with its time and memory limits."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    timeout_seconds: float = math.inf
    memory_bytes: float = math.inf


@dataclass(frozen=True)
class JobResult:
    """`value` is the return value if `status` is "done", and otherwise the failure reason."""

    status: Status
    value: Any
    elapsed_seconds: float = 0.0


class Worker:
    """A process that imports the modules in `preload`, then runs one job at a time."""

    def __init__(self, preload: Sequence[str] = ()) -> None:
        self._process = ChildProcess(
            [sys.executable, "-P", "-m", "imbauto.workers.worker_main", str(os.getpid()), *preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=make_child_environment(),
        )
        self._is_ready = False
        self._shared_key: str | None = None
        self._kill_result: tuple[Status, str] | None = None

    @property
    def is_alive(self) -> bool:
        return self._kill_result is None and self._process.poll() is None

    def run(self, job: Job, shared: SharedData) -> JobResult:
        """Run `job` and block until it ends. The timeout excludes the worker's start-up."""
        try:
            pickled_call = cloudpickle.dumps((job.function, job.arguments))
        except (pickle.PicklingError, TypeError) as error:
            return JobResult("failed", f"It cannot be pickled for a worker process: {error}")
        is_done = threading.Event()
        start_time = time.monotonic()
        try:
            if not self._is_ready:
                self._receive_message()
                self._is_ready = True
            start_time = time.monotonic()
            threading.Thread(target=self._enforce_limits, args=(job, is_done), daemon=True).start()
            is_new, self._shared_key = shared.key != self._shared_key, shared.key
            shared_value = shared.value if is_new else None
            self._send_message((_get_import_paths(), pickled_call, is_new, shared_value))
            status, value = self._receive_message()
        except (EOFError, OSError, pickle.UnpicklingError):
            status, value = self._kill_result or ("failed", self._describe_crash())
            self.close()
        finally:
            is_done.set()
        return JobResult(status, value, time.monotonic() - start_time)

    def kill(self, status: Status = "stopped", reason: str = "It was cancelled.") -> None:
        """Kill the process and its descendants. Any thread may call this."""
        if not self.is_alive:
            return
        self._kill_result = status, reason
        self._process.kill()

    def close(self) -> None:
        """Kill the process and close its pipes."""
        self.kill()
        # If the worker has crashed, its descendants may still be running.
        self._process.kill()
        with contextlib.suppress(OSError), self._process:
            pass

    def _send_message(self, message: object) -> None:
        assert self._process.stdin
        pickle.dump(message, self._process.stdin, protocol=pickle.HIGHEST_PROTOCOL)
        self._process.stdin.flush()

    def _receive_message(self) -> Any:
        assert self._process.stdout
        return pickle.loads(pickle.load(self._process.stdout))

    def _enforce_limits(self, job: Job, is_done: threading.Event) -> None:
        deadline = time.monotonic() + job.timeout_seconds
        with contextlib.suppress(psutil.Error):
            while not is_done.wait(POLL_INTERVAL_SECONDS):
                if self._process.poll() is not None:
                    # A child that it forked would hold the pipe open for ever.
                    self._process.kill()
                elif time.monotonic() > deadline:
                    self.kill("stopped", f"It exceeded the timeout of {job.timeout_seconds:.3g} s.")
                elif psutil.Process(self._process.pid).memory_info().rss > job.memory_bytes:
                    limit_gb = job.memory_bytes / 1e9
                    self.kill("failed", f"It exceeded the memory limit of {limit_gb:.1f} GB.")

    def _describe_crash(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        exit_code = self._process.returncode
        reason = f"Its worker crashed (exit code {exit_code})."
        if signal_name := EXTERNAL_SIGNALS.get(exit_code):
            reason += f" Another process or the OOM killer sent it {signal_name}."
        return reason


def make_child_environment() -> dict[str, str]:
    """Return the environment of a single-threaded Python process with this one's import paths."""
    return {**os.environ, **SINGLE_THREAD_ENV, "PYTHONPATH": os.pathsep.join(_get_import_paths())}


def _get_import_paths() -> list[str]:
    """Return the string entries of `sys.path`; the import system ignores the others."""
    return [entry for entry in sys.path if isinstance(entry, str)]

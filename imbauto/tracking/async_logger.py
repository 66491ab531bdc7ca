"""Send a run's messages to a logger process, the only one that imports MLflow.

That process starts during the search, leaves the user's MLflow state unchanged, and can be killed
when a server stops responding.
"""

import queue
from collections import deque
from collections.abc import Callable
from threading import Thread
from typing import Any

from imbauto.errors import ImbAutoError
from imbauto.notices import Notice
from imbauto.tracking.destination import Destination
from imbauto.tracking.logger_process import (
    Session,
    connect,
    initialise_logger,
    run_job,
    write_messages,
)
from imbauto.tracking.records import Message
from imbauto.workers.pool import IdleWorkerPool, get_idle_workers
from imbauto.workers.process import Job, SharedData

# Importing MLflow and migrating a new store are slow on a loaded machine.
STARTUP_TIMEOUT_SECONDS = 180
# A batch's timeout grows with its message count and its upload size.
SECONDS_PER_MESSAGE = 0.25
MIN_BYTES_PER_SECOND = 100_000


class AsyncLogger:
    """Delivers messages in order from a background thread, and drops those after a failure.

    `run_id` is None until the first delivery, and again after a failure.
    """

    def __init__(self, destination: Destination) -> None:
        self.run_id: str | None = None
        self.has_failed = False
        self._destination = destination
        self._notices: deque[Notice] = deque()
        self._queue: queue.Queue[tuple[Message, float] | None] = queue.Queue()
        self._worker = get_idle_loggers().acquire()
        self._is_released = False
        self._session = SharedData(Session(destination))
        self._thread = Thread(target=self._run_queue, name="imbauto-tracking", daemon=True)
        self._thread.start()

    def send(self, method: str, *arguments: Any, byte_count: int = 0) -> None:
        """Queue a call of the `Writer` method `method`, which uploads `byte_count` bytes."""
        if not self.has_failed:
            extra_seconds = SECONDS_PER_MESSAGE + byte_count / MIN_BYTES_PER_SECOND
            self._queue.put(((method, arguments), extra_seconds))

    def flush(self) -> None:
        self._queue.join()

    def close(self, *, wait: bool) -> None:
        """Release the logger process once the queue is empty."""
        self._queue.put(None)
        if wait:
            self._thread.join()

    def abort(self, reason: str) -> None:
        self._record_failure(reason)
        if not self._is_released:
            self._worker.kill()

    def pop_notices(self) -> list[Notice]:
        """Return the notices produced since the previous call."""
        return [self._notices.popleft() for _ in range(len(self._notices))]

    def _run_queue(self) -> None:
        for job in _make_startup_jobs(self._destination):
            self._run_job(job)
        is_closed = False
        while not is_closed:
            batch = [self._queue.get()]
            batch += [self._queue.get() for _ in range(self._queue.qsize())]
            is_closed = None in batch
            if requests := list(filter(None, batch)):
                messages, extra_seconds = zip(*requests, strict=True)
                timeout_seconds = self._destination.timeout_seconds + sum(extra_seconds)
                self._run_job(Job(run_job, (write_messages, messages), timeout_seconds))
            for _ in batch:
                self._queue.task_done()
        self._is_released = True
        get_idle_loggers().release(self._worker, restart_timeout=True)

    def _run_job(self, job: Job) -> None:
        if self.has_failed:
            return
        job_result = self._worker.run(job, self._session)
        if job_result.status != "done":
            self._record_failure(str(job_result.value))
        elif job_result.value and not self.has_failed:
            self.run_id, warnings = job_result.value
            for warning in warnings:
                self._notices.append(Notice("tracking", self._destination.redact(warning)))

    def _record_failure(self, reason: str) -> None:
        if not self.has_failed:
            self.has_failed = True
            status = "was not logged" if self.run_id is None else "was only partly logged"
            redacted_reason = self._destination.redact(reason)[:400].rstrip(".")
            message = f"The run {status} to MLflow at {self._destination}: {redacted_reason}."
            self._notices.append(Notice("tracking", message))
        self.run_id = None


def get_idle_loggers() -> IdleWorkerPool:
    return get_idle_workers(preload=("imbauto.tracking.logger_preload",))


def query_store(
    destination: Destination, timeout_seconds: float, query: Callable[..., Any], *arguments: Any
) -> Any:
    """Return ``query(session, *arguments)``, evaluated in a logger process."""
    idle_workers, session = get_idle_loggers(), SharedData(Session(destination))
    jobs = *_make_startup_jobs(destination), Job(run_job, (query, *arguments), timeout_seconds)
    worker = idle_workers.acquire()
    try:
        for job in jobs:
            job_result = worker.run(job, session)
            if job_result.status != "done":
                reason = destination.redact(str(job_result.value)).rstrip(".")
                raise ImbAutoError(
                    f"Cannot read the MLflow store at {destination}: {reason}. Expected a "
                    "reachable store."
                )
    except KeyboardInterrupt:
        worker.kill()
        raise
    finally:
        idle_workers.release(worker, restart_timeout=True)
    return job_result.value


def _make_startup_jobs(destination: Destination) -> tuple[Job, Job]:
    return (
        Job(run_job, (initialise_logger,), STARTUP_TIMEOUT_SECONDS),
        Job(run_job, (connect,), destination.timeout_seconds),
    )

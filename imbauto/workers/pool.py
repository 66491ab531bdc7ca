"""Run jobs on several workers: local processes, or the machines of a Dask cluster."""

__lazy_modules__ = ["joblib"]

import math
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import Protocol

from joblib import cpu_count

from imbauto.errors import ImbAutoError
from imbauto.workers.cluster import ClusterPool
from imbauto.workers.memory import measure_memory
from imbauto.workers.process import Job, JobResult, SharedData, Worker
from imbauto.workers.threads import run_in_thread

PRELOADED_MODULES = (
    "imbauto.jit",
    "imbauto.search.fold_fitting",
    "lightgbm",
    "sklearn.linear_model",
)
MAX_DEFAULT_WORKERS = 16
MEMORY_FRACTION = 0.7
MIN_JOB_BYTES = 1e9
IMPORTS_BYTES = 3e8  # The resident size of a worker before its first job.
MIN_WORKER_BYTES = 5e8
IDLE_TIMEOUT_SECONDS = 300
# Long enough for a worker to finish its imports, which its replacement would have to repeat.
GRACE_SECONDS = 2
# In a shorter first run, the last worker's imports would only slow those of the parent process.
SHORT_RUN_SECONDS = 4


class Pool(Protocol):
    """An executor of jobs. Callers submit at most `size` jobs at a time."""

    @property
    def size(self) -> int: ...

    def submit(self, job: Job, shared: SharedData) -> Future[JobResult]: ...

    def reserve_memory(self, job_bytes: float) -> None:
        """Reduce `size` until that many jobs of `job_bytes` fit in memory."""

    def close(self) -> None:
        """Stop the jobs that are still running."""


def count_workers(n_jobs: int | None) -> int:
    """Resolve `n_jobs` as scikit-learn does: -1 is all cores, -2 all but one."""
    if n_jobs == 0:
        raise ImbAutoError("n_jobs must be None or a non-zero integer (-1 for all cores); got 0.")
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    return max(1, min(_count_cores() + 1 + n_jobs, MAX_DEFAULT_WORKERS))


@cache
def _count_cores() -> int:
    # Unlike `os.process_cpu_count`, joblib's function honours a cgroup's CPU quota.
    return int(cpu_count())


@contextmanager
def open_pool(
    n_jobs: int | None = -1, scheduler: str | None = None, seconds: float = math.inf
) -> Iterator[Pool]:
    """Start local workers asynchronously, or connect to `scheduler`. `seconds` is the budget."""
    pool: Pool
    if scheduler is None:
        is_short_first_run = seconds < SHORT_RUN_SECONDS and not get_idle_workers().has_started
        pool = LocalPool(max(1, count_workers(n_jobs) - is_short_first_run))
    else:
        pool = ClusterPool(scheduler, seconds, _run_cluster_job)
    with closing(pool):
        yield pool


class LocalPool:
    """Local worker processes, which stay idle for `IDLE_TIMEOUT_SECONDS` after `close`."""

    def __init__(self, size: int) -> None:
        self.size = _cap_worker_count(size)
        self._busy_workers: set[Worker] = set()
        self._busy_lock = threading.Lock()
        self._memory_bytes = compute_memory_limit(self.size)
        get_idle_workers().fill(self.size)

    def submit(self, job: Job, shared: SharedData) -> Future[JobResult]:
        worker = get_idle_workers().acquire()
        self._busy_workers.add(worker)
        job = replace(job, memory_bytes=min(job.memory_bytes, self._memory_bytes))
        return run_in_thread(self._run_job, worker, job, shared)

    def reserve_memory(self, job_bytes: float) -> None:
        max_count = int(compute_memory_limit(1) // (job_bytes + IMPORTS_BYTES))
        self.size = max(1, min(self.size, max_count))
        self._memory_bytes = compute_memory_limit(self.size)

    def close(self) -> None:
        """Kill busy workers after `GRACE_SECONDS`. Those that finish sooner can be reused."""
        if self._busy_workers:
            timer = threading.Timer(GRACE_SECONDS, self._kill_busy_workers)
            timer.daemon = True
            timer.start()
        get_idle_workers().schedule_shutdown()

    def _kill_busy_workers(self) -> None:
        # Under the lock, no worker can finish and pass to another pool before it is killed.
        with self._busy_lock:
            for worker in self._busy_workers:
                worker.kill()

    def _run_job(self, worker: Worker, job: Job, shared: SharedData) -> JobResult:
        try:
            return worker.run(job, shared)
        finally:
            with self._busy_lock:
                self._busy_workers.discard(worker)
            get_idle_workers().release(worker)


def _run_cluster_job(job: Job, shared: SharedData, thread_count: int) -> JobResult:
    job = replace(job, memory_bytes=min(job.memory_bytes, compute_memory_limit(thread_count)))
    worker = get_idle_workers().acquire()
    try:
        return worker.run(job, shared)
    finally:
        get_idle_workers().release(worker, restart_timeout=True)


def compute_memory_limit(worker_count: int) -> float:
    fraction = MEMORY_FRACTION / worker_count
    total_bytes, available_bytes = (fraction * byte_count for byte_count in measure_memory())
    # Available memory fluctuates, so there is a floor, but never one above the memory limit.
    return max(available_bytes, min(MIN_JOB_BYTES, total_bytes))


def _cap_worker_count(worker_count: int) -> int:
    """Return `worker_count`, or fewer if their imports and a small job exceed the memory limit."""
    max_count = int(MEMORY_FRACTION * measure_memory().total_bytes // MIN_WORKER_BYTES)
    return max(1, min(worker_count, max_count))


class IdleWorkerPool:
    """The idle workers of this process. Starting one costs a second of imports."""

    def __init__(self, preload: Sequence[str] = ()) -> None:
        self.has_started = False
        self._preload = preload
        self._workers: deque[Worker] = deque()
        self._shutdown_timer = threading.Timer(IDLE_TIMEOUT_SECONDS, self.shut_down)

    def fill(self, worker_count: int) -> None:
        self._shutdown_timer.cancel()
        self.has_started = True
        missing_count = min(worker_count, _cap_worker_count(worker_count)) - len(self._workers)
        # Workers are popped from the right, so those that have already started are used first.
        self._workers.extendleft([Worker(self._preload) for _ in range(missing_count)])

    def acquire(self) -> Worker:
        for worker in self._pop_workers():
            if worker.is_alive:
                return worker
            worker.close()
        return Worker(self._preload)

    def release(self, worker: Worker, *, restart_timeout: bool = False) -> None:
        if worker.is_alive:
            self._workers.append(worker)
        else:
            worker.close()
        if restart_timeout:
            self.schedule_shutdown()

    def shut_down(self) -> None:
        for worker in self._pop_workers():
            worker.close()

    def schedule_shutdown(self) -> None:
        self._shutdown_timer.cancel()
        self._shutdown_timer = threading.Timer(IDLE_TIMEOUT_SECONDS, self.shut_down)
        self._shutdown_timer.daemon = True
        self._shutdown_timer.start()

    def _pop_workers(self) -> Iterator[Worker]:
        # Popping is atomic, so that two threads never get the same worker.
        with suppress(IndexError):
            while True:
                yield self._workers.pop()


def get_idle_workers(preload: tuple[str, ...] = PRELOADED_MODULES) -> IdleWorkerPool:
    # Keyed by process id, since a forked child must not share its parent's workers.
    return _get_process_pool(os.getpid(), preload)


@cache
def _get_process_pool(pid: int, preload: tuple[str, ...]) -> IdleWorkerPool:
    return IdleWorkerPool(preload)

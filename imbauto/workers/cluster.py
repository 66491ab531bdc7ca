"""Run jobs on a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from imbauto.errors import ImbAutoError, format_exception
from imbauto.workers.process import Job, JobResult, SharedData

CONNECT_TIMEOUT_SECONDS = 10
# The wait for a cluster's first worker is the run's time budget, within these bounds.
MIN_STARTUP_SECONDS, MAX_STARTUP_SECONDS = 60, 600
MAX_SHARED_VALUES = 2

# Called on a Dask worker, with that worker's thread count.
type JobRunner = Callable[[Job, SharedData, int], JobResult]


class ClusterPool:
    """Runs each job in a subprocess of a Dask worker, since Dask cannot cancel a running task.

    Dask resubmits a job if its worker is lost.
    """

    def __init__(self, address: str, budget_seconds: float, run_job: JobRunner) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise ImbAutoError(
                f"scheduler={address!r} requires Dask, which is not installed. Install "
                "imbauto[dask]."
            ) from None
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ImbAutoError(
                f"Cannot connect to scheduler={address!r}: {error}. Expected the address of a "
                "running Dask scheduler."
            ) from None
        timeout_seconds = min(max(budget_seconds, MIN_STARTUP_SECONDS), MAX_STARTUP_SECONDS)
        # An adaptive cluster starts a worker only for a task, and keeps it for the task's result.
        self._startup_task = self._client.submit(int, pure=False)
        try:
            self._client.wait_for_workers(1, timeout=timeout_seconds)
        except TimeoutError:
            self.close()
            raise ImbAutoError(
                f"No Dask worker joined the scheduler at {address} within {timeout_seconds:g} s; "
                "expected at least 1."
            ) from None
        self.size = self._count_threads()
        self._run_job = run_job
        self._shared_futures: dict[str, Any] = {}
        self._dask_futures: set[Any] = set()

    def submit(self, job: Job, shared: SharedData) -> Future[JobResult]:
        # Workers may join or leave during the run.
        self.size = self._count_threads()
        if shared.key not in self._shared_futures:
            self._shared_futures = dict(list(self._shared_futures.items())[1 - MAX_SHARED_VALUES :])
            # Scattered data is lost with its worker, whereas a task's result is recomputed.
            self._shared_futures[shared.key] = self._client.submit(
                partial(SharedData, shared.value, shared.key), key=f"imbauto-{shared.key}"
            )
        task = partial(_run_task, self._run_job, job)
        dask_future = self._client.submit(task, self._shared_futures[shared.key], pure=False)
        self._dask_futures.add(dask_future)
        future: Future[JobResult] = Future()
        dask_future.add_done_callback(partial(self._copy_result, future))
        return future

    def reserve_memory(self, job_bytes: float) -> None:
        """Do nothing: the cluster's configuration fixes its thread count."""

    def close(self) -> None:
        self._client.close()

    def _count_threads(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def _copy_result(self, future: Future[JobResult], dask_future: Any) -> None:
        try:
            future.set_result(dask_future.result())
        except Exception as error:
            future.set_result(JobResult("failed", format_exception(error)))
        self._dask_futures.discard(dask_future)


def _run_task(run_job: JobRunner, job: Job, shared: SharedData) -> JobResult:
    from distributed import get_worker

    return run_job(job, shared, get_worker().state.nthreads)

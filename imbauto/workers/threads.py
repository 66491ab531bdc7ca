"""Run functions in threads, and limit the threads of BLAS.

`ThreadPoolExecutor` refuses work once the main thread has ended, while other threads may still
fit and predict. These functions use `threading.Thread`, which has no such restriction.
"""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import LibController, ThreadpoolController


def run_in_thread[R](function: Callable[..., R], *arguments: Any) -> Future[R]:
    """Call ``function(*arguments)`` in a new daemon thread."""
    future: Future[R] = Future()
    thread_arguments = future, function, *arguments
    threading.Thread(target=_resolve_future, args=thread_arguments, daemon=True).start()
    return future


def map_in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], thread_count: int
) -> Iterator[R]:
    """Yield ``function(item)`` for each item in order, with up to `thread_count` calls at once."""
    if thread_count == 1:
        yield from map(function, items)
        return
    pending_items: deque[tuple[Future[R], T]] = deque((Future(), item) for item in items)
    futures = deque(future for future, _ in pending_items)

    def run_pending() -> None:
        # The IndexError of an empty queue ends the thread.
        while True:
            future, item = pending_items.popleft()
            _resolve_future(future, function, item)

    runners = [run_in_thread(run_pending) for _ in range(min(thread_count, len(futures)))]
    try:
        while futures:
            yield futures.popleft().result()
    finally:
        pending_items.clear()
        wait(runners)


def _resolve_future[R](future: Future[R], function: Callable[..., R], *arguments: Any) -> None:
    """Store the result or the exception of ``function(*arguments)`` in `future`."""
    try:
        future.set_result(function(*arguments))
    except BaseException as error:
        future.set_exception(error)


class _BlasLimit:
    """Limits BLAS in any number of threads at once, and restores it when the last one exits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder_count = 0
        self._original_counts: dict[LibController, int] = {}

    @contextmanager
    def apply_limit(self) -> Iterator[None]:
        """Limit BLAS to one thread, since more threads contend with the workers for the cores.

        SciPy has its own BLAS, which is limited only if `scipy.linalg` is already imported.
        """
        with self._lock:
            libraries = _find_libraries(has_scipy="scipy.linalg" in sys.modules)
            for library in libraries.lib_controllers:
                self._original_counts.setdefault(library, library.num_threads)
            self._holder_count += 1
        try:
            with libraries.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._holder_count -= 1
                if not self._holder_count:
                    self._restore_counts()

    def _restore_counts(self) -> None:
        # OpenBLAS's count is global, so an overlapping limit records 1 and restores that.
        while self._original_counts:
            library, thread_count = self._original_counts.popitem()
            if library.num_threads != thread_count:
                # threadpoolctl ignores other threads while the one that set a count lives.
                thread = threading.Thread(target=library.set_num_threads, args=(thread_count,))
                thread.start()
                thread.join()


limit_blas_threads = _BlasLimit().apply_limit


@cache
def _find_libraries(has_scipy: bool) -> ThreadpoolController:
    """Return the loaded BLAS libraries. The scan is slow, so it is cached by `has_scipy`."""
    return ThreadpoolController().select(user_api="blas")

"""The entry point of a worker process: read a job, run it and write its result."""

import contextlib
import importlib
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from imbauto.errors import NotApplicableError, format_exception
from imbauto.workers.gc_control import suspend_gc


def serve_jobs(parent_pid: int, preload: list[str]) -> None:
    """Run the jobs from standard input until it closes."""
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    # If memory runs out, Linux should kill a worker, not the user's program.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # A plugin that prints or reads must not touch the two pipes.
    job_pipe, reply_pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null_fd = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_fd, 0)
    os.dup2(null_fd, 1)
    warnings.simplefilter("ignore")
    with suspend_gc():
        for module in preload:
            # If a library cannot load, as LightGBM without libgomp, only its own jobs fail.
            with contextlib.suppress(ImportError, OSError):
                importlib.import_module(module)

    shared_data = None
    reply = pickle.dumps(("done", None))
    while True:
        try:
            pickle.dump(reply, reply_pipe)
            reply_pipe.flush()
            sys.path[:], job, is_new, value = pickle.load(job_pipe)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            # The parent has ended, possibly in the middle of a message.
            os._exit(0)
        shared_data = value if is_new else shared_data
        reply = _run_job(job, shared_data)


def _run_job(job: bytes, shared: Any) -> bytes:
    try:
        function, arguments = pickle.loads(job)
        return bytes(cloudpickle.dumps(("done", function(shared, *arguments))))
    except MemoryError:
        return pickle.dumps(("failed", "It ran out of memory (MemoryError)."))
    except Exception as error:
        status = "skipped" if isinstance(error, NotApplicableError) else "failed"
        return pickle.dumps((status, format_exception(error)))


def _exit_with_parent(parent_pid: int) -> None:
    """Exit when the parent does, by polling. Needed off Linux, or if a fork holds the pipe."""
    with contextlib.suppress(psutil.NoSuchProcess):
        parent_process = psutil.Process(parent_pid)
        while parent_process.is_running() and parent_process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


if __name__ == "__main__":
    serve_jobs(int(sys.argv[1]), sys.argv[2:])

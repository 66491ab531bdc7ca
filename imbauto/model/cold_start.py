"""Keep a fit within `time_budget` when the Numba kernel cache is empty."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache

from imbauto.jit import CacheMiss, forbid_compilation
from imbauto.model.config import FitConfig
from imbauto.notices import Notice
from imbauto.pipelines.builder import build_estimator, make_context
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import BUILT_IN, Catalog
from imbauto.plugin.specs import LearnerSpec, MeasureSpec, MethodSpec
from imbauto.profiling.profiler import make_warm_up_task, warm_up_kernels
from imbauto.stopwatch import Stopwatch
from imbauto.workers.process import make_child_environment
from imbauto.workers.threads import run_in_thread

# Compiling takes about 10 s, which a fit with at least this budget can spare.
MIN_COMPILING_BUDGET_SECONDS = 30
# The built-in learners and methods that need only the kernels with which this candidate predicts.
WARM_UP_CANDIDATE = Candidate.parse("lightgbm_encoded(n_estimators=1)")
UNCOMPILED_STEPS = (
    *("lightgbm", "lightgbm_encoded", "lightgbm_extra", "lightgbm_small", "lightgbm_varied"),
    *(
        "logistic",
        "lasso_logistic",
        "embedding_logistic",
        "mlp",
        "bagging",
        "underbagging",
        "weighted",
    ),
)
UNCOMPILED_NOTICE = Notice(
    "uncompiled",
    f"imbauto's kernels are not compiled yet, and time_budget is below "
    f"{MIN_COMPILING_BUDGET_SECONDS} s. This fit skips the complexity measures and the learners "
    "that need those kernels. They are compiled in the background once it ends.",
)


def load_kernels(config: FitConfig, stopwatch: Stopwatch) -> bool:
    """Load the kernels, compiling them if the budget allows. Return whether they are ready."""
    try:
        with stopwatch.time_stage("start-up"), forbid_compilation():
            warm_up_kernels()
    except CacheMiss:
        if config.max_trials is not None:
            # The fit must not depend on the cache, so its budget starts after compiling.
            start_time = time.monotonic()
            warm_up_kernels()
            stopwatch.start_time += time.monotonic() - start_time
        elif config.time_budget >= MIN_COMPILING_BUDGET_SECONDS:
            with stopwatch.time_stage("start-up"):
                warm_up_kernels()
        else:
            with stopwatch.time_stage("start-up"):
                _compile_prediction_kernels(config.catalog)
            return False
    return True


def _compile_prediction_kernels(catalog: Catalog) -> None:
    """Compile the prediction kernels once, before the workers start their timed folds."""
    task = make_warm_up_task()
    estimator = build_estimator(WARM_UP_CANDIDATE, catalog, make_context(task, seed=0))
    # LightGBM cannot be imported without an OpenMP runtime, and its trials report that.
    with suppress(OSError):
        estimator.fit(task.X, task.y).predict_proba(task.X)


def exclude_kernels(config: FitConfig) -> FitConfig:
    """Return `config` without the measures, and without the built-in steps that need compiling."""
    entries = config.catalog.entries
    step_names = [
        entry.spec.name
        for entry in entries
        if isinstance(entry.spec, LearnerSpec | MethodSpec) and entry.package == BUILT_IN
    ]
    other_entries = tuple(entry for entry in entries if not isinstance(entry.spec, MeasureSpec))
    return replace(
        config,
        catalog=replace(config.catalog, entries=other_entries),
        exclude=[*config.exclude, *(name for name in step_names if name not in UNCOMPILED_STEPS)],
    )


@cache
def compile_in_background() -> None:
    """Start a detached process that compiles the kernels into the cache."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "imbauto", "compile"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=make_child_environment(),
        start_new_session=True,
    )
    run_in_thread(process.wait)

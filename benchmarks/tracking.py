"""Time what tracking adds to a fit, its one-off start-up, and saving and loading a model."""

import os
import statistics
import tempfile
import time
import warnings
from contextlib import chdir
from pathlib import Path

import pandas as pd
import psutil
from corpus import report_results
from sklearn.datasets import make_classification

import imbauto
from imbauto.tracking.runs import TrackedRun, open_run

REPEAT_COUNT = 2
# Rows, columns and the budget. The first makes the most trials per second.
FIT_CONFIGS = [(300, 6, 2), (300, 6, 6), (20_000, 30, 6)]


def measure_seconds(action, *arguments):
    start_time = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start_time


def log_run(uri):
    with open_run(imbauto.Tracking(uri), "predict") as run:
        run.log(params={"objective": "gmean"}, metrics={"rows": 1})
    assert run.id


def get_cpu_seconds():
    main_process = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [main_process, *main_process.children()])


def measure_cost(name, action, *arguments):
    start_cpu_seconds = get_cpu_seconds()
    elapsed_seconds = measure_seconds(action, *arguments)
    return {
        "logging": name,
        "seconds": elapsed_seconds,
        "CPU seconds": get_cpu_seconds() - start_cpu_seconds,
    }


def measure_runs():
    uri = "sqlite:///mlflow.db"
    results = [measure_cost("a program's first run, creating the store", log_run, uri)]
    # While the first logger process is in use, the next run must start another.
    with open_run(imbauto.Tracking(uri), "waiting"):
        results.append(measure_cost("a program's first run, existing store", log_run, uri))
    results.append(measure_cost("a later run", log_run, uri))
    candidate_names = [f"logistic(C={index + 1})" for index in range(49)] + ["lightgbm"]
    model = imbauto.ImbAutoClassifier(
        600, tracking=False, include=candidate_names, max_trials=50, cv=3
    )
    model.fit(*make_classification(300, 6, random_state=0)).log()
    return [*results, measure_cost("a whole fit: 50 trials, report and model", model.log)]


def measure_fits(row_count, column_count, time_budget, logging_seconds):
    X, y = make_classification(row_count, column_count, weights=[0.9], random_state=0)
    results = {
        "table": f"{row_count:,} x {column_count}",
        "budget": time_budget,
        "allowed": 1.1 * time_budget + 1,
    }
    for name, tracking in ("untracked", False), ("tracked", True):
        models = [
            imbauto.ImbAutoClassifier(time_budget, tracking=tracking) for _ in range(REPEAT_COUNT)
        ]
        results[f"slowest {name} fit"] = max(measure_seconds(model.fit, X, y) for model in models)
        results[f"{name} trials"] = statistics.median(len(model.report_.trials) for model in models)
    assert all(model.run_id_ for model in models)
    results["logging after the search"] = max(logging_seconds[-REPEAT_COUNT:])
    results["save"] = min(measure_seconds(models[0].save, "model") for _ in range(REPEAT_COUNT))
    results["load"] = min(measure_seconds(imbauto.load, "model") for _ in range(REPEAT_COUNT))
    results["MB"] = Path("model").stat().st_size / 1e6
    return results


def instrument_log_fit():
    """Record how long each fit waits for its report and model to be logged."""
    logging_seconds, log_fit = [], TrackedRun.log_fit

    def time_log_fit(run, *arguments):
        logging_seconds.append(measure_seconds(log_fit, run, *arguments))
        return run.id

    TrackedRun.log_fit = time_log_fit
    return logging_seconds


def main():
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    warnings.simplefilter("ignore", imbauto.ImbAutoWarning)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        run_results = measure_runs()
        logging_seconds = instrument_log_fit()
        fit_results = [measure_fits(*config, logging_seconds) for config in FIT_CONFIGS]
    report_results("tracking_runs", pd.DataFrame(run_results))
    report_results("tracking_fits", pd.DataFrame(fit_results))


if __name__ == "__main__":
    main()

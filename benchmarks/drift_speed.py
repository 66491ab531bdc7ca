"""Time `detect_drift` against `predict` on a million rows, and the check that `predict` makes."""

import copy
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from corpus import make_parser, report_results
from scipy.special import expit

import imbauto

ROW_COUNT, COLUMN_COUNT, TRAINING_ROWS = 1_000_000, 30, 5000


def measure_cpu_seconds(function: Callable, X: pd.DataFrame, repeat_count: int = 1) -> float:
    function(X.head(100))
    start_time = time.process_time()
    for _ in range(repeat_count):
        function(X)
    return (time.process_time() - start_time) / repeat_count


def measure_peak_megabytes(function: Callable, X: pd.DataFrame) -> float:
    tracemalloc.start()
    function(X)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def main() -> None:
    make_parser(__doc__).parse_args()
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT + TRAINING_ROWS, COLUMN_COUNT))).add_prefix("c")
    X_train, X = X.head(TRAINING_ROWS), X.tail(ROW_COUNT)
    y = rng.random(TRAINING_ROWS) < expit(X_train.iloc[:, :5].sum(axis=1) - 4)
    rows = []
    for learner in "logistic", "lightgbm":
        model = imbauto.ImbAutoClassifier(n_jobs=1, tracking=False, include=[learner], max_trials=1)
        model.fit(X_train, y)
        unchecked_model = copy.copy(model)
        unchecked_model.fitted_ = replace(model.fitted_, drift_reference=None)
        rows.append(
            {
                "learner": learner,
                "predict_seconds": measure_cpu_seconds(model.predict, X),
                "drift_seconds": measure_cpu_seconds(model.detect_drift, X),
                "peak_mb_tenth": measure_peak_megabytes(model.detect_drift, X.head(100_000)),
                "peak_mb": measure_peak_megabytes(model.detect_drift, X),
                "checked_ms": 1e3 * measure_cpu_seconds(model.predict, X.head(1000), 100),
                "unchecked_ms": 1e3
                * measure_cpu_seconds(unchecked_model.predict, X.head(1000), 100),
            }
        )
    report_results("drift_speed", pd.DataFrame(rows))


if __name__ == "__main__":
    main()

"""Time the history features of the cards log against pandas, and at ten times the rows."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from corpus import make_parser, report_results
from splits import EVENT_LOG_OPTIONS, read_log, split_log

import imbauto
from imbauto.model.event_features import EventFeatures
from imbauto_plugins.featurizers.history.statistics import HistoryStatistic

ALL_TIME = pd.Timedelta(days=10_000)
ROLLING_KINDS = ("count", "rate", "mean", "ratio", "z_score", "trend", "spread")


def time_call(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median wall time of `function` in seconds."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return float(np.median(durations))


def compute_features(features: EventFeatures, log: pd.DataFrame) -> np.ndarray:
    """Read the log, index it and compute every row's features, from an empty history."""
    events = features.schema.read_events(log, log["target"].to_numpy())
    attached_features = replace(features, history=None).attach(events)
    return attached_features.append_features(np.empty((len(log), 0)), events)


def compute_with_pandas(
    log: pd.DataFrame, statistic: HistoryStatistic, delay_seconds: float
) -> pd.Series:
    """Compute one window statistic with ``groupby().rolling()``."""
    keys, column = list(statistic.scope.columns), statistic.column or "target"
    groups = log.groupby(keys) if keys else log

    def aggregate_window(name: str, window_seconds: float) -> pd.Series:
        window = ALL_TIME if window_seconds == np.inf else pd.Timedelta(seconds=window_seconds)
        return getattr(groups.rolling(window, on="time", closed="left")[column], name)()

    window = statistic.window
    if statistic.kind == "count":
        return aggregate_window("count", window).fillna(0)
    if statistic.kind == "rate":
        positives, labels = (
            aggregate_window(name, window + delay_seconds).fillna(0)
            - aggregate_window(name, delay_seconds).fillna(0)
            for name in ("sum", "count")
        )
        weight = statistic.prior_weight
        return (positives + statistic.prior * weight) / (labels + weight)
    result = aggregate_window("std" if statistic.kind == "spread" else "mean", window)
    if statistic.kind in ("trend", "spread"):
        return result / aggregate_window("mean", np.inf)
    return result / aggregate_window("std", window) if statistic.kind == "z_score" else result


def main() -> None:
    log = read_log(make_parser(__doc__).parse_args().corpus, "cards")
    entity_columns, label_delay = EVENT_LOG_OPTIONS["cards"].values()
    train_log, _, test_log = split_log(log, "cards")
    model = imbauto.ImbAutoClassifier(
        30, tracking=False, entity_columns=entity_columns, label_delay=label_delay
    )
    model.fit(train_log.drop(columns="target"), train_log["target"], times="time")
    features = model.fitted_.events
    rows = [("All features", len(log), time_call(lambda: compute_features(features, log), 3), "s")]

    tracemalloc.start()
    compute_features(features, log)
    rows.append(("Peak memory", len(log), tracemalloc.get_traced_memory()[1] / 1e9, "GB"))
    tracemalloc.stop()

    statistics = features.featurizers[0].featurizer.statistics_
    rolling_statistics = [statistic for statistic in statistics if statistic.kind in ROLLING_KINDS]
    delay_seconds = features.schema.label_delay
    elapsed_seconds = sum(
        time_call(partial(compute_with_pandas, log, statistic, delay_seconds))
        for statistic in rolling_statistics
    )
    name = f"pandas: the {len(rolling_statistics)} of {len(statistics)} features that are windows"
    rows.append((name, len(log), elapsed_seconds, "s"))

    log_copies = (
        log.assign(**{column: log[column] + 10**6 * i for column in entity_columns})
        for i in range(10)
    )
    large_log = pd.concat(log_copies).sort_values("time", kind="stable")
    elapsed_seconds = time_call(lambda: compute_features(features, large_log))
    rows.append(("All features, ten times the entities", len(large_log), elapsed_seconds, "s"))

    day_rows = test_log[test_log["time"] >= "2018-08-14"]
    earlier_events = log[log["time"] < "2018-08-14"]
    model = model.with_history(earlier_events, earlier_events["target"])
    elapsed_seconds = time_call(lambda: model.with_history(day_rows), 5)
    rows.append(("Attach one day", len(day_rows), 1000 * elapsed_seconds, "ms"))
    model = model.with_history(day_rows)
    rows.append(
        ("Predict one row", 1, 1000 * time_call(lambda: model.predict(day_rows[:1]), 200), "ms")
    )
    report_results("history_speed", pd.DataFrame(rows, columns=["step", "rows", "value", "unit"]))


if __name__ == "__main__":
    main()

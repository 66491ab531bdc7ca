"""Propose history features, with windows scaled to each entity's event frequency."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from imbauto import Events
from imbauto_plugins.featurizers.history.statistics import HistoryScope, HistoryStatistic

# In days: from a minute to twelve years.
DATE_WINDOWS = (1 / 1440, 1 / 144, 1 / 24, 1 / 4, 1, 3, 7, 14, 30, 90, 365, 1095, 4380)
NUMBER_WINDOWS = tuple(step * 10.0**power for power in range(-9, 19) for step in (1, 3))
# The windows are those nearest to holding this many of an entity's events.
ENTITY_WINDOW_EVENTS = (1, 3, 8, 30, 100)
# For the whole table and for a category, they hold this many positive rows.
TABLE_WINDOW_POSITIVES = (3, 30)
# An entity's age is capped at this fraction of the training period.
MAX_AGE_FRACTION = 0.25
MAX_NUMBER_COLUMNS = 3
MAX_CATEGORY_COLUMNS = 3
MAX_CLASS_COUNT = 3
MAX_PAIR_COUNT = 6
MAX_SAMPLE_ROWS = 50_000


def propose_statistics(events: Events) -> Iterator[HistoryStatistic]:
    schema = events.schema
    entities = schema.get_columns("entity")
    numeric_columns = _rank_columns(events, "number")[:MAX_NUMBER_COLUMNS]
    categorical_columns = _rank_columns(events, "category")[:MAX_CATEGORY_COLUMNS]
    for entity_set in schema.entity_sets:
        for name in entity_set:
            yield from _propose_for_entity(events, name, entity_set, numeric_columns)
    pairs = [
        *combinations(entities, 2),
        *((entity, category) for category in categorical_columns for entity in entities),
    ]
    for pair in pairs[:MAX_PAIR_COUNT]:
        scope = HistoryScope(pair, (pair,))
        yield from (HistoryStatistic(scope, kind) for kind in ("is_new", "count", "since_last"))
        yield from _propose_rates(events, scope, [np.inf])
    prevalence = _estimate_prior(events, schema.positive)
    for columns in (), *((name,) for name in categorical_columns):
        scope = HistoryScope(columns, (columns,))
        windows = _choose_windows(events, columns, np.divide(TABLE_WINDOW_POSITIVES, prevalence))
        yield from (HistoryStatistic(scope, "count", window) for window in windows[:1])
        yield from _propose_rates(events, scope, windows)
    if schema.has_dates:
        yield from (HistoryStatistic(HistoryScope((), ()), kind) for kind in ("hour", "weekday"))


def _propose_for_entity(
    events: Events, name: str, entity_set: tuple[str, ...], numeric_columns: list[str]
) -> Iterator[HistoryStatistic]:
    windows = _choose_windows(events, (name,), ENTITY_WINDOW_EVENTS)
    any_role_scope = HistoryScope((name,), tuple((source,) for source in entity_set))
    # An entity that rarely recurs has few windows shorter than the log.
    count_windows = windows if len(windows) > 2 else [*windows, np.inf]
    yield from (HistoryStatistic(any_role_scope, "count", window) for window in count_windows)
    yield HistoryStatistic(any_role_scope, "since_last")
    yield HistoryStatistic(
        any_role_scope, "since_first", float(np.ptp(events.times) * MAX_AGE_FRACTION)
    )
    # A label means one thing for the home team and the opposite for the away team.
    for source in entity_set:
        scope = HistoryScope((name,), ((source,),))
        yield from _propose_rates(events, scope, [*windows, np.inf])
        for kind in "since_class", "since_other_class", "streak":
            yield HistoryStatistic(scope, kind, class_index=events.schema.positive)
    for column in numeric_columns:
        make_statistic = partial(HistoryStatistic, HistoryScope((name,), ((name,),)), column=column)
        yield from map(make_statistic, ("mean", "ratio", "z_score", "change"))
        for kind in "trend", "spread":
            yield from (make_statistic(kind, window) for window in windows[1:-1])


def _propose_rates(
    events: Events, scope: HistoryScope, windows: list[float]
) -> Iterator[HistoryStatistic]:
    schema = events.schema
    priors = {index: _estimate_prior(events, index) for index in range(len(schema.classes))}
    ranked_indices = sorted(priors, key=lambda index: (index != schema.positive, priors[index]))
    for index in ranked_indices[:-1][:MAX_CLASS_COUNT]:
        for window in windows:
            # A short window detects an outbreak, and a long one estimates a stable rate.
            weight = 1.0 if window in windows[:-2] else 1 / np.sqrt(priors[index])
            yield HistoryStatistic(scope, "rate", window, None, index, priors[index], float(weight))


def _estimate_prior(events: Events, class_index: int) -> float:
    class_count = np.count_nonzero(events.labels == class_index)
    return float((class_count + 1) / (np.count_nonzero(events.labels >= 0) + 2))


def _choose_windows(
    events: Events, columns: tuple[str, ...], event_counts: ArrayLike
) -> list[float]:
    """Return standard window lengths that contain about `event_counts` events per key."""
    keys = events.get_keys(columns)
    times = pd.Series(events.times)[keys != Events.MISSING_KEY]
    groups = times.groupby(keys[keys != Events.MISSING_KEY], sort=False).agg(["min", "max", "size"])
    groups = groups[groups["max"] > groups["min"]]
    if groups.empty:
        return []
    mean_intervals = (groups["max"] - groups["min"]) / (groups["size"] - 1)
    median_interval = np.quantile(
        mean_intervals, 0.5, weights=groups["size"], method="inverted_cdf"
    )
    standard_windows = (
        np.multiply(DATE_WINDOWS, 86_400) if events.schema.has_dates else np.array(NUMBER_WINDOWS)
    )
    distances = abs(np.log(standard_windows / np.multiply(event_counts, median_interval)[:, None]))
    windows = np.unique(standard_windows[distances.argmin(axis=1)])
    # A window that the log rarely fills would change its meaning as the history grows.
    return [float(window) for window in windows if window <= np.ptp(events.times) / 2]


def _rank_columns(events: Events, column_type: str) -> list[str]:
    """Rank the non-constant columns of `column_type` by chi-squared statistic with the label."""
    rows = np.flatnonzero(events.labels >= 0)
    rows = rows[:: 1 + len(rows) // MAX_SAMPLE_ROWS]
    is_positive = pd.Series(events.labels[rows] == events.schema.positive, dtype=float)
    scores = {}
    for name in events.schema.get_columns(column_type):
        values = pd.Series(events.columns[name][rows])
        bins = values.rank(pct=True) * 20 // 1 if column_type == "number" else values
        groups = (is_positive - is_positive.mean()).groupby(bins).agg(["sum", "size"])
        if len(groups) > 1:
            statistic = (groups["sum"] ** 2 / groups["size"]).sum() / max(is_positive.var(), 1e-12)
            scores[name] = (statistic - len(groups)) / np.sqrt(len(groups))
    return sorted(scores, key=lambda name: -scores[name])

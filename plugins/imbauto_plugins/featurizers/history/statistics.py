"""The definition and the readable name of each history feature."""

from dataclasses import dataclass

import numpy as np

from imbauto import EventSchema, Feature
from imbauto.arrays import Floats
from imbauto_plugins.featurizers.history.queries import MAX_MAGNITUDE, Query

# Rounding removes the error of subtracting running sums, which depends on how history is batched.
DECIMALS = 5
MAX_RATIO = 1000
MIN_RELATIVE_SPREAD = 1e-3
SECONDS_PER_DAY = 86_400
NAME_TEMPLATES = {
    "count": "events, {window}",
    "since_last": "{unit} since the last event",
    "since_first": "{unit} since the first event",
    "is_new": "first event",
    "rate": "{label} rate, {labelled_window}",
    "since_class": "{unit} since the last {label} label",
    "since_other_class": "{unit} since the last label other than {label}",
    "streak": "consecutive {label} labels",
    "mean": "mean {column}, {window}",
    "ratio": "{column} relative to its mean, {window}",
    "z_score": "{column} in standard deviations from its mean, {window}",
    "trend": "mean {column} relative to the long run, {window}",
    "spread": "spread of {column} relative to its long-run mean, {window}",
    "change": "change in {column} since the last event",
    "hour": "hour of day",
    "weekday": "day of week",
}
UNINFORMATIVE_LABELS = ("0", "1", "0.0", "1.0", "-1", "true", "false", "yes", "no", "y", "n")


@dataclass(frozen=True)
class HistoryScope:
    """The earlier events whose key in any of `sources` equals the row's key in `columns`.

    With no columns, they are the events of the whole table.
    """

    columns: tuple[str, ...]
    sources: tuple[tuple[str, ...], ...]

    def format_name(self) -> str:
        name = " and ".join(self.columns) or "all rows"
        if self.sources == (self.columns,):
            return name
        return f"{name} in any role" if len(self.sources) > 1 else f"{name} as {self.sources[0][0]}"


@dataclass(frozen=True)
class HistoryStatistic:
    """The definition of one history feature. Its `kind` is a key of `NAME_TEMPLATES`.

    Attributes
    ----------
    column : str, optional
        The numeric column that it aggregates.
    class_index : int
        The class whose labels it counts.
    prior, prior_weight : float
        A rate is smoothed by adding `prior_weight` labels at the rate `prior`.
    """

    scope: HistoryScope
    kind: str
    window: float = np.inf
    column: str | None = None
    class_index: int = 0
    prior: float = 0.0
    prior_weight: float = 0.0

    def describe(self, schema: EventSchema) -> Feature:
        label = schema.classes[self.class_index]
        if len(schema.classes) == 2 and label.lower() in UNINFORMATIVE_LABELS:
            label = "positive"
        windows = [
            "all time"
            if self.window == np.inf
            else f"last {schema.format_duration(self.window, word)}"
            for word in ("", "labelled")
        ]
        text = NAME_TEMPLATES[self.kind].format(
            unit="days" if schema.has_dates else "time",
            label=label,
            column=self.column,
            window=windows[0],
            labelled_window=windows[1],
        )
        is_calendar = self.kind in ("hour", "weekday")
        subject = schema.time_column if is_calendar else self.scope.format_name()
        keys = (name for source in (self.scope.columns, *self.scope.sources) for name in source)
        sources = dict.fromkeys([*keys, self.column or schema.time_column, schema.time_column])
        return Feature(f"{subject}: {text}", tuple(sources))

    def compute(self, query: Query, values: Floats | None, schema: EventSchema) -> Floats:
        """Return the feature for the rows of `query`. `values` holds their `column`, if any."""
        if values is not None:
            return self._compare_values(query, values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE))
        times, index, label_delay = query.times, self.class_index, schema.label_delay
        unit = SECONDS_PER_DAY if schema.has_dates else 1
        match self.kind:
            case "count":
                return query.sum_window("count", None, self.window)
            case "since_last":
                return (times - query.find_max("time")) / unit
            case "since_first":
                # Without a bound, it would only measure the age of the log for most entities.
                return np.minimum(times + query.find_max("negated time"), self.window) / unit
            case "is_new":
                return np.asarray(query.sum_window("count", None, np.inf) == 0, float)
            case "rate":
                class_counts = query.sum_window("class count", index, self.window, label_delay)
                label_counts = query.sum_window("label count", None, self.window, label_delay)
                smoothed_counts = class_counts + self.prior * self.prior_weight
                return smoothed_counts / (label_counts + self.prior_weight)
            case "since_class":
                return (times - query.find_max("class time", index, label_delay)) / unit
            case "since_other_class":
                return (times - query.find_max("other class time", index, label_delay)) / unit
            case "streak":
                starts = query.find_max("other class time", index, label_delay)
                return query.sum_since("class count", index, starts, label_delay)
            case "hour":
                return times % SECONDS_PER_DAY // 3600
        # 1 January 1970 was a Thursday.
        return (times // SECONDS_PER_DAY + 3) % 7

    def _compare_values(self, query: Query, values: Floats) -> Floats:
        def compute_mean(quantity: str, window: float) -> Floats:
            counts = query.sum_window("value count", self.column, window)
            return query.sum_window(quantity, self.column, window) / counts

        if self.kind == "change":
            # Events with equal times have no order, so they are averaged.
            starts = query.find_max("time")
            counts = query.sum_since("value count", self.column, starts)
            previous_means = query.sum_since("value", self.column, starts) / counts
            return _bound_ratio(
                (values - previous_means) / (abs(values) + abs(previous_means)).clip(1e-12)
            )
        mean = compute_mean("value", self.window)
        match self.kind:
            case "mean":
                return mean
            case "ratio":
                return _bound_ratio(values / mean)
            case "trend":
                return _bound_ratio(mean / compute_mean("value", np.inf))
        variance = compute_mean("square", self.window) - mean**2
        standard_deviation = np.sqrt(np.maximum(variance, (MIN_RELATIVE_SPREAD * mean) ** 2))
        if self.kind == "spread":
            return _bound_ratio(standard_deviation / compute_mean("value", np.inf))
        return _bound_ratio((values - mean) / standard_deviation)


def _bound_ratio(ratios: Floats) -> Floats:
    return ratios.clip(-MAX_RATIO, MAX_RATIO).round(DECIMALS)

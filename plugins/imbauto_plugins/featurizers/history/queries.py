"""Aggregate the events that precede each of a batch of rows, over all batches of the history."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from imbauto import Events
from imbauto.arrays import Floats, Ints
from imbauto_plugins.featurizers.history.timeline import Timeline

# Larger magnitudes are clipped, so that sums of squares stay finite.
MAX_MAGNITUDE = 1e18


class HistoryIndex:
    """A batch of events, with a `Timeline` for each combination of key columns that is queried."""

    def __init__(self, events: Events) -> None:
        self.events = events
        self._timelines: dict[tuple[str, ...], Timeline] = {}

    def get_timeline(self, names: tuple[str, ...]) -> Timeline:
        if names not in self._timelines:
            self._timelines[names] = Timeline(self.events.get_keys(names), self.events.times)
        return self._timelines[names]

    def compute_quantity(self, quantity: str, operand: Any) -> Any:
        """Return each event's `quantity`, where `operand` is a class index or a column name."""
        times, labels = self.events.times, self.events.labels
        match quantity:
            case "count":
                return np.ones(len(times), bool)
            case "time":
                return times
            case "negated time":
                return -times
            case "label count":
                return labels >= 0
            case "class count":
                return labels == operand
            case "class time":
                return np.where(labels == operand, times, -np.inf)
            case "other class time":
                return np.where((labels >= 0) & (labels != operand), times, -np.inf)
        values = self.events.columns[operand]
        if quantity == "value count":
            return ~np.isnan(values)
        values = np.nan_to_num(values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE))
        return values**2 if quantity == "square" else values


class Query:
    """A batch of rows whose `keys` are matched to the `sources` columns of earlier events.

    A `lag` excludes the events within that duration before each row's time.
    """

    def __init__(
        self,
        indexes: Sequence[HistoryIndex],
        sources: Sequence[tuple[str, ...]],
        keys: Ints,
        times: Floats,
    ) -> None:
        self.times = times
        self._keys = keys
        self._timelines = [
            (index, index.get_timeline(names)) for index in indexes for names in sources
        ]
        self._locations: dict[float, list[Ints]] = {}

    def sum_window(self, quantity: str, operand: Any, window: float, lag: float = 0.0) -> Floats:
        """Sum `quantity` over the events from `lag + window` until strictly `lag` before a row."""
        totals = self._reduce_events(quantity, operand, self._locate_events(lag), is_max=False)
        if window == np.inf:
            return totals
        return totals - self._reduce_events(
            quantity, operand, self._locate_events(lag + window), is_max=False
        )

    def sum_since(self, quantity: str, operand: Any, starts: Floats, lag: float = 0.0) -> Floats:
        """Sum `quantity` over the events from each row's time in `starts`, or all if it is NaN."""
        cutoffs = np.fmax(starts, -np.inf)
        locations = [timeline.locate(self._keys, cutoffs) for _, timeline in self._timelines]
        earlier_values = self._reduce_events(quantity, operand, locations, is_max=False)
        return self.sum_window(quantity, operand, np.inf, lag) - earlier_values

    def find_max(self, quantity: str, operand: Any = None, lag: float = 0.0) -> Floats:
        """Return the maximum of `quantity` over the earlier events, or NaN if there are none."""
        values = self._reduce_events(quantity, operand, self._locate_events(lag), is_max=True)
        return np.where(values == -np.inf, np.nan, values)

    def _locate_events(self, lag: float) -> list[Ints]:
        if lag not in self._locations:
            cutoffs = self.times - lag
            self._locations[lag] = [
                timeline.locate(self._keys, cutoffs) for _, timeline in self._timelines
            ]
        return self._locations[lag]

    def _reduce_events(
        self, quantity: str, operand: Any, locations: list[Ints], is_max: bool
    ) -> Floats:
        parts = (
            timeline.accumulate(
                (quantity, operand), partial(index.compute_quantity, quantity, operand), is_max
            ).take(indices)
            for (index, timeline), indices in zip(self._timelines, locations, strict=True)
        )
        return reduce(np.maximum if is_max else np.add, parts)

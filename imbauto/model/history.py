"""Store a model's event history in segments, so that appending recomputes only recent ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.data.events.keys import find_repeated_keys
from imbauto.data.events.records import UNKNOWN_LABEL, Events

# Each segment is this many times larger than the next, which keeps their number logarithmic.
SEGMENT_GROWTH = 4


@dataclass(frozen=True, eq=False)
class HistorySegment:
    """An immutable batch of events with distinct IDs, shared between copies of a model."""

    events: Events

    @cached_property
    def summaries(self) -> dict[int, Any]:
        """Each featurizer's summary of the events, by the featurizer's index, once computed."""
        return {}

    @cached_property
    def sorted_times(self) -> tuple[Floats, Floats]:
        """The distinct times of all the events, and of the labelled ones."""
        times = self.events.times
        return np.unique(times), np.unique(times[self.events.labels != UNKNOWN_LABEL])

    def find_ids(self, ids: Ints) -> tuple[Ints, Ints]:
        """Return the matching indices into `ids` and into this segment's events."""
        order = self._id_order
        if not len(order):
            return order, order
        rows = order[self.events.ids.searchsorted(ids, sorter=order).clip(max=len(order) - 1)]
        matches = np.flatnonzero(self.events.ids[rows] == ids)
        return matches, rows[matches]

    def __getstate__(self) -> dict[str, Any]:
        return {"events": self.events}

    @cached_property
    def _id_order(self) -> Ints:
        return np.argsort(self.events.ids)


@dataclass(frozen=True, eq=False)
class History:
    """The attached events, as one or more segments in descending order of size."""

    segments: tuple[HistorySegment, ...]

    @classmethod
    def from_events(cls, events: Events) -> Self:
        return cls((HistorySegment(_drop_replaced_events(events)),))

    def extend(self, events: Events) -> Self:
        """Append `events`. An event with a known ID replaces the old one, keeping a known label."""
        events = _drop_replaced_events(events)
        segments = []
        for segment in self.segments:
            segment, events = _reconcile_events(segment, events)
            segments.append(segment)
        if len(events):
            segments.append(HistorySegment(events))
        return type(self)(_merge_segments(segments))

    def find_latest_times(self, cutoffs: Floats, *, is_labelled: bool) -> Floats:
        """Return the time of the last event before each of `cutoffs`, or NaN if there is none."""
        latest_times = np.full(len(cutoffs), np.nan)
        for segment in self.segments:
            times = segment.sorted_times[is_labelled]
            indices = times.searchsorted(cutoffs) - 1
            has_event = indices >= 0
            latest_times[has_event] = np.fmax(latest_times[has_event], times[indices[has_event]])
        return latest_times


def _drop_replaced_events(events: Events) -> Events:
    is_replaced = find_repeated_keys(events.ids[::-1])[::-1]
    return events.take(~is_replaced) if is_replaced.any() else events


def _reconcile_events(segment: HistorySegment, events: Events) -> tuple[HistorySegment, Events]:
    """Remove exact repeats from `events`, and remove the replaced events from `segment`."""
    new_rows, old_rows = segment.find_ids(events.ids)
    if not len(new_rows):
        return segment, events
    old_events, new_events = segment.events.take(old_rows), events.take(new_rows)
    labels = events.labels.copy()
    labels[new_rows] = np.where(
        new_events.labels == UNKNOWN_LABEL, old_events.labels, new_events.labels
    )
    is_same = (labels[new_rows] == old_events.labels) & (
        new_events.hash_contents() == old_events.hash_contents()
    )
    events = _delete_rows(replace(events, labels=labels), new_rows[is_same])
    if is_same.all():
        return segment, events
    return HistorySegment(_delete_rows(segment.events, old_rows[~is_same])), events


def _delete_rows(events: Events, rows: Ints) -> Events:
    return events.take(np.delete(np.arange(len(events)), rows))


def _merge_segments(segments: Sequence[HistorySegment]) -> tuple[HistorySegment, ...]:
    merged_segments: list[HistorySegment] = []
    for segment in segments:
        while merged_segments:
            if len(merged_segments[-1].events) > SEGMENT_GROWTH * len(segment.events):
                break
            segment = HistorySegment(merged_segments.pop().events.concatenate(segment.events))
        merged_segments.append(segment)
    return tuple(merged_segments)

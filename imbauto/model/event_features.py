"""Compute the features of a model's event featurizers from its attached history."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from imbauto.arrays import Floats
from imbauto.data.events.records import Events, EventSchema
from imbauto.data.schema import Schema
from imbauto.errors import ImbAutoError
from imbauto.model.history import History, HistorySegment
from imbauto.notices import Notice, emit_warnings
from imbauto.plugin.specs import Feature

# Batches bound the memory of intermediate results. Their number is bounded too, since each one may
# take a pass over the history.
MIN_BATCH_ROWS, MAX_BATCH_COUNT = 2**18, 6


@dataclass(frozen=True, eq=False)
class FittedEventFeaturizer:
    """A plugin's fitted `EventFeaturizer`, which receives only the data that its spec declares."""

    name: str
    featurizer: Any
    reads_labels: bool
    features: tuple[Feature, ...]

    def summarize(self, events: Events) -> Any:
        events = self._select_sources(events)
        return self.featurizer.summarize(events if self.reads_labels else events.hide_labels())

    def transform(self, rows: Events, summaries: list[Any]) -> Floats:
        X = np.asarray(self.featurizer.transform(self._select_sources(rows), summaries))
        if X.shape != (len(rows), len(self.features)):
            raise ImbAutoError(
                f"The featurizer {self.name!r} must return shape "
                f"{(len(rows), len(self.features))}, a column per feature; got {X.shape}."
            )
        return X

    @cached_property
    def sources(self) -> set[str]:
        return {name for feature in self.features for name in feature.sources}

    def _select_sources(self, events: Events) -> Events:
        return events.select_columns(name for name in events.columns if name in self.sources)


@dataclass(frozen=True, eq=False)
class EventFeatures:
    """A model's event schema, fitted event featurizers and attached history.

    Attributes
    ----------
    max_gap : float
        The maximum duration without events or labels before the history is stale.
    history : History, optional
        The only part of a model that identifies entities.
    """

    schema: EventSchema
    featurizers: tuple[FittedEventFeaturizer, ...]
    max_gap: float
    history: History | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(
            feature.name for featurizer in self.featurizers for feature in featurizer.features
        )

    @cached_property
    def columns(self) -> list[str]:
        """The columns other than the time that any feature is computed from."""
        sources = {name for featurizer in self.featurizers for name in featurizer.sources}
        return [name for name in self.schema.column_types if name in sources]

    def attach(self, events: Events) -> Self:
        """Return a copy whose history also holds `events`, summarized for prediction."""
        events = events.select_columns(self.columns)
        history = self.history.extend(events) if self.history else History.from_events(events)
        for segment in history.segments:
            for index in range(len(self.featurizers)):
                self._summarize_segment(segment, index)
        return replace(self, history=history)

    def get_history(self) -> History:
        if self.history is None:
            raise ImbAutoError(
                "A model with entity_columns requires history; got none, since saving and logging "
                "omit it. Call with_history(X_past, y_past), or pass --history FILE."
            )
        return self.history

    def extend_schema(self, schema: Schema) -> Schema:
        """Return `schema` with the time and entity columns appended."""
        inputs = self.schema.inputs
        formats = dict(zip(schema.used_columns, schema.formats, strict=True))
        for name, column_format in zip(inputs.used_columns, inputs.formats, strict=True):
            if name != self.schema.id_column:
                formats.setdefault(name, column_format)
        return replace(schema, used_columns=tuple(formats), formats=tuple(formats.values()))

    def extend_matrix(self, matrix: Floats, X: Any) -> Floats:
        """Append the features of the table `X`, and warn if the history is stale for it."""
        rows = self.schema.read_rows(X, self.columns)
        emit_warnings(self._check_recency(rows.times))
        return self.append_features(matrix, rows)

    def append_features(self, matrix: Floats, rows: Events) -> Floats:
        """Return `matrix` with the history features of `rows` appended as columns."""
        segments = self.get_history().segments
        extended_matrix = np.empty((len(matrix), matrix.shape[1] + len(self.names)))
        batch_rows = max(MIN_BATCH_ROWS, 1 + len(rows) // MAX_BATCH_COUNT)
        for start in range(0, len(rows), batch_rows):
            batch_slice = slice(start, start + batch_rows)
            batch, output = rows.take(batch_slice).hide_labels(), extended_matrix[batch_slice]
            blocks = [
                featurizer.transform(
                    batch, [self._summarize_segment(segment, index) for segment in segments]
                )
                for index, featurizer in enumerate(self.featurizers)
            ]
            np.concatenate([matrix[batch_slice], *blocks], axis=1, out=output)
            output[np.isinf(output)] = np.nan
        return extended_matrix

    def _check_recency(self, times: Floats) -> list[Notice]:
        """Return a notice if the history's events or labels are stale at any of `times`."""
        history, times = self.get_history(), np.unique(times)
        idle_durations = times - history.find_latest_times(times, is_labelled=False)
        cutoffs = times - self.schema.label_delay - self.max_gap
        has_older_events = ~np.isnan(history.find_latest_times(cutoffs, is_labelled=False))
        has_recent_labels = history.find_latest_times(times, is_labelled=True) >= cutoffs
        if (idle_durations > self.max_gap).any():
            duration = self.schema.format_duration(float(np.nanmax(idle_durations)))
            problem = f"The history has no event in the {duration} before some of the rows"
        elif (has_older_events & ~has_recent_labels).any():
            problem = "The history lacks the latest labels that are older than label_delay"
        else:
            return []
        advice = "Attach the events since then, and their labels, with with_history or --history."
        return [Notice("stale_history", f"{problem}, so the scores are unreliable. {advice}")]

    def _summarize_segment(self, segment: HistorySegment, index: int) -> Any:
        if index not in segment.summaries:
            segment.summaries[index] = self.featurizers[index].summarize(segment.events)
        return segment.summaries[index]

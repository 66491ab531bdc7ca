"""Prepare a table for training, with history features computed once from all of its rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from imbauto.arrays import Floats
from imbauto.data.column_types import resolve_column_types
from imbauto.data.events.keys import find_repeated_keys
from imbauto.data.events.records import UNKNOWN_LABEL, Events
from imbauto.data.events.roles import EventOptions, build_event_schema, resolve_roles
from imbauto.data.preparation import prepare_task
from imbauto.data.schema import Schema
from imbauto.data.table import Table
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError, format_exception
from imbauto.evaluation.folds import find_time_cutoffs
from imbauto.model.event_features import EventFeatures, FittedEventFeaturizer
from imbauto.model.model_types import BLEND
from imbauto.model.restriction import read_monotone_constraints, restrict_features
from imbauto.notices import Notice
from imbauto.plugin.catalog import BUILT_IN, Catalog, raise_if_strict
from imbauto.plugin.specs import Context, FeaturizerSpec

# A gap in the history is normal up to this multiple of the longest one in training, or up to this
# fraction of the training period.
MAX_GAP_FACTOR, MAX_GAP_FRACTION = 2, 0.05


def prepare_training_task(
    X: Any,
    y: Any,
    options: EventOptions,
    catalog: Catalog,
    *,
    column_types: Mapping[Any, str] | None,
    model_type: str = BLEND,
    monotone_constraints: Any = None,
    **arguments: Any,
) -> tuple[Schema, Task, EventFeatures | None]:
    """Call `prepare_task` with `arguments`, and append history features if there are entities."""
    arguments["label_delay"] = options.label_delay
    if options.entity_columns is None and options.event_id_column is None:
        schema, task = prepare_task(X, y, column_types=column_types, **arguments)
        return *restrict_features(schema, task, model_type, monotone_constraints), None
    if options.entity_columns is not None and model_type != BLEND:
        raise ImbAutoError(
            f"With entity_columns, model_type must be 'blend'; got {model_type!r}. For another "
            "type, compute the history features as ordinary columns and omit entity_columns."
        )
    table = Table.from_input(X)
    reserved_columns = [table.names[index] for index in resolve_column_types(column_types, table)]
    reserved_columns += [value for value in arguments.values() if isinstance(value, str)]
    roles = resolve_roles(table, options, arguments.get("times"), reserved_columns)
    column_types = {**(column_types or {}), **dict.fromkeys(roles.key_columns, "ignore")}
    if roles.entity_columns:
        arguments |= {"times": roles.time_column, "is_event_log": True}
    schema, task = prepare_task(table.data, y, column_types=column_types, **arguments)
    schema, task = restrict_features(schema, task, model_type, monotone_constraints)
    task = replace(task, notices=(*roles.notices, *task.notices))
    if not roles.entity_columns:
        return schema, task, None

    labels = np.full(len(table), UNKNOWN_LABEL)
    labels[task.rows] = task.y
    # A feature that derives from a constrained column need not be monotone in it.
    sources = schema.drop_columns(read_monotone_constraints(monotone_constraints, schema))
    events = build_event_schema(table, roles, sources, task).read_events(table.data, labels)
    features, notices = fit_event_features(events, catalog, arguments.get("seed", 0))
    if options.label_delay is None:
        message = (
            "label_delay is not set, so each label is assumed to be known right after its event. "
            "If labels arrive later, the scores are too high: set label_delay (--label-delay)."
        )
        notices.append(Notice("label_delay", message))
    task = append_history_features(task, features, events)
    return schema, replace(task, notices=(*task.notices, *notices)), features


def append_history_features(task: Task, features: EventFeatures, events: Events) -> Task:
    """Return `task` with the history features of its `rows` in `events` appended."""
    return replace(
        task,
        X=features.append_features(task.X, events.take(task.rows)),
        features=task.features + features.names,
        levels=task.levels + (0,) * len(features.names),
    )


def fit_event_features(
    events: Events, catalog: Catalog, seed: int
) -> tuple[EventFeatures, list[Notice]]:
    """Fit each event featurizer that applies, and attach `events`."""
    _check_unique_ids(events)
    # Features that were chosen with the test periods' labels would inflate the scores.
    (cutoff,) = find_time_cutoffs(events.times[events.labels == events.schema.positive])
    early_labels = np.where(events.times < cutoff, events.labels, UNKNOWN_LABEL)
    featurizers, notices = [], []
    for spec in catalog.specs(FeaturizerSpec).values():
        if not (spec.reads_times and events.schema.get_columns(spec.column_types[0])):
            continue
        try:
            featurizers.append(
                fit_event_featurizer(spec, replace(events, labels=early_labels), seed)
            )
        except Exception as error:  # A plugin can raise anything.
            if catalog.get_package(spec) == BUILT_IN:
                raise
            message = f"The featurizer {spec.name!r} was left out: {format_exception(error)}"
            notices.append(Notice("plugin", message))
    raise_if_strict(notices)
    labelled_times = events.times[events.labels != UNKNOWN_LABEL]
    features = EventFeatures(events.schema, tuple(featurizers), _find_max_gap(labelled_times))
    return features.attach(events), notices


def fit_event_featurizer(spec: FeaturizerSpec, events: Events, seed: int) -> FittedEventFeaturizer:
    """Fit the featurizer of `spec` on its declared columns, and validate its output shape."""
    schema = events.schema
    events = events.select_columns(
        name for column_type in spec.column_types for name in schema.get_columns(column_type)
    )
    featurizer = spec.factory(Context(seed=seed, positive=schema.positive))
    featurizer.fit(events if spec.reads_labels else events.hide_labels())
    features = tuple(featurizer.get_features())
    fitted_featurizer = FittedEventFeaturizer(spec.name, featurizer, spec.reads_labels, features)
    first_row = events.take(np.arange(1))
    fitted_featurizer.transform(first_row.hide_labels(), [fitted_featurizer.summarize(first_row)])
    return fitted_featurizer


def _check_unique_ids(events: Events) -> None:
    name = events.schema.id_column
    if name is not None and (repeat_count := find_repeated_keys(events.ids).sum()):
        raise ImbAutoError(
            f"event_id_column {name!r} must be unique in the training rows; got {repeat_count:,} "
            "repeated values. Keep the latest version of each event."
        )


def _find_max_gap(times: Floats) -> float:
    longest_gap = np.diff(np.sort(times)).max(initial=0)
    return float(max(MAX_GAP_FACTOR * longest_gap, MAX_GAP_FRACTION * np.ptp(times)))

"""The conformance checks of a featurizer. Each raises an exception if the plugin fails it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import joblib
import numpy as np

from imbauto.data.events.records import Events
from imbauto.errors import ImbAutoError
from imbauto.plugin.specs import Feature, FeaturizerSpec
from imbauto.plugin_tools.checks import is_close, save_and_load
from imbauto.plugin_tools.featurizer_runner import (
    LABEL_DELAY,
    ROW_COUNT,
    TIME_COUNT,
    fit_featurizer,
    make_rows,
)


def check_results(spec: FeaturizerSpec) -> None:
    """Check that each output column has a `Feature` that names its source columns."""
    run = fit_featurizer(spec, make_rows(spec))
    columns = {*run.rows.columns, *["time"] * spec.reads_times}
    for feature in run.features:
        if not (isinstance(feature, Feature) and feature.sources and {*feature.sources} <= columns):
            raise ImbAutoError(
                "get_features must return imbauto.Feature objects whose sources are among "
                f"{sorted(columns)}; got {feature!r}."
            )
    if (shape := run.transform().shape) != (expected_shape := (ROW_COUNT, len(run.features))):
        raise ImbAutoError(f"transform must return shape {expected_shape}; got {shape}.")


def check_seeding(spec: FeaturizerSpec) -> None:
    """Check that two fits with the same seed give the same features."""
    if not is_close(*(fit_featurizer(spec, make_rows(spec)).transform() for _ in range(2))):
        raise ImbAutoError(
            f"Two fits of {spec.name} with one seed gave different features; expected equal "
            "features. Use context.seed."
        )


def check_inputs_unchanged(spec: FeaturizerSpec) -> None:
    """Check that fitting and transforming do not modify the rows."""

    def hash_rows(rows: Any) -> Any:
        is_log = isinstance(rows, Events)
        return joblib.hash((rows.times, rows.columns, rows.labels) if is_log else rows.to_csv())

    rows = make_rows(spec)
    fit_featurizer(spec, rows).transform()
    if hash_rows(rows) != hash_rows(make_rows(spec)):
        raise ImbAutoError(f"{spec.name} modified its input; expected it to use a copy.")


def check_row_independence(spec: FeaturizerSpec) -> None:
    """Check that a row has the same features alone as in a batch."""
    run = fit_featurizer(spec, make_rows(spec))
    batch = run.transform()
    for indices in np.arange(0, ROW_COUNT, 40)[:, None]:
        if not is_close(run.transform(indices), batch[indices]):
            raise ImbAutoError(
                f"transform of {spec.name} gave row {indices[0]} other features alone than in a "
                "batch; expected equal features."
            )


def check_saving(spec: FeaturizerSpec) -> None:
    """Check that the features are unchanged after pickling, saving and loading."""
    run = fit_featurizer(spec, make_rows(spec))
    loaded_run = replace(run, featurizer=save_and_load(run.featurizer))
    if not is_close(loaded_run.transform(), run.transform()):
        raise ImbAutoError(
            f"The features of {spec.name} changed after saving and loading; expected equal "
            "features."
        )


def check_causality(spec: FeaturizerSpec) -> None:
    """Check that no feature depends on a later event, or on a label within `label_delay`."""
    run = fit_featurizer(spec, events := make_rows(spec))
    for time in range(2, TIME_COUNT, 6):
        indices = np.flatnonzero(events.times == time)
        is_recent = events.times >= time - LABEL_DELAY
        flipped_events = replace(
            events, labels=np.where(is_recent, 1 - events.labels, events.labels)
        )
        histories = {
            "an event at or after its row's time": events.take(events.times < time),
            "a label that is not older than label_delay": flipped_events,
        }
        expected_features = run.transform(indices)
        for cause, history in histories.items():
            actual_features = run.transform(indices, [history])
            for feature, *columns in zip(
                run.features, actual_features.T, expected_features.T, strict=True
            ):
                if not is_close(*columns):
                    raise ImbAutoError(
                        f"The feature {feature.name!r} depends on {cause}; expected it to use only "
                        "earlier events, and labels older than label_delay."
                    )


def check_batching(spec: FeaturizerSpec) -> None:
    """Check that the features do not depend on how the history is divided or ordered."""
    run = fit_featurizer(spec, events := make_rows(spec))
    batches = np.split(np.random.default_rng(0).permutation(ROW_COUNT), [0, 1, ROW_COUNT // 3])
    output = run.transform(history=[events.take(rows) for rows in batches])
    if not np.allclose(output, run.transform(), atol=1e-4, equal_nan=True):
        raise ImbAutoError(
            f"transform of {spec.name} gave other features for a history in shuffled batches; "
            "expected equal features."
        )


def list_featurizer_checks(spec: FeaturizerSpec) -> list[Callable[[Any], None]]:
    checks: list[Callable[[Any], None]] = [check_results, check_seeding, check_inputs_unchanged]
    checks += [check_row_independence, check_saving]
    return [*checks, check_causality, check_batching] if spec.reads_times else checks

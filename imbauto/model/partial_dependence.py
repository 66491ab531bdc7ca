"""Partial dependence of the positive class's log-odds on the most important columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.parsing.formats import Category, Date, Format, Ordinal, Text
from imbauto.data.schema import Schema
from imbauto.data.task import Task
from imbauto.evaluation.column_records import EffectCurve
from imbauto.model.ensemble import Ensemble
from imbauto.model.explanation import Explainer, keep_first_fold, predict_log_odds

MAX_CURVES = 8
MAX_EXAMPLES = 24
MAX_GRID_ROWS = 5000
QUANTILES = 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99
# Rarer categories are left out: their effect is noise, and their names may identify a person.
MIN_VALUE_COUNT = 10
# A curve is monotonic if its steps in one direction have this fraction of the total length.
MIN_MONOTONIC_FRACTION = 0.85
MISSING_VALUE = "(missing)"
WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"


@dataclass(frozen=True, eq=False)
class _Grid:
    """A column's grid values: `rows` overwrite the features in `mask`, and have `labels`."""

    column: str
    feature: str
    is_ordered: bool
    mask: Mask
    rows: Floats
    labels: tuple[str, ...]


def compute_effect_curves(
    schema: Schema,
    task: Task,
    explainer: Explainer,
    ensemble: Ensemble,
    examples: Floats,
    importances: Mapping[str, float],
) -> tuple[EffectCurve, ...]:
    """Return the partial dependence (Friedman 2001) of up to `MAX_CURVES` columns."""
    sample = task.X[:: 1 + len(task.y) // MAX_GRID_ROWS]
    examples = examples[:: 1 + len(examples) // MAX_EXAMPLES]
    columns = islice((name for name, value in importances.items() if value > 0), MAX_CURVES)
    grids = [
        grid for name in columns for grid in _make_grids(name, schema, task, explainer, sample)
    ]
    if not grids:
        return ()
    # Each grid starts with the baseline row, and one call predicts all of them.
    blocks = [
        np.where(grid.mask, row, examples)
        for grid in grids
        for row in (explainer.baseline, *grid.rows)
    ]
    log_odds = predict_log_odds(keep_first_fold(ensemble), np.vstack(blocks), explainer.positive)
    means = iter(log_odds.reshape(len(blocks), -1).mean(axis=1).tolist())
    curves: dict[str, list[EffectCurve]] = {}
    for grid in grids:
        baseline, *values = islice(means, 1 + len(grid.rows))
        effects = tuple(value - baseline for value in values)
        direction = _find_direction(grid, effects)
        curve = EffectCurve(grid.column, grid.feature, grid.labels, effects, direction)
        curves.setdefault(grid.column, []).append(curve)
    # Of a date's parts, the one with the largest effect is reported.
    return tuple(max(parts, key=lambda curve: np.ptp(curve.effects)) for parts in curves.values())


def _make_grids(
    column: str, schema: Schema, task: Task, explainer: Explainer, sample: Floats
) -> Iterator[_Grid]:
    column_format = dict(zip(schema.used_columns, schema.formats, strict=True)).get(column)
    if isinstance(column_format, Text):
        return
    is_date, is_ordered = isinstance(column_format, Date), not isinstance(column_format, Category)
    column_mask = explainer.sources == explainer.columns.index(column)
    for feature_offset, index in enumerate(np.flatnonzero(column_mask)[: None if is_date else 1]):
        rows = sample[_choose_grid_rows(sample[:, index], is_ordered)]
        labels = tuple(
            _format_value(value, column_format, feature_offset) for value in rows[:, index]
        )
        if len(rows) > 1:
            mask = np.arange(len(column_mask)) == index if is_date else column_mask
            feature = task.features[index] if is_date else column
            yield _Grid(column, feature, is_ordered, mask, rows, labels)


def _choose_grid_rows(values: Floats, is_ordered: bool) -> Ints:
    """Return one row for each quantile or frequent category, then one with a missing value."""
    distinct_values, rows, counts = np.unique(values, return_index=True, return_counts=True)
    is_missing, is_frequent = np.isnan(distinct_values), counts >= MIN_VALUE_COUNT
    indices = np.flatnonzero(~is_missing)
    if not is_ordered:
        indices = np.flatnonzero(~is_missing & is_frequent)
        indices = indices[np.argsort(-counts[indices], kind="stable")][: len(QUANTILES)]
    elif len(indices) > len(QUANTILES):
        # Capped counts stop one dominant value, such as 0, from taking every quantile.
        weights = counts[indices].clip(max=np.median(counts) * len(indices) / 4)
        indices = np.unique((weights.cumsum() / weights.sum()).searchsorted(QUANTILES))
    return np.concatenate([rows[indices], rows[is_missing & is_frequent]])


def _format_value(value: float, column_format: Format | None, feature_offset: int) -> str:
    """Format a value of the feature with index `feature_offset` among those of `column_format`."""
    match column_format:
        case _ if np.isnan(value):
            return MISSING_VALUE
        case Category(levels=levels) | Ordinal(categories=levels):
            return levels[int(value)]
        case Date() if feature_offset == 0:
            return str(np.datetime64(int(value), "D"))
        case Date() if feature_offset == 3:
            return WEEKDAYS[int(value)]
    number = f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.3g}"
    return f"{number} {getattr(column_format, 'unit', '')}".rstrip()


def _find_direction(grid: _Grid, effects: tuple[float, ...]) -> str:
    if not grid.is_ordered:
        return "categorical"
    steps = np.diff(effects[:-1] if grid.labels[-1] == MISSING_VALUE else effects)
    total_increase, total_variation = steps.clip(min=0).sum(), np.abs(steps).sum()
    if total_variation < 1e-6:
        return "flat"
    if (
        max(total_increase, total_variation - total_increase)
        < MIN_MONOTONIC_FRACTION * total_variation
    ):
        return "non-monotonic"
    return "increasing" if 2 * total_increase > total_variation else "decreasing"

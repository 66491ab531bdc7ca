"""Summarise a distilled model for the report, with bins in the input columns' units."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from imbauto.data.parsing.formats import Category, Date, Ordinal
from imbauto.data.schema import Schema
from imbauto.data.task import Task
from imbauto.evaluation.assessment import CV_STANDARD_ERROR_FACTOR
from imbauto.evaluation.calibration import Calibration
from imbauto.evaluation.decision import Decision, Validation
from imbauto.evaluation.estimates import Predictions
from imbauto.evaluation.terms import Bin, Distillation, TermTable
from imbauto.model.config import FitConfig
from imbauto.model.distillation.bins import Bins, Term
from imbauto.model.distillation.student import get_logit_scale
from imbauto.model.model_types import SCORECARD

# A scorecard is scored from its labels, so only other types shorten them to this many levels.
MAX_LABEL_LEVELS = 24
MINUTES_PER_DAY = 1440


def get_positive_sign(output_count: int, positive: int) -> int:
    """Return -1 if the only output is the negative class's logit, and otherwise 1."""
    return -1 if output_count == 1 and positive == 0 else 1


def describe_student(
    config: FitConfig,
    validation: Validation,
    blend_validation: Validation,
    terms: Sequence[Term],
    schema: Schema,
    table: Task,
) -> Distillation:
    """Return the `Distillation` of a student; `update_scale` sets its slope and intercepts."""
    targets, data_summary = validation.targets, config.data
    student_predictions, blend_predictions = (
        Predictions(
            targets.y,
            None,
            model_validation.cross_fitted_probabilities,
            targets.positive,
            targets.weights,
            targets.groups,
        )
        for model_validation in (validation, blend_validation)
    )
    return Distillation(
        config.model_type,
        blend_predictions.compute_metrics(),
        student_predictions.compute_differences(blend_predictions, CV_STANDARD_ERROR_FACTOR),
        tuple(
            _describe_term(term, schema, table, config.model_type == SCORECARD) for term in terms
        ),
        data_summary.classes if len(data_summary.classes) > 2 else (data_summary.positive,),
        config.scorecard.points_per_logit,
    )


def _describe_term(term: Term, schema: Schema, table: Task, is_scorecard: bool) -> TermTable:
    cells, cell_count = term.assign(table.X), term.values.shape[1]
    values = get_positive_sign(len(term.values), table.positive) * term.values + 0.0
    return TermTable(
        tuple(schema.features[axis.feature] for axis in term.axes),
        tuple(tuple(_describe_bins(axis, schema, is_scorecard)) for axis in term.axes),
        tuple(np.bincount(cells, minlength=cell_count).tolist()),
        tuple(np.bincount(cells[table.y == table.positive], minlength=cell_count).tolist()),
        tuple(map(tuple, values.tolist())),
    )


def update_scale(
    summary: Distillation, calibration: Calibration, decision: Decision
) -> Distillation:
    """Return `summary` with the slope and intercepts of `calibration` and `decision`."""
    slope, intercepts = get_logit_scale(calibration, decision)
    intercepts *= get_positive_sign(len(intercepts), decision.rule.positive)
    return replace(summary, slope=slope, intercepts=tuple(intercepts.tolist()))


def _describe_bins(axis: Bins, schema: Schema, is_scorecard: bool) -> Iterator[Bin]:
    source = schema.sources[axis.feature]
    column_format = schema.formats[schema.used_columns.index(source)]
    bounds = pairwise([-math.inf, *axis.edges.tolist(), math.inf])
    if isinstance(column_format, Category):
        level_counts = np.bincount(axis.level_bins)
        has_remainder = level_counts.max() > MAX_LABEL_LEVELS and (
            is_scorecard or np.count_nonzero(level_counts > MAX_LABEL_LEVELS) == 1
        )
        for index in range(axis.count - 1):
            codes = np.flatnonzero(axis.level_bins == index).tolist()
            level_bin = _describe_levels(
                [column_format.levels[code] for code in codes], is_scorecard
            )
            is_remainder = has_remainder and index == level_counts.argmax()
            yield replace(level_bin, label="any other known level") if is_remainder else level_bin
    elif isinstance(column_format, Ordinal):
        ranks = list(enumerate(column_format.categories))
        for lower_bound, upper_bound in bounds:
            levels = [level for rank, level in ranks if lower_bound < rank <= upper_bound]
            yield _describe_levels(levels, is_scorecard)
    else:
        is_date = isinstance(column_format, Date) and schema.sources.index(source) == axis.feature
        for lower_bound, upper_bound in bounds:
            label = _format_interval(
                lower_bound, upper_bound, _format_date if is_date else "{:.15g}".format
            )
            yield Bin(label, lower_bound, upper_bound)
    yield Bin("missing", is_missing=True)


def _describe_levels(levels: Sequence[str], is_complete: bool) -> Bin:
    label = ", ".join(levels)
    if len(levels) > MAX_LABEL_LEVELS and not is_complete:
        label = (
            f"{', '.join(levels[:MAX_LABEL_LEVELS])} and {len(levels) - MAX_LABEL_LEVELS:,} more"
        )
    return Bin(label, levels=tuple(levels))


def _format_interval(
    lower_bound: float, upper_bound: float, format_value: Callable[[float], str]
) -> str:
    parts = [f"> {format_value(lower_bound)}"] if lower_bound > -math.inf else []
    parts += [f"<= {format_value(upper_bound)}"] if upper_bound < math.inf else []
    return " and ".join(parts) or "any value"


def _format_date(days: float) -> str:
    timestamp = np.datetime64(round(days * MINUTES_PER_DAY), "m")
    return str(np.datetime_as_string(timestamp, unit="auto"))

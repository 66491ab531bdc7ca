"""Build each column format's features as expressions, equivalent to the format's `convert`."""

import math
import sys
from collections.abc import Sequence
from datetime import UTC

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.data.parsing.column import Column
from imbauto.data.parsing.dates import SECONDS_PER_DAY
from imbauto.data.parsing.durations import SECONDS_PER_UNIT
from imbauto.data.parsing.formats import Category, Date, Number, Ordinal
from imbauto.inference.generated import OPERATIONS
from imbauto.model.distillation.formulas import MAX_OPERAND, MIN_OPERAND
from imbauto.model.export.expressions import (
    CategoryInput,
    DateInput,
    Expression,
    LeafSum,
    NumberInput,
    NumberLookup,
    Operand,
    Operation,
    Operator,
    floor,
    where,
)
from imbauto.model.export.spellings import list_spellings
from imbauto.trees import Node, Split

# An export holds a time zone's UTC offsets between these dates, and extends the first and last.
TIMEZONE_RANGE = ("1900-01-01", "2100-01-01")
# No time zone has changed its offset and restored it within this interval.
TRANSITION_SEARCH_STEP = np.timedelta64(4, "D")
FORMULA_OPERATORS: dict[np.ufunc, Operator] = {
    np.divide: "Div",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.add: "Add",
}


def build_number(name: str, column_format: Number) -> Expression:
    number: Expression = NumberInput(name, SECONDS_PER_UNIT.get(column_format.unit))
    if column_format.median_percent:
        percent = Operation("Round", (number * 100 * 1e12,)) / 1e12
        number = where(abs(number) <= column_format.max_fraction, percent, number)
    return _replace_missing(number, math.nan)


def build_amount(name: str, column_format: Number, default: float) -> Expression:
    return _replace_missing(build_number(name, column_format), default)


def build_codes(name: str, column_format: Category | Ordinal, codes: Sequence[int]) -> Expression:
    """Map level i to ``codes[i]``, and every other value to 0."""
    levels = (
        column_format.categories if isinstance(column_format, Ordinal) else column_format.levels
    )
    if not column_format.is_numeric:
        return CategoryInput(name, list_spellings(levels, codes))
    pairs = zip(map(float, levels), codes, strict=True)
    return NumberLookup(NumberInput(name), dict(pairs))


def build_ordinal_features(name: str, column_format: Ordinal) -> list[Expression]:
    rank = build_codes(name, column_format, range(1, len(column_format.categories) + 1)) - 1
    matches = (
        Operation("Equal", (rank, indicator_rank))
        for indicator_rank in column_format.indicator_ranks
    )
    return [where(rank < 0, math.nan, rank), *(where(match, 1, 0) for match in matches)]


def build_date_features(name: str, column_format: Date) -> list[Expression]:
    """Derive the calendar fields by Hinnant's ``civil_from_days`` algorithm."""
    seconds = _replace_missing(_build_wall_clock_time(name, column_format), math.nan)
    seconds = where(seconds < 0, 0 - floor(0 - seconds), floor(seconds))
    days = seconds // SECONDS_PER_DAY
    day_seconds = seconds - days * SECONDS_PER_DAY
    # An era is 400 years, and its years start in March.
    era_day = (days + 719_468) % 146_097
    era_year = (era_day - era_day // 1460 + era_day // 36_524 - era_day // 146_096) // 365
    year_day = era_day - (era_year * 365 + era_year // 4 - era_year // 100)
    year_month = (year_day * 5 + 2) // 153
    features = [
        days + day_seconds / SECONDS_PER_DAY,
        (year_month + 2) % 12 + 1,
        year_day - (year_month * 153 + 2) // 5 + 1,
        (days + 3) % 7,
        day_seconds / 3600,
    ]
    return features[: 4 + column_format.has_time]


def build_formula(
    operation_index: int, left_operand: Expression, right_operand: Expression
) -> Expression:
    """Return the expression of one formula, equivalent to `append_formulas`."""
    operator = FORMULA_OPERATORS[OPERATIONS[operation_index]]
    return Operation(
        operator,
        (_limit_operand(left_operand, True), _limit_operand(right_operand, operator != "Div")),
    )


def _limit_operand(number: Expression, allows_zero: bool) -> Expression:
    magnitude = abs(number)
    small_value = where(magnitude <= 0, 0, math.nan) if allows_zero else math.nan
    return where(
        magnitude < MIN_OPERAND, small_value, where(magnitude <= MAX_OPERAND, number, math.nan)
    )


def _replace_missing(number: Expression, default: Operand) -> Expression:
    """Return `number` with missing and infinite values replaced by `default`."""
    return where(abs(number) <= sys.float_info.max, number, default)


def _build_wall_clock_time(name: str, column_format: Date) -> Expression:
    if not column_format.timezone:
        return DateInput(name)
    utc_seconds = DateInput(name, is_utc=True)
    offsets = _make_search_tree(*_find_transitions(column_format))
    offset = LeafSum((utc_seconds,), (offsets,)) if isinstance(offsets, Split) else offsets
    return _replace_missing(utc_seconds + offset, DateInput(name))


def _find_transitions(column_format: Date) -> tuple[Ints, Floats]:
    """Return the UTC times at which the offset changes, and the offsets around them."""

    def compute_offsets(times: Ints) -> Floats:
        column = Column("", times.astype("datetime64[s]"), UTC)
        return np.asarray(column_format.to_seconds(column)[0] - times)

    start, stop = np.array(TIMEZONE_RANGE, "datetime64[s]")
    grid = np.arange(start, stop, TRANSITION_SEARCH_STEP).astype(np.int64)
    offsets = compute_offsets(grid)
    transition_indices = np.flatnonzero(np.diff(offsets))
    lower_values, upper_values = grid[transition_indices], grid[transition_indices + 1]
    while (upper_values - lower_values > 1).any():
        midpoints = (lower_values + upper_values) // 2
        is_before = compute_offsets(midpoints) == offsets[transition_indices]
        lower_values, upper_values = (
            np.where(is_before, midpoints, lower_values),
            np.where(is_before, upper_values, midpoints),
        )
    return upper_values, offsets[np.append(0, transition_indices + 1)]


def _make_search_tree(times: Ints, offsets: Floats) -> Node:
    """Return a balanced tree that gives ``offsets[i + 1]`` from ``times[i]`` on."""
    if not len(times):
        return float(offsets[0])
    middle_index = len(times) // 2
    left_subtree = _make_search_tree(times[:middle_index], offsets[: middle_index + 1])
    right_subtree = _make_search_tree(times[middle_index + 1 :], offsets[middle_index + 1 :])
    return Split(0, left_subtree, right_subtree, math.nextafter(times[middle_index], -math.inf))

"""Parse and format durations in the unit of a table's times."""

import math
from datetime import timedelta
from numbers import Real

import numpy as np
import pandas as pd

from imbauto.data.parsing.durations import SECONDS_PER_UNIT, parse_duration
from imbauto.data.parsing.numbers import POINT, read_number
from imbauto.errors import ImbAutoError

_UNITS = (("year", 365 * 86_400), ("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def read_duration(value: object, parameter: str, *, has_dates: bool) -> float:
    """Return a duration in seconds if the times are dates, and otherwise in their own unit."""
    duration, has_unit = _parse_duration(value)
    if not 0 <= duration < math.inf or (duration and has_unit != has_dates):
        requirement = (
            "a duration >= 0 such as '7d' or '12h', since the times are dates"
            if has_dates
            else "a number >= 0 in the unit of the times, since they are numbers"
        )
        raise ImbAutoError(f"{parameter} must be {requirement}; got {value!r}.")
    return duration


def format_duration(duration: float, *, has_dates: bool, qualifier: str = "") -> str:
    """Return text such as "7 days", with `qualifier` before the unit."""
    name, unit_length = "time unit", 1
    if has_dates:
        name, unit_length = next((unit for unit in _UNITS if duration >= unit[1]), _UNITS[-1])
    count_text = f"{float(f'{duration / unit_length:.3g}'):,.12g}"
    return " ".join(filter(None, [count_text, qualifier, name + "s" * (count_text != "1")]))


def _parse_duration(value: object) -> tuple[float, bool]:
    """Return the amount, or NaN if it is invalid, and whether it had a unit."""
    if isinstance(value, timedelta | np.timedelta64):
        return float(pd.Timedelta(value).total_seconds()), True
    if isinstance(value, Real) and not isinstance(value, bool):
        return float(value), False
    if not isinstance(value, str):
        return math.nan, False
    amount, unit = read_number(value.lower(), POINT) or (math.nan, "?")
    if not unit:
        return amount, False
    if unit in SECONDS_PER_UNIT:
        return amount * SECONDS_PER_UNIT[unit], True
    seconds = parse_duration(value)
    return math.nan if seconds is None else seconds, True

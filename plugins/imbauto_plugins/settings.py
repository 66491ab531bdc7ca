"""Validate the hyperparameters in a candidate name, and build plugin specs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from imbauto import Choice, ImbAutoError, Range, Requirements

ANY_COLUMNS = Requirements(accepts_nan=True, accepts_categories=True)
MONOTONE = Requirements(supports_monotone_constraints=True)
MONOTONE_ANY_COLUMNS = replace(ANY_COLUMNS, supports_monotone_constraints=True)


def validate_integer(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """Return `value` if it is an integer from `low` to `high`."""
    if not isinstance(value, int) or not low <= value <= high:
        raise ImbAutoError(f"{name} must be an integer {_format_range(low, high)}; got {value!r}.")
    return value


def validate_number(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """Return `value` if it is a number from `low` to `high`."""
    if not isinstance(value, int | float) or not low <= value <= high:
        raise ImbAutoError(f"{name} must be a number {_format_range(low, high)}; got {value!r}.")
    return float(value)


def _format_range(minimum: float, maximum: float) -> str:
    return f"from {minimum:g} to {maximum:g}" if maximum < math.inf else f"of at least {minimum:g}"


def make_spec[S](
    spec_class: Callable[..., S],
    factory: Callable[..., Any],
    summary: str,
    space: Mapping[str, Range | Choice] | None = None,
    requirements: Requirements | None = None,
    **fields: Any,
) -> S:
    """Return a spec of `spec_class`, named after its factory unless `fields` has a name."""
    return spec_class(
        name=fields.pop("name", None) or factory.__name__.removeprefix("make_"),
        summary=summary,
        factory=factory,
        space=space or {},
        requirements=requirements or Requirements(),
        **fields,
    )


def validate_rate(rate: Any) -> float:
    """Return `rate` if it is from 0 to 2. A rate of 1 equalises the class sizes."""
    return validate_number("rate", rate, 0, 2)

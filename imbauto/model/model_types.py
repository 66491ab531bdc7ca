"""Validate `model_type` and the parameters of a scorecard."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from imbauto.errors import ImbAutoError

BLEND, COMPACT, ADDITIVE, SCORECARD = "blend", "compact", "additive", "scorecard"
# The fraction of the time budget that each type leaves for the search, before distillation.
SEARCH_FRACTIONS = {BLEND: 1.0, COMPACT: 0.6, ADDITIVE: 0.8, SCORECARD: 0.8}
MAX_SCORECARD_COLUMNS = 12


@dataclass(frozen=True)
class ScorecardConfig:
    """The validated scorecard parameters of `ImbAutoClassifier`."""

    base_score: int
    points_to_double_odds: float
    max_columns: int
    min_bin_fraction: float

    @property
    def points_per_logit(self) -> float:
        return self.points_to_double_odds / math.log(2)


def check_model_type(model_type: Any) -> str:
    if not (isinstance(model_type, str) and model_type in SEARCH_FRACTIONS):
        names = ", ".join(SEARCH_FRACTIONS)
        raise ImbAutoError(f"model_type must be one of {names}; got {model_type!r}.")
    return model_type


def read_scorecard_config(parameters: Mapping[str, Any]) -> ScorecardConfig:
    """Validate the scorecard entries of `parameters`, and return them as a config."""
    limits = {
        "base_score": (Integral, -100_000, 100_000),
        "points_to_double_odds": (Real, 1, 10_000),
        "max_columns": (Integral, 1, MAX_SCORECARD_COLUMNS),
        "min_bin_fraction": (Real, 0, 0.5),
    }
    values: dict[str, Any] = {}
    for name, (number_type, minimum, maximum) in limits.items():
        value = parameters[name]
        is_number = isinstance(parameters[name], number_type)
        if not (is_number and minimum <= value <= maximum):
            type_description = "an integer" if number_type is Integral else "a number"
            raise ImbAutoError(
                f"{name} must be {type_description} from {minimum} to {maximum}; got {value!r}."
            )
        values[name] = int(value) if number_type is Integral else float(value)
    return ScorecardConfig(**values)

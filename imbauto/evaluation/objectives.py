"""The objectives that a decision rule can optimise or satisfy."""

import math
from dataclasses import dataclass
from numbers import Real

from imbauto.errors import ImbAutoError

SCORE_METRICS = ("average_precision", "roc_auc", "log_loss")
DECISION_METRICS = ("gmean", "balanced_accuracy", "f1", "mcc")
# Objectives in `SCORE_METRICS` need no threshold, so they use gmean's rule.
OBJECTIVE_NAMES = DECISION_METRICS + SCORE_METRICS


@dataclass(frozen=True)
class Cost:
    """Minimise the expected misclassification cost.

    Parameters
    ----------
    miss : float or str
        The cost of a false negative, or the name of the column with each row's cost.
    false_alarm : float
        The cost of a false positive.
    """

    miss: float | str
    false_alarm: float = 1.0

    def __post_init__(self) -> None:
        costs = [self.false_alarm] if isinstance(self.miss, str) else [self.false_alarm, self.miss]
        if not all(isinstance(cost, Real) and 0 < float(cost) < math.inf for cost in costs):
            raise ImbAutoError(f"miss and false_alarm must be finite numbers > 0; got {self}.")


@dataclass(frozen=True)
class _FractionObjective:
    share: float

    def __post_init__(self) -> None:
        if not (isinstance(self.share, Real) and 0 < float(self.share) <= 1):
            raise ImbAutoError(
                f"share of {type(self).__name__} must be a number in (0, 1]; got {self.share!r}."
            )

    def __str__(self) -> str:
        return f"{type(self).__name__}({self.share:g})"


class MinRecall(_FractionObjective):
    """Minimise false positives, subject to a recall of at least `share`."""


class MinPrecision(_FractionObjective):
    """Maximise recall, subject to a precision of at least `share`."""


class MaxFlagged(_FractionObjective):
    """Flag the rows with the highest probabilities, up to the fraction `share` of all rows."""


class Threshold(_FractionObjective):
    """Flag each row whose probability of the positive class is at least `share`."""


type Objective = str | Cost | MinRecall | MinPrecision | MaxFlagged | Threshold


def check_objective(objective: object) -> Objective:
    if isinstance(objective, Cost | MinRecall | MinPrecision | MaxFlagged | Threshold):
        return objective
    if isinstance(objective, str) and objective in OBJECTIVE_NAMES:
        return objective
    raise ImbAutoError(
        f"objective must be one of {', '.join(OBJECTIVE_NAMES)}, or a Cost, MinRecall, "
        f"MinPrecision, MaxFlagged or Threshold; got {objective!r}."
    )


def get_ranking_metric(objective: Objective) -> str:
    """Return the metric by which candidates are ranked for `objective`."""
    if isinstance(objective, str):
        return objective
    if isinstance(objective, MinRecall):
        return "roc_auc"
    return "log_loss" if isinstance(objective, Cost | Threshold) else "average_precision"

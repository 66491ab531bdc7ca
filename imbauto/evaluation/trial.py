"""The records of a trial: its per-fold results, its leaderboard row and its blend member."""

from dataclasses import dataclass, field
from typing import Any

from imbauto.arrays import Floats, Ints
from imbauto.evaluation.calibration import average_margins
from imbauto.inference.predictor import predict_class_probabilities


@dataclass(frozen=True, eq=False)
class FoldResult:
    """One estimator's predictions for its fold's test rows.

    Attributes
    ----------
    predicted : ndarray of shape (rows,)
        Class indices from the estimator's `predict`.
    estimator : bytes, optional
        Pickled, since only the blend's members are ever unpickled.
    """

    probabilities: Floats
    predicted: Ints
    estimator: bytes | None
    seconds: float


type FoldResults = tuple[FoldResult, ...]


@dataclass(frozen=True)
class Trial:
    """One row of the leaderboard.

    Attributes
    ----------
    number : int
        The index in the order in which trials started.
    name : str
        The candidate's name, from which `make_pipeline` rebuilds the pipeline.
    status : {"done", "skipped", "failed", "stopped"}
        Skipped: not applicable to the table. Stopped: timed out. `reason` has the details.
    seconds : float
        The total over its folds.
    metrics : dict
        Out-of-fold, after calibration and with a tuned rule; with the prefix ``own_``, without
        either. Empty unless it is done.
    weight : float
        Its weight in the blend.
    """

    number: int
    name: str
    treatment: str
    learner: str
    status: str
    reason: str
    seconds: float
    metrics: dict[str, float] = field(default_factory=dict)
    weight: float = 0.0


@dataclass(frozen=True, eq=False)
class Member:
    """A finished trial's estimators and out-of-fold margins, as an input of the blend.

    Attributes
    ----------
    weight : float
        Its weight in the blend; 0 until it is selected.
    estimators : tuple
        One per retained fold; their margins are averaged. Pickled until it is selected.
    validation_margins : ndarray of shape (validated rows, classes - 1)
        Kept so that a fit can be continued without repeating this trial.
    """

    name: str
    weight: float
    estimators: tuple[Any, ...]
    validation_margins: Floats

    def predict_margins(self, X: Floats) -> Floats:
        class_count = self.validation_margins.shape[1] + 1
        return average_margins(
            predict_class_probabilities(estimator, X, class_count) for estimator in self.estimators
        )

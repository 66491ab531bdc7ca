"""Decide when further trials are not expected to improve the blend."""

import numpy as np

from imbauto.arrays import Floats
from imbauto.evaluation.calibration import (
    compute_log_loss,
    compute_row_losses,
    fit_calibration,
    fit_platt_scaling,
)
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.notices import Notice

# The most promising trials run first, so the mean gain of this many bounds any remaining one's.
WINDOW_SIZE = 4
# Small gains add up over trials, so each is compared with this fraction of the standard error.
NOISE_FRACTION = 0.05


class EarlyStopping:
    """Track the log loss of a running blend, to which each trial is added as it finishes.

    Only scores are used, never durations, so the decision is reproducible.
    """

    def __init__(self, targets: OutOfFoldTargets, min_trial_count: int) -> None:
        self._targets, self._min_trial_count = targets, min_trial_count
        self._margins: Floats | None = None
        self._losses: list[float] = []

    def record_margins(self, margins: Floats, is_included: bool) -> None:
        """Add a trial's out-of-fold `margins` to the running blend.

        A trial from `include` says nothing about the recommendations, so it does not count.
        """
        self._min_trial_count += is_included
        trial_margins = fit_platt_scaling(margins, self._targets).apply(margins[None])
        if self._margins is not None:
            pair = np.stack([self._margins, trial_margins])
            calibration = fit_calibration(pair, self._targets, np.array([1.0, 0.0]), np.eye(2))
            trial_margins = calibration.apply(pair)
        self._margins = trial_margins
        self._losses.append(compute_log_loss(trial_margins, self._targets))

    def make_notice(self) -> Notice | None:
        """Return the reason to stop, or None to continue."""
        if self._margins is None or len(self._losses) < self._min_trial_count:
            return None
        recent_gain = (self._losses[-1 - WINDOW_SIZE] - self._losses[-1]) / WINDOW_SIZE
        expected_gain = max(recent_gain, 0)
        standard_error = _compute_standard_error(self._margins, self._targets)
        if expected_gain > NOISE_FRACTION * standard_error:
            return None
        return Notice(
            "early_stopping",
            f"The search stopped early: another trial was expected to lower the log loss by "
            f"{expected_gain:.1g}, against a standard error of {standard_error:.1g}.",
        )


def _compute_standard_error(margins: Floats, targets: OutOfFoldTargets) -> float:
    """Return the standard error of the weighted mean log loss."""
    losses = compute_row_losses(margins, targets.y)
    weights = targets.weights / targets.weights.sum()
    return float(np.linalg.norm(weights * (losses - weights @ losses)))

"""Metric estimates with 95% bootstrap confidence intervals."""

__lazy_modules__ = ["scipy.special"]

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv, stdtrit

from imbauto.arrays import Floats, Ints
from imbauto.evaluation.metrics import (
    compute_confusion_matrices,
    compute_score_metrics,
    score_decisions,
)
from imbauto.evaluation.weighted_sums import WeightedSums

RESAMPLE_COUNT = 300
# With fewer groups of the rarest class, the bootstrap underestimates a score's variance.
MIN_RESAMPLED_GROUPS = 5
# A difference rests on the few rows where two models disagree, so resampling understates its error.
DIFFERENCE_ERROR_FACTOR = 1.06


@dataclass(frozen=True)
class Estimate:
    """A metric's value on new data and its 95% confidence interval; NaN if undefined."""

    value: float
    low: float
    high: float

    @classmethod
    def from_resamples(cls, value: float, resampled_values: Floats, t_score: float) -> Self:
        """Return the paired difference `value`, with a symmetric interval."""
        margin = DIFFERENCE_ERROR_FACTOR * t_score * float(np.std(resampled_values))
        return cls(value, value - margin, value + margin)

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "not defined"
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def bootstrap_statistic(
    statistic: Callable[[Ints], Floats], sample_size: int, resample_count: int = 2000
) -> Estimate:
    """Return `statistic` of a sample, with its 95% percentile bootstrap interval.

    `statistic` maps indices of shape (resamples, `sample_size`) to one value per resample.
    """
    indices = np.random.default_rng(0).integers(sample_size, size=(resample_count, sample_size))
    # Interpolating would turn an infinite ratio into NaN.
    lower_bound, upper_bound = np.quantile(statistic(indices), [0.025, 0.975], method="nearest")
    return Estimate(
        float(statistic(np.arange(sample_size)[None])[0]), float(lower_bound), float(upper_bound)
    )


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's predictions for rows outside its training set, with their true labels.

    Attributes
    ----------
    y, predicted : ndarray of shape (rows,)
        Class indices. Without `predicted`, only the threshold-free metrics are computed.
    probabilities : ndarray of shape (rows, classes)
    groups : ndarray of shape (rows,), optional
        Rows of one group are not independent, and widen the intervals.
    costs : ndarray of shape (rows,), optional
        The cost of each row's prediction.
    """

    y: Ints
    predicted: Ints | None
    probabilities: Floats
    positive: int
    weights: Floats
    groups: Ints | None = None
    costs: Floats | None = None

    @property
    def prevalence(self) -> float:
        return float(np.average(self.y == self.positive, weights=self.weights))

    @property
    def class_count(self) -> int:
        return int(self.probabilities.shape[1])

    def compute_confusion_matrix(self) -> tuple[tuple[float, ...], ...]:
        """Return the matrix of true (rows) by predicted classes; empty without `predicted`."""
        if self.predicted is None:
            return ()
        sums = WeightedSums(self.weights)
        matrix = compute_confusion_matrices(self.y, self.predicted, self.class_count, sums)[0]
        return tuple(map(tuple, matrix.tolist()))

    def compute_metrics(self) -> dict[str, float]:
        metrics = self._score_resamples(WeightedSums(self.weights))
        return {name: float(values[0]) for name, values in metrics.items()}

    def compute_estimates(self, seed: int = 0, error_factor: float = 1.0) -> dict[str, Estimate]:
        """Return each metric with a bootstrap interval.

        `error_factor` multiplies the standard errors, for variance that resampling rows misses.
        """
        sums, t_score, minority_count = self.plan_bootstrap(seed)
        resampled_scores, t_score = self._score_resamples(sums), error_factor * t_score
        has_groups = self.groups is not None and np.ptp(self.groups) > 0
        has_few_groups = has_groups and minority_count < MIN_RESAMPLED_GROUPS
        max_sample_size = 2 * minority_count if has_few_groups else np.inf
        sample_sizes = self._get_sample_sizes(minority_count)
        estimates = {}
        for name, value in self.compute_metrics().items():
            sample_size = sample_sizes.get(name, minority_count)
            estimates[name] = _make_estimate(
                name, value, resampled_scores[name], t_score, sample_size, max_sample_size
            )
        return estimates

    def compute_differences(self, baseline: Self, error_factor: float = 1.0) -> dict[str, Estimate]:
        """Return each metric minus that of `baseline` on the same rows, by a paired bootstrap."""
        sums, t_score, _ = self.plan_bootstrap()
        resampled_scores = self._score_resamples(sums)
        baseline_scores = baseline._score_resamples(sums)
        metrics = self.compute_metrics()
        return {
            name: Estimate.from_resamples(
                metrics[name] - value,
                resampled_scores[name] - baseline_scores[name],
                error_factor * t_score,
            )
            for name, value in baseline.compute_metrics().items()
        }

    def plan_bootstrap(self, seed: int = 0) -> tuple[WeightedSums, float, int]:
        """Return the resamples, the 95% t-score, and the rarest class's row or group count."""
        unit_count = 0 if self.groups is None else len(np.unique(self.groups))
        # One group cannot be resampled, so its interval is for new rows of that group.
        groups = self.groups if unit_count > 1 else None
        unit_count = len(self.y) + 1 if groups is None else unit_count
        # The rarest class, or few groups, limit how well the standard errors themselves are known.
        # The rows of one class within one group count once, since they are not independent.
        labels = self.y if groups is None else np.unique(np.c_[self.y, groups], axis=0)[:, 0]
        minority_count = int(np.unique(labels, return_counts=True)[1].min())
        degrees_of_freedom = min(max(minority_count - 1, 4), unit_count - 1)
        t_score = stdtrit(degrees_of_freedom, 0.975) * np.sqrt((unit_count + 1) / (unit_count - 1))
        sums = WeightedSums.bootstrap(self.weights, groups, RESAMPLE_COUNT, seed)
        return sums, float(t_score), minority_count

    def _score_resamples(self, sums: WeightedSums) -> dict[str, Floats]:
        metrics = compute_score_metrics(self.y, self.probabilities, self.positive, sums)
        if self.predicted is not None:
            class_count = self.class_count
            metrics |= score_decisions(self.y, self.predicted, class_count, self.positive, sums)
        if self.costs is not None:
            metrics["cost"] = sums.mean(self.costs)
        return metrics

    def _get_sample_sizes(self, minority_count: int) -> dict[str, int]:
        """Return the sample size of each metric that is a proportion."""
        is_positive = self.y == self.positive
        is_flagged = np.asarray(self.predicted == self.positive)
        return {
            "recall": is_positive.sum(),
            "specificity": (~is_positive).sum(),
            "precision": is_flagged.sum(),
            "negative_predictive_value": (~is_flagged).sum(),
            "flagged": len(self.y),
            "roc_auc": 2 * minority_count,
        }


def _make_estimate(
    name: str,
    value: float,
    resampled_values: Floats,
    t_score: float,
    sample_size: int,
    max_sample_size: float,
) -> Estimate:
    if np.isnan(value):
        return Estimate(value, value, value)
    margin = t_score * float(np.nanstd(resampled_values))
    if name in ("log_loss", "cost"):
        factor = np.exp(margin / value) if value > 0 else 1.0
        return Estimate(value, float(value / factor), float(value * factor))
    if name == "mcc":
        rescaled_interval = _compute_wilson_interval(
            (value + 1) / 2, margin / 2, sample_size, max_sample_size
        )
        return Estimate(value, 2 * rescaled_interval.low - 1, 2 * rescaled_interval.high - 1)
    return _compute_wilson_interval(value, margin, sample_size, max_sample_size)


def _compute_wilson_interval(
    value: float, margin: float, sample_size: int, max_sample_size: float
) -> Estimate:
    """Return Wilson's interval for `value`, at the sample size that `margin` implies.

    That sample size is capped at `max_sample_size`.
    """
    if not 1e-9 < value < 1 - 1e-9:
        # A perfect score has no bootstrap variance, so use Jeffreys' bound for zero events.
        bound = float(betaincinv(0.5, min(sample_size, max_sample_size) + 0.5, 0.975))
        return Estimate(value, 0.0, bound) if value < 0.5 else Estimate(value, 1 - bound, 1.0)
    margin = max(margin, 1.96 * float(np.sqrt(value * (1 - value) / max_sample_size)))
    ratio = margin**2 / (value * (1 - value))
    centre = (value + ratio / 2) / (1 + ratio)
    radius = np.sqrt(margin**2 + ratio**2 / 4) / (1 + ratio)
    return Estimate(value, float(min(centre - radius, value)), float(max(centre + radius, value)))

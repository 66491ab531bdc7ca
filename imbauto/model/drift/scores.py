"""The expected score distribution of a model, from its out-of-fold probabilities."""

__lazy_modules__ = ["scipy.special"]

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from imbauto.arrays import Floats
from imbauto.evaluation.targets import compute_effective_sample_size
from imbauto.model.drift.statistics import MIN_LOG_LIKELIHOOD_RATIO, are_significantly_different
from imbauto.model.fitted_model import FittedModel

# The minimum effect that counts as drift, in standard deviations of the log-odds.
MIN_EFFECT = 0.25
# Without these limits, a weak model would react to any change and a very strong one to none.
MIN_SCALE, MAX_SCALE = 0.5, 3.0
# The average of the folds' estimators flags a somewhat different fraction than each one alone.
MIN_FLAGGED_RATIO = 2.0
DECILES = np.linspace(0.1, 0.9, 9)


def to_log_odds(probabilities: Floats) -> Floats:
    return np.asarray(logit(probabilities.clip(1e-12, 1 - 1e-12)))


@dataclass(frozen=True, eq=False)
class ExpectedScores:
    """The distribution of the positive class's log-odds.

    Attributes
    ----------
    edges, fractions : ndarray
        The deciles, and the fraction of rows in each bin between them.
    scales : ndarray of shape (classes,)
        The unit of an effect on each class's log-odds.
    """

    edges: Floats
    fractions: Floats
    mean_probability: float
    mean_log_odds: float
    std: float
    scales: Floats
    flagged_fraction: float
    sample_size: float

    @classmethod
    def from_model(cls, model: FittedModel) -> Self:
        decision, validation = model.decision, model.validation
        targets, positive = validation.targets, decision.rule.positive
        # A batch has no sample weights, so only those from subsampling apply.
        weights = targets.weights if targets.sampling_weights is None else targets.sampling_weights
        weights = weights * np.where(targets.is_positive, decision.odds_factor, 1.0)
        weights = weights / weights.sum()
        probabilities = decision.adjust(validation.probabilities)
        log_odds = to_log_odds(probabilities)
        means = weights @ log_odds
        stds = np.sqrt(weights @ (log_odds - means) ** 2)
        scores = log_odds[:, positive]
        edges = np.quantile(scores, DECILES, weights=weights, method="inverted_cdf")
        estimate = model.report.scores.get("flagged")
        flagged_fraction = np.nan if estimate is None else estimate.value
        if targets.sampling_weights is not None and decision.amount_column is None:
            flagged_fraction = weights @ (decision.rule.apply(probabilities) == positive)
        return cls(
            edges,
            np.bincount(edges.searchsorted(scores), weights, len(edges) + 1).astype(float),
            float(weights @ probabilities[:, positive]),
            float(means[positive]),
            float(stds[positive]),
            stds.clip(MIN_SCALE, MAX_SCALE),
            float(flagged_fraction),
            compute_effective_sample_size(weights),
        )

    def is_mean_shifted(self, mean_log_odds: float, sample_size: float, tolerance: float) -> bool:
        """Test whether `mean_log_odds` differs significantly, and by more than `tolerance`."""
        variance = self.std**2 * (1 / sample_size + 1 / self.sample_size)
        min_shift = max(tolerance, np.sqrt(2 * MIN_LOG_LIKELIHOOD_RATIO * variance))
        return bool(abs(mean_log_odds - self.mean_log_odds) > min_shift)

    def is_flagged_changed(self, flagged_fraction: float, sample_size: float) -> bool:
        """Test whether `flagged_fraction` differs significantly, and by `MIN_FLAGGED_RATIO`."""
        min_fraction, max_fraction = sorted([flagged_fraction, self.flagged_fraction])
        return max_fraction > MIN_FLAGGED_RATIO * min_fraction and bool(
            are_significantly_different(
                flagged_fraction, sample_size, self.flagged_fraction, self.sample_size
            )
        )

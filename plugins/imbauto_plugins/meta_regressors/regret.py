"""A meta-regressor that models candidates' regrets separately from the best score."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve
from sklearn.base import BaseEstimator, RegressorMixin

from imbauto.arrays import Floats

KERNEL_PRECISION = 0.3
# The rate at which a candidate's weight in meta-feature relevance decays with its mean regret.
WEIGHT_DECAY = 2.0
# The regret kernel is the sum of one kernel on all meta-features and a wider one that is narrow
# only in the landmarkers' relative scores.
BASELINE_FRACTION, BASELINE_SCALE, LANDMARKER_SCALE = 0.5, 0.25, 0.5

# Each kernel's weight, and its precision (inverse squared length scale) per column.
type Kernels = list[tuple[float, Floats]]


class RegretProcess(RegressorMixin, BaseEstimator):
    """Predict the best score with one Gaussian process, and each candidate's regret with another.

    The second learns the regrets' square roots, which emphasises small differences between good
    candidates over large regrets of poor ones.

    Parameters
    ----------
    names : tuple of str
        The meta-feature names, which identify the landmarkers' relative scores.
    """

    def __init__(self, names: tuple[str, ...] = ()) -> None:
        self.names = names

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        weights = np.ones(len(X)) if sample_weight is None else sample_weight
        best_scores = y.max(axis=1, keepdims=True)
        best_precision = _compute_precision(_compute_relevance(X, best_scores, weights) ** 4)
        self.best_ = GaussianProcess.fit(
            X, best_scores, weights, [(1.0, best_precision)], noise=0.03
        )

        regret_roots = np.sqrt(best_scores - y)
        mean_regret_roots = np.average(regret_roots, axis=0, weights=weights)
        candidate_weights = np.exp(
            -WEIGHT_DECAY
            * (mean_regret_roots - mean_regret_roots.min())
            / (mean_regret_roots.std() + 1e-9)
        )
        # An effect common to all candidates does not change their ranking.
        relative_scores = (
            regret_roots - np.average(regret_roots, axis=1, weights=candidate_weights)[:, None]
        ) * np.sqrt(candidate_weights)
        relevance = _compute_relevance(X, relative_scores, weights)
        is_landmarker = [
            name.startswith("probing.") and name.endswith("_lead") for name in self.names
        ] or False
        baseline_precision = _compute_precision(relevance)
        landmarker_precision = (
            BASELINE_SCALE * baseline_precision
            + LANDMARKER_SCALE * _compute_precision(relevance * is_landmarker)
        )
        self.roots_ = GaussianProcess.fit(
            X,
            regret_roots,
            weights,
            [(BASELINE_FRACTION, baseline_precision), (1.0, landmarker_precision)],
            1.0,
        )
        return self

    def predict(self, X: Floats) -> Floats:
        regret_roots = self.roots_.predict(X)
        return np.asarray(self.best_.predict(X) - regret_roots * np.abs(regret_roots))


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """The posterior mean under a sum of Gaussian kernels."""

    kernels: Kernels
    X_train: Floats
    mean: Floats
    coefficients: Floats

    @classmethod
    def fit(cls, X: Floats, y: Floats, weights: Floats, kernels: Kernels, noise: float) -> Self:
        mean = np.average(y, axis=0, weights=weights)
        covariance = _compute_covariance(X, X, kernels) + np.diag(noise / weights)
        return cls(kernels, X, mean, solve(covariance, y - mean, assume_a="pos"))

    def predict(self, X: Floats) -> Floats:
        return np.asarray(
            _compute_covariance(X, self.X_train, self.kernels) @ self.coefficients + self.mean
        )


def _compute_precision(relevance: Floats) -> Floats:
    return np.asarray(KERNEL_PRECISION * relevance / max(float(relevance.sum()), 1e-300))


def _compute_relevance(X: Floats, y: Floats, weights: Floats) -> Floats:
    """Return each column's squared covariance with the targets, summed over the targets."""
    centred_scores = (y - np.average(y, axis=0, weights=weights)) * (weights / weights.sum())[
        :, None
    ]
    return np.asarray(np.square(X.T @ centred_scores).sum(axis=1))


def _compute_covariance(X_left: Floats, X_right: Floats, kernels: Kernels) -> Floats:
    covariance = np.zeros((len(X_left), len(X_right)))
    for weight, precision in kernels:
        exponents = (
            (2 * precision * X_left) @ X_right.T
            - (X_left**2 @ precision)[:, None]
            - X_right**2 @ precision
        )
        covariance += weight * np.exp(exponents)
    return covariance

"""Landmarkers: small versions of the strongest model families, scored on held-out rows.

Their relative scores predict the best candidate better than any other meta-feature.
"""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit
from scipy.stats import rankdata

from imbauto.arrays import Floats, Ints, Mask
from imbauto.inference.columns import soft_clip
from imbauto.profiling import Geometry
from imbauto_plugins.base import Classifier
from imbauto_plugins.learners.bases import KernelFeatures, PiecewiseLinearEncoder
from imbauto_plugins.learners.focused.boosting import FocusedTrees
from imbauto_plugins.learners.forests import Forest
from imbauto_plugins.measures.landmarking import (
    assign_folds,
    compute_auc,
    cross_validate_scores,
    score_naive_bayes,
)
from imbauto_plugins.measures.sample import MetaFeatureSample, get_sample

TREES_PER_FOLD = 12
LANDMARK_COUNT = 150
MAX_SPLINE_FEATURES = 240
NEIGHBOUR_COUNT = 15
NEWTON_STEPS = 8
BOOSTING_HYPERPARAMETERS: dict[str, Any] = {
    "n_estimators": 40,
    "learning_rate": 0.15,
    "num_leaves": 6,
    "min_child_samples": 5,
    "max_bin": 63,
    "reg_lambda": 1.0,
    "colsample_bytree": 0.7,
    "subsample": 0.8,
    "focus": 4.0,
}


def compute_features(geometry: Geometry) -> dict[str, float]:
    sample = get_sample(geometry)
    X, y = sample.table, sample.is_positive.astype(np.intp)
    knot_count = min(6, max(2, MAX_SPLINE_FEATURES // X.shape[1]))
    scores = {
        "linear": _predict_loo_ridge(soft_clip(X), y, 10.0),
        "additive": _predict_loo_ridge(
            PiecewiseLinearEncoder(knot_count).fit_transform(X, y), y, 5.0
        ),
        "smooth": _predict_loo_ridge(
            KernelFeatures(0.3, LANDMARK_COUNT).fit_transform(X, y), y, 0.3
        ),
        "sharp": _predict_loo_ridge(
            KernelFeatures(1.5, LANDMARK_COUNT).fit_transform(X, y), y, 0.3
        ),
        "forest": _predict_held_out(sample, Forest(False, TREES_PER_FOLD, 0.4, 2)),
        "extra_trees": _predict_held_out(sample, Forest(True, TREES_PER_FOLD, None, 2)),
        "boosting": _predict_held_out(
            sample, FocusedTrees((0,) * X.shape[1], **BOOSTING_HYPERPARAMETERS)
        ),
        "neighbours": _predict_neighbours(soft_clip(X), y),
        "bayes": cross_validate_scores(score_naive_bayes, sample, assign_folds(sample)),
        "logistic": _predict_loo_logistic(soft_clip(X), y, 0.3),
        "shrunk": _predict_loo_logistic(soft_clip(X), y, 50.0),
    }
    features = {}
    for metric, values in {
        "auc": np.array(
            [compute_auc(predictions, sample.is_positive) for predictions in scores.values()]
        ),
        "precision": np.array(
            [_compute_average_precision(predictions, sample) for predictions in scores.values()]
        ),
        "balance": np.array(
            [
                _compute_best_gmean(predictions, sample.is_positive)
                for predictions in scores.values()
            ]
        ),
    }.items():
        features[f"best_{metric}"] = values.max()
        # The square root emphasises differences near the best score over those far from it.
        regrets = np.sqrt(values.max() - values)
        relative_scores = zip(scores, regrets.mean() - regrets, strict=True)
        features |= {
            f"{name}_{metric}_lead": relative_score for name, relative_score in relative_scores
        }
    return features


def _predict_loo_ridge(X: Floats, y: Ints, penalty: float) -> Floats:
    """Return leave-one-out ridge regression predictions, computed from a single fit."""
    X, targets = X - X.mean(axis=0, dtype=np.float64), y - y.mean()
    cholesky_factor = np.linalg.cholesky(X.T @ X + penalty * np.eye(X.shape[1]))
    whitened_rows = solve_triangular(cholesky_factor, X.T, lower=True)
    leverages = np.square(whitened_rows).sum(axis=0)
    return np.asarray(
        (whitened_rows @ targets @ whitened_rows - leverages * targets) / (1 - leverages)
    )


def _predict_loo_logistic(X: Floats, y: Ints, penalty: float) -> Floats:
    """Return approximate leave-one-out logits of a ridge logistic fit (Pregibon 1981)."""
    # A large constant column is an intercept that is almost unpenalised.
    X = np.column_stack([X, np.full(len(y), 10.0)])
    slopes, ridge = np.zeros(X.shape[1]), penalty * np.eye(X.shape[1])
    for _ in range(NEWTON_STEPS):
        probabilities = expit(X @ slopes)
        errors, curvatures = y - probabilities, probabilities * (1 - probabilities)
        inverse_hessian = np.linalg.inv((X.T * curvatures) @ X + ridge)
        slopes += inverse_hessian @ (errors @ X - penalty * slopes)
    leverages = ((X @ inverse_hessian) * X).sum(axis=1)
    return np.asarray(X @ slopes - leverages * errors / (1 - leverages * curvatures).clip(1e-3))


def _predict_neighbours(X: Floats, y: Ints) -> Floats:
    """Predict each row by a distance-weighted vote of its nearest neighbours."""
    neighbour_count = min(NEIGHBOUR_COUNT, len(y) - 1)
    distances = (X**2).sum(axis=1) - 2 * X @ X.T
    np.fill_diagonal(distances, 1e6)
    # Ties go to the earlier row, regardless of floating-point error.
    keys = (distances * 1e6).round().astype(np.int64) * len(y) + np.arange(len(y))
    nearest_indices = np.sort(
        np.partition(keys, neighbour_count - 1, axis=1)[:, :neighbour_count], axis=1
    ) % len(y)
    return np.asarray(y[nearest_indices] @ (1 / np.arange(2, neighbour_count + 2)))


def _predict_held_out(sample: MetaFeatureSample, learner: Classifier) -> Floats:
    def fit_and_predict(sample: MetaFeatureSample, is_train: Mask) -> Floats:
        learner.fit(sample.table[is_train], sample.is_positive[is_train])
        return learner.predict_proba(sample.table)[:, -1]

    return cross_validate_scores(fit_and_predict, sample, assign_folds(sample))


def _compute_average_precision(scores: Floats, sample: MetaFeatureSample) -> float:
    """Compute average precision at the full table's class ratio."""
    ranks = _rank_scores(scores)
    positive_weights = np.bincount(ranks, sample.weights * sample.is_positive)
    return float(
        positive_weights
        @ (positive_weights.cumsum() / np.bincount(ranks, sample.weights).cumsum())
        / positive_weights.sum()
    )


def _compute_best_gmean(scores: Floats, is_positive: Mask) -> float:
    """Return the maximum gmean of `scores` over all thresholds."""
    ranks = _rank_scores(scores)
    true_positive_rate, false_positive_rate = (
        np.bincount(ranks, class_mask).cumsum() / class_mask.sum()
        for class_mask in (is_positive, ~is_positive)
    )
    return float(np.sqrt((true_positive_rate * (1 - false_positive_rate)).max().clip(0)))


def _rank_scores(scores: Floats) -> Ints:
    """Return the dense ranks of `scores`, in descending order."""
    return np.asarray(rankdata(-scores.round(9), "dense"), np.intp) - 1

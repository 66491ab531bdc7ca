"""Landmarking meta-features: the scores of simple learners on the positive class.

Each learner gives log-odds under equal class priors. Its recalls are computed at the table's
class ratio, which measures the effect of the imbalance.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from imbauto.arrays import Floats, Ints, Mask
from imbauto.profiling import Columns, Geometry, Space
from imbauto_plugins.measures.sample import BIN_COUNT, MetaFeatureSample, get_sample

FOLD_COUNT = 5
NEIGHBOUR_COUNT = 7
TOP_COLUMN_COUNT = 3
RIDGE_PENALTY = 0.02


def compute_features(geometry: Geometry) -> dict[str, float]:
    sample = get_sample(geometry)
    is_positive = sample.is_positive
    folds = assign_folds(sample)
    log_ratios = cross_validate_scores(_compute_log_ratios, sample, folds)
    column_order = np.argsort(
        -np.abs(_compute_log_ratios(sample, folds >= 0)).mean(axis=0), kind="stable"
    )
    neighbour_labels = _find_neighbour_labels(
        sample, np.arange(len(sample.columns)), geometry.threads
    )
    top_column_labels = _find_neighbour_labels(
        sample, column_order[:TOP_COLUMN_COUNT], geometry.threads
    )
    scores = {
        "best_column": log_ratios[:, column_order[0]],
        "median_column": log_ratios[:, column_order[len(column_order) // 2]],
        "binned_bayes": log_ratios.sum(axis=1),
        "naive_bayes": cross_validate_scores(score_naive_bayes, sample, folds),
        "discriminant": cross_validate_scores(_score_discriminant, sample, folds),
        "neighbours": _compute_vote_odds(neighbour_labels, is_positive),
        "elite_neighbours": _compute_vote_odds(top_column_labels, is_positive),
    }

    fraction = sample.weights[is_positive].sum()
    features = {}
    for name, odds in scores.items():
        is_predicted_positive = odds + np.log(fraction / (1 - fraction)) > 0
        features[f"{name}_auc"] = compute_auc(odds, is_positive)
        features[f"{name}_minority_recall"] = is_predicted_positive[is_positive].mean()
        features[f"{name}_majority_recall"] = 1 - is_predicted_positive[~is_positive].mean()
    features["nearest_minority_recall"] = neighbour_labels[is_positive, 0].mean()
    features["nearest_majority_recall"] = 1 - neighbour_labels[~is_positive, 0].mean()
    features["sample_enrichment"] = np.log(is_positive.mean() / fraction)
    for name in ("binned_bayes", "neighbours", "best_column"):
        features[f"{name}_over_discriminant"] = (
            features[f"{name}_auc"] - features["discriminant_auc"]
        )
    return features


def compute_auc(scores: Floats, is_positive: Mask) -> float:
    positive_count = is_positive.sum()
    # Rounding keeps floating-point error from breaking ties.
    ranks = rankdata(scores.round(9))
    return float(
        (ranks[is_positive].mean() - (positive_count + 1) / 2) / (len(scores) - positive_count)
    )


def assign_folds(sample: MetaFeatureSample) -> Ints:
    folds = np.empty(len(sample.y), np.intp)
    folds[np.argsort(sample.is_positive, kind="stable")] = np.arange(len(folds)) % FOLD_COUNT
    return folds


def cross_validate_scores(
    learner: Callable[[MetaFeatureSample, Mask], Floats], sample: MetaFeatureSample, folds: Ints
) -> Floats:
    train_masks = [folds != fold for fold in range(FOLD_COUNT)]
    valid_masks = [
        is_train
        for is_train in train_masks
        if 0 < sample.is_positive[is_train].sum() < is_train.sum()
    ]
    if not valid_masks:
        return np.zeros_like(learner(sample, folds >= 0))
    return np.asarray(sum((learner(sample, is_train).T * ~is_train).T for is_train in valid_masks))


def _compute_log_ratios(sample: MetaFeatureSample, is_train: Mask) -> Floats:
    """Return each row's log likelihood ratio under each binned column separately."""
    cells = sample.bins.T + BIN_COUNT * np.arange(len(sample.bins))
    minority_counts, majority_counts = (
        np.bincount(cells[is_train & class_mask].ravel(), minlength=BIN_COUNT * len(sample.bins))
        for class_mask in (sample.is_positive, ~sample.is_positive)
    )
    # Each bin's prior is one minority row, with majority rows in proportion.
    ratio = majority_counts.sum() / minority_counts.sum()
    log_ratios: Floats = np.log((minority_counts + 1) / (majority_counts / ratio + 1))[cells]
    return log_ratios


def score_naive_bayes(sample: MetaFeatureSample, is_train: Mask) -> Floats:
    def compute_log_density(rows: Floats) -> Floats:
        variance = rows.var(axis=0) + RIDGE_PENALTY
        distance = np.square(sample.table - rows.mean(axis=0)) @ (1 / variance)
        density: Floats = -(distance + np.log(variance).sum()) / 2
        return density

    minority_rows = sample.table[is_train & sample.is_positive]
    majority_rows = sample.table[is_train & ~sample.is_positive]
    return compute_log_density(minority_rows) - compute_log_density(majority_rows)


def _score_discriminant(sample: MetaFeatureSample, is_train: Mask) -> Floats:
    minority_rows = sample.table[is_train & sample.is_positive]
    majority_rows = sample.table[is_train & ~sample.is_positive]
    minority_mean, majority_mean = minority_rows.mean(axis=0), majority_rows.mean(axis=0)
    centred_rows = np.vstack([minority_rows - minority_mean, majority_rows - majority_mean])
    covariance = centred_rows.T @ centred_rows / len(centred_rows) + RIDGE_PENALTY * np.eye(
        len(minority_mean)
    )
    direction = np.linalg.solve(covariance, minority_mean - majority_mean)
    odds: Floats = sample.table @ direction - (minority_mean + majority_mean) @ direction / 2
    return odds


def _find_neighbour_labels(sample: MetaFeatureSample, column_indices: Ints, threads: int) -> Mask:
    """Return a mask of each row's positive nearest neighbours, by `column_indices` only."""
    all_columns: Columns = sample.columns
    columns = replace(
        all_columns, **{name: values[column_indices] for name, values in vars(all_columns).items()}
    )
    rows = np.arange(len(sample.y))
    nearest_neighbours = Space(columns, threads).nearest(
        columns.values, min(NEIGHBOUR_COUNT, len(rows) - 1), avoid=rows
    )
    return sample.is_positive[nearest_neighbours.rows]


def _compute_vote_odds(neighbour_labels: Mask, is_positive: Mask) -> Floats:
    fraction, votes = is_positive.mean(), neighbour_labels.sum(axis=1)
    negative_votes = neighbour_labels.shape[1] - votes
    odds: Floats = np.log((votes / fraction + 1) / (negative_votes / (1 - fraction) + 1))
    return odds

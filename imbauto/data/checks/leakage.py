"""Detect target leakage: single columns that predict the label almost perfectly."""

__lazy_modules__ = ["sklearn.ensemble", "sklearn.metrics", "threadpoolctl"]

import shlex
from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.column_names import MAX_DISPLAYED_NAMES, format_names
from imbauto.data.parsing.cells import format_values
from imbauto.data.subsampling import sample_indices
from imbauto.data.task import Task
from imbauto.notices import Notice

MAX_MINORITY_ROWS, MAX_OTHER_ROWS = 400, 1_200
# With fewer minority rows, a legitimate column often separates them by coincidence.
MIN_MINORITY_ROWS = 8
FOLD_COUNT = 3
MAX_NOMINAL_VALUES = 32
MAX_FEATURES = 100
MAX_BINS = 63

# Thresholds on the balanced accuracy of the best interval or level-set rule on one column.
SUSPECT_ACCURACY, PERFECT_ACCURACY = 0.95, 0.995
# Leakage is indicated if all other columns together score this much lower.
MIN_SCORE_DROP = 0.03
# With more suspect columns than this, the classes are probably just separable.
MAX_SUSPECTS = 3
# The threshold for a column that is constant or missing in all but the minority rows.
ONE_SIDED_ACCURACY = 0.8


def find_leaks(task: Task, sources: Sequence[str], seed: int) -> list[Notice]:
    """Report each column that alone predicts the minority class, and the ROC AUC without them."""
    counts = task.class_counts
    eligible_indices = np.flatnonzero(counts >= MIN_MINORITY_ROWS)
    if len(eligible_indices) < 2:
        return []
    minority_class = (
        task.positive
        if task.positive in eligible_indices
        else eligible_indices[counts[eligible_indices].argmin()]
    )
    rng = np.random.default_rng(seed)
    strata = (
        (task.y == minority_class, MAX_MINORITY_ROWS),
        (task.y != minority_class, MAX_OTHER_ROWS),
    )
    rows = np.hstack(
        [sample_indices(np.flatnonzero(mask), max_count, rng) for mask, max_count in strata]
    )
    X, y = task.X[rows], task.y[rows] == minority_class
    # Folds are assigned round-robin, minority rows first. A group takes its first row's fold.
    unit_ids = rows if task.groups is None else task.groups[rows]
    _, first_rows, unit_codes = np.unique(unit_ids, return_index=True, return_inverse=True)
    folds = (first_rows.argsort().argsort() % FOLD_COUNT)[unit_codes]
    if len(np.unique(folds[y])) < FOLD_COUNT or len(np.unique(folds[~y])) < FOLD_COUNT:
        return []

    accuracies = np.empty(len(task.levels))
    for i, level_count in enumerate(task.levels):
        values = np.ascontiguousarray(X[:, i])
        accuracies[i] = _score_feature(values, y, folds, is_nominal=level_count > 0)
    # In a multiclass task, a small class is often separable without leakage.
    is_accurate = accuracies >= (SUSPECT_ACCURACY if len(counts) == 2 else PERFECT_ACCURACY)
    is_one_sided = (accuracies >= ONE_SIDED_ACCURACY) & _is_near_constant(X[~y])
    is_suspect = is_accurate | is_one_sided
    suspect_columns = list(dict.fromkeys(sources[int(i)] for i in np.flatnonzero(is_suspect)))
    if not suspect_columns:
        return []
    other_features = np.flatnonzero(~np.isin(sources, suspect_columns))
    other_features = other_features[
        np.argsort(-accuracies[other_features], kind="stable")[:MAX_FEATURES]
    ]
    ablated_auc = _estimate_auc(
        X[:, other_features], y, folds, task.categorical[other_features], seed
    )
    criteria = (
        accuracies.max() >= PERFECT_ACCURACY or is_one_sided.any(),
        ablated_auc <= accuracies.max() - MIN_SCORE_DROP,
        len(suspect_columns) <= MAX_SUSPECTS,
    )
    if sum(map(bool, criteria)) < 2:
        return []
    options = " ".join(
        f"--drop {shlex.quote(name)}" for name in suspect_columns[:MAX_DISPLAYED_NAMES]
    )
    message = (
        f"Possible leakage: {format_names(suspect_columns)} can separate the class "
        f"{format_values([task.classes[minority_class]])} with a balanced accuracy of up to "
        f"{accuracies.max():.2f}. On the other columns, a small model has a ROC AUC of "
        f"{ablated_auc:.2f}. If the values are known only after the outcome, use {options}."
    )
    return [Notice("leak", message)]


def _is_near_constant(X: Floats) -> Mask:
    filled_matrix = np.fmin(X, np.inf)
    return np.asarray(
        (filled_matrix == np.median(filled_matrix, axis=0)).mean(axis=0) >= PERFECT_ACCURACY
    )


def _score_feature(values: Floats, y: Mask, folds: Ints, *, is_nominal: bool) -> float:
    distinct_values, codes = np.unique(values, return_inverse=True)
    # A set of values has the balanced accuracy (1 + the sum of its rows' gains) / 2.
    gains = np.where(y, 1 / y.sum(), -1 / (~y).sum())
    value_gains = np.bincount(codes, gains)
    best_score = 0.0
    if not is_nominal:
        has_missing = np.isnan(distinct_values[-1])
        cumulative_gains = np.append(0, value_gains[: len(distinct_values) - has_missing].cumsum())
        missing_gain = value_gains[-1] * has_missing
        inside_gain = (cumulative_gains - np.minimum.accumulate(cumulative_gains)).max() + max(
            missing_gain, 0
        )
        outside_gain = (np.maximum.accumulate(cumulative_gains) - cumulative_gains).max() + max(
            -missing_gain, 0
        )
        best_score = max(inside_gain, outside_gain)
    if is_nominal or len(distinct_values) <= MAX_NOMINAL_VALUES:
        # Selecting levels in-sample would overfit, so each fold uses the other folds' selection.
        gain_sums = np.bincount(
            codes * FOLD_COUNT + folds, gains, len(distinct_values) * FOLD_COUNT
        )
        fold_gains = gain_sums.reshape(-1, FOLD_COUNT)
        training_gains = value_gains[:, None] - fold_gains
        positive_gain = fold_gains[training_gains > 1e-9].sum()
        best_score = max(best_score, positive_gain, -fold_gains[training_gains < -1e-9].sum())
    return float(1 + best_score) / 2


def _estimate_auc(X: Floats, y: Mask, folds: Ints, is_nominal: Mask, seed: int) -> float:
    if not X.shape[1]:
        return 0.5
    model = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=40,
        max_leaf_nodes=8,
        min_samples_leaf=5,
        l2_regularization=1,
        max_features=0.7,
        max_bins=MAX_BINS,
        categorical_features=is_nominal & (np.fmax.reduce(X) < MAX_BINS - 1),
        random_state=seed % 2**31,
    )
    # The estimator rejects a feature that is missing in all of its training rows.
    X = np.where(np.isnan(X), np.nan_to_num(np.fmax.reduce(X)) + 1, X)
    scores = []
    with threadpool_limits(1, user_api="openmp"):
        for fold in range(FOLD_COUNT):
            is_test = folds == fold
            model.fit(X[~is_test], y[~is_test])
            scores.append(roc_auc_score(y[is_test], model.decision_function(X[is_test])))
    return float(np.mean(scores))

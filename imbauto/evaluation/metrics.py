"""Compute the metrics, keyed by the names used in reports, runs and knowledge bases.

With more than two classes, ROC AUC, average precision and F1 are means over the classes that are
present, and recall, specificity and the predictive values are one-vs-rest for the positive class.
A metric that the rows do not define is NaN.
"""

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.evaluation.weighted_sums import WeightedSums

LOWER_IS_BETTER = frozenset({"log_loss", "cost"})

MAX_RESAMPLED_RANKS = 2000
MIN_PROBABILITY = 1e-15


def compute_score_metrics(
    y: Ints, probabilities: Floats, positive: int, sums: WeightedSums
) -> dict[str, Floats]:
    """Return the threshold-free metrics: average precision, ROC AUC and log loss."""
    scored_classes = [positive] if probabilities.shape[1] == 2 else np.unique(y)
    class_areas = [
        _compute_areas(y == class_index, probabilities[:, class_index], sums)
        for class_index in scored_classes
    ]
    areas = np.mean(class_areas, axis=0)
    likelihoods = probabilities[np.arange(len(y)), y].clip(MIN_PROBABILITY)
    return {
        "average_precision": areas[0],
        "roc_auc": areas[1],
        "log_loss": sums.mean(-np.log(likelihoods)),
    }


def compute_confusion_matrices(
    y: Ints, y_pred: Ints, class_count: int, sums: WeightedSums
) -> Floats:
    """Return one matrix per resample, with true classes as rows and predicted ones as columns."""
    totals = sums.sum_by_cell(y * class_count + y_pred, class_count**2)
    return totals.reshape(-1, class_count, class_count)


def compute_decision_metrics(matrices: Floats, positive: int) -> dict[str, Floats]:
    """Compute the metrics of a stack of confusion matrices."""
    diagonals = np.einsum("bkk->bk", matrices)
    return score_class_totals(diagonals, matrices.sum(axis=2), matrices.sum(axis=1), positive)


def score_decisions(
    y: Ints, y_pred: Ints, class_count: int, positive: int, sums: WeightedSums
) -> dict[str, Floats]:
    """Compute the decision metrics in memory that is linear in `class_count`."""
    return score_class_totals(
        sums.sum_by_cell(y, class_count, 1.0 * (y == y_pred)),
        sums.sum_by_cell(y, class_count),
        sums.sum_by_cell(y_pred, class_count),
        positive,
    )


@np.errstate(invalid="ignore", divide="ignore")
def score_class_totals(
    diagonals: Floats, supports: Floats, column_sums: Floats, positive: int
) -> dict[str, Floats]:
    """Compute the metrics from the diagonals, row sums and column sums of confusion matrices."""
    total_weight = supports.sum(axis=1)
    is_binary = diagonals.shape[1] == 2
    is_present = is_binary | (supports[0] > 0)
    recalls, f1_scores = diagonals / supports, 2 * diagonals / (supports + column_sums)
    covariance = diagonals.sum(axis=1) * total_weight - (supports * column_sums).sum(axis=1)
    variances = (total_weight**2 - (supports**2).sum(axis=1)) * (
        total_weight**2 - (column_sums**2).sum(axis=1)
    )
    true_negatives = (
        total_weight - supports[:, positive] - column_sums[:, positive] + diagonals[:, positive]
    )
    return {
        # The roots come first, since the product of many recalls underflows.
        "gmean": (recalls[:, is_present] ** (1 / is_present.sum())).prod(axis=1),
        "balanced_accuracy": recalls[:, is_present].mean(axis=1),
        "f1": f1_scores[:, positive] if is_binary else f1_scores[:, is_present].mean(axis=1),
        "mcc": np.where(variances > 1e-12 * total_weight**4, covariance / np.sqrt(variances), 0.0),
        "recall": recalls[:, positive],
        "specificity": true_negatives / (total_weight - supports[:, positive]),
        "precision": diagonals[:, positive] / column_sums[:, positive],
        "negative_predictive_value": true_negatives / (total_weight - column_sums[:, positive]),
        "flagged": column_sums[:, positive] / total_weight,
    }


@np.errstate(invalid="ignore", divide="ignore")
def _compute_areas(is_positive: Mask, scores: Floats, sums: WeightedSums) -> tuple[Floats, Floats]:
    """Return the average precision and the ROC AUC of `scores`, per resample."""
    negatives, positives = sum_by_rank(is_positive, scores, sums)
    true_positives, false_positives = positives.cumsum(axis=1), negatives.cumsum(axis=1)
    precisions = np.nan_to_num(true_positives / (true_positives + false_positives))
    concordant_pairs = (negatives * (true_positives - positives / 2)).sum(axis=1)
    return (
        (positives * precisions).sum(axis=1) / true_positives[:, -1],
        concordant_pairs / (true_positives[:, -1] * false_positives[:, -1]),
    )


def sum_by_rank(is_positive: Mask, scores: Floats, sums: WeightedSums) -> tuple[Floats, Floats]:
    """Return the negative and the positive weight at each rank, from the highest score."""
    ranks = _rank_scores(is_positive, scores)
    if sums.draws is not None and ranks.max() > MAX_RESAMPLED_RANKS:
        ranks = ranks * MAX_RESAMPLED_RANKS // ranks.max()
    totals = sums.sum_by_cell(2 * ranks + is_positive, 2 * (ranks.max() + 1))
    return totals[:, 0::2], totals[:, 1::2]


def _rank_scores(is_positive: Mask, scores: Floats) -> Ints:
    """Rank rows by descending score; consecutive negative rows share one rank."""
    cutoffs = np.unique(-scores[is_positive])
    return np.searchsorted(cutoffs, -scores, "left") + np.searchsorted(cutoffs, -scores, "right")

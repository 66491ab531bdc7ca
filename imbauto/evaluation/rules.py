"""Decision rules, and their selection for an objective."""

import math
from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.evaluation.metrics import compute_decision_metrics, score_class_totals
from imbauto.evaluation.objectives import (
    DECISION_METRICS,
    Cost,
    MaxFlagged,
    MinPrecision,
    MinRecall,
    Objective,
    Threshold,
)
from imbauto.evaluation.targets import OutOfFoldTargets, compute_effective_sample_size

# The minority row count at which labels and calibrated probabilities have equal weight.
PRIOR_ROW_COUNT = 300
PRECISION_PRIOR_ROW_COUNT = 10
MAX_THRESHOLDS = 2000
UNREACHABLE_THRESHOLD = float(np.nextafter(1.0, 2.0))


@dataclass(frozen=True)
class Rule:
    """A mapping from probabilities to a class index.

    Attributes
    ----------
    threshold : float, optional
        The minimum probability at which the positive class is predicted.
    class_weights : tuple of float, optional
        If set, predict the class whose probability times its weight is largest.
    false_alarm : float, optional
        If set, flag a row when its expected loss exceeds the expected cost of a false alarm.
    mean_amount : float
        The loss of a row that has no amount. If it is not known, such a row is flagged.
    warning : str
        Why the objective's constraint could not be met; empty if it was.
    """

    positive: int
    threshold: float | None = None
    class_weights: tuple[float, ...] | None = None
    false_alarm: float | None = None
    mean_amount: float = math.inf
    warning: str = ""

    def fill_amounts(self, amounts: Floats) -> Floats:
        return np.where(np.isnan(amounts), self.mean_amount, amounts)

    def apply(self, probabilities: Floats, amounts: Floats | None = None) -> Ints:
        if self.class_weights is not None:
            return np.asarray((probabilities * self.class_weights).argmax(axis=1))
        scores = probabilities[:, self.positive]
        if self.false_alarm is not None:
            assert amounts is not None
            is_flagged = scores * self.fill_amounts(amounts) > (1 - scores) * self.false_alarm
        else:
            assert self.threshold is not None
            is_flagged = scores >= self.threshold
        other_probabilities = probabilities.copy()
        other_probabilities[:, self.positive] = -1
        return np.where(is_flagged, self.positive, other_probabilities.argmax(axis=1))


def choose_rule(
    objective: Objective,
    probabilities: Floats,
    targets: OutOfFoldTargets,
    amounts: Floats | None = None,
) -> Rule:
    """Choose a rule for `objective` from calibrated out-of-fold `probabilities`."""
    positive = targets.positive
    scores = probabilities[:, positive]
    match objective:
        case Threshold(share=threshold):
            return Rule(positive, threshold)
        case Cost(miss=str(), false_alarm=false_alarm):
            valid_amounts = np.zeros(0) if amounts is None else amounts[~np.isnan(amounts)]
            mean_amount = float(valid_amounts.mean()) if valid_amounts.size else math.inf
            return Rule(positive, false_alarm=false_alarm, mean_amount=mean_amount)
        case Cost(miss=miss_cost, false_alarm=false_alarm):
            return Rule(positive, false_alarm / (false_alarm + float(miss_cost)))
        case MinRecall(share=recall):
            return _choose_recall_rule(recall, scores, targets)
        case MinPrecision(share=precision):
            return _choose_precision_rule(precision, scores, targets)
        case MaxFlagged(share=max_fraction):
            return _choose_capacity_rule(max_fraction, scores, targets)
    rules = choose_metric_rules(probabilities, targets)
    return rules.get(objective, rules["gmean"])


def choose_metric_rules(probabilities: Floats, targets: OutOfFoldTargets) -> dict[str, Rule]:
    """Choose a rule for each of `DECISION_METRICS`."""
    if targets.class_count > 2:
        return _choose_class_weights(probabilities, targets)
    scores = probabilities[:, targets.positive]
    thresholds, matrices = _sweep_thresholds(scores, targets, PRIOR_ROW_COUNT)
    metrics = compute_decision_metrics(matrices, 1)
    return {
        metric: Rule(targets.positive, float(thresholds[np.nan_to_num(metrics[metric]).argmax()]))
        for metric in DECISION_METRICS
    }


def _sweep_thresholds(
    scores: Floats, targets: OutOfFoldTargets, prior_row_count: float
) -> tuple[Floats, Floats]:
    """Return descending thresholds, and the expected confusion matrix at each.

    With few labels the curve's maximum is noise. Averaging labels with calibrated probabilities
    shrinks the choice towards the theoretical threshold.
    """
    negated_scores, ranks = np.unique(-scores, return_inverse=True)
    # Coarse scores, such as one tree's, have few thresholds to overfit and calibrate poorly.
    minority_count = targets.effective_minority_count
    label_weight = minority_count / (
        minority_count + prior_row_count * len(negated_scores) / len(scores)
    )
    soft_labels = label_weight * targets.is_positive + (1 - label_weight) * scores
    true_positives = np.bincount(ranks, targets.weights * soft_labels).cumsum()
    false_positives = np.bincount(ranks, targets.weights * (1 - soft_labels)).cumsum()
    true_negatives = false_positives[-1] - false_positives
    false_negatives = true_positives[-1] - true_positives
    matrices = np.stack([true_negatives, false_positives, false_negatives, true_positives], axis=1)
    thresholds = np.append(-(negated_scores[:-1] + negated_scores[1:]) / 2, 0.0)
    # Minority rows concentrate at high scores, so thresholds are densest there.
    indices = np.unique(np.geomspace(1, len(thresholds), MAX_THRESHOLDS).round().astype(int)) - 1
    return thresholds[indices], matrices[indices].reshape(-1, 2, 2)


def _choose_recall_rule(recall: float, scores: Floats, targets: OutOfFoldTargets) -> Rule:
    """Choose the threshold by order statistics: a new positive row's rank is uniform."""
    order = np.argsort(scores[targets.is_positive], kind="stable")
    positive_scores = scores[targets.is_positive][order]
    weights = targets.weights[targets.is_positive][order]
    sample_size = compute_effective_sample_size(weights)
    if not sample_size:
        return Rule(targets.positive, 0.0)
    miss_rates = weights.cumsum() / weights.sum() * sample_size / (sample_size + 1)
    warning = ""
    if miss_rates[0] > 1 - recall + 1e-9:
        warning = (
            f"{len(weights)} positive rows are too few to ensure a recall of {recall:.0%}: they "
            f"support at most {1 - miss_rates[0]:.0%}. The threshold is set below all of them."
        )
    threshold = np.interp(1 - recall, np.append(0, miss_rates), np.append(0, positive_scores))
    # Rows tied at the threshold must stay flagged when their probability is rounded differently.
    return Rule(targets.positive, max(float(threshold) - 1e-11, 0.0), warning=warning)


def _choose_precision_rule(precision: float, scores: Floats, targets: OutOfFoldTargets) -> Rule:
    thresholds, matrices = _sweep_thresholds(scores, targets, PRECISION_PRIOR_ROW_COUNT)
    true_positives, flagged_weights = matrices[:, 1, 1], matrices[:, :, 1].sum(axis=1)
    # A pseudo-row at the base rate stops a single top-ranked positive from giving precision 1.
    row_weight = targets.weights[targets.is_positive].mean() if targets.is_positive.any() else 1.0
    base_rate = targets.class_proportions[targets.positive]
    precisions = (true_positives + row_weight * base_rate) / (flagged_weights + row_weight)
    if (feasible_indices := np.flatnonzero(precisions >= precision)).size:
        return Rule(targets.positive, float(thresholds[feasible_indices[-1]]))
    warning = (
        f"No threshold reaches a precision of {precision:.0%} on this data. The rule is the most "
        f"precise one, at about {precisions.max():.0%}."
    )
    return Rule(targets.positive, float(thresholds[precisions.argmax()]), warning=warning)


def _choose_capacity_rule(max_fraction: float, scores: Floats, targets: OutOfFoldTargets) -> Rule:
    thresholds, matrices = _sweep_thresholds(scores, targets, PRIOR_ROW_COUNT)
    flagged_fractions = matrices[:, :, 1].sum(axis=1) / targets.weights.sum()
    if (feasible_indices := np.flatnonzero(flagged_fractions <= max_fraction + 1e-9)).size:
        return Rule(targets.positive, float(thresholds[feasible_indices[-1]]))
    warning = (
        f"The highest score covers {flagged_fractions[0]:.1%} of the rows, which is more than the "
        f"{max_fraction:.1%} that may be flagged, so the rule flags none."
    )
    return Rule(targets.positive, UNREACHABLE_THRESHOLD, warning=warning)


def _choose_class_weights(probabilities: Floats, targets: OutOfFoldTargets) -> dict[str, Rule]:
    """Weight classes by a power of their inverse frequency; 1 is optimal for mean recall."""
    rules = [
        Rule(targets.positive, class_weights=tuple((targets.class_proportions**-power).tolist()))
        for power in np.linspace(0, 1, 6)
    ]
    minority_count = targets.effective_minority_count
    label_weight = minority_count / (minority_count + PRIOR_ROW_COUNT)
    rows = np.arange(len(targets.y))
    soft_labels = probabilities * ((1 - label_weight) * targets.weights[:, None])
    soft_labels[rows, targets.y] += label_weight * targets.weights
    predictions = [rule.apply(probabilities) for rule in rules]
    diagonals = [np.bincount(y, soft_labels[rows, y], targets.class_count) for y in predictions]
    totals = [np.bincount(y, targets.weights, targets.class_count) for y in predictions]
    supports = np.tile(soft_labels.sum(axis=0), (len(rules), 1))
    metrics = score_class_totals(np.stack(diagonals), supports, np.stack(totals), targets.positive)
    return {
        "gmean": rules[-1],
        "balanced_accuracy": rules[-1],
        **{metric: rules[np.nan_to_num(metrics[metric]).argmax()] for metric in ("f1", "mcc")},
    }

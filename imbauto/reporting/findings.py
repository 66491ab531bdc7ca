"""Significant differences in an evaluation: from the fit's scores, and between subgroups."""

__lazy_modules__ = ["imbauto.model.evaluation"]

import math
from collections.abc import Iterator
from itertools import permutations

from imbauto.evaluation.estimates import Estimate
from imbauto.evaluation.metrics import LOWER_IS_BETTER
from imbauto.model.evaluation import Evaluation
from imbauto.reporting.formatting import format_percent

COMPARED_METRICS = {
    "recall": "recall",
    "specificity": "specificity",
    "precision": "precision",
    "cost": "cost",
    "average_precision": "average precision",
    "roc_auc": "ROC AUC",
}
# Two rates differ substantially from this difference, or from this ratio.
MIN_LARGE_DIFFERENCE = 0.1
MIN_LARGE_RATIO = 2
MIN_PREVALENCE_RATIO = 1.25


def compare_with_fit(evaluation: Evaluation) -> dict[str, str]:
    """Return "held", "worse" or "better" for each metric that both assessments define."""
    statuses = {}
    for name in COMPARED_METRICS:
        estimate, fit_estimate = evaluation.scores.get(name), evaluation.reported.scores.get(name)
        if estimate and fit_estimate and not math.isnan(estimate.value + fit_estimate.value):
            statuses[name] = _compare_estimates(estimate, fit_estimate, name)
    return statuses


def _compare_estimates(new_estimate: Estimate, old_estimate: Estimate, metric: str) -> str:
    min_estimate, max_estimate = sorted([new_estimate, old_estimate], key=lambda item: item.value)
    # The interval of a difference of independent estimates (Newcombe 1998).
    margin = math.hypot(
        min_estimate.high - min_estimate.value, max_estimate.value - max_estimate.low
    )
    if max_estimate.value - min_estimate.value <= margin:
        return "held"
    return "worse" if (min_estimate is new_estimate) != (metric in LOWER_IS_BETTER) else "better"


def summarise_comparison(evaluation: Evaluation) -> str:
    statuses = compare_with_fit(evaluation)
    worse_metrics, better_metrics = (
        ", ".join(COMPARED_METRICS[name] for name in statuses if statuses[name] == status)
        for status in ("worse", "better")
    )
    if not statuses:
        return "No score can be compared with those that the fit reported."
    if worse_metrics:
        summary = f"The fit's reported scores did not hold. Significantly worse: {worse_metrics}."
    else:
        summary = "The fit's reported scores held: none is significantly worse on these rows."
    if better_metrics:
        summary += f" Significantly better: {better_metrics}."
    prevalences = evaluation.reported.prevalence, evaluation.assessment.prevalence
    if (worse_metrics or better_metrics) and max(prevalences) > MIN_PREVALENCE_RATIO * min(
        prevalences
    ):
        old_prevalence, new_prevalence = map(format_percent, prevalences)
        summary += (
            f" The prevalence went from {old_prevalence} to {new_prevalence}, which also moves "
            "precision."
        )
    return summary


def describe_subgroup_differences(evaluation: Evaluation) -> Iterator[str]:
    """Describe each column's largest difference in each rate, if the intervals are disjoint."""
    for column in evaluation.subgroup_columns:
        subgroups = evaluation.get_subgroups(column)
        for metric in "recall", "specificity", "precision":
            title = "false alarm rate" if metric == "specificity" else metric
            rates = {name: subgroup.scores[metric] for name, subgroup in subgroups.items()}
            if metric == "specificity":
                rates = {name: _complement_rate(rate) for name, rate in rates.items()}
            pairs = [
                pair
                for pair in permutations(rates, 2)
                if _is_large_difference(rates[pair[0]], rates[pair[1]])
            ]
            if pairs:
                higher_name, lower_name = max(
                    pairs, key=lambda pair: rates[pair[0]].low - rates[pair[1]].high
                )
                yield (
                    f"Large gap by {column}: the {title} is "
                    f"{format_percent(rates[higher_name].value)} for '{higher_name}', against "
                    f"{format_percent(rates[lower_name].value)} for '{lower_name}'."
                )


def _complement_rate(rate: Estimate) -> Estimate:
    return Estimate(1 - rate.value, 1 - rate.high, 1 - rate.low)


def _is_large_difference(higher_estimate: Estimate, lower_estimate: Estimate) -> bool:
    min_value = min(
        lower_estimate.value + MIN_LARGE_DIFFERENCE, lower_estimate.value * MIN_LARGE_RATIO
    )
    return higher_estimate.low > lower_estimate.high and higher_estimate.value >= min_value

"""The text that identifies a run in MLflow's UI: its score label and its description."""

import textwrap

from imbauto.evaluation.objectives import DECISION_METRICS, SCORE_METRICS
from imbauto.evaluation.report import Assessment

HEADLINE_METRICS = ("recall", "precision", "flagged", "average_precision", "roc_auc")
# The metric that remains to be optimised once the objective's constraint holds.
OPTIMISED_METRICS = {
    "Cost": "cost",
    "MinRecall": "precision",
    "MinPrecision": "recall",
    "MaxFlagged": "recall",
}


def format_score(metric: str, value: float) -> str:
    """Return a score with its metric's name, since runs of all objectives share one column."""
    return f"{metric} {value:.3f}"


def format_objective_score(assessment: Assessment) -> str:
    metric = _get_objective_metric(assessment)
    return format_score(metric, assessment.scores[metric].value)


def describe_assessment(assessment: Assessment, heading: str) -> str:
    """Return the rule and the headline scores with their intervals, as Markdown."""
    scores = assessment.scores
    names = dict.fromkeys([_get_objective_metric(assessment), *HEADLINE_METRICS])
    lines = [f"{name:<18} {scores[name]}" for name in names if name in scores]
    return format_code_block(heading, assessment.rule, *lines)


def format_code_block(*lines: str) -> str:
    """Return an indented code block, in which labels and file names are never read as markup."""
    return textwrap.indent("\n".join(lines), "    ")


def _get_objective_metric(assessment: Assessment) -> str:
    name = assessment.objective.partition("(")[0]
    metric = name if name in DECISION_METRICS + SCORE_METRICS else OPTIMISED_METRICS.get(name, "")
    return metric if metric in assessment.scores else "average_precision"

"""Metric descriptions, summaries and number formats for the terminal and HTML reports."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from imbauto.evaluation.estimates import Estimate
from imbauto.evaluation.report import Assessment, Report
from imbauto.notices import INFORMATION_KINDS


@dataclass(frozen=True)
class MetricInfo:
    title: str
    description: str
    is_bounded: bool = True


# In the order of every table of scores.
METRICS = {
    "recall": MetricInfo("Sensitivity (recall)", "The fraction of positive rows that are flagged."),
    "specificity": MetricInfo("Specificity", "The fraction of other rows that are not flagged."),
    "precision": MetricInfo(
        "Positive predictive value (precision)", "The fraction of flags that are correct."
    ),
    "negative_predictive_value": MetricInfo(
        "Negative predictive value", "The fraction of unflagged rows that are not positive."
    ),
    "flagged": MetricInfo("Flagged", "The fraction of all rows that are flagged."),
    "cost": MetricInfo(
        "Cost per row", "The mean cost of misses and false alarms. Lower is better.", False
    ),
    "gmean": MetricInfo("G-mean", "The geometric mean of each class's recall."),
    "balanced_accuracy": MetricInfo("Balanced accuracy", "The mean of each class's recall."),
    "f1": MetricInfo("F1", "The harmonic mean of recall and precision."),
    "mcc": MetricInfo("Matthews correlation", "Correlation with the labels. Chance is 0."),
    "average_precision": MetricInfo(
        "Average precision", "Precision over all thresholds. Chance is the prevalence."
    ),
    "roc_auc": MetricInfo("ROC AUC", "How often a positive outranks another row. Chance is 0.5."),
    "log_loss": MetricInfo("Log loss", "The error of the probabilities. Lower is better.", False),
}
STATISTICS = {
    "brier": MetricInfo("Brier score", "The probabilities' mean squared error. Lower is better."),
    "calibration_slope": MetricInfo(
        "Calibration slope", "Ideally 1. Below 1, the probabilities are too extreme."
    ),
    "observed_over_expected": MetricInfo(
        "Observed over expected", "Ideally 1. Above 1, the probabilities are too low."
    ),
    "gini": MetricInfo("Gini", "Twice the ROC AUC, minus 1. Chance is 0."),
    "ks": MetricInfo("KS (Kolmogorov-Smirnov)", "The largest recall minus false alarm rate."),
}
# With more than two classes, these are for the positive class, and those are means over classes.
ONE_CLASS_METRICS = ("recall", "specificity", "precision", "negative_predictive_value", "flagged")
CLASS_MEAN_METRICS = ("f1", "average_precision", "roc_auc")
TRIAL_BIAS_NOTE = (
    "The best trials' scores run high, as they were tuned and chosen on the same rows. "
    "The model's own scores allow for that."
)
UNDEFINED_TEXT = "n/a"
# With more classes than this, a confusion matrix is replaced by one row per class.
MAX_DISPLAYED_CLASSES = 12


@dataclass(frozen=True)
class Summary:
    """A non-technical summary of an `Assessment`."""

    headline: str
    details: str


@dataclass(frozen=True)
class ClassScore:
    """One class's scores, and the class that its errors are most often assigned to."""

    label: str
    rows: float
    recall: float
    precision: float
    confused_with: str
    confused_rows: float


def summarise_assessment(assessment: Assessment, positive: str) -> Summary:
    scores, positive_rows = assessment.scores, f"'{positive}' rows"
    if math.isnan(scores["roc_auc"].value):
        headline = "These rows hold only one class, so the model cannot be fully judged."
    elif not assessment.learned_something:
        return Summary(
            "Nothing was learned: the model cannot be told from chance.",
            f"Its ROC AUC is {scores['roc_auc']}, too close to guessing's 0.5. Do not rely on it.",
        )
    elif not assessment.confusion:
        return Summary(
            f"The model ranks {positive_rows} better than chance (ROC AUC {scores['roc_auc']}).",
            "Its rule has no scores yet. Evaluate it on labelled rows to get them.",
        )
    elif not scores["flagged"].value:
        headline = f"The model ranks {positive_rows} better than chance, but its rule flags none."
    else:
        headline = (
            f"The model finds {format_percent(scores['recall'].value)} of the {positive_rows}, and "
            f"{format_percent(scores['precision'].value)} of its flags are right."
        )
    return Summary(headline, " ".join(_generate_details(assessment, positive)))


def format_search_note(report: Report) -> str:
    """Return `TRIAL_BIAS_NOTE`, followed by the notices of `INFORMATION_KINDS`."""
    messages = (notice.message for notice in report.notices if notice.kind in INFORMATION_KINDS)
    return " ".join([TRIAL_BIAS_NOTE, *messages])


def order_scores(assessment: Assessment) -> dict[str, Estimate]:
    return {name: assessment.scores[name] for name in METRICS if name in assessment.scores}


@np.errstate(invalid="ignore")
def compute_class_scores(assessment: Assessment, classes: Sequence[str]) -> list[ClassScore]:
    matrix = np.array(assessment.confusion)
    correct_counts, row_counts = matrix.diagonal(), matrix.sum(axis=1)
    errors = matrix - np.diag(correct_counts)
    confused_labels = [classes[index] for index in errors.argmax(axis=1)]
    scores = (
        row_counts,
        correct_counts / row_counts,
        correct_counts / matrix.sum(axis=0),
        confused_labels,
        errors.max(axis=1),
    )
    return list(map(ClassScore, classes, *scores))


def describe_worst_class(assessment: Assessment, classes: Sequence[str]) -> str:
    """Describe the class of lowest recall. It is empty for two classes, or without any error."""
    scores = compute_class_scores(assessment, classes) if len(assessment.confusion) > 2 else []
    scores_with_errors = (score for score in scores if score.confused_rows)
    if (
        worst_score := min(scores_with_errors, key=lambda score: score.recall, default=None)
    ) is None:
        return ""
    return (
        f"The worst class is '{worst_score.label}', with a recall of "
        f"{format_percent(worst_score.recall)}. It is most often confused with "
        f"'{worst_score.confused_with}' "
        f"({format_percent(worst_score.confused_rows / worst_score.rows)} of its rows)."
    )


def get_metric_scope(name: str, classes: Sequence[str], positive: str) -> str:
    """Return the classes that the metric `name` covers, or "" for two classes."""
    if len(classes) == 2:
        return ""
    if name in ONE_CLASS_METRICS:
        return f"class '{positive}'"
    return "mean over classes" if name in CLASS_MEAN_METRICS else "all classes"


def get_scoped_title(name: str, classes: Sequence[str], positive: str) -> str:
    scope = get_metric_scope(name, classes, positive)
    return f"{METRICS[name].title}, {scope}" if scope else METRICS[name].title


def get_short_title(name: str) -> str:
    """Return the abbreviated title of the metric `name`, for a table header."""
    abbreviations = {"precision": "PPV", "negative_predictive_value": "NPV"}
    return abbreviations.get(name, METRICS[name].title.partition(" (")[0])


def format_number(value: float, sign: str = "") -> str:
    return UNDEFINED_TEXT if math.isnan(value) else f"{round(value, 3) + 0.0:{sign},.3f}"


def format_interval(estimate: Estimate) -> str:
    lower_text, upper_text = format_number(estimate.low), format_number(estimate.high)
    return "" if math.isnan(estimate.value) else f"{lower_text} to {upper_text}"


def format_row_count(row_count: float) -> str:
    """Format a row count, which sample weights can make fractional."""
    return f"{row_count:.2g}" if 0 < row_count < 1 else f"{row_count:,.0f}"


def format_odds_ratio(log_odds: float) -> str:
    ratio = math.exp(log_odds)
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:#.2g}"


def format_timestamp(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp):%Y-%m-%d %H:%M %Z}"


def format_percent(fraction: float) -> str:
    """Format a percentage with enough digits that only 0 and 1 display as 0% and 100%."""
    if math.isnan(fraction):
        return UNDEFINED_TEXT
    margin = round(min(fraction, 1 - fraction), 9)
    if margin <= 0:
        return f"{fraction:.0%}"
    decimal_count = (fraction < 0.5) - 2 - math.floor(math.log10(margin))
    return f"{round(100 * fraction, max(decimal_count, 0)):.8f}".rstrip("0").rstrip(".") + "%"


def _generate_details(assessment: Assessment, positive: str) -> Iterator[str]:
    scores, prevalence = assessment.scores, assessment.prevalence
    recall, precision = scores["recall"], scores["precision"]
    yield (
        f"It flags {format_percent(scores['flagged'].value)} of all rows, and "
        f"{format_percent(prevalence)} of all rows are '{positive}'."
    )
    if recall.value > 0:
        yield (
            f"On new data of the same kind, expect it to find {_format_range(recall)}, with "
            f"{_format_range(precision)} of its flags right."
        )
    if len(assessment.confusion) > 2:
        mean_recall = format_percent(scores["balanced_accuracy"].value)
        yield f"On average over the classes, it finds {mean_recall} of each."
    if cost := scores.get("cost"):
        yield f"Its mistakes cost {format_number(cost.value)} per row ({format_interval(cost)})."


def _format_range(estimate: Estimate) -> str:
    return f"{format_percent(estimate.low)} to {format_percent(estimate.high)}"

"""The formatted tables of a report or an evaluation, for both the terminal and HTML."""

__lazy_modules__ = ["imbauto.model.evaluation", "imbauto.model.review_queue"]

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from imbauto.evaluation.diagnostics import Diagnostics
from imbauto.evaluation.estimates import Estimate
from imbauto.evaluation.report import Assessment, DataSummary, Report
from imbauto.model.evaluation import Evaluation
from imbauto.model.review_queue import QueueScores
from imbauto.reporting.findings import compare_with_fit
from imbauto.reporting.formatting import (
    compute_class_scores,
    format_interval,
    format_number,
    format_percent,
    format_row_count,
    get_scoped_title,
    get_short_title,
)

SUBGROUP_METRICS = (
    "flagged",
    "recall",
    "specificity",
    "precision",
    "negative_predictive_value",
    "roc_auc",
)


class Cell(NamedTuple):
    """A cell whose `note`, such as an interval, is displayed below its `value`."""

    value: str
    note: str


@dataclass(frozen=True)
class TextTable:
    """Formatted cells. The first of each row is its label."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]


def tabulate_classes(assessment: Assessment, classes: Sequence[str]) -> TextTable:
    rows = [
        [
            score.label,
            format_row_count(score.rows),
            format_percent(score.recall),
            format_percent(score.precision),
            f"{score.confused_with} ({format_row_count(score.confused_rows)})"
            if score.confused_rows
            else "",
        ]
        for score in compute_class_scores(assessment, classes)
    ]
    return TextTable(["Class", "Rows", "Recall", "Precision", "Most often confused with"], rows)


def tabulate_operating_points(diagnostics: Diagnostics) -> TextTable:
    rows = [
        [
            format_percent(point.target_recall),
            str(point.threshold),
            *map(format_percent, (point.recall, point.precision, point.flagged)),
        ]
        for point in diagnostics.operating_points
    ]
    return TextTable(["Target recall", "Threshold", "Recall", "Precision", "Flagged"], rows)


def tabulate_score_bands(diagnostics: Diagnostics) -> TextTable:
    bands = diagnostics.score_bands
    cumulative_positives = list(accumulate(band.positives for band in bands))
    rows = [
        [
            " to ".join(
                dict.fromkeys(
                    map(_format_probability, (band.min_probability, band.max_probability))
                )
            ),
            *map(format_row_count, (band.rows, band.positives)),
            *map(_format_probability, (band.mean_probability, band.positives / band.rows)),
            format_percent(positives / cumulative_positives[-1]),
        ]
        for band, positives in zip(bands, cumulative_positives, strict=True)
    ]
    header = ["Probability", "Rows", "Positive", "Predicted", "Observed", "Cumulative recall"]
    return TextTable(header, rows)


def tabulate_inputs(data: DataSummary) -> TextTable:
    rows = [
        [
            column.name,
            column.column_type,
            f"{column.missing_count:,} ({format_percent(column.missing_count / data.rows)})",
        ]
        for column in data.inputs
    ]
    return TextTable(["Column", "Type", "Missing values"], rows)


def tabulate_periods(report: Report) -> TextTable:
    rows = [
        (
            score.period,
            _format_estimate(score.average_precision),
            format_number(score.retrained_average_precision),
        )
        for score in report.period_scores
    ]
    return TextTable(["Time since training", "Average precision", "If retrained"], rows)


def tabulate_comparison(evaluation: Evaluation) -> TextTable:
    rows = [
        (
            get_scoped_title(name, evaluation.classes, evaluation.positive),
            _format_estimate(evaluation.reported.scores[name]),
            _format_estimate(evaluation.scores[name]),
            status,
        )
        for name, status in compare_with_fit(evaluation).items()
    ]
    return TextTable(["Score", "Reported", "These rows", "Result"], rows)


def tabulate_subgroups(evaluation: Evaluation, column: str) -> TextTable:
    rows: list[Sequence[str | Cell]] = []
    for name, assessment in evaluation.get_subgroups(column).items():
        row_count = sum(map(sum, assessment.confusion))
        counts = format_row_count(row_count), format_row_count(row_count * assessment.prevalence)
        scores = (_format_estimate(assessment.scores[metric]) for metric in SUBGROUP_METRICS)
        rows.append((name, *counts, *scores))
    return TextTable([column, "Rows", "Positive", *map(get_short_title, SUBGROUP_METRICS)], rows)


def tabulate_queue(queue: QueueScores) -> TextTable:
    header = ["Cases per period", "Periods", "Reviewed", "Precision", "Recall"]
    cells: list[str | Cell] = [
        *map(format_row_count, (queue.capacity, queue.period_count, queue.reviewed_count)),
        *map(_format_estimate, (queue.precision, queue.recall)),
    ]
    if queue.amount_at_risk is not None:
        header.append("Amount recovered")
        cells.append(Cell(f"{queue.amount_recovered:,.2f}", f"of {queue.amount_at_risk:,.2f}"))
    return TextTable(header, [cells])


def _format_estimate(estimate: Estimate) -> Cell:
    return Cell(format_number(estimate.value), format_interval(estimate))


def _format_probability(probability: float) -> str:
    if 0 < min(probability, 1 - probability) < 1e-5:
        return "<0.001%" if probability < 0.5 else ">99.999%"
    return format_percent(probability)

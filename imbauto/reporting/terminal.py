"""Reports and evaluations as blocks of text for a terminal."""

__lazy_modules__ = ["imbauto.model.evaluation"]

import math
from collections.abc import Iterator, Sequence

from imbauto.evaluation.report import Assessment, Report
from imbauto.model.evaluation import Evaluation
from imbauto.reporting import tables
from imbauto.reporting.baseline import summarise_baseline, tabulate_baseline
from imbauto.reporting.findings import describe_subgroup_differences, summarise_comparison
from imbauto.reporting.formatting import (
    MAX_DISPLAYED_CLASSES,
    describe_worst_class,
    format_interval,
    format_number,
    format_percent,
    format_row_count,
    format_search_note,
    get_scoped_title,
    get_short_title,
    order_scores,
    summarise_assessment,
)
from imbauto.reporting.gains import compute_baseline_gains
from imbauto.reporting.terms import format_distillation
from imbauto.reporting.text import format_paragraph, format_table

MAX_TRIALS = 8
MAX_COLUMNS = 5


def format_report(report: Report) -> Iterator[str]:
    data = report.data
    yield from _format_assessment(report.assessment, data.classes, data.positive)
    yield format_paragraph(f"The scores come from {report.validation}. {report.profile.verdict}")
    if report.period_scores:
        yield format_text_table(tables.tabulate_periods(report))
    yield _format_leaderboard(report)
    yield format_paragraph(format_search_note(report))
    yield from format_distillation(report)
    if gains := compute_baseline_gains(report):
        change_texts = (
            f"{get_short_title(gain.metric)} {format_number(gain.change, '+')}" for gain in gains
        )
        yield format_paragraph(f"Against {gains[0].baseline} alone: {', '.join(change_texts)}.")
    columns = [name for name, importance in report.importances.items() if importance > 0]
    if columns and report.assessment.learned_something:
        yield format_paragraph(f"The most important columns: {'; '.join(columns[:MAX_COLUMNS])}.")
        if terms := list(report.text_terms)[:MAX_COLUMNS]:
            yield format_paragraph(f"The words that most raise the risk: {'; '.join(terms)}.")


def format_evaluation(evaluation: Evaluation) -> Iterator[str]:
    yield from _format_assessment(evaluation.assessment, evaluation.classes, evaluation.positive)
    yield format_paragraph(summarise_comparison(evaluation))
    yield format_text_table(tables.tabulate_comparison(evaluation))
    if evaluation.baseline:
        yield format_paragraph(summarise_baseline(evaluation.baseline))
        yield from map(format_text_table, tabulate_baseline(evaluation.baseline))
    if evaluation.queue:
        yield format_text_table(tables.tabulate_queue(evaluation.queue))
    for column in evaluation.subgroup_columns:
        yield format_text_table(tables.tabulate_subgroups(evaluation, column))
    yield from map(format_paragraph, describe_subgroup_differences(evaluation))


def format_text_table(table: tables.TextTable) -> str:
    """Align `table`, with the notes of a row's cells on a second line."""
    lines = []
    for row in table.rows:
        cells = (tables.Cell(cell, "") if isinstance(cell, str) else cell for cell in row)
        values, notes = zip(*cells, strict=True)
        lines += [values, notes] if any(notes) else [values]
    return format_table(table.header, lines, "<>")


def _format_assessment(
    assessment: Assessment, classes: Sequence[str], positive: str
) -> Iterator[str]:
    summary = summarise_assessment(assessment, positive)
    yield format_paragraph(f"{summary.headline} {summary.details}")
    yield format_paragraph(f"Objective: {assessment.objective}. {assessment.rule}")
    rows = [
        [
            get_scoped_title(name, classes, positive),
            format_number(score.value),
            format_interval(score),
        ]
        for name, score in order_scores(assessment).items()
    ]
    yield format_table(["Score", "Value", "95% interval"], rows, "<>")
    if len(assessment.confusion) > 2:
        yield format_text_table(tables.tabulate_classes(assessment, classes))
    if worst_class := describe_worst_class(assessment, classes):
        yield format_paragraph(worst_class)
    if 0 < len(assessment.confusion) <= MAX_DISPLAYED_CLASSES:
        rows = [
            [f"Actual {label}", *map(format_row_count, counts)]
            for label, counts in zip(classes, assessment.confusion, strict=True)
        ]
        yield format_table(["Rows", *(f"Predicted {label}" for label in classes)], rows, "<>")


def _format_leaderboard(report: Report) -> str:
    """Tabulate the best `MAX_TRIALS` trials, and every other member of the ensemble."""
    metrics = list(dict.fromkeys([report.ranking_metric, "average_precision", "roc_auc"]))
    completed_trials = [trial for trial in report.ranked_trials() if trial.metrics]
    rows = [
        [
            format_percent(trial.weight) if trial.weight else "",
            *(format_number(trial.metrics.get(name, math.nan)) for name in metrics),
            trial.name,
        ]
        for rank, trial in enumerate(completed_trials)
        if rank < MAX_TRIALS or trial.weight
    ]
    header = [
        "Blend",
        *map(get_short_title, metrics),
        f"Trial ({len(rows)} of {len(report.trials)})",
    ]
    return format_table(header, rows, ">" * (1 + len(metrics)) + "<")

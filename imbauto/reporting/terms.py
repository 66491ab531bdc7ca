"""The report sections for a compact model, an additive model or a scorecard."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from imbauto.errors import ImbAutoError
from imbauto.evaluation.report import Report
from imbauto.evaluation.terms import Distillation, TermTable
from imbauto.reporting.formatting import (
    format_interval,
    format_number,
    format_percent,
    get_short_title,
)
from imbauto.reporting.text import escape_control_characters, format_paragraph, format_table

COST_HEADER = ("Score", "Blend", "This model", "Change", "95% interval")
COST_METRICS = ("average_precision", "roc_auc", "log_loss")
MAX_PLOTS = 24
# A longer label of a scorecard's bin continues on the next line, so that the card fits a page.
MAX_LABEL_WIDTH = 60
# With more characters in its labels, a scorecard fits a printed page only without its row counts.
MAX_CARD_CHARACTERS = 2500
# The table of probabilities has a row for each doubling of the odds, within these logits.
MAX_SCALE_ROWS, MAX_LOGIT = 14, 7.0


@dataclass(frozen=True)
class TermPlot:
    """A term's log-odds of the positive class, and the largest magnitude on their shared scale."""

    term: TermTable
    log_odds: list[float]
    limit: float


def format_cost_rows(report: Report) -> Iterator[tuple[str, ...]]:
    """Yield the cells under `COST_HEADER`."""
    assert report.distillation is not None
    for name in COST_METRICS:
        blend_score = report.distillation.blend_scores[name]
        change = report.distillation.differences[name]
        scores = format_number(blend_score), format_number(blend_score + change.value)
        yield (
            get_short_title(name),
            *scores,
            format_number(change.value, "+"),
            format_interval(change),
        )


def make_term_plots(summary: Distillation, positive: str) -> list[TermPlot]:
    """Return the terms with the largest mean absolute log-odds."""
    output = summary.outputs.index(positive)
    curves = [(term, summary.compute_log_odds(term)[output]) for term in summary.terms]
    curves.sort(key=lambda curve: -np.abs(curve[1]) @ curve[0].row_counts)
    max_magnitude = max(np.abs(log_odds).max() for _, log_odds in curves) or 1.0
    return [
        TermPlot(term, log_odds.tolist(), float(max_magnitude))
        for term, log_odds in curves[:MAX_PLOTS]
    ]


def format_scale_rows(summary: Distillation) -> list[tuple[int, str]]:
    """Return total points and their probabilities, if the scorecard has two classes."""
    if len(summary.outputs) > 1:
        return []
    min_points, max_points = (
        sum(reduce_points(term.values[0]) for term in summary.terms) for reduce_points in (min, max)
    )
    limits = (np.array([-MAX_LOGIT, MAX_LOGIT]) - summary.intercepts[0]) / summary.slope
    min_points, max_points = limits.clip(min_points, max_points)
    doubling_points = max(1, round(np.log(2) / summary.slope))
    step = doubling_points * int(1 + (max_points - min_points) / doubling_points // MAX_SCALE_ROWS)
    point_totals = range(round(min_points / step) * step, round(max_points) + step // 2 + 1, step)
    return [
        (total_points, format_percent(expit(summary.slope * total_points + summary.intercepts[0])))
        for total_points in point_totals
    ]


def has_long_labels(summary: Distillation) -> bool:
    labels = (term_bin.label for term in summary.terms for term_bin in term.bins[0])
    return sum(map(len, labels)) > MAX_CARD_CHARACTERS


def describe_scoring(summary: Distillation, threshold: float | None) -> str:
    """Return the instructions that turn a scorecard's points into probabilities and a decision."""
    slope = f"{summary.slope:.6g}"
    if len(summary.outputs) == 1:
        (label,), (intercept,) = summary.outputs, summary.intercepts
        text = (
            f"Add the points of one bin per column. The probability of '{label}' is "
            f"1 / (1 + exp(-z)), where z = {slope} * total {intercept:+.6g}."
        )
        if threshold is None or not 0 < threshold < 1:
            return text
        # A threshold can equal a total's probability, up to rounding.
        cutoff = np.ceil((logit(threshold) - intercept) / summary.slope - 1e-9)
        return f"{text} Predict '{label}' if the total is at least {cutoff:.0f}."
    pairs = zip(summary.outputs, summary.intercepts, strict=True)
    intercepts = ", ".join(f"{intercept:.6g} for '{label}'" for label, intercept in pairs)
    return (
        "For each class, add the points of one bin per column. The probabilities are proportional "
        f"to exp({slope} * total + b), where b is {intercepts}."
    )


def format_distillation(report: Report) -> Iterator[str]:
    """Yield terminal blocks: the score differences from the blend, and any scorecard."""
    if (summary := report.distillation) is None:
        return
    yield format_paragraph(f"The {summary.model_type} model against the blend of those trials:")
    yield format_table(COST_HEADER, format_cost_rows(report), "<>")
    if summary.model_type == "scorecard":
        yield format_scorecard(report)


def format_scorecard(report: Report) -> str:
    """Return a scorecard as text: its points, and their conversion to probabilities."""
    summary = report.distillation
    if summary is None or summary.model_type != "scorecard":
        model_type = summary.model_type if summary else "blend"
        raise ImbAutoError(f"report must have model_type='scorecard'; got {model_type!r}.")
    rows = (row for term in summary.terms for row in _format_term_rows(term))
    titles = summary.outputs if len(summary.outputs) > 1 else ("Points",)
    blocks = [
        format_table(("Column", "Bin", "Rows", "Positive", *titles), rows, "<<>"),
        format_paragraph(describe_scoring(summary, report.assessment.threshold)),
    ]
    if scale_rows := format_scale_rows(summary):
        blocks.append(format_table(("Total", "Probability"), scale_rows, ">"))
    return "\n\n".join(blocks)


def _format_term_rows(term: TermTable) -> Iterator[tuple[object, ...]]:
    for i, term_bin in enumerate(term.bins[0]):
        label = escape_control_characters(term_bin.label)
        first_line, *other_lines = textwrap.wrap(
            label, MAX_LABEL_WIDTH, subsequent_indent="  "
        ) or [""]
        counts = f"{term.row_counts[i]:,}", f"{term.positive_counts[i]:,}"
        numbers = (*counts, *(int(values[i]) for values in term.values))
        yield ("" if i else term.name, first_line, *numbers)
        yield from (("", line, *[""] * len(numbers)) for line in other_lines)

"""The sentence and the tables that compare a model with a baseline."""

from collections.abc import Iterator

from imbauto.evaluation.differences import BaselineComparison, PairedScore
from imbauto.reporting.formatting import (
    format_interval,
    format_number,
    format_percent,
    get_short_title,
)
from imbauto.reporting.tables import Cell, TextTable


def summarise_baseline(comparison: BaselineComparison) -> str:
    name = "the baseline" if comparison.name == "baseline" else repr(comparison.name)
    recall = comparison.equal_flag_scores["recall"]
    conclusion = "These rows do not show which is better."
    if recall.difference.low > 0 or recall.difference.high < 0:
        conclusion = f"The model is {'better' if recall.difference.low > 0 else 'worse'}."
    return (
        f"When both flag {format_percent(comparison.equal_flagged)} of the rows, the model finds "
        f"{format_percent(recall.model)} of the positive ones, and {name} finds "
        f"{format_percent(recall.baseline)}. {conclusion} A positive difference favours the model."
    )


def tabulate_baseline(comparison: BaselineComparison) -> Iterator[TextTable]:
    yield _tabulate_scores("At equal flags", comparison.equal_flag_scores)
    title = "Ranking" if comparison.kind == "score" else "At own thresholds"
    yield _tabulate_scores(title, comparison.scores)


def _tabulate_scores(title: str, scores: dict[str, PairedScore]) -> TextTable:
    rows: list[list[str | Cell]] = [
        [
            get_short_title(name),
            format_number(score.model),
            format_number(score.baseline),
            format_number(score.difference.value, "+"),
            format_interval(score.difference),
        ]
        for name, score in scores.items()
    ]
    return TextTable([title, "Model", "Baseline", "Difference", "95% interval"], rows)

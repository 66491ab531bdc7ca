"""A table's complexity as text for a terminal."""

from collections.abc import Iterator
from itertools import repeat
from math import isnan

import pandas as pd

from imbauto.plugin.catalog import load_catalog
from imbauto.plugin.specs import MeasureSpec
from imbauto.reporting.text import format_paragraph, format_table
from imbauto.studies.complexity.result import Complexity


def format_complexity(result: Complexity, max_hardest_rows: int) -> Iterator[str]:
    """Yield the summary, the table of measures, and up to `max_hardest_rows` rows."""
    yield format_paragraph(result.verdict)
    yield _format_measures(result)
    margins = "" if result.mode == "exact" else " The margins are those of 95% intervals."
    yield format_paragraph(f"{result.basis}{margins} Higher is harder.")
    rows = result.hardest[result.hardest["enemy_share"] > 0].head(max_hardest_rows)
    if len(rows):
        qualifier = " among those sampled" if result.mode == "sampled" else ""
        title = f"The hardest rows of class '{result.positive}'{qualifier}"
        yield format_paragraph(f"{title} (the first row of data is 1):")
        yield format_table(
            ["row", "neighbours of other classes", "nearest of those", "its class"],
            (
                [row + 1, f"{fraction:.0%}", other_class_row + 1, label]
                for row, fraction, other_class_row, label, _ in rows.itertuples()
            ),
            align=">>><",
        )


def _format_measures(result: Complexity) -> str:
    values = pd.concat([result.per_class, result.gmean, result.overall], axis=1)
    errors = pd.concat([result.per_class_error, result.gmean * 0, result.overall_error], axis=1)
    header = [*result.per_class.columns, "gmean", "overall"]
    specs = load_catalog().specs(MeasureSpec)
    has_errors = result.mode != "exact"
    rows = [["rows", *(f"{count:,}" for count in result.class_counts), "", "", ""]] + [
        [
            name,
            *map(_format_cell, values.loc[name], errors.loc[name] if has_errors else repeat(0)),
            spec.summary,
        ]
        for name, spec in specs.items()
        if name in values.index
    ]
    return format_table(["measure", *header, "what it shows"], rows, align=f"<{'>' * len(header)}<")


def _format_cell(value: float, error: float) -> str:
    if isnan(value):
        return ""
    if isnan(error):
        return f"{value:.3f} +/- ?"
    return f"{value:.3f} +/- {error:.3f}" if error > 0 else f"{value:.3f}"

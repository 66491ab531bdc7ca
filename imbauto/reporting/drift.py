"""A drift check as terminal text, HTML and JSON."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from imbauto.model.drift.result import Drift
from imbauto.reporting.charts import Axis, Chart, Series
from imbauto.reporting.formatting import format_number, format_percent, format_row_count
from imbauto.reporting.html import render_template
from imbauto.reporting.tables import TextTable
from imbauto.reporting.terminal import format_text_table
from imbauto.reporting.text import format_paragraph

MAX_NAMED_COLUMNS = 5
MAX_TERMINAL_COLUMNS, MAX_HTML_COLUMNS = 10, 100
MAX_CHARTED_COLUMNS = 3


def format_drift(drift: Drift) -> Iterator[str]:
    yield format_paragraph(f"Status: {drift.status}. {summarise_drift(drift)}")
    yield format_paragraph(_describe_scores(drift))
    yield format_text_table(_tabulate_columns(drift, MAX_TERMINAL_COLUMNS, has_ranges=False))
    if len(drift.periods) > 1:
        yield format_text_table(_tabulate_periods(drift))


def render_drift_html(drift: Drift, source: str | None) -> str:
    return render_template(
        "drift.html",
        drift=drift,
        source=source,
        headline=summarise_drift(drift),
        details=_describe_scores(drift),
        columns=_tabulate_columns(drift, MAX_HTML_COLUMNS, has_ranges=True),
        score_chart=_make_score_chart(drift),
        period_charts=list(_make_period_charts(drift)) if len(drift.periods) > 1 else [],
        periods=_tabulate_periods(drift),
    )


def convert_to_record(drift: Drift) -> dict[str, Any]:
    """Return `drift` without DataFrames, for `to_json`."""
    periods = {start: convert_to_record(period) for start, period in drift.periods.items()}
    return vars(drift) | {"columns": drift.columns.to_dict("index"), "periods": periods}


def summarise_drift(drift: Drift) -> str:
    if drift.status == "ok":
        return "No change in these rows is large enough to affect the model."
    affected_columns = drift.columns[drift.columns["status"] == drift.status]
    causes = [
        f"{name!r} is {problem}" if problem else f"{name!r} has changed"
        for name, problem in affected_columns["problem"].head(MAX_NAMED_COLUMNS).items()
    ]
    if len(affected_columns) > MAX_NAMED_COLUMNS:
        causes.append(
            f"and {len(affected_columns) - MAX_NAMED_COLUMNS:,} more columns are affected"
        )
    cause = ", ".join(causes) or "no single column explains it"
    if drift.status == "invalid":
        return f"Do not rely on these rows' predictions: {cause}."
    return f"Drift has moved the model's scores: {cause}."


def _describe_scores(drift: Drift) -> str:
    scores = drift.scores
    return (
        f"The model flags {format_percent(scores.flagged)} of {drift.rows:,} rows as "
        f"'{drift.positive}', against {format_percent(scores.expected_flagged)} expected. Their "
        f"mean probability is {format_percent(scores.mean_probability)}, against "
        f"{format_percent(scores.expected_mean_probability)}, and the scores' PSI is "
        f"{format_number(scores.psi)}."
    )


def _tabulate_columns(drift: Drift, max_columns: int, *, has_ranges: bool) -> TextTable:
    def format_range(min_value: float, max_value: float) -> str:
        return "" if math.isnan(min_value) else f"{min_value:,.4g} to {max_value:,.4g}"

    rows = []
    for name, column in drift.columns.head(max_columns).to_dict("index").items():
        rows.append(
            [
                name,
                column["status"] + (column["problem"] and f" ({column['problem']})"),
                format_number(column["psi"]),
                format_number(column["effect"]),
                *(format_percent(column[key]) for key in ("missing", "unseen", "out_of_range")),
                format_number(column["score_shift"], "+"),
                format_percent(column["expected_missing"]),
                format_range(column["min"], column["max"]),
                format_range(column["expected_min"], column["expected_max"]),
            ]
        )
    title = f"Column ({len(rows)} of {len(drift.columns):,})"
    header = [title, "Status", "PSI", "Effect", "Missing", "Unseen", "Out of range"]
    header += ["Score shift", "Missing in training", "Range", "Range in training"] * has_ranges
    return TextTable(header, [row[: len(header)] for row in rows])


def _tabulate_periods(drift: Drift) -> TextTable:
    rows = [
        [
            start,
            period.status,
            format_row_count(period.rows),
            format_percent(period.scores.flagged),
            format_number(period.scores.psi),
            ", ".join(period.affected_columns[:MAX_CHARTED_COLUMNS]),
        ]
        for start, period in drift.periods.items()
    ]
    return TextTable(["Period from", "Status", "Rows", "Flagged", "Score PSI", "Columns"], rows)


def _make_ticks(max_value: float) -> list[float]:
    """Return five round ticks from 0 to at least `max_value`."""
    unit = 10.0 ** math.floor(math.log10(max(max_value, 1e-3) / 4))
    step = next(unit * factor for factor in (1, 2, 2.5, 5, 10) if 4 * unit * factor >= max_value)
    return [index * step for index in range(5)]


def _make_score_chart(drift: Drift) -> Chart:
    observed_fractions, expected_fractions = (
        drift.scores.decile_fractions,
        drift.scores.expected_decile_fractions,
    )
    return Chart(
        "Score distribution",
        "The fraction of rows in each decile of the cross-validated scores.",
        Axis("Decile, from the lowest scores", (1, 4, 7, 10), format_tick=str),
        Axis("Rows", _make_ticks(max(*observed_fractions, *expected_fractions))),
        [
            Series("Expected", "guide", list(enumerate(expected_fractions, 1))),
            Series("These rows", "first", list(enumerate(observed_fractions, 1)), has_markers=True),
        ],
    )


def _make_period_charts(drift: Drift) -> Iterator[Chart]:
    starts, periods = list(drift.periods), list(drift.periods.values())
    x_axis = Axis("Period", (0, len(starts) - 1), format_tick=lambda index: starts[int(index)])
    flagged_fractions = [period.scores.flagged for period in periods]
    expected_fraction = drift.scores.expected_flagged
    alarm_points = [
        point for point in enumerate(flagged_fractions) if periods[point[0]].status != "ok"
    ]
    yield Chart(
        "Flagged rows",
        "The fraction that the decision rule flags in each period.",
        x_axis,
        Axis("Flagged", _make_ticks(max(*flagged_fractions, expected_fraction))),
        [
            Series(
                "Expected", "guide", [(0, expected_fraction), (len(starts) - 1, expected_fraction)]
            ),
            Series("These rows", "first", list(enumerate(flagged_fractions)), has_markers=True),
            Series("Drifted or invalid", "rule", alarm_points, has_line=False, has_markers=True),
        ],
    )
    effect_sizes = pd.concat([period.columns["effect"] for period in periods], axis=1).sum(axis=1)
    names = effect_sizes.nlargest(MAX_CHARTED_COLUMNS).index
    for key, title, caption in (
        ("effect", "Effect", "How far each column's change moves the scores."),
        ("psi", "PSI", "How far each column's distribution is from that in training."),
    ):
        series = [
            Series(name, style, list(enumerate(item.columns.at[name, key] for item in periods)))
            for name, style in zip(names, ("first", "second", "third"), strict=False)
        ]
        ticks = _make_ticks(max(0.3, *(value for item in series for _, value in item.points)))
        y_axis = Axis(title, ticks, format_tick="{:g}".format)
        yield Chart(f"{title} by column", caption, x_axis, y_axis, series)

"""The geometry of the report's plots. A template turns it into SVG."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from imbauto.evaluation.report import Assessment
from imbauto.reporting.formatting import format_percent

PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, PLOT_BOTTOM = 48, 282, 16, 216
MAX_DECADES = 5
CALIBRATION_LIMITS = 0.001, 0.01, 0.05, 0.2, 0.5, 1
DECISION_CURVE_LIMITS = 0.2, 0.4

type Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """An axis from the first tick to the last, transformed by `scale`."""

    title: str
    ticks: Sequence[float] = (0, 0.25, 0.5, 0.75, 1)
    scale: Callable[[float], float] = float
    format_tick: Callable[[float], str] = format_percent

    def to_pixel(self, value: float, start: float, end: float) -> float:
        min_tick, max_tick = self.ticks[0], self.ticks[-1]
        scaled_value, scaled_min, scaled_max = map(
            self.scale, (min(max(value, min_tick), max_tick), min_tick, max_tick)
        )
        return round(
            start + (end - start) * (scaled_value - scaled_min) / (scaled_max - scaled_min), 1
        )


@dataclass(frozen=True)
class Series:
    """Points in the units of the axes. `style` is a class of the style sheet."""

    label: str
    style: str
    points: Sequence[Point]
    has_line: bool = True
    has_markers: bool = False
    annotation: str = ""  # Displayed above the last point.


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]

    box = PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, PLOT_BOTTOM

    def to_pixels(self, points: Iterable[Point]) -> list[Point]:
        """Convert `points` to SVG coordinates, skipping those with a NaN."""
        return [
            (self.x.to_pixel(x, PLOT_LEFT, PLOT_RIGHT), self.y.to_pixel(y, PLOT_BOTTOM, PLOT_TOP))
            for x, y in points
            if not math.isnan(x + y)
        ]


def make_charts(assessment: Assessment) -> list[Chart]:
    """Return the report's charts, or an empty list if the rows have only one class."""
    if not 0 < assessment.prevalence < 1:
        return []
    charts = [_make_precision_recall_chart(assessment)]
    if assessment.threshold is not None:
        charts.append(_make_threshold_chart(assessment, assessment.threshold))
    return [*charts, _make_calibration_chart(assessment), _make_decision_curve(assessment)]


def _make_precision_recall_chart(assessment: Assessment) -> Chart:
    curves, scores, prevalence = assessment.curves, assessment.scores, assessment.prevalence
    # A step function, since linear interpolation would overstate precision.
    segments = zip(pairwise((0.0, *curves.recall)), curves.precision, strict=False)
    step_points = [(recall, precision) for recalls, precision in segments for recall in recalls]
    label, baseline = f"Random ({format_percent(prevalence)})", [(0, prevalence), (1, prevalence)]
    series = [Series(label, "guide", baseline), Series("Model", "first", step_points)]
    if assessment.confusion and scores["flagged"].value:
        point = scores["recall"].value, scores["precision"].value
        series.append(Series("Decision rule", "rule", [point], has_line=False, has_markers=True))
    return Chart(
        "Precision and recall",
        "Finding more of the positive rows means accepting more false alarms.",
        Axis("Positive rows found (recall)"),
        Axis("Flags that are right (precision)"),
        series,
    )


def _make_threshold_chart(assessment: Assessment, threshold: float) -> Chart:
    curves = assessment.curves
    min_value = min(assessment.prevalence, threshold or 1.0) / 5
    decade_count = min(max(math.ceil(-math.log10(min_value)), 2), MAX_DECADES)
    ticks = [10.0**exponent for exponent in range(-decade_count, 1)]
    series = [
        Series(label, style, _clip_curve(ticks[0], curves.thresholds, values))
        for label, style, values in (
            ("Recall", "first", curves.recall),
            ("Precision", "second", curves.precision),
            ("Flagged", "third", curves.flagged),
        )
    ]
    line = [(threshold, 0.0), (threshold, 1.0)]
    series.append(Series("Decision rule", "rule", line, annotation=f"{threshold:.3g}"))
    return Chart(
        "Choosing a threshold",
        "The result of flagging every row at or above a probability.",
        Axis("Probability threshold (log scale)", ticks, math.log10, "{:g}".format),
        Axis("Proportion"),
        series,
    )


def _clip_curve(start: float, thresholds: Sequence[float], values: Sequence[float]) -> list[Point]:
    """Drop the points below `start`, and extend the curve to that threshold."""
    points = [point for point in zip(thresholds, values, strict=True) if point[0] >= start]
    return [*points, (start, points[-1][1])] if points else []


def _make_calibration_chart(assessment: Assessment) -> Chart:
    curves = assessment.curves
    rates = [rate for rate in curves.stated + curves.observed if 0 <= rate <= 1]
    axis_limit = next(limit for limit in CALIBRATION_LIMITS if limit >= max(rates, default=1.0))
    ticks = [axis_limit * fraction for fraction in (0, 0.05, 0.2, 0.5, 1)]
    bins = list(zip(curves.stated, curves.observed, strict=True))
    return Chart(
        "Calibration",
        "Near the diagonal, a predicted 20% means that one row in five is positive.",
        Axis("Predicted probability (root scale)", ticks, math.sqrt),
        Axis("Observed frequency", ticks, math.sqrt),
        [
            Series("Perfect", "guide", [(0, 0), (axis_limit, axis_limit)]),
            Series("Groups of rows", "first", bins, has_markers=True),
        ],
    )


def _make_decision_curve(assessment: Assessment) -> Chart:
    """Plot the net benefit (Vickers and Elkin 2006), as a fraction of the prevalence."""
    curves, prevalence = assessment.curves, assessment.prevalence
    limit = next((limit for limit in DECISION_CURVE_LIMITS if limit > 10 * prevalence), 0.8)

    def compute_point(threshold: float, recall: float, flagged_fraction: float) -> Point:
        false_alarms = flagged_fraction / prevalence - recall
        return threshold, recall - false_alarms * threshold / (1 - threshold)

    # Flagging all rows has no benefit from the prevalence up.
    flag_all_points = [
        compute_point(x_value, 1, 1)
        for x_value in np.linspace(0, min(prevalence, limit), 20).tolist()
    ]
    thresholds = np.linspace(0, limit, 81)
    counts = np.searchsorted(np.negative(curves.thresholds), -thresholds, side="right")
    recall, flagged_fraction = np.r_[0, curves.recall][counts], np.r_[0, curves.flagged][counts]
    return Chart(
        "Decision curve",
        "Positives found minus false alarms weighted by the threshold's odds. The model is useful "
        "where it is above both alternatives.",
        Axis("Probability threshold", np.linspace(0, limit, 5).tolist(), float, "{:g}".format),
        Axis("Standardised net benefit", (-0.25, 0, 0.25, 0.5, 0.75, 1)),
        [
            Series("Flag all", "second", flag_all_points),
            Series("Flag none", "guide", [(0, 0), (limit, 0)]),
            Series(
                "Model", "first", list(map(compute_point, thresholds, recall, flagged_fraction))
            ),
        ],
    )

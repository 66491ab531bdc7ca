"""Plot a table's complexity against that of a knowledge base's datasets."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

REFERENCE_COLOUR, POSITIVE_COLOUR, OTHER_COLOUR = "0.7", "C1", "C0"


def plot_complexity(
    values: pd.DataFrame,
    errors: pd.DataFrame,
    class_counts: pd.Series,
    positive_index: int,
    reference_measures: pd.DataFrame,
    title: str,
) -> Figure:
    """Plot per-class `values` and `errors` against the meta-features in `reference_measures`."""
    figure = pyplot.figure(figsize=(11, 5.6), layout="constrained")
    has_n3 = "N3" in values.index
    panels = figure.subplots(1, 1 + has_n3, squeeze=False)[0]
    _draw_measures(panels[0], values, errors, positive_index, reference_measures)
    if has_n3:
        fraction = class_counts.iloc[positive_index] / class_counts.sum()
        _draw_n3_scatter(
            panels[1], fraction, values.loc["N3"].iloc[positive_index], reference_measures
        )
    figure.suptitle(title, fontsize="medium", parse_math=False)
    return figure


def _draw_measures(
    axes: Axes,
    values: pd.DataFrame,
    errors: pd.DataFrame,
    column: int,
    reference_measures: pd.DataFrame,
) -> None:
    indices = np.arange(len(values))
    points = reference_measures.reindex(
        columns=[f"per_class.{name}_minority" for name in values.index]
    )
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, points.shape)
    axes.scatter(
        points, indices + jitter, s=4, color=REFERENCE_COLOUR, label="known minority classes"
    )
    other_values = np.delete(values.to_numpy(), column, axis=1)
    other_indices = indices.repeat(other_values.shape[1])
    axes.scatter(
        other_values, other_indices, marker="|", s=90, color=OTHER_COLOUR, label="other classes"
    )
    margins = errors.iloc[:, column].fillna(0)
    name = textwrap.shorten(f"class '{values.columns[column]}'", 40)
    axes.errorbar(
        values.iloc[:, column], indices, xerr=margins, fmt="o", color=POSITIVE_COLOUR, label=name
    )
    axes.set_yticks(indices, values.index)
    axes.invert_yaxis()
    axes.set_xlabel("complexity (higher is harder)")
    legend = axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _draw_n3_scatter(
    axes: Axes, fraction: float, n3: float, reference_measures: pd.DataFrame
) -> None:
    points = reference_measures.reindex(
        columns=["size.minority_share", "per_class.N3_minority"]
    ).dropna()
    axes.scatter(points.iloc[:, 0], points.iloc[:, 1], s=14, color=REFERENCE_COLOUR)
    axes.scatter(fraction, n3, s=260, marker="*", color=POSITIVE_COLOUR, edgecolor="black")
    axes.set(xscale="log", xlabel="minority class fraction", ylabel="N3 of the minority class")
    axes.set(xlim=(min(axes.get_xlim()[0], 0.005), 1), ylim=(-0.05, 1.05))
    axes.xaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    axes.tick_params(which="minor", labelbottom=False)
    if len(points):
        easier_fraction = (points["per_class.N3_minority"] < n3).mean()
        title = f"Harder than {easier_fraction:.0%} of {len(points)} known datasets"
        axes.set_title(title, size="medium")

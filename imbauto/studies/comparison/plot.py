"""The critical-difference plot (Demšar 2006), with the bars taken from Wilcoxon and Holm."""

from io import BytesIO

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from imbauto.errors import ImbAutoError
from imbauto.studies.comparison.statistics import SIGNIFICANCE_LEVEL, Pair, find_cliques

LINE_COLOUR, BAR_COLOUR = "#17232e", "#1769aa"
BAR_STEP = 0.5
INCHES_PER_LINE = 0.27
INCHES_PER_CHARACTER = 0.085


def plot_ranks(ranks: pd.Series, tests: list[Pair], title: str) -> Figure:
    if ranks.empty:
        raise ImbAutoError("plot needs a dataset or fold with scores for all candidates; got none.")
    candidate_count, left_count = len(ranks), (len(ranks) + 1) // 2
    cliques = find_cliques(list(ranks.index), tests)
    first_line = 1 + BAR_STEP * len(cliques)
    line_count = first_line + left_count
    width = 6.5 + 2 * INCHES_PER_CHARACTER * max(map(len, ranks.index))
    figure = Figure(figsize=(width, 1.3 + INCHES_PER_LINE * line_count), layout="constrained")
    axes = figure.subplots()
    axes.set(xlim=(1, max(candidate_count, 2)), ylim=(line_count, 0), yticks=[])
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.xaxis.tick_top()
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title(f"Mean rank: {title}", fontsize=11, pad=10)
    label = f"A bar joins candidates that do not differ (Wilcoxon, Holm, {SIGNIFICANCE_LEVEL:.0%})."
    axes.set_xlabel(label, size=9)

    for i, (name, rank) in enumerate(ranks.items()):
        is_left = i < left_count
        y = first_line + (i if is_left else candidate_count - 1 - i)
        axis_limit = axes.get_xlim()[not is_left]
        axes.plot(
            [rank, rank, axis_limit], [0, y, y], color=LINE_COLOUR, linewidth=1, clip_on=False
        )
        axes.annotate(
            f"{name} ({rank:.2f})",
            (axis_limit, y),
            xytext=(-6 if is_left else 6, 0),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
            parse_math=False,
        )
    for j, (start, end) in enumerate(cliques, start=1):
        rank_range, height = ranks.iloc[[start, end]], [BAR_STEP * j] * 2
        axes.plot(
            rank_range, height, "o-", color=BAR_COLOUR, linewidth=4, markersize=4, clip_on=False
        )
    return figure


def render_figure(figure: Figure, image_format: str = "png") -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format=image_format, dpi=130)
    return buffer.getvalue()

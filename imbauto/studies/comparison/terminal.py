"""The sections of a comparison's text summary. A section that does not apply is empty."""

import math
from collections.abc import Iterator

import pandas as pd

from imbauto.data.parsing.cells import format_count
from imbauto.reporting.formatting import UNDEFINED_TEXT, format_number, get_short_title
from imbauto.reporting.text import format_paragraph, format_table
from imbauto.studies.comparison.cells import Cell
from imbauto.studies.comparison.statistics import SIGNIFICANCE_LEVEL, Pair, select_complete_blocks

MAX_PAIRS = 28
MAX_COLUMNS = 8


def format_title(metric: str, is_tuned: bool, blocks: pd.DataFrame, unit: str) -> str:
    rule = "calibrated and tuned" if is_tuned else "by each pipeline's own rule"
    block_count = format_count(len(select_complete_blocks(blocks)), unit.removesuffix("s"))
    return f"{get_short_title(metric)}, {rule}, over {block_count}"


def format_ranking(
    ranks: pd.Series, scores: pd.DataFrame, alternative_scores: pd.DataFrame, is_tuned: bool
) -> str:
    mean_scores = [select_complete_blocks(table).mean() for table in (scores, alternative_scores)]
    rows = [
        [name, f"{rank:.2f}", *(format_number(mean.get(name, math.nan)) for mean in mean_scores)]
        for name, rank in ranks.items()
    ]
    header = ["Candidate", "Mean rank", "Score", "By own rule" if is_tuned else "If tuned"]
    return format_table(header, rows, "<>") if rows else ""


def format_scores(scores: pd.DataFrame) -> str:
    if len(scores) < 2 or len(scores.columns) > MAX_COLUMNS:
        return ""
    rows = ([name, *map(format_number, row)] for name, row in scores.iterrows())
    return format_table(["Dataset", *scores.columns], rows, "<>")


def format_missing_cells(cells: list[Cell]) -> str:
    rows = [[cell.candidate, cell.dataset, cell.status, cell.reason] for cell in cells]
    return format_table(["No score for", "On", "Status", "Reason"], rows) if rows else ""


def format_pairs(tests: list[Pair]) -> str:
    """List every pair or, above `MAX_PAIRS`, those that include the best candidate."""
    if len(tests) > MAX_PAIRS:
        tests = [pair for pair in tests if pair.first == tests[0].first]
    header = ["Candidate", "Against", "Wins", "Ties", "Losses", "Wilcoxon p", "Holm p", "Differ"]
    rows = [
        [
            *(pair.first, pair.second, pair.wins, pair.ties, pair.losses),
            *(_format_p(pair.p_value), _format_p(pair.p_holm), "yes" if pair.differ else "no"),
        ]
        for pair in tests
    ]
    return format_table(header, rows, "<<>") if rows else ""


def format_remarks(blocks: pd.DataFrame, unit: str, friedman_p: float, pair_count: int) -> str:
    return format_paragraph(" ".join(_generate_remarks(blocks, unit, friedman_p, pair_count)))


def _generate_remarks(
    blocks: pd.DataFrame, unit: str, friedman_p: float, pair_count: int
) -> Iterator[str]:
    block_count = len(blocks)
    if not math.isnan(friedman_p):
        yield f"Friedman's test that all rank alike gives p = {_format_p(friedman_p)}."
    if excluded_count := block_count - len(select_complete_blocks(blocks)):
        yield (
            f"Ranks and means leave out {excluded_count} of the {block_count} {unit}, where a "
            "score is missing. Each pair uses all that both have."
        )
    if block_count and 2.0 ** (1 - block_count) * pair_count >= SIGNIFICANCE_LEVEL:
        alpha = f"{SIGNIFICANCE_LEVEL:.0%}"
        yield f"{block_count} {unit} are too few for any pair to differ at the {alpha} level."
    if unit == "folds" and pair_count:
        yield (
            "With one dataset, the folds are the pairs. They share training rows, so the p-values "
            "are too small and apply only to this table."
        )


def _format_p(value: float) -> str:
    return UNDEFINED_TEXT if math.isnan(value) else f"{value:.2g}"

"""Ranks and tests over a table of scores, after Demšar (2006) and Benavoli et al. (2016).

A table has one row per block (a dataset or a fold) and one column per candidate. Higher is better,
and NaN is a cell without a score.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from imbauto.arrays import Floats

SIGNIFICANCE_LEVEL = 0.05
# Scores that differ only by the rounding of sums are ties.
SIGNIFICANT_DECIMALS = 10
MAX_EXACT_BLOCKS = 100


@dataclass(frozen=True)
class Pair:
    """Two candidates on the blocks where both have a score. Wins are those of `first`.

    Attributes
    ----------
    p_value : float
        Of the two-sided Wilcoxon signed-rank test. NaN if the two share no block.
    p_holm : float
        The same, corrected for the number of pairs.
    """

    first: str
    second: str
    wins: int
    ties: int
    losses: int
    p_value: float
    p_holm: float = math.nan

    @property
    def differ(self) -> bool:
        return self.p_holm < SIGNIFICANCE_LEVEL


def select_complete_blocks(scores: pd.DataFrame) -> pd.DataFrame:
    """Keep the candidates that have any score, and the blocks on which all of those do."""
    return scores.dropna(axis="columns", how="all").dropna().round(SIGNIFICANT_DECIMALS)


def compute_mean_ranks(scores: pd.DataFrame) -> pd.Series:
    """Return each candidate's Friedman rank, best first. The best possible is 1."""
    ranks = select_complete_blocks(scores).rank(axis="columns", ascending=False).mean()
    return ranks.dropna().sort_values(kind="stable")


def compute_friedman_p(scores: pd.DataFrame) -> float:
    """Return the Friedman test's p-value, or NaN without three candidates and two blocks."""
    complete_scores = select_complete_blocks(scores)
    if complete_scores.shape[1] < 3 or len(complete_scores) < 2:
        return math.nan
    if (complete_scores.nunique(axis="columns") == 1).all():
        return 1.0
    return float(stats.friedmanchisquare(*complete_scores.to_numpy().T).pvalue)


def compare_pairs(scores: pd.DataFrame) -> list[Pair]:
    """Test each pair of candidates that have scores, with the better ranked one first."""
    scored_names = scores.dropna(axis="columns", how="all").columns
    order = dict.fromkeys([*compute_mean_ranks(scores).index, *scored_names])
    pairs = [
        _run_wilcoxon(
            first_name, second_name, (scores[first_name] - scores[second_name]).dropna().to_numpy()
        )
        for first_name, second_name in combinations(order, 2)
    ]
    adjusted_p_values = apply_holm_correction(np.array([pair.p_value for pair in pairs])).tolist()
    return [
        replace(pair, p_holm=p_holm) for pair, p_holm in zip(pairs, adjusted_p_values, strict=True)
    ]


def apply_holm_correction(p_values: Floats) -> Floats:
    """Correct by Holm's step-down method (1979). NaN values are ignored and preserved."""
    test_count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:test_count]
    adjusted_p_values = p_values.copy()
    adjusted_p_values[order] = np.maximum.accumulate(p_values[order] * np.arange(test_count, 0, -1))
    return adjusted_p_values.clip(max=1)


def compute_signed_rank_p(differences: Floats) -> float:
    """Return Wilcoxon's two-sided p-value for differences that are not 0, exact even with ties.

    Given ties, SciPy enumerates all sign patterns, which takes 0.25 seconds for 12 blocks.
    """
    if len(differences) > MAX_EXACT_BLOCKS:
        return float(stats.wilcoxon(differences).pvalue)
    # Tied ranks are multiples of 0.5, so doubling makes them integers.
    ranks = (2 * stats.rankdata(np.abs(differences))).astype(int)
    smaller_sum = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    probabilities = np.zeros(smaller_sum + 1)
    probabilities[0] = 1
    for rank in ranks:
        probabilities[rank:] += probabilities[:-rank].copy()
        probabilities /= 2
    return min(2 * float(probabilities.sum()), 1.0)


def find_cliques(ranked_names: Sequence[str], pairs: Collection[Pair]) -> list[tuple[int, int]]:
    """Return the first and last index of each maximal range in which no two candidates differ."""
    differing_pairs = {frozenset((pair.first, pair.second)) for pair in pairs if pair.differ}
    ranges, end = [], 0
    for start in range(len(ranked_names)):
        previous_end = end = max(end, start)
        while end + 1 < len(ranked_names) and not any(
            {ranked_names[end + 1], other_candidate} in differing_pairs
            for other_candidate in ranked_names[start : end + 1]
        ):
            end += 1
        if end > previous_end:
            ranges.append((start, end))
    return ranges


def _run_wilcoxon(first_name: str, second_name: str, differences: Floats) -> Pair:
    differences = differences.round(SIGNIFICANT_DECIMALS)
    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    p_value = compute_signed_rank_p(differences[differences != 0]) if len(differences) else math.nan
    return Pair(first_name, second_name, wins, len(differences) - wins - losses, losses, p_value)

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from imbauto.studies.comparison.statistics import (
    Pair,
    apply_holm_correction,
    compare_pairs,
    compute_friedman_p,
    compute_mean_ranks,
    compute_signed_rank_p,
    find_cliques,
)

# a always beats b, and b always beats c.
ORDERED_SCORES = pd.DataFrame(
    {name: 0.5 + step * np.arange(1, 9) / 100 for step, name in enumerate("cba")}
)


def test_consistent_order_matches_hand_computed_statistics():
    assert compute_mean_ranks(ORDERED_SCORES).to_dict() == {"a": 1, "b": 2, "c": 3}
    # The statistic is 2 * 8 blocks, on two degrees of freedom.
    assert compute_friedman_p(ORDERED_SCORES) == pytest.approx(math.exp(-8))
    # Two of the 2**8 patterns of signs are as extreme, and there are three tests.
    assert compare_pairs(ORDERED_SCORES)[0] == Pair("a", "b", 8, 0, 0, 2 / 256, 6 / 256)


@pytest.mark.parametrize("seed", range(8))
def test_signed_ranks_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    tied_differences = rng.choice([-2.0, -1, 1, 2, 3], 2 + seed)
    for differences in (
        tied_differences,
        rng.normal(0.4, size=5 + 6 * seed),
        rng.normal(0.2, size=150),
    ):
        assert compute_signed_rank_p(differences) == pytest.approx(
            stats.wilcoxon(differences).pvalue
        )


def test_holm_correction_skips_nan():
    corrected_p_values = apply_holm_correction(np.array([0.04, 0.01, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(corrected_p_values, [0.06, 0.03, np.nan, 0.06, 0.02])


def test_a_missing_cell_is_neither_a_win_nor_a_loss():
    scores = ORDERED_SCORES.assign(never=np.nan)
    scores.loc[:2, "a"] = np.nan

    assert compute_mean_ranks(scores).to_dict() == {"a": 1, "b": 2, "c": 3}
    assert {
        (pair.first, pair.second): (pair.wins, pair.ties, pair.losses)
        for pair in compare_pairs(scores)
    } == {("a", "b"): (5, 0, 0), ("a", "c"): (5, 0, 0), ("b", "c"): (8, 0, 0)}


def test_scores_that_differ_only_by_rounding_are_ties():
    scores = pd.DataFrame({"a": [0.1 + 0.2] * 9, "b": 0.3, "c": 0.3})
    assert set(compute_mean_ranks(scores)) == {2}
    assert compute_friedman_p(scores) == 1
    assert all((pair.ties, pair.p_holm) == (9, 1) for pair in compare_pairs(scores))


@pytest.mark.parametrize(
    ("differing_pairs", "expected_cliques"),
    [
        ([], [(0, 3)]),
        (["ac", "ad"], [(0, 1), (1, 3)]),
        (["ab", "ac", "ad", "bc", "bd"], [(2, 3)]),
        (["bc"], [(0, 1), (2, 3)]),
    ],
)
def test_cliques_exclude_differing_pairs(differing_pairs, expected_cliques):
    assert (
        find_cliques("abcd", [Pair(*names, 0, 0, 0, 0.0, 0.0) for names in differing_pairs])
        == expected_cliques
    )


@settings(derandomize=True, database=None, max_examples=30, deadline=None)
@given(arrays(float, (6, 3), elements=st.sampled_from([0.1, 0.5, 0.7, np.nan]), fill=st.nothing()))
def test_ranks_and_p_values_are_valid_for_any_table(values):
    scores = pd.DataFrame(values, columns=list("abc"))
    ranks = compute_mean_ranks(scores)
    assert ranks.sum() == pytest.approx(len(ranks) * (len(ranks) + 1) / 2)
    for pair in compare_pairs(scores):
        block_count = len(scores[[pair.first, pair.second]].dropna())
        assert pair.wins + pair.ties + pair.losses == block_count
        assert 0 < pair.p_value <= pair.p_holm <= 1 if block_count else math.isnan(pair.p_holm)

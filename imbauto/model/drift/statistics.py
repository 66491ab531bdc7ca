"""Compare the counts of a batch with those of a reference sample."""

import numpy as np
from numpy.typing import ArrayLike

from imbauto.arrays import Floats, Mask

# By Chernoff's bound, chance exceeds this log likelihood ratio about once in 10,000 tests.
MIN_LOG_LIKELIHOOD_RATIO = 9.0


def to_fractions(counts: Floats, totals: Floats | None = None) -> Floats:
    """Divide by `totals`, which are by default the sums along the last axis. 0 / 0 is 0."""
    totals = counts.sum(axis=-1, keepdims=True) if totals is None else totals
    return np.asarray(counts / np.where(totals > 0, totals, 1))


def are_significantly_different(
    observed_fractions: ArrayLike,
    observed_size: ArrayLike,
    expected_fractions: ArrayLike,
    expected_size: ArrayLike,
) -> Mask:
    """Apply the two-sample G-test to each pair of proportions."""
    observed_proportion, expected_proportion = (
        np.clip(observed_fractions, 0, 1),
        np.clip(expected_fractions, 0, 1),
    )
    observed_count, expected_count = (
        np.asarray(observed_size) + 1e-9,
        np.asarray(expected_size) + 1e-9,
    )
    pooled_proportion = (
        (observed_count * observed_proportion + expected_count * expected_proportion)
        / (observed_count + expected_count)
    ).clip(1e-15, 1 - 1e-15)

    def compute_divergence(fraction: Floats) -> Floats:
        return np.asarray(
            _compute_relative_entropy(fraction, pooled_proportion)
            + _compute_relative_entropy(1 - fraction, 1 - pooled_proportion)
        )

    log_ratios = observed_count * compute_divergence(
        observed_proportion
    ) + expected_count * compute_divergence(expected_proportion)
    return np.asarray(log_ratios > MIN_LOG_LIKELIHOOD_RATIO)


def compute_psi(observed_counts: Floats, expected_counts: Floats) -> Floats:
    """Return the population stability index of bin counts along the last axis."""
    # One pseudo-row, distributed as in the other sample, keeps an empty bin's term finite.
    observed_fractions = to_fractions(observed_counts + to_fractions(expected_counts))
    expected_fractions = to_fractions(expected_counts + to_fractions(observed_counts))
    return np.asarray(
        (
            _compute_relative_entropy(observed_fractions, expected_fractions)
            + _compute_relative_entropy(expected_fractions, observed_fractions)
        ).sum(axis=-1)
    )


def _compute_relative_entropy(p: Floats, q: Floats) -> Floats:
    """Return ``p * log(p / q)``, or 0 where `p` is 0, without importing SciPy."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(p == 0, 0.0, p * np.log(p / q))

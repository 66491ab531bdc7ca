"""Estimate missing scores from similar candidates' scores on the same dataset.

This is Slope One (Lemire and Maclachlan, 2005), with each pair of candidates weighted by how
little their scores differ instead of by how many datasets they share.
"""

import numpy as np

from imbauto.arrays import Floats, Labels

# A pair's weight is its mean squared difference to the power of minus this.
WEIGHT_EXPONENT = 8
# Added to a pair's sum of squared differences, in units of the scores' variance within a dataset,
# so that a few chance ties do not make unrelated candidates similar.
SAME_LEARNER_PRIOR, OTHER_LEARNER_PRIOR = 0.001, 4.0
# Added to a pair's count of shared datasets, which can be 0.
PSEUDO_COUNT = 0.05
# The weight, in datasets, of 0 in a pair's mean difference.
OFFSET_PRIOR_WEIGHT = 30
# The weight, in candidates, of 1 in a dataset's relative error.
SCALE_PRIOR_WEIGHT = 3
# The ratio of the errors' standard deviation to their mean absolute value. They are heavy-tailed.
DEVIATION_FACTOR = 1.75


def estimate_scores(scores: Floats, learners: Labels) -> tuple[Floats, Floats]:
    """Estimate each score from the other candidates', with the standard deviation of its error.

    Parameters
    ----------
    scores : ndarray of shape (datasets, candidates)
        NaN where missing. Each row has at least one score.
    learners : ndarray of shape (candidates,)
        Candidates with the same learner are presumed to be similar.
    """
    is_measured = (~np.isnan(scores)).astype(float)
    levels = np.nanmean(scores, axis=1, keepdims=True)
    deviations = np.nan_to_num(scores - levels)
    offsets, pair_variances, weights = _compare_candidates(deviations, is_measured, learners)
    totals = is_measured @ weights.T
    estimates = (deviations @ weights.T + is_measured @ (weights * offsets).T) / totals
    errors = np.sqrt(is_measured @ (weights * pair_variances).T / totals)

    # Scores are far noisier on some datasets, as the estimates of their measured scores show.
    relative_errors = is_measured * np.abs(deviations - estimates) / errors
    scales = (relative_errors.sum(axis=1) + SCALE_PRIOR_WEIGHT) / (
        is_measured.sum(axis=1) + SCALE_PRIOR_WEIGHT
    )
    return levels + estimates, DEVIATION_FACTOR * scales[:, None] * errors


def _compare_candidates(
    deviations: Floats, is_measured: Floats, learners: Labels
) -> tuple[Floats, Floats, Floats]:
    """Return each pair's mean difference, the variance about it, and the pair's weight."""
    counts = is_measured.T @ is_measured
    sums, squares = deviations.T @ is_measured, np.square(deviations).T @ is_measured
    squared_differences = (squares + squares.T - 2 * deviations.T @ deviations).clip(0)
    variance = max(float(np.median(np.square(deviations).sum(1) / is_measured.sum(1))), 1e-6)
    priors = np.where(learners[:, None] == learners, SAME_LEARNER_PRIOR, OTHER_LEARNER_PRIOR)

    offsets = (sums - sums.T) / (counts + OFFSET_PRIOR_WEIGHT)
    residual_squares = (squared_differences - counts * offsets**2).clip(0)
    pair_variances = (residual_squares + variance * priors / (counts + 1)) / counts.clip(1)
    mean_squares = (squared_differences / variance + priors) / (counts + PSEUDO_COUNT)
    weights = mean_squares**-WEIGHT_EXPONENT
    # A candidate estimates itself only on a dataset that has no other score.
    np.fill_diagonal(weights, 1e-150)
    return offsets, pair_variances, weights

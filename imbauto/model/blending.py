"""Select the trials that form the blend, and fit their weights."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.subsampling import sample_by_residual
from imbauto.evaluation.calibration import (
    MANY_CLASSES,
    MIN_MARGIN_STD,
    Calibration,
    compute_log_loss,
    fit_calibration,
    fit_intercepts,
    fit_platt_scaling,
    to_probabilities,
)
from imbauto.evaluation.targets import OutOfFoldTargets

# Weights are fitted for this many trials, of which the last few are chosen for diversity.
MAX_POOL_SIZE = 16
MAX_DIVERSE_TRIALS = 6
# Each member slows prediction, so small weights are pruned.
MAX_MEMBERS = 8
MIN_WEIGHT = 0.04
# A trial is considered only if its log-loss gain over the prior is this fraction of the best.
MIN_GAIN_FRACTION = 0.3
MAX_ROWS, MIN_ROWS_PER_CLASS = 9000, 500
MIN_ROWS_TO_REUSE_SLOPES = 300
# The minority row count at which the data outweighs the shrinkage towards equal weights.
SHRINKAGE = 10.0


@dataclass(frozen=True, eq=False)
class BlendWeights:
    """The indices of the selected trials, their weights, and the calibration of their margins."""

    members: Ints
    weights: Floats
    calibration: Calibration

    def apply(self, margins: Floats) -> Floats:
        """Blend margins of shape (all trials, rows, classes - 1)."""
        return self.calibration.apply(margins[self.members])


def fit_blend_weights(
    margins: Floats, scales: Floats, losses: Floats, targets: OutOfFoldTargets
) -> BlendWeights:
    """Fit non-negative weights on calibrated margins, shrunk towards equal ones, and prune them.

    Parameters
    ----------
    margins : ndarray of shape (trials, rows, classes - 1)
    scales, losses : ndarray of shape (trials,)
        Each trial's Platt slope, and its log loss after that scaling.
    """
    gains = -(targets.class_proportions @ np.log(targets.class_proportions)) - losses
    qualified_count = max(1, np.count_nonzero(gains >= MIN_GAIN_FRACTION * gains.max()))
    ranked_indices = np.argsort(losses, kind="stable")[:qualified_count]
    members = ranked_indices[
        _select_diverse_trials(margins[ranked_indices] * scales[ranked_indices, None, None])
    ]
    prior = np.full(len(members), 1 / len(members))
    while True:
        scaled_margins = margins[members] * scales[members, None, None]
        # The weights' sum is the blend's calibration, so only their differences are shrunk.
        differences = np.eye(len(members)) - 1 / len(members)
        calibration = fit_calibration(scaled_margins, targets, prior, SHRINKAGE * differences + 0.1)
        if calibration.apply(scaled_margins).std(axis=0).max() < MIN_MARGIN_STD / 2:
            calibration = fit_intercepts(prior, scaled_margins, targets)
        weights = calibration.slopes / calibration.slopes.sum()
        retained_indices = np.argsort(-weights, kind="stable")[:MAX_MEMBERS]
        retained_indices = retained_indices[
            weights[retained_indices] >= min(MIN_WEIGHT, weights.max())
        ]
        if len(retained_indices) == len(members):
            slopes = calibration.slopes * scales[members]
            return BlendWeights(members, weights, Calibration(slopes, calibration.intercepts))
        members, prior = (
            members[retained_indices],
            np.full(len(retained_indices), 1 / len(retained_indices)),
        )


def _calibrate_weights(
    weights: Floats, margins: Floats, scales: Floats, losses: Floats, targets: OutOfFoldTargets
) -> BlendWeights:
    """Blend all the trials in the ratio of `weights`, in place of `fit_blend_weights`."""
    weights = weights / weights.sum()
    platt = fit_platt_scaling(np.tensordot(weights * scales, margins, 1), targets)
    calibration = Calibration(platt.slopes[0] * weights * scales, platt.intercepts)
    return BlendWeights(np.arange(len(weights)), weights, calibration)


def _select_diverse_trials(margins: Floats) -> list[int]:
    """Return the indices of the best trials, then of those most distant from any selected.

    A long search fills the top ranks with near-duplicates, which add little to a blend.
    """
    flat_margins = (margins - margins.mean(axis=1, keepdims=True)).reshape(len(margins), -1)
    products = flat_margins @ flat_margins.T
    distances = np.diag(products)[:, None] + np.diag(products) - 2 * products
    selected_indices = list(range(min(len(margins), MAX_POOL_SIZE - MAX_DIVERSE_TRIALS)))
    while len(selected_indices) < min(len(margins), MAX_POOL_SIZE):
        min_distances = distances[selected_indices].min(axis=0)
        min_distances[selected_indices] = -np.inf
        selected_indices.append(int(min_distances.argmax()))
    return selected_indices


def fit_platt_slopes(margins: Floats, targets: OutOfFoldTargets) -> tuple[Floats, Floats]:
    """Return each trial's Platt slope, and its log loss after that scaling."""
    slopes, losses = [], []
    for trial_margins in margins:
        calibration = fit_platt_scaling(trial_margins, targets)
        slopes.append(calibration.slopes[0])
        losses.append(compute_log_loss(calibration.apply(trial_margins[None]), targets))
    return np.array(slopes), np.array(losses)


def select_blend(margins: Floats, targets: OutOfFoldTargets) -> BlendWeights:
    """Return the blend's weights alone, without the cross-fitting of `fit_blend`."""
    rows, sample = _sample_informative_rows(margins, targets)
    sampled_margins = margins[:, rows].astype(np.float64)
    return fit_blend_weights(sampled_margins, *fit_platt_slopes(sampled_margins, sample), sample)


def fit_blend(
    margins: Floats,
    targets: OutOfFoldTargets,
    eligible_indices: Ints | None = None,
    fixed_weights: Floats | None = None,
) -> tuple[BlendWeights, Floats]:
    """Return the blend's weights, and each row's margins under weights fitted without its fold.

    Only `eligible_indices` can join the blend, but cross-fitted weights use all trials. With
    `fixed_weights`, every trial joins it, and only the calibration is fitted.
    """
    eligible_indices = np.arange(len(margins)) if eligible_indices is None else eligible_indices
    rows, sample = _sample_informative_rows(margins, targets)
    sampled_margins = margins[:, rows].astype(np.float64)
    scaling = fit_platt_slopes(sampled_margins, sample)
    fit_weights = (
        fit_blend_weights if fixed_weights is None else partial(_calibrate_weights, fixed_weights)
    )
    blend = fit_weights(
        sampled_margins[eligible_indices],
        scaling[0][eligible_indices],
        scaling[1][eligible_indices],
        sample,
    )
    blend = replace(blend, members=eligible_indices[blend.members])
    blended_margins = blend.apply(margins)
    reuses_slopes = (
        sample.effective_minority_count > MIN_ROWS_TO_REUSE_SLOPES
        or sample.class_count >= MANY_CLASSES
    )

    def predict_held_out(is_held_out: Mask) -> Floats:
        is_train = ~is_held_out[rows]
        train_targets, train_margins = sample.take(is_train), sampled_margins[:, is_train]
        # With few minority rows, Platt slopes fitted on all rows leak the held-out labels.
        fold_scaling = scaling if reuses_slopes else fit_platt_slopes(train_margins, train_targets)
        fold_blend = fit_weights(train_margins, *fold_scaling, train_targets)
        return _match_scale(blended_margins, fold_blend.apply(margins))[is_held_out]

    return blend, targets.cross_fit(predict_held_out, like=blended_margins)


def _match_scale(reference: Floats, margins: Floats) -> Floats:
    """Match the mean and standard deviation of `reference`, so that folds rank consistently."""
    centred_margins = margins - margins.mean(axis=0)
    reference_std = (reference - reference.mean(axis=0)).std()
    return np.asarray(
        reference.mean(axis=0) + centred_margins * reference_std / (centred_margins.std() + 1e-9)
    )


def _sample_informative_rows(
    margins: Floats, targets: OutOfFoldTargets
) -> tuple[Ints, OutOfFoldTargets]:
    """Subsample the large classes' rows that have a low loss, which barely changes the fit."""
    quotas = np.full(targets.class_count, max(MIN_ROWS_PER_CLASS, MAX_ROWS // targets.class_count))
    likelihoods = to_probabilities(margins.mean(axis=0))[np.arange(len(targets.y)), targets.y]
    rows, weights = sample_by_residual(targets.y, quotas, likelihoods, targets.weights, seed=0)
    return rows, replace(targets.take(rows), weights=weights)

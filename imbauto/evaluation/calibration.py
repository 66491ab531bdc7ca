"""Calibrate models' margins by logistic regression with non-negative slopes.

With one model this is Platt scaling (Platt 1999); with several it is the blend. A margin is the
log-odds of a class against the first one, so two classes need one column.
"""

__lazy_modules__ = ["scipy.linalg", "scipy.optimize"]

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import lsq_linear, minimize

from imbauto.arrays import Floats, Ints
from imbauto.evaluation.targets import OutOfFoldTargets

# Added to each probability, so that 0 and 1 have finite margins.
MIN_PROBABILITY = 1e-6
# An uninformative model keeps its ranking at this standard deviation of log-odds, since validation
# on few minority rows can miss a real signal.
MIN_MARGIN_STD = 0.02
MAX_NEWTON_STEPS = 25
# From this many classes, an intercept per class overfits, and its Hessian dominates the fit's time.
MANY_CLASSES = 64
MAX_SAMPLED_MARGINS = 400_000


def to_margins(probabilities: Floats) -> Floats:
    log_probabilities = np.log(probabilities.clip(0) + MIN_PROBABILITY)
    return np.asarray(log_probabilities[:, 1:] - log_probabilities[:, :1])


def to_probabilities(margins: Floats) -> Floats:
    # NumPy reduces slowly along a short last axis, so the classes go first.
    logits = np.vstack([np.zeros(len(margins)), margins.T])
    odds = np.exp(logits - logits.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0)).T


def average_margins(probabilities: Iterable[Floats]) -> Floats:
    """Return the mean margins of several estimators, from each one's `probabilities`."""
    return np.asarray(np.mean(list(map(to_margins, probabilities)), axis=0))


@dataclass(frozen=True, eq=False)
class Calibration:
    """The calibration's parameters: one slope per model and one intercept per margin."""

    slopes: Floats
    intercepts: Floats

    def apply(self, margins: Floats) -> Floats:
        """Combine `margins` of shape (models, rows, classes - 1) into calibrated margins."""
        return np.asarray(np.tensordot(self.slopes, margins, 1) + self.intercepts)

    def predict_proba(self, margins: Floats) -> Floats:
        """Return calibrated probabilities for one model's margins, of shape (rows, classes - 1)."""
        return to_probabilities(self.apply(margins[None]))


def compute_row_losses(margins: Floats, y: Ints) -> Floats:
    """Return each row's log loss."""
    likelihoods = to_probabilities(margins)[np.arange(len(margins)), y]
    return np.asarray(-np.log(likelihoods.clip(1e-300)))


def compute_log_loss(margins: Floats, targets: OutOfFoldTargets) -> float:
    return float(targets.weights @ compute_row_losses(margins, targets.y) / targets.weights.sum())


def fit_platt_scaling(margins: Floats, targets: OutOfFoldTargets) -> Calibration:
    """Fit Platt scaling to one model's margins, of shape (rows, classes - 1)."""
    penalty = np.full((1, 1), 1e-3 * margins.var() + 1e-6)
    calibration = fit_calibration(margins[None], targets, np.zeros(1), penalty)
    min_slope = MIN_MARGIN_STD / (margins.std(axis=0).max(keepdims=True) + 1e-3)
    if calibration.slopes[0] >= min_slope[0]:
        return calibration
    return fit_intercepts(min_slope, margins[None], targets)


def fit_intercept_shift(margins: Floats, targets: OutOfFoldTargets) -> Calibration:
    """Fit only the intercepts of one model's margins, of shape (rows, classes - 1)."""
    # This penalty holds the slope at its prior.
    calibration = fit_calibration(margins[None], targets, np.ones(1), np.full((1, 1), 1e10))
    return Calibration(np.ones(1), calibration.intercepts)


def fit_intercepts(slopes: Floats, margins: Floats, targets: OutOfFoldTargets) -> Calibration:
    """Keep `slopes` fixed, and set the intercepts so that mean margins match the class priors."""
    log_priors = to_margins(targets.class_proportions[None])[0]
    return Calibration(slopes, log_priors - slopes @ margins.mean(axis=1))


def fit_calibration(
    margins: Floats, targets: OutOfFoldTargets, prior_slopes: Floats, penalty: Floats
) -> Calibration:
    """Minimise log loss plus ``(slopes - prior)' penalty (slopes - prior) / 2`` by Newton's method.

    The loss is a sum over rows in which minority rows have a mean weight of 1, so the penalty's
    influence decreases with their count.
    """
    if targets.class_count >= MANY_CLASSES:
        return _fit_temperatures(margins, targets, prior_slopes, penalty)
    model_count, _, margin_count = margins.shape
    is_minority = targets.y != targets.class_proportions.argmax()
    minority_weights = targets.weights[is_minority]
    weights = targets.weights / (minority_weights.mean() if minority_weights.any() else 1)
    labels = _smooth_labels(targets, weights)
    mean_margins = np.einsum("mrk,r->mk", margins, weights / weights.sum())
    margins = margins - mean_margins[:, None]
    log_priors = to_margins(targets.class_proportions[None])[0]

    initial_parameters = np.concatenate([prior_slopes, log_priors])
    regularizer = np.diag(np.full(model_count + margin_count, 1e-6))
    regularizer[:model_count, :model_count] += penalty

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        calibration = Calibration(parameters[:model_count], parameters[model_count:])
        probabilities = to_probabilities(calibration.apply(margins))
        loss = -np.einsum("r,rk,rk->", weights, labels, np.log(probabilities.clip(1e-300)))
        offsets = parameters - initial_parameters
        return float(loss + offsets @ regularizer @ offsets / 2), probabilities

    parameters = initial_parameters
    loss, probabilities = compute_loss(parameters)
    for _ in range(MAX_NEWTON_STEPS):
        gradient, hessian = _compute_derivatives(margins, probabilities, labels, weights)
        gradient += regularizer @ (parameters - initial_parameters)
        step = _compute_bounded_step(gradient, hessian + regularizer, parameters, model_count)
        if -(gradient @ step) < 1e-3:
            break
        while (proposal := compute_loss(parameters + step))[0] > loss and np.abs(step).max() > 1e-9:
            step = step / 2
        parameters, (loss, probabilities) = parameters + step, proposal
    slopes = parameters[:model_count].clip(0)
    return Calibration(slopes, parameters[model_count:] - slopes @ mean_margins)


def _fit_temperatures(
    margins: Floats, targets: OutOfFoldTargets, prior_slopes: Floats, penalty: Floats
) -> Calibration:
    """Fit the slopes on a sample of rows, as in temperature scaling (Guo et al. 2017).

    The intercepts are one fitted multiple of the log class proportions, which corrects the
    margins of a model that was trained on rebalanced classes.
    """
    model_count, row_count, margin_count = margins.shape
    rows = np.random.default_rng(0).permutation(row_count)[: MAX_SAMPLED_MARGINS // margin_count]
    y, weights = targets.y[rows], targets.weights[rows] / targets.weights[rows].mean()
    log_priors = to_margins(targets.class_proportions[None])[0]
    features = np.concatenate([margins[:, rows], np.tile(log_priors, (1, len(rows), 1))])
    # Half a row of label smoothing gives separable rows finite slopes.
    smoothing = 0.5 / (len(rows) + 1)
    soft_labels = np.full((len(rows), margin_count + 1), smoothing / margin_count)
    soft_labels[np.arange(len(rows)), y] = 1 - smoothing
    soft_labels *= weights[:, None]

    def compute_loss(coefficients: Floats) -> tuple[float, Floats]:
        probabilities = to_probabilities(np.tensordot(coefficients, features, 1))
        offsets = coefficients[:model_count] - prior_slopes
        loss = -float(np.vdot(soft_labels, np.log(probabilities.clip(1e-300))))
        gradient = np.tensordot(features, (probabilities * weights[:, None] - soft_labels)[:, 1:])
        gradient[:model_count] += penalty @ offsets
        return float(loss + offsets @ penalty @ offsets / 2), gradient

    coefficients = minimize(
        compute_loss,
        np.append(np.full(model_count, 1 / model_count), 0.0),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * model_count + [(None, None)],
        options={"ftol": 1e-5, "maxfun": 2 * MAX_NEWTON_STEPS},
    ).x
    return Calibration(coefficients[:model_count], coefficients[model_count] * log_priors)


def _smooth_labels(targets: OutOfFoldTargets, weights: Floats) -> Floats:
    """Smooth the labels by half a row per class, so that separable rows give finite slopes."""
    smoothing = (0.5 / (np.bincount(targets.y, weights, targets.class_count) + 1))[targets.y]
    labels = np.repeat(smoothing[:, None] / (targets.class_count - 1), targets.class_count, axis=1)
    labels[np.arange(len(smoothing)), targets.y] = 1 - smoothing
    return labels


def _compute_derivatives(
    margins: Floats, probabilities: Floats, soft_labels: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    model_count = len(margins)
    probabilities, soft_labels = probabilities[:, 1:], soft_labels[:, 1:]
    errors = (probabilities - soft_labels) * weights[:, None]
    weighted_probabilities = probabilities * weights[:, None]
    expected_margins = np.einsum("mrk,rk->mr", margins, probabilities)
    # Each margin's curvature against the others: w p_k (z_k - sum_j p_j z_j).
    curvatures = (margins - expected_margins[:, :, None]) * weighted_probabilities
    flat_margins = margins.reshape(model_count, -1)
    cross_terms = curvatures.sum(axis=1)
    slope_block = curvatures.reshape(model_count, -1) @ flat_margins.T
    diagonal = np.diag(weighted_probabilities.sum(axis=0))
    intercept_block = diagonal - weighted_probabilities.T @ probabilities
    hessian = np.block([[slope_block, cross_terms], [cross_terms.T, intercept_block]])
    return np.concatenate([flat_margins @ errors.ravel(), errors.sum(axis=0)]), hessian


def _compute_bounded_step(
    gradient: Floats, hessian: Floats, parameters: Floats, model_count: int
) -> Floats:
    """Minimise the quadratic approximation, subject to non-negative slopes."""
    hessian = hessian + np.diag(1e-9 * np.diag(hessian))
    newton_step = -np.linalg.solve(hessian, gradient)
    lower_bounds = np.where(np.arange(len(parameters)) < model_count, -parameters, -np.inf)
    if (newton_step >= lower_bounds).all():
        return newton_step
    cholesky_factor = np.linalg.cholesky(hessian)
    right_side = -solve_triangular(cholesky_factor, gradient, lower=True)
    return np.asarray(
        lsq_linear(cholesky_factor.T, right_side, (lower_bounds, np.inf), method="bvls").x
    )

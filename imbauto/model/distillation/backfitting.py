"""Penalised logistic regression on bins, by backfitting (Hastie and Tibshirani 1990)."""

import math
import time

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, softmax

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_kernel
from imbauto.model.distillation.bins import Bins, Term
from imbauto.model.distillation.transfer import TransferSet

# The penalties on squared values, and on squared differences between adjacent numeric bins.
RIDGE, SMOOTHING = 0.3, 2.0
# The penalty when new terms are compared, so that a nearly empty cell has no gain.
GAIN_RIDGE = 5.0
MIN_CURVATURE = 1e-4
SWEEPS_PER_STEP = 3
# The steps that are taken even after the deadline. By their end, updates have their full length.
MIN_STEPS = 2


class Backfitter:
    """A backfitting solver that holds the fitted terms and their logits on a transfer set.

    Parameters
    ----------
    directions : ndarray of shape (outputs, features)
        The direction in which each logit must move as each feature grows: -1, 1, or 0 for any.
    deadline : float
        The time on the monotonic clock after which `fit` takes no optional step.
    rate : float
        The initial step size. A small one distributes an effect among correlated features.
    """

    def __init__(
        self,
        data: TransferSet,
        directions: Ints,
        ridge: float = RIDGE,
        deadline: float = math.inf,
        rate: float = 0.1,
    ) -> None:
        self.data, self.directions, self.ridge, self._rate = data, directions, ridge, rate
        self.deadline = deadline
        log_priors = np.log(data.probabilities @ data.weights + 1e-9)
        self.intercepts = np.diff(log_priors) if len(directions) == 1 else log_priors
        self.logits = np.repeat(self.intercepts[:, None], len(data.weights), axis=1)
        self.terms: list[Term] = []
        self.cells: list[Ints] = []

    def add_term(self, *axes: Bins) -> None:
        term = Term(axes, np.zeros((len(self.logits), math.prod(axis.count for axis in axes))))
        self.terms.append(term)
        self.cells.append(term.assign(self.data.X))

    def predict_proba(self) -> Floats:
        """Return the probabilities of the outputs' classes, shaped as `logits`."""
        is_binary = len(self.logits) == 1
        return np.asarray(expit(self.logits) if is_binary else softmax(self.logits, axis=0))

    def compute_derivatives(self) -> tuple[Floats, Floats]:
        """Return the log loss's negative gradients and curvatures, shaped as `logits`."""
        probabilities = self.predict_proba()
        residuals = self.data.probabilities[-len(probabilities) :] - probabilities
        # The residual bounds a Newton step where the model is confident and wrong.
        variances = probabilities * (1 - probabilities)
        curvatures = np.maximum(variances, np.abs(residuals) / 3) + MIN_CURVATURE
        return residuals * self.data.weights, curvatures * self.data.weights

    def rank_terms(self) -> Ints:
        """Return the indices of `terms`, in descending order of their logits' variance."""
        pairs = zip(self.terms, self.cells, strict=True)
        variances = [term.values[:, cells[::5]].var(axis=1).sum() for term, cells in pairs]
        return np.argsort(-np.array(variances), kind="stable")

    def fit(self, step_count: int) -> None:
        """Take Newton steps, each solved approximately by a few sweeps over the terms."""
        for step in range(step_count):
            if step >= MIN_STEPS and time.monotonic() > self.deadline:
                break
            rates = np.minimum(1, self._rate * 1.5 ** np.arange(SWEEPS_PER_STEP + 1))
            self._rate = rates[-1]
            for output, logits in enumerate(self.logits):
                gradients, curvatures = (
                    derivatives[output] for derivatives in self.compute_derivatives()
                )
                initial_gradients = gradients.copy()
                for rate in rates[:-1]:
                    self._sweep_terms(output, gradients, curvatures, rate)
                logits += (initial_gradients - gradients) / curvatures

    def _sweep_terms(self, output: int, gradients: Floats, curvatures: Floats, rate: float) -> None:
        shift = gradients.sum() / curvatures.sum()
        self.intercepts[output] += shift
        gradients -= shift * curvatures
        for term, cells in zip(self.terms, self.cells, strict=True):
            values, axis = term.values[output], term.axes[0]
            smoothing = SMOOTHING * len(axis.edges) * (len(term.axes) == 1)
            ridge = self.ridge * len(term.axes) ** 2
            solution, weights = _solve_term(cells, values, gradients, curvatures, ridge, smoothing)
            if direction := self.directions[output, axis.feature]:
                solution[:-1] = isotonic_regression(
                    solution[:-1], weights=weights[:-1], increasing=direction > 0
                ).x
            _update_term(cells, values, gradients, curvatures, solution, rate)


def compute_cell_gains(
    cells: Ints, cell_count: int, gradients: Floats, curvatures: Floats
) -> Floats:
    """Return twice the loss reduction of one Newton step in each cell of a new term."""
    outputs = zip(gradients, curvatures, strict=True)
    totals = (_sum_by_cell(cells, cell_count, *output) for output in outputs)
    return np.asarray(sum(sums**2 / (weights + GAIN_RIDGE) for sums, weights in totals))


@compile_kernel
def _sum_by_cell(
    cells: Ints, cell_count: int, first_values: Floats, second_values: Floats
) -> Floats:
    """Return the sums of `first_values` and `second_values`, with shape (2, cell_count)."""
    sums = np.zeros((2, cell_count))
    for i in range(len(cells)):
        sums[0, cells[i]] += first_values[i]
        sums[1, cells[i]] += second_values[i]
    return sums


@compile_kernel
def _solve_term(
    cells: Ints,
    values: Floats,
    gradients: Floats,
    curvatures: Floats,
    ridge: float,
    smoothing: float,
) -> tuple[Floats, Floats]:
    """Return a term's optimal `values` with the other terms fixed, and its cell weights."""
    totals = _sum_by_cell(cells, len(values), gradients, curvatures)
    sums, weights = totals[0], totals[1]
    for cell in range(len(values)):
        sums[cell] += weights[cell] * values[cell]
        weights[cell] += ridge
    return _solve_chain(sums, weights.copy(), smoothing), weights


@compile_kernel
def _update_term(
    cells: Ints,
    values: Floats,
    gradients: Floats,
    curvatures: Floats,
    solution: Floats,
    rate: float,
) -> None:
    """Move `values` towards `solution` by the fraction `rate`, and update `gradients`."""
    changes = np.empty(len(values))
    for cell in range(len(values)):
        # This form keeps monotone values monotone under rounding.
        new_value = (1 - rate) * values[cell] + rate * solution[cell]
        changes[cell], values[cell] = new_value - values[cell], new_value
    for i in range(len(cells)):
        gradients[i] -= curvatures[i] * changes[cells[i]]


@compile_kernel
def _solve_chain(sums: Floats, weights: Floats, smoothing: float) -> Floats:
    """Solve the tridiagonal smoothing system of all bins but the last (Thomas algorithm)."""
    link_count = len(sums) - 2
    for i in range(link_count):
        factor = smoothing / (weights[i] + smoothing)
        weights[i + 1] += factor * weights[i]
        sums[i + 1] += factor * sums[i]
        weights[i] += smoothing
    for i in range(len(sums) - 1, -1, -1):
        sums[i] = (sums[i] + (smoothing * sums[i + 1] if i < link_count else 0.0)) / weights[i]
    return sums

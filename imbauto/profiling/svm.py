"""The soft-margin linear SVM, solved by a primal-dual interior-point method.

It is the problem that libsvm solves with a linear kernel and C = 1, but the time is linear
in the row count, not quadratic (Ferris and Munson 2002; Mehrotra 1992).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from imbauto.arrays import Floats, Mask
from imbauto.profiling.columns import Encoding

MAX_DENSE_LEVELS = 300
MAX_ITERATIONS = 200
RELATIVE_GAP = 1e-9
# A score this near to 0 is the solver's noise: the row lies on the boundary.
BOUNDARY_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A hyperplane in the encoded table, whose numeric columns are standardised."""

    encoding: Encoding
    centre: Floats
    scale: Floats
    weights: Floats
    intercept: float

    @classmethod
    def fit(cls, encoding: Encoding, values: Floats, is_first_group: Mask, costs: Floats) -> Self:
        """Fit an SVM that separates `is_first_group` from the rest, with row weights `costs`."""
        is_numeric = np.isin(np.arange(len(values)), encoding.source[encoding.numeric])
        centre = np.where(is_numeric, values @ costs / costs.sum(), 0)
        deviations = np.sqrt(np.square(values - centre[:, None]) @ costs / (costs.sum() - 1))
        scale = np.where(
            is_numeric & (np.ptp(values, axis=1) > 0) & (deviations > 0), deviations, 1
        )
        is_sparse = len(encoding) - len(values) > MAX_DENSE_LEVELS
        encode = encoding.to_sparse if is_sparse else encoding.to_dense
        table = encode((values - centre[:, None]) / scale[:, None])
        signs = np.where(is_first_group, 1.0, -1.0)
        if table.shape[1] > table.shape[0] and not sparse.issparse(table):
            # The weights lie in the span of the rows, which is the smaller space.
            basis, coordinates = np.linalg.qr(table.T)
            weights = basis @ _solve_svm(coordinates.T, signs, costs)
        else:
            weights = _solve_svm(table, signs, costs)
        return cls(encoding, centre, scale, weights, _fit_intercept(table @ weights, signs, costs))

    def scores(self, points: Floats) -> Floats:
        """Score points of shape (columns, points). The first group's side is positive."""
        is_numeric, source = self.encoding.numeric, self.encoding.source
        slopes = np.bincount(source[is_numeric], self.weights[is_numeric], len(points)) / self.scale
        scores = slopes @ (points - self.centre[:, None]) + self.intercept
        for column_index in np.unique(source[~is_numeric]):
            codes, is_source = points[column_index].astype(np.intp), source == column_index
            levels, weights = self.encoding.level[is_source], self.weights[is_source]
            scores += np.bincount(levels, weights, codes.max() + 1)[codes]
        return np.where(np.abs(scores) < BOUNDARY_TOLERANCE, 0, scores)


def _fit_intercept(scores: Floats, signs: Floats, costs: Floats) -> float:
    """Return the intercept that minimises hinge loss; the midpoint if several do, as libsvm."""
    hinges = signs - scores
    order = np.argsort(hinges)
    slopes = np.cumsum(costs[order]) - costs[signs > 0].sum()
    ends = np.searchsorted(slopes, [-1e-6, 1e-6])
    return float(hinges[order[ends]].mean())


def _solve_svm(table: Any, signs: Floats, costs: Floats) -> Floats:
    """Minimise ``|w|² / 2 + costs · loss`` where ``signs (table w + b) + loss - 1 = surplus``."""
    if sparse.issparse(table):
        signed_matrix = sparse.diags_array(signs) @ sparse.hstack([table, np.ones((len(signs), 1))])
    else:
        signed_matrix = np.vstack([table.T * signs, signs]).T
    penalty = np.append(np.ones(table.shape[1]), 0)
    coefficients = np.zeros(len(penalty))
    # Two rows each: the surplus and the loss, and their dual variables.
    slacks, duals = np.full((2, len(signs)), 2.0), np.tile(costs / 2, (2, 1))

    for _ in range(MAX_ITERATIONS):
        products = slacks * duals
        duality_gap = products.sum()
        if duality_gap < RELATIVE_GAP * (1 + costs @ slacks[1]):
            break
        scaling = (slacks / duals).sum(axis=0)
        solve_system = _factorise_system(signed_matrix, 1 / scaling, penalty)
        primal_residual = 1 + slacks[0] - slacks[1] - signed_matrix @ coefficients
        dual_residual = signed_matrix.T @ duals[0] - penalty * coefficients

        target_products = -products
        for is_corrector in (False, True):
            ratios = target_products / duals
            right_side = (primal_residual + ratios[0] - ratios[1]) / scaling
            plane_step = solve_system(dual_residual + signed_matrix.T @ right_side)
            dual_step = np.outer([1, -1], right_side - signed_matrix @ plane_step / scaling)
            slack_step = (target_products - slacks * dual_step) / duals
            step_size = 1 / max(1, -(slack_step / slacks).min(), -(dual_step / duals).min())
            if not is_corrector:
                predicted_gap = np.vdot(
                    slacks + step_size * slack_step, duals + step_size * dual_step
                )
                centring = (predicted_gap / duality_gap) ** 3 * duality_gap / products.size
                target_products = centring - products - slack_step * dual_step
        step_size *= 0.995
        coefficients += step_size * plane_step
        slacks += step_size * slack_step
        duals += step_size * dual_step
    return coefficients[:-1]


def _factorise_system(
    signed_matrix: Any, weights: Floats, penalty: Floats
) -> Callable[[Floats], Floats]:
    """Factorise the Newton system, regularised because one-hot columns are collinear."""
    if sparse.issparse(signed_matrix):
        normal_matrix = signed_matrix.T @ sparse.diags_array(weights) @ signed_matrix
        normal_matrix = (
            normal_matrix + sparse.diags_array(penalty + 1e-13 * normal_matrix.diagonal())
        ).tocsc()
        solve_system: Callable[[Floats], Floats] = splu(
            normal_matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0
        ).solve
        return solve_system
    weighted_matrix = signed_matrix * np.sqrt(weights)[:, None]
    normal_matrix = weighted_matrix.T @ weighted_matrix
    normal_matrix += np.diag(penalty + 1e-13 * normal_matrix.diagonal())
    factors = linalg.lu_factor(normal_matrix, check_finite=False)
    return partial(linalg.lu_solve, factors, check_finite=False)

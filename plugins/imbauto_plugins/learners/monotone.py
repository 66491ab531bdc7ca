"""Monotone constraints for the learners that support them."""

from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit
from sklearn.base import clone

from imbauto import Context
from imbauto.arrays import Floats
from imbauto.inference.affine import Affine
from imbauto.inference.links import Softmax
from imbauto.inference.predictor import Stages, run_stages
from imbauto_plugins.base import Classifier, Rows


def get_directions(context: Context) -> list[int]:
    """Return the monotone constraints on class 1, negated if it is not the positive class."""
    return [
        direction if context.positive else -direction for direction in context.monotone_constraints
    ]


class MonotoneLogistic(Classifier):
    """Binary ridge logistic regression whose coefficients have the signs of `directions`.

    Parameters
    ----------
    basis : PiecewiseLinearEncoder, optional
        Each of its features increases with its source column, so it takes that column's sign.
    """

    def __init__(self, directions: list[int], basis: Any = None, C: float = 1.0) -> None:
        self.directions = directions
        self.basis = basis
        self.C = C

    def _fit_rows(self, rows: Rows) -> None:
        self.basis_ = self.basis and clone(self.basis).fit(rows.X, rows.y)
        signs = np.array(self.directions)[self.basis_.columns_ if self.basis_ else ...]
        features = self.basis_.transform(rows.X).astype(np.float64) if self.basis_ else rows.X
        weights = rows.relative_weights
        means = features.mean(axis=0)
        features = np.column_stack([features - means, np.ones(len(features))])
        penalties = np.append(np.full(len(signs), 1 / self.C), 0)

        def compute_loss(coefficients: Floats) -> tuple[float, Floats]:
            margins, shrinkage = features @ coefficients, penalties * coefficients
            loss = weights @ (np.logaddexp(0, margins) - rows.y * margins)
            gradient = (weights * (expit(margins) - rows.y)) @ features
            return loss + shrinkage @ coefficients / 2, gradient + shrinkage

        signs = np.append(signs, 0)
        bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
        options = {"maxiter": 200, "ftol": 1e-7}
        solution = minimize(compute_loss, 0.0 * signs, jac=True, bounds=bounds, options=options).x
        self.coef_, self.intercept_ = solution[:-1], solution[-1] - solution[:-1] @ means

    def predict_proba(self, X: Floats) -> Floats:
        return run_stages(self.make_stages(), self._validate_columns(X))

    def make_stages(self) -> Stages:
        stages = Affine(self.coef_[None], np.array([self.intercept_])), Softmax()
        return (self.basis_.make_expansion(), *stages) if self.basis_ else stages

"""Logistic regression on basis expansions: splines for nonlinearity, a kernel for interactions."""

from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.linear_model import LogisticRegression

from imbauto import in_batches
from imbauto.arrays import Floats, Ints
from imbauto.inference.affine import Affine
from imbauto.inference.columns import BasisExpansion, soft_clip
from imbauto.inference.kernel import GaussianKernel
from imbauto.inference.links import Softmax
from imbauto.inference.predictor import Stages, run_stages
from imbauto_plugins.base import Classifier, Rows

MAX_SEGMENTS = 2000
MIXED_NEIGHBOUR_COUNT = 3
MAX_QUANTILE_ROWS = 20_000


class ExpandedLogistic(Classifier):
    """Ridge logistic regression on the output of the transformer `basis`."""

    def __init__(self, basis: Any, C: float = 1.0) -> None:
        self.basis = basis
        self.C = C

    def _fit_rows(self, rows: Rows) -> None:
        X, y = rows.X, rows.y
        self.basis_ = clone(self.basis).fit(X, y)
        columns = in_batches(lambda X: self.basis_.transform(X).astype(np.float32, "C"), X)
        # Centring does not change the optimum, and the solver converges in fewer iterations.
        centre = columns.mean(axis=0)
        columns -= centre
        weights = None if rows.sample_weight is None else rows.relative_weights
        model = LogisticRegression(C=self.C, max_iter=200).fit(columns, y, sample_weight=weights)
        self.coef_ = model.coef_.astype(np.float64)
        self.intercept_ = model.intercept_ - self.coef_ @ centre
        if isinstance(self.basis_, KernelFeatures):
            # Composing the two linear maps makes the model smaller and prediction faster.
            self.basis_.whitening_ = self.basis_.whitening_ @ self.coef_.T
            self.coef_ = np.eye(len(self.coef_))

    def predict_proba(self, X: Floats) -> Floats:
        return run_stages(self.make_stages(np.float64), self._validate_columns(X))

    def make_stages(self, dtype: type = np.float32) -> Stages:
        if isinstance(self.basis_, KernelFeatures):
            basis, weights = self.basis_.make_kernel(dtype), self.coef_ @ self.basis_.whitening_.T
        else:
            basis, weights = self.basis_.make_expansion(), self.coef_
        return basis, Affine(weights.astype(dtype), self.intercept_), Softmax()


class PiecewiseLinearEncoder(TransformerMixin, BaseEstimator):
    """Piecewise-linear encoding (Gorishniy et al. 2022), with one feature per knot interval.

    A ridge penalty on these features smooths each curve, which is constant outside the training
    range.
    """

    def __init__(self, knots: int = 6) -> None:
        self.knots = knots

    def fit(self, X: Floats, y: Ints) -> Self:
        self._set_segments(
            _compute_knots(X, y, max(1, min(self.knots, MAX_SEGMENTS // X.shape[1])))
        )
        return self

    def _set_segments(self, edges: Floats) -> None:
        """Create a segment between each pair of distinct consecutive `edges` of a column."""
        widths = np.diff(edges, axis=1)
        is_retained = widths > 1e-9
        if not is_retained.any():
            is_retained[0, 0], widths[0, 0] = True, 1.0
        self.columns_, self.starts_, self.widths_ = (
            is_retained.nonzero()[0],
            edges[:, :-1][is_retained],
            widths[is_retained],
        )

    def transform(self, X: Floats) -> Floats:
        return self.make_expansion().transform(X)

    def make_expansion(self) -> BasisExpansion:
        return BasisExpansion.from_segments(self.columns_, self.starts_, self.widths_)


class KernelFeatures(TransformerMixin, BaseEstimator):
    """The Nyström map of a Gaussian kernel (Williams and Seeger 2001).

    Up to half of the landmarks are near minority rows, so the approximation is most accurate there.

    Parameters
    ----------
    gamma : float
        The kernel coefficient, before division by the total variance of `X`.
    """

    def __init__(self, gamma: float = 0.5, landmarks: int = 300, random_state: int = 0) -> None:
        self.gamma = gamma
        self.landmarks = landmarks
        self.random_state = random_state

    def fit(self, X: Floats, y: Ints) -> Self:
        rng = np.random.default_rng(self.random_state)
        is_majority = y == np.bincount(y).argmax()
        minority_rows = rng.permutation(np.flatnonzero(~is_majority))[: self.landmarks // 2]
        majority_rows = rng.permutation(np.flatnonzero(is_majority))[
            : self.landmarks - len(minority_rows)
        ]
        X = soft_clip(X)
        self.landmarks_ = _mix_neighbours(X[np.concatenate([minority_rows, majority_rows])], rng)
        self.gamma_ = self.gamma / max(float(X.var(axis=0).sum()), 1e-12)
        eigenvalues, eigenvectors = np.linalg.eigh(self.make_kernel().evaluate(self.landmarks_))
        is_retained = eigenvalues > 1e-6 * eigenvalues.max()
        self.whitening_ = eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained])
        return self

    def transform(self, X: Floats) -> Floats:
        return np.asarray(self.make_kernel().transform(X) @ self.whitening_)

    def make_kernel(self, dtype: type = np.float64) -> GaussianKernel:
        return GaussianKernel(self.landmarks_.astype(dtype), self.gamma_)


def _compute_knots(X: Floats, y: Ints, segment_count: int) -> Floats:
    """Return sorted knots per column; half are quantiles of the minority rows."""
    minority_rows = X[y != np.bincount(y).argmax()]
    knots = [
        _compute_quantiles(X, np.linspace(0, 1, segment_count // 2 + 2)),
        _compute_quantiles(minority_rows, np.linspace(0, 1, (segment_count + 1) // 2 + 1)[1:-1]),
        X.min(axis=0),
        X.max(axis=0),
    ]
    return np.sort(np.vstack(knots), axis=0).T


def _mix_neighbours(rows: Floats, rng: np.random.Generator) -> Floats:
    """Return random convex combinations of each row's neighbours, to avoid storing rows."""
    nearest_indices = np.argsort(cdist(rows, rows), axis=1, kind="stable")[
        :, :MIXED_NEIGHBOUR_COUNT
    ]
    fractions = rng.dirichlet(np.full(nearest_indices.shape[1], 4.0), size=rows.shape)
    return np.asarray(np.einsum("rnc,rcn->rc", rows[nearest_indices], fractions))


def _compute_quantiles(X: Floats, quantile_levels: Floats) -> Floats:
    sorted_values = np.sort(X[:: 1 + len(X) // MAX_QUANTILE_ROWS], axis=0)
    return np.asarray(
        sorted_values[(quantile_levels * (len(sorted_values) - 1)).round().astype(int)]
    )

"""Support vector machines (Cortes and Vapnik 1995)."""

from itertools import combinations

import numpy as np
from sklearn.svm import SVC, LinearSVC

from imbauto.arrays import Floats, Ints
from imbauto.inference.affine import Affine
from imbauto.inference.links import OneVersusOne
from imbauto.inference.predictor import Stages
from imbauto_plugins.base import Classifier, Rows, suppress_solver_checks
from imbauto_plugins.classic_learners.kernels import Kernel


class PairwiseSvm(Classifier):
    """A one-versus-one SVM. A class's score is its minimum margin against any other class."""

    def _compute_margins(self, X: Floats) -> Floats:
        """Return one margin column per class pair; positive values favour the second class."""
        raise NotImplementedError

    def _select_pair_rows(self, rows: Rows) -> list[Ints]:
        # The solvers renumber the rows if any has no weight.
        return [
            np.flatnonzero(
                ((rows.y == first_class) | (rows.y == second_class)) & (rows.weights > 0)
            )
            for first_class, second_class in combinations(range(len(self.classes_)), 2)
        ]

    def predict_proba(self, X: Floats) -> Floats:
        """Map the margins to [0, 1]. The result ranks rows, but is not calibrated."""
        return OneVersusOne(len(self.classes_)).predict_proba(self._compute_margins(X))


class KernelSvm(PairwiseSvm):
    """libsvm's C-SVM. `gamma` is in units of one over the table's total variance."""

    def __init__(
        self, kernel: str = "rbf", C: float = 1.0, gamma: float = 1.0, degree: int = 3
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree

    def _fit_rows(self, rows: Rows) -> None:
        self.kernel_ = Kernel.from_data(self.kernel, rows.X, self.gamma, self.degree)
        rows = _merge_duplicates(rows)
        pairs = self._select_pair_rows(rows)
        coefficients, self.intercepts_ = np.zeros((len(rows.y), len(pairs))), np.zeros(len(pairs))
        for column, pair in enumerate(pairs):
            svm = SVC(C=self.C)
            self.kernel_.fit_svm(svm, rows.X[pair], rows.y[pair], rows.weights[pair])
            coefficients[pair[svm.support_], column] = svm.dual_coef_[0]
            self.intercepts_[column] = svm.intercept_[0]
        is_support = coefficients.any(axis=1)
        self.support_vectors_, self.coefficients_ = rows.X[is_support], coefficients[is_support]

    def _compute_margins(self, X: Floats) -> Floats:
        return (
            self.kernel_.compute_weighted_sums(X, self.support_vectors_, self.coefficients_)
            + self.intercepts_
        )


class LinearSvm(PairwiseSvm):
    """liblinear's SVM. With the squared hinge loss, fit time is linear in the row count."""

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def _fit_rows(self, rows: Rows) -> None:
        with suppress_solver_checks():
            svms = [
                rows.take(pair).fit_estimator(
                    LinearSVC(C=self.C, dual=False, tol=1e-3, max_iter=50, random_state=0)
                )
                for pair in self._select_pair_rows(rows)
            ]
        self.coefficients_ = np.vstack([svm.coef_ for svm in svms]).T
        self.intercepts_ = np.concatenate([svm.intercept_ for svm in svms])

    def _compute_margins(self, X: Floats) -> Floats:
        return np.asarray(X @ self.coefficients_ + self.intercepts_)

    def make_stages(self) -> Stages:
        return Affine(self.coefficients_.T, self.intercepts_), OneVersusOne(len(self.classes_))


def _merge_duplicates(rows: Rows) -> Rows:
    """Merge duplicate rows and sum their weights, which gives an equivalent, smaller problem."""
    labelled_rows = np.ascontiguousarray(np.column_stack([rows.X, rows.y]))
    keys = labelled_rows.view(np.dtype((np.void, labelled_rows[0].nbytes))).ravel()
    _, first_indices, unique_indices = np.unique(keys, return_index=True, return_inverse=True)
    return Rows(
        rows.X[first_indices],
        rows.y[first_indices],
        np.bincount(unique_indices, rows.weights).astype(float),
    )

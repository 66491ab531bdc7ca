"""One-class models of the majority class, whose anomaly score ranks the minority class."""

import numpy as np
from scipy.special import expit
from sklearn.ensemble import IsolationForest
from sklearn.svm import OneClassSVM

from imbauto.arrays import Floats
from imbauto_plugins.base import Classifier, Rows
from imbauto_plugins.classic_learners.kernels import Kernel

SCALE_SAMPLE_SIZE = 500


class OneClass(Classifier):
    """Fit on all classes except `minority_class`, and predict that class for outliers."""

    minority_class: int

    def _fit_majority(self, majority_rows: Rows) -> None:
        raise NotImplementedError

    def _score_anomalies(self, X: Floats) -> Floats:
        """Return a score that is positive for an outlier."""
        raise NotImplementedError

    def _fit_rows(self, rows: Rows) -> None:
        majority_rows = rows.take((rows.y != self.minority_class) & (rows.weights > 0))
        self._fit_majority(majority_rows)
        sample = majority_rows.X[:: 1 + len(majority_rows.y) // SCALE_SAMPLE_SIZE]
        self.scale_ = max(float(self._score_anomalies(sample).std()), 1e-12)

    def predict_proba(self, X: Floats) -> Floats:
        scores = np.arcsinh(self._score_anomalies(X) / self.scale_)
        return np.asarray(
            expit(np.outer(scores, np.where(np.arange(2) == self.minority_class, 1, -1)))
        )


class OneClassSvm(OneClass):
    """Enclose all but the fraction `nu` of the majority rows (Schölkopf et al. 2001)."""

    def __init__(
        self, minority_class: int = 1, kernel: str = "rbf", nu: float = 0.1, gamma: float = 1.0
    ) -> None:
        self.minority_class = minority_class
        self.kernel = kernel
        self.nu = nu
        self.gamma = gamma

    def _fit_majority(self, majority_rows: Rows) -> None:
        self.kernel_ = Kernel.from_data(self.kernel, majority_rows.X, self.gamma)
        weights = majority_rows.relative_weights
        svm = self.kernel_.fit_svm(OneClassSVM(nu=self.nu), majority_rows.X, None, weights)
        self.support_vectors_, self.coefficients_ = (
            majority_rows.X[svm.support_],
            svm.dual_coef_[0],
        )
        self.offset_ = float(svm.offset_[0])

    def _score_anomalies(self, X: Floats) -> Floats:
        return self.offset_ - self.kernel_.compute_weighted_sums(
            X, self.support_vectors_, self.coefficients_
        )


class IsolationForestClassifier(OneClass):
    """Classify rows with a short mean isolation path as outliers (Liu et al. 2008)."""

    def __init__(self, minority_class: int = 1, trees: int = 100, random_state: int = 0) -> None:
        self.minority_class = minority_class
        self.trees = trees
        self.random_state = random_state

    def _fit_majority(self, majority_rows: Rows) -> None:
        forest = IsolationForest(n_estimators=self.trees, random_state=self.random_state)
        self.forest_ = majority_rows.fit_estimator(forest)

    def _score_anomalies(self, X: Floats) -> Floats:
        return -np.asarray(self.forest_.decision_function(X))

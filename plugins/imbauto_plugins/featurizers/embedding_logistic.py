"""The learner that contributes the `text_model` embedding scores to the blend."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from imbauto.arrays import Floats
from imbauto_plugins.base import Classifier, Rows, suppress_solver_checks


class EmbeddingLogistic(Classifier):
    """Logistic regression on the embedding scores, the columns at the indices in `features`.

    With `features` of None, it reads all columns.
    """

    def __init__(self, features: tuple[int, ...] | None = None) -> None:
        self.features = features

    def _fit_rows(self, rows: Rows) -> None:
        score_rows = replace(rows, X=self._select_scores(rows.X))
        with suppress_solver_checks():
            # An SVM's scores have a small range, so the default penalty would flatten the slope.
            self.estimator_ = score_rows.fit_estimator(LogisticRegression(C=100))

    def predict_proba(self, X: Floats) -> Floats:
        return np.asarray(self.estimator_.predict_proba(self._select_scores(X)))

    def _select_scores(self, X: Floats) -> Floats:
        return X if self.features is None else X.take(self.features, axis=1)

"""The fitted blend: its members' estimators and the calibration that combines them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.evaluation.calibration import Calibration, to_margins, to_probabilities
from imbauto.evaluation.ties import find_tied_rows, group_equal_scores
from imbauto.evaluation.trial import Member
from imbauto.inference.predictor import predict_class_probabilities
from imbauto.workers.batches import in_batches
from imbauto.workers.threads import limit_blas_threads

# BLAS uses one thread for so few rows, and limiting it would take longer than predicting.
MAX_UNTHREADED_ROWS = 8


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: tuple[Member, ...]
    calibration: Calibration

    def predict_proba(self, X: Floats, threads: int = 1) -> Floats:
        """Return calibrated probabilities for a task's matrix."""
        if len(X) <= MAX_UNTHREADED_ROWS:
            return self._predict_batch(X)
        with limit_blas_threads():
            return in_batches(self._predict_batch, X, threads)

    def predict_tied_rows(
        self,
        X: Floats,
        fold_indices: Ints,
        positive: int,
        scorers: Sequence[Callable[[Floats], Floats]] = (),
    ) -> Floats | None:
        """Return the positive probability of tied rows and NaN for others, or None if no ties.

        Rows are tied if each of `scorers`, by default the estimators, gives them equal values.
        """
        group_indices = group_equal_scores(scorers or self._list_scorers(), X)
        is_tied = find_tied_rows(group_indices[:, None].astype(float), fold_indices)
        if not is_tied.any():
            return None
        _, first_rows, inverse_indices = np.unique(
            group_indices[is_tied], return_index=True, return_inverse=True
        )
        probabilities = np.full(len(X), np.nan)
        probabilities[is_tied] = self.predict_proba(X[is_tied][first_rows])[
            inverse_indices, positive
        ]
        return probabilities

    def _list_scorers(self) -> list[Callable[[Floats], Floats]]:
        # A single estimator was trained on every row, so its ties may come from overfitting.
        if all(len(member.estimators) == 1 for member in self.members):
            return [np.asarray]
        return [
            partial(self._project_margins, estimator)
            for member in self.members
            for estimator in member.estimators
        ]

    def _project_margins(self, estimator: Any, X: Floats) -> Floats:
        """Return a random 1-D projection of each row's margins, for detecting ties."""
        class_count = len(self.calibration.intercepts) + 1
        projection = np.random.default_rng(0).uniform(1, 2, class_count - 1)
        margins = to_margins(predict_class_probabilities(estimator, X, class_count))
        return np.asarray(margins @ projection).round(9)

    def _predict_batch(self, X: Floats) -> Floats:
        X = np.asfortranarray(X)  # Once, and not in the first stage of every estimator.
        margins = np.stack([member.predict_margins(X) for member in self.members])
        return to_probabilities(self.calibration.apply(margins))

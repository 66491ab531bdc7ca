"""Multiclass AdaBoost (SAMME) around any learner or resampled learner."""

from dataclasses import replace
from typing import Any

import numpy as np

from imbauto import NotApplicableError
from imbauto.arrays import Floats, Ints, Mask
from imbauto_plugins.base import Rows
from imbauto_plugins.methods.bagging import AveragingEnsemble
from imbauto_plugins.methods.seeding import clone_with_seeds

MAX_RETRIES = 10


class Boosting(AveragingEnsemble):
    """AdaBoost for any number of classes (SAMME, Zhu et al. 2009).

    If `estimator` resamples, this is RUSBoost, SMOTEBoost or a similar variant: each round draws a
    new sample, and errors and weights refer to the original rows. A round no better than random
    guessing is retried. The prediction is a weighted mean of probabilities.

    Parameters
    ----------
    estimator : classifier
    members : int
        The maximum number of rounds.
    learning_rate : float
    random_state : int
    """

    def __init__(
        self, estimator: Any, members: int = 10, learning_rate: float = 1.0, random_state: int = 0
    ) -> None:
        self.estimator = estimator
        self.members = members
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        rng, other_class_count = np.random.default_rng(self.random_state), len(self.classes_) - 1
        weights, member_weights = self._initialize_weights(rows), []
        rejected_errors: list[float] = []
        self.members_: list[Any] = []
        while len(self.members_) < self.members and len(rejected_errors) < MAX_RETRIES:
            member = replace(rows, sample_weight=weights).fit_estimator(
                clone_with_seeds(self.estimator, rng)
            )
            is_misclassified = member.predict(rows.X) != rows.y
            error = weights @ is_misclassified / len(weights)
            if error >= other_class_count / (other_class_count + 1) - 1e-9:
                # An identical error means that the member is deterministic, so retrying is useless.
                if self.members_ and error in rejected_errors:
                    break
                rejected_errors.append(error)
                continue
            # Bound the error below by half a row, so that one member's weight cannot dominate.
            error = max(error, 0.5 / len(weights))
            member_weight = self.learning_rate * np.log(other_class_count * (1 - error) / error)
            weights = weights * self._compute_factors(rows.y, is_misclassified, member_weight)
            weights, rejected_errors = weights / weights.mean(), []
            self.members_.append(member)
            member_weights.append(member_weight)
        if not self.members_:
            raise NotApplicableError(
                "Boosting requires an estimator with a weighted error below "
                f"{other_class_count / (other_class_count + 1):.3g}; got at least "
                f"{min(rejected_errors, default=1):.3g} in {MAX_RETRIES} attempts."
            )
        self.member_weights_ = np.array(member_weights) / sum(member_weights)

    def _initialize_weights(self, rows: Rows) -> Floats:
        """Return the first round's row weights, with mean 1."""
        return rows.relative_weights

    def _compute_factors(self, y: Ints, is_misclassified: Mask, member_weight: float) -> Floats:
        """Return the factor for each row's weight after a round, up to a constant."""
        return np.exp(member_weight * is_misclassified)

    def _get_member_weights(self) -> Floats:
        return np.asarray(self.member_weights_)

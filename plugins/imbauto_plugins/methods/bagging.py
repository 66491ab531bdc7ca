"""Bagging: average the probabilities of members fitted on resampled rows."""

from typing import Any

import numpy as np

from imbauto.arrays import Floats
from imbauto.inference.predictor import MeanProbability, Stages, make_predictor
from imbauto_plugins.base import Classifier, Rows
from imbauto_plugins.methods.seeding import clone_with_seeds


class AveragingEnsemble(Classifier):
    """An ensemble that predicts a mean of its members' probabilities, by default unweighted."""

    members_: list[Any]

    def predict_proba(self, X: Floats) -> Floats:
        return MeanProbability(tuple(self.members_), self._get_member_weights()).predict_proba(X)

    def make_stages(self) -> Stages:
        predictors = tuple(map(make_predictor, self.members_))
        return (MeanProbability(predictors, self._get_member_weights()),)

    def _get_member_weights(self) -> Floats:
        return np.full(len(self.members_), 1 / len(self.members_))


class Bagging(AveragingEnsemble):
    """A bagging ensemble whose members differ in their random seeds (Breiman 1996).

    Each member wraps a learner in a resampler, which samples its training rows.

    Parameters
    ----------
    estimators : list of classifiers
        The member templates, used in rotation.
    members : int
    random_state : int
    """

    def __init__(self, estimators: list[Any], members: int = 10, random_state: int = 0) -> None:
        self.estimators = estimators
        self.members = members
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        rng = np.random.default_rng(self.random_state)
        self.members_ = [
            rows.fit_estimator(
                clone_with_seeds(self.estimators[iteration % len(self.estimators)], rng)
            )
            for iteration in range(self.members)
        ]

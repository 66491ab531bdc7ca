"""Choose the next candidate for one metric, conditioned on the trials that have finished."""

from collections.abc import Collection, Mapping

import numpy as np

from imbauto.evaluation.report import Profile
from imbauto.evaluation.trial import Trial
from imbauto.pipelines.candidate import Candidate
from imbauto.recommender.meta_dataset import get_metric_sign
from imbauto.recommender.ranker import (
    predict_without_meta_features,
    select_next_candidate,
)
from imbauto.recommender.recommender import Recommender


class MetricRanking:
    """The recommender's prediction for one table and metric, and the scores observed so far.

    Without a profile, the prediction is the knowledge base's mean, which needs no meta-regressor.
    """

    def __init__(self, recommender: Recommender, metric: str, profile: Profile | None) -> None:
        self._metric = metric
        self._candidates = recommender.candidates
        self._indices = {candidate: i for i, candidate in enumerate(recommender.candidates)}
        self._prior = self._posterior = (
            recommender.predict_scores(profile)
            if profile
            else predict_without_meta_features(recommender.ranker.meta_dataset)
        )
        self._observed_scores: dict[int, float] = {}
        self._tried_indices: list[int] = []

    def sort_candidates(self, candidates: Collection[Candidate]) -> list[Candidate]:
        """Return those of `candidates` that the recommender knows, best predicted score first."""
        order = np.argsort(-self._posterior.scores, kind="stable")
        return [self._candidates[i] for i in order if self._candidates[i] in candidates]

    def record_start(self, candidate: Candidate) -> None:
        if candidate in self._indices:
            self._tried_indices.append(self._indices[candidate])

    def record_trial(self, candidate: Candidate, trial: Trial) -> None:
        if (index := self._indices.get(candidate)) is None:
            return
        if trial.metrics:
            score = get_metric_sign(self._metric) * trial.metrics[self._metric]
            self._observed_scores[index] = score
            self._posterior = self._prior.condition(self._observed_scores)
        else:
            self._tried_indices.remove(index)

    def select_candidate(self, costs: Mapping[Candidate, float]) -> Candidate | None:
        """Return the key of `costs` with the highest expected improvement per cost."""
        values = np.array([costs.get(candidate, np.inf) for candidate in self._candidates])
        if np.isinf(values).all():
            return None
        index = select_next_candidate(
            self._posterior, np.isfinite(values), self._tried_indices, values
        )
        return self._candidates[index]

"""All scored candidates that are applicable to a table, for sequential selection."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Floats, Mask
from imbauto.recommender.ranker import (
    ScorePrediction,
    order_by_marginal_gain,
    select_next_candidate,
)
from imbauto.workers.threads import limit_blas_threads

# Added to each predicted fit time, so that only slow fits are penalised.
TRIAL_OVERHEAD_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class CandidatePool:
    """The candidates' predicted scores and fit times.

    Attributes
    ----------
    names : dict of int to str
        The name of each allowed candidate, by its index in `prediction` and `seconds`.
    """

    names: Mapping[int, str]
    prediction: ScorePrediction
    seconds: Floats

    def rank_candidates(self, names: Collection[str], count: int) -> list[str]:
        """Return up to `count` of `names`, each chosen to complement those before it."""
        order = order_by_marginal_gain(self.prediction, self._make_mask(names), count)
        return [self.names[index] for index in order]

    def select_next(self, names: Collection[str], scores: Mapping[str, float]) -> str | None:
        """Return the one of `names` with the highest expected improvement per second, if any.

        `scores` has the candidates that are finished, higher being better, or running, with NaN.
        """
        indexed_scores = {i: scores[name] for i, name in self.names.items() if name in scores}
        is_allowed = self._make_mask(set(names) - scores.keys())
        if not is_allowed.any():
            return None
        with limit_blas_threads():
            prediction = self.prediction.condition(indexed_scores)
            costs = self.seconds + TRIAL_OVERHEAD_SECONDS
            return self.names[select_next_candidate(prediction, is_allowed, indexed_scores, costs)]

    def _make_mask(self, names: Collection[str]) -> Mask:
        return np.array([self.names.get(index) in names for index in range(len(self.seconds))])

"""The self-paced ensemble (Liu et al. 2020)."""

from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto_plugins.base import Rows
from imbauto_plugins.methods.bagging import AveragingEnsemble
from imbauto_plugins.methods.seeding import clone_with_seeds


class SelfPaced(AveragingEnsemble):
    """Undersample by each row's hardness, its mean error under the earlier members.

    At first every hardness bin contributes the same total hardness, which favours easy rows. For
    the last member every bin contributes the same row count, which favours hard rows.
    """

    def __init__(
        self, estimator: Any, members: int = 10, bins: int = 10, random_state: int = 0
    ) -> None:
        self.estimator = estimator
        self.members = members
        self.bins = bins
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        rng, sample_size = np.random.default_rng(self.random_state), int(np.bincount(rows.y).min())
        rows_by_class = [np.flatnonzero(rows.y == label) for label in range(len(self.classes_))]
        self.members_, total_error = [], np.zeros(len(rows.y))
        for iteration in range(self.members):
            if iteration:
                probabilities = self.members_[-1].predict_proba(rows.X)
                total_error += 1 - probabilities[np.arange(len(total_error)), rows.y]
            self_paced_factor = np.tan(np.pi / 2 * iteration / self.members)
            sampled_rows = [
                class_rows[
                    self._sample_by_hardness(
                        total_error[class_rows] / max(iteration, 1),
                        self_paced_factor,
                        sample_size,
                        rng,
                    )
                ]
                for class_rows in rows_by_class
            ]
            sample = rows.take(np.sort(np.concatenate(sampled_rows)))
            self.members_.append(sample.fit_estimator(clone_with_seeds(self.estimator, rng)))

    def _sample_by_hardness(
        self, hardness: Floats, self_paced_factor: float, sample_size: int, rng: np.random.Generator
    ) -> Ints:
        edges = np.linspace(hardness.min(), hardness.max(), self.bins + 1)[1:-1]
        bin_indices = np.digitize(hardness, edges)
        bin_size = np.bincount(bin_indices)[bin_indices]
        mean_hardness = np.bincount(bin_indices, hardness)[bin_indices] / bin_size
        probabilities = 1 / (bin_size * (mean_hardness.clip(1e-9) + self_paced_factor))
        return rng.choice(
            len(hardness), sample_size, replace=False, p=probabilities / probabilities.sum()
        )

"""BalanceCascade (Liu, Wu and Zhou 2009)."""

from typing import Any

import numpy as np

from imbauto import NotApplicableError
from imbauto_plugins.base import Rows
from imbauto_plugins.methods.bagging import AveragingEnsemble
from imbauto_plugins.methods.seeding import clone_with_seeds


class BalanceCascade(AveragingEnsemble):
    """Fit members on balanced samples, removing each class's easiest rows after every member.

    The rows left in each class shrink geometrically, to the smallest class's size for the last
    member. The paper sums the members' thresholded votes; this averages their probabilities.
    """

    def __init__(self, estimator: Any, members: int = 4, random_state: int = 0) -> None:
        self.estimator = estimator
        self.members = members
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        rng, class_counts = np.random.default_rng(self.random_state), np.bincount(rows.y)
        sample_size = class_counts.min()
        rows_by_class = [np.flatnonzero(rows.y == label) for label in range(len(class_counts))]
        self.members_ = []
        for row_counts in np.geomspace(class_counts, sample_size, self.members).round().astype(int):
            for label, class_rows in enumerate(rows_by_class if self.members_ else ()):
                probabilities = self.members_[-1].predict_proba(rows.X[class_rows])[:, label]
                # Ties are broken at random, since the table may be sorted.
                order = np.lexsort((rng.random(len(class_rows)), probabilities))
                rows_by_class[label] = class_rows[order[: row_counts[label]]]
            sampled_rows = [
                rng.choice(class_rows, sample_size, replace=False) for class_rows in rows_by_class
            ]
            sample = rows.take(np.sort(np.concatenate(sampled_rows)))
            try:
                self.members_.append(sample.fit_estimator(clone_with_seeds(self.estimator, rng)))
            except NotApplicableError:
                # The hardest rows may be inseparable, which ends the cascade.
                if not self.members_:
                    raise
                return

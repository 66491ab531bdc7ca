"""Cost-sensitive variants of AdaBoost, which differ only in how they weight the rows."""

from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto_plugins.base import Rows
from imbauto_plugins.methods.boosting import Boosting
from imbauto_plugins.methods.weighting import compute_class_weights


class CostBoosting(Boosting):
    """Boosting whose initial row weights are proportional to the class costs.

    A cost is (size of the largest class / size of the class) ** `power`. Unlike the papers, which
    have two classes, every variant takes its member weights from SAMME. With two classes, those are
    twice the papers' alpha.
    """

    def __init__(
        self,
        estimator: Any,
        members: int = 10,
        learning_rate: float = 1.0,
        power: float = 1.0,
        random_state: int = 0,
    ) -> None:
        super().__init__(estimator, members, learning_rate, random_state)
        self.power = power

    def _initialize_weights(self, rows: Rows) -> Floats:
        self.costs_ = self._compute_costs(rows)
        weights = rows.weights * self.costs_[rows.y]
        return np.asarray(weights / weights.mean())

    def _compute_costs(self, rows: Rows) -> Floats:
        return compute_class_weights(rows, self.power)


class AdaCost(CostBoosting):
    """AdaCost (Fan, Stolfo, Zhang and Chan 1999), with the paper's cost adjustment function."""

    def _compute_factors(self, y: Ints, is_misclassified: Mask, member_weight: float) -> Floats:
        costs = self.costs_[y] / self.costs_.max()
        adjustments = np.where(is_misclassified, 1 + costs, costs - 1) / 2
        return np.exp(member_weight / 2 * adjustments)


class AdaUBoost(CostBoosting):
    """AdaUBoost (Karakoulas and Shawe-Taylor 1998): a row's margin is divided by its cost."""

    def _compute_factors(self, y: Ints, is_misclassified: Mask, member_weight: float) -> Floats:
        margins = np.where(is_misclassified, -1, 1)
        return np.asarray(np.exp(-member_weight / 2 * margins / self.costs_[y]))


class AsymBoost(CostBoosting):
    """AsymBoost (Viola and Jones 2001): each round applies the `members`-th root of the costs."""

    def _compute_costs(self, rows: Rows) -> Floats:
        return compute_class_weights(rows, self.power / self.members)

    def _compute_factors(self, y: Ints, is_misclassified: Mask, member_weight: float) -> Floats:
        return super()._compute_factors(y, is_misclassified, member_weight) * self.costs_[y]

"""The distilled model that is fitted when `model_type` is not "blend"."""

from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.evaluation.calibration import Calibration
from imbauto.evaluation.decision import Decision
from imbauto.evaluation.trial import Member
from imbauto.model.distillation.formulas import append_formulas
from imbauto.trees import TreeSum


@dataclass(frozen=True, eq=False)
class Student(Member):
    """The only member of a distilled model's ensemble. Its one estimator is a `TreeSum`.

    Attributes
    ----------
    formulas : ndarray of shape (formulas, 3)
        An operation and two features each. The trees number these columns after the features.
    """

    formulas: Ints

    @property
    def trees(self) -> TreeSum:
        trees: TreeSum = self.estimators[0]
        return trees

    def predict_margins(self, X: Floats) -> Floats:
        return convert_to_margins(self.trees.predict_scores(append_formulas(X, self.formulas)))


def convert_to_margins(scores: Floats) -> Floats:
    """Convert logits of shape (outputs, rows) to margins of shape (rows, classes - 1)."""
    return np.asarray(scores if len(scores) == 1 else scores[1:] - scores[0]).T


def get_logit_scale(calibration: Calibration, decision: Decision) -> tuple[float, Floats]:
    """Return the slope and the intercepts that map a student's outputs to its final logits."""
    intercepts = np.append(0.0, calibration.intercepts)
    intercepts[decision.rule.positive] += np.log(decision.odds_factor)
    return float(calibration.slopes[0]), np.diff(intercepts) if len(intercepts) == 2 else intercepts

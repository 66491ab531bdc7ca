"""`TreeModel`: the calibrated sum of trees from which a distilled model is exported."""

from dataclasses import dataclass

from imbauto.arrays import Floats, Ints
from imbauto.model.distillation.student import Student, get_logit_scale
from imbauto.model.fitted_model import FittedModel
from imbauto.trees import Split, nest_trees


@dataclass(frozen=True, eq=False)
class TreeModel:
    """Logits of ``slope * (sum of an output's leaves) + intercepts``, over the schema's features.

    Two classes have one output, whose sigmoid is the probability of the second class. More classes
    have an output each, and the probabilities are their softmax.

    Attributes
    ----------
    trees : tuple
        Pairs of an output's index and a tree's root.
    formulas : ndarray of shape (formulas, 3)
        The trees' further features, as in `Student`.
    slope, intercepts : float, ndarray of shape (outputs,)
        They include the calibration and any prevalence adjustment.
    """

    trees: tuple[tuple[int, Split], ...]
    formulas: Ints
    slope: float
    intercepts: Floats


def get_tree_model(fitted_model: FittedModel) -> TreeModel | None:
    """Return the trees that `fitted_model` predicts with, or None if it is a blend."""
    student = fitted_model.ensemble.members[0]
    if not isinstance(student, Student):
        return None
    trees = tuple(
        (i % student.trees.output_count, root if isinstance(root, Split) else Split(0, root, root))
        for i, root in enumerate(nest_trees(student.trees))
    )
    return TreeModel(
        trees,
        student.formulas,
        *get_logit_scale(fitted_model.ensemble.calibration, fitted_model.decision),
    )

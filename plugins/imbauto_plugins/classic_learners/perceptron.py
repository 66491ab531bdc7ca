"""A multilayer perceptron with one hidden layer."""

import numpy as np
from sklearn.neural_network import MLPClassifier

from imbauto.arrays import Floats
from imbauto.inference.affine import Affine
from imbauto.inference.links import Softmax, Tanh
from imbauto.inference.predictor import Stages
from imbauto_plugins.base import Classifier, Rows, suppress_solver_checks

MIN_UNITS, MAX_UNITS = 4, 32


class Mlp(Classifier):
    """scikit-learn's `MLPClassifier` with the L-BFGS solver, which is fast on small tables.

    By default there are (features + classes) / 2 hidden units, within 4 to 32.
    """

    def __init__(
        self, units: int | None = None, alpha: float = 0.1, steps: int = 80, random_state: int = 0
    ) -> None:
        self.units = units
        self.alpha = alpha
        self.steps = steps
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        default_size = (self.n_features_in_ + len(self.classes_)) // 2
        network = MLPClassifier(
            (self.units or min(max(default_size, MIN_UNITS), MAX_UNITS),),
            activation="tanh",
            solver="lbfgs",
            alpha=self.alpha,
            max_iter=self.steps,
            random_state=self.random_state,
        )
        with suppress_solver_checks():
            self.network_ = rows.fit_estimator(network)
        # Only training uses the generator, and storing it would require importing skops.
        vars(self.network_).pop("_random_state", None)

    def predict_proba(self, X: Floats) -> Floats:
        probabilities: Floats = self.network_.predict_proba(X)
        return probabilities

    def make_stages(self) -> Stages:
        hidden_layer, output_layer = (
            Affine(weights.T.astype(np.float32), bias)
            for weights, bias in zip(self.network_.coefs_, self.network_.intercepts_, strict=True)
        )
        return hidden_layer, Tanh(), output_layer, Softmax()

"""A multilayer perceptron implemented in NumPy, which avoids a framework's overhead."""

from itertools import pairwise

import numpy as np
from scipy.special import softmax

from imbauto import in_batches
from imbauto.arrays import Floats, Ints
from imbauto.inference.affine import Affine
from imbauto.inference.columns import BasisExpansion
from imbauto.inference.links import Softmax
from imbauto.inference.predictor import Stages, run_stages
from imbauto_plugins.base import Classifier, Rows
from imbauto_plugins.learners.bases import PiecewiseLinearEncoder
from imbauto_plugins.learners.guidance import TreeGuidedEncoder

BATCH_ROWS = 128
MIN_STEPS = 100
MAX_STEPS = 4000
LEARNING_RATE = 5e-3
# Batches oversample minority classes: each class proportion is raised to this power.
CLASS_BALANCE_POWER = 0.5


class Network(Classifier):
    """Two hidden ReLU layers, trained by AdamW (Loshchilov and Hutter 2019) on a fixed schedule.

    With few minority rows a validation set is too noisy to stop on, so dropout and weight decay do
    all of the regularising.

    Parameters
    ----------
    knots : int
        If above 0, the network also receives each column's piecewise-linear encoding.
    """

    def __init__(
        self,
        width: int = 96,
        epochs: int = 10,
        dropout: float = 0.15,
        weight_decay: float = 1.0,
        knots: int = 4,
        random_state: int = 0,
    ) -> None:
        self.width = width
        self.epochs = epochs
        self.dropout = dropout
        self.weight_decay = weight_decay
        self.knots = knots
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        X, y, row_weights = rows.X, rows.y, rows.weights
        rng = np.random.default_rng(self.random_state)
        self.encoder_ = self._fit_encoder(X, y)
        inputs = np.ascontiguousarray(in_batches(self._make_expansion().transform, X))
        self.centre_ = inputs.mean(axis=0)
        inputs -= self.centre_
        self.layer_sizes_ = [inputs.shape[1], self.width, self.width // 2, len(self.classes_)]
        parameter_count = sum(
            (fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self.layer_sizes_)
        )
        self.parameters_ = np.zeros(parameter_count, dtype=np.float32)
        for weights, _ in self._get_layers(self.parameters_):
            weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)

        class_factors = np.bincount(y, row_weights).clip(1e-12) ** (CLASS_BALANCE_POWER - 1)
        probabilities = row_weights * class_factors[y]
        step_count = int(np.clip(self.epochs * len(y) / BATCH_ROWS, MIN_STEPS, MAX_STEPS))
        batches = rng.choice(
            len(y), (step_count, BATCH_ROWS), p=probabilities / probabilities.sum()
        )
        self._train_network(inputs, np.eye(len(class_factors), dtype=np.float32)[y], batches, rng)
        # Correct the output bias for oversampling, to restore the training class priors.
        self._get_layers(self.parameters_)[-1][1][:] -= np.log(class_factors / class_factors.max())

    def predict_proba(self, X: Floats) -> Floats:
        return run_stages(self.make_stages(np.float64), self._validate_columns(X))

    def make_stages(self, dtype: type = np.float32) -> Stages:
        (weights, bias), *later_layers = self._get_layers(self.parameters_)
        return (
            self._make_expansion(),
            Affine(weights.T.astype(dtype), bias - self.centre_.astype(np.float64) @ weights),
            *(Affine(weights.T.astype(dtype), bias, 0.0) for weights, bias in later_layers),
            Softmax(),
        )

    def _fit_encoder(self, X: Floats, y: Ints) -> PiecewiseLinearEncoder | None:
        return PiecewiseLinearEncoder(self.knots).fit(X, y) if self.knots else None

    def _make_expansion(self) -> BasisExpansion:
        segments: tuple[Ints, Floats, Floats] = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
        if self.encoder_:
            segments = self.encoder_.columns_, self.encoder_.starts_, self.encoder_.widths_
        return BasisExpansion.from_segments(*segments, linear_count=self.n_features_in_)

    def _get_layers(self, vector: Floats) -> list[tuple[Floats, Floats]]:
        """Return each layer's weights and bias as views of the flat `vector`."""
        shapes = [(fan_in + 1, fan_out) for fan_in, fan_out in pairwise(self.layer_sizes_)]
        blocks = np.split(vector, np.cumsum([fan_in * fan_out for fan_in, fan_out in shapes])[:-1])
        matrices = [block.reshape(shape) for block, shape in zip(blocks, shapes, strict=True)]
        return [(matrix[:-1], matrix[-1]) for matrix in matrices]

    def _train_network(
        self, inputs: Floats, targets: Floats, batches: Ints, rng: np.random.Generator
    ) -> None:
        gradient, momentum, variance = np.zeros((3, len(self.parameters_)), dtype=np.float32)
        layers, layer_gradients = self._get_layers(self.parameters_), self._get_layers(gradient)
        # Sampling dropout masks costs more than a step, so each is a slice of one array.
        is_retained = rng.random((8 * BATCH_ROWS, self.width)) >= self.dropout
        masks = (is_retained / (1 - self.dropout)).astype(np.float32)
        offsets = rng.integers(7 * BATCH_ROWS, size=(len(batches), len(layers)))
        for step, rows in enumerate(batches):
            activations, activation_masks = [inputs[rows]], []
            for (weights, bias), start in zip(layers[:-1], offsets[step], strict=False):
                preactivations = activations[-1] @ weights + bias
                activation_masks.append(
                    (preactivations > 0) * masks[start : start + BATCH_ROWS, : len(bias)]
                )
                activations.append(preactivations * activation_masks[-1])
            outputs = activations[-1] @ layers[-1][0] + layers[-1][1]
            error = (softmax(outputs, axis=1) - targets[rows]) / BATCH_ROWS
            for depth in reversed(range(len(layers))):
                np.matmul(activations[depth].T, error, out=layer_gradients[depth][0])
                error.sum(axis=0, out=layer_gradients[depth][1])
                if depth:
                    error = (error @ layers[depth][0].T) * activation_masks[depth - 1]

            progress = (step + 1) / len(batches)
            learning_rate = LEARNING_RATE * min(10 * progress, (1 - progress) / 0.9)
            # The tiny terms keep dead units' moments from decaying into slow subnormal numbers.
            momentum += 0.1 * (gradient + 1e-20 - momentum)
            variance += 0.02 * (gradient**2 + 1e-16 - variance)
            self.parameters_ *= 1 - learning_rate * self.weight_decay
            self.parameters_ -= learning_rate * momentum / np.sqrt(variance)


class GuidedNetwork(Network):
    """A `Network` whose inputs are encoded by `TreeGuidedEncoder`."""

    def _fit_encoder(self, X: Floats, y: Ints) -> PiecewiseLinearEncoder:
        return TreeGuidedEncoder(self.knots, random_state=self.random_state).fit(X, y)

    def _make_expansion(self) -> BasisExpansion:
        assert self.encoder_
        return self.encoder_.make_expansion()

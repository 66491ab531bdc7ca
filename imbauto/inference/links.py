"""Stages without parameters: an activation, and the maps from scores to probabilities."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from imbauto.arrays import Floats, apply_softmax


@dataclass(frozen=True)
class Tanh:
    """A stage that applies the tanh activation of a hidden layer."""

    def transform(self, X: Floats) -> Floats:
        return np.tanh(X)


@dataclass(frozen=True)
class Softmax:
    """A stage that maps one logit per class, or binary log-odds, to probabilities."""

    def predict_proba(self, X: Floats) -> Floats:
        return apply_softmax(X)


@dataclass(frozen=True)
class OneVersusOne:
    """A stage that maps pairwise margins (positive for the second class) to class scores.

    A class's score is its minimum margin. The result ranks rows, but is not calibrated.
    """

    class_count: int

    def predict_proba(self, X: Floats) -> Floats:
        min_margins = np.full((self.class_count, len(X)), np.inf)
        pairs = combinations(range(self.class_count), 2)
        for (first_class, second_class), margins in zip(pairs, X.T, strict=True):
            min_margins[first_class] = np.minimum(min_margins[first_class], -margins)
            min_margins[second_class] = np.minimum(min_margins[second_class], margins)
        # Polynomial margins reach thousands, which would saturate a plain sigmoid.
        scores = 1 / (1 + np.exp(-np.arcsinh(min_margins)))
        return np.asarray(scores / scores.sum(axis=0)).T

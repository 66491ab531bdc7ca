"""Convert a fitted estimator to its stages, and run them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imbauto.arrays import Floats, Labels
from imbauto.workers.batches import in_batches

type Stages = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Predictor:
    """The prediction stages and classes that a model stores instead of a fitted estimator."""

    stages: Stages
    classes_: Labels

    def predict_proba(self, X: Floats) -> Floats:
        return run_stages(self.stages, X)


@dataclass(frozen=True, eq=False)
class MeanProbability:
    """The mean of several estimators' probabilities, with `weights` that sum to 1."""

    estimators: tuple[Any, ...]
    weights: Floats

    def predict_proba(self, X: Floats) -> Floats:
        pairs = zip(self.weights, self.estimators, strict=True)
        return np.asarray(sum(weight * estimator.predict_proba(X) for weight, estimator in pairs))


def make_predictor(estimator: Any) -> Any:
    """Return the `Predictor` of a fitted `estimator`, or `estimator` itself if it has no stages."""
    stages = make_stages(estimator)
    return estimator if stages[0] is estimator else Predictor(stages, estimator.classes_)


def make_stages(estimator: Any) -> Stages:
    """Return `estimator.make_stages()`, or `(estimator,)` if it has no such method."""
    return estimator.make_stages() if has_stages(estimator) else (estimator,)


def has_stages(estimator: Any) -> bool:
    """Return whether `make_stages` is defined no higher in the MRO than `predict_proba`."""
    for cls in type(estimator).__mro__:
        if vars(cls).keys() & {"make_stages", "predict_proba"}:
            return "make_stages" in vars(cls)
    return False


def run_stages(stages: Sequence[Any], X: Floats) -> Floats:
    for stage in stages[:-1]:
        X = stage.transform(X)
    return np.asarray(stages[-1].predict_proba(X))


def predict_class_probabilities(estimator: Any, X: Floats, class_count: int) -> Floats:
    """Return one probability column per class, with zeros for a class absent from training."""
    probabilities = np.zeros((X.shape[0], class_count), order="F")
    if len(probabilities):
        probabilities[:, estimator.classes_] = in_batches(estimator.predict_proba, X)
    return probabilities

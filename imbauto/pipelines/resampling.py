"""A classifier that resamples during `fit` only, never during prediction."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from imbauto.arrays import Floats, Ints, Labels
from imbauto.inference.predictor import Stages, make_stages
from imbauto.pipelines.learner_adapter import AlignedClassifierMixin, read_fit_input
from imbauto.pipelines.sampling import resample
from imbauto.pipelines.step_fitting import fit_step
from imbauto.plugin.specs import Context, Requirements


class Resampled(AlignedClassifierMixin, BaseEstimator):
    """A classifier fitted on the output of a sampler.

    A copied or synthetic row inherits the weight, group and time of its source row. Without
    `groups`, each source row forms a group with its derived rows, so no inner split separates them.

    Parameters
    ----------
    sampler : object with ``fit_resample``
    estimator : classifier
        It receives the table's original units, category codes and missing values.
    requirements : Requirements
        The sampler's requirements, which determine the encoding of its input.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator. Its labels are indices into `classes_`.
    class_counts_ : ndarray
        The row count of each class after resampling.
    """

    def __init__(
        self, sampler: Any, estimator: Any, context: Context, requirements: Requirements
    ) -> None:
        self.sampler = sampler
        self.estimator = estimator
        self.context = context
        self.requirements = requirements

    def fit(
        self,
        X: Any,
        y: Labels,
        sample_weight: Floats | None = None,
        groups: Ints | None = None,
        times: Floats | None = None,
    ) -> Self:
        row_data = {"sample_weight": sample_weight, "groups": groups, "times": times}
        X, self.classes_, y = read_fit_input(X, y, **row_data)
        sample = resample(self.sampler, X, y, self.context, self.requirements)
        if groups is None and np.bincount(sample.sources).max() > 1:
            row_data["groups"] = np.arange(len(y))
        resampled_data = {
            name: np.asarray(values)[sample.sources]
            for name, values in row_data.items()
            if values is not None
        }
        self.class_counts_ = np.bincount(sample.y)
        self.estimator_ = fit_step(
            clone(self.estimator), sample.X, sample.y, seed=self.context.seed, **resampled_data
        )
        return self

    def predict(self, X: Floats) -> Labels:
        return np.asarray(self.classes_[self.estimator_.predict(X)])

    def predict_proba(self, X: Floats) -> Floats:
        return np.asarray(self.estimator_.predict_proba(X))

    def make_stages(self) -> Stages:
        return make_stages(self.estimator_)

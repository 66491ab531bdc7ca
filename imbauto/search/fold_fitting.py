"""The job that workers run: fit one estimator on one fold."""

import time
from dataclasses import replace

import cloudpickle
import numpy as np

from imbauto.data.task import Task
from imbauto.errors import ImbAutoError
from imbauto.evaluation.folds import Folds
from imbauto.evaluation.trial import FoldResult
from imbauto.inference.predictor import predict_class_probabilities
from imbauto.pipelines.builder import SparseLearner
from imbauto.pipelines.learner_adapter import AdaptedLearner


def fit_fold(
    data: tuple[Task, Folds], estimator: AdaptedLearner, fold_index: int, keep_estimator: bool
) -> FoldResult:
    """Fit `estimator` on a fold and predict its test rows; pickle it too if `keep_estimator`."""
    task, folds = data
    task, fold = task.select_fold(fold_index), folds.folds[fold_index]
    train = task.take(fold.train)
    if train.sample_weight is not None:
        # Regularisation defaults assume a mean weight of 1, whatever the unit of `sample_weight`.
        train = replace(train, sample_weight=train.sample_weight / train.sample_weight.mean())
    start_time = time.process_time()
    is_sparse = isinstance(estimator, SparseLearner)
    estimator.fit(train.sparse if is_sparse else train.X, train.y, **train.row_data)
    X = (task.sparse if is_sparse else task.X)[fold.test]
    probabilities = predict_class_probabilities(estimator, X, len(task.classes))
    if not np.isfinite(probabilities).all():
        raise ImbAutoError("predict_proba must return finite probabilities; got NaN or infinity.")
    seconds = time.process_time() - start_time
    return FoldResult(
        probabilities,
        # `fit` skips the cost of a second prediction, since nearly every `predict` is the argmax.
        probabilities.argmax(axis=1)
        if keep_estimator or not len(fold.test)
        else estimator.predict(X),
        cloudpickle.dumps(estimator) if keep_estimator and fold.is_in_model else None,
        seconds,
    )

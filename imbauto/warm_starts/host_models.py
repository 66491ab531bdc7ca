"""Get the classes, probabilities and refitted clones of another library's fitted model."""

import inspect
import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from imbauto.arrays import Floats, Ints, Labels
from imbauto.data.labels import match_labels
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError
from imbauto.evaluation.folds import Folds
from imbauto.pipelines.step_fitting import sample_weighted_rows


def get_host_classes(model: Any) -> Labels:
    """Return the model's labels, sorted."""
    labels = _get_labels(model)
    if labels is None:
        raise ImbAutoError(f"model must be fitted; got a {type(model).__name__} with no classes_.")
    return np.sort(np.asarray(labels))


def predict_host_probabilities(model: Any, X: Any, classes: Labels) -> Floats:
    """Return the model's uncalibrated probabilities, with a column for each of `classes`."""
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(X)
    elif hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X))
        scores = softmax(np.c_[0 * margins, margins] if margins.ndim == 1 else margins, axis=1)
    else:
        raise ImbAutoError(f"model needs predict_proba or decision_function; got {model!r:.30}.")
    labels = scores.columns if isinstance(scores, pd.DataFrame) else _get_labels(model)
    probabilities = np.zeros((len(scores), len(classes)))
    probabilities[:, match_labels(np.asarray(labels), classes)] = np.asarray(scores)
    if not np.isfinite(probabilities).all():
        raise ImbAutoError(
            f"model must return finite scores; got NaN or infinity from {model!r:.30}."
        )
    return probabilities


def predict_out_of_fold(model: Any, X: Any, task: Task, folds: Folds) -> Floats:
    """Predict each fold's test rows with a clone of `model` fitted on its training rows."""
    labels = task.classes
    if "flaml" in sys.modules and isinstance(model, sys.modules["flaml"].AutoML):
        # The best estimator was fitted on FLAML's encoding of the columns and labels.
        model, X, labels = model.model, model.preprocess(X), np.sort(model.model.classes_)

    def select_rows(indices: Ints) -> Any:
        return _safe_indexing(X, task.rows[indices])

    sample_weight = task.sample_weight
    if task.rebalancing_factors is not None:
        # The copies must be rebalanced as the model was, or their margins would be shifted.
        factors = task.rebalancing_factors[task.y]
        sample_weight = factors if sample_weight is None else factors * sample_weight
    predictions = []
    for fold in (fold for fold in folds.folds if len(fold.test)):
        weights = None if sample_weight is None else sample_weight[fold.train]
        estimator = fit_copy(model, select_rows(fold.train), labels[task.y[fold.train]], weights)
        predictions.append(predict_host_probabilities(estimator, select_rows(fold.test), labels))
    return folds.average_repeats(np.vstack(predictions))


def fit_copy(model: Any, X: Any, y: Any, sample_weight: Floats | None) -> Any:
    """Fit a clone of `model`, or of a search's best estimator, and return it."""
    estimator = _clone_unfrozen(getattr(model, "best_estimator_", model))
    parameters = {}
    if sample_weight is not None and (name := _find_weight_parameter(estimator)):
        parameters[name] = sample_weight
    elif sample_weight is not None:
        rows = sample_weighted_rows(pd.factorize(np.ravel(y))[0], sample_weight, seed=0)
        X, y = _safe_indexing(X, rows), _safe_indexing(y, rows)
    # With metadata routing on, a Pipeline rejects parameters that are prefixed with a step's name.
    with config_context(enable_metadata_routing=False):
        estimator.fit(X, y, **parameters)
    return estimator


def _find_weight_parameter(model: Any) -> str | None:
    """Return the keyword that passes row weights to the final estimator, if there is one."""
    if not isinstance(model, Pipeline):
        parameters = inspect.signature(model.fit).parameters.values()
        has_open_keywords = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        is_accepted = has_open_keywords or has_fit_parameter(model, "sample_weight")
        return "sample_weight" if is_accepted else None
    # A resampler changes the rows, so the weights would no longer match them.
    if any(hasattr(step, "fit_resample") for _, step in model.steps):
        return None
    step_name, final_step = model.steps[-1]
    name = _find_weight_parameter(final_step)
    return name and f"{step_name}__{name}"


def _get_labels(model: Any) -> Any:
    return getattr(model, "classes_", getattr(model, "class_labels", None))


def _clone_unfrozen(model: Any) -> Any:
    # Cloning a FrozenEstimator returns the same fitted object, which would leak the test rows.
    if not hasattr(model, "get_params") or any(
        isinstance(component, FrozenEstimator)
        for component in (model, *model.get_params().values())
    ):
        raise ImbAutoError(
            f"With held_out=False, model must be clonable; got a {type(model).__name__}, which "
            "cannot be refitted on each fold. Pass rows that it was not trained on, with "
            "held_out=True."
        )
    return clone(model)

"""Fit an estimator with the `sample_weight`, `groups` and `times` that its `fit` accepts."""

import inspect
from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.data.alignment import check_row_alignment


def fit_step(estimator: Any, X: Floats, y: Floats | Ints, *, seed: int = 0, **row_data: Any) -> Any:
    """Fit `estimator` with the `row_data` that its ``fit`` accepts, and return it.

    Parameters
    ----------
    seed : int
        Seeds the sampling of rows by weight, for an estimator that takes no `sample_weight`.
    **row_data
        Any of `sample_weight`, `groups` and `times`; each may be None.
    """
    check_row_alignment(X, y=y, **row_data)
    parameters = inspect.signature(estimator.fit).parameters
    row_data = {name: values for name, values in row_data.items() if values is not None}
    if "sample_weight" in row_data and "sample_weight" not in parameters:
        rows = sample_weighted_rows(y, row_data["sample_weight"], seed)
        X, y = X[rows], y[rows]
        row_data = {name: values[rows] for name, values in row_data.items()}
    estimator.fit(X, y, **{name: values for name, values in row_data.items() if name in parameters})
    return estimator


def sample_weighted_rows(y: Floats | Ints, weights: Floats, seed: int) -> Ints:
    """Return row indices sampled systematically by `weights`, with at least 1 per class.

    A float `y` is a regression target, which has no classes.
    """
    cumulative_weights = np.cumsum(weights) * (len(y) / weights.sum())
    sample_points = np.arange(len(y)) + np.random.default_rng(seed).uniform(0.01, 0.99)
    rows = np.searchsorted(cumulative_weights, sample_points)
    if y.dtype.kind == "f":
        return rows
    classes, first_rows = np.unique(y, return_index=True)
    return np.concatenate([rows, first_rows[~np.isin(classes, y[rows])]])

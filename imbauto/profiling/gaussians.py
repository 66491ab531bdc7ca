"""Two Gaussian classes with independent imbalance, overlap and density (Barella 2021)."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from imbauto.errors import ImbAutoError

RADIUS = 2.0


def make_gaussians(
    minority_rows: int = 100,
    distance: float = 1.0,
    dimensions: int = 2,
    *,
    dense: bool = False,
    majority_rows: int = 1000,
    test_ratio: int = 0,
    random_state: int | None = 0,
) -> tuple[Any, ...]:
    """Generate two Gaussian classes, each rescaled about its mean to a fixed radius.

    Parameters
    ----------
    distance : float
        Between the classes' centres, along the first column. The majority's ball has radius 2.
    dense : bool
        If true, the minority's radius is reduced so that both classes have the same density.
        If false, the radii are equal.
    test_ratio : int
        Also draw this many test rows per training row, rescaled as the training rows were.

    Returns
    -------
    X, y : ndarray
        Shuffled rows. The minority is class 1.
    X_test, y_test : ndarray
        Only if `test_ratio` is above 0.
    """
    for name, value, minimum in (
        ("minority_rows", minority_rows, 2),
        ("majority_rows", majority_rows, 2),
        ("dimensions", dimensions, 1),
        ("test_ratio", test_ratio, 0),
    ):
        if not isinstance(value, Integral) or value < minimum:
            raise ImbAutoError(f"{name} must be an integer >= {minimum}; got {value!r}.")
    if not isinstance(distance, Real) or not 0 <= distance < np.inf:
        raise ImbAutoError(f"distance must be a finite number >= 0; got {distance!r}.")

    # Separate random streams keep the training rows independent of the test row count.
    rng, test_rng = np.random.default_rng(random_state).spawn(2)
    y = rng.permutation(np.repeat([0, 1], [majority_rows, minority_rows]))
    y_test = np.tile(y, test_ratio)
    X = rng.normal(size=(len(y), dimensions))
    X_test = test_rng.normal(size=(len(y_test), dimensions))
    shrinkage = (minority_rows / majority_rows) ** (1 / dimensions) if dense else 1
    for class_index, radius in enumerate([RADIUS, RADIUS * shrinkage]):
        mean = X[y == class_index].mean(axis=0)
        scale = radius / np.linalg.norm(X[y == class_index] - mean, axis=1).max()
        for rows, labels in ((X, y), (X_test, y_test)):
            rows[labels == class_index] = mean + scale * (rows[labels == class_index] - mean)
            rows[labels == class_index, 0] += class_index * distance
    return (X, y, X_test, y_test) if test_ratio else (X, y)

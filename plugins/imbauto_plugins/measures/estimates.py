"""Estimators with sampling errors, for measures that are not a mean over rows."""

from collections.abc import Callable, Sequence

import numpy as np

from imbauto.arrays import Floats, Mask
from imbauto.profiling import Z_SCORE_95, Geometry, Measurement


def estimate_draw_fraction(draws: Sequence[Mask]) -> tuple[Floats, Floats]:
    """Return each class's mean outcome over its random draws, and that mean's error."""
    fractions, draw_counts = np.array([[outcomes.mean(), len(outcomes)] for outcomes in draws]).T
    return fractions, Z_SCORE_95 * np.sqrt(
        fractions * (1 - fractions) * draw_counts + 1
    ) / draw_counts


def estimate_from_subsample(
    geometry: Geometry,
    compute_exact: Callable[[Geometry], Mask],
    compute_proxy: Callable[[Geometry], Floats],
) -> Measurement:
    """Estimate a row fraction on the full table, from its exact value on a subsample.

    Subsampling increases distances, which biases the fraction. So `compute_proxy`, which needs
    only the query rows' neighbours, runs on the full table, and its offset from `compute_exact` is
    measured on the subsample (the difference estimator of survey sampling).
    """
    subsample = geometry.thinned
    indicators = compute_exact(subsample)
    if len(subsample.y) == len(geometry.y):
        return subsample.mean(indicators)
    predictions = compute_proxy(subsample)
    full_estimate, subsample_estimate = (
        geometry.mean(compute_proxy(geometry)),
        subsample.mean(predictions),
    )
    offsets = subsample.mean(indicators - predictions).per_class
    squares = np.bincount(subsample.y, (indicators - predictions - offsets[subsample.y]) ** 2) + 1
    # The offset may drift with the table's size by as much as the proxy itself does.
    errors = np.sqrt(
        full_estimate.per_class_error**2
        + Z_SCORE_95**2 * squares / subsample.counts**2
        + (full_estimate.per_class - subsample_estimate.per_class) ** 2
    )
    return geometry.weighted((full_estimate.per_class + offsets).clip(0, 1), errors)

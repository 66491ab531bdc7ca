"""The linear separability measures L1, L2 and L3, computed with a linear SVM."""

from collections.abc import Callable, Iterator

import numpy as np

from imbauto.arrays import Floats
from imbauto.profiling import Z_SCORE_95, Geometry, Measurement


def compute_l1(geometry: Geometry) -> Measurement:
    distance = _compute_mean_loss(
        geometry, _get_query_rows, lambda margins: np.maximum(-margins, 0)
    )
    per_class, overall_value = 1 + distance.per_class, 1 + distance.overall
    return Measurement(
        distance.per_class / per_class,
        distance.overall / overall_value,
        distance.per_class_error / per_class**2,
        distance.overall_error / overall_value**2,
    )


def compute_l2(geometry: Geometry) -> Measurement:
    return _compute_mean_loss(geometry, _get_query_rows, _is_misclassified)


def compute_l3(geometry: Geometry) -> Measurement:
    return _compute_mean_loss(geometry, Geometry.synthetic, _is_misclassified)


def _is_misclassified(margins: Floats) -> Floats:
    return (margins <= 0).astype(float)


def _get_query_rows(geometry: Geometry, class_index: int) -> Iterator[Floats]:
    yield geometry.columns.values[:, geometry.asked[geometry.y[geometry.asked] == class_index]]


def _compute_mean_loss(
    geometry: Geometry,
    get_points: Callable[[Geometry, int], Iterator[Floats]],
    compute_loss: Callable[[Floats], Floats],
) -> Measurement:
    """Return the mean loss of each class's points: one-versus-rest, and per class pair."""
    counts = geometry.counts
    per_class, errors, overall_value = np.empty(len(counts)), np.empty(len(counts)), 0.0
    for class_index in range(len(counts)):
        other_classes = [sum(pair) - class_index for pair in geometry.pairs if class_index in pair]
        models = [
            geometry.linear_model(class_index, other_class)
            for other_class in (None, *other_classes)
        ]
        batches = [
            [model.scores(points) for model in models]
            for points in get_points(geometry, class_index)
        ]
        losses = compute_loss(np.hstack(batches))
        per_class[class_index], point_count = losses[0].mean(), losses.shape[1]
        is_exact = get_points is _get_query_rows and len(geometry.asked) == len(geometry.y)
        errors[class_index] = (
            0 if is_exact else Z_SCORE_95 * np.sqrt(losses[0].var() * point_count + 1) / point_count
        )
        fractions = counts[class_index] / (counts[class_index] + counts[other_classes])
        overall_value += losses[1:].mean(axis=1) @ fractions / len(geometry.pairs)
    overall_error = geometry.weighted(per_class, errors).overall_error
    if geometry.redrawn:
        second_estimate = _compute_mean_loss(geometry.redrawn, get_points, compute_loss)
        errors = np.hypot(errors, Z_SCORE_95 * (second_estimate.per_class - per_class))
        overall_error = np.hypot(
            overall_error, Z_SCORE_95 * (second_estimate.overall - overall_value)
        )
    encoding_error = geometry.encoded_error
    return Measurement(
        per_class, overall_value, errors + encoding_error, overall_error + encoding_error
    )

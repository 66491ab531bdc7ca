"""Measures of the separation of the class means on the best single column."""

import numpy as np

from imbauto.arrays import Floats
from imbauto.profiling import Geometry, Measurement


def compute_f1(geometry: Geometry) -> Measurement:
    means, variances = geometry.shared(_compute_moments)
    fractions = geometry.counts / geometry.counts.sum()
    within_variance = variances @ fractions
    between_variance = (means - (means @ fractions)[:, None]) ** 2 @ fractions
    is_varying = within_variance + between_variance > 0
    return _make_overall_measurement(
        geometry,
        np.min(
            within_variance[is_varying] / (within_variance + between_variance)[is_varying],
            initial=1,
        ),
    )


def compute_fisher_ratio(geometry: Geometry) -> Measurement:
    """Return the largest squared mean difference over summed variances, averaged over pairs."""
    means, variances = geometry.shared(_compute_moments)
    first_classes, second_classes = np.transpose(geometry.pairs)
    separation = (means[:, first_classes] - means[:, second_classes]) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(
            separation > 0,
            separation / (variances[:, first_classes] + variances[:, second_classes]),
            0,
        )
    return _make_overall_measurement(geometry, ratios.max(axis=0).mean())


def _make_overall_measurement(geometry: Geometry, value: float) -> Measurement:
    nan_values = np.full(len(geometry.counts), np.nan)
    return Measurement(nan_values, float(value), overall_error=geometry.encoded_error)


def _compute_moments(geometry: Geometry) -> tuple[Floats, Floats]:
    """Return the means and variances, each of shape (encoded columns, classes)."""
    encoding, columns, counts = geometry.encoding, geometry.columns, geometry.counts
    means, variances = np.empty((2, len(encoding), len(counts)))
    for column_index, column in enumerate(columns.values):
        is_from_column = encoding.source == column_index
        if columns.nominal[column_index]:
            cells = column.astype(np.intp) * len(counts) + geometry.y
            table = np.bincount(cells, minlength=(int(column.max()) + 1) * len(counts))
            means[is_from_column] = (
                table.reshape(-1, len(counts))[encoding.level[is_from_column]] / counts
            )
            variances[is_from_column] = means[is_from_column] * (1 - means[is_from_column])
        else:
            for class_index, rows in enumerate(geometry.members):
                # Subtracting one of its values gives a constant class a variance of exactly 0.
                offsets = column.take(rows) - column[rows[0]]
                means[is_from_column, class_index] = offsets.mean() + (
                    column[rows[0]] - columns.low[column_index]
                )
                variances[is_from_column, class_index] = offsets.var()
    return means, variances

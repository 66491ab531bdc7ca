"""The small sample from which every group of meta-features is computed."""

from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.profiling import Columns, Geometry

MAX_ROWS = 1_200
POSITIVE_FRACTION = 1 / 3
BIN_COUNT = 8


@dataclass(frozen=True, eq=False)
class MetaFeatureSample:
    """A sample of rows that over-represents the positive class, with correcting weights.

    Attributes
    ----------
    columns : Columns
    y, is_positive : ndarray of shape (rows,)
    weights : ndarray of shape (rows,)
        They sum to 1, and restore the table's class ratio.
    table : ndarray of shape (rows, encoded columns)
        Standardised.
    bins : ndarray of shape (columns, rows)
        Each value's bin, from 0 to 7: by rank for numbers, and by frequency for levels.
    """

    columns: Columns
    y: Ints
    is_positive: Mask
    weights: Floats
    table: Floats
    bins: Ints


def get_sample(geometry: Geometry) -> MetaFeatureSample:
    return geometry.shared(_sample_rows)


def _sample_rows(geometry: Geometry) -> MetaFeatureSample:
    rows = geometry.sample(MAX_ROWS, POSITIVE_FRACTION)
    columns, y = geometry.columns.take(rows), geometry.y[rows]
    weights = (geometry.counts / np.bincount(y))[y] / len(geometry.y)
    table = geometry.encoding.to_dense(columns.values)
    table = table - table[0]
    table -= table.mean(axis=0)
    deviations = table.std(axis=0)
    table /= np.where(deviations > 0, deviations, 1)
    bins = np.array(list(map(_bin_column, columns.values, columns.nominal)))
    return MetaFeatureSample(columns, y, y == geometry.task.positive, weights, table, bins)


def _bin_column(column: Floats, is_nominal: bool) -> Ints:
    _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    if is_nominal or len(counts) <= BIN_COUNT:
        bins = (
            np.argsort(np.argsort(-counts, kind="stable")) if is_nominal else np.arange(len(counts))
        )
    else:
        bins = (np.cumsum(counts) - counts // 2) * BIN_COUNT // len(column)
    row_bins: Ints = np.minimum(bins, BIN_COUNT - 1)[codes]
    return row_bins


def summarise_values(name: str, values: Floats | Ints) -> dict[str, float]:
    """Return the minimum, mean, maximum and standard deviation of the finite `values`."""
    finite_values = values[np.isfinite(values)] if np.isfinite(values).any() else np.array([np.nan])
    statistics = {
        "min": finite_values.min(),
        "mean": finite_values.mean(),
        "max": finite_values.max(),
        "sd": finite_values.std(),
    }
    return {f"{name}_{statistic}": float(value) for statistic, value in statistics.items()}

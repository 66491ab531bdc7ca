"""Rescale columns with extreme magnitudes or outliers to a numerically safe range.

Standardising a column with a sentinel such as 1e308 rounds all its other values to one number, and
a column of 1e-300 underflows in squares, in float32 and in LightGBM's bins.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from imbauto.arrays import Floats, Ints, Mask

# A column whose magnitude is beyond 2 to this power, or below its inverse, is rescaled.
MAX_EXPONENT = 40
# Outliers begin where the deviation from the median jumps by this factor between adjacent values,
MIN_JUMP_RATIO = 100.0
# or where it exceeds the median deviation by this factor.
MAX_DEVIATION_RATIO = 1e6
# Differences below this fraction of a value are rounding errors.
RELATIVE_TOLERANCE = 1e-12
SCREENING_ROW_COUNT = 256
MAX_FLOAT = float(np.finfo(np.float64).max)


@dataclass(frozen=True, eq=False)
class MagnitudeNormalizer:
    """A monotonic rescaling of each extreme column. Other columns are unchanged.

    Attributes
    ----------
    columns : ndarray
        The indices of the extreme columns. The other arrays have a value for each of them.
    centers, limits : ndarray
        A value further than `limits` from `centers` is an outlier, and is compressed
        logarithmically.
    log_ranges : ndarray
        The logarithm of the largest deviation over `limits`, which maps to twice `limits`.
    exponents : ndarray
        The result is divided by 2 to this power, which is exact.
    """

    columns: Ints
    centers: Floats
    limits: Floats
    log_ranges: Floats
    exponents: Ints

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def fit(cls, X: Floats, levels: tuple[int, ...]) -> Self | None:
        """Return the normalizer of the columns whose `levels` are 0, or None if none needs it."""
        is_numeric = np.array(levels) == 0
        parameters = [
            (column, *column_parameters)
            for column in np.flatnonzero(_screen_columns(X) & is_numeric)
            if (column_parameters := _fit_column(X[:, column]))
        ]
        return cls(*map(np.array, zip(*parameters, strict=True))) if parameters else None

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def transform(self, X: Floats) -> Floats:
        X = np.array(X, dtype=np.float64)
        values = X[:, self.columns]
        deviations = (values - self.centers).clip(-MAX_FLOAT, MAX_FLOAT)
        excess = (np.log(np.abs(deviations)) - np.log(self.limits)) / self.log_ranges
        compressed_values = self.centers + np.sign(deviations) * self.limits * (1 + excess)
        values = np.where(excess > 0, compressed_values, values)
        X[:, self.columns] = np.ldexp(values, -self.exponents).clip(-MAX_FLOAT, MAX_FLOAT)
        return X

    @np.errstate(over="ignore")
    def restore_value(self, column: int, value: float) -> float:
        """Invert `transform` for one value of `column`."""
        if column not in self.columns:
            return value
        index = np.searchsorted(self.columns, column)
        value = float(np.ldexp(value, self.exponents[index]))
        deviation, limit = value - self.centers[index], self.limits[index]
        if abs(deviation) <= limit:
            return value
        log_deviation = np.log(limit) + (abs(deviation) / limit - 1) * self.log_ranges[index]
        return float(self.centers[index] + np.sign(deviation) * np.exp(log_deviation))


def _screen_columns(X: Floats) -> Mask:
    """Return a mask of the possibly extreme columns, from their ranges and sample quartiles."""
    minima, maxima = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
    sample = np.sort(X[:: 1 + len(X) // SCREENING_ROW_COUNT], axis=0)
    ranks = (np.diff(sample, axis=0, prepend=sample[:1]) > 0).cumsum(axis=0)
    lower_quartile, median, upper_quartile = (
        sample[(ranks >= rank).argmax(axis=0), np.arange(X.shape[1])]
        for rank in (ranks[-1] // 4, ranks[-1] // 2, -(-3 * ranks[-1] // 4))
    )
    spread = np.fmin(
        np.where(median > lower_quartile, median - lower_quartile, np.nan), upper_quartile - median
    )
    exponents = np.frexp(np.maximum(-minima, maxima))[1]
    is_extreme = (maxima - minima >= MIN_JUMP_RATIO * spread) | (np.abs(exponents) > MAX_EXPONENT)
    return np.asarray(is_extreme & (maxima > minima))


def _fit_column(column: Floats) -> tuple[float, float, float, int] | None:
    """Return a column's center, limit, log range and exponent, or None if it is not extreme."""
    # Distinct values, so that a sentinel is an outlier however many rows hold it.
    values = np.unique(column[np.isfinite(column)])
    if len(values) < 2:
        return None
    center = values[(len(values) - 1) // 2]
    deviations = np.sort(np.abs(values - center).clip(max=MAX_FLOAT))
    deviations = deviations[deviations > RELATIVE_TOLERANCE * abs(center)]
    upper_half = deviations[(len(deviations) - 1) // 2 :]
    is_outlier = (upper_half[1:] >= MIN_JUMP_RATIO * upper_half[:-1]) | (
        upper_half[1:] >= MAX_DEVIATION_RATIO * upper_half[:1]
    )
    limit, log_range, magnitude = np.inf, 1.0, max(-values[0], values[-1])
    if is_outlier.any():
        limit = upper_half[is_outlier.argmax()]
        log_range, magnitude = np.log(upper_half[-1]) - np.log(limit), max(abs(center), limit)
    exponent = int(np.frexp(magnitude)[1])
    if abs(exponent) <= MAX_EXPONENT:
        return (center, limit, log_range, 0) if is_outlier.any() else None
    return center, limit, log_range, exponent

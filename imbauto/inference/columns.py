"""Stages in which each output column is a function of one input column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from imbauto.arrays import Floats, Ints, get_columns
from imbauto.jit import compile_kernel

# Squares of anything larger overflow, as does float32, which scikit-learn's trees use.
MAX_MAGNITUDE = 1e30
MAX_STANDARD_SCORE = 1e6
# The operations of a `ColumnEncoding`.
IMPUTE, STANDARDIZE, INDICATE, LOOK_UP = range(4)


@dataclass(frozen=True, eq=False)
class ColumnEncoding:
    """A stage that computes each output column by one of `operations` on a source column.

    Attributes
    ----------
    arguments : ndarray of shape (output columns, 3)
        IMPUTE takes the value that replaces NaN. STANDARDIZE takes that value, the centre and the
        scale. INDICATE takes the value, which may be NaN, that gives 1. LOOK_UP takes an offset
        into `table` and a level count; the entries for NaN and for other codes follow the levels'.
    """

    operations: Ints
    sources: Ints
    arguments: Floats
    table: Floats

    @classmethod
    def from_blocks(cls, *blocks: tuple[Any, ...], table: Any = ()) -> Self:
        """Concatenate blocks of (operation, sources, *arguments), broadcasting their scalars."""
        columns = np.hstack([np.broadcast_arrays(*(*block, 0, 0)[:5]) for block in blocks])
        operations, sources = columns[:2].astype(np.int64)
        return cls(operations, sources, columns[2:].T.astype(float, "C"), np.array(table, float))

    def transform(self, X: Floats) -> Floats:
        output = np.empty((len(self.sources), len(X)))
        _encode_columns(get_columns(X), *vars(self).values(), output)
        return output.T


@dataclass(frozen=True, eq=False)
class BasisExpansion:
    """A stage that outputs soft-clipped columns, then piecewise-linear segments, in float32.

    Attributes
    ----------
    sources, scales : ndarray of shape (output columns,)
    starts, widths : ndarray of shape (segments,)
        The interval over which a segment rises from 0 to its scale.
    """

    sources: Ints
    scales: Floats
    starts: Floats
    widths: Floats

    @classmethod
    def from_segments(
        cls, sources: Ints, starts: Floats, widths: Floats, linear_count: int = 0
    ) -> Self:
        """Return unscaled segments, preceded by the first `linear_count` columns."""
        sources = np.concatenate([np.arange(linear_count), sources])
        return cls(sources, np.ones(len(sources)), starts, widths)

    def transform(self, X: Floats) -> Floats:
        output = np.empty((len(self.sources), len(X)), np.float32)
        _expand_columns(get_columns(X), *vars(self).values(), output)
        return output.T


def soft_clip(X: Any) -> Any:
    """Compress standardised values into (-3, 3), so that outliers do not dominate distances."""
    return X / np.sqrt(1 + (X / 3) ** 2)


_soft_clip_value = compile_kernel(soft_clip)


@compile_kernel
def _encode_columns(
    columns: Floats,
    operations: Ints,
    sources: Ints,
    arguments: Floats,
    table: Floats,
    output: Floats,
) -> None:
    for output_index in range(len(sources)):
        values, results = columns[sources[output_index]], output[output_index]
        if operations[output_index] == IMPUTE:
            fill_value = arguments[output_index, 0]
            for i in range(len(values)):
                results[i] = values[i] if values[i] == values[i] else fill_value
        elif operations[output_index] == STANDARDIZE:
            fill_value, centre, scale = (
                arguments[output_index, 0],
                arguments[output_index, 1],
                arguments[output_index, 2],
            )
            for i in range(len(values)):
                value = values[i] if values[i] == values[i] else fill_value
                value = (_clip_value(value, -MAX_MAGNITUDE, MAX_MAGNITUDE) - centre) / scale
                results[i] = _clip_value(value, -MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
        elif operations[output_index] == INDICATE:
            level, is_missing_level = (
                arguments[output_index, 0],
                np.isnan(arguments[output_index, 0]),
            )
            for i in range(len(values)):
                is_match = (values[i] == level) | (is_missing_level & (values[i] != values[i]))
                results[i] = 1.0 if is_match else 0.0
        else:
            offset, level_count = arguments[output_index, 0], arguments[output_index, 1]
            for i in range(len(values)):
                is_level = (values[i] >= 0) & (values[i] < level_count)
                index = values[i] if is_level else level_count + (values[i] == values[i])
                results[i] = table[np.uint64(np.int64(offset + index))]


@compile_kernel
def _expand_columns(
    columns: Floats, sources: Ints, scales: Floats, starts: Floats, widths: Floats, output: Floats
) -> None:
    for output_index in range(len(sources)):
        values, results, scale = (
            columns[sources[output_index]],
            output[output_index],
            scales[output_index],
        )
        segment = output_index - (len(sources) - len(starts))
        if segment < 0:
            for i in range(len(values)):
                results[i] = _soft_clip_value(values[i]) * scale
        else:
            start, slope = starts[segment], scale / widths[segment]
            for i in range(len(values)):
                results[i] = _clip_value((values[i] - start) * slope, 0.0, scale)


@compile_kernel
def _clip_value(value: float, minimum: float, maximum: float) -> float:
    """Clip `value` with comparisons, which vectorise better than Numba's `min` and `max`."""
    value = minimum if value < minimum else value
    return maximum if value > maximum else value

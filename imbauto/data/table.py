"""A common interface to pandas, Polars, Arrow, NumPy, SciPy and built-in Python tables."""

__lazy_modules__ = ["scipy.sparse"]

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from imbauto.arrays import Floats, Ints, Labels
from imbauto.data.arrow_types import convert_arrow_array, convert_arrow_table, export_polars_frame
from imbauto.data.column_names import check_unique_names
from imbauto.data.limits import check_size
from imbauto.data.parsing.column import Column
from imbauto.data.parsing.styles import STYLES_ATTRIBUTE
from imbauto.errors import ImbAutoError

# Up to this many rows, converting all cells at once is faster than indexing pandas columns.
MAX_SMALL_BATCH_ROWS = 8
# A sparse matrix within both limits, or above the density, is converted to a dense one at fit.
MAX_DENSIFIED_COLUMNS, MAX_DENSIFIED_CELLS = 1000, 20_000_000
MAX_SPARSE_DENSITY = 0.25
# Of any other, this many of the fullest columns also become dense features.
DENSE_COLUMN_COUNT = 50


@dataclass(frozen=True, eq=False)
class Table:
    """An input DataFrame, 2-D array or CSR array, optionally restricted to `rows`."""

    data: Any
    names: tuple[str, ...]
    has_names: bool
    rows: Ints | None = None

    @classmethod
    def from_input(cls, X: Any) -> Self:
        data = _to_frame_or_array(X)
        column_count = data.shape[1]
        labels = data.columns.tolist() if isinstance(data, pd.DataFrame) else None
        if labels is None or labels == list(range(column_count)):
            return cls(data, _make_positional_names(column_count), has_names=False)
        names = tuple(map(str, labels))
        check_unique_names(names)
        return cls(data, names, has_names=True)

    def __len__(self) -> int:
        return int((self.data if self.rows is None else self.rows).shape[0])

    @property
    def stays_sparse(self) -> bool:
        """Whether this is a sparse matrix that is too wide or too large to convert at fit."""
        if not _is_sparse(self.data):
            return False
        cell_count = math.prod(self.data.shape)
        is_large = len(self.names) > MAX_DENSIFIED_COLUMNS or cell_count > MAX_DENSIFIED_CELLS
        return bool(is_large and self.data.nnz < MAX_SPARSE_DENSITY * cell_count)

    def find_fullest_columns(self, indices: Sequence[int]) -> list[int]:
        """Return the columns among `indices` with the most non-zero entries in a sparse matrix."""
        counts = np.bincount(self.data.indices, minlength=len(self.names))[indices]
        return sorted(indices[i] for i in np.argsort(-counts, kind="stable")[:DENSE_COLUMN_COUNT])

    def to_frame(self) -> pd.DataFrame:
        """Return all rows as a DataFrame, which is dense."""
        return pd.DataFrame(_densify_sparse(self.data)).set_axis(self.names, axis=1)

    def to_sparse(self, ignored_indices: Iterable[int] = ()) -> Any:
        """Return a new CSR array, without missing values or the entries of `ignored_indices`."""
        matrix = csr_array(self.data, dtype=np.float32, copy=True)
        matrix.sum_duplicates()
        matrix.data[~np.isfinite(matrix.data) | np.isin(matrix.indices, list(ignored_indices))] = 0
        matrix.eliminate_zeros()
        return matrix if self.rows is None else matrix[self.rows]

    @property
    def has_range_labels(self) -> bool:
        """Whether this is a DataFrame with the column labels 0, 1, 2 and so on."""
        return not self.has_names and isinstance(self.data, pd.DataFrame)

    @property
    def is_small_frame(self) -> bool:
        return isinstance(self.data, pd.DataFrame) and len(self.data) <= MAX_SMALL_BATCH_ROWS

    @property
    def styles(self) -> Mapping[str, str]:
        """The decimal marks and date orders of the file that the table came from."""
        styles: Mapping[str, str] = getattr(self.data, "attrs", {}).get(STYLES_ATTRIBUTE, {})
        return styles

    def take(self, rows: Ints) -> Self:
        return self if len(rows) == len(self) else replace(self, rows=rows)

    def get_column(self, index: int) -> Column:
        data = self.data
        values = data[data.columns[index]] if isinstance(data, pd.DataFrame) else data[:, index]
        column = Column.from_values(self.names[index], _densify_sparse(values))
        return column if self.rows is None else column.take(self.rows)

    def iterate_columns(self, indices: Sequence[int]) -> Iterator[Column]:
        if (cells := self.small_cells) is None:
            return map(self.get_column, indices)
        return (Column(self.names[index], cells[:, index].tolist()) for index in indices)

    @cached_property
    def small_cells(self) -> Labels | None:
        """The cells of a small DataFrame as Python objects, and otherwise None."""
        if not self.is_small_frame or self.rows is not None:
            return None
        dtypes = self.data.dtypes.tolist()
        # pandas cannot convert some Arrow types, and converts nested ones by their values.
        if pd.ArrowDtype in set(map(type, dtypes)) and any(
            isinstance(dtype, pd.ArrowDtype) and dtype.kind == "O" for dtype in dtypes
        ):
            return None
        return np.asarray(self.data.to_numpy(object))

    def get_numeric_mask(self) -> list[bool]:
        """Flag the columns that have a numeric NumPy dtype."""
        if not isinstance(self.data, pd.DataFrame):
            return [self.data.dtype.kind in "iuf"] * len(self.names)
        return [isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in self.data.dtypes]

    def copy_numbers(self, indices: Sequence[int], output: Floats, offsets: Sequence[int]) -> None:
        """Copy numeric columns to `output`, in blocks of rows that fit in the CPU cache."""
        is_array = not isinstance(self.data, pd.DataFrame)
        data = self.data if is_array else self.data.iloc[:, indices]
        if _is_sparse(data):
            data, indices = data[:, indices], range(len(indices))
        is_full_width = len(offsets) == output.shape[1]
        block_rows = max(256, 2**19 // data.shape[1])
        for start in range(0, len(self), block_rows):
            row_slice = slice(start, start + block_rows)
            rows = row_slice if self.rows is None else self.rows[row_slice]
            if is_array:
                block = _densify_sparse(data[rows]).take(indices, 1)
            else:
                block = data.iloc[rows].to_numpy(float)
            output[row_slice, slice(None) if is_full_width else offsets] = block


def from_arrow(table: Any) -> pd.DataFrame:
    """Convert an Arrow table or batch so that no column's type depends on its values."""
    check_unique_names(table.schema.names)
    return convert_arrow_table(table)


def to_array_like(values: Any, name: str) -> Any:
    """Return anything array-like as a pandas object or a NumPy array."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return convert_arrow_array(values)
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        values = pd.Series(values)
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.ArrowDtype):
        return convert_arrow_array(pa.array(values)).set_axis(values.index).rename(values.name)
    if isinstance(values, np.ndarray) and values.dtype.kind == "T":
        return values.astype(object)
    if isinstance(values, pd.Series | pd.DataFrame | np.ndarray):
        return values
    if _is_sparse(values):
        return _densify_sparse(values)
    if _is_polars(values):
        frame = _to_frame_or_array(values.to_frame() if hasattr(values, "to_frame") else values)
        return frame.iloc[:, 0] if frame.shape[1] == 1 else frame
    is_ordered = isinstance(values, Iterable) and not isinstance(values, str | Mapping | Set)
    if is_ordered and not hasattr(values, "__array__"):
        values = list(values)
        # Without dtype=object, NumPy converts numbers and NaN among strings to text.
        cells = np.array(values, object)
        is_mixed = len(set(map(type, cells.flat))) > 1
        if is_mixed and any(isinstance(cell, str) for cell in cells.flat):
            return cells
    try:
        return np.asarray(values)
    except ValueError:
        raise ImbAutoError(f"The rows of {name} differ in length; expected a 2-D shape.") from None


@lru_cache(maxsize=1)  # A sparse matrix can have millions of columns.
def _make_positional_names(column_count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(column_count))


def _is_polars(data: Any) -> bool:
    return type(data).__module__.startswith("polars.")


def _is_sparse(data: Any) -> bool:
    return type(data).__module__.startswith("scipy.sparse")


def _densify_sparse(matrix: Any) -> Any:
    if not _is_sparse(matrix):
        return matrix
    check_size(matrix.shape[0], math.prod(matrix.shape[1:]))
    return matrix.toarray()


def _to_frame_or_array(X: Any) -> Any:
    if isinstance(X, pd.DataFrame):
        return X
    if _is_sparse(X) and X.ndim == 2 and X.dtype.kind in "biuf":
        return csr_array(X, dtype=np.int8 if X.dtype == bool else None)
    if _is_polars(X) and hasattr(X, "lazy"):
        return from_arrow(export_polars_frame(X))
    if isinstance(X, pa.Table | pa.RecordBatch):
        return from_arrow(X)
    if isinstance(X, Mapping) and not _is_sparse(X):
        return pd.DataFrame(X if any(map(pd.api.types.is_list_like, X.values())) else [X])
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        # Type inference would round one row's large integer if another row's is missing.
        return pd.DataFrame(list(X), dtype=object)
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan)
    array = np.asarray(to_array_like(X, "X"))
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim != 2:
        raise ImbAutoError(
            f"X must be 2-dimensional; got shape {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row. "
            "To read a file, use imbauto.read_table."
        )
    return array

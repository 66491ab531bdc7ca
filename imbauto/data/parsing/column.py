"""One input column, in the representation that is fastest to parse."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_hashable

from imbauto.arrays import Floats, Ints
from imbauto.data.arrow_types import convert_arrow_array
from imbauto.data.limits import check_cell_length
from imbauto.data.parsing.cells import POSSIBLE_MISSING_TOKENS, format_cell, normalize_text
from imbauto.errors import ImbAutoError

MAX_SAMPLE_CELLS = 400
MAX_EXACT_INTEGER = 2**53


def may_contain(strings: Any, characters: bytes) -> bool:
    """Scan the data buffers of Arrow `strings` for `characters`. False positives are possible."""
    chunks = strings.chunks if isinstance(strings, pa.ChunkedArray) else [strings]
    buffers = (bytes(chunk.buffers()[2] or b"") for chunk in chunks)
    return any(character in data for data in buffers for character in characters)


@dataclass(eq=False)
class Column:
    """A name and its cells: a NumPy array, Arrow strings, a pandas Categorical or a short list.

    If `timezone` is set, the cells are UTC times converted from that time zone.
    """

    name: str
    cells: Any
    timezone: tzinfo | None = None

    @classmethod
    def from_values(cls, name: str, values: Any) -> Self:
        """Wrap a pandas Series or a NumPy array, without copying where possible."""
        if isinstance(values.dtype, pd.ArrowDtype):
            values = convert_arrow_array(pa.array(values))
        elif isinstance(values.dtype, pd.SparseDtype):
            values = np.asarray(values)
        dtype = values.dtype
        if dtype.kind == "c":
            raise ImbAutoError(
                f"Complex data not supported: column {name!r} must be real; got dtype {dtype}."
            )
        if isinstance(dtype, pd.CategoricalDtype):
            return cls(name, values.array)
        if isinstance(dtype, np.dtype):
            cells = np.asarray(values, object if dtype.kind == "T" else None)
            if dtype.kind == "O" and pd.api.types.infer_dtype(cells, skipna=False) == "floating":
                cells = cells.astype(float)
            return cls(name, cells)
        if dtype.kind == "M":
            return cls(name, values.dt.tz_convert(None).to_numpy(), dtype.tz)
        is_exact = dtype.kind in "iu" and not (values.abs() > MAX_EXACT_INTEGER).any()
        if dtype.kind == "f" or is_exact:
            return cls(name, values.to_numpy(float, na_value=np.nan))
        if dtype.type is str and getattr(dtype, "storage", "") == "pyarrow":
            return cls(name, values.array.__arrow_array__().combine_chunks())
        return cls(name, values.to_numpy(object, na_value=None))

    @property
    def kind(self) -> str:
        """The NumPy dtype kind of the cells; ``"O"`` if they are not a NumPy array."""
        return self.cells.dtype.kind if isinstance(self.cells, np.ndarray) else "O"

    @property
    def is_categorical(self) -> bool:
        """Whether the dtype is categorical or boolean."""
        return isinstance(self.cells, pd.Categorical) or self.kind == "b"

    def take(self, rows: Ints) -> Self:
        return replace(self, cells=self.cells.take(rows))

    @cached_property
    def distinct(self) -> tuple[list[Any], Ints]:
        """The distinct values, and each row's index into them (-1 for a missing value)."""
        if isinstance(self.cells, pa.Array):
            encoded_cells = self.cells.dictionary_encode()
            values = encoded_cells.dictionary.to_pylist()
            codes = encoded_cells.indices.fill_null(-1).to_numpy()
        else:
            try:
                codes, distinct_values = pd.factorize(self.cells)
            except TypeError:  # Lists and dicts have no hash.
                cells = [cell if is_hashable(cell) else format_cell(cell) for cell in self.cells]
                codes, distinct_values = pd.factorize(np.fromiter(cells, object))
            if self.timezone:
                distinct_values = pd.DatetimeIndex(distinct_values, tz="UTC").tz_convert(
                    self.timezone
                )
            values = (
                list(pd.Index(distinct_values)) if self.kind in "mM" else distinct_values.tolist()
            )
        lengths = (len(value) for value in values if isinstance(value, str))
        check_cell_length(max(lengths, default=0), self.name)
        return values, codes

    @cached_property
    def counts(self) -> Ints:
        """The row count of each distinct value."""
        values, codes = self.distinct
        return np.bincount(codes + 1, minlength=len(values) + 1)[1:]

    @cached_property
    def sample(self) -> Counter[str]:
        """The texts of a sample of the non-missing cells, with their counts."""
        row_count = len(self.cells)
        if isinstance(self.cells, list):
            return self._count_texts(self.cells, [1] * row_count)
        if row_count > MAX_SAMPLE_CELLS:
            indices = np.random.default_rng(0).choice(row_count, MAX_SAMPLE_CELLS, replace=False)
            sample = self.take(indices).sample
            if sample.total() >= MAX_SAMPLE_CELLS / 10:
                return sample
        values = self.distinct[0]
        step = len(values) // MAX_SAMPLE_CELLS + 1
        return self._count_texts(values[::step], self.counts[::step].tolist())

    @cached_property
    def texts(self) -> list[str]:
        """Each cell as normalized text, which is empty if the cell is missing."""
        is_list = isinstance(self.cells, list)
        values, codes = (self.cells, np.arange(len(self.cells))) if is_list else self.distinct
        normalized_texts = (normalize_text(format_cell(value)) for value in values)
        texts = [
            "" if text.lower() in POSSIBLE_MISSING_TOKENS else text for text in normalized_texts
        ]
        return list(np.array([*texts, ""], object)[codes])

    def map(self, parse: Callable[[Any], float | None]) -> tuple[Floats, dict[str, int]]:
        """Apply `parse` once per distinct value. Results of None become NaN and are counted."""
        invalid_counts: dict[str, int] = {}
        is_list = isinstance(self.cells, list)
        values = self.cells if is_list else self.distinct[0]
        numbers = [parse(value) for value in values]
        if None in numbers:
            for index, number in enumerate(numbers):
                if number is None:
                    text = format_cell(values[index])
                    count = 1 if is_list else int(self.counts[index])
                    invalid_counts[text] = invalid_counts.get(text, 0) + count
        if is_list:
            return np.array(numbers, float), invalid_counts
        return np.array([*numbers, parse(None)], float)[self.distinct[1]], invalid_counts

    @staticmethod
    def _count_texts(values: list[Any], counts: list[int]) -> Counter[str]:
        sample: Counter[str] = Counter()
        for value, count in zip(values, counts, strict=True):
            if (text := format_cell(value).strip()).lower() not in POSSIBLE_MISSING_TOKENS:
                sample[text] += count
        return sample

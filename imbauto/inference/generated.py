"""The stage that appends generated features: formulas, and statistics of value combinations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imbauto.arrays import Floats, Ints, get_columns
from imbauto.inference.columns import MAX_MAGNITUDE
from imbauto.jit import compile_kernel
from imbauto.records import CachingRecord

OPERATIONS = (np.divide, np.subtract, np.multiply, np.add)
MAX_FORMULA_VALUE = 8
# Any odd number with its bits well mixed.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class CombinationEncoding(CachingRecord):
    """A target and count encoding of value combinations (Micci-Barreca 2001).

    Attributes
    ----------
    keys : ndarray of shape (combinations,)
        The sorted hashes of the combinations of the values in `columns`.
    statistics : ndarray of shape (2, combinations)
    """

    columns: tuple[int, ...]
    keys: Ints
    statistics: Floats

    def look_up(self, X: Floats) -> Floats:
        """Return the statistics of each row, with shape (2, rows); 0 for a new combination."""
        keys = hash_columns(X, self.columns)
        return _look_up_keys(keys, self.keys, *self._buckets, self.statistics)

    @cached_property
    def _buckets(self) -> tuple[int, Ints]:
        """The bit shift that gives a hash's bucket, and each bucket's start index in `keys`."""
        bit_count = len(self.keys).bit_length() + 1
        prefixes = np.arange(2**bit_count, dtype=np.uint64) << np.uint64(64 - bit_count)
        starts = np.searchsorted(self.keys, prefixes).clip(max=len(self.keys) - 1)
        return 64 - bit_count, starts.astype(np.uint32)


@dataclass(frozen=True, eq=False)
class GeneratedColumns:
    """A stage that appends `width` columns: `formulas`, two per encoding, and zero padding."""

    formulas: Ints
    centres: Floats
    scales: Floats
    encodings: tuple[CombinationEncoding, ...]
    width: int

    def transform(self, X: Floats) -> Floats:
        return self.append_columns(X, [encoding.look_up(X) for encoding in self.encodings])

    def append_columns(self, X: Floats, statistics: list[Floats]) -> Floats:
        columns = get_columns(X)
        values = evaluate_formulas(self.formulas, columns).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        values = np.arcsinh((values - self.centres) / self.scales)
        zero_padding = np.zeros((self.width - len(values) - 2 * len(statistics), len(X)))
        blocks = (
            columns,
            values.clip(-MAX_FORMULA_VALUE, MAX_FORMULA_VALUE),
            *statistics,
            zero_padding,
        )
        return np.concatenate(blocks).T


def evaluate_formulas(formulas: Ints, columns: Floats) -> Floats:
    """Return one row of values per formula: an operation and two indices into `columns`."""
    values = np.empty((len(formulas), columns.shape[1]), columns.dtype)
    with np.errstate(all="ignore"):
        for output, (operation, left_index, right_index) in zip(
            values, formulas.tolist(), strict=True
        ):
            OPERATIONS[operation](columns[left_index], columns[right_index], out=output)
    return values


def hash_columns(X: Floats, columns: tuple[int, ...]) -> Ints:
    """Hash each row's values in `columns` to a uint64. NaN is hashed as a distinct value."""
    keys = np.zeros(len(X), np.uint64)
    for column in columns:
        # `fmin` replaces NaN with infinity, and the addition replaces -0.0 with 0.0.
        _mix_bits(keys, (np.fmin(X[:, column], np.inf) + 0.0).view(np.uint64))
    return keys


@compile_kernel
def _mix_bits(keys: Ints, bits: Ints) -> None:
    for i in range(len(keys)):
        mixed_bits = keys[i] ^ (keys[i] >> np.uint64(29)) ^ bits[i] ^ (bits[i] >> np.uint64(32))
        keys[i] = mixed_bits * HASH_MULTIPLIER


@compile_kernel
def _look_up_keys(
    queries: Ints, keys: Ints, shift: int, bucket_starts: Ints, statistics: Floats
) -> Floats:
    """Return the `statistics` of each of `queries`, by a linear search in its hash bucket."""
    output = np.empty((2, len(queries)))
    for i in range(len(queries)):
        index = np.int64(bucket_starts[queries[i] >> np.uint64(shift)])
        while keys[index] < queries[i] and index + 1 < len(keys):
            index += 1
        is_known = keys[index] == queries[i]
        for row in range(2):
            output[row, i] = statistics[row, index] * is_known
    return output

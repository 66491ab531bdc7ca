"""Store arrays in two buffers: one that the archive compresses, and one that it does not.

Deflating noise, such as weights and scores, takes ten times as long as the rest of a save and
gains a few percent. So each array is narrowed without loss, and compressed only if a sample of it
compresses well.
"""

import math
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A smaller array gains less than its longer description costs.
MIN_NARROWED_SIZE = 64
# An array is compressed if a sample of this size shrinks to this fraction.
SAMPLE_BYTES, MAX_COMPRESSED_FRACTION = 4096, 0.35
COMPRESSION_LEVEL = 1
RAW_BUFFER, COMPRESSED_BUFFER = 0, 1


class ArrayWriter:
    """Appends arrays to `buffers`, which are indexed by `RAW_BUFFER` and `COMPRESSED_BUFFER`."""

    def __init__(self, *, compress: bool = True) -> None:
        self.buffers = bytearray(), bytearray()
        self._should_compress = compress

    def write_array(self, array: NDArray[Any]) -> list[Any]:
        """Append `array`, and return the arguments of `ArrayReader.read_array`."""
        # Memory order determines summation order, and so a prediction's last digit.
        order: Any = "F" if np.isfortran(array) else "C"
        values = _narrow_dtype(array) if self._should_compress else array
        content = values.tobytes(order)
        index = (
            COMPRESSED_BUFFER if self._should_compress and _is_compressible(content) else RAW_BUFFER
        )
        description = [array.dtype.str, array.shape, order, len(self.buffers[index])]
        self.buffers[index].extend(content)
        is_verbatim = values.dtype == array.dtype and index == RAW_BUFFER
        return description if is_verbatim else [*description, values.dtype.str, index]


class ArrayReader:
    """Reads arrays from the buffers of an `ArrayWriter`."""

    def __init__(self, *buffers: bytes | bytearray) -> None:
        self._buffers = buffers
        self._unread_byte_count = sum(map(len, buffers))

    def read_array(
        self,
        dtype: str,
        shape: list[int],
        order: Any,
        start: int,
        stored_dtype: str | None = None,
        buffer_index: int = RAW_BUFFER,
    ) -> NDArray[Any]:
        buffer = self._buffers[buffer_index]
        values = np.frombuffer(buffer, stored_dtype or dtype, math.prod(shape), start)
        # With these two checks, the arrays take at most 8 times the memory of the buffers.
        self._unread_byte_count -= values.nbytes
        if self._unread_byte_count < 0:
            raise ValueError(
                "the arrays' total size must fit in their buffers; got "
                f"{-self._unread_byte_count:,} excess bytes"
            )
        if np.dtype(dtype).itemsize > 8 * values.itemsize:
            raise ValueError(
                f"an array of {dtype} cannot be stored as {stored_dtype}; expected at least 1/8 of "
                "its item size"
            )
        return values.astype(dtype).reshape(shape, order=order)


def _narrow_dtype(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` in the smallest integer or floating type that holds its values exactly."""
    if array.size < MIN_NARROWED_SIZE:
        return array
    if array.dtype.kind in "iu":
        min_value, max_value = int(array.min()), int(array.max())
        dtype = np.min_scalar_type(max_value if min_value >= 0 else min(min_value, -max_value - 1))
        return array.astype(dtype, copy=False)
    if array.dtype == np.float64:
        with np.errstate(all="ignore"):
            narrowed_array = array.astype(np.float32)
        if ((narrowed_array == array) | np.isnan(array)).all():
            return narrowed_array
    return array


def _is_compressible(content: bytes) -> bool:
    if len(content) < SAMPLE_BYTES:
        return False
    sample_start = (len(content) - SAMPLE_BYTES) // 2
    sample = zlib.compress(content[sample_start : sample_start + SAMPLE_BYTES], COMPRESSION_LEVEL)
    return len(sample) <= MAX_COMPRESSED_FRACTION * SAMPLE_BYTES

"""Input size limits. docs/limits.md gives the reasons."""

from imbauto.errors import ImbAutoError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 1_000_000_000
MAX_CLASSES = 1_000
MAX_CELL_LENGTH = 1_000_000
MAX_LINE_LENGTH = 20_000_000
# A file may expand to the larger of MIN_EXPANDED_BYTES and MAX_EXPANSION_RATIO times its size.
MIN_EXPANDED_BYTES = 400_000_000
MAX_EXPANSION_RATIO = 100


def check_size(row_count: int, column_count: int) -> None:
    """Raise if a table exceeds `MAX_COLUMNS`, `MAX_ROWS` or `MAX_CELLS`."""
    for count, max_count, unit, advice in (
        (column_count, MAX_COLUMNS, "columns", "Drop irrelevant columns"),
        (row_count, MAX_ROWS, "rows", "Subsample the majority class"),
        (row_count * column_count, MAX_CELLS, "cells", "Subsample the majority class"),
    ):
        if count > max_count:
            raise ImbAutoError(
                f"The table must be within the limit of {max_count:,} {unit}; got {count:,}. "
                f"{advice}."
            )


def compute_expansion_limit(file_bytes: int) -> int:
    """Return the maximum decompressed or decoded size of a file of `file_bytes` bytes."""
    return max(MIN_EXPANDED_BYTES, MAX_EXPANSION_RATIO * file_bytes)


def check_expansion(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        raise ImbAutoError(
            f"A file of this size must expand within the limit of {max_bytes:,} bytes; got "
            f"{byte_count:,}. If this size is expected, save it as uncompressed CSV."
        )


def check_cell_length(length: int, column: str) -> None:
    if length > MAX_CELL_LENGTH:
        raise ImbAutoError(
            f"A cell in column {column!r} must be within the limit of {MAX_CELL_LENGTH:,} "
            f"characters; got {length:,}. Shorten it or remove the column."
        )

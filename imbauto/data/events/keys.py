"""Encode identifiers as 64-bit keys that do not depend on the dtype or on the other rows."""

import hashlib
import re
from typing import Any

import numpy as np
import pandas as pd

from imbauto.arrays import Ints, Mask
from imbauto.data.parsing.cells import (
    BOOLEAN_VALUES,
    MISSING_VALUE_TOKENS,
    fold_case,
    format_cell,
    normalize_text,
)
from imbauto.data.parsing.column import Column

MISSING_KEY = -(2**63)

_INTEGER = re.compile(r"([+-]?\d{1,30})(?:\.0*)?", re.A)
# Names match in any case, as categories do, but case distinguishes codes in base 62 or base 64.
_CASE_SENSITIVE_CODE = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[\w+/=-]+", re.A)


def read_keys(column: Column) -> Ints:
    """Return a 64-bit key per cell: the value of an integer in any dtype, or a hash of text."""
    cells = column.cells
    if column.kind in "iub":
        return np.array(cells, np.int64)
    if isinstance(cells, list):
        return np.array([_encode_key(cell) for cell in cells], np.int64)
    values, codes = column.distinct
    return np.asarray(np.array([*map(_encode_key, values), MISSING_KEY], np.int64)[codes])


def combine_keys(left_keys: Ints, right_keys: Ints) -> Ints:
    """Return one key for each ordered pair of `left_keys` and `right_keys`."""
    return np.asarray(pd.util.hash_array(left_keys, categorize=False).view(np.int64) + right_keys)


def find_repeated_keys(keys: Ints) -> Mask:
    """Return a mask of the `keys` that equal an earlier key."""
    # Sorting is several times faster than hashing, and repeats are rare.
    if np.diff(np.sort(keys)).all():
        return np.zeros(len(keys), bool)
    return np.asarray(pd.Index(keys).duplicated())


def _encode_key(cell: Any) -> int:
    text = normalize_text(format_cell(cell))
    if not _CASE_SENSITIVE_CODE.fullmatch(text):
        text = fold_case(text)
    if text in MISSING_VALUE_TOKENS:
        return MISSING_KEY
    if text in ("true", "false"):
        return BOOLEAN_VALUES[text]
    if match := _INTEGER.fullmatch(text):
        number = int(match[1])
        if -(2**63) < number < 2**64:
            # An unsigned integer wraps around, as it does in an array.
            return number - 2**64 * (number >= 2**63)
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)

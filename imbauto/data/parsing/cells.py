"""Normalize, compare and format single cells of any type."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

MISSING_VALUE_TOKENS = frozenset(
    {"", "?", "n/a", "nan", "nat", "null", "<na>", "<null>", "\\n", "#n/a", "#null!", "#num!"}
    | {"#div/0!", "#name?", "#ref!", "#value!"}
)
# These are also missing values among numbers or dates, but may be levels of a category.
POSSIBLE_MISSING_TOKENS = MISSING_VALUE_TOKENS.union(
    {"na", "n.a.", "none", "nil", "missing", "-", "--", ".", "\u2013", "\u2014"}
)
BOOLEAN_VALUES = {"true": 1, "yes": 1, "false": 0, "no": 0}
MAX_DISPLAYED_VALUES = 5
MAX_DISPLAYED_LENGTH = 80

_INVISIBLE_CHARACTERS = re.compile("\x1b\\[[0-9;]*m|[\x00\u200b\ufeff]")
_REDUNDANT_SUFFIX = re.compile(r"(?<=[^\W\d]{2})\.$|(?<=^\d)\.0+$|(?<=^-\d)\.0+$")
_DECIMAL_PATTERN = re.compile(r"([+-]?)(\d+)(?:[.,](\d*))?")


def is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    return cell is None or cell is pd.NA or cell is pd.NaT


def format_cell(cell: Any) -> str:
    """Return `cell` as text. A missing value gives ``""``, and 1.0 gives ``"1"``."""
    if isinstance(cell, str):
        return str(cell)
    if is_missing(cell):
        return ""
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 1e18:
        return str(int(cell))
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return str(cell).removesuffix(" 00:00:00")


def normalize_text(text: str) -> str:
    """Collapse whitespace, remove invisible characters, and apply Unicode NFKC normalization."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", _INVISIBLE_CHARACTERS.sub("", text)).replace(
            "\u2212", "-"
        )
    return " ".join(text.split())


def fold_case(text: str) -> str:
    """Return a key shared by spellings that differ in case, whitespace or a trailing period."""
    key = normalize_text(text).casefold()
    return _REDUNDANT_SUFFIX.sub("", key) if "." in key else key


def make_match_key(text: str) -> str:
    """Return a key that is independent of the dtype: 01, 1.0 and true all give ``"1"``."""
    key = fold_case(text)
    if number := _DECIMAL_PATTERN.fullmatch(key):
        sign, integer, fraction = number.groups("")
        return f"{sign.strip('+')}{integer.lstrip('0') or 0}.{fraction.rstrip('0')}".rstrip(".")
    if key.startswith("[") and key.endswith("]"):
        # A list prints with commas, and the same NumPy array without.
        return str(key[1:-1].replace(",", " ").split())
    return str(BOOLEAN_VALUES.get(key, key))


def find_canonical_spellings(texts: Iterable[str], counts: Iterable[int]) -> list[int]:
    """For each text, return the index of the most frequent text with the same `fold_case` key."""
    keys: list[str] = []
    best_spellings: dict[str, tuple[int, bool, str, int]] = {}
    for index, (text, count) in enumerate(zip(texts, counts, strict=True)):
        keys.append(key := fold_case(text))
        rank = (-count, text != text.strip(), text, index)
        best_spellings[key] = min(rank, best_spellings.get(key, rank))
    return [best_spellings[key][-1] for key in keys]


class Lookup:
    """An index of `names`: exact match first, then increasingly normalized keys."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = {name: index for index, name in enumerate(names)}
        self._keyed: dict[Any, dict[str, int | None]] = {}

    def find(self, text: str) -> int | None:
        if text in self._exact:
            return self._exact[text]
        for make_key in normalize_text, fold_case, make_match_key:
            if make_key not in self._keyed:
                # A key shared by two names is ambiguous, so it matches neither.
                key_to_index: dict[str, int | None] = {}
                for name, index in self._exact.items():
                    key_to_index[make_key(name)] = None if make_key(name) in key_to_index else index
                self._keyed[make_key] = key_to_index
            if (match := self._keyed[make_key].get(make_key(text))) is not None:
                return match
        return None


def format_values(values: Iterable[Any], max_count: int = MAX_DISPLAYED_VALUES) -> str:
    """Quote the first `max_count` values for a message."""
    texts = [str(value) for value in values]
    displayed_text = ", ".join(
        repr(text if len(text) <= MAX_DISPLAYED_LENGTH else text[:MAX_DISPLAYED_LENGTH] + "...")
        for text in texts[:max_count]
    )
    omitted_count = len(texts) - max_count
    return f"{displayed_text} and {omitted_count:,} more" if omitted_count > 0 else displayed_text


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

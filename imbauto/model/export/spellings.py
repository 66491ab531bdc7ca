"""The spellings of a category's levels that an exported model recognizes."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from imbauto.data.parsing.cells import (
    BOOLEAN_VALUES,
    Lookup,
    fold_case,
    make_match_key,
    normalize_text,
)

OPTIONAL_SUFFIXES = (".", ".0")


@dataclass(frozen=True)
class Spellings:
    """Three mappings from a spelling to its level code, in lookup order.

    Attributes
    ----------
    exact : dict
    trimmed : dict
        These match with any surrounding or repeated whitespace.
    caseless : dict
        These also match in any case.
    """

    exact: dict[str, int]
    trimmed: dict[str, int]
    caseless: dict[str, int]


def list_spellings(levels: Sequence[str], codes: Sequence[int]) -> Spellings:
    """List the variants that `Lookup` resolves to each level, and omit levels with code 0.

    Neither ONNX nor SQL can run `Lookup`'s normalization, so its common cases are enumerated.
    """
    lookup, spellings = Lookup(levels), Spellings({}, {}, {})
    for index, (level, code) in enumerate(zip(levels, codes, strict=True)):
        if not code:
            continue
        spellings.exact[level] = code
        for text in _list_variants(level):
            # The space prevents an exact match, which would hide that a variant is ambiguous.
            if lookup.find(f"{text} ") == lookup.find(text) == index:
                is_caseless = lookup.find(text.upper()) == lookup.find(text.lower()) == index
                is_caseless &= lookup.find(text.swapcase()) == index
                if is_caseless:
                    spellings.caseless[text.lower()] = code
                else:
                    spellings.trimmed[text] = code
    return spellings


def _list_variants(level: str) -> list[str]:
    normalized_level, folded_level, key = (
        normalize_text(level),
        fold_case(level),
        make_match_key(level),
    )
    variants = [normalized_level, unicodedata.normalize("NFD", normalized_level), folded_level, key]
    variants += [text + suffix for text in (folded_level, key) for suffix in OPTIONAL_SUFFIXES]
    variants += [word for word, value in BOOLEAN_VALUES.items() if str(value) == key]
    return [text for text in dict.fromkeys(variants) if text]

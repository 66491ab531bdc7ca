"""Infer the order of an ordinal column's categories."""

import re
from collections.abc import Sequence

import pandas as pd

from imbauto.data.parsing.cells import fold_case, format_cell
from imbauto.data.parsing.column import Column
from imbauto.data.parsing.formats import Ordinal

# A category this frequent gets an indicator feature.
MIN_INDICATOR_ROWS = 20
MIN_INDICATOR_FRACTION = 0.02
MAX_INFERRED_CATEGORIES = 256

_SCALES = [
    scale.split(",")
    for scale in (
        "none,very low,low,mild,med,medium,moderate,high,severe,very high,critical",
        "xxs,xs,s,small,m,medium,l,large,xl,xxl",
        "very poor,very bad,poor,bad,fair,average,good,very good,excellent",
        "never,rarely,sometimes,often,usually,always",
        "strongly disagree,disagree,neutral,agree,strongly agree",
    )
]


def get_dtype_categories(column: Column) -> tuple[str, ...]:
    """Return all categories of an ordered dtype, or an empty tuple for any other dtype."""
    if isinstance(column.cells, pd.Categorical) and column.cells.ordered:
        return tuple(dict.fromkeys(map(format_cell, column.cells.categories.tolist())))
    return ()


def infer_ordered_categories(column: Column) -> tuple[str, ...]:
    """Return an ordered dtype's categories, unless they may be identifiers or email addresses."""
    categories = get_dtype_categories(column)
    max_count = min(max(MIN_INDICATOR_ROWS, len(column.cells) / 2), MAX_INFERRED_CATEGORIES)
    is_scale = 2 < len(categories) <= max_count and "@" not in "".join(categories)
    return categories if is_scale else ()


def sort_categories(categories: Sequence[str]) -> tuple[str, ...]:
    """Sort by a common rating scale, or else alphabetically with numbers compared by value."""
    for scale in _SCALES:
        if set(map(fold_case, categories)) <= set(scale):
            return tuple(sorted(categories, key=lambda category: scale.index(fold_case(category))))
    return tuple(sorted(categories, key=_make_natural_sort_key))


def build_ordinal(column: Column, categories: tuple[str, ...]) -> Ordinal:
    """Return an `Ordinal` with indicators for frequent categories, as the order may be arbitrary.

    OpenML and Polars enums mark nominal columns as ordered too.
    """
    counts = pd.Series(Ordinal(categories).convert(column)[0][:, 0]).value_counts()
    min_count = max(MIN_INDICATOR_ROWS, MIN_INDICATOR_FRACTION * len(column.cells))
    return Ordinal(categories, tuple(sorted(map(int, counts.index[counts >= min_count]))))


def _make_natural_sort_key(text: str) -> list[str | float]:
    parts = re.split(r"((?:(?<![\w)])-)?[0-9]+(?:\.[0-9]+)?)", fold_case(text).lstrip("<>=(["))
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]

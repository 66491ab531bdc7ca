"""Notices about values coerced to NaN, which can be summed over batches."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from imbauto.data.parsing.cells import MAX_DISPLAYED_VALUES, format_count, format_values
from imbauto.notices import Notice

_REASONS = {
    "unreadable": "that could not be parsed in the column's format",
    "unseen_levels": "not seen in training",
    "infinite": "outside the finite range",
}


@dataclass(frozen=True)
class CoercionNotice(Notice):
    column: str
    count: int
    examples: tuple[str, ...]


def make_coercion_notice(kind: str, column: str, values: Mapping[str, int]) -> CoercionNotice:
    """Report the coerced values of `column`; `values` maps each to its count."""
    return _build_notice(kind, column, sum(values.values()), values)


def merge_notices(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Sum the coercion counts by kind and column, and drop duplicate notices."""
    merged_notices: dict[object, Notice] = {}
    for notice in notices:
        key = (notice.kind, notice.column) if isinstance(notice, CoercionNotice) else notice
        previous_notice = merged_notices.get(key)
        if isinstance(notice, CoercionNotice) and isinstance(previous_notice, CoercionNotice):
            examples = previous_notice.examples + notice.examples
            count = previous_notice.count + notice.count
            notice = _build_notice(notice.kind, notice.column, count, examples)
        merged_notices[key] = notice
    return tuple(merged_notices.values())


def _build_notice(kind: str, column: str, count: int, values: Iterable[str]) -> CoercionNotice:
    examples = tuple(dict.fromkeys(values))[:MAX_DISPLAYED_VALUES]
    suffix = ", ..." if len(examples) == MAX_DISPLAYED_VALUES else "."
    message = (
        f"Column {column!r} has {format_count(count, 'value')} {_REASONS[kind]}, "
        f"now treated as missing: {format_values(examples)}{suffix}"
    )
    return CoercionNotice(kind, message, column, count, examples)

"""Match column names, ignoring differences in case, spaces and underscores."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from imbauto.data.parsing.cells import format_values, normalize_text
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

MAX_DISPLAYED_NAMES = 20


def format_names(names: Iterable[str]) -> str:
    return format_values(names, MAX_DISPLAYED_NAMES)


def check_unique_names(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        duplicates = format_values(name for name, count in Counter(names).items() if count > 1)
        raise ImbAutoError(f"Column names must be unique; got {duplicates} more than once.")


def match_names(
    queries: Sequence[str], names: Sequence[str], reserved_names: Sequence[str] = ()
) -> list[int]:
    """Return the index in `names` of each of `queries`, or -1.

    Case, spaces and underscores may differ, unless the match is ambiguous or in `reserved_names`.
    """
    name_to_index = {name: index for index, name in enumerate(names)}
    indices = [name_to_index.get(name, -1) for name in queries]
    if -1 not in indices:
        return indices
    unmatched_indices = defaultdict(list)
    for name in name_to_index.keys() - {*queries, *reserved_names}:
        unmatched_indices[_normalize_name(name)].append(name_to_index[name])
    key_counts = Counter(_normalize_name(name) for name in set(queries) - name_to_index.keys())
    for i, key in enumerate(map(_normalize_name, queries)):
        if indices[i] < 0 and len(unmatched_indices[key]) == key_counts[key] == 1:
            indices[i] = unmatched_indices[key][0]
    return indices


def find_column(name: str, names: Sequence[str], purpose: str) -> int:
    """Return the index of `name` in `names`, or raise an error that lists `names`."""
    (index,) = match_names([name], names)
    if index >= 0:
        return index
    suggestions = get_close_matches(name, names, n=1)
    hint = f" Did you mean {format_values(suggestions)}?" if suggestions else ""
    columns = format_names(names)
    raise ImbAutoError(f"There is no column {name!r} {purpose}.{hint} Expected one of {columns}.")


def find_required_columns(
    required_names: Sequence[str], names: Sequence[str], fit_names: Sequence[str]
) -> tuple[list[int], tuple[Notice, ...]]:
    """Return the index in `names` of each of `required_names`, and a notice if inexact."""
    indices = match_names(required_names, names, fit_names)
    pairs = list(zip(required_names, indices, strict=True))
    if missing_names := [name for name, index in pairs if index < 0]:
        raise ImbAutoError(
            f"X must have the column{'s' * (len(missing_names) > 1)} "
            f"{format_names(missing_names)}; got a table with the columns {format_names(names)}."
        )
    renamed_columns = {names[index]: name for name, index in pairs if names[index] != name}
    if not renamed_columns:
        return indices, ()
    message = (
        f"Matched {format_values(renamed_columns)} to the model's "
        f"{format_values(renamed_columns.values())}."
    )
    return indices, (Notice("column_names", message),)


def _normalize_name(name: str) -> str:
    return re.sub(r"[ _]", "", normalize_text(name).casefold())

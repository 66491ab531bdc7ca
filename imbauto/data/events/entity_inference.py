"""Propose a log's entity columns, and find those that share one set of entities."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from imbauto.arrays import Ints
from imbauto.data.checks.identifiers import has_identifier_name, has_measure_name
from imbauto.data.events.keys import MISSING_KEY, read_keys
from imbauto.data.parsing.column import Column
from imbauto.data.parsing.formats import Category, Number
from imbauto.data.parsing.type_inference import infer_format
from imbauto.data.table import Table

MAX_ENTITY_COLUMNS = 4
MIN_ENTITY_COUNT = 15
MIN_EVENTS_PER_ENTITY = 1.5
# A measurement's histogram is smooth, so the counts of adjacent values correlate.
MAX_COUNT_AUTOCORRELATION = 0.4
MIN_OVERLAP = 0.4
MIN_COUNT_CORRELATION = 0.3


def infer_entity_columns(table: Table, excluded_columns: Collection[str]) -> list[str]:
    """Return the columns that hold many recurring keys, in the table's order."""
    entity_counts = {
        name: _count_entities(table.get_column(index), table.styles.get(name, ""))
        for index, name in enumerate(table.names)
        if name not in excluded_columns
    }
    ranked_columns = sorted(entity_counts, key=lambda name: -entity_counts[name])
    selected_columns = ranked_columns[:MAX_ENTITY_COLUMNS]
    return [name for name, count in entity_counts.items() if count and name in selected_columns]


def group_entity_columns(keys: Mapping[str, Ints]) -> tuple[tuple[str, ...], ...]:
    """Group the columns that name the same entities, such as a home team and an away team."""
    groups: list[tuple[str, ...]] = []
    for name, values in keys.items():
        for index, group in enumerate(groups):
            if _have_shared_entities(keys[group[0]], values):
                groups[index] += (name,)
                break
        else:
            groups.append((name,))
    return tuple(groups)


def _count_entities(column: Column, style: str) -> int:
    """Return the number of distinct values of `column` if they identify entities, or else 0."""
    column_format = infer_format(column, style, detect_text=True)
    if not isinstance(column_format, Category | Number):
        return 0
    if isinstance(column_format, Number):
        numbers = column_format.convert(column)[0]
        if column_format.unit or has_measure_name(column.name) or (numbers % 1 > 0).any():
            return 0
    counts = _count_keys(read_keys(column))
    if not MIN_ENTITY_COUNT <= len(counts) <= counts.sum() / MIN_EVENTS_PER_ENTITY:
        return 0
    if isinstance(column_format, Number) and not has_identifier_name(column.name):
        ranks = counts.sort_index().rank()
        if ranks.nunique() > 1 and ranks.autocorr() > MAX_COUNT_AUTOCORRELATION:
            return 0
    return len(counts)


def _have_shared_entities(left_keys: Ints, right_keys: Ints) -> bool:
    counts = pd.concat([_count_keys(left_keys), _count_keys(right_keys)], axis=1)
    shared_counts = counts.dropna()
    if len(shared_counts) <= max(MIN_OVERLAP * len(counts), 1):
        return False
    if float(counts.index.max()) - float(counts.index.min()) > 2 * len(counts):
        return True
    # Unrelated serial numbers overlap too. Among those, one entity is as active in both roles,
    # or is never paired with itself.
    expected_matches = shared_counts.prod(axis=1).sum() / len(left_keys)
    if expected_matches > 5 and not ((left_keys == right_keys) & (left_keys != MISSING_KEY)).any():
        return True
    min_correlation = max(MIN_COUNT_CORRELATION, 3 / np.sqrt(len(shared_counts)))
    return bool(shared_counts.corr("spearman").iloc[0, 1] > min_correlation)


def _count_keys(keys: Ints) -> pd.Series:
    return pd.Series(keys[keys != MISSING_KEY]).value_counts(sort=False)

"""Infer groups from columns that identify a repeated entity, such as a patient or an account.

Rows of one entity are far more similar than rows of one region or shop. Similarity is measured as
an intraclass correlation (ICC): 1 minus the distance between rows that share a value, divided by
the distance between rows that do not.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.checks.duplicates import hash_rows, join_groups
from imbauto.data.checks.identifiers import has_identifier_name, has_label_trend, split_words
from imbauto.data.parsing.column import MAX_EXACT_INTEGER
from imbauto.data.parsing.formats import Category, Number, Text
from imbauto.data.row_data import read_groups
from imbauto.data.schema import Schema
from imbauto.data.subsampling import rank_columns, sample_indices
from imbauto.data.table import Table

MAX_SAMPLE_ROWS, MIN_SAMPLE_ROWS, MAX_SAMPLE_CELLS = 20_000, 1_000, 1_000_000
MAX_CANDIDATES = 24
MAX_COMPARED_FEATURES = 24
MAX_PAIRS, MIN_PAIRS = 1_000, 20
# Fewer values could as well be the levels of a category, so only the column's name can decide.
MIN_ENTITIES, MIN_NAMED_ENTITIES = 15, 6
# A value in a larger fraction of the rows is a placeholder or an ordinary level, not an entity.
MAX_ENTITY_FRACTION = 0.1
# Values with at most this many rows are unlikely to recur in new rows.
MAX_SMALL_ENTITY_ROWS = 10

_KEY_SUFFIX = r"( ?(id|no|nr|number|key|code|name))?$"
_ENTITY_NAME = re.compile(
    r"\b(patient|subject|participant|person|customer|client|user|member|account|acct|household"
    r"|employee|student|session|mrn|email)" + _KEY_SUFFIX
)
# These name an entity in some tables and a category in others.
_UNIT_NAME = re.compile(
    r"\b(store|shop|branch|outlet|site|hospital|clinic|school|farm|company|merchant|device|machine"
    r"|sensor|engine|vehicle|batch|speaker|author|player|driver|donor|volunteer|animal|mouse)"
    + _KEY_SUFFIX
)
_CATEGORY_NAME = re.compile(
    r"\b(region|state|country|county|city|town|district|zip|zipcode|postcode|postal|shop|store"
    r"|branch|outlet|area|location|product|brand|category|type)\b"
)


@dataclass(frozen=True)
class Entities:
    """The inferred `groups`, the `columns` that define them, and the subset that are keys."""

    groups: Ints
    columns: list[str]
    identifier_columns: list[str]


@dataclass(frozen=True)
class _Similarity:
    """Statistics of the rows that share a value of one column.

    The adjacent correlations are between rows of consecutive values. They are high for a
    measurement and near 0 for a key.
    """

    value_count: int
    distinct_fraction: float
    is_fractional: bool
    rows_per_value: float
    feature_iccs: Floats
    is_nominal: Mask
    label_icc: float
    adjacent_feature_correlation: float
    adjacent_label_correlation: float


def read_exact_keys(schema: Schema, X: Floats, table: Table) -> dict[int, Floats]:
    """Return exact codes, by feature index, for the text and large-integer columns of `table`."""
    sample = X[:: len(X) // MIN_SAMPLE_ROWS + 1]
    is_inexact = np.fmax.reduce(np.abs(sample)) > MAX_EXACT_INTEGER
    numbers = schema.find_features(Number)
    indices = dict(zip(schema.used_columns, schema.locate_in_table(table)[0], strict=True))
    keys = {}
    for feature in [*numbers[is_inexact[numbers]], *schema.find_features(Text)]:
        codes = read_groups(table.get_column(indices[schema.sources[feature]]))
        # The codes keep the numeric order, which distinguishes a measurement from a key.
        _, first_rows, codes = np.unique(codes, return_index=True, return_inverse=True)
        keys[int(feature)] = X[first_rows, feature].argsort().argsort()[codes].astype(float)
    return keys


def infer_entities(
    schema: Schema,
    X: Floats,
    y: Ints,
    positive: int,
    protected_columns: set[str],
    seed: int,
    exact_keys: dict[int, Floats],
) -> Entities | None:
    """Return the repeated entities, or None. `protected_columns` are not candidates."""
    rng = np.random.default_rng(seed)
    row_count = int(np.clip(MAX_SAMPLE_CELLS // X.shape[1], MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS))
    rows = sample_indices(np.arange(len(X)), row_count, rng)
    sampling_rate = len(rows) / len(X)
    sample = X[rows]
    for feature, keys in exact_keys.items():
        sample[:, feature] = keys[rows]
    # Duplicate rows would make every column look like an entity.
    distinct_rows = np.sort(np.unique(hash_rows(sample), return_index=True)[1])
    rows, sample, labels = rows[distinct_rows], sample[distinct_rows], y[rows[distinct_rows]]
    texts = schema.find_features(Text)
    features = schema.find_features(Number, Category)
    candidates = _select_candidates(schema, sample, np.union1d(features, texts), protected_columns)
    if not candidates:
        return None
    varying_features = features[np.fmax.reduce(sample)[features] > np.fmin.reduce(sample)[features]]
    compared_features = sample_indices(varying_features, MAX_COMPARED_FEATURES, rng)
    ranks = rank_columns(sample[:, compared_features])
    is_nominal = np.array(schema.levels)[compared_features] > 0

    def test_entity(feature: int, subset: Ints) -> _Similarity | None:
        is_other_feature = compared_features != feature
        values, other_ranks = sample[subset, feature], ranks[subset][:, is_other_feature]
        similarity = _measure_similarity(
            values, other_ranks, is_nominal[is_other_feature], labels[subset], sampling_rate
        )
        name, is_category = schema.sources[feature], schema.levels[feature] > 0 or feature in texts
        return similarity if similarity and _is_entity(name, is_category, similarity) else None

    all_rows = np.arange(len(rows))
    matches = {i: similarity for i in candidates if (similarity := test_entity(i, all_rows))}
    groups = None
    selected_features: list[int] = []
    # The finest partition comes first: a coarser column may only be an attribute of its entities.
    for feature in sorted(matches, key=lambda i: -matches[i].value_count):
        joined_groups = _encode_groups(exact_keys.get(feature, X[:, feature]))
        if groups is not None:
            joined_groups = join_groups(
                groups, np.unique(joined_groups, return_index=True)[1][joined_groups]
            )
            first_rows = np.unique(groups[rows], return_index=True)[1]
            is_alias = joined_groups.max() == groups.max() and _may_be_key(schema, feature)
            if not is_alias and not test_entity(feature, first_rows):
                continue
        if _can_split(joined_groups, y, positive, _get_min_entity_count(schema.sources[feature])):
            groups = joined_groups
            selected_features.append(feature)
    if groups is None:
        return None
    first_rows = np.unique(groups, return_index=True)[1]
    identifiers = [
        feature
        for feature in selected_features
        if _may_be_key(schema, feature)
        or not (
            # A text or a fractional number may be informative without a monotonic trend.
            feature in texts
            or matches[feature].is_fractional
            or _is_predictive_across_entities(X[first_rows, feature], y[first_rows])
        )
    ]
    columns = [schema.sources[feature] for feature in selected_features]
    return Entities(groups, columns, [schema.sources[feature] for feature in identifiers])


def are_entities_recurring(groups: Ints, y: Ints, times: Floats) -> bool:
    """Test whether the latest rows by `times` are new outcomes of `groups` seen earlier."""
    counts = np.bincount(groups)
    if counts.mean() <= MAX_SMALL_ENTITY_ROWS:
        return False
    is_late = times >= np.quantile(times, 0.8)
    is_known = np.bincount(groups, ~is_late)[groups[is_late]] > 0
    return bool(is_known.mean() > 0.95 and _correlate_labels(y, groups, counts)[0] < 0.2)


def _may_be_key(schema: Schema, feature: int) -> bool:
    name = schema.sources[feature]
    is_named_key = has_identifier_name(name) or bool(_ENTITY_NAME.search(split_words(name)))
    return schema.levels[feature] > 0 or is_named_key


def _select_candidates(
    schema: Schema, sample: Floats, features: Ints, protected_columns: set[str]
) -> list[int]:
    """Return the `features` with enough distinct and repeated values, likely keys first."""
    value_differences = np.diff(np.sort(sample.T[features]))
    value_counts, pair_counts = (
        (value_differences > 0).sum(axis=1) + 1,
        (value_differences == 0).sum(axis=1),
    )
    priorities = {
        int(feature): (
            _may_be_key(schema, feature),
            not _is_fractional(sample[:, feature]),
            value_counts[i],
        )
        for i, feature in enumerate(features)
        if pair_counts[i] >= MIN_PAIRS
        and value_counts[i] >= _get_min_entity_count(schema.sources[feature])
        and schema.sources[feature] not in protected_columns
    }
    return sorted(priorities, key=priorities.__getitem__, reverse=True)[:MAX_CANDIDATES]


def _is_fractional(values: Floats) -> bool:
    return bool((values > np.floor(values)).any())


def _get_min_entity_count(name: str) -> int:
    words = split_words(name)
    is_named = _ENTITY_NAME.search(words) or _UNIT_NAME.search(words)
    return MIN_NAMED_ENTITIES if is_named else MIN_ENTITIES


def _get_max_entity_fraction(value_count: int) -> float:
    return MAX_ENTITY_FRACTION if value_count >= MIN_ENTITIES else 2.5 / value_count


def _encode_groups(values: Floats) -> Ints:
    """Encode `values` from 0. A row with a missing value or a placeholder is a singleton group."""
    codes = pd.factorize(values)[0]
    max_rows = 2 * _get_max_entity_fraction(codes.max() + 1) * len(codes)
    is_placeholder = np.bincount(codes + 1)[codes + 1] > max_rows
    codes = np.where((codes < 0) | is_placeholder, -1 - np.arange(len(codes)), codes)
    return np.asarray(pd.factorize(codes)[0])


def _can_split(groups: Ints, y: Ints, positive: int, min_count: int) -> bool:
    group_counts = (
        np.count_nonzero(np.bincount(groups[class_mask]))
        for class_mask in (y == positive, y != positive)
    )
    return bool(groups.max() + 1 >= min_count and min(group_counts) >= 2)


def _is_predictive_across_entities(values: Floats, y: Ints) -> bool:
    return has_label_trend(y[values.argsort()], min_z_score=3)


def _measure_similarity(
    values: Floats, ranks: Floats, is_nominal: Mask, y: Ints, sampling_rate: float
) -> _Similarity | None:
    """Compare rows that share a value with rows of adjacent values, and with random rows."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    max_rows = _get_max_entity_fraction(len(counts)) * len(values)
    rows = np.flatnonzero(~np.isnan(values) & (counts[codes] <= max_rows))
    rows = rows[values[rows].argsort(kind="stable")]
    _, starts, codes, counts = np.unique(
        values[rows], return_index=True, return_inverse=True, return_counts=True
    )
    pair_indices = np.flatnonzero(np.diff(codes) == 0)
    if (
        len(counts) < MIN_NAMED_ENTITIES
        or len(pair_indices) < MIN_PAIRS
        or len(rows) < 0.3 * len(values)
    ):
        return None
    next_codes = np.where(
        codes[pair_indices] + 1 < len(counts), codes[pair_indices] + 1, len(counts) - 2
    )
    first_rows, same_group_rows = rows[pair_indices], rows[pair_indices + 1]
    adjacent_rows = rows[starts[next_codes] + pair_indices % counts[next_codes]]

    step = len(pair_indices) // MAX_PAIRS + 1
    comparisons = same_group_rows, adjacent_rows, np.random.default_rng(0).permutation(first_rows)
    deltas = (ranks[first_rows[::step]] - ranks[other_rows[::step]] for other_rows in comparisons)
    distances = np.array([np.where(is_nominal, delta != 0, delta**2).sum(0) for delta in deltas])
    # A feature that varies in few of the pairs gives no reliable ratio.
    is_reliable = distances[1:].min(axis=0) > np.where(is_nominal, 5, 1)
    within_distances, between_distances, overall_distances = distances[:, is_reliable]
    label_icc, adjacent_label_correlation = _correlate_labels(y[rows], codes, counts)
    other_rows_per_row = (counts * (counts - 1)).sum() / len(rows)
    return _Similarity(
        value_count=len(counts),
        distinct_fraction=len(counts) / len(rows),
        is_fractional=_is_fractional(values),
        rows_per_value=1 + other_rows_per_row / sampling_rate,
        feature_iccs=1 - within_distances / between_distances,
        is_nominal=is_nominal[is_reliable],
        label_icc=label_icc,
        adjacent_feature_correlation=float(np.mean(1 - between_distances / overall_distances))
        if len(overall_distances)
        else 0,
        adjacent_label_correlation=adjacent_label_correlation,
    )


def _correlate_labels(y: Ints, codes: Ints, counts: Ints) -> tuple[float, float]:
    """Return the label's ICC, or 0 if it is not significant, and its adjacent correlation."""
    is_majority = y == np.bincount(y).argmax()
    is_rarer = is_majority != (is_majority.mean() > 0.5)
    if (np.bincount(codes, is_rarer) - 1).clip(0).sum() < 3:
        return 0.0, 0.0
    z_scores = (is_rarer - is_rarer.mean()) / is_rarer.std()
    group_sums = np.bincount(codes, z_scores)
    # Each value's products of two different rows, weighted so that large values do not dominate.
    products = ((group_sums**2 - np.bincount(codes, z_scores**2)) / counts).sum()
    is_significant = products > 4 * np.sqrt(2 * (1 - 1 / counts).sum())
    group_means = group_sums / counts
    adjacent_covariance = np.average(
        group_means[1:] * group_means[:-1], weights=np.minimum(counts[1:], counts[:-1])
    )
    return float(is_significant * products / (counts - 1).sum()), float(adjacent_covariance)


def _is_entity(name: str, is_category: bool, similarity: _Similarity) -> bool:
    """Test `similarity` against thresholds that depend on the column's `name` and type."""
    words, iccs, label_icc = split_words(name), similarity.feature_iccs, similarity.label_icc
    is_small = similarity.rows_per_value <= MAX_SMALL_ENTITY_ROWS
    if not is_small and not _ENTITY_NAME.search(words):
        # A level of a hierarchy determines the coarser categories without being an entity.
        iccs = iccs[~similarity.is_nominal]
    # One or two dependent features, such as the coordinates of a zip code, are insufficient.
    feature_icc = float(np.quantile(iccs, 0.4)) if len(iccs) >= 2 else 0.0
    static_count = int(np.count_nonzero(iccs > 0.8))
    if similarity.value_count < _get_min_entity_count(name):
        return False
    is_continuous = (
        similarity.distinct_fraction > 0.7 or similarity.adjacent_feature_correlation > 0.2
    )
    if similarity.is_fractional and is_continuous and not has_identifier_name(name):
        return False
    if _ENTITY_NAME.search(words):
        if similarity.value_count < MIN_ENTITIES:
            return feature_icc > (0.25 if label_icc > 0.02 else 0.5) or label_icc > 0.8
        return feature_icc > 0.25 or label_icc > 0.02 or static_count >= 2
    if _UNIT_NAME.search(words) and feature_icc > 0.5 and label_icc > 0.15:
        return True
    if similarity.is_fractional and not has_identifier_name(name):
        # Such a column is more often an attribute of a category than a key.
        return similarity.value_count >= 2 * MIN_ENTITIES and feature_icc > 0.5 and label_icc > 0.8
    if _CATEGORY_NAME.search(words) or similarity.value_count < 2 * MIN_ENTITIES:
        return feature_icc > 0.8 and label_icc > 0.8
    if not (is_category or has_identifier_name(name)):
        if similarity.adjacent_feature_correlation > 0.2:
            return False
        if feature_icc < 0.5:
            label_icc -= max(similarity.adjacent_label_correlation, 0)
        # A few ties in a measurement are near-duplicate rows.
        if similarity.rows_per_value < 1.5 and feature_icc < 0.7:
            return False
    return (
        (label_icc > (0.4 if is_small else 0.9) and similarity.value_count >= 50)
        or (label_icc > 0.2 and (feature_icc > 0.25 or static_count >= 3))
        or (label_icc > 0.02 and feature_icc > 0.5)
        or (is_small and feature_icc > 0.7)
    )

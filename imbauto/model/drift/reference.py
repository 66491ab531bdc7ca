"""The per-column training statistics that a model stores, without row values or text."""

__lazy_modules__ = ["imbauto.data.checks.identifiers"]

from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Floats, Mask
from imbauto.data.checks.identifiers import has_identifier_name
from imbauto.data.parsing.formats import Category, Date, Number, Ordinal
from imbauto.data.schema import Schema
from imbauto.data.task import Task
from imbauto.model.drift.histograms import (
    MISSING_BIN,
    ColumnBins,
    Histograms,
    select_quantiles,
    sort_features,
)
from imbauto.model.drift.statistics import to_fractions

MAX_SAMPLED_CELLS, MIN_SAMPLED_ROWS = 600_000, 1000
# A category with more levels names entities, such as customers, which change over time.
MAX_STABLE_LEVELS = 100
MIN_IDENTIFIER_LEVELS = 10
MIN_TIME_CORRELATION = 0.98


@dataclass(frozen=True, eq=False)
class DriftReference:
    """The training distribution of each of a schema's `used_columns`.

    Attributes
    ----------
    negatives, positives : Histograms
        They are separate so that they can be combined at any prevalence.
    bin_medians : ndarray of shape (columns, bins)
    mode_fractions : ndarray of shape (columns,)
        The fraction of non-missing values that equal the most frequent one.
    is_number, is_transient : ndarray of shape (columns,)
        A transient column is a date or an entity identifier, whose distribution always changes.
    rows_per_group : float
        The number of rows per independent observation.
    """

    bins: ColumnBins
    negatives: Histograms
    positives: Histograms
    bin_medians: Floats
    mode_fractions: Floats
    is_number: Mask
    is_transient: Mask
    rows_per_group: float

    def get_histograms(self, odds_factor: float) -> Histograms:
        return self.negatives.merge(self.positives, odds_factor)

    @property
    def row_count(self) -> float:
        return self.negatives.row_count + self.positives.row_count


def make_drift_reference(schema: Schema, task: Task) -> DriftReference | None:
    """Return the histograms of a sample of `task`, or None if `schema` uses no columns."""
    if not schema.used_columns:
        return None
    groups = None if task.inferred_groups == "duplicate rows" else task.groups
    rows_per_group = 1.0 if groups is None else len(groups) / len(np.unique(groups))
    max_rows = max(MIN_SAMPLED_ROWS, MAX_SAMPLED_CELLS // len(task.features))
    if len(task.y) > max_rows:
        task = task.take(np.random.default_rng(0).choice(len(task.y), max_rows, replace=False))

    features = np.cumsum([0, *count_features(schema)[:-1]])
    is_text = ~np.isin(features, schema.find_features(Number, Date, Category, Ordinal))
    bins = ColumnBins.from_matrix(task.X, features, is_text, np.array(schema.levels)[features])
    is_positive = task.y == task.positive
    negatives, positives = (bins.count_values(task.X[rows]) for rows in (~is_positive, is_positive))
    fractions = to_fractions(negatives.merge(positives).counts[:, :MISSING_BIN])
    values = sort_features(task.X, features, is_text)
    bin_medians = select_quantiles(values, fractions.cumsum(axis=1) - fractions / 2)
    mode_fractions = np.array([_compute_mode_fraction(column) for column in values])
    is_named_identifier = np.array(list(map(has_identifier_name, schema.used_columns)))
    pairs = zip(features, schema.formats, strict=True)
    is_transient = np.array([_is_transient(task, *pair) for pair in pairs])
    return DriftReference(
        bins,
        negatives,
        positives,
        np.c_[bin_medians, np.full(len(features), np.nan)],
        mode_fractions,
        np.isin(features, schema.find_features(Number)),
        is_transient | is_named_identifier & (mode_fractions < 1 / MIN_IDENTIFIER_LEVELS),
        rows_per_group,
    )


def count_features(schema: Schema) -> list[int]:
    """Return the number of features of each of the schema's `used_columns`."""
    return [len(column_format.get_feature_names("")) for column_format in schema.formats]


def _compute_mode_fraction(sorted_values: Floats) -> float:
    values = sorted_values[~np.isnan(sorted_values)]
    run_lengths = np.diff(np.flatnonzero(np.r_[True, values[1:] != values[:-1], True]))
    return float(run_lengths.max() / max(len(values), 1))


def _is_transient(task: Task, feature: int, column_format: object) -> bool:
    values = np.nan_to_num(task.X[:, feature], nan=-1)
    if isinstance(column_format, Number) and task.times is not None:
        with np.errstate(all="ignore"):
            return bool(abs(np.corrcoef(values, task.times)[0, 1]) > MIN_TIME_CORRELATION)
    if not isinstance(column_format, Category):
        return isinstance(column_format, Date)
    level_count = len(column_format.levels)
    if task.groups is None or not MIN_IDENTIFIER_LEVELS <= level_count <= MAX_STABLE_LEVELS:
        return level_count > MAX_STABLE_LEVELS
    # Each level occurs in only one group.
    return len(np.unique(np.c_[values, task.groups], axis=0)) <= level_count + 1

"""Infer `times` from a date column along which the label or the features drift."""

__lazy_modules__ = ["scipy.special"]

import re

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.checks.identifiers import split_words
from imbauto.data.parsing.dates import SECONDS_PER_DAY
from imbauto.data.parsing.formats import Number
from imbauto.data.schema import Schema
from imbauto.data.subsampling import rank_columns, sample_indices

MAX_POSITIVE_ROWS, MAX_OTHER_ROWS = 2_000, 8_000
MAX_DATE_COLUMNS = 8
MAX_COMPARED_FEATURES = 32
MIN_POSITIVE_ROWS = 20
MAX_MISSING_FRACTION = 0.3
# Several resolutions detect both a slow trend and short bursts.
LABEL_BIN_COUNTS = (2, 8, 32, 128)
FEATURE_BIN_COUNT = 8
SIGNIFICANCE_LEVEL = 1e-3
# The fraction of a feature's variance that the period explains. Above the maximum, the feature
# restates the date, as a year or a tenure does.
MIN_EXPLAINED_VARIANCE, MAX_EXPLAINED_VARIANCE = 0.03, 0.9
# Unsorted dates over a longer span are attributes, such as birth dates.
MAX_EVENT_SPAN_DAYS = 25 * 365
# From 1990 to 2040, in days since 1970.
MIN_UNIX_DAY, MAX_UNIX_DAY = 20 * 365, 70 * 365
MIN_YYYYMMDD, MAX_YYYYMMDD = 1990_00_00, 2040_00_00
MAX_FORMAT_SAMPLE_ROWS = 500

_TIMESTAMP_NAME = re.compile(
    r"(?<!life)time|\b(date|ts|dt|epoch|unix|utc|created|updated|when)\b| (at|on)$"
)
_ATTRIBUTE_NAME = re.compile(r"birth|\b(dob|born|bday|expiry|expires|expiration|founded|built)\b")


def infer_times(
    schema: Schema, X: Floats, y: Ints, positive: int, groups: Ints | None, seed: int
) -> tuple[str, Floats] | None:
    """Return the date column with the most significant drift, and its values in days."""
    dates = {name: X[:, schema.sources.index(name)] for name in schema.find_columns(["date"])}
    dates |= read_numeric_dates(schema, X)
    date_columns = [name for name in dates if not _ATTRIBUTE_NAME.search(split_words(name))]
    if not date_columns:
        return None
    rng = np.random.default_rng(seed)
    strata = (y == positive, MAX_POSITIVE_ROWS), (y != positive, MAX_OTHER_ROWS)
    rows = np.hstack(
        [sample_indices(np.flatnonzero(mask), max_count, rng) for mask, max_count in strata]
    )
    rng.shuffle(rows)
    numeric_features = schema.find_features(Number)
    ranks = rank_columns(
        X[np.ix_(rows, sample_indices(numeric_features, MAX_COMPARED_FEATURES, rng))]
    )
    unit_ids = rows if groups is None else groups[rows]

    best_candidate, best_p_value = None, SIGNIFICANCE_LEVEL
    for name in date_columns[:MAX_DATE_COLUMNS]:
        days = dates[name]
        if not _is_event_time(days, y == positive):
            continue
        p_value = _test_drift(days[rows], y[rows] == positive, ranks, unit_ids)
        # A row without a date sorts first, so it is trained on and never validated.
        times = np.nan_to_num(days, nan=float(np.nanmin(days)) - 1)
        if p_value < best_p_value and _can_split(times, y, positive):
            best_candidate, best_p_value = (name, times), p_value
    return best_candidate


def read_numeric_dates(schema: Schema, X: Floats) -> dict[str, Floats]:
    """Return the days since 1970 of each numeric column of Unix timestamps or YYYYMMDD dates."""
    sample = X[:: len(X) // MAX_FORMAT_SAMPLE_ROWS + 1]
    minima, maxima = np.fmin.reduce(sample), np.fmax.reduce(sample)
    dates = {}
    for feature in schema.find_features(Number):
        name, values = schema.sources[feature], X[:, feature]
        if not maxima[feature] > max(minima[feature], MIN_YYYYMMDD):
            continue
        if _TIMESTAMP_NAME.search(split_words(name)):
            for ticks_per_second in 1, 1e3, 1e6, 1e9:
                days = values / (ticks_per_second * SECONDS_PER_DAY)
                if np.mean((days > MIN_UNIX_DAY) & (days < MAX_UNIX_DAY)) > 0.5:
                    dates[name] = days
        if maxima[feature] < MAX_YYYYMMDD:
            is_valid = ~np.isnan(_parse_yyyymmdd(sample[:, feature]))
            if is_valid.sum() > 0.95 * np.count_nonzero(sample[:, feature] > 0):
                dates[name] = _parse_yyyymmdd(values)
    return dates


def _parse_yyyymmdd(values: Floats) -> Floats:
    """Return the days since 1970, or NaN for a value that is not a date."""
    distinct_values, codes = np.unique(values, return_inverse=True)
    texts = [f"{value:.10g}" if value > MIN_YYYYMMDD else "" for value in distinct_values]
    dates = pd.to_datetime(texts, format="%Y%m%d", errors="coerce")
    return np.asarray((dates - pd.Timestamp(0)).days, float)[codes]


def _is_event_time(days: Floats, is_positive: Mask) -> bool:
    is_missing = np.isnan(days)
    if max(is_missing[is_positive].mean(), is_missing[~is_positive].mean()) > MAX_MISSING_FRACTION:
        return False
    days = days[~is_missing][:: len(days) // MAX_OTHER_ROWS + 1]
    day_differences = np.diff(days)
    is_sorted = (day_differences >= 0).all() or (day_differences <= 0).all()
    return bool(is_sorted or np.ptp(np.quantile(days, [0.05, 0.95])) <= MAX_EVENT_SPAN_DAYS)


def _can_split(times: Floats, y: Ints, positive: int) -> bool:
    """Test whether the earlier rows have every class and the later rows can be scored."""
    positive_times = np.sort(times[y == positive])
    if len(positive_times) < MIN_POSITIVE_ROWS:
        return False
    is_later = times > positive_times[len(positive_times) // 2]
    earlier_counts = np.bincount(y[~is_later], minlength=y.max() + 1)
    later_positive_count = np.count_nonzero(y[is_later] == positive)
    later_other_count = is_later.sum() - later_positive_count
    return bool(earlier_counts.all() and min(later_positive_count, later_other_count) >= 5)


def _test_drift(days: Floats, is_positive: Mask, ranks: Floats, unit_ids: Ints) -> float:
    """Return a Bonferroni-corrected p-value for the hypothesis that nothing depends on `days`."""
    rows = np.flatnonzero(~np.isnan(days))
    # The tests assume independent rows, so each group contributes one row per period.
    unit_periods = unit_ids[rows] * FEATURE_BIN_COUNT + _assign_bins(days[rows], FEATURE_BIN_COUNT)
    rows = rows[np.unique(unit_periods, return_index=True)[1]]
    if len(np.unique(unit_ids[rows][is_positive[rows]])) < MIN_POSITIVE_ROWS / 2:
        return 1.0
    days, is_positive, ranks = days[rows], is_positive[rows], ranks[rows]
    p_values = [
        _test_bin_means(_assign_bins(days, bin_count), is_positive[:, None].astype(float))[0]
        for bin_count in LABEL_BIN_COUNTS
        if bin_count <= is_positive.sum()
    ]
    # Testing each class separately also detects concept drift.
    for class_mask in is_positive, ~is_positive:
        if class_mask.sum() >= MIN_POSITIVE_ROWS and ranks.size:
            bins = _assign_bins(days[class_mask], FEATURE_BIN_COUNT)
            feature_p_values, explained_fractions = _test_bin_means(bins, ranks[class_mask])
            is_drift = (explained_fractions > MIN_EXPLAINED_VARIANCE) & (
                explained_fractions < MAX_EXPLAINED_VARIANCE
            )
            p_values.append(np.where(is_drift, feature_p_values, 1) * ranks.shape[1])
    return float(np.concatenate(p_values).min()) * len(p_values)


def _assign_bins(days: Floats, bin_count: int) -> Ints:
    """Return bins of about equal size, numbered from 0, that never split equal dates."""
    quantile_bins = np.searchsorted(np.sort(days), days) * bin_count // len(days)
    return np.unique(quantile_bins, return_inverse=True)[1]


def _test_bin_means(bins: Ints, values: Floats) -> tuple[Floats, Floats]:
    """Return each column's chi-squared p-value, and the fraction of variance that bins explain."""
    centered_values = values - values.mean(axis=0)
    bin_sums = np.array([np.bincount(bins, column) for column in centered_values.T])
    total_squares = (centered_values**2).sum(axis=0).clip(1e-9)
    explained_fractions = (bin_sums**2 / np.bincount(bins)).sum(axis=1) / total_squares
    return chdtrc(max(bins.max(), 1), explained_fractions * (len(bins) - 1)), explained_fractions

"""Encode categories, missing values and unscaled columns as a standardised numeric matrix."""

from dataclasses import replace
from itertools import compress
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from imbauto.arrays import Floats, Ints, Mask
from imbauto.inference.columns import (
    IMPUTE,
    INDICATE,
    LOOK_UP,
    MAX_MAGNITUDE,
    STANDARDIZE,
    ColumnEncoding,
)
from imbauto.levels import held_out, relative_odds, within_class
from imbauto.plugin.specs import Context

MAX_ONE_HOT_LEVELS = 24
CROSS_FITTING_FOLD_COUNT = 5
# Smooths each level's rate towards the overall rate, with the weight of this many minority rows.
PRIOR_MINORITY_ROWS = 1.0


def make_encoded_context(context: Context) -> Context:
    """Return `context` with the columns that an `Encoder` outputs."""
    column_count = sum(map(_count_columns, context.levels, context.gappy))
    levels, has_missing = (0,) * column_count, (False,) * column_count
    # The numeric columns come first, in their original order.
    directions = tuple(compress(context.monotone_constraints, ~context.categorical))
    directions = directions and (directions + levels)[:column_count]
    return replace(context, levels=levels, gappy=has_missing, monotone_constraints=directions)


def _count_columns(level_count: int, has_missing: bool) -> int:
    if level_count == 0:
        return 1 + has_missing
    return MAX_ONE_HOT_LEVELS + 2 if level_count > MAX_ONE_HOT_LEVELS else level_count + has_missing


class Encoder(BaseEstimator):
    """Standardise numeric columns, add missing-value indicators and one-hot encode categories.

    A high-cardinality column keeps indicators for its most frequent levels, and adds each level's
    frequency and positive rate (Micci-Barreca 2001). The rate is cross-fitted for training rows.
    Rows are weighted within their class.
    """

    def __init__(self, context: Context) -> None:
        self.context = context

    def fit_transform(
        self, X: Floats, y: Ints, groups: Ints | None = None, sample_weight: Floats | None = None
    ) -> Floats:
        weights = within_class(sample_weight, y)
        self.fit(X, y, weights)
        group_indices = np.arange(len(y)) if groups is None else groups
        rng = np.random.default_rng(self.context.seed)
        folds = rng.integers(CROSS_FITTING_FOLD_COUNT, size=group_indices.max() + 1)[group_indices]
        encoded_matrix = self.transform(X)
        slots = self._get_slots(X)[:, self._get_level_counts() > MAX_ONE_HOT_LEVELS]
        if slots.size:
            statistics = _cross_fit_statistics(slots, y == self.context.positive, folds, weights)
            encoded_matrix[:, -len(statistics) :] = statistics.T
        return encoded_matrix

    def fit(self, X: Floats, y: Ints, weights: Floats) -> Self:
        numeric_values = X[:, ~self.context.categorical].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        self.imputer_ = Imputer((0,) * numeric_values.shape[1]).fit(numeric_values)
        numeric_values = self.imputer_.transform(numeric_values)
        self.centre_ = numeric_values.mean(axis=0)
        deviations = numeric_values.std(axis=0)
        self.scale_ = np.where(deviations > 1e-12 * np.abs(self.centre_), deviations, 1.0)

        # One lookup table for all columns, with a slot per level, for NaN and for unseen levels.
        codes = X[:, self.context.categorical]
        self.sizes_ = np.fmax.reduce(codes, axis=0, initial=-1).astype(np.intp) + 3
        slots = self._get_slots(X)
        self.counts_ = self._sum_weights(slots, weights)
        positives = weights * (y == self.context.positive)
        prior = _estimate_prior(float(positives.sum()), float(weights.sum()))
        positive_counts = self._sum_weights(slots, positives)
        self.rates_ = relative_odds(self.counts_, positive_counts, prior, PRIOR_MINORITY_ROWS)
        self.ranks_ = np.zeros(len(self.counts_), np.intp)
        for start, size in zip(np.cumsum(self.sizes_) - self.sizes_, self.sizes_, strict=True):
            order = np.argsort(-self.counts_[start : start + size], kind="stable")
            self.ranks_[start + order] = np.arange(size)
        return self

    def transform(self, X: Floats) -> Floats:
        return self.make_encoding().transform(X)

    def make_encoding(self) -> ColumnEncoding:
        is_categorical, has_missing = self.context.categorical, np.array(self.context.gappy, bool)
        numeric_columns, columns = np.flatnonzero(~is_categorical), np.flatnonzero(is_categorical)
        is_large = self._get_level_counts() > MAX_ONE_HOT_LEVELS
        widths = self._get_level_counts() + has_missing[columns]
        widths[is_large] = MAX_ONE_HOT_LEVELS
        offsets = (np.cumsum(self.sizes_) - self.sizes_)[is_large]
        level_counts = self.sizes_[is_large] - 2
        return ColumnEncoding.from_blocks(
            (STANDARDIZE, numeric_columns, self.imputer_.fill_, self.centre_, self.scale_),
            (INDICATE, np.flatnonzero(has_missing & ~is_categorical), np.nan),
            (INDICATE, columns.repeat(widths), self._list_indicated_levels(widths)),
            (LOOK_UP, columns[is_large], offsets, level_counts),
            (LOOK_UP, columns[is_large], offsets + len(self.rates_), level_counts),
            table=np.append(self.rates_, _scale_counts(self.counts_)) if is_large.any() else (),
        )

    def _get_level_counts(self) -> Ints:
        return np.array(self.context.levels, np.intp)[self.context.categorical]

    def _get_slots(self, X: Floats) -> Ints:
        codes = X[:, self.context.categorical]
        unseen_codes = self.sizes_ - 1
        known_codes = np.where(codes < unseen_codes - 1, codes, unseen_codes)
        codes = np.where(np.isnan(codes), unseen_codes - 1, known_codes)
        slots: Ints = codes.astype(np.intp) + (np.cumsum(self.sizes_) - self.sizes_)
        return slots

    def _list_indicated_levels(self, widths: Ints) -> Floats:
        """Return each column's `widths` most frequent codes, padded with -inf."""
        columns = np.arange(len(widths)).repeat(self.sizes_)
        codes = np.arange(len(columns)) - (np.cumsum(self.sizes_) - self.sizes_)[columns]
        slot_levels = np.where(codes == self.sizes_[columns] - 2, np.nan, codes)
        is_indicated = (self.ranks_ < widths[columns]) & (self.counts_ > 0)
        indices = (np.cumsum(widths) - widths)[columns] + self.ranks_
        levels = np.full(widths.sum(), -np.inf)
        levels[indices[is_indicated]] = slot_levels[is_indicated]
        return levels

    def _sum_weights(self, slots: Ints, weights: Floats) -> Floats:
        totals = np.bincount(slots.ravel(), weights.repeat(slots.shape[1]), self.sizes_.sum())
        return totals.astype(np.float64)


def _cross_fit_statistics(slots: Ints, is_positive: Mask, folds: Ints, weights: Floats) -> Floats:
    """Return a row of rates for each column of `slots`, and then a row of counts for each."""
    total_weight, positive_weight, _ = held_out(0 * folds, folds, weights, is_positive)
    prior = _estimate_prior(positive_weight, total_weight)
    rates, counts = [], []
    for codes in (slots - slots.min(axis=0)).T:
        totals, positives, mean_weight = held_out(codes, folds, weights, is_positive)
        rates.append(relative_odds(totals, positives, prior, PRIOR_MINORITY_ROWS))
        # A new row is not in its level's count, so a training row must not be either.
        counts.append(_scale_counts((np.bincount(codes)[codes] - 1) * mean_weight))
    return np.array(rates + counts)


def _scale_counts(counts: Floats) -> Floats:
    return np.log1p(counts) / 2


def _estimate_prior(
    positive_weight: Floats | float, total_weight: Floats | float
) -> Floats | float:
    return (positive_weight + 0.5) / (total_weight + 1)


class Imputer(TransformerMixin, BaseEstimator):
    """Replace NaN with the median in a numeric column, and with an extra level in a categorical."""

    def __init__(self, levels: tuple[int, ...] = ()) -> None:
        self.levels = levels

    def fit(self, X: Floats, y: object = None) -> Self:
        # An evenly spaced sample gives the same median for a fraction of the sorting.
        sample = X[:: max(1, len(X) // 20_000)]
        sorted_sample = np.sort(sample, axis=0)
        value_counts = (~np.isnan(sample)).sum(axis=0)
        medians = np.nan_to_num(sorted_sample[value_counts // 2, np.arange(X.shape[1])])
        missing_codes = np.fmax.reduce(X, axis=0, initial=-1) + 1
        self.fill_ = np.where(np.array(self.levels) > 0, missing_codes, medians)
        return self

    def transform(self, X: Floats) -> Floats:
        is_missing = np.isnan(X)
        return np.where(is_missing, self.fill_, X) if is_missing.any() else X

    def make_encoding(self) -> ColumnEncoding:
        return ColumnEncoding.from_blocks((IMPUTE, np.arange(len(self.fill_)), self.fill_))

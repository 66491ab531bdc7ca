"""Count encoding and target encoding of combinations of column values."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints, Mask
from imbauto.inference.generated import CombinationEncoding, hash_columns
from imbauto.levels import held_out, relative_odds, within_class
from imbauto.screening import FeatureScreen
from imbauto_plugins.base import Rows

FOLD_COUNT = 8
PRIOR_MINORITY_ROWS = 0.5
MAX_KEYS = 10
MAX_SINGLES = 40
# Up to MAX_EXTENDED pairs with a gain above EXTENDED_GAIN are extended by a third column.
MAX_EXTENDED, EXTENDED_GAIN = 4, 16.0
MIN_MEAN_ROWS = 1.3
# A numeric column may be a code if each of its values has this many rows on average.
MIN_REPEATS = 8


def _fit_encoding(
    rows: Rows, columns: tuple[int, ...], is_positive: Mask, fold_indices: Ints
) -> tuple[CombinationEncoding, Floats]:
    """Return the encoding, and each training row's statistics computed without its group."""
    codes, keys = pd.factorize(hash_columns(rows.X, columns), sort=True)
    weights = rows.weights
    counts, positives = (
        np.bincount(codes, row_weights).astype(float)
        for row_weights in (weights, weights * is_positive)
    )
    *held_out_sums, mean_weights = held_out(codes, fold_indices, weights, is_positive)
    positive_fraction = float(np.clip(weights @ is_positive / len(is_positive), 1e-6, 1 - 1e-6))
    compute_odds = partial(
        relative_odds, overall=positive_fraction, prior_rare_rows=PRIOR_MINORITY_ROWS
    )
    group_counts = np.ones(len(codes))
    if rows.groups is not None:
        pair_codes = pd.factorize(codes * len(codes) + rows.groups)[0]
        group_counts = np.bincount(pair_codes, group_counts)[pair_codes]
    other_counts = (np.bincount(codes)[codes] - group_counts) * mean_weights
    table = np.array([compute_odds(counts, positives), np.log1p(counts)], np.float32)
    row_values = np.array([compute_odds(*held_out_sums), np.log1p(other_counts)])
    return CombinationEncoding(columns, keys, table), row_values


def select_combinations(
    rows: Rows,
    levels: tuple[int, ...],
    is_positive: Mask,
    screen: FeatureScreen,
    max_count: int,
    seed: int,
) -> list[tuple[float, CombinationEncoding, Floats]]:
    """Return the gain, encoding and the training rows' statistics of the best combinations."""
    X, order = rows.X, np.argsort(-screen.importances, kind="stable")[:MAX_SINGLES].tolist()
    distinct_counts = {column_index: len(pd.unique(X[:, column_index])) for column_index in order}
    key_columns = [
        column_index
        for column_index in order
        if distinct_counts[column_index] > 1
        and (levels[column_index] or distinct_counts[column_index] * MIN_REPEATS < len(X))
    ]
    pair_columns = sorted(key_columns, key=lambda column_index: not levels[column_index])[:MAX_KEYS]

    rows = replace(rows, sample_weight=within_class(rows.sample_weight, rows.y))
    units = np.arange(len(X))
    if rows.groups is not None:
        units = pd.factorize(rows.groups)[0]
        rows = replace(rows, groups=units)
    fold_indices = np.random.default_rng(seed).integers(FOLD_COUNT, size=units.max() + 1)[units]
    best_combinations: list[tuple[float, CombinationEncoding, Floats]] = []

    def evaluate_combinations(column_sets: Iterable[tuple[int, ...]]) -> None:
        for columns in column_sets:
            encoding, row_values = _fit_encoding(rows, columns, is_positive, fold_indices)
            if len(encoding.keys) * MIN_MEAN_ROWS < len(X):
                best_combinations.append(
                    (
                        float(screen.compute_gains(row_values[:, screen.rows]).max()),
                        encoding,
                        row_values,
                    )
                )
                best_combinations[:] = sorted(best_combinations, key=lambda entry: -entry[0])[
                    :max_count
                ]

    evaluate_combinations(
        [
            *((column_index,) for column_index in key_columns if distinct_counts[column_index] > 4),
            *combinations(pair_columns, 2),
        ]
    )
    pairs = [
        encoding.columns
        for gain, encoding, _ in best_combinations
        if len(encoding.columns) == 2 and gain > EXTENDED_GAIN
    ]
    triples = (
        {*pair, column_index}
        for pair in pairs[:MAX_EXTENDED]
        for column_index in pair_columns
        if column_index not in pair
    )
    evaluate_combinations(sorted({tuple(sorted(triple)) for triple in triples}))
    return best_combinations

"""The history featurizer: propose statistics, select them by split gain, and compute them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from imbauto import Events, Feature
from imbauto.arrays import Floats
from imbauto_plugins.featurizers.history.proposals import propose_statistics
from imbauto_plugins.featurizers.history.queries import HistoryIndex, Query
from imbauto_plugins.featurizers.history.selection import sample_rows, select_statistics
from imbauto_plugins.featurizers.history.statistics import HistoryScope, HistoryStatistic
from imbauto_plugins.featurizers.history.timeline import sort_by_key_and_time

# The intermediate arrays of this many rows fit in the CPU cache.
BATCH_ROWS = 16_384


class HistoryFeaturizer(BaseEstimator):
    """A featurizer of event counts, recency, amounts and label rates, per entity and overall."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, events: Events) -> Self:
        proposals = list(propose_statistics(events))
        sample = events.take(sample_rows(events, self.seed))
        earlier_events = events.take(events.times <= sample.times.max(initial=-np.inf))
        X = compute_statistics(proposals, sample, [HistoryIndex(earlier_events)])
        self.statistics_ = select_statistics(proposals, X, sample, self.seed)
        self.features_ = tuple(statistic.describe(events.schema) for statistic in self.statistics_)
        return self

    def get_features(self) -> Sequence[Feature]:
        return self.features_

    def summarize(self, events: Events) -> HistoryIndex:
        index = HistoryIndex(events)
        # An empty query builds the running totals, so that the first prediction need not.
        compute_statistics(self.statistics_, events.take(np.arange(0)), [index])
        return index

    def transform(self, rows: Events, summaries: Sequence[HistoryIndex]) -> Floats:
        return compute_statistics(self.statistics_, rows, summaries)


def compute_statistics(
    statistics: Sequence[HistoryStatistic], rows: Events, indexes: Sequence[HistoryIndex]
) -> Floats:
    """Return a column for each of `statistics`, with NaN where a row's key is missing."""
    X = np.empty((len(statistics), len(rows)), np.float32)
    indices_by_scope: dict[HistoryScope, list[int]] = defaultdict(list)
    for feature_index, statistic in enumerate(statistics):
        indices_by_scope[statistic.scope].append(feature_index)
    for scope, feature_indices in indices_by_scope.items():
        keys = rows.get_keys(scope.columns)
        order = sort_by_key_and_time(keys, rows.times)
        for start in range(0, max(len(rows), 1), BATCH_ROWS):
            batch = order[start : start + BATCH_ROWS]
            query = Query(indexes, scope.sources, keys[batch], rows.times[batch])
            for feature_index in feature_indices:
                statistic = statistics[feature_index]
                values = None if statistic.column is None else rows.columns[statistic.column][batch]
                with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
                    feature = statistic.compute(query, values, rows.schema)
                    X[feature_index, start : start + BATCH_ROWS] = feature
        ranks = np.empty(len(rows), np.intp)
        ranks[order] = np.arange(len(rows))
        is_missing = keys == Events.MISSING_KEY
        for feature_index in feature_indices:
            X[feature_index] = X[feature_index].take(ranks)
            X[feature_index, is_missing] = np.nan
    return X.T

"""Select the proposed features by the split gain of boosted trees."""

from collections.abc import Sequence

import numpy as np

from imbauto import Events
from imbauto.arrays import Floats, Ints
from imbauto_plugins.featurizers.history.statistics import HistoryStatistic

MAX_SAMPLE_ROWS = 20_000
MAX_RANKED_FEATURES = 24
MIN_GAIN_FRACTION = 0.003
TREE_COUNT = 60
TREE_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.1,
    "num_leaves": 8,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 10,
    "lambda_l2": 10,
    "max_bin": 63,
    "num_threads": 1,
    "verbose": -1,
}


def sample_rows(events: Events, seed: int) -> Ints:
    """Return the indices of a sample of labelled rows, with an equal quota per class."""
    rng, class_count = np.random.default_rng(seed), len(events.schema.classes)
    samples = (
        rng.permutation(np.flatnonzero(events.labels == label))[: MAX_SAMPLE_ROWS // class_count]
        for label in range(class_count)
    )
    return np.sort(np.concatenate(list(samples)))


def select_statistics(
    statistics: Sequence[HistoryStatistic], X: Floats, sample: Events, seed: int
) -> tuple[HistoryStatistic, ...]:
    """Return the basic `statistics`, and those with the highest split gain in `X`."""
    gains = _compute_gains(
        X, sample, {statistic.class_index for statistic in statistics if statistic.prior}, seed
    )
    ranked_features = np.argsort(-gains, kind="stable")[:MAX_RANKED_FEATURES]
    entities = sample.schema.get_columns("entity")
    useful_features = set(ranked_features[gains[ranked_features] > MIN_GAIN_FRACTION])
    return tuple(
        statistic
        for feature_index, statistic in enumerate(statistics)
        if feature_index in useful_features or _is_basic(statistic, entities)
    )


def _is_basic(statistic: HistoryStatistic, entities: list[str]) -> bool:
    """Return whether `statistic` is a per-entity feature that is selected unconditionally."""
    scope = statistic.scope
    is_entity_scope = scope.columns in scope.sources and any(
        scope.columns == (name,) for name in entities
    )
    return is_entity_scope and statistic.kind in ("rate", "streak", "since_last", "ratio")


def _compute_gains(X: Floats, sample: Events, labels: set[int], seed: int) -> Floats:
    """Return each column's largest fraction of the gain, over one model for each of `labels`."""
    gains = np.zeros(X.shape[1])
    try:
        import lightgbm
    except (ImportError, OSError):  # LightGBM does not load without libgomp.
        return gains
    # With the rows' own numbers present, a feature gains only by what it adds to them.
    numeric_values = [sample.columns[name] for name in sample.schema.get_columns("number")]
    inputs = np.column_stack([X, *numeric_values])
    for label in labels & set(sample.labels.tolist()):
        dataset = lightgbm.Dataset(inputs, (sample.labels == label).astype(float))
        booster = lightgbm.train(TREE_PARAMETERS | {"seed": seed % 2**31}, dataset, TREE_COUNT)
        label_gains = booster.feature_importance("gain")[: len(gains)]
        gains = np.maximum(gains, label_gains / max(label_gains.sum(), 1e-12))
    return gains

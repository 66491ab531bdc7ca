"""Predictions of the recommender and its baselines for each dataset, with its family held out."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import comb

from imbauto.arrays import Floats, Ints, Mask
from imbauto.plugin.specs import MetaRegressorSpec
from imbauto.profiling.simulation import FEATURE_GROUPS, TARGETS, Simulator
from imbauto.recommender.meta_dataset import MetaDataset
from imbauto.recommender.ranker import (
    Ranker,
    ScorePrediction,
    order_by_marginal_gain,
    predict_without_meta_features,
    select_next_candidate,
)

FOLD_COUNT = 10
SIMULATOR_FOLD_COUNT = 4
MIN_SIMULATOR_FAMILIES = 20


def compute_errors(meta_dataset: MetaDataset, spec: MetaRegressorSpec | None) -> Floats:
    """Return each dataset's mean absolute error. A `spec` of None predicts median scores."""
    predicted_scores = np.empty_like(meta_dataset.scores)
    for is_test, train in _split_families(meta_dataset):
        if spec is None:
            predicted_scores[is_test] = np.median(train.scores, axis=0)
        else:
            predicted_scores[is_test] = Ranker(train, spec).predict(meta_dataset.features[is_test])
    errors = np.abs(predicted_scores - meta_dataset.scores)
    return np.asarray(errors.mean(axis=1, where=meta_dataset.is_measured))


def compute_recommended_orders(
    meta_dataset: MetaDataset, spec: MetaRegressorSpec, top_k: int
) -> Ints:
    """Return the first `top_k` candidates for each dataset."""
    orders = np.empty((len(meta_dataset.datasets), top_k), dtype=np.intp)
    for is_test, train in _split_families(meta_dataset):
        predictions = Ranker(train, spec).predict_scores(meta_dataset.features[is_test])
        for row, prediction in zip(np.flatnonzero(is_test), predictions, strict=True):
            scores, is_measured = meta_dataset.scores[row], meta_dataset.is_measured[row]
            orders[row] = np.resize(simulate_search(prediction, scores, is_measured, top_k), top_k)
    return orders


def simulate_search(
    prediction: ScorePrediction, scores: Floats, is_allowed: Mask, top_k: int
) -> list[int]:
    """Select up to `top_k` candidates, each given the `scores` of only those before it."""
    order: list[int] = []
    for _ in range(min(top_k, int(is_allowed.sum()))):
        conditioned_prediction = prediction.condition({index: scores[index] for index in order})
        order.append(select_next_candidate(conditioned_prediction, is_allowed, order))
    return order


def compute_portfolio_orders(meta_dataset: MetaDataset, top_k: int) -> Ints:
    """Return greedy portfolio orders, which maximise the mean of the best score so far."""

    def sort_by_gain(train: MetaDataset, has_score: Mask) -> list[int]:
        return order_by_marginal_gain(predict_without_meta_features(train), has_score, top_k)

    return _compute_fixed_orders(meta_dataset, top_k, sort_by_gain)


def compute_median_orders(meta_dataset: MetaDataset, top_k: int) -> Ints:
    """Order by each candidate's median score."""

    def sort_by_median(train: MetaDataset, has_score: Mask) -> list[int]:
        order = np.argsort(-np.median(train.scores, axis=0), kind="stable")
        return [i for i in order if has_score[i]]

    return _compute_fixed_orders(meta_dataset, top_k, sort_by_median)


def compute_regrets(meta_dataset: MetaDataset, orders: Ints) -> Floats:
    """Return each dataset's regret after its first 1, 2, ... candidates in `orders`."""
    best_scores = np.maximum.accumulate(np.take_along_axis(meta_dataset.scores, orders, 1), axis=1)
    return np.asarray(meta_dataset.scores.max(axis=1, keepdims=True) - best_scores)


def compute_random_regrets(meta_dataset: MetaDataset, top_k: int) -> Floats:
    """Return the exact mean regret over all orders."""
    regrets = np.zeros((len(meta_dataset.datasets), top_k))
    for row, scores in enumerate(meta_dataset.scores):
        sorted_scores = np.sort(scores[meta_dataset.is_measured[row]])
        for pick_count in range(1, min(top_k, len(sorted_scores)) + 1):
            weights = comb(np.arange(len(sorted_scores)), pick_count - 1) / comb(
                len(sorted_scores), pick_count
            )
            regrets[row, pick_count - 1] = sorted_scores[-1] - weights @ sorted_scores
    return regrets


def compute_masking_losses(meta_dataset: MetaDataset, spec: MetaRegressorSpec) -> Floats:
    """Return the increase in squared error of relative scores from masking each meta-feature."""
    losses = np.empty(meta_dataset.features.shape)
    feature_count = len(meta_dataset.feature_names)
    # The first row masks nothing.
    masks = np.eye(feature_count + 1, feature_count, k=-1) > 0
    for is_test, train in _split_families(meta_dataset):
        rows = np.where(masks, np.nan, meta_dataset.features[is_test][:, None])
        predicted_scores = Ranker(train, spec).predict(rows.reshape(-1, masks.shape[1]))
        predicted_scores = predicted_scores.reshape(is_test.sum(), len(masks), -1)
        variances = (predicted_scores - meta_dataset.scores[is_test][:, None]).var(axis=2)
        losses[is_test] = variances[:, 1:] - variances[:, :1]
    return losses


def add_simulated_measures(meta_dataset: MetaDataset) -> MetaDataset:
    """Add per-class measures estimated by a simulator that was fitted without the family."""
    table = pd.DataFrame(meta_dataset.features, columns=meta_dataset.feature_names)
    exact_measures = table.reindex(columns=[f"per_class.{name}" for name in TARGETS])
    exact_measures = exact_measures.set_axis(TARGETS, axis=1)
    inputs = table[meta_dataset.get_group_features(["size", *FEATURE_GROUPS])].dropna(
        how="all", axis=1
    )
    is_measured = exact_measures.notna().all(axis=1).to_numpy()
    if len(set(meta_dataset.families[is_measured])) < MIN_SIMULATOR_FAMILIES:
        return meta_dataset
    simulated_measures = np.empty(exact_measures.shape)
    for is_test in meta_dataset.split_by_family(SIMULATOR_FOLD_COUNT):
        train = is_measured & ~is_test
        simulator = Simulator.fit(inputs[train], exact_measures[train], meta_dataset.weights[train])
        simulated_measures[is_test] = simulator.predict(inputs[is_test])
    return replace(
        meta_dataset,
        feature_names=(*meta_dataset.feature_names, *(f"simulated.{name}" for name in TARGETS)),
        features=np.hstack([meta_dataset.features, simulated_measures]),
    )


def _compute_fixed_orders(
    meta_dataset: MetaDataset, top_k: int, sort_candidates: Callable[[MetaDataset, Mask], list[int]]
) -> Ints:
    orders = np.empty((len(meta_dataset.datasets), top_k), dtype=np.intp)
    for is_test, train in _split_families(meta_dataset):
        for row in np.flatnonzero(is_test):
            orders[row] = np.resize(sort_candidates(train, meta_dataset.is_measured[row]), top_k)
    return orders


def _split_families(meta_dataset: MetaDataset) -> Iterator[tuple[Mask, MetaDataset]]:
    for is_test in meta_dataset.split_by_family(FOLD_COUNT):
        yield is_test, meta_dataset.with_datasets(~is_test)

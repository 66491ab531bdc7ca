"""Explain why a candidate is recommended."""

from collections.abc import Mapping

import numpy as np

from imbauto.arrays import Floats
from imbauto.recommender.meta_dataset import MetaDataset
from imbauto.recommender.ranker import Ranker, ScorePrediction

MAX_META_FEATURES = 3
MAX_SIMILAR_DATASETS = 3
UNSCORED_REASON = (
    "The knowledge base has no scores for this plugin, so only a trial can rank it. "
    "`imbauto plugins score` records some."
)


def find_driving_meta_features(ranker: Ranker, features: Floats) -> list[dict[str, float]]:
    """Return, per candidate, the meta-features that most raise its relative score.

    Each meta-feature in turn is masked, which imputes its median, and the scores are recomputed.
    """
    masked_features = np.where(np.eye(len(features), dtype=bool), np.nan, features)
    predicted_scores = ranker.predict(np.vstack([features, masked_features]))
    advantages = predicted_scores - predicted_scores.mean(axis=1, keepdims=True)
    names = ranker.meta_dataset.feature_names
    return [
        {
            names[j]: float(features[j])
            for j in np.argsort(-contributions, kind="stable")[:MAX_META_FEATURES]
            if contributions[j] > 1e-9
        }
        for contributions in (advantages[0] - advantages[1:]).T
    ]


def find_similar_datasets(
    ranker: Ranker, prediction: ScorePrediction, candidate: int
) -> tuple[str, ...]:
    """Return the nearest datasets, one per family, with the candidate in the top quartile."""
    meta_dataset = ranker.meta_dataset
    is_top_quartile = meta_dataset.scores[:, candidate] >= np.quantile(
        meta_dataset.scores, 0.75, axis=1
    )
    family_datasets: dict[str, str] = {}
    for row in np.argsort(-prediction.similarities / meta_dataset.weights, kind="stable"):
        if is_top_quartile[row] and meta_dataset.is_measured[row, candidate]:
            family_datasets.setdefault(meta_dataset.families[row], str(meta_dataset.datasets[row]))
    return tuple(family_datasets.values())[:MAX_SIMILAR_DATASETS]


def format_reason(
    rank: int,
    contributions: Mapping[str, float],
    descriptions: Mapping[str, str],
    similar_datasets: tuple[str, ...],
    meta_dataset: MetaDataset,
) -> str:
    """Explain a rank in sentences. `descriptions` has a phrase for each key of `contributions`."""
    sentences = [
        "It has the best expected score." if rank == 0 else "It often wins where those above lose."
    ]
    # Several keys can share a description, as one model's scores by different metrics do.
    clauses: dict[str, str] = {}
    for key, value in contributions.items():
        comparison = _compare_with_known(value, key, meta_dataset)
        clauses.setdefault(descriptions[key], f"the {descriptions[key]} is {comparison}")
    if clauses:
        sentences.append(f"In its favour, on this table {'; '.join(clauses.values())}.")
    if similar_datasets:
        sentences.append(f"It did well on similar datasets: {', '.join(similar_datasets)}.")
    return " ".join(sentences)


def _compare_with_known(value: float, key: str, meta_dataset: MetaDataset) -> str:
    known_values = meta_dataset.features[:, meta_dataset.feature_names.index(key)]
    known_values = known_values[np.isfinite(known_values)]
    lower_fraction, higher_fraction = np.mean(known_values < value), np.mean(known_values > value)
    if lower_fraction > higher_fraction:
        return f"higher than in {lower_fraction:.0%} of known datasets"
    return f"lower than in {higher_fraction:.0%} of known datasets"

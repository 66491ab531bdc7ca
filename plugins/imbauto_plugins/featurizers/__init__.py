"""Featurizers, which turn columns into features."""

__lazy_modules__ = [
    "imbauto_plugins.featurizers.embedding_logistic",
    "imbauto_plugins.featurizers.history.featurizer",
    "imbauto_plugins.featurizers.text",
]

from collections.abc import Iterator
from typing import Any

from imbauto import Context, FeaturizerSpec, LearnerSpec, Requirements, hookimpl
from imbauto_plugins.featurizers.embedding_logistic import EmbeddingLogistic
from imbauto_plugins.featurizers.history.featurizer import HistoryFeaturizer
from imbauto_plugins.featurizers.text import TextScorer


def make_history_featurizer(context: Context) -> Any:
    return HistoryFeaturizer(context.seed)


def make_text_featurizer(context: Context) -> Any:
    return TextScorer(context)


def make_embedding_logistic(context: Context, features: tuple[int, ...] | None = None) -> Any:
    return EmbeddingLogistic(features)


@hookimpl
def imbauto_learners() -> Iterator[LearnerSpec]:
    yield LearnerSpec(
        name="embedding_logistic",
        summary="Logistic regression on the embedding scores alone. Tried with `text_model`.",
        factory=make_embedding_logistic,
        # Encoding the categories would change the columns' indices.
        requirements=Requirements(accepts_categories=True),
    )


@hookimpl
def imbauto_featurizers() -> Iterator[FeaturizerSpec]:
    yield FeaturizerSpec(
        name="history",
        summary="Counts, recency, amounts and label rates of each entity's earlier events.",
        factory=make_history_featurizer,
        column_types=("entity", "number", "category"),
        reads_labels=True,
        reads_times=True,
    )
    yield FeaturizerSpec(
        name="text",
        summary="A linear model's cross-fitted score on word and character n-grams.",
        factory=make_text_featurizer,
        column_types=("text",),
        reads_labels=True,
    )

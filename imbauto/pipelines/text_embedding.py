"""The featurizer of `text_model`: a linear model's score on pretrained sentence embeddings."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from imbauto.arrays import Floats, Ints, Labels
from imbauto.pipelines.linear_scoring import LinearScorer
from imbauto.pipelines.text_model import count_tokens, embed_texts, load_text_model
from imbauto.plugin.specs import Context, Feature

# The lengths, in characters, to which texts may be truncated so that they fit the time budget.
TRUNCATION_LENGTHS = (2000, 1000, 700, 500, 350, 250, 150, 100, 60)
# The cost is estimated from a sample of texts, and the speed from this many of its tokens.
SAMPLE_TEXT_COUNT, TIMING_TOKEN_COUNT = 200, 2000
# An embedding's last bits depend on its batch, and a row's features must not.
SCORE_DECIMALS = 3


class EmbeddingScorer(BaseEstimator):
    """Embed each text column with `model_name` at `revision`, and score the concatenation.

    It stores the model's name, never its weights or the embeddings of training rows.
    """

    def __init__(
        self,
        model_name: str,
        revision: str,
        max_length: int,
        columns: tuple[str, ...],
        context: Context,
    ) -> None:
        self.model_name = model_name
        self.revision = revision
        self.max_length = max_length
        self.columns = columns
        self.context = context

    def preprocess(self, X: pd.DataFrame, *, shows_progress: bool = False) -> Floats:
        """Return the embeddings of `X`, computed once per distinct text; zero for empty text."""
        codes, texts = pd.factorize(_truncate_texts(X.to_numpy().flat, self.max_length))
        model = load_text_model(self.model_name, self.revision)
        embeddings = embed_texts(model, texts, shows_progress=shows_progress)
        embeddings[texts == ""] = 0
        return np.asarray(embeddings[codes].reshape(len(X), -1) / X.shape[1] ** 0.5)

    def fit_transform(
        self,
        X: Floats,
        y: Ints,
        sample_weight: Floats | None = None,
        groups: Ints | None = None,
        times: Floats | None = None,
    ) -> Floats:
        """Fit on the output of `preprocess`, and return its cross-fitted scores."""
        self.mean_, self.scorer_ = X.mean(axis=0), LinearScorer(self.context, is_sparse=False)
        return self.scorer_.fit_transform(X - self.mean_, y, sample_weight, groups)

    def transform(self, X: Floats) -> Floats:
        return self.scorer_.transform(X - self.mean_).round(SCORE_DECIMALS)

    def get_features(self) -> list[Feature]:
        return self.scorer_.describe_scores("embedding score", self.columns)


def choose_max_length(
    model_name: str, revision: str, texts: pd.DataFrame, timeout_seconds: float
) -> int | None:
    """Return the largest text length that embeds within `timeout_seconds`, or None."""
    model = load_text_model(model_name, revision)
    distinct_texts = pd.unique(texts.to_numpy().ravel())
    sample = np.random.default_rng(0).permutation(distinct_texts)[:SAMPLE_TEXT_COUNT]
    tokens_per_second = _measure_speed(model, _truncate_texts(sample, TRUNCATION_LENGTHS[0]))
    for max_length in TRUNCATION_LENGTHS:
        mean_token_count = count_tokens(model, _truncate_texts(sample, max_length)).mean()
        if mean_token_count * len(distinct_texts) <= tokens_per_second * timeout_seconds:
            return max_length
    return None


def _measure_speed(model: Any, texts: Labels) -> float:
    """Return the throughput of `model` in tokens per second, on a sample of `texts`."""
    # Texts of similar length need little padding, like the batches of a large table.
    token_counts = count_tokens(model, texts)
    indices = np.abs(token_counts - np.percentile(token_counts, 75)).argsort()
    indices = indices[: 1 + token_counts[indices].cumsum().searchsorted(TIMING_TOKEN_COUNT)]
    embed_texts(model, texts[:1])  # The first call initialises the model.
    start_time = time.monotonic()
    embed_texts(model, texts[indices])
    return float(token_counts[indices].sum() / (time.monotonic() - start_time))


def _truncate_texts(texts: Iterable[str], max_length: int) -> Labels:
    return np.array([text[:max_length] for text in texts], object)

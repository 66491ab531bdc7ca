"""The text featurizer: a linear model's score on the n-grams of all text columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator

from imbauto import Context, Feature, LinearScorer
from imbauto.arrays import Floats, Ints
from imbauto_plugins.featurizers.ngrams import count_ngrams


@dataclass(frozen=True, eq=False)
class NgramCounts:
    """A sparse `matrix` of counts, and the names of the `columns` that were tokenised."""

    matrix: Any
    columns: tuple[str, ...]

    def __getitem__(self, rows: Ints) -> "NgramCounts":
        return NgramCounts(self.matrix[rows], self.columns)


class TextScorer(BaseEstimator):
    """Score texts by their TF-IDF weighted n-grams. It stores hash buckets, never terms."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def preprocess(self, X: pd.DataFrame | NgramCounts) -> NgramCounts:
        """Tokenise `X`, unless it is already tokenised."""
        if isinstance(X, NgramCounts):
            return X
        matrix = count_ngrams([X[name].fillna("").tolist() for name in X])
        return NgramCounts(matrix, tuple(X.columns))

    def fit(self, X: pd.DataFrame | NgramCounts, y: Ints) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(
        self,
        X: pd.DataFrame | NgramCounts,
        y: Ints,
        sample_weight: Floats | None = None,
        groups: Ints | None = None,
    ) -> Floats:
        """Fit the model, and return the cross-fitted scores of `X`."""
        counts = self.preprocess(X)
        self.columns_, self.scorer_ = counts.columns, LinearScorer(self.context)
        return self.scorer_.fit_transform(counts.matrix, y, sample_weight, groups)

    def transform(self, X: pd.DataFrame | NgramCounts) -> Floats:
        return self.scorer_.transform(self.preprocess(X).matrix)

    def get_features(self) -> list[Feature]:
        return self.scorer_.describe_scores("text score", self.columns_)

    def score_terms(self, terms: Sequence[str], column: str) -> Floats:
        """Return how much each of `terms` raises the positive class's score in `column`."""
        cells = [terms if name == column else [""] * len(terms) for name in self.columns_]
        return self.scorer_.compute_contributions(count_ngrams(cells))

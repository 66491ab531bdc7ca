"""Adapt a plugin's featurizer to the row data of a fold, and to learners that need dense input."""

__lazy_modules__ = ["scipy.sparse"]

import inspect
from typing import Any

from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone

from imbauto.arrays import Floats, Ints
from imbauto.data.featurizer import preprocess_input
from imbauto.pipelines.linear_scoring import LinearScorer
from imbauto.plugin.specs import Context, Feature

MAX_DENSIFIED_COLUMNS = 200
SPARSE_SOURCE = "sparse columns"


class FeaturizerAdapter(BaseEstimator):
    """A featurizer whose output, if it is sparse and wide, is reduced to a linear model's scores.

    Parameters
    ----------
    transformer : object or None
        The object that the plugin's factory returned. With None, the input is a sparse matrix.
    """

    def __init__(self, transformer: Any, context: Context, reads_labels: bool = True) -> None:
        self.transformer = transformer
        self.context = context
        self.reads_labels = reads_labels

    def preprocess(self, X: Any) -> Any:
        return preprocess_input(self.transformer, X)

    def fit_transform(self, X: Any, y: Ints, **row_data: Any) -> Any:
        self.transformer_ = clone(self.transformer, safe=False)
        if self.transformer_ is not None:
            X = _fit_transform(self.transformer_, X, y if self.reads_labels else None, row_data)
        self.scorer_ = None
        if self.transformer is None:
            # The user's columns are only indices, so a rare one discloses no term.
            self.scorer_ = LinearScorer(self.context, scales_columns=True, min_row_count=2)
        elif issparse(X) and X.shape[1] > MAX_DENSIFIED_COLUMNS:
            self.scorer_ = LinearScorer(self.context, scales_columns=True)
        return X if self.scorer_ is None else _fit_transform(self.scorer_, X, y, row_data)

    def transform(self, X: Any) -> Any:
        X = X if self.transformer_ is None else self.transformer_.transform(X)
        return X if self.scorer_ is None else self.scorer_.transform(X)

    def get_features(self) -> list[Feature]:
        features = [Feature(SPARSE_SOURCE, (SPARSE_SOURCE,))]
        if self.transformer_ is not None:
            features = list(self.transformer_.get_features())
        if self.scorer_ is None:
            return features
        sources = dict.fromkeys(source for feature in features for source in feature.sources)
        return self.scorer_.describe_scores("linear score", tuple(sources))


def _fit_transform(transformer: Any, X: Any, y: Ints | None, row_data: dict[str, Floats]) -> Any:
    """Return the transformed `X`, by ``fit_transform`` if defined, so that it can cross-fit."""
    method = getattr(transformer, "fit_transform", transformer.fit)
    parameters = inspect.signature(method).parameters
    output = method(X, y, **{name: row_data[name] for name in row_data.keys() & parameters})
    return output if hasattr(transformer, "fit_transform") else transformer.transform(X)

"""Run any sampler on a matrix with NaN and category codes, and trace each row to its source row.

A sampler needs only ``fit_resample``. It may also set these attributes:

``sample_indices_``, of shape (output rows,)
    The source of each output row. The default is the nearest input row of the same class.
``voter_indices_``, of shape (synthetic rows, voters)
    For the synthetic rows, which come last: input rows that vote on each category. The source
    row also votes, and wins ties. By default a synthetic row has its source's categories.
"""

__lazy_modules__ = ["sklearn.neighbors"]

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.neighbors import NearestNeighbors

from imbauto.arrays import Floats, Ints
from imbauto.data.alignment import check_row_alignment
from imbauto.errors import NotApplicableError
from imbauto.pipelines.embedding import Embedding
from imbauto.pipelines.encoding import Imputer
from imbauto.plugin.specs import Context, Requirements


@dataclass(frozen=True, eq=False)
class Sample:
    """Resampled rows in the table's units and codes, with the index of each one's source row."""

    X: Floats
    y: Ints
    sources: Ints


def resample(
    sampler: Any, X: Floats, y: Ints, context: Context, requirements: Requirements
) -> Sample:
    """Apply a clone of `sampler` to `X` and `y`, encoded as `requirements` specifies.

    Original rows are returned unchanged. A synthetic row has NaN where its source row does, so
    that missing values do not identify the original rows.

    Raises
    ------
    NotApplicableError
        If the sampler cannot apply, or leaves no row of some class.
    """
    check_row_alignment(X, y=y)
    sampler = clone(sampler, safe=False)
    levels = context.levels or (0,) * X.shape[1]
    if issparse(X):
        rows, labels = sampler.fit_resample(X, y)
        sample = Sample(rows, labels, sampler.sample_indices_)
    elif requirements.accepts_categories:
        sample = _resample_columns(sampler, X, y, levels, context.seed, requirements.accepts_nan)
    else:
        sample = _resample_embedding(sampler, X, y, Embedding.from_matrix(X, levels, context.seed))
    if np.count_nonzero(np.bincount(sample.y)) < np.count_nonzero(np.bincount(y)):
        raise NotApplicableError(
            f"The sampler {type(sampler).__name__} must keep at least 1 row of each class; "
            f"got class counts {np.bincount(sample.y, minlength=y.max() + 1).tolist()}."
        )
    return sample


def _resample_embedding(sampler: Any, X: Floats, y: Ints, embedding: Embedding) -> Sample:
    points, labels = map(np.asarray, sampler.fit_resample(embedding.points, y))
    sources = _get_declared_sources(sampler, y, labels)
    if sources is None:
        sources = _find_nearest_sources(embedding.points, y, points, labels)
    rows = X[sources]
    rows[:, embedding.numeric] += embedding.compute_offsets(points, sources)
    voters = getattr(sampler, "voter_indices_", ())
    if len(voters):
        voters = np.column_stack([sources[-len(voters) :], voters])
        for column in np.flatnonzero(~embedding.numeric):
            rows[-len(voters) :, column] = _compute_mode(X[voters, column])
    return Sample(rows, labels, sources)


def _resample_columns(
    sampler: Any, X: Floats, y: Ints, levels: tuple[int, ...], seed: int, accepts_nan: bool
) -> Sample:
    imputer = None if accepts_nan else Imputer(levels).fit(X)
    sampler_input = X if imputer is None else imputer.transform(X)
    rows, labels = map(np.asarray, sampler.fit_resample(sampler_input, y))
    sources = _get_declared_sources(sampler, y, labels)
    if sources is None:
        points = Embedding.from_matrix(np.vstack([sampler_input, rows]), levels, seed).points
        sources = _find_nearest_sources(points[: len(X)], y, points[len(X) :], labels)
    if imputer is not None:
        is_missing = np.where(np.array(levels) > 0, rows == imputer.fill_, np.isnan(X[sources]))
        rows = np.where(is_missing, np.nan, rows)
    return Sample(rows, labels, sources)


def _get_declared_sources(sampler: Any, y: Ints, labels: Ints) -> Ints | None:
    sources: Ints = np.asarray(getattr(sampler, "sample_indices_", ()), dtype=np.intp)
    return sources if np.array_equal(y[sources], labels) else None


def _find_nearest_sources(original_points: Floats, y: Ints, points: Floats, labels: Ints) -> Ints:
    sources = np.arange(len(points))
    # Oversamplers return the original rows first, so these need no neighbour search.
    prefix_length = min(len(original_points), len(points))
    is_unmoved = np.zeros(len(points), dtype=bool)
    is_unmoved[:prefix_length] = (original_points[:prefix_length] == points[:prefix_length]).all(
        axis=1
    )
    is_unmoved[:prefix_length] &= y[:prefix_length] == labels[:prefix_length]
    for label in np.unique(labels[~is_unmoved]):
        class_rows, is_query = np.flatnonzero(y == label), ~is_unmoved & (labels == label)
        index = NearestNeighbors(n_neighbors=1).fit(original_points[class_rows])
        sources[is_query] = class_rows[
            index.kneighbors(points[is_query], return_distance=False)[:, 0]
        ]
    return sources


def _compute_mode(votes: Floats) -> Floats:
    """Return each row's most frequent code, or the first on a tie. NaN counts as a code."""
    codes = np.nan_to_num(votes, nan=-1)
    vote_counts = np.sum([codes == codes[:, [voter]] for voter in range(codes.shape[1])], axis=0)
    return np.asarray(votes[np.arange(len(votes)), vote_counts.argmax(axis=1)])

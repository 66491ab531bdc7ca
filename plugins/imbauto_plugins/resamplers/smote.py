"""SMOTE and the variants that differ only in their choice of seed rows.

imbalanced-learn's implementations do not report the source row of a synthetic row, and only its
basic SMOTE supports categories.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors

from imbauto import NotApplicableError
from imbauto.arrays import Floats, Ints
from imbauto_plugins.resamplers.rates import count_added_rows

# Up to this count, computing every distance is faster than setting up scikit-learn's search.
MAX_DIRECT_DISTANCES = 100_000
SINGLE_ROW_MESSAGE = "Oversampling by interpolation requires at least 2 minority rows; got 1."


class SyntheticBatch(NamedTuple):
    """A request for one synthetic row per entry of `parents`, which indexes `members`."""

    members: Ints
    parents: Ints


class Smote(BaseEstimator):
    """Add rows interpolated between same-class neighbours (Chawla et al. 2002).

    `neighbours` is capped at the class size minus 1. A class of one row is not oversampled.
    The neighbours vote on a new row's categories, as in SMOTE-NC.
    """

    # The error message for when every seed weight is 0.
    no_seed_message = ""

    def __init__(self, rate: float = 1.0, neighbours: int = 5, random_state: int = 0) -> None:
        self.rate = rate
        self.neighbours = neighbours
        self.random_state = random_state

    def fit_resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        rng = np.random.default_rng(self.random_state)
        return self._synthesise_rows(X, y, np.arange(len(y)), self._plan_batches(X, y, rng), rng)

    def _plan_batches(
        self, X: Floats, y: Ints, rng: np.random.Generator
    ) -> Iterator[SyntheticBatch]:
        added_counts, has_seeds = count_added_rows(y, self.rate), False
        for label in np.flatnonzero((added_counts > 0) & (np.bincount(y) > 1)):
            class_rows = np.flatnonzero(y == label)
            weights = self._compute_seed_weights(X, y, class_rows)
            if weights.any():
                has_seeds = True
                yield SyntheticBatch(
                    class_rows, sample_systematically(weights, added_counts[label], rng)
                )
        if added_counts.any() and not has_seeds:
            is_single_row = np.bincount(y)[added_counts > 0].max() == 1
            raise NotApplicableError(SINGLE_ROW_MESSAGE if is_single_row else self.no_seed_message)

    def _compute_seed_weights(self, X: Floats, y: Ints, class_rows: Ints) -> Floats:
        """Return the relative number of synthetic rows to generate from each of `class_rows`."""
        return np.ones(len(class_rows))

    def _synthesise_rows(
        self,
        X: Floats,
        y: Ints,
        seed_rows: Ints,
        batches: Iterable[SyntheticBatch],
        rng: np.random.Generator,
    ) -> tuple[Floats, Ints]:
        """Return the `seed_rows` rows, followed by the synthetic rows of `batches`."""
        rows, sources = [X[seed_rows]], [seed_rows]
        voters: list[Ints] = [np.empty((0, self.neighbours), np.intp)]
        for class_rows, parent_indices in batches:
            if not len(parent_indices):
                continue
            query_rows, parent_indices = np.unique(parent_indices, return_inverse=True)
            neighbour_indices = class_rows[
                find_neighbours(X[class_rows], query_rows, self.neighbours)
            ][parent_indices]
            start_rows = class_rows[query_rows][parent_indices]
            end_rows = neighbour_indices[
                np.arange(len(neighbour_indices)),
                rng.integers(neighbour_indices.shape[1], size=len(neighbour_indices)),
            ]
            steps = rng.random((len(start_rows), 1))
            rows.append(X[start_rows] + steps * (X[end_rows] - X[start_rows]))
            # The nearer endpoint is the source, since it could leak across a validation split.
            sources.append(np.where(steps[:, 0] < 0.5, start_rows, end_rows))
            voters.append(
                neighbour_indices[:, np.arange(self.neighbours) % neighbour_indices.shape[1]]
            )
        self.sample_indices_, self.voter_indices_ = np.concatenate(sources), np.vstack(voters)
        return np.vstack(rows), y[self.sample_indices_]


class Adasyn(Smote):
    """Weight seed rows by their fraction of other-class neighbours (He et al. 2008)."""

    no_seed_message = "ADASYN requires a minority row with an other-class neighbour; got none."

    def _compute_seed_weights(self, X: Floats, y: Ints, class_rows: Ints) -> Floats:
        return _compute_other_class_fraction(X, y, class_rows, self.neighbours)


class BorderlineSmote(Smote):
    """Seed from the rows with at least half, but not all, of their neighbours in other classes.

    This is Borderline-SMOTE1 (Han et al. 2005), evaluated on twice `neighbours`.
    """

    no_seed_message = (
        "Borderline-SMOTE requires a minority row with at least half, but not all, of its "
        "neighbours in other classes; got none."
    )

    def _compute_seed_weights(self, X: Floats, y: Ints, class_rows: Ints) -> Floats:
        other_class_fractions = _compute_other_class_fraction(X, y, class_rows, 2 * self.neighbours)
        return ((other_class_fractions >= 0.5) & (other_class_fractions < 1)).astype(np.float64)


class SmoteBag(Smote):
    """The sampler for one member of SMOTEBagging (Wang and Yao 2009).

    The largest class is bootstrapped. Every other is oversampled to its size:
    `bootstrap_fraction` of the rows by sampling with replacement, and the rest by SMOTE.
    """

    def __init__(
        self, bootstrap_fraction: float = 0.5, neighbours: int = 5, random_state: int = 0
    ) -> None:
        self.bootstrap_fraction = bootstrap_fraction
        self.neighbours = neighbours
        self.random_state = random_state

    def fit_resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        rng, counts = np.random.default_rng(self.random_state), np.bincount(y)
        selected_indices, batches, majority_count = [], [], counts.max()
        for label in np.flatnonzero(counts):
            class_rows = np.flatnonzero(y == label)
            bootstrap_count = (
                majority_count
                if len(class_rows) == majority_count
                else round(self.bootstrap_fraction * majority_count)
            )
            selected_indices.append(rng.choice(class_rows, bootstrap_count))
            batches.append(
                SyntheticBatch(
                    class_rows,
                    sample_systematically(
                        np.ones(len(class_rows)), int(majority_count - bootstrap_count), rng
                    ),
                )
            )
        return self._synthesise_rows(X, y, np.concatenate(selected_indices), batches, rng)


def _compute_other_class_fraction(X: Floats, y: Ints, class_rows: Ints, neighbours: int) -> Floats:
    return np.asarray(
        (y[find_neighbours(X, class_rows, neighbours)] != y[class_rows, None]).mean(axis=1)
    )


def find_neighbours(X: Floats, query_rows: Ints, neighbour_count: int) -> Ints:
    """Return up to `neighbour_count` neighbours of each query row, or itself if `X` has 1 row."""
    if len(X) == 1:
        return np.zeros((len(query_rows), 1), dtype=np.intp)
    neighbour_count = min(neighbour_count + 1, len(X))
    if len(query_rows) * len(X) <= MAX_DIRECT_DISTANCES:
        distances = np.square(X).sum(axis=1) - 2 * X[query_rows] @ X.T
        neighbour_indices = np.argpartition(distances, neighbour_count - 1, axis=1)[
            :, :neighbour_count
        ]
    else:
        index = NearestNeighbors(n_neighbors=neighbour_count, algorithm="brute").fit(X)
        neighbour_indices = index.kneighbors(X[query_rows], return_distance=False)
    # A row with many duplicates may be absent from its list; a duplicate is then dropped.
    self_last_order = np.argsort(neighbour_indices == query_rows[:, None], axis=1, kind="stable")
    other_indices: Ints = np.take_along_axis(neighbour_indices, self_last_order, axis=1)[:, :-1]
    return other_indices


def sample_systematically(weights: Floats, sample_count: int, rng: np.random.Generator) -> Ints:
    """Return `sample_count` indices, with frequencies proportional to `weights` to within 1."""
    order = rng.permutation(np.flatnonzero(weights))
    cumulative_weights = np.cumsum(weights[order])
    sample_points = (np.arange(sample_count) + rng.random()) * (
        cumulative_weights[-1] / max(sample_count, 1)
    )
    return np.asarray(order[np.searchsorted(cumulative_weights[:-1], sample_points, side="right")])

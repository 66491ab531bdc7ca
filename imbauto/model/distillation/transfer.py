"""Transfer sets: real and synthetic rows, labelled with a teacher's probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.subsampling import rank_columns

# The real rows have half of this weight and the synthetic rows half, so penalties have one scale.
TOTAL_WEIGHT = 30_000
# Synthetic rows derive from this many real ones, each paired with one of its nearest neighbours.
POOL_SIZE, NEIGHBOUR_COUNT = 1200, 12
# The probability that a value comes from the neighbour, and that it comes from any row.
SWAP_PROBABILITY, NOISE_PROBABILITY = 0.4, 0.1
MAX_NOISY_FEATURES = 3
MIN_CONTINUOUS_VALUES = 10


@dataclass(frozen=True, eq=False)
class TransferSet:
    """A student's training rows, with the teacher's probabilities as soft labels.

    Attributes
    ----------
    X : ndarray of shape (rows, features)
    probabilities : ndarray of shape (classes, rows)
    weights : ndarray of shape (rows,)
    real_row_count : int
        The number of rows that are not synthetic, which sets the statistical noise.
    """

    X: Floats
    probabilities: Floats
    weights: Floats
    real_row_count: int

    @property
    def noise_gain(self) -> float:
        """The expected gain of one uninformative degree of freedom, in units of `weights`."""
        return TOTAL_WEIGHT / self.real_row_count

    @classmethod
    def from_predictions(cls, X: Floats, probabilities: Floats) -> Self:
        """Return an equally weighted set, from `probabilities` of shape (rows, classes)."""
        return cls(X, probabilities.T, np.full(len(X), TOTAL_WEIGHT / 2 / len(X)), len(X))

    @classmethod
    def combine(cls, original_rows: Self, synthetic_sets: Sequence[Self]) -> Self:
        parts = [original_rows, *synthetic_sets]
        return cls(
            np.concatenate([part.X for part in parts]),
            np.concatenate([part.probabilities for part in parts], axis=1),
            np.concatenate(
                [
                    original_rows.weights,
                    *(part.weights / len(synthetic_sets) for part in synthetic_sets),
                ]
            ),
            original_rows.real_row_count,
        )


def synthesize_rows(
    original_rows: TransferSet, is_categorical: Mask, row_count: int, rng: np.random.Generator
) -> Floats:
    """Generate `row_count` rows by MUNGE (Bucilua, Caruana and Niculescu-Mizil 2006).

    Seed rows are sampled by the teacher's predictive variance, weighted towards minority classes.
    """
    X, probabilities = original_rows.X, original_rows.probabilities
    class_weights = 1 / np.sqrt(probabilities.mean(axis=1) + 1e-9)
    importance = np.sqrt(class_weights @ (probabilities * (1 - probabilities))) + 1e-9
    importance += 0.1 * importance.mean()
    importance /= importance.sum()
    draws = rng.choice(len(X), POOL_SIZE, p=importance)
    pool_rows, seed_indices = np.unique(draws, return_inverse=True)
    pool_values, seed_indices = X[pool_rows], rng.choice(seed_indices, row_count)
    neighbours = _find_neighbours(pool_values)
    rows = pool_values[seed_indices]
    neighbour_rows = pool_values[
        neighbours[seed_indices, rng.integers(neighbours.shape[1], size=row_count)]
    ]

    uniform_samples = rng.random(rows.shape, np.float32)
    mixed_rows = np.where(uniform_samples < SWAP_PROBABILITY, neighbour_rows, rows)
    distinct_counts = (np.diff(np.sort(pool_values / 2, axis=0), axis=0) > 0).sum(axis=0)
    continuous_columns = np.flatnonzero(
        ~is_categorical & (distinct_counts >= MIN_CONTINUOUS_VALUES)
    )
    # Half of the rows lie on the segment to their neighbour, which fills gaps between real values.
    block, fractions = np.s_[: row_count // 2, continuous_columns], rng.random((row_count // 2, 1))
    interpolated_rows = fractions * rows[block] + (1 - fractions) * neighbour_rows[block]
    is_integer = ~(pool_values[:, continuous_columns] % 1 > 0).any(axis=0)
    interpolated_rows[:, is_integer] = interpolated_rows[:, is_integer].round()
    mixed_rows[block] = np.where(
        np.isfinite(interpolated_rows), interpolated_rows, mixed_rows[block]
    )
    noisy_rows, noisy_columns = np.nonzero(
        uniform_samples > 1 - min(NOISE_PROBABILITY, MAX_NOISY_FEATURES / X.shape[1])
    )
    mixed_rows[noisy_rows, noisy_columns] = X[rng.choice(draws, len(noisy_rows)), noisy_columns]
    return mixed_rows


def _find_neighbours(X: Floats) -> Ints:
    """Return the indices of each row's nearest rows, itself included, by the features' ranks."""
    ranks = rank_columns(X).astype(np.float32) - 0.5
    distances = (ranks**2).sum(axis=1) - 2 * ranks @ ranks.T
    neighbour_count = min(NEIGHBOUR_COUNT, len(X))
    return np.argpartition(distances, neighbour_count - 1, axis=1)[:, :neighbour_count]

"""Random over- and undersampling, without the input checks that would slow an ensemble."""

import numpy as np
from sklearn.base import BaseEstimator

from imbauto.arrays import Floats, Ints
from imbauto_plugins.resamplers.rates import count_added_rows, count_retained_rows


class RandomSampler(BaseEstimator):
    """A sampler that selects rows using only `y`."""

    def __init__(self, rate: float = 1.0, random_state: int = 0) -> None:
        self.rate = rate
        self.random_state = random_state

    def fit_resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        self.sample_indices_ = self._sample_indices(y, np.random.default_rng(self.random_state))
        return X[self.sample_indices_], y[self.sample_indices_]

    def _sample_indices(self, y: Ints, rng: np.random.Generator) -> Ints:
        raise NotImplementedError


class RandomOver(RandomSampler):
    """Duplicate rows of the smaller classes, sampled with replacement."""

    def _sample_indices(self, y: Ints, rng: np.random.Generator) -> Ints:
        duplicates = [
            rng.choice(np.flatnonzero(y == label), row_count)
            for label, row_count in enumerate(count_added_rows(y, self.rate))
        ]
        return np.concatenate([np.arange(len(y)), *duplicates])


class RandomUnder(RandomSampler):
    """Sample the larger classes without replacement, preserving the row order."""

    def _sample_indices(self, y: Ints, rng: np.random.Generator) -> Ints:
        selected_indices = [
            rng.choice(np.flatnonzero(y == label), row_count, replace=False)
            for label, row_count in enumerate(count_retained_rows(y, self.rate))
        ]
        return np.sort(np.concatenate(selected_indices))


class Bootstrap(RandomSampler):
    """Sample the fraction `rate` of each class with replacement, so every class is present."""

    def _sample_indices(self, y: Ints, rng: np.random.Generator) -> Ints:
        rows_by_class = [np.flatnonzero(y == label) for label in np.unique(y)]
        return np.concatenate(
            [
                rng.choice(class_rows, max(1, round(self.rate * len(class_rows))))
                for class_rows in rows_by_class
            ]
        )


class UnderBootstrap(RandomUnder):
    """Undersample, then append a bootstrap of the retained rows, so each occurs at least once."""

    def _sample_indices(self, y: Ints, rng: np.random.Generator) -> Ints:
        selected_indices = super()._sample_indices(y, rng)
        return np.concatenate(
            [
                selected_indices,
                selected_indices[Bootstrap()._sample_indices(y[selected_indices], rng)],
            ]
        )

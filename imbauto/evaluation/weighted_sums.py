"""Weighted sums over rows, for the original sample and for its bootstrap resamples.

Every metric is a function of a few such sums, so one sparse product scores all resamples.
"""

__lazy_modules__ = ["scipy"]

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from imbauto.arrays import Floats, Ints

MAX_BUCKET_COUNT = 2000


@dataclass(frozen=True, eq=False)
class WeightedSums:
    """An aggregator of row weights. Each method returns one row per resample.

    Attributes
    ----------
    buckets : ndarray of shape (rows,), optional
        Rows are resampled a bucket at a time.
    draws : ndarray of shape (buckets, resamples), optional
        Each bucket's weight in each resample.
    """

    weights: Floats
    buckets: Ints | None = None
    draws: Floats | None = None

    @classmethod
    def bootstrap(
        cls, weights: Floats, groups: Ints | None, resample_count: int, seed: int
    ) -> Self:
        """Return Bayesian bootstrap resamples (Rubin 1981) of `groups`, or else of rows."""
        unit_indices = (
            np.arange(len(weights)) if groups is None else np.unique(groups, return_inverse=True)[1]
        )
        rng = np.random.default_rng(seed)
        # Random buckets of independent units are independent too, and fewer.
        buckets = rng.permutation(unit_indices.max() + 1)[unit_indices] % MAX_BUCKET_COUNT
        return cls(weights, buckets, rng.standard_exponential((buckets.max() + 1, resample_count)))

    def sum_by_cell(self, cells: Ints, cell_count: int, values: Floats | None = None) -> Floats:
        """Return the weight (times `values`) in each cell, with shape (resamples, cells)."""
        weights = self.weights if values is None else self.weights * values
        if self.draws is None:
            return np.bincount(cells, weights, minlength=cell_count)[None].astype(np.float64)
        totals = sparse.csr_array((weights, (cells, self.buckets)), (cell_count, len(self.draws)))
        return np.asarray(totals @ self.draws).T

    def mean(self, values: Floats) -> Floats:
        cell_indices = np.zeros(len(values), dtype=np.intp)
        return (self.sum_by_cell(cell_indices, 1, values) / self.sum_by_cell(cell_indices, 1))[:, 0]

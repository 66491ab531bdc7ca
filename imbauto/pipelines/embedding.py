"""Embed rows in a Euclidean space for resampling, and map synthetic points back to rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.inference.columns import MAX_MAGNITUDE
from imbauto.pipelines.encoding import Imputer
from imbauto.pipelines.normalization import MagnitudeNormalizer

MAX_CATEGORY_DIMENSIONS = 16


@dataclass(frozen=True, eq=False)
class Embedding:
    """Rows as points: standardised numeric columns, then a block for each categorical column.

    Two different levels are one standard deviation apart, as in SMOTE-NC (Chawla et al. 2002).
    """

    points: Floats
    numeric: Mask
    scale: Floats

    @classmethod
    def from_matrix(cls, X: Floats, levels: tuple[int, ...], seed: int) -> Self:
        is_numeric = np.array(levels) == 0
        exponents = np.zeros(len(levels), dtype=np.intp)
        if normalizer := MagnitudeNormalizer.fit(X, levels):
            X = normalizer.transform(X)
            exponents[normalizer.columns] = normalizer.exponents
        imputed_matrix = Imputer(levels).fit(X).transform(X)
        numeric_values = imputed_matrix[:, is_numeric].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        means, deviations = numeric_values.mean(axis=0), numeric_values.std(axis=0)
        scale = np.where(deviations > 1e-12 * np.abs(means), deviations, 1.0)
        rng = np.random.default_rng(seed)
        blocks = [_embed_levels(codes, rng) for codes in imputed_matrix[:, ~is_numeric].T]
        points = np.hstack([(numeric_values - means) / scale, *blocks])
        return cls(points, is_numeric, np.ldexp(scale, exponents[is_numeric]))

    def compute_offsets(self, points: Floats, sources: Ints) -> Floats:
        """Return each point's numeric offset from its row in `sources`, in the table's units."""
        columns = slice(len(self.scale))
        return np.asarray((points[:, columns] - self.points[sources, columns]) * self.scale)


def _embed_levels(codes: Floats, rng: np.random.Generator) -> Floats:
    """Map each level to a hypercube vertex: one-hot for few levels, otherwise random."""
    distinct_codes, level_indices = np.unique(codes, return_inverse=True)
    if len(distinct_codes) == 2:
        return level_indices[:, None].astype(np.float64)
    if len(distinct_codes) <= MAX_CATEGORY_DIMENSIONS:
        vertices = np.eye(len(distinct_codes)) / np.sqrt(2)
    else:
        shape = len(distinct_codes), MAX_CATEGORY_DIMENSIONS
        vertices = rng.integers(2, size=shape) * np.sqrt(2 / MAX_CATEGORY_DIMENSIONS)
    return np.asarray(vertices[level_indices])

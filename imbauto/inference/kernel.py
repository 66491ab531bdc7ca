"""The stage that evaluates a Gaussian kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imbauto.arrays import Floats
from imbauto.inference.affine import Affine
from imbauto.inference.columns import soft_clip
from imbauto.records import CachingRecord


@dataclass(frozen=True, eq=False)
class GaussianKernel(CachingRecord):
    """A stage that evaluates the Gaussian kernel between soft-clipped rows and `landmarks`."""

    landmarks: Floats
    gamma: float

    def transform(self, X: Floats) -> Floats:
        return self.evaluate(soft_clip(X))

    def evaluate(self, X: Floats) -> Floats:
        """Return the kernel for rows that are already soft-clipped."""
        columns = np.empty((X.shape[1] + 1, len(X)), self.landmarks.dtype)
        columns[:-1], columns[-1] = X.T, np.square(X).sum(axis=1)
        exponents = self._exponent.transform(columns.T)
        return np.asarray(np.exp(exponents, out=exponents))

    @cached_property
    def _exponent(self) -> Affine:
        """The map from (x, |x|^2) to -gamma * (|x|^2 - 2 x.landmark + |landmark|^2)."""
        weights = np.hstack([-2 * self.landmarks, np.ones_like(self.landmarks[:, :1])])
        return Affine(-self.gamma * weights, -self.gamma * np.square(self.landmarks).sum(axis=1))

"""Kernel matrices for libsvm, precomputed with BLAS for speed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from imbauto.arrays import Floats
from imbauto_plugins.base import suppress_solver_checks

# The kernel matrix of this many rows takes 340 MB. Above it, libsvm computes entries on demand.
MAX_PRECOMPUTED_ROWS = 6500
# A solver usually needs about one step per row. Badly scaled kernels would run for hours.
STEPS_PER_ROW = 20
BLOCK_CELLS = 2**17


@dataclass(frozen=True)
class Kernel:
    """A libsvm kernel: "linear", "poly", "rbf" or "sigmoid"."""

    name: str
    gamma: float
    degree: int = 3

    @classmethod
    def from_data(cls, name: str, X: Floats, gamma: float, degree: int = 3) -> Self:
        """Return the kernel `name`, with `gamma` divided by the total variance of `X`."""
        return cls(name, gamma / (float(X.var(axis=0).sum()) or 1.0), degree)

    @property
    def offset(self) -> float:
        # Without it, a polynomial kernel would have no terms of lower degree.
        return float(self.name == "poly")

    def iterate_blocks(self, X: Floats, reference_rows: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yield the kernel matrix of `X` and `reference_rows`, in cache-sized row blocks."""
        left_factor, right_factor = self._compute_factors(X, reference_rows)
        block_size = max(16, BLOCK_CELLS // max(len(reference_rows), 1))
        for start in range(0, len(X), block_size):
            block = left_factor[start : start + block_size] @ right_factor
            if self.name == "poly":
                base = block.copy()
                for _ in range(self.degree - 1):
                    block *= base
            elif self.name != "linear":
                # libsvm keeps its kernel in single precision too.
                kernel_function = np.exp if self.name == "rbf" else np.tanh
                block = kernel_function(block.clip(-60, 60, out=block).astype(np.float32))
            yield slice(start, start + block_size), block

    def _compute_factors(self, X: Floats, reference_rows: Floats) -> tuple[Floats, Floats]:
        """Return two matrices whose product is the argument of the kernel's function."""
        ones, reference_ones = np.ones(len(X)), np.ones(len(reference_rows))
        if self.name == "linear":
            return X, reference_rows.T
        if self.name == "rbf":
            left_factor = np.column_stack([2 * X, -np.square(X).sum(axis=1), -ones])
            right_factor = np.vstack(
                [reference_rows.T, reference_ones, np.square(reference_rows).sum(axis=1)]
            )
            return self.gamma * left_factor, right_factor
        left_factor = np.column_stack([self.gamma * X, self.offset * ones])
        return left_factor, np.vstack([reference_rows.T, reference_ones])

    def compute_weighted_sums(
        self, X: Floats, reference_rows: Floats, coefficients: Floats
    ) -> Floats:
        """Return the kernel between `X` and `reference_rows`, times `coefficients`."""
        sums = np.empty((len(X), *coefficients.shape[1:]))
        for rows, block in self.iterate_blocks(X, reference_rows):
            sums[rows] = block @ coefficients
        return sums

    def fit_svm(self, svm: Any, X: Floats, y: Any, weights: Floats | None) -> Any:
        """Fit one of scikit-learn's libsvm estimators with this kernel, and return it."""
        # The seed does not affect the fit, but None would advance NumPy's global generator.
        svm.random_state = 0
        svm.max_iter = 1000 + STEPS_PER_ROW * len(X)
        rows = X
        if len(X) <= MAX_PRECOMPUTED_ROWS:
            svm.kernel, rows = "precomputed", np.empty((len(X), len(X)))
            for row_slice, block in self.iterate_blocks(X, X):
                rows[row_slice] = block
        else:
            svm.set_params(
                kernel=self.name, gamma=self.gamma, degree=self.degree, coef0=self.offset
            )
        with suppress_solver_checks():
            return svm.fit(rows, y, sample_weight=weights)

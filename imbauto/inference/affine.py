"""An affine stage whose output for a row does not depend on the batch.

BLAS sums in an order that depends on a row's position, which in single precision changes a
probability by up to 1e-6. This kernel has one order for every row, at about BLAS's speed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imbauto.arrays import Floats
from imbauto.jit import compile_fma_kernel
from imbauto.records import CachingRecord

# A tile of weights, and its inputs, fit in 16 vector registers.
TILE_OUTPUTS, TILE_INPUTS = 4, 3
BLOCK_ROWS, VECTOR_ROWS = 256, 32


@dataclass(frozen=True, eq=False)
class Affine(CachingRecord):
    """A stage that computes ``X @ weights.T + bias`` in the precision of `weights`.

    Attributes
    ----------
    min_input : float
        Inputs are first clipped to this minimum, so 0 applies a ReLU to the previous layer.
    """

    weights: Floats
    bias: Floats
    min_input: float = -np.inf

    def transform(self, X: Floats) -> Floats:
        if self.weights.dtype == np.float64:
            inputs = X.T if self.min_input == -np.inf else np.maximum(X.T, self.min_input)
            return np.asarray(self.weights @ inputs + self.bias[:, None]).T
        weights, bias = self._padded_parameters
        output = np.empty((len(weights), len(X)), np.float32)
        block = np.zeros(weights.shape[1] * BLOCK_ROWS, np.float32)
        sums = np.empty(TILE_OUTPUTS * BLOCK_ROWS, np.float32)
        columns = np.require(X.T, np.float32, ["C", "W"])
        _multiply_tiles(weights, bias, columns, np.float32(self.min_input), block, sums, output)
        return output[: len(self.bias)].T

    @cached_property
    def _padded_parameters(self) -> tuple[Floats, Floats]:
        output_count, input_count = self.weights.shape
        padding = (0, -output_count % TILE_OUTPUTS), (0, -input_count % TILE_INPUTS)
        weights = np.ascontiguousarray(np.pad(self.weights, padding))
        return weights, np.pad(self.bias, padding[0]).astype(np.float32)


@compile_fma_kernel
def _multiply_tiles(
    weights: Floats,
    bias: Floats,
    columns: Floats,
    min_input: float,
    block: Floats,
    sums: Floats,
    output: Floats,
) -> None:
    """Write the affine map of `columns` to `output`. `block` and `sums` are flat buffers."""
    # The buffers are flat because constant strides need fewer aliasing checks.
    for start in range(0, columns.shape[1], BLOCK_ROWS):
        row_count = min(BLOCK_ROWS, columns.shape[1] - start)
        for k in range(len(columns)):
            for i in range(row_count):
                value = columns[k, np.uint64(start + i)]
                block[np.uint64(k * BLOCK_ROWS + i)] = min_input if value < min_input else value
        for j in range(0, len(weights), TILE_OUTPUTS):
            for offset in range(TILE_OUTPUTS):
                initial_value = bias[j + offset]
                for i in range(BLOCK_ROWS):
                    sums[offset * BLOCK_ROWS + i] = initial_value
            for k in range(0, weights.shape[1], TILE_INPUTS):
                a0, a1, a2 = weights[j, k], weights[j, k + 1], weights[j, k + 2]
                b0, b1, b2 = weights[j + 1, k], weights[j + 1, k + 1], weights[j + 1, k + 2]
                c0, c1, c2 = weights[j + 2, k], weights[j + 2, k + 1], weights[j + 2, k + 2]
                d0, d1, d2 = weights[j + 3, k], weights[j + 3, k + 1], weights[j + 3, k + 2]
                # Rounding up leaves no scalar remainder, which could round differently.
                for i in range(min(BLOCK_ROWS, row_count + -row_count % VECTOR_ROWS)):
                    index = k * BLOCK_ROWS + i
                    x0 = block[np.uint64(index)]
                    x1 = block[np.uint64(index + BLOCK_ROWS)]
                    x2 = block[np.uint64(index + 2 * BLOCK_ROWS)]
                    row_0, row_1, row_2, row_3 = (
                        i,
                        i + BLOCK_ROWS,
                        i + 2 * BLOCK_ROWS,
                        i + 3 * BLOCK_ROWS,
                    )
                    sums[row_0] = sums[row_0] + a0 * x0 + a1 * x1 + a2 * x2
                    sums[row_1] = sums[row_1] + b0 * x0 + b1 * x1 + b2 * x2
                    sums[row_2] = sums[row_2] + c0 * x0 + c1 * x1 + c2 * x2
                    sums[row_3] = sums[row_3] + d0 * x0 + d1 * x1 + d2 * x2
            for offset in range(TILE_OUTPUTS):
                for i in range(row_count):
                    output[j + offset, np.uint64(start + i)] = sums[offset * BLOCK_ROWS + i]

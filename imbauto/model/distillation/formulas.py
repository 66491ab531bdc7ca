"""A compact model's extra features: ratios, differences, products and sums of two features."""

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.inference.generated import evaluate_formulas
from imbauto.jit import compile_kernel

# Other non-zero operands count as missing, since PostgreSQL raises on overflow and underflow.
MIN_OPERAND, MAX_OPERAND = 1e-100, 1e100
NO_FORMULAS: Ints = np.zeros((0, 3), np.intp)


def append_formulas(X: Floats, formulas: Ints) -> Floats:
    """Return `X` with a column for each of `formulas`. A division by 0 gives a missing value."""
    if not len(formulas):
        return X
    columns = np.empty((X.shape[1] + len(formulas), len(X)))
    columns[: X.shape[1]] = X.T
    operands = _read_operands(columns, formulas[:, 1:].ravel())
    operand_formulas = formulas.copy()
    operand_formulas[:, 1:].flat = range(len(operands))
    values = evaluate_formulas(operand_formulas, operands)
    values[np.isinf(values)] = np.nan
    columns[X.shape[1] :] = values
    return columns.T


@compile_kernel
def _read_operands(columns: Floats, indices: Ints) -> Floats:
    operands = np.empty((len(indices), columns.shape[1]))
    for operand_index, index in enumerate(indices):
        for i in range(columns.shape[1]):
            value = columns[index, i]
            is_valid = (value == 0) | ((abs(value) >= MIN_OPERAND) & (abs(value) <= MAX_OPERAND))
            operands[operand_index, i] = value if is_valid else np.nan
    return operands

"""Linear SVMs for a sparse matrix: the cross-fitting folds and the final model in one pass.

The solver is dual coordinate descent on the squared hinge loss (Hsieh et al. 2008). A column's
weights in all `MODEL_COUNT` models share a cache line, so the models share the cost of reading
the matrix and of its random memory accesses.
"""

from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.jit import compile_fastmath_kernel

MODEL_COUNT = 8
EPOCH_COUNT = 4
# The squared value of the constant column that provides the intercept.
INTERCEPT_SCALE = 0.3
# Smooths each column's log-count ratio, with the weight of this many minority rows.
PRIOR_ROWS = 0.5
# The part of a column's prior variance that is proportional to its squared log-count ratio.
SUPERVISED_FRACTION = 0.5


def fit_linear_svms(
    X: Any, is_positive: Mask, costs: Floats, *, uses_count_ratios: bool, seed: int
) -> tuple[Floats, Floats]:
    """Return weights of shape (columns, `MODEL_COUNT`) and an intercept for each model.

    Parameters
    ----------
    X : csr_array of float32
    costs : ndarray of shape (rows, `MODEL_COUNT`)
        The weight of each row's loss in each model. A model never reads the label of a row whose
        cost is 0.
    uses_count_ratios : bool
        Regularise a column less if it is non-zero mostly in one class (Wang and Manning 2012).
    """
    indptr, indices = X.indptr.astype(np.int64), X.indices.astype(np.int32, copy=False)
    variances = np.ones((X.shape[1], MODEL_COUNT), np.float32)
    if uses_count_ratios and X.nnz:
        variances = _compute_variances(indptr, indices, X, is_positive, costs > 0)
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(costs)) for _ in range(EPOCH_COUNT)])
    signs = np.where(is_positive, 1, -1).astype(np.float32)
    return _run_coordinate_descent(
        indptr, indices, X.data, signs, costs.astype(np.float32), variances, order
    )


def _compute_variances(
    indptr: Ints, indices: Ints, X: Any, is_positive: Mask, is_train: Mask
) -> Floats:
    """Return each column's prior variance in each model. The rows keep their mean norm."""
    counts = np.zeros((2, X.shape[1], MODEL_COUNT), np.float32)
    squares = np.zeros(X.shape[1], np.float32)
    labels, train_weights = is_positive.astype(np.int64), is_train.astype(np.float32)
    _count_non_zeros(indptr, indices, X.data, labels, train_weights, counts, squares)
    totals = np.stack([1 - labels, labels]).astype(np.float32) @ train_weights + 1
    rates = counts / totals[:, None] + PRIOR_ROWS / totals.min(axis=0)
    variances = np.log(rates[1] / rates[0]) ** 2 + 1e-6
    variances *= SUPERVISED_FRACTION * squares.sum() / (squares @ variances)
    return np.asarray(variances + (1 - SUPERVISED_FRACTION), np.float32)


@compile_fastmath_kernel
def _count_non_zeros(
    indptr: Ints,
    indices: Ints,
    values: Floats,
    labels: Ints,
    train_weights: Floats,
    counts: Floats,
    squares: Floats,
) -> None:
    for row in range(len(labels)):
        class_counts, row_weights = counts[labels[row]], train_weights[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = np.uint32(indices[entry])
            squares[column] += values[entry] * values[entry]
            for model_index in range(MODEL_COUNT):
                class_counts[column, model_index] += row_weights[model_index]


@compile_fastmath_kernel
def _run_coordinate_descent(
    indptr: Ints,
    indices: Ints,
    values: Floats,
    signs: Floats,
    costs: Floats,
    variances: Floats,
    order: Ints,
) -> tuple[Floats, Floats]:
    weights = np.zeros(variances.shape, np.float32)
    duals, norms = np.zeros(costs.shape, np.float32), np.zeros(costs.shape, np.float32)
    intercepts = np.zeros(MODEL_COUNT, np.float32)
    sums, steps = np.zeros(MODEL_COUNT, np.float32), np.zeros(MODEL_COUNT, np.float32)
    for row in range(len(signs)):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column, square = np.uint32(indices[entry]), values[entry] * values[entry]
            for model_index in range(MODEL_COUNT):
                norms[row, model_index] += square * variances[column, model_index]
    for row in order:
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for model_index in range(MODEL_COUNT):
            sums[model_index], steps[model_index] = intercepts[model_index], 0
        for entry in range(start, stop):
            column, value = np.uint32(indices[entry]), values[entry]
            for model_index in range(MODEL_COUNT):
                sums[model_index] += value * weights[column, model_index]
        has_changed = False
        for model_index in range(MODEL_COUNT):
            if costs[row, model_index] > 0:
                ridge, dual = 0.5 / costs[row, model_index], duals[row, model_index]
                gradient = signs[row] * sums[model_index] - 1 + ridge * dual
                step = max(-dual, -gradient / (norms[row, model_index] + INTERCEPT_SCALE + ridge))
                duals[row, model_index] += step
                steps[model_index] = step * signs[row]
                intercepts[model_index] += steps[model_index] * INTERCEPT_SCALE
                has_changed |= step != 0
        if has_changed:
            for entry in range(start, stop):
                column, value = np.uint32(indices[entry]), values[entry]
                for model_index in range(MODEL_COUNT):
                    weights[column, model_index] += (
                        value * steps[model_index] * variances[column, model_index]
                    )
    return weights, intercepts

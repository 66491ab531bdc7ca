"""Rank new columns by their split gain over a baseline model, as in OpenFE (Zhang et al. 2023).

The `generated` method and compact models both select their formulas here.
"""

from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.inference.generated import OPERATIONS, evaluate_formulas
from imbauto.jit import compile_fastmath_kernel

CUT_COUNT = 12
MAX_OPERANDS = 64
# The operations after the first two seldom help, so only the leading columns try them.
MAX_FACTORS = 16
BATCH_SIZE = 128
SHORTLIST_SIZE = 400
# A formula whose rank correlation with a better one exceeds this is redundant.
MAX_RANK_CORRELATION = 0.9


@dataclass(frozen=True, eq=False)
class FeatureScreen:
    """A sample biased to minority rows, with a baseline model's gradients and Hessians on it.

    Attributes
    ----------
    rows : ndarray of shape (sample,)
        In random order, with minority and majority rows interleaved at the start.
    gradients, hessians : ndarray of shape (outputs, sample)
        C-contiguous, in single precision.
    importances : ndarray of shape (columns,)
    """

    rows: Ints
    gradients: Floats
    hessians: Floats
    importances: Ints

    def compute_gains(self, columns: Floats) -> Floats:
        """Return the gain of the best additional split on each of `columns`, on a chi² scale."""
        finite_columns = np.nan_to_num(columns.astype(np.float32, "C"), posinf=1e38, neginf=-1e38)
        noise_variance = np.square(self.gradients).sum() / self.hessians.sum().clip(1e-9)
        return np.asarray(
            _compute_split_gains(finite_columns, self.gradients, self.hessians)
            / max(noise_variance, 1e-9)
        )


def select_formulas(
    X: Floats, numeric_features: Ints, screen: FeatureScreen, max_count: int
) -> tuple[Ints, Floats]:
    """Return up to `max_count` mutually uncorrelated formulas, best first, and their gains."""
    columns = np.ascontiguousarray(X[screen.rows].T)
    is_varying = [len(np.unique(columns[j, :200])) > 2 for j in numeric_features]
    varying_columns = numeric_features[is_varying]
    operands = varying_columns[
        np.argsort(-screen.importances[varying_columns], kind="stable")[:MAX_OPERANDS]
    ]
    left_indices, right_indices = np.triu_indices(len(operands), 1)
    formulas = np.concatenate(
        [
            np.column_stack(
                [
                    np.full(len(left_indices), operation_index),
                    operands[left_indices],
                    operands[right_indices],
                ]
            )[right_indices < (MAX_OPERANDS if operation_index < 2 else MAX_FACTORS)]
            for operation_index in range(len(OPERATIONS))
        ]
    )
    if not len(formulas):
        return formulas, np.zeros(0)
    batches = np.array_split(formulas, 1 + len(formulas) // BATCH_SIZE)
    gains = np.concatenate(
        [screen.compute_gains(evaluate_formulas(batch, columns)) for batch in batches]
    )
    best_indices = np.argsort(-gains, kind="stable")[:SHORTLIST_SIZE]
    selected_indices = best_indices[
        _select_uncorrelated(evaluate_formulas(formulas[best_indices], columns[:, :400]), max_count)
    ]
    return formulas[selected_indices], gains[selected_indices]


def _select_uncorrelated(values: Floats, max_count: int) -> list[int]:
    ranks = values.argsort(axis=1).argsort(axis=1).astype(np.float32)
    is_correlated = (
        np.abs(np.atleast_2d(np.corrcoef(ranks, dtype=np.float32))) > MAX_RANK_CORRELATION
    )
    selected_indices: list[int] = []
    for index in range(len(values)):
        if len(selected_indices) < max_count and not is_correlated[index, selected_indices].any():
            selected_indices.append(index)
    return selected_indices


@compile_fastmath_kernel
def _compute_split_gains(columns: Floats, gradients: Floats, hessians: Floats) -> Floats:
    """Return each column's best split gain, with its first `CUT_COUNT` values as thresholds."""
    gains, row_count = np.zeros(len(columns)), columns.shape[1]
    for k in range(len(gradients)):
        gradient = hessian = np.float32(0)
        for i in range(row_count):
            gradient, hessian = gradient + gradients[k, i], hessian + hessians[k, i]
        for j in range(len(columns)):
            for index in range(min(CUT_COUNT, row_count)):
                cut, left_gradient, left_hessian = columns[j, index], np.float32(0), np.float32(0)
                for i in range(row_count):
                    goes_left = np.float32(columns[j, i] <= cut)
                    left_gradient, left_hessian = (
                        left_gradient + goes_left * gradients[k, i],
                        left_hessian + goes_left * hessians[k, i],
                    )
                right_gradient, right_hessian = gradient - left_gradient, hessian - left_hessian
                gain = left_gradient * left_gradient / (
                    left_hessian + 1
                ) + right_gradient * right_gradient / (right_hessian + 1)
                gains[j] = max(gains[j], gain - gradient * gradient / (hessian + 1))
    return gains

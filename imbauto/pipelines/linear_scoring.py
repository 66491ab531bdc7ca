"""Reduce a wide matrix to the cross-fitted scores of a linear model."""

__lazy_modules__ = ["scipy.sparse"]

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_fastmath_kernel
from imbauto.pipelines.linear_svm import MODEL_COUNT, fit_linear_svms
from imbauto.plugin.specs import Context, Feature

# A rarer term may be a name or an account number.
MIN_TERM_ROWS = 5
MAX_SCORED_CLASSES = 100
COST = 0.3
# At 1, every class has the same total cost.
CLASS_WEIGHT_POWER = 0.5


class LinearScorer(BaseEstimator):
    """Score the positive class of a binary table, or each class of a multiclass one.

    Time and memory are proportional to the number of non-zeros. `fit_transform` scores each row
    with a model that was not fitted on it or on its group.

    Parameters
    ----------
    is_sparse : bool
        If true, the values are treated as term counts, and get TF-IDF weights. If false, the
        columns should be centred.
    scales_columns : bool
        Divide each sparse column by the mean magnitude of its non-zeros, so that its unit has no
        effect.
    min_row_count : int
        A column with fewer non-zeros is dropped.
    """

    def __init__(
        self,
        context: Context,
        is_sparse: bool = True,
        scales_columns: bool = False,
        min_row_count: int = MIN_TERM_ROWS,
    ) -> None:
        self.context = context
        self.is_sparse = is_sparse
        self.scales_columns = scales_columns
        self.min_row_count = min_row_count

    def fit(self, X: Any, y: Ints) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(
        self, X: Any, y: Ints, sample_weight: Floats | None = None, groups: Ints | None = None
    ) -> Floats:
        X, y = csr_array(X, dtype=np.float32), np.asarray(y)
        row_counts = np.zeros(X.shape[1], np.int32)
        _count_rows(X.indices, row_counts)
        self.columns_ = np.flatnonzero(row_counts >= self.min_row_count).astype(np.int32)
        self.idf_ = (1 + np.log(len(y) / row_counts[self.columns_])).astype(np.float32)
        self.scales_ = np.ones(len(self.columns_), np.float32)
        if self.scales_columns:
            totals = abs(X[:, self.columns_]).sum(axis=0)
            np.divide(totals, row_counts[self.columns_], self.scales_, where=totals > 0)
        X = self._weight_columns(X)
        # COST is tuned for rows with a mean squared norm of 1.
        rms_norm = np.linalg.norm(X.data) / len(y) ** 0.5 or 1.0
        X.data /= rms_norm
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        # The last model is in no fold, so it is fitted on all rows.
        folds = _assign_folds(y, groups, MODEL_COUNT - 1, self.context.seed)
        is_train = folds[:, None] != np.arange(MODEL_COUNT)
        labels = self._get_scored_classes()
        scores = np.empty((len(y), len(labels)))
        self.coef_ = np.empty((X.shape[1], len(labels)), np.float32)
        self.intercept_ = np.empty(len(labels))
        for output, label in enumerate(labels):
            costs = _compute_costs(y == label, weights)[:, None] * is_train
            coefficients, intercepts = fit_linear_svms(
                X, y == label, costs, uses_count_ratios=self.is_sparse, seed=self.context.seed
            )
            scores[:, output] = (X @ coefficients + intercepts)[np.arange(len(y)), folds]
            self.coef_[:, output], self.intercept_[output] = coefficients[:, -1], intercepts[-1]
        self.coef_ /= rms_norm
        return scores

    def transform(self, X: Any) -> Floats:
        X = self._weight_columns(csr_array(X, dtype=np.float32))
        return np.asarray(X @ self.coef_ + self.intercept_)

    def compute_contributions(self, X: Any) -> Floats:
        """Return each row's additive contribution to the positive class's score.

        Each row of `X` is a fragment of a text whose norm is unknown, so the scale is arbitrary.
        """
        output = self._get_scored_classes().index(self.context.positive)
        return np.asarray(X[:, self.columns_].sign() @ (self.idf_ * self.coef_[:, output]))

    def describe_scores(self, name: str, sources: tuple[str, ...]) -> list[Feature]:
        """Return a `Feature` for each output column, such as ``"title (text score)"``."""
        labels = self._get_scored_classes()
        suffixes = [f" of class {label}" for label in labels] if len(labels) > 1 else [""]
        return [Feature(f"{', '.join(sources)} ({name}{suffix})", sources) for suffix in suffixes]

    def _get_scored_classes(self) -> list[int]:
        counts, positive = self.context.class_counts, self.context.positive
        if len(counts) <= 2:
            return [positive]
        largest_classes = np.argsort(-np.array(counts), kind="stable")[:MAX_SCORED_CLASSES]
        return sorted({positive, *largest_classes.tolist()})

    def _weight_columns(self, X: Any) -> Any:
        if not self.is_sparse:
            return X[:, self.columns_]
        # Zero marks a dropped column, so that the memory of a wide matrix's lookup stays unmapped.
        lookup = np.zeros(X.shape[1], np.int32)
        lookup[self.columns_] = np.arange(1, len(self.columns_) + 1)
        arrays = _apply_tf_idf(X.indptr, X.indices, X.data, lookup, self.scales_, self.idf_)
        return csr_array(arrays, shape=(X.shape[0], len(self.columns_)))


def _compute_costs(is_positive: Any, weights: Floats) -> Floats:
    labels, weights = is_positive.astype(np.intp), weights / weights.mean()
    class_sizes = np.bincount(labels, weights, 2).clip(min=1)
    return np.asarray(
        COST * weights * (len(labels) / 2 / class_sizes[labels]) ** CLASS_WEIGHT_POWER
    )


def _assign_folds(y: Ints, groups: Ints | None, fold_count: int, seed: int) -> Ints:
    """Assign whole groups to folds in turn, stratified by each group's rarest class."""
    unit_indices = (
        np.arange(len(y)) if groups is None else np.unique_inverse(groups).inverse_indices
    )
    strata = np.full(unit_indices.max() + 1, len(y))
    np.minimum.at(strata, unit_indices, np.bincount(y)[y])
    order = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
    return np.asarray(order.argsort()[unit_indices] % fold_count)


@compile_fastmath_kernel
def _count_rows(indices: Ints, row_counts: Ints) -> None:
    # Unlike np.bincount, this makes no int64 copy of `indices`.
    for column in indices:
        row_counts[column] += 1


@compile_fastmath_kernel
def _apply_tf_idf(
    indptr: Ints, indices: Ints, counts: Floats, lookup: Ints, scales: Floats, idf: Floats
) -> tuple[Floats, Ints, Ints]:
    """Return the CSR arrays of the retained columns, with sublinear counts.

    A row is divided by the square root of its norm. Dividing by the norm would give a row with few
    retained columns too extreme a score.
    """
    values, columns = np.empty(len(counts), np.float32), np.empty(len(counts), np.int32)
    row_starts = np.zeros(len(indptr), np.int32)
    entry_count = 0
    for row in range(len(indptr) - 1):
        squared_norm = 1e-30
        for entry in range(indptr[row], indptr[row + 1]):
            column = lookup[indices[entry]] - 1
            if column >= 0:
                term_count = counts[entry] / scales[column]
                if abs(term_count) > 1:
                    term_count = np.copysign(np.float32(1) + np.log(abs(term_count)), term_count)
                columns[entry_count], values[entry_count] = column, term_count * idf[column]
                squared_norm += values[entry_count] * values[entry_count]
                entry_count += 1
        scale = squared_norm**-0.25
        for entry in range(row_starts[row], entry_count):
            values[entry] *= scale
        row_starts[row + 1] = entry_count
    return values[:entry_count], columns[:entry_count], row_starts

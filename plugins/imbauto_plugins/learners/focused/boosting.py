"""The focused-trees classifier: binning, boosting and conversion to a `TreeSum`."""

from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.inference.predictor import Stages, run_stages
from imbauto.trees import TreeSum
from imbauto_plugins.base import Classifier, Rows
from imbauto_plugins.learners.focused import DEFAULTS
from imbauto_plugins.learners.focused.binning import FeatureBins
from imbauto_plugins.learners.focused.growing import (
    BITS,
    CUT,
    FEATURE,
    SOURCE,
    SPLIT_WIDTH,
    TreeBuffers,
    grow_tree,
)
from imbauto_plugins.learners.focused.steps import sample_rows, update_odds

# Bounds on the expected sample size of a tree, for any `focus`.
MIN_SAMPLED_ROWS, MAX_SAMPLED_ROWS = 500.0, 20_000.0
ROWS_PER_BIN, MIN_BINS = 12, 32
# The Hessian added to each level, which shrinks its mean gradient towards 0.
LEVEL_PRIOR = 2.0
SMALL_CLASS_POWER = 0.4


class FocusedTrees(Classifier):
    """Gradient boosting in which each tree samples rows in proportion to their errors.

    This is minimal variance sampling (Ibragimov and Gusev 2019) without its Hessian term.
    On imbalanced data most majority rows have small errors, so a tree skips nearly all of them.
    The hyperparameters are named as in LightGBM. The table may have missing values, but no
    infinities.

    Parameters
    ----------
    levels : tuple of int
        Above 0 for each categorical column.
    min_child_samples : int
        A leaf's minimum Hessian sum, as a multiple of the mean Hessian of a row.
    cuts : float
        The mean number of thresholds evaluated per column and leaf. Fewer give smoother models.
    focus : float
        A row's probability of being drawn is this times its error, up to `subsample`.
    """

    def __init__(
        self,
        levels: tuple[int, ...],
        n_estimators: int = DEFAULTS["n_estimators"],
        learning_rate: float = DEFAULTS["learning_rate"],
        num_leaves: int = DEFAULTS["num_leaves"],
        min_child_samples: int = DEFAULTS["min_child_samples"],
        colsample_bytree: float = DEFAULTS["colsample_bytree"],
        subsample: float = DEFAULTS["subsample"],
        reg_lambda: float = DEFAULTS["reg_lambda"],
        max_bin: int = DEFAULTS["max_bin"],
        cuts: float = DEFAULTS["cuts"],
        focus: float = DEFAULTS["focus"],
        random_state: int = 0,
    ) -> None:
        self.levels = levels
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.min_child_samples = min_child_samples
        self.colsample_bytree = colsample_bytree
        self.subsample = subsample
        self.reg_lambda = reg_lambda
        self.max_bin = max_bin
        self.cuts = cuts
        self.focus = focus
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        rng = np.random.default_rng(self.random_state)
        max_bins = min(self.max_bin, max(MIN_BINS, len(rows.y) // ROWS_PER_BIN))
        bins = FeatureBins.from_data(rows.X, rows.y, np.array(self.levels) > 0, max_bins, rng)
        columns = bins.transform(rows.X)
        splits, steps = self._fit_trees(rows, bins, columns, rng)
        output_count = len(steps) // self.n_estimators
        self.trees_, self.levels_ = (
            _build_tree_sum(output_count, splits, steps, bins, columns),
            bins.levels,
        )

    def predict_proba(self, X: Floats) -> Floats:
        return run_stages(self.make_stages(), self._validate_columns(X))

    def make_stages(self) -> Stages:
        if not len(self.levels_.columns):
            return (self.trees_,)
        # Trees split on a category's bins, so their size is independent of its level count.
        return self.levels_.make_encoding(self.n_features_in_), self.trees_

    def _fit_trees(
        self, rows: Rows, bins: FeatureBins, columns: Ints, rng: np.random.Generator
    ) -> tuple[list[Ints], list[Floats]]:
        """Return each tree's splits and leaf values."""
        class_count = len(self.classes_)
        labels = range(class_count) if class_count > 2 else range(1, 2)
        # With several classes, each one's step also moves the others' probabilities.
        damping = class_count / (class_count - 1) if class_count > 2 else 1.0
        learning_rate = self.learning_rate / damping
        weights, is_positive = (
            rows.relative_weights.astype(np.float32),
            rows.y == np.c_[: max(2, class_count)],
        )
        fractions = np.bincount(rows.y, weights, 2).clip(1e-6)
        odds = np.repeat(
            (fractions / fractions[0]).astype(np.float32)[:, None], len(weights), axis=1
        )
        sampling_parameters = (
            float(self.focus),
            MIN_SAMPLED_ROWS,
            MAX_SAMPLED_ROWS,
            float(self.subsample),
        )
        varying_columns = np.flatnonzero(np.ptp(columns, axis=1)).astype(np.uint32)
        varying_columns = varying_columns if len(varying_columns) else np.zeros(1, np.uint32)
        sampled_column_count = max(1, round(self.colsample_bytree * len(varying_columns)))
        buffers = self._make_buffers(bins, columns, sampled_column_count, rng)
        max_leaves = self._compute_max_leaves(np.bincount(rows.y, minlength=2))

        splits: list[Ints] = []
        steps: list[Floats] = []
        for seed in rng.integers(2**30, size=self.n_estimators).tolist():
            totals, sampled_columns = (
                odds.sum(axis=0),
                np.sort(rng.permutation(varying_columns)[:sampled_column_count]),
            )
            for label in labels:
                sampled_rows, sums, fixed_point_scale, mean_error = sample_rows(
                    odds[label],
                    totals,
                    is_positive[label],
                    weights,
                    buffers.uniform_samples,
                    sampling_parameters,
                    seed + label,
                )
                limits = self._scale_limits(fixed_point_scale, mean_error, damping)
                tree = np.zeros((max_leaves[label] - 1, SPLIT_WIDTH), np.uint32)
                leaves = grow_tree(buffers, sampled_rows, sums, sampled_columns, limits, tree)
                splits.append(tree[: len(leaves) - 1])
                steps.append(
                    update_odds(
                        columns,
                        buffers.categorical,
                        tree,
                        leaves,
                        learning_rate,
                        limits[0],
                        odds[label],
                    )
                )
        for first_steps, label in zip(steps, labels, strict=False):
            first_steps += np.log(fractions[label] / fractions[0])
        return splits, steps

    def _scale_limits(
        self, fixed_point_scale: float, mean_error: float, damping: float
    ) -> tuple[Any, Any, Any]:
        """Return the `limits` of `grow_tree` in fixed-point units. Each is at least 1."""
        # A row's mean Hessian is half of its mean error.
        penalty, min_hessian = self.reg_lambda / damping, self.min_child_samples * mean_error / 2
        return (
            np.float32(1 + fixed_point_scale * penalty),
            np.float32(1 + fixed_point_scale * min_hessian),
            np.float32(1 + fixed_point_scale * LEVEL_PRIOR),
        )

    def _compute_max_leaves(self, counts: Ints) -> list[int]:
        """Return each class's leaf limit, reduced for classes smaller than the second largest."""
        fractions = np.minimum(counts / max(1, np.sort(counts)[-2]), 1)
        return [
            max(2, round(self.num_leaves * fraction**SMALL_CLASS_POWER)) for fraction in fractions
        ]

    def _make_buffers(
        self, bins: FeatureBins, columns: Ints, sampled_column_count: int, rng: np.random.Generator
    ) -> TreeBuffers:
        max_bin_count = np.sort(bins.sizes)[-sampled_column_count:].sum()
        return TreeBuffers(
            columns.T.copy(),
            bins.sizes,
            bins.categorical,
            (self.cuts / (bins.sizes - 2).clip(1)).astype(np.float32),
            rng.random(2 * max(columns.shape[1], max_bin_count, 1000), np.float32),
            np.empty((self.num_leaves, max_bin_count), np.int64),
        )


def _build_tree_sum(
    output_count: int, trees: list[Ints], steps: list[Floats], bins: FeatureBins, columns: Ints
) -> TreeSum:
    """Return the `TreeSum` of `trees`, with numeric bin indices converted to thresholds."""
    splits = np.concatenate(trees)
    features, sources, cuts = (
        splits[:, field].astype(np.int64) for field in (FEATURE, SOURCE, CUT)
    )
    # In a column with no missing training values, missing values follow the median.
    medians = np.median(columns[:, :: 1 + columns.shape[1] // 1000], axis=1)
    has_missing = columns.min(axis=1) == 0
    missing_goes_right = np.where(
        has_missing[features], splits[:, BITS] & 1 > 0, cuts < medians[features]
    )

    word_counts = np.where(bins.categorical[features], (bins.sizes[features] + 31) // 32, 0)
    right_bitsets = splits[:, BITS:]
    return TreeSum(
        output_count,
        np.cumsum([len(tree) for tree in trees]),
        features,
        bins.edges[features, cuts],
        sources,
        missing_goes_right,
        word_counts.cumsum(),
        ~right_bitsets[np.arange(right_bitsets.shape[1]) < word_counts[:, None]],
        np.concatenate(steps),
    )

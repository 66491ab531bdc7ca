"""The compact student: boosted trees on the residuals of an additive model."""

__lazy_modules__ = ["lightgbm"]

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import lightgbm
import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.model.distillation.backfitting import Backfitter
from imbauto.model.distillation.bins import Bins, make_bins
from imbauto.model.distillation.formulas import NO_FORMULAS, append_formulas
from imbauto.screening import FeatureScreen, select_formulas
from imbauto.trees import DETERMINISTIC_PARAMETERS, Node, Split, TreeSum, nest_trees, read_trees

# The trees' features have this many bins in all, so that more of them fit if they are binary.
MAX_TOTAL_BINS, MAX_FEATURES, MAX_BINS = 2000, 150, 62
MAX_FORMULAS, SCREENED_ROWS = 8, 1500
# A formula must have this fraction of the best one's gain.
MIN_FORMULA_GAIN = 0.2
# These bound the exported file's size and the time of a prediction.
TREE_COUNT, MIN_TREES_PER_OUTPUT = 100, 10
PARAMETERS = DETERMINISTIC_PARAMETERS | {
    "objective": "l2",
    "metric": "none",
    "num_threads": 1,
    "num_leaves": 64,
    "max_depth": 12,
    "learning_rate": 0.2,
    "lambda_l2": 1.0,
    "min_data_in_leaf": 10,
    "min_data_in_bin": 1,
    "min_data_per_group": 20,
    "cat_smooth": 5,
    "cat_l2": 1,
    "feature_pre_filter": False,
}
MIN_PROBABILITY = 1e-4
# The rounds that are run even after the deadline.
MIN_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class ResidualTrees:
    """For each output, a sum of trees over the encoded bins of `axes`.

    The features of `axes` include `formulas`, which are numbered after the task's.
    """

    formulas: Ints
    axes: list[Bins]
    forests: list[TreeSum]

    def predict_scores(self, X: Floats) -> Floats:
        codes = _encode_bins(self.axes, append_formulas(X, self.formulas))
        return np.vstack([forest.predict_scores(codes) for forest in self.forests])

    def make_trees(self) -> list[Node]:
        """Return the trees with thresholds in feature units, interleaved by output."""
        roots = chain.from_iterable(zip_longest(*map(nest_trees, self.forests), fillvalue=0.0))
        return [_restore_units(root, self.axes) for root in roots]


def boost_residuals(fitter: Backfitter, levels: Ints, max_rows: int, seed: int) -> ResidualTrees:
    """Fit trees to the teacher's logits minus those of `fitter`."""
    output_count, rng = len(fitter.logits), np.random.default_rng(seed)
    residuals, weights = _compute_residuals(fitter)
    main_axes = [fitter.terms[i].axes[0] for i in fitter.rank_terms()[:MAX_FEATURES]]
    features = np.array([axis.feature for axis in main_axes])
    formulas = _select_formulas(fitter, features[levels[features] == 0], residuals, weights, rng)
    bin_totals = np.cumsum([min(axis.count, MAX_BINS) for axis in main_axes])
    features = np.append(
        features[bin_totals <= MAX_TOTAL_BINS], len(levels) + np.arange(len(formulas))
    )
    X, levels = append_formulas(fitter.data.X, formulas), np.pad(levels, (0, len(formulas)))
    directions = np.pad(fitter.directions, ((0, 0), (0, len(formulas))))[:, features]
    axes = [make_bins(X, feature, levels[feature], MAX_BINS) for feature in features.tolist()]
    categorical_indices = [i for i, axis in enumerate(axes) if axis.is_categorical]
    round_count = max(MIN_TREES_PER_OUTPUT, TREE_COUNT * min(output_count, 2) // output_count)
    codes, forests = _encode_bins(axes, X), []
    for output in range(output_count):
        rows, row_weights = _sample_by_weight(weights[output], max_rows, rng)
        constraints = directions[output].tolist()
        parameters = PARAMETERS | {"seed": seed, "monotone_constraints": constraints}
        dataset = lightgbm.Dataset(
            codes[rows],
            residuals[output, rows],
            weight=row_weights,
            categorical_feature=categorical_indices,
            params=parameters,
        )
        timeout_seconds = (fitter.deadline - time.monotonic()) / (output_count - output)
        forests.append(_boost_trees(parameters, dataset, round_count, timeout_seconds))
    return ResidualTrees(formulas, axes, forests)


def _select_formulas(
    fitter: Backfitter, features: Ints, residuals: Floats, weights: Floats, rng: np.random.Generator
) -> Ints:
    """Return the formulas over `features` with the highest gain on `residuals`."""
    if time.monotonic() > fitter.deadline:
        return NO_FORMULAS
    X, total_weights = fitter.data.X, weights.sum(axis=0)
    rows, row_weights = _sample_by_weight(total_weights, SCREENED_ROWS, rng)
    order = rng.permutation(len(rows))
    rows = rows[order]
    hessians = (weights[:, rows] / total_weights[rows] * row_weights[order]).astype(np.float32, "C")
    gradients = (residuals[:, rows] * hessians).astype(np.float32, "C")
    screen = FeatureScreen(rows, gradients, hessians, np.zeros(X.shape[1], np.intp))
    # A formula of a constrained feature could move against its direction.
    operands = features[~fitter.directions[:, features].any(axis=0)]
    with np.errstate(over="ignore"):
        formulas, gains = select_formulas(X, operands, screen, MAX_FORMULAS)
    return np.asarray(formulas[gains > MIN_FORMULA_GAIN * gains.max(initial=0)])


def _boost_trees(
    parameters: dict[str, Any],
    dataset: "lightgbm.Dataset",
    round_count: int,
    timeout_seconds: float,
) -> TreeSum:
    deadline = time.monotonic() + timeout_seconds
    booster = lightgbm.Booster(parameters, dataset)
    for round_index in range(round_count):
        if round_index >= MIN_ROUNDS and time.monotonic() > deadline:
            break
        booster.update()
    return read_trees(booster.model_to_string(), 1)


def _compute_residuals(fitter: Backfitter) -> tuple[Floats, Floats]:
    """Return the residual logits, and row weights that increase with predictive variance."""
    fitted_probabilities = fitter.predict_proba()
    probabilities = np.stack(
        [fitter.data.probabilities[-len(fitted_probabilities) :], fitted_probabilities]
    )
    logits = np.log(probabilities + MIN_PROBABILITY)
    if len(fitted_probabilities) == 1:
        logits -= np.log(1 - probabilities + MIN_PROBABILITY)
    variances = (probabilities * (1 - probabilities)).sum(axis=0) + MIN_PROBABILITY
    return logits[0] - logits[1], fitter.data.weights * np.sqrt(variances)


def _sample_by_weight(
    weights: Floats, max_rows: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Return up to `max_rows` rows and their weights, by priority sampling (Duffield 2007)."""
    priorities = np.append(weights / (1 - rng.random(len(weights))), 0)
    order = np.argsort(-priorities)[: max_rows + 1]
    sampled_weights = weights[order[:-1]].clip(priorities[order[-1]])
    return order[:-1], sampled_weights / sampled_weights.mean()


def _get_origin(axis: Bins) -> int:
    """Return the bin that is encoded as 0, to which LightGBM maps NaN unseen in training."""
    return len(axis.edges) // 2


def _encode_bins(axes: Sequence[Bins], X: Floats) -> Floats:
    codes = np.column_stack([axis.assign(X) - float(_get_origin(axis)) for axis in axes])
    is_missing = np.isnan(X[:, [axis.feature for axis in axes]])
    # The rare levels share a bin. As missing values they go right, so no split has to list them.
    has_rare_levels = np.array([len(axis.level_bins) > MAX_BINS for axis in axes])
    return np.where(is_missing | (has_rare_levels & (codes == MAX_BINS - 1)), np.nan, codes)


def _restore_units(node: Node, axes: Sequence[Bins]) -> Node:
    """Convert a tree over the encoded bins of `axes` to one over their features."""
    if not isinstance(node, Split):
        return node
    axis = axes[node.feature]
    children = _restore_units(node.left, axes), _restore_units(node.right, axes)
    if axis.is_categorical:
        goes_left = np.zeros(axis.count, bool)
        goes_left[list(node.categories)] = True
        categories = tuple(np.flatnonzero(goes_left[axis.level_bins]).tolist())
        return Split(axis.feature, *children, categories=categories)
    index = math.floor(min(node.threshold, MAX_BINS)) + _get_origin(axis)
    threshold = float(axis.edges[index]) if index < len(axis.edges) else sys.float_info.max
    return Split(axis.feature, *children, threshold, node.missing_goes_right)

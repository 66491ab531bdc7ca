"""The additive student: a term per feature, and pairwise terms (Lou et al. 2013)."""

from itertools import combinations

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.model.distillation.backfitting import RIDGE, Backfitter, compute_cell_gains
from imbauto.model.distillation.bins import Term, make_bins
from imbauto.model.distillation.transfer import TransferSet

# Beyond the base count, the terms could memorise the real rows, so the ridge penalty grows.
BASE_TERM_COUNT, MAX_TERMS = 40, 400
MAX_CURVE_BINS, MAX_LEVELS, MAX_LEVEL_GROUPS = 48, 20_000, 32
MAX_PAIRS, MAX_PAIRED_FEATURES, MAX_PAIR_BINS = 5, 14, 15
# A pair must have this fraction of the best pair's gain.
MIN_PAIR_GAIN = 0.03


def fit_main_effects(
    transfer_set: TransferSet, levels: Ints, directions: Ints, deadline: float
) -> Backfitter:
    """Return a `Backfitter` with one fitted term for each screened feature."""
    features = screen_features(transfer_set, levels).tolist()
    ridge = RIDGE * max(1, len(features) / BASE_TERM_COUNT) ** 2
    fitter = Backfitter(transfer_set, directions, ridge, deadline)
    for feature in features:
        max_count = MAX_LEVELS if levels[feature] else MAX_CURVE_BINS
        fitter.add_term(make_bins(transfer_set.X, feature, levels[feature], max_count))
    fitter.fit(4)
    return fitter


def add_pairs(fitter: Backfitter, levels: Ints) -> None:
    """Add the pairs of unconstrained features that best explain the residuals."""
    X, is_constrained = fitter.data.X, fitter.directions.any(axis=0)
    ranking = (fitter.terms[i].axes[0].feature for i in fitter.rank_terms())
    features = [feature for feature in ranking if not is_constrained[feature]][:MAX_PAIRED_FEATURES]
    axes = [make_bins(X, feature, levels[feature], MAX_PAIR_BINS) for feature in features]
    codes = {axis: axis.assign(X) for axis in axes}
    derivatives = fitter.compute_derivatives()
    gains = {}
    for first_axis, second_axis in combinations(axes, 2):
        cells = codes[first_axis] * second_axis.count + codes[second_axis]
        gains[first_axis, second_axis] = compute_cell_gains(
            cells, first_axis.count * second_axis.count, *derivatives
        ).sum()
    for pair in sorted(gains, key=gains.__getitem__, reverse=True)[:MAX_PAIRS]:
        if gains[pair] > MIN_PAIR_GAIN * max(gains.values()):
            fitter.add_term(*pair)
    fitter.fit(2)


def group_levels(term: Term, X: Floats) -> Term:
    """Merge the levels of a high-cardinality feature that have similar logits."""
    axis, values = term.axes[0], term.values[:, :-1]
    if len(term.axes) > 1 or not axis.is_categorical or axis.count <= MAX_CURVE_BINS:
        return term
    scores = values[values.var(axis=1).argmax()]
    edges = np.linspace(scores.min(), scores.max(), MAX_LEVEL_GROUPS + 1)[1:-1]
    groups = np.unique(edges.searchsorted(scores), return_inverse=True)[1]
    weights = term.count_rows(X)[:-1] + 1e-3
    means = [np.bincount(groups, weights * row) / np.bincount(groups, weights) for row in values]
    return Term((axis.merge(groups),), np.column_stack([means, term.values[:, -1]]))


def screen_features(transfer_set: TransferSet, levels: Ints) -> Ints:
    """Return the indices of the `MAX_TERMS` features most correlated with the teacher."""
    if len(levels) <= MAX_TERMS:
        return np.arange(len(levels))
    # The comparison with a median is free of the features' scales and missing values.
    sample = np.sort(transfer_set.X[:: 1 + len(transfer_set.X) // 200], axis=0)
    medians = sample[(~np.isnan(sample)).sum(axis=0) // 2, np.arange(len(levels))]
    is_maximum = medians == np.fmax.reduce(sample)
    is_high = np.where(
        is_maximum & (medians > sample[0]), medians <= transfer_set.X, medians < transfer_set.X
    )
    is_high = is_high.astype(np.float32)
    targets = transfer_set.probabilities - transfer_set.probabilities.mean(axis=1, keepdims=True)
    fractions = is_high.mean(axis=0)
    scores = np.abs(targets.astype(np.float32) @ is_high).sum(axis=0)
    scores /= np.sqrt(fractions * (1 - fractions)) + 1e-9
    return np.sort(np.argsort(-scores, kind="stable")[:MAX_TERMS])

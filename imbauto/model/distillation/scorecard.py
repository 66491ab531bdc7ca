"""The scorecard student: coarsely binned features with integer points per bin."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.model.distillation.additive import MAX_LEVELS, screen_features
from imbauto.model.distillation.backfitting import Backfitter, compute_cell_gains
from imbauto.model.distillation.bins import Bins, Term, make_bins, make_level_bins
from imbauto.model.distillation.transfer import TransferSet
from imbauto.model.model_types import ScorecardConfig

# These limits keep the card on one page. The bin of missing values is extra.
MAX_BINS, MAX_LISTED_LEVELS = 8, 400
MAX_FINE_BINS = 48
# A further bin must explain this fraction of its term's variance,
MIN_BIN_GAIN = 0.001
# and gain this multiple of what chance would. It is below 1 since the teacher has removed noise.
NOISE_FACTOR = 0.05
RIDGE = 10.0


def fit_scorecard(
    transfer_set: TransferSet,
    levels: Ints,
    directions: Ints,
    config: ScorecardConfig,
    table: Floats,
) -> Backfitter:
    """Select features by forward selection on fine bins, then merge the bins and refit.

    Every bin but that of missing values holds `config.min_bin_fraction` of the rows of `table`.
    """
    transfer_set = _balance_classes(transfer_set) if len(directions) == 1 else transfer_set
    curve_fitter = _select_features(transfer_set, levels, directions, config.max_columns)
    curvatures = curve_fitter.compute_derivatives()[1].sum(axis=0) / (
        NOISE_FACTOR * transfer_set.noise_gain
    )
    axes = []
    for term, cells in zip(curve_fitter.terms, curve_fitter.cells, strict=True):
        weights = np.bincount(cells, curvatures, term.axes[0].count)
        fractions = term.count_rows(table) / len(table)
        bins = _merge_bins(term, weights, fractions, config)
        # A single bin is useful only if it contrasts with enough missing values.
        if bins.count > 2 or config.min_bin_fraction < min(fractions[-1], 1 - fractions[-1]):
            axes.append(bins)
    scorecard_fitter = Backfitter(transfer_set, directions, RIDGE, rate=1.0)
    for axis in axes or [bins]:
        scorecard_fitter.add_term(axis)
    scorecard_fitter.fit(4)
    return scorecard_fitter


def assign_points(terms: list[Term], points_per_value: float, offsets: Floats) -> list[Term]:
    """Scale and round the values of `terms` to points, and distribute `offsets` among them."""
    term_offsets = np.diff(np.linspace(0, offsets, len(terms) + 1).round(), axis=0)
    return [
        replace(term, values=(points_per_value * term.values).round() + term_offset[:, None])
        for term, term_offset in zip(terms, term_offsets, strict=True)
    ]


def _balance_classes(transfer_set: TransferSet) -> TransferSet:
    """Return `transfer_set` reweighted so that the classes have equal total weight.

    This shifts every logit by the same amount, which the calibration removes.
    """
    class_weights = (
        transfer_set.probabilities / (transfer_set.probabilities @ transfer_set.weights)[:, None]
    )
    row_factors = class_weights.sum(axis=0)
    weights = transfer_set.weights * row_factors * transfer_set.weights.sum() / len(class_weights)
    return replace(transfer_set, probabilities=class_weights / row_factors, weights=weights)


def _make_fine_bins(fitter: Backfitter, levels: Ints, max_columns: int) -> Iterator[Bins]:
    """Yield fine bins per screened feature; only the highest-gain levels get separate bins."""
    X, derivatives = fitter.data.X, fitter.compute_derivatives()
    high_cardinality_count = np.clip(
        np.count_nonzero(levels > MAX_LISTED_LEVELS / max_columns), 1, max_columns
    )
    max_level_count = min(MAX_LISTED_LEVELS // int(high_cardinality_count), MAX_FINE_BINS)
    for feature in screen_features(fitter.data, levels).tolist():
        bins = make_bins(
            X, feature, levels[feature], MAX_LEVELS if levels[feature] else MAX_FINE_BINS
        )
        if levels[feature] > max_level_count:
            gains = compute_cell_gains(bins.assign(X), bins.count, *derivatives)
            bins = make_level_bins(feature, gains[bins.level_bins], max_level_count)
        yield bins


def _select_features(
    transfer_set: TransferSet, levels: Ints, directions: Ints, max_count: int
) -> Backfitter:
    curve_fitter = Backfitter(transfer_set, directions, RIDGE, rate=1.0)
    candidates = {
        bins: bins.assign(transfer_set.X)
        for bins in _make_fine_bins(curve_fitter, levels, max_count)
    }
    while candidates and len(curve_fitter.terms) < max_count:
        derivatives = curve_fitter.compute_derivatives()
        gains = {
            bins: compute_cell_gains(cells, bins.count, *derivatives).sum()
            for bins, cells in candidates.items()
        }
        best_bins = max(gains, key=gains.__getitem__)
        if curve_fitter.terms and gains[best_bins] < 2 * NOISE_FACTOR * transfer_set.noise_gain:
            break
        del candidates[best_bins]
        curve_fitter.add_term(best_bins)
        curve_fitter.fit(1)
    curve_fitter.fit(1)
    return curve_fitter


def _merge_bins(term: Term, weights: Floats, fractions: Floats, config: ScorecardConfig) -> Bins:
    """Merge the bins of `term` optimally, by dynamic programming (Fisher 1958).

    `weights` are scaled so that a gain below 1 is noise.
    """
    axis, values = term.axes[0], term.values[:, :-1]
    order = np.arange(axis.count - 1)
    if axis.is_categorical:
        order = np.argsort(values[values.var(axis=1).argmax()], kind="stable")
    weights = weights[order] + 1e-9
    values = values[:, order] - np.average(values[:, order], 1, weights, keepdims=True)
    # Entry (i, j) of these matrices describes one bin from index i up to index j.
    totals = _sum_ranges(weights).clip(1e-12)
    gains = sum(_sum_ranges(row * weights) ** 2 for row in values) / totals
    gains[_sum_ranges(fractions[order]) < max(config.min_bin_fraction, 1e-12)] = -np.inf

    best_gains = gains[0]
    starts: list[Ints] = []
    min_gain = max(1, MIN_BIN_GAIN * (values**2 @ weights).sum())
    while len(starts) < MAX_BINS - 1:
        extended_gains = best_gains[:, None] + gains
        if not extended_gains[:, -1].max() > best_gains[-1] + min_gain:
            break
        best_gains = extended_gains.max(axis=0)
        starts.append(extended_gains.argmax(axis=0))
    groups, end = np.zeros(len(order), np.intp), len(order)
    for start in reversed(starts):
        end = start[end]
        groups[order[end:]] += 1
    return axis.merge(groups)


def _sum_ranges(values: Floats) -> Floats:
    sums = np.append(0, values.cumsum())
    return np.asarray(sums - sums[:, None])

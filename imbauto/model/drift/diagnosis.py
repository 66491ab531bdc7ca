"""Find the columns that have changed, and measure the effect of each change on the scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from imbauto.arrays import Floats, Labels, Mask
from imbauto.data.parsing.coercion_notices import CoercionNotice
from imbauto.model.drift.histograms import MISSING_BIN, Histograms
from imbauto.model.drift.reference import DriftReference, count_features
from imbauto.model.drift.scores import MIN_EFFECT, ExpectedScores, to_log_odds
from imbauto.model.drift.statistics import are_significantly_different, to_fractions
from imbauto.model.fitted_model import FittedModel
from imbauto.notices import Notice

PROBLEMS = ("empty", "constant", "on another scale")
MIN_ROWS = 10
MIN_RESCALED_VALUES, MIN_RESCALED_EXCESS = 2, 0.25
# A column is empty if it has less than this multiple of its training fraction of values.
MAX_EMPTY_RATIO = 0.1
# A column is important if it has at least this fraction of the largest importance.
MIN_RELATIVE_IMPORTANCE = 0.25
MAX_SAMPLED_ROWS = 256
MAX_REPAIRED_COLUMNS = 30


@dataclass(frozen=True, eq=False)
class ColumnDiagnosis:
    """The lazily computed comparison of a batch's columns with `reference`.

    Attributes
    ----------
    unseen_counts : ndarray of shape (columns,)
        The values in `batch_histograms` that count as missing because their level is unseen.
    sample : ndarray of shape (rows, features)
        Rows of the batch's matrix, on which effects are measured.
    """

    model: FittedModel
    reference: DriftReference
    batch_histograms: Histograms
    unseen_counts: Floats
    sample: Floats

    @cached_property
    def training_histograms(self) -> Histograms:
        return self.reference.get_histograms(self.model.decision.odds_factor)

    @cached_property
    def problems(self) -> Labels:
        """Each column's entry of `PROBLEMS`, or an empty string."""
        is_stable, has_rows = (
            ~self.reference.is_transient,
            self.batch_histograms.row_count >= MIN_ROWS,
        )
        is_rescaled = self._find_rescaled() & self.reference.is_number
        conditions = self._find_empty(), self._find_constant() & is_stable, is_rescaled & is_stable
        return np.select([condition & has_rows for condition in conditions], PROBLEMS, "")

    @cached_property
    def is_invalid(self) -> Mask:
        """Whether each column has a problem and either a high importance or a large effect."""
        has_problem: Mask = self.problems != ""
        if not has_problem.any():
            return has_problem
        importances = self.importances
        is_important = (importances > 0) & (
            importances >= MIN_RELATIVE_IMPORTANCE * max(self.model.report.importances.values())
        )
        if is_important[has_problem].all():
            return has_problem
        return has_problem & (is_important | (self.effects >= MIN_EFFECT))

    @cached_property
    def is_changed(self) -> Mask:
        """Whether each column's bin or cumulative fractions differ significantly from training."""
        observed_fractions, expected_fractions = (
            np.c_[fractions, fractions.cumsum(axis=1)]
            for fractions in map(
                to_fractions, (self.batch_histograms.counts, self.training_histograms.counts)
            )
        )
        observed_size, expected_size = (
            count / self.reference.rows_per_group
            for count in (self.batch_histograms.row_count, self.reference.row_count)
        )
        is_different = are_significantly_different(
            observed_fractions, observed_size, expected_fractions, expected_size
        ).any(axis=1)
        return np.asarray(is_different & ~self.reference.is_transient | (self.problems != ""))

    @cached_property
    def moved_fractions(self) -> Floats:
        """Each column's total variation distance from its training distribution."""
        differences = to_fractions(self.batch_histograms.counts) - to_fractions(
            self.training_histograms.counts
        )
        return np.asarray(differences.clip(0).sum(axis=1))

    @cached_property
    def importances(self) -> Floats:
        """Each column's mean effect on the log-odds, including that of its history features."""
        importances, events = self.model.report.importances, self.model.events
        totals = {name: importances.get(name, 0.0) for name in self.model.schema.used_columns}
        for featurizer in events.featurizers if events else ():
            for feature in featurizer.features:
                for name in totals.keys() & feature.sources:
                    totals[name] += importances.get(feature.name, 0.0)
        return np.array(list(totals.values()))

    @cached_property
    def effects(self) -> Floats:
        """Each column's largest mean absolute log-odds change, in standard deviations."""
        return np.asarray((self.score_changes[1] / self.scores.scales).max(axis=1))

    @cached_property
    def scores(self) -> ExpectedScores:
        return ExpectedScores.from_model(self.model)

    @cached_property
    def score_changes(self) -> Floats:
        """The mean and the mean absolute change of the log-odds, of shape (2, columns, classes).

        The sample is scored again with each changed column restored to its training distribution.
        A column of several features cannot be restored from its histogram, so its importance is
        multiplied by the fraction of its values that moved, and the direction is unknown.
        """
        model, features = self.model, self.reference.bins.features
        moved_fractions = self.moved_fractions * self.is_changed
        estimates = moved_fractions * self.importances
        changes = np.zeros((2, len(features), len(model.classes)))
        changes[0, self.is_changed] = np.nan
        changes[1, :, model.decision.rule.positive] = estimates
        is_single = np.array(count_features(model.schema)) == 1
        columns = np.flatnonzero(self.is_changed & is_single & ~self.reference.bins.is_text)
        priorities = (estimates + 1e-3 * moved_fractions)[columns]
        if len(columns := columns[np.argsort(-priorities)[:MAX_REPAIRED_COLUMNS]]):
            rows = np.concatenate([self.sample, *map(self._restore_column, columns.tolist())])
            log_odds = to_log_odds(model.ensemble.predict_proba(rows))
            original_log_odds, *restored_log_odds = np.split(log_odds, len(columns) + 1)
            shifts = original_log_odds - np.array(restored_log_odds)
            changes[:, columns] = shifts.mean(axis=1), np.abs(shifts).mean(axis=1)
        return changes

    def _restore_column(self, column: int) -> Floats:
        """Return `sample` with `column` drawn from its training histogram (a maximal coupling)."""
        bins, rng = self.reference.bins, np.random.default_rng(0)
        observed_fractions = to_fractions(self.batch_histograms.counts[column])
        excess_fractions = observed_fractions - to_fractions(
            self.training_histograms.counts[column]
        )
        rows, feature = self.sample.copy(), bins.features[column]
        indices = bins.find_bins(column, rows[:, feature])
        is_moved = rng.random(len(rows)) * observed_fractions[indices] < excess_fractions[indices]
        deficits = to_fractions((-excess_fractions).clip(0) + 1e-15)
        medians = self.reference.bin_medians[column]
        rows[is_moved, feature] = rng.choice(medians, is_moved.sum(), p=deficits)
        return rows

    def _find_empty(self) -> Mask:
        row_count = self.batch_histograms.row_count
        # The model ignores an unseen level, but a new entity is normal.
        new_entity_counts = self.unseen_counts * self.reference.is_transient
        observed_fractions = (
            1 - (self.batch_histograms.counts[:, MISSING_BIN] - new_entity_counts) / row_count
        )
        expected_fractions = (
            1 - self.training_histograms.counts[:, MISSING_BIN] / self.training_histograms.row_count
        )
        is_empty = observed_fractions < MAX_EMPTY_RATIO * expected_fractions
        return _filter_significant(
            is_empty, observed_fractions, row_count, expected_fractions, self.reference.row_count
        )

    def _find_constant(self) -> Mask:
        observed_size, expected_size = (
            histograms.counts[:, :MISSING_BIN].sum(axis=1) / self.reference.rows_per_group
            for histograms in (self.batch_histograms, self.training_histograms)
        )
        is_constant = self.batch_histograms.minima == self.batch_histograms.maxima
        return _filter_significant(
            is_constant, 1, observed_size, self.reference.mode_fractions, expected_size
        )

    def _find_rescaled(self) -> Mask:
        counts, expected_counts = (
            self.batch_histograms.magnitude_counts,
            self.training_histograms.magnitude_counts,
        )
        observed_size = counts.sum(axis=1, keepdims=True)
        expected_size = expected_counts.sum(axis=1, keepdims=True)
        # The first and the last count are of the values far from the training magnitude.
        observed_fractions = to_fractions(counts[:, ::2], observed_size)
        expected_fractions = to_fractions(expected_counts[:, ::2], expected_size)
        is_majority = observed_fractions > np.maximum(0.5, expected_fractions + MIN_RESCALED_EXCESS)
        is_majority &= counts[:, ::2] >= MIN_RESCALED_VALUES
        is_rescaled = _filter_significant(
            is_majority, observed_fractions, observed_size, expected_fractions, expected_size
        )
        return np.asarray(is_rescaled.any(axis=1))


def _filter_significant(is_candidate: Mask, *samples: ArrayLike) -> Mask:
    """Return `is_candidate`, restricted to the entries where `samples` differ significantly."""
    return (
        is_candidate & are_significantly_different(*samples) if is_candidate.any() else is_candidate
    )


def count_unseen_levels(model: FittedModel, notices: Iterable[Notice]) -> Floats:
    """Return each used column's count of unseen levels, from the `notices` of its conversion."""
    counts = {
        notice.column: notice.count
        for notice in notices
        if isinstance(notice, CoercionNotice) and notice.kind == "unseen_levels"
    }
    return np.array([counts.get(name, 0) for name in model.schema.used_columns], float)


def check_batch(model: FittedModel, matrix: Floats, notices: Iterable[Notice]) -> list[Notice]:
    """Return a notice for each invalid column of `matrix`, whose conversion gave `notices`."""
    reference = model.drift_reference
    if reference is None or len(matrix) < MIN_ROWS:
        return []
    unseen_fractions = count_unseen_levels(model, notices) / len(matrix)
    sample = matrix[:: 1 + len(matrix) // (MAX_SAMPLED_ROWS + 1)]
    # The sample is cheap to screen, and the full matrix confirms what it shows.
    for rows in (sample, matrix)[len(sample) == len(matrix) :]:
        histograms = reference.bins.count_values(rows)
        unseen_counts = unseen_fractions * len(rows)
        diagnosis = ColumnDiagnosis(model, reference, histograms, unseen_counts, sample)
        if not diagnosis.is_invalid.any():
            return []
    return [
        Notice(
            "invalid_batch",
            f"Column {model.schema.used_columns[index]!r} is {diagnosis.problems[index]} in this "
            "batch, unlike in training, so the predictions are unreliable. Check the data's "
            "source. detect_drift (imbauto detect-drift) gives the details.",
        )
        for index in np.flatnonzero(diagnosis.is_invalid)
    ]

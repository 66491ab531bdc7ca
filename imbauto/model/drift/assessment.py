"""Assign a drift status to each column of a batch, to its scores, and to the batch."""

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Labels
from imbauto.model.drift.diagnosis import MIN_ROWS, ColumnDiagnosis
from imbauto.model.drift.histograms import ABOVE_RANGE_BIN, BELOW_RANGE_BIN, MISSING_BIN
from imbauto.model.drift.reference import DriftReference
from imbauto.model.drift.result import Drift, ScoreDrift
from imbauto.model.drift.scores import MIN_EFFECT
from imbauto.model.drift.statistics import compute_psi, to_fractions
from imbauto.model.drift.summary import BatchSummary
from imbauto.model.fitted_model import FittedModel

STATUSES = ("ok", "drifted", "invalid")
# When the scores have drifted, the columns that contribute this much are named as the cause.
MIN_CONTRIBUTING_EFFECT = MIN_EFFECT / 4


def assess_batch(model: FittedModel, reference: DriftReference, summary: BatchSummary) -> Drift:
    histograms = summary.histograms
    diagnosis = ColumnDiagnosis(model, reference, histograms, summary.unseen_counts, summary.sample)
    scores = _assess_scores(diagnosis, summary)
    min_effect = MIN_EFFECT if scores.status == "ok" else MIN_CONTRIBUTING_EFFECT
    is_drifted = (diagnosis.effects >= min_effect) & (histograms.row_count >= MIN_ROWS)
    severities = np.where(diagnosis.is_invalid, 2, is_drifted)
    columns = _tabulate_columns(diagnosis, np.array(STATUSES)[severities])
    return Drift(
        status=STATUSES[max(severities.max(), STATUSES.index(scores.status))],
        rows=int(histograms.row_count),
        positive=model.report.data.positive,
        scores=scores,
        columns=columns.iloc[np.lexsort((-diagnosis.importances, -diagnosis.effects, -severities))],
        periods={},
    )


def _assess_scores(diagnosis: ColumnDiagnosis, summary: BatchSummary) -> ScoreDrift:
    model, reference, expected_scores = diagnosis.model, diagnosis.reference, diagnosis.scores
    row_count = summary.histograms.row_count
    mean_probability, mean_log_odds, flagged_fraction = (summary.totals / row_count).tolist()
    # Dates and entities always change, and so does their part of the scores.
    tolerance = 2 * (diagnosis.importances * diagnosis.moved_fractions) @ reference.is_transient
    sample_size = row_count / reference.rows_per_group
    min_shift = MIN_EFFECT * expected_scores.scales[model.decision.rule.positive] + tolerance
    is_drifted = row_count >= MIN_ROWS and (
        expected_scores.is_mean_shifted(mean_log_odds, sample_size, min_shift)
        or (
            bool(tolerance < MIN_EFFECT)
            and expected_scores.is_flagged_changed(flagged_fraction, sample_size)
        )
    )
    if is_drifted and model.training_rows is not None:
        # A model scores its training rows more confidently than it scores new ones.
        is_drifted = bool(model.training_rows.find_rows(summary.sample)[0].mean() < 0.5)
    return ScoreDrift(
        status=STATUSES[is_drifted],
        psi=float(
            compute_psi(
                summary.score_counts, expected_scores.fractions * expected_scores.sample_size
            )
        ),
        shift=mean_log_odds - expected_scores.mean_log_odds,
        mean_probability=mean_probability,
        expected_mean_probability=expected_scores.mean_probability,
        flagged=flagged_fraction,
        expected_flagged=expected_scores.flagged_fraction,
        decile_fractions=tuple(to_fractions(summary.score_counts).tolist()),
        expected_decile_fractions=tuple(expected_scores.fractions.tolist()),
    )


def _tabulate_columns(diagnosis: ColumnDiagnosis, statuses: Labels) -> pd.DataFrame:
    model, batch_histograms, training_histograms = (
        diagnosis.model,
        diagnosis.batch_histograms,
        diagnosis.training_histograms,
    )
    fractions, unseen_fractions = (
        to_fractions(batch_histograms.counts),
        diagnosis.unseen_counts / batch_histograms.row_count,
    )

    def select_numbers(values: Floats) -> Floats:
        return np.where(diagnosis.reference.is_number, values, np.nan)

    table = {
        "status": statuses,
        "problem": diagnosis.problems,
        "psi": compute_psi(batch_histograms.counts, training_histograms.counts),
        "effect": diagnosis.effects,
        "score_shift": diagnosis.score_changes[0, :, model.decision.rule.positive],
        "missing": (fractions[:, MISSING_BIN] - unseen_fractions).clip(0),
        "expected_missing": to_fractions(training_histograms.counts)[:, MISSING_BIN],
        "unseen": unseen_fractions,
        "out_of_range": fractions[:, BELOW_RANGE_BIN] + fractions[:, ABOVE_RANGE_BIN],
        "min": select_numbers(batch_histograms.minima),
        "max": select_numbers(batch_histograms.maxima),
        "expected_min": select_numbers(training_histograms.minima),
        "expected_max": select_numbers(training_histograms.maxima),
    }
    return pd.DataFrame(table, pd.Index(model.schema.used_columns, name="column"))

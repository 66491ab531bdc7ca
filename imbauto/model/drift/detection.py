"""Check a table, or a stream of batches, for drift."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints
from imbauto.data.alignment import check_row_alignment
from imbauto.data.parsing.coercion_notices import merge_notices
from imbauto.data.parsing.formats import Date, Number
from imbauto.data.row_data import convert_times, get_named_column, infer_time_format, to_column
from imbauto.data.table import Table, to_array_like
from imbauto.errors import ImbAutoError
from imbauto.model.attachment import attach_period
from imbauto.model.drift.assessment import assess_batch
from imbauto.model.drift.diagnosis import MAX_SAMPLED_ROWS, count_unseen_levels
from imbauto.model.drift.histograms import MISSING_BIN
from imbauto.model.drift.result import Drift
from imbauto.model.drift.scores import ExpectedScores, to_log_odds
from imbauto.model.drift.statistics import to_fractions
from imbauto.model.drift.summary import BatchSummary, Periods
from imbauto.model.fitted_model import FittedModel
from imbauto.model.prediction import apply_rule, convert_table, score_matrix
from imbauto.notices import Notice, emit_warnings

MAX_CHUNK_CELLS, MIN_CHUNK_ROWS = 1_000_000, 2000


def detect_drift(
    model: FittedModel, batches: Iterable[Any], times: Any = None, threads: int = 1
) -> Drift:
    """Compare the rows of `batches` with the training rows.

    `times` is a column's name, the times of the only batch, False, or None for the model's own.
    """
    accumulator = _Accumulator(model, times, threads)
    for batch in batches:
        check_row_alignment(batch, times=times)
        accumulator.model = attach_period(accumulator.model, batch)
        for chunk, chunk_times in _split_chunks(batch, accumulator.times):
            accumulator.add_chunk(chunk, chunk_times)
    # Notices quote the batch's values, so they stay out of the result, which is logged.
    emit_warnings(accumulator.notices)
    return accumulator.assess_rows()


def _split_chunks(X: Any, times: Any) -> Iterator[tuple[Any, Any]]:
    table = Table.from_input(X)
    has_time_array = not (times is None or isinstance(times, str))
    if has_time_array and (times := to_array_like(times, "times")).shape != (len(table),):
        raise ImbAutoError(
            f"times must have one value for each of {len(table):,} rows; got shape {times.shape}."
        )
    chunk_row_count = max(MIN_CHUNK_ROWS, MAX_CHUNK_CELLS // max(len(table.names), 1))
    for start in range(0, len(table), chunk_row_count):
        rows = slice(start, start + chunk_row_count)
        chunk = table.data.iloc[rows] if isinstance(table.data, pd.DataFrame) else table.data[rows]
        yield chunk, getattr(times, "iloc", times)[rows] if has_time_array else times


class _Accumulator:
    def __init__(self, model: FittedModel, times: Any, threads: int) -> None:
        if model.drift_reference is None:
            raise ImbAutoError(
                "detect_drift requires a model with training histograms; got one that has only "
                "history features or that an earlier imbauto saved. Fit it again, or call "
                "refit_members (imbauto refit) on its training rows."
            )
        self.model, self.reference, self.threads = model, model.drift_reference, threads
        self.expected_scores = ExpectedScores.from_model(model)
        self.are_times_required = times is not None
        self.times = model.time_column if times is None else None if times is False else times
        self.time_format: Number | Date | None = None
        self.periods: Periods | None = None
        self.undated_summary: BatchSummary | None = None
        self.notices: tuple[Notice, ...] = ()
        self.rng = np.random.default_rng(0)

    def add_chunk(self, X: Any, times: Any) -> None:
        model, positive = self.model, self.model.decision.rule.positive
        matrix, notices = convert_table(model, X)
        self.notices = merge_notices([*self.notices, *notices])
        probabilities = score_matrix(model, matrix, self.threads)
        is_flagged = apply_rule(model, X, probabilities) == positive
        scores = probabilities[:, positive]
        outputs = np.array([scores, to_log_odds(scores), is_flagged])
        starts = self._assign_periods(X, times, len(matrix))
        rows_by_start = pd.Series(starts).groupby(np.nan_to_num(starts, nan=np.inf)).indices
        summaries = [self._summarise_rows(matrix, outputs, rows) for rows in rows_by_start.values()]
        # Unseen levels are counted per chunk, so they are divided as the missing values are.
        missing_counts = np.array(
            [summary.histograms.counts[:, MISSING_BIN] for summary in summaries]
        )
        fractions = to_fractions(missing_counts.T)
        unseen_counts = fractions.T * count_unseen_levels(model, notices)
        for start, summary, counts in zip(rows_by_start, summaries, unseen_counts, strict=True):
            summary = replace(summary, unseen_counts=counts)
            if self.periods is None or start == np.inf:
                self.undated_summary = summary.merge(self.undated_summary)
            else:
                self.periods.add_summary(start, summary)

    def assess_rows(self) -> Drift:
        periods = self.periods or Periods(has_dates=False)
        summaries = [*periods.summaries.values(), *filter(None, [self.undated_summary])]
        if not summaries:
            raise ImbAutoError("X must have at least 1 row to check for drift; got no rows.")
        drift = assess_batch(self.model, self.reference, reduce(BatchSummary.merge, summaries))
        period_results = {
            periods.format_start(start): assess_batch(self.model, self.reference, summary)
            for start, summary in sorted(periods.summaries.items())
        }
        return replace(drift, periods=period_results)

    def _summarise_rows(self, matrix: Floats, outputs: Floats, rows: Ints) -> BatchSummary:
        if len(rows) < len(matrix):
            matrix, outputs = matrix[rows], outputs[:, rows]
        edges, priorities = self.expected_scores.edges, self.rng.random(len(rows))
        sampled_rows = np.argpartition(priorities, min(MAX_SAMPLED_ROWS, len(rows) - 1))
        sampled_rows = sampled_rows[:MAX_SAMPLED_ROWS]
        return BatchSummary(
            self.reference.bins.count_values(matrix),
            np.zeros(len(self.reference.is_number)),
            np.bincount(edges.searchsorted(outputs[1]), minlength=len(edges) + 1).astype(float),
            outputs.sum(axis=1),
            matrix[sampled_rows],
            priorities[sampled_rows],
        )

    def _assign_periods(self, X: Any, times: Any, row_count: int) -> Floats:
        """Return the start of each row's period, or NaN if it has no time."""
        # The model's own time column is optional, and its defects are for the result to report.
        ignored_errors = () if self.are_times_required else (ImbAutoError,)
        if times is not None:
            with suppress(*ignored_errors):
                values = self._read_times(X, times)
                self.periods = self.periods or Periods(isinstance(self.time_format, Date))
                return self.periods.assign_starts(values)
        return np.full(row_count, np.nan)

    def _read_times(self, X: Any, times: Any) -> Floats:
        name, schema = "times", self.model.input_schema
        if isinstance(times, str):
            name, times = times, get_named_column(X, times, "to use as times")
            fitted_format = dict(zip(schema.used_columns, schema.formats, strict=True)).get(name)
            if isinstance(fitted_format, Date):
                self.time_format = fitted_format
        column, style = to_column(times, name), Table.from_input(X).styles.get(name, "")
        self.time_format = self.time_format or infer_time_format(column, style)
        return convert_times(column, self.time_format, style, allow_missing=True)

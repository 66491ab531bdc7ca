"""Score a fitted model on new labelled rows."""

from dataclasses import dataclass, replace
from typing import Any

from imbauto.data.alignment import check_row_alignment
from imbauto.data.io.reader import get_source_name
from imbauto.evaluation.assessment import assess_predictions
from imbauto.evaluation.differences import BaselineComparison
from imbauto.evaluation.estimates import Estimate
from imbauto.evaluation.report import Assessment, Report, make_timestamp
from imbauto.model.baseline import compare_with_baseline
from imbauto.model.host_model import EvaluableModel
from imbauto.model.queue_cases import QueueOptions
from imbauto.model.review_queue import QueueScores, score_queue
from imbauto.model.scored_rows import ScoredRows, score_rows
from imbauto.model.subgroups import index_subgroups
from imbauto.notices import Notice, emit_warnings


@dataclass(frozen=True)
class Evaluation:
    """A model's scores on labelled rows.

    Attributes
    ----------
    classes : tuple of str
        The labels as text, in the order of the confusion matrices.
    subgroups : dict of Assessment
        By each value or bin of `by`. With several columns, the keys read ``column=value``.
    subgroup_columns : dict of tuple of str
        The keys in `subgroups` of each column.
    reported : Assessment
        The scores that the fit reported, for the same rule.
    model : str
        A description of the model.
    target, source : str, optional
        The names of the labels' column and of the rows' file, where known.
    created : str
        When the rows were scored, in ISO 8601.
    queue : QueueScores, optional
        The scores at a review capacity, if one was given.
    differences, differences_at_equal_flags : dict of Estimate
        The model's gain over the baseline, at their separate thresholds and at an equal
        flagged fraction. Positive is better, also for a loss. `baseline` has both scores.
    """

    rows: int
    classes: tuple[str, ...]
    positive: str
    assessment: Assessment
    subgroups: dict[str, Assessment]
    notices: tuple[Notice, ...]
    subgroup_columns: dict[str, tuple[str, ...]]
    reported: Assessment
    model: str
    target: str | None
    source: str | None
    created: str
    queue: QueueScores | None
    baseline: BaselineComparison | None
    differences: dict[str, Estimate]
    differences_at_equal_flags: dict[str, Estimate]

    @property
    def scores(self) -> dict[str, Estimate]:
        return self.assessment.scores

    def get_subgroups(self, column: str) -> dict[str, Assessment]:
        """Return the subgroups of one column, by value or bin."""
        prefix = f"{column}=" if len(self.subgroup_columns) > 1 else ""
        keys = self.subgroup_columns[column]
        return {key.removeprefix(prefix): self.subgroups[key] for key in keys}


def evaluate_model(
    model: EvaluableModel,
    X: Any,
    y: Any,
    *,
    by: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    queue: QueueOptions | None = None,
    baseline: Any = None,
) -> Evaluation:
    data_summary = model.report.data
    check_row_alignment(X, y=y, by=by)
    scored_rows = score_rows(model, X, y, groups=groups, sample_weight=sample_weight)
    emit_warnings(scored_rows.notices)

    def assess_rows(rows: ScoredRows) -> Assessment:
        assessment = assess_predictions(model.decision, rows.predictions, data_summary.positive)
        # The rows are scored at their observed prevalence, ignoring `decision.prevalence`.
        return replace(assessment, reweighted=False)

    subgroups, subgroup_columns = {}, {}
    subgroup_indices = (
        {} if by is None else index_subgroups(X, by, scored_rows.indices, model.schema)
    )
    for column, rows_by_name in subgroup_indices.items():
        prefix = f"{column}=" if len(subgroup_indices) > 1 else ""
        subgroup_columns[column] = tuple(prefix + name for name in rows_by_name)
        for name, rows in rows_by_name.items():
            subgroups[prefix + name] = assess_rows(scored_rows.take(rows))
    comparison = (
        None if baseline is None else compare_with_baseline(model, X, y, scored_rows, baseline)
    )
    paired_scores = (comparison.scores, comparison.equal_flag_scores) if comparison else ({}, {})
    return Evaluation(
        rows=len(scored_rows.indices),
        classes=data_summary.classes,
        positive=data_summary.positive,
        assessment=assess_rows(scored_rows),
        subgroups=subgroups,
        notices=scored_rows.notices,
        subgroup_columns=subgroup_columns,
        baseline=comparison,
        differences={name: score.difference for name, score in paired_scores[0].items()},
        differences_at_equal_flags={
            name: score.difference for name, score in paired_scores[1].items()
        },
        reported=model.report.assessment,
        model=_describe_fit(model.report),
        target=data_summary.target,
        source=get_source_name(X),
        created=make_timestamp(),
        queue=score_queue(model, X, scored_rows.indices, scored_rows.predictions, queue)
        if queue
        else None,
    )


def _describe_fit(report: Report) -> str:
    source = report.data.source or f"{report.data.rows:,} rows"
    date = f" on {report.created[:10]}" if report.created else ""
    return f"{report.describe_model()}, fitted to {source}{date}"

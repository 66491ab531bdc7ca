"""The `Report`: the record from which terminal, HTML, JSON and MLflow output is made."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from imbauto.data.io.reader import get_source_name
from imbauto.data.schema import Schema
from imbauto.data.task import Task, compute_digest
from imbauto.evaluation.column_records import EffectCurve, InputColumn, summarise_inputs
from imbauto.evaluation.curves import Curves
from imbauto.evaluation.diagnostics import Diagnostics
from imbauto.evaluation.estimates import Estimate
from imbauto.evaluation.metrics import LOWER_IS_BETTER
from imbauto.evaluation.period_score import PeriodScore
from imbauto.evaluation.terms import Distillation
from imbauto.evaluation.trial import Trial
from imbauto.notices import Notice

# On random labels, a cross-validated ROC AUC varies by this multiple of its interval's half-width.
NULL_ERROR_FACTOR = 1.15


def make_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class DataSummary:
    """The shape, classes and digest of a table. It contains no row values.

    Attributes
    ----------
    columns : tuple of str
        The columns that the model reads.
    classes : tuple of str
        The labels as text, in the order of `class_counts` and of every confusion matrix.
    digest : str
        A hash of the rows and labels.
    target : str, optional
        The name of the labels' column, if it had one.
    source : str, optional
        The name of the table's file, if `read_table` read it.
    inputs : tuple of InputColumn
        The type and the count of missing values of each of `columns`.
    """

    rows: int
    columns: tuple[str, ...]
    classes: tuple[str, ...]
    class_counts: tuple[int, ...]
    positive: str
    digest: str
    target: str | None = None
    source: str | None = None
    inputs: tuple[InputColumn, ...] = ()


@dataclass(frozen=True)
class Assessment:
    """A model's scores, from cross-validation or from new labelled rows.

    Attributes
    ----------
    objective, rule : str
        The objective, and a description of the rule that `predict` applies.
    threshold : float, optional
        The probability from which a row is flagged, if the rule has a single one.
    prevalence : float
        The fraction of positive rows that the scores assume.
    confusion : tuple of tuple of float
        Row counts, with true classes as rows and predicted ones as columns. It is empty,
        and `scores` has only those that need no threshold, if the rule's amounts are unknown.
    reweighted : bool
        Whether `prevalence` was passed as a parameter, rather than measured on the rows.
    diagnostics : Diagnostics, optional
        None if the rows have one class, and in a model migrated from format 1.
    """

    objective: str
    rule: str
    threshold: float | None
    prevalence: float
    scores: dict[str, Estimate]
    confusion: tuple[tuple[float, ...], ...]
    curves: Curves
    reweighted: bool = False
    diagnostics: Diagnostics | None = None

    @property
    def learned_something(self) -> bool:
        """Whether the ROC AUC is significantly above 0.5."""
        auc = self.scores["roc_auc"]
        return auc.value - 0.5 > NULL_ERROR_FACTOR * (auc.value - auc.low)


@dataclass(frozen=True)
class Profile:
    """A table's meta-features and complexity measures.

    Attributes
    ----------
    meta_features : dict of str to float
        Keys read ``group.name``, and are the same for every table. An unknown value is NaN.
        In a key, "minority" is the positive class and "majority" is all other rows.
    per_class : dict of str to list of float
        Each measure's values, in the order of the task's classes. Of very many classes, only a
        sample is measured, and the others are NaN.
    verdict : str
        A one-sentence summary of the main source of difficulty.
    sampled : bool
        Whether the measures come from part of the rows or columns.
    notices : tuple of Notice
        The measures that were skipped, and why.
    """

    meta_features: dict[str, float]
    per_class: dict[str, list[float]]
    overall: dict[str, float]
    gmean: dict[str, float]
    verdict: str
    sampled: bool = False
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Report:
    """The results of a fit: data summary, scores, trials, importances and notices.

    Attributes
    ----------
    validation : str
        A description of the folds.
    ranking_metric : str
        The metric that orders the leaderboard.
    importances : dict
        Each column's mean absolute effect on the log-odds, in descending order.
    settings : dict
        The estimator's parameters that affect the search, as JSON values.
    seconds : dict
        The wall time of each stage.
    plugins : dict
        For each plugin that a trial used: its package, and the versions of both.
    effect_curves : tuple of EffectCurve
        The partial dependence of the log-odds on the most important columns.
    period_scores : tuple of PeriodScore
        The score by time since training, if the rows have times.
    created : str, optional
        When the model was fitted, in ISO 8601. None in a model migrated from format 1.
    distillation : Distillation, optional
        Unless the model is a blend: its score difference from the blend, and its terms.
    text_terms : dict
        The common words that most raise the positive class's score, each relative to the first.
    """

    data: DataSummary
    assessment: Assessment
    validation: str
    ranking_metric: str
    trials: tuple[Trial, ...]
    profile: Profile
    importances: dict[str, float]
    notices: tuple[Notice, ...]
    settings: dict[str, Any]
    seconds: dict[str, float]
    plugins: dict[str, str]
    effect_curves: tuple[EffectCurve, ...] = ()
    period_scores: tuple[PeriodScore, ...] = ()
    created: str | None = field(default_factory=make_timestamp)
    distillation: Distillation | None = None
    text_terms: dict[str, float] = field(default_factory=dict)

    @property
    def scores(self) -> dict[str, Estimate]:
        """Each metric's estimate for new data, with its 95% interval."""
        return self.assessment.scores

    def describe_model(self) -> str:
        """Return the model's type, or the name of a blend's only member."""
        if self.distillation:
            return f"{self.distillation.model_type} model"
        names = [trial.name for trial in self.trials if trial.weight]
        return names[0] if len(names) == 1 else f"blend of {len(names)} pipelines"

    def ranked_trials(self) -> list[Trial]:
        """Return the trials sorted by `ranking_metric`, best first and unscored last."""
        sign = 1 if self.ranking_metric in LOWER_IS_BETTER else -1

        def get_sort_key(trial: Trial) -> tuple[float, int]:
            score = trial.metrics.get(self.ranking_metric, math.nan)
            return math.inf if math.isnan(score) else sign * score, trial.number

        return sorted(self.trials, key=get_sort_key)

    def leaderboard(self) -> pd.DataFrame:
        """Return one row per trial, best first."""
        return pd.DataFrame(
            {
                "name": trial.name,
                "status": trial.status,
                "weight": trial.weight,
                **trial.metrics,
                "seconds": trial.seconds,
                "treatment": trial.treatment,
                "learner": trial.learner,
                "number": trial.number,
                "reason": trial.reason,
            }
            for trial in self.ranked_trials()
        )


def summarise_data(schema: Schema, task: Task, y: object = None) -> DataSummary:
    return DataSummary(
        rows=len(task.y),
        columns=tuple(map(str, schema.used_columns)),
        classes=tuple(map(str, task.classes)),
        class_counts=tuple(task.class_counts.tolist()),
        positive=str(task.classes[task.positive]),
        digest=compute_digest(task),
        target=name if isinstance(name := getattr(y, "name", None), str) and name else None,
        source=get_source_name(y),
        inputs=summarise_inputs(schema, task),
    )

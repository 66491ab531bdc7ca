"""`calibrate`: add imbauto's calibration and decision rule to another library's fitted model."""

__lazy_modules__ = [
    "imbauto.model.evaluation",
    "imbauto.tracking.host_models",
    "imbauto.tracking.runs",
]

import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from imbauto.arrays import Floats, Labels
from imbauto.autologging import suspend_autologging
from imbauto.data.alignment import check_row_alignment
from imbauto.data.labels import match_labels
from imbauto.data.preparation import prepare_task
from imbauto.data.row_data import read_amounts
from imbauto.data.schema import Schema
from imbauto.data.table import Table
from imbauto.data.task import Task
from imbauto.evaluation.assessment import choose_and_assess_rule
from imbauto.evaluation.calibration import Calibration, to_margins
from imbauto.evaluation.decision import (
    Decision,
    Validation,
    calibrate_margins,
    check_prevalence,
    get_amount_column,
)
from imbauto.evaluation.estimates import Estimate
from imbauto.evaluation.folds import make_folds
from imbauto.evaluation.objectives import Objective, check_objective, get_ranking_metric
from imbauto.evaluation.report import Assessment, DataSummary, Profile, Report, summarise_data
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.ties import find_tied_rows
from imbauto.evaluation.trial import Trial
from imbauto.model.evaluation import Evaluation, evaluate_model
from imbauto.model.host_model import HostModel
from imbauto.model.queue_cases import make_queue_options
from imbauto.model.training_rows import TrainingRowIndex
from imbauto.notices import Notice, emit_warnings
from imbauto.pipelines.learner_adapter import AlignedClassifierMixin
from imbauto.seeds import resolve_seed
from imbauto.storage.pickles import migrate_pickles
from imbauto.tracking.config import Tracking
from imbauto.tracking.host_models import log_host_model
from imbauto.tracking.runs import open_run
from imbauto.warm_starts.host_models import (
    fit_copy,
    get_host_classes,
    predict_host_probabilities,
    predict_out_of_fold,
)

# Notices about column parsing are omitted, since the host model parses its own columns.
LABEL_NOTICE_KINDS = ("unlabelled", "label_variants", "few_rows", "oversampled", "class_weights")
FOLD_NOTICE_KINDS = ("entity", "drift")


@migrate_pickles
@dataclass(eq=False, repr=False)
class CalibratedModel(AlignedClassifierMixin, BaseEstimator):
    """A fitted model with a calibration and a decision rule.

    Attributes
    ----------
    model : object
        The host's model, unchanged.
    classes_ : ndarray
        The labels, sorted.
    assessment : Assessment
        The rule, its threshold, and the scores with their 95% intervals.
    data, validation, training_rows : optional
        The calibration rows' summary, out-of-fold probabilities and hashes. None in a pickle from
        imbauto 0.1.0.
    """

    model: Any
    classes_: Labels
    schema: Schema
    calibration: Calibration
    decision: Decision
    assessment: Assessment
    notices: tuple[Notice, ...]
    data: DataSummary | None
    validation: Validation | None
    training_rows: TrainingRowIndex | None

    @property
    def scores(self) -> dict[str, Estimate]:
        return self.assessment.scores

    @property
    def n_features_in_(self) -> int:
        return len(self.schema.columns)

    @property
    def feature_names_in_(self) -> Labels:
        return np.asarray(self.model.feature_names_in_)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a clone of `model` on these rows, and calibrate it for the same objective."""
        check_row_alignment(X, y=y, sample_weight=sample_weight)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        estimator, objective = fit_copy(self.model, X, y, weights), self.decision.objective
        positive, prevalence = self.classes_[self.decision.rule.positive], self.decision.prevalence
        refitted_model = calibrate(
            estimator,
            X,
            y,
            objective,
            positive=positive,
            prevalence=prevalence,
            sample_weight=weights,
        )
        self.__dict__.update(vars(refitted_model))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return calibrated probabilities, with columns in the order of `classes_`."""
        margins = to_margins(predict_host_probabilities(self.model, X, self.classes_))
        return self.decision.adjust(self.calibration.predict_proba(margins))

    def predict(self, X: Any) -> Labels:
        """Apply the decision rule."""
        return self._apply_rule(X, self.predict_proba(X))

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return each row's prediction and probabilities, as `ImbAutoClassifier` does."""
        probabilities, index = (
            self.predict_proba(X),
            X.index if isinstance(X, pd.DataFrame) else None,
        )
        table = pd.DataFrame(probabilities, index, self.classes_).add_prefix("probability_")
        table.insert(0, "prediction", self._apply_rule(X, probabilities))
        return table

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        by: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        baseline: Any = None,
        capacity: int | None = None,
        period: str | timedelta | float | None = None,
        entity_column: str | None = None,
        amount_column: str | None = None,
        time_column: str | None = None,
        tracking: bool | Tracking = False,
    ) -> Evaluation:
        """Score labelled rows, with the parameters of `ImbAutoClassifier.evaluate`.

        Rows that `calibrate` received are scored with their out-of-fold probabilities.
        """
        queue = make_queue_options(capacity, period, entity_column, amount_column, time_column)
        options = {"by": by, "groups": groups, "sample_weight": sample_weight, "baseline": baseline}
        host_model = self._to_host_model()
        with open_run(tracking, "evaluate") as run:
            result = evaluate_model(host_model, X, y, queue=queue, **options)
            run.link_model(host_model, None)
            run.link_table(X)
            run.log_evaluation(result)
        return result

    def log(self, tracking: Tracking | None = None) -> str | None:
        """Log the scores, and the model as a pickle, to MLflow. Return the run's id."""
        return log_host_model(self, self._to_host_model(), tracking or True)

    def __sklearn_clone__(self) -> Self:
        # The constructor takes fitted state. Sharing it is safe, since `fit` only replaces it.
        return copy.copy(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __repr__(self) -> str:
        return f"CalibratedModel({type(self.model).__name__}: {self.assessment.rule})"

    def _apply_rule(self, X: Any, probabilities: Floats) -> Labels:
        amounts = read_amounts(X, self.schema, self.decision.amount_column)
        return np.asarray(self.classes_[self.decision.rule.apply(probabilities, amounts)])

    def _predict_rows(self, X: Any) -> tuple[Floats, Floats]:
        return _compute_row_keys(self.schema, X), self.predict_proba(X)

    def _to_host_model(self) -> HostModel:
        name, classes = type(self.model).__name__, tuple(map(str, self.classes_))
        row_count = round(np.sum(self.assessment.confusion))
        positive = classes[self.decision.rule.positive]
        report = Report(
            data=self.data
            or DataSummary(row_count, self.schema.columns, classes, (), positive, ""),
            assessment=self.assessment,
            validation="",
            ranking_metric=get_ranking_metric(self.decision.objective),
            trials=(Trial(0, name, "", name, "done", "", seconds=0.0, weight=1.0),),
            profile=Profile({}, {}, {}, {}, ""),
            importances={},
            notices=self.notices,
            settings={},
            seconds={},
            plugins={},
            created=None,
        )
        return HostModel(
            self.schema,
            self.classes_,
            self.validation,
            self.decision,
            report,
            self.training_rows,
            self._predict_rows,
        )


@suspend_autologging()
def calibrate(
    model: Any,
    X: Any,
    y: Any,
    objective: Objective = "gmean",
    *,
    held_out: bool = False,
    positive: Any = None,
    prevalence: float | None = None,
    groups: Any = None,
    times: Any = None,
    sample_weight: Any = None,
    random_state: int | None = 0,
) -> CalibratedModel:
    """Calibrate a fitted model's probabilities, and choose its decision rule.

    Parameters
    ----------
    model : classifier
        A fitted `flaml.AutoML`, `TabularPredictor`, `GridSearchCV` or scikit-learn classifier.
        It is not changed.
    X, y
        The model's training rows. Clones are refitted on five folds to get out-of-fold
        predictions. For a search, only the best estimator is refitted.
    held_out : bool
        If true, `X` is not training data, and nothing is refitted. AutoGluon requires this.
    objective, positive, prevalence, random_state
        As for `ImbAutoClassifier`.
    groups, times, sample_weight
        As for `ImbAutoClassifier.fit`. Times matter only for refitting.
    """
    objective, seed = check_objective(objective), resolve_seed(random_state)
    check_prevalence(prevalence)
    classes = get_host_classes(model)
    times = None if held_out else times
    row_data = {"groups": groups, "times": times, "sample_weight": sample_weight}
    schema, task = prepare_task(
        X, y, positive=positive, infer_folds=not held_out, seed=seed, **row_data
    )
    task = _reindex_classes(task, classes)
    folds = make_folds(task, seed=seed)
    rows = task.rows[folds.validated_rows]
    if held_out:
        probabilities = predict_host_probabilities(model, X, classes)[rows]
    else:
        probabilities = predict_out_of_fold(model, X, task, folds)

    targets = OutOfFoldTargets.from_folds(task, folds, np.ones(len(task.y)))
    calibration, validation = calibrate_margins(to_margins(probabilities), targets)
    is_tied = find_tied_rows(task.compute_row_keys()[folds.validated_rows], targets.fold_indices)
    if is_tied.any() and not held_out:
        margins = to_margins(predict_host_probabilities(model, X, classes)[rows])
        tied_probabilities = np.where(
            is_tied, calibration.predict_proba(margins)[:, task.positive], np.nan
        )
        validation = replace(validation, tied_probabilities=tied_probabilities)
    amounts = read_amounts(X, schema, get_amount_column(objective))
    amounts = None if amounts is None else amounts[rows]
    positive_label = str(classes[task.positive])
    decision, assessment, notices = choose_and_assess_rule(
        validation, objective, positive_label, prevalence, amounts, is_held_out=held_out
    )
    kinds = LABEL_NOTICE_KINDS + FOLD_NOTICE_KINDS
    notices = (*(notice for notice in task.notices if notice.kind in kinds), *notices)
    emit_warnings(notices)
    keyed_task = replace(task, X=_compute_row_keys(schema, X)[task.rows])
    training_rows = TrainingRowIndex.from_task(keyed_task, folds.validated_rows)
    data = summarise_data(schema, task, y)
    return CalibratedModel(
        model,
        classes,
        schema,
        calibration,
        decision,
        assessment,
        notices,
        data,
        validation,
        training_rows,
    )


def _compute_row_keys(schema: Schema, X: Any) -> Floats:
    """Return a matrix in which only equal rows of `X` are equal, including their texts."""
    table = Table.from_input(X)
    matrix, _ = schema.convert(table, {})
    sparse = table.to_sparse() if issparse(X) else None
    empty_array: Any = np.empty(0)
    task = Task(
        matrix,
        empty_array,
        (),
        (),
        empty_array,
        0,
        empty_array,
        texts=schema.read_texts(table, {}),
        sparse=sparse,
    )
    return task.compute_row_keys()


def _reindex_classes(task: Task, classes: Labels) -> Task:
    """Index the labels of `task` by the model's `classes`, since held-out rows may lack one."""
    class_indices = match_labels(task.classes, classes)
    factors = None
    if task.rebalancing_factors is not None:
        factors = np.ones(len(classes))
        factors[class_indices] = task.rebalancing_factors
    y, positive = class_indices[task.y], int(class_indices[task.positive])
    return replace(task, classes=classes, y=y, positive=positive, rebalancing_factors=factors)

"""`FittedModel`: the state that a fit produces and a model file stores."""

__lazy_modules__ = ["imbauto.evaluation.assessment", "imbauto.model.distillation.description"]

from dataclasses import dataclass, replace
from typing import Self

from imbauto.arrays import Labels
from imbauto.data.schema import Schema
from imbauto.evaluation.assessment import DECISION_NOTICE_KINDS, choose_and_assess_rule
from imbauto.evaluation.decision import Decision, Validation
from imbauto.evaluation.objectives import Objective
from imbauto.evaluation.report import Report
from imbauto.evaluation.trial import Member
from imbauto.model.distillation.description import update_scale
from imbauto.model.drift.reference import DriftReference
from imbauto.model.ensemble import Ensemble
from imbauto.model.event_features import EventFeatures
from imbauto.model.explanation import Explainer
from imbauto.model.training_rows import TrainingRowIndex
from imbauto.search.planning import Plan


@dataclass(frozen=True, eq=False)
class FittedModel:
    """The state of a saved model: enough to predict, choose a new rule and resume the search.

    Attributes
    ----------
    unselected_members : tuple of Member
        Trials outside the blend, without their estimators. A resumed fit needs them to correct
        its scores for selection bias.
    training_rows : TrainingRowIndex, optional
        None in a model migrated from format 1.
    events : EventFeatures, optional
        The history features, which follow those of `schema` in the matrix.
    """

    schema: Schema
    classes: Labels
    plan: Plan
    ensemble: Ensemble
    validation: Validation
    decision: Decision
    explainer: Explainer
    report: Report
    unselected_members: tuple[Member, ...] = ()
    training_rows: TrainingRowIndex | None = None
    events: EventFeatures | None = None
    drift_reference: DriftReference | None = None

    @property
    def time_column(self) -> str | None:
        """The column that was `times` at fit, or else the only date column."""
        if self.events is not None:
            return self.events.schema.time_column
        dates = self.schema.find_columns(["date"])
        return self.report.settings.get("times") or (dates[0] if len(dates) == 1 else None)

    @property
    def input_schema(self) -> Schema:
        """Every column that prediction needs, including the time and the entities."""
        return self.schema if self.events is None else self.events.extend_schema(self.schema)

    def without_history(self) -> Self:
        return replace(self, events=self.events and replace(self.events, history=None))

    def with_decision(self, objective: Objective, prevalence: float | None) -> Self:
        """Return a copy whose rule is chosen for `objective` from the stored `validation`."""
        decision, assessment, notices = choose_and_assess_rule(
            self.validation, objective, self.report.data.positive, prevalence
        )
        if decision.amount_column == self.decision.amount_column:
            rule = replace(decision.rule, mean_amount=self.decision.rule.mean_amount)
            decision = replace(decision, rule=rule)
        other_notices = (
            notice for notice in self.report.notices if notice.kind not in DECISION_NOTICE_KINDS
        )
        report = replace(self.report, assessment=assessment, notices=(*other_notices, *notices))
        return replace(self, decision=decision, report=report).with_current_terms()

    def with_current_terms(self) -> Self:
        """Return a copy with the report's term slope and intercepts recomputed."""
        if self.report.distillation is None:
            return self
        summary = update_scale(self.report.distillation, self.ensemble.calibration, self.decision)
        return replace(self, report=replace(self.report, distillation=summary))

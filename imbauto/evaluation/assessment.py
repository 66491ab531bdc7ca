"""Build the report's `Assessment` of a decision rule, and the notices about that rule."""

from collections.abc import Iterator

from imbauto.arrays import Floats
from imbauto.evaluation.curves import compute_curves, compute_score_distribution
from imbauto.evaluation.decision import Decision, Validation, choose_decision
from imbauto.evaluation.diagnostics import compute_diagnostics
from imbauto.evaluation.estimates import Predictions
from imbauto.evaluation.objectives import Objective
from imbauto.evaluation.report import Assessment
from imbauto.notices import Notice

DECISION_NOTICE_KINDS = ("constraint", "nothing_learned", "unscored_rule")
# Cross-validation reuses each row for training, so its scores vary more than a test set's would
# (Bates, Hastie and Tibshirani 2024).
CV_STANDARD_ERROR_FACTOR = 1.27


def choose_and_assess_rule(
    validation: Validation,
    objective: Objective,
    positive_label: str,
    prevalence: float | None,
    amounts: Floats | None = None,
    *,
    is_held_out: bool = False,
) -> tuple[Decision, Assessment, tuple[Notice, ...]]:
    """Return the decision rule for `objective`, its cross-fitted scores and its notices.

    `is_held_out` means that the rows of `validation` are a test set, not cross-validation folds.
    """
    decision, predictions = choose_decision(validation, objective, prevalence, amounts)
    error_factor = 1.0 if is_held_out else CV_STANDARD_ERROR_FACTOR
    assessment = assess_predictions(decision, predictions, positive_label, error_factor)
    return decision, assessment, tuple(_make_notices(decision, assessment))


def assess_predictions(
    decision: Decision, predictions: Predictions, positive_label: str, error_factor: float = 1.0
) -> Assessment:
    distribution = compute_score_distribution(predictions)
    positive_count = int((predictions.y == predictions.positive).sum())
    return Assessment(
        objective=str(decision.objective),
        rule=_describe_rule(decision, positive_label),
        threshold=decision.rule.threshold,
        prevalence=predictions.prevalence,
        scores=predictions.compute_estimates(error_factor=error_factor),
        confusion=predictions.compute_confusion_matrix(),
        curves=compute_curves(distribution, positive_count),
        reweighted=decision.prevalence is not None,
        diagnostics=compute_diagnostics(distribution),
    )


def _describe_rule(decision: Decision, positive_label: str) -> str:
    rule = decision.rule
    if rule.class_weights is not None:
        return "Predict the class whose probability is highest, after allowing for its rarity."
    if rule.threshold is None:
        return (
            f"Predict {positive_label} when its odds times {decision.amount_column} exceed "
            f"{rule.false_alarm:g}, the cost of a false alarm."
        )
    return f"Predict {positive_label} when its probability is at least {rule.threshold:.3g}."


def _make_notices(decision: Decision, assessment: Assessment) -> Iterator[Notice]:
    if decision.rule.warning:
        yield Notice("constraint", decision.rule.warning)
    if not assessment.confusion:
        yield Notice(
            "unscored_rule",
            f"The model stores no values of column {decision.amount_column!r}, so the new rule has "
            "no scores. Call evaluate on labelled rows to compute them.",
        )
    if not assessment.learned_something:
        yield Notice(
            "nothing_learned",
            f"The ROC AUC is {assessment.scores['roc_auc']}, which is not significantly above the "
            "0.5 of a random classifier. Do not rely on this model.",
        )

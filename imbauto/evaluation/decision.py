"""Choose a decision rule for an objective and prevalence, and cross-fit its predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.errors import ImbAutoError
from imbauto.evaluation.calibration import Calibration, fit_platt_scaling
from imbauto.evaluation.estimates import Predictions
from imbauto.evaluation.objectives import Cost, Objective
from imbauto.evaluation.rules import Rule, choose_rule
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.ties import assign_tied_probabilities


@dataclass(frozen=True, eq=False)
class Validation:
    """Out-of-fold predictions, stored so that a new rule can be chosen without refitting.

    Attributes
    ----------
    probabilities : ndarray of shape (rows, classes)
        The blend's calibrated out-of-fold probabilities.
    cross_fitted_probabilities : ndarray of shape (rows, classes)
        The probabilities from blends that were selected without each row's fold.
    tied_probabilities : ndarray of shape (rows,), optional
        The final model's probability of the positive class for rows in a large group of
        equal scores, and NaN for the remaining rows.
    """

    targets: OutOfFoldTargets
    probabilities: Floats
    cross_fitted_probabilities: Floats
    tied_probabilities: Floats | None = None


@dataclass(frozen=True)
class Decision:
    """The prevalence adjustment and rule that map the blend's probabilities to classes.

    Attributes
    ----------
    odds_factor : float
        Multiplies the odds of the positive class, for use at another prevalence.
    """

    objective: Objective
    rule: Rule
    prevalence: float | None = None
    odds_factor: float = 1.0

    @property
    def amount_column(self) -> str | None:
        return get_amount_column(self.objective)

    def adjust(self, probabilities: Floats) -> Floats:
        return _scale_odds(probabilities, self.rule.positive, self.odds_factor)

    def compute_costs(self, y: Ints, y_pred: Ints, amounts: Floats | None) -> Floats | None:
        """Return the cost of each row's prediction, or None if the objective is not a `Cost`."""
        if not isinstance(self.objective, Cost):
            return None
        is_positive, is_flagged = y == self.rule.positive, y_pred == self.rule.positive
        miss_cost = self.objective.miss if amounts is None else self.rule.fill_amounts(amounts)
        error_masks = [is_positive & ~is_flagged, is_flagged & ~is_positive]
        return np.select(error_masks, [miss_cost, self.objective.false_alarm], 0.0)


def calibrate_margins(
    margins: Floats,
    targets: OutOfFoldTargets,
    fit_calibrator: Callable[[Floats, OutOfFoldTargets], Calibration] = fit_platt_scaling,
) -> tuple[Calibration, Validation]:
    """Fit a calibration to one model's out-of-fold `margins`, and cross-fit it for scoring."""

    def predict_held_out(is_held_out: Mask) -> Floats:
        fold_calibration = fit_calibrator(margins[~is_held_out], targets.take(~is_held_out))
        return fold_calibration.predict_proba(margins[is_held_out])

    calibration = fit_calibrator(margins, targets)
    probabilities = calibration.predict_proba(margins)
    fold_probabilities = targets.cross_fit(predict_held_out, like=probabilities)
    return calibration, Validation(targets, probabilities, fold_probabilities)


def get_amount_column(objective: Objective) -> str | None:
    """Return the name of the column of false-negative costs, if `objective` has one."""
    miss_cost = objective.miss if isinstance(objective, Cost) else None
    return miss_cost if isinstance(miss_cost, str) else None


def check_prevalence(prevalence: object) -> None:
    if prevalence is not None and not (isinstance(prevalence, Real) and 0 < float(prevalence) < 1):
        raise ImbAutoError(f"prevalence must be a number in (0, 1); got {prevalence!r}.")


def choose_decision(
    validation: Validation,
    objective: Objective,
    prevalence: float | None = None,
    amounts: Floats | None = None,
) -> tuple[Decision, Predictions]:
    """Return the decision for `objective`, and its cross-fitted predictions.

    Tied rows are predicted by the final rule, since it cannot split them as a fold's rule can.
    `amounts` is each validated row's false-negative cost. If `objective` needs it and it is None,
    the rule is still chosen, but the returned `predicted` is None.
    """
    targets, positive = validation.targets, validation.targets.positive
    odds_factor = 1.0
    if prevalence is not None:
        base_rate = float(targets.class_proportions[positive])
        odds_factor = prevalence / (1 - prevalence) * (1 - base_rate) / base_rate
        weights = targets.weights * np.where(targets.is_positive, odds_factor, 1.0)
        targets = replace(targets, weights=weights * targets.weights.sum() / weights.sum())
    probabilities, is_tied = _substitute_tied_rows(validation)
    probabilities = _scale_odds(probabilities, positive, odds_factor)
    fold_probabilities = _scale_odds(validation.cross_fitted_probabilities, positive, odds_factor)
    rule = choose_rule(objective, probabilities, targets, amounts)
    decision = Decision(objective, rule, prevalence, odds_factor)

    y, weights = targets.y, targets.weights
    predictions = Predictions(y, None, fold_probabilities, positive, weights, targets.groups)
    if decision.amount_column is not None and amounts is None:
        return decision, predictions

    def predict_held_out(is_test: Mask) -> Ints:
        fold_rule = choose_rule(
            objective, fold_probabilities[~is_test], targets.take(~is_test), amounts
        )
        fold_amounts = None if amounts is None else amounts[is_test]
        return fold_rule.apply(fold_probabilities[is_test], fold_amounts)

    predicted_labels = targets.cross_fit(predict_held_out, like=y)
    tied_amounts = None if amounts is None else amounts[is_tied]
    predicted_labels[is_tied] = decision.rule.apply(probabilities[is_tied], tied_amounts)
    costs = decision.compute_costs(y, predicted_labels, amounts)
    return decision, replace(predictions, predicted=predicted_labels, costs=costs)


def _substitute_tied_rows(validation: Validation) -> tuple[Floats, Mask]:
    """Return `validation.probabilities`, with the final model's values for the tied rows."""
    targets, positive = validation.targets, validation.targets.positive
    if validation.tied_probabilities is None:
        return validation.probabilities, np.zeros(len(targets.y), dtype=bool)
    assigned_probabilities = assign_tied_probabilities(
        validation.tied_probabilities,
        validation.cross_fitted_probabilities[:, positive],
        targets.fold_indices,
    )
    is_tied = ~np.isnan(assigned_probabilities)
    tied_rows = validation.probabilities[is_tied].clip(1e-300)
    tied_rows[:, positive] = 0
    tied_rows *= (1 - assigned_probabilities[is_tied, None]) / tied_rows.sum(axis=1, keepdims=True)
    tied_rows[:, positive] = assigned_probabilities[is_tied]
    probabilities = validation.probabilities.copy()
    probabilities[is_tied] = tied_rows
    return probabilities, is_tied


def _scale_odds(probabilities: Floats, positive: int, odds_factor: float) -> Floats:
    if odds_factor == 1:
        return probabilities
    odds = probabilities.copy()
    odds[:, positive] *= odds_factor
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))

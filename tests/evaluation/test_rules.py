import numpy as np
import pytest
from scipy.special import expit

from imbauto import Cost, ImbAutoError, MaxFlagged, MinPrecision, MinRecall
from imbauto.evaluation.decision import Validation, choose_decision
from imbauto.evaluation.objectives import check_objective
from imbauto.evaluation.rules import choose_rule
from imbauto.evaluation.targets import OutOfFoldTargets


def make_calibrated_scores(row_count, seed=0, logit_std=2.0):
    rng = np.random.default_rng(seed)
    scores = expit(rng.normal(-4, logit_std, row_count))
    y = (rng.random(row_count) < scores).astype(int)
    targets = OutOfFoldTargets(y, 2, 1, np.ones(row_count), np.arange(row_count) % 5)
    return np.column_stack([1 - scores, scores]), targets


def score_on_new_rows(objective):
    """Return the mean recall, precision and flagged fraction of rules chosen on small samples."""
    test_probabilities, test_targets = make_calibrated_scores(50_000, seed=999)
    results = []
    for seed in range(40):
        is_flagged = (
            choose_rule(objective, *make_calibrated_scores(1000, seed)).apply(test_probabilities)
            == 1
        )
        results.append(
            [
                is_flagged[test_targets.y == 1].mean(),
                test_targets.y[is_flagged].mean(),
                is_flagged.mean(),
            ]
        )
    return np.mean(results, axis=0)


def test_constraints_hold_on_new_rows():
    assert 0.89 < score_on_new_rows(MinRecall(0.9))[0] < 0.93
    assert 0.48 < score_on_new_rows(MinPrecision(0.5))[1] < 0.56
    assert 0.046 < score_on_new_rows(MaxFlagged(0.05))[2] < 0.053


@pytest.mark.parametrize("objective", ["balanced_accuracy", "gmean", "roc_auc"])
def test_mean_recall_threshold_is_near_prevalence(objective):
    probabilities, targets = make_calibrated_scores(1000)
    threshold = choose_rule(objective, probabilities, targets).threshold
    assert threshold == pytest.approx(targets.y.mean(), rel=0.35)


def test_costs_give_the_bayes_threshold():
    assert choose_rule(Cost(miss=90, false_alarm=10), *make_calibrated_scores(100)).threshold == 0.1


def test_large_amount_is_flagged_at_low_probability():
    rule = choose_rule(Cost("amount", 5), *make_calibrated_scores(100), np.full(100, 1000.0))
    predicted_labels = rule.apply(np.tile([0.98, 0.02], (3, 1)), np.array([10, 10_000, np.nan]))
    assert predicted_labels.tolist() == [0, 1, 1]


def test_infeasible_constraint_sets_warning():
    assert "99%" in choose_rule(MinRecall(0.99), *make_calibrated_scores(300)).warning
    assert (
        "90%"
        in choose_rule(MinPrecision(0.9), *make_calibrated_scores(3000, logit_std=0.3)).warning
    )
    assert not choose_rule(MinRecall(0.8), *make_calibrated_scores(1000)).warning


def test_tied_scores_never_exceed_max_flagged():
    _, targets = make_calibrated_scores(500)
    tied_probabilities = np.tile([0.9, 0.1], (500, 1))
    rule = choose_rule(MaxFlagged(0.05), tied_probabilities, targets)
    assert not rule.apply(tied_probabilities).any()
    assert "5.0%" in rule.warning


def test_prevalence_adjusts_probabilities_and_scores():
    probabilities, targets = make_calibrated_scores(20_000)
    validation = Validation(targets, probabilities, probabilities)
    decision, predictions = choose_decision(validation, "gmean", prevalence=0.01)
    assert predictions.prevalence == pytest.approx(0.01)
    mean = np.average(decision.adjust(probabilities)[:, 1], weights=predictions.weights)
    assert mean == pytest.approx(0.01, rel=0.1)
    unadjusted_metrics = choose_decision(validation, "gmean")[1].compute_metrics()
    assert predictions.compute_metrics()["roc_auc"] == pytest.approx(unadjusted_metrics["roc_auc"])
    assert predictions.compute_metrics()["precision"] < unadjusted_metrics["precision"] / 3


@pytest.mark.parametrize(
    "make_objective",
    [
        lambda: MinRecall(90),
        lambda: MaxFlagged(0),
        lambda: Cost(-1, 1),
        lambda: Cost(1, float("nan")),
        lambda: check_objective("accuracy"),
    ],
)
def test_invalid_objectives_are_rejected(make_objective):
    with pytest.raises(ImbAutoError):
        make_objective()

import re
from dataclasses import replace

import pytest

from imbauto import Trial
from imbauto.reporting.gains import compute_baseline_gains, compute_treatment_gains


def replace_trials(report, scores, metric="roc_auc"):
    trials = []
    for number, (name, score) in enumerate(scores.items()):
        treatment, _, learner = re.sub(r"\(.*?\)", "", name).rpartition("+")
        metrics = dict.fromkeys(("roc_auc", "average_precision", "log_loss"), score)
        outcome = ("failed", "No.", 0.0, {}) if score is None else ("done", "", 0.0, metrics)
        trials.append(Trial(number, name, treatment, learner, *outcome))
    return replace(report, trials=tuple(trials), ranking_metric=metric)


@pytest.mark.parametrize(
    ("scores", "expected_baselines"),
    [
        ({"logistic": 0.9, "lightgbm": 0.7}, {"lightgbm"}),
        ({"smote+c45": 0.9, "c45": 0.6, "knn": 0.7, "lightgbm": None}, {"knn"}),
        ({"smote+lightgbm": 0.9}, set()),
    ],
)
def test_baseline_is_lightgbm_or_best_untreated_trial(model, scores, expected_baselines):
    gains = compute_baseline_gains(replace_trials(model.report_, scores))
    assert {gain.baseline for gain in gains} == expected_baselines


def test_only_roc_auc_is_compared_at_another_prevalence(model):
    scores = {"lightgbm": 0.7}
    assert len(compute_baseline_gains(replace_trials(model.report_, scores))) == 3
    reweighted_report = replace_trials(model.with_decision(prevalence=0.01).report_, scores)
    assert [gain.metric for gain in compute_baseline_gains(reweighted_report)] == ["roc_auc"]


def test_treatment_gain_requires_same_learner_and_hyperparameters(model):
    scores = {
        "knn": 0.6,
        "smote+knn": 0.65,
        "smote(rate=0.5)+knn": 0.7,
        "smote+knn(n_neighbors=3)": 0.95,
        "lightgbm": 0.9,
        "weighted+lightgbm": 0.8,
        "tomek+c45": 0.99,
        "logistic": 0.5,
        "smote+spline_logistic": 0.9,
    }
    gains = compute_treatment_gains(replace_trials(model.report_, scores))
    assert [(gain.subject, gain.baseline, round(gain.change, 2)) for gain in gains] == [
        ("smote", "knn", 0.1),
        ("weighted", "lightgbm", -0.1),
    ]


def test_a_lower_log_loss_is_an_improvement(model):
    report = replace_trials(model.report_, {"c45": None, "knn": 0.6, "smote+knn": 0.4}, "log_loss")
    assert [trial.name for trial in report.ranked_trials()] == ["smote+knn", "knn", "c45"]
    assert compute_treatment_gains(report)[0].improvement == pytest.approx(0.2)

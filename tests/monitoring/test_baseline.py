import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss, recall_score, roc_auc_score

import imbauto


@pytest.fixture(scope="module")
def labelled_rows(make_payments):
    return make_payments(1500, 7)


def test_score_baseline_is_compared_at_equal_flag_count(model, labelled_rows):
    X, y = labelled_rows
    is_fraud, is_flagged = y == "fraud", model.predict(X) == "fraud"
    evaluation = model.evaluate(X, y, baseline="noise")
    model_auc = roc_auc_score(is_fraud, model.predict_proba(X)[:, 1])
    difference = evaluation.differences["roc_auc"]
    assert difference.value == pytest.approx(model_auc - roc_auc_score(is_fraud, X["noise"]))
    assert 0 < difference.low < difference.value < difference.high
    is_top = X["noise"].rank(ascending=False) <= is_flagged.sum()
    expected_value = recall_score(is_fraud, is_flagged) - recall_score(is_fraud, is_top)
    assert evaluation.differences_at_equal_flags["recall"].value == pytest.approx(expected_value)
    assert set(evaluation.differences) == {"roc_auc", "average_precision"}


@pytest.mark.parametrize("spelling", [(False, True), (0, 1), ("no", "yes"), ("fine", "fraud")])
def test_rule_baseline_sets_flag_count(model, labelled_rows, spelling):
    X, y = labelled_rows
    rule_flags = X["strong"] > 1.5
    evaluation = model.evaluate(X, y, baseline=[spelling[flag] for flag in rule_flags.tolist()])
    rule_recall = recall_score(y == "fraud", rule_flags)
    assert evaluation.baseline.equal_flagged == pytest.approx(rule_flags.mean())
    assert evaluation.baseline.equal_flag_scores["recall"].baseline == pytest.approx(rule_recall)
    expected_value = evaluation.scores["recall"].value - rule_recall
    assert evaluation.differences["recall"].value == pytest.approx(expected_value)


def test_lower_loss_gives_positive_difference(model, labelled_rows):
    X, y = labelled_rows
    prior_model = DummyClassifier().fit(X, y)
    cost_model = model.with_decision(imbauto.Cost(miss=10, false_alarm=1))
    differences = cost_model.evaluate(X, y, baseline=prior_model).differences
    expected_value = log_loss(y, prior_model.predict_proba(X)) - log_loss(y, model.predict_proba(X))
    assert differences["log_loss"].value == pytest.approx(expected_value)
    assert differences["cost"].low > 0
    assert model.evaluate(X, y, baseline=model).differences["f1"] == imbauto.Estimate(0, 0, 0)


def test_groups_and_weights_are_respected(model, labelled_rows):
    X, y = labelled_rows
    rows = np.repeat(np.arange(500), 4)
    duplicated_rows, labels = X.iloc[rows].reset_index(drop=True), y.to_numpy()[rows]
    ungrouped_difference, grouped_difference = (
        model.evaluate(duplicated_rows, labels, baseline="noise", groups=groups).differences[
            "roc_auc"
        ]
        for groups in (None, rows)
    )
    width_ratio = (grouped_difference.high - grouped_difference.low) / (
        ungrouped_difference.high - ungrouped_difference.low
    )
    assert width_ratio == pytest.approx(2, abs=0.35)

    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    paired_scores = model.evaluate(X, y, baseline="noise", sample_weight=weights).baseline.scores
    expected_value = roc_auc_score(y == "fraud", X["noise"], sample_weight=weights)
    assert paired_scores["roc_auc"].baseline == pytest.approx(expected_value)


def test_rows_without_a_baseline_are_excluded_from_both(model, labelled_rows):
    X, y = labelled_rows
    with pytest.warns(imbauto.ImbAutoWarning, match="'weak'"):
        assert model.evaluate(X, y, baseline="weak").baseline.rows == X["weak"].count()


@pytest.mark.parametrize(
    ("baseline", "name"),
    [
        ("absent", "absent"),
        ("shop", "shop"),
        ([0.5, 0.2], "baseline"),
        (DummyClassifier().fit([[0], [1]], ["cat", "dog"]), "classes"),
    ],
)
def test_invalid_baseline_is_rejected(model, labelled_rows, baseline, name):
    with pytest.raises(imbauto.ImbAutoError, match=name):
        model.evaluate(*labelled_rows, baseline=baseline)

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import imbauto

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


def get_member_weights(model):
    return {trial.name: trial.weight for trial in model.report_.trials if trial.weight}


def test_recalibration_matches_new_prevalence(model, make_payments):
    X, y = make_payments(3000, 3, level=-1.8)
    old_probabilities = model.predict_proba(X)[:, 1]
    model.with_calibration(X, y, objective=imbauto.MaxFlagged(0.1)).save("model")
    updated_model = imbauto.load("model")
    new_probabilities = updated_model.predict_proba(X)[:, 1]
    assert new_probabilities.mean() == pytest.approx(np.mean(y == "fraud"), abs=0.003)
    assert np.corrcoef(logit(old_probabilities), logit(new_probabilities))[0, 1] == pytest.approx(1)
    assert np.mean(updated_model.predict(X) == "fraud") == pytest.approx(0.1, abs=0.015)
    assert np.sum(updated_model.report_.assessment.confusion) == 3000
    np.testing.assert_array_equal(model.predict_proba(X)[:, 1], old_probabilities)
    assert updated_model.detect_drift(X, times=False).status == "ok"


def test_recalibration_rescales_the_effect_curves(model, make_payments):
    X, y = make_payments(3000, 3)
    # Noise that the labels do not depend on makes the model overconfident.
    X["strong"] += np.random.default_rng(0).normal(0, 2, len(X))
    models = model, model.with_calibration(X, y)
    slope = np.polyfit(*(logit(classifier.predict_proba(X)[:, 1]) for classifier in models), 1)[0]
    old_effects, new_effects = (
        np.concatenate([curve.effects for curve in classifier.report_.effect_curves])
        for classifier in models
    )
    assert slope < 0.8
    np.testing.assert_allclose(new_effects, slope * old_effects, atol=1e-4)


def test_few_positive_rows_update_only_intercept(model, make_payments):
    X, y = make_payments(120, 4)
    updated_model = model.with_calibration(X, y)
    shifts = logit(updated_model.predict_proba(X)[:, 1]) - logit(model.predict_proba(X)[:, 1])
    assert np.ptp(shifts) < 1e-6
    assert updated_model.predict_proba(X)[:, 1].mean() == pytest.approx(
        np.mean(y == "fraud"), abs=0.005
    )
    assert "intercept_only" in [notice.kind for notice in updated_model.report_.notices]
    with pytest.raises(imbauto.ImbAutoError, match="'fraud'"):
        model.with_calibration(X, ["fine"] * 120)


def test_refit_keeps_members_regardless_of_time_budget(make_payments, fit_model):
    X, y = make_payments(500, 5)
    candidate_names = ["logistic", "naive_bayes", "weighted+logistic"]
    original_model = fit_model(
        X, y, {"times": "day"}, include=candidate_names, max_trials=3, objective="f1"
    )
    original_model.save("model")
    X, y = make_payments(500, 6)
    loaded_model = imbauto.load("model").set_params(tracking=False, time_budget=1e-3)
    refitted_model = loaded_model.refit_members(X.assign(extra=X["strong"] * 2), y)
    assert len(get_member_weights(original_model)) > 1
    assert get_member_weights(refitted_model) == pytest.approx(get_member_weights(original_model))
    assert len(refitted_model.leaderboard_) == len(get_member_weights(original_model))
    assert refitted_model.report_.data.columns == original_model.report_.data.columns
    assert refitted_model.report_.validation == original_model.report_.validation
    assert refitted_model.report_.assessment.objective == "f1"
    np.testing.assert_array_equal(loaded_model.predict_proba(X), original_model.predict_proba(X))


def test_refit_keeps_column_types_and_stores_no_email_address(make_imbalanced_table, fit_model):
    X, y = make_imbalanced_table()
    original_model = fit_model(X, y)
    codes = X["shop"].map({"north": 1, "south": 2, "web": 3})
    refitted_model = original_model.refit_members(X.assign(shop=codes), y)
    assert refitted_model.fitted_.schema.levels == original_model.fitted_.schema.levels
    email_model = original_model.refit_members(
        X.assign(shop=X["shop"].replace("web", "ann@example.com")), y
    )
    assert "example.com" not in repr(email_model.fitted_.schema.formats)
    with pytest.raises(imbauto.ImbAutoError, match="strong"):
        original_model.refit_members(X.drop(columns="strong"), y)


def test_unfinished_included_candidate_is_reported(make_imbalanced_table, fit_model):
    model = fit_model(*make_imbalanced_table(), include=["logistic", "naive_bayes"])
    (notice,) = (
        report_notice
        for report_notice in model.report_.notices
        if report_notice.kind == "unfinished_candidate"
    )
    assert "naive_bayes" in notice.message


def run_lifecycle(model, X, y):
    """Return the recalibrated and the refitted model, after checking that each step works."""
    assert model.detect_drift(X).status == "ok"
    updated_models = model.with_calibration(X, y), model.refit_members(X, y)
    differences = updated_models[0].evaluate(X, y, baseline=model).differences
    assert differences["roc_auc"].value == pytest.approx(0, abs=0.03)
    assert updated_models[1].report_.data.columns == model.report_.data.columns
    return updated_models


def test_multiclass_array_model_can_be_monitored_and_updated(fit_model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    y = np.digitize(X[:, 0] + rng.normal(size=1200) / 2, [0.3, 1.4])
    model = fit_model(X[:600], y[:600])
    assert all(
        len(updated_model.classes_) == 3 for updated_model in run_lifecycle(model, X[600:], y[600:])
    )
    assert model.detect_drift(X[600:] * [100, 1, 1]).affected_columns == ["x0"]


def test_updated_scorecard_keeps_model_type(make_imbalanced_table, fit_model):
    options = {"model_type": "scorecard", "monotone_constraints": {"strong": 1}}
    model = fit_model(*make_imbalanced_table(), time_budget=20, **options)
    for updated_model in run_lifecycle(model, *make_imbalanced_table(seed=1)):
        assert updated_model.model_type == "scorecard"
        assert len(updated_model.terms_)


def test_text_model_can_be_monitored_and_updated(fit_model):
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.2
    words = rng.choice([f"word{letter}" for letter in "abcdefghijklmnop"], (600, 6))
    words[y, 0] = "refund"
    X = pd.DataFrame({"note": list(map(" ".join, words))})
    model = fit_model(X[:300], y[:300], column_types={"note": "text"})
    run_lifecycle(model, X[300:], y[300:])
    assert model.detect_drift(X.assign(note="")).affected_columns == ["note"]


def test_event_model_can_be_monitored_and_updated(make_imbalanced_table, fit_model):
    X, y = make_imbalanced_table(1000)
    X = X.assign(time=pd.date_range("2024-01-01", periods=1000, freq="h"))
    X["customer"] = np.random.default_rng(0).integers(40, size=1000)
    options = {"entity_columns": ["customer"], "label_delay": "1d"}
    model = fit_model(X[:600], y[:600], {"times": "time"}, **options)
    recalibrated_model, _ = run_lifecycle(model, X[600:], y[600:])
    expected_probabilities = recalibrated_model.with_history(X[600:], y[600:]).predict_proba(
        X[900:]
    )
    np.testing.assert_array_equal(recalibrated_model.predict_proba(X[900:]), expected_probabilities)

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import imbauto
from imbauto.data.preparation import prepare_task
from imbauto.evaluation.folds import make_folds, make_folds_from_splits


def test_history_features_are_predictive_and_named(event_model, split_log):
    report = event_model.report_
    assert report.scores["average_precision"].value > 3 * report.assessment.prevalence
    assert report.data.columns == ("amount",)
    assert next(iter(report.importances)).startswith("terminal: ")
    table = event_model.with_history(*split_log[2:]).predict_table(split_log[2], explain=1)
    assert table.nlargest(10, "probability_fraud")["reason_1"].str.startswith("terminal: ").all()


def test_report_scores_each_period_after_label_delay(event_model):
    scores = event_model.report_.period_scores
    assert len(scores) == 3
    assert 2 * 86_400 < scores[0].start < scores[0].end < scores[1].start
    assert scores[0].average_precision.value == pytest.approx(scores[0].retrained_average_precision)


@pytest.mark.parametrize("delay", ["5d", "5 days", "120h", "P5D", pd.Timedelta(days=5)])
def test_folds_exclude_training_rows_within_label_delay(delay, payment_log):
    X, y = payment_log
    task = prepare_task(X[["time", "amount"]], y, times="time", label_delay=delay, checks=False)[1]
    for folds in make_folds(task), make_folds_from_splits(task, TimeSeriesSplit(3).split(X)):
        for fold in folds.folds[:-1]:
            fold_interval = task.times[fold.test].min() - task.times[fold.train].max()
            assert 5 < fold_interval / 86_400 < 5.5
        assert len(folds.folds[-1].train) == len(X)


def test_auto_finds_entities_and_their_shared_set(fit_log, split_log):
    (X, y), rng = split_log[:2], np.random.default_rng(0)
    X = X.assign(
        payee=rng.permutation(X["customer"]),
        items=rng.poisson(30, len(X)),
        channel=rng.choice(["web", "shop"], len(X)),
    )
    model = fit_log(X, y, entity_columns="auto")
    assert model.fitted_.events.schema.entity_sets == (("customer", "payee"), ("terminal",))
    assert model.report_.data.columns == ("amount", "items", "channel")


def test_fit_accepts_multiclass_array_of_times_and_entities_with_missing_labels(fit_log, split_log):
    X, y = split_log[:2]
    array = np.column_stack([X["time"].dt.dayofyear, X["terminal"]])
    y = y.mask(X["terminal"] % 9 == 0, "refund").mask(X.index % 10 == 0)
    model = fit_log(array, y, "x0", entity_columns=[1], label_delay=2)
    assert len(model.fitted_.events.history.segments[0].events) == len(X)
    assert (model.predict_proba(array[-200:]).argmax(axis=1) == 2)[array[-200:, 1] % 9 == 0].all()


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ({"times": None}, "times"),
        ({"times": None, "entity_columns": None}, "label_delay"),
        ({"entity_columns": ["custmer"]}, "custmer"),
        ({"entity_columns": ["time"]}, "entity_columns"),
        ({"event_id_column": "amount"}, "event_id_column"),
        ({"label_delay": "-1d"}, "label_delay"),
        ({"label_delay": pd.Timedelta(days=-1)}, "label_delay"),
        ({"label_delay": 7}, "label_delay"),
        ({"label_delay": "soon"}, "label_delay"),
        ({"label_delay": "100d"}, "label_delay"),
    ],
)
def test_invalid_parameter_error_names_parameter(parameters, name, fit_log, split_log):
    with pytest.raises(imbauto.ImbAutoError, match=name):
        fit_log(*split_log[:2], **parameters)


@pytest.mark.parametrize("value", [None, "yesterday"])
def test_missing_or_unreadable_time_is_an_error(value, event_model, fit_log, split_log):
    X, y = split_log[:2]
    X = X.assign(time=X["time"].astype(str).mask(X.index == 3, value))
    for function in fit_log, event_model.with_history, event_model.evaluate:
        with pytest.raises(imbauto.ImbAutoError, match="'time'"):
            function(X, y)


def test_logged_model_reloads_its_history_file(fit_log, split_log, monkeypatch, tmp_path):
    import mlflow.pyfunc

    X, y, X_new, y_new = split_log
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    model = fit_log(X, y, tracking=imbauto.Tracking(uri))
    (path,) = tmp_path.rglob("MLmodel")
    served_model = mlflow.pyfunc.load_model(str(path.parent))
    with pytest.raises(imbauto.ImbAutoError, match="IMBAUTO_HISTORY"):
        served_model.predict(X_new)
    monkeypatch.setenv("IMBAUTO_HISTORY", "history")
    for current_model in model, model.with_history(X_new, y_new):
        current_model.save_history("history")
        pd.testing.assert_frame_equal(
            served_model.predict(X_new), current_model.predict_table(X_new)
        )

"""Causality of history features, and the effect of attaching events."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score

import imbauto
from imbauto.model.prediction import read_matrix

DELAY = pd.Timedelta(days=2)


def flip_labels(y, is_flipped):
    return y.where(~is_flipped, y.map({"fraud": "fine", "fine": "fraud"}))


@pytest.mark.parametrize("seed", range(5))
def test_later_events_and_delayed_labels_change_no_prediction(
    seed, model_without_history, payment_log
):
    (X, y), rng = payment_log, np.random.default_rng(seed)
    time = X["time"].iloc[rng.integers(500, len(X))]
    rows, is_later = X[X["time"] == time], X["time"] >= time
    expected_probabilities = model_without_history.with_history(X, y).predict_proba(rows)

    changed_rows = X.assign(
        amount=X["amount"].mask(is_later, 1e9),
        terminal=X["terminal"].mask(is_later, rows["terminal"].iloc[0]),
    )
    y_recent_flipped = flip_labels(y, X["time"] >= time - DELAY)
    y_old_flipped = flip_labels(y, X["time"] < time - DELAY)

    def predict_rows(*log):
        return model_without_history.with_history(*log).predict_proba(rows)

    assert_array_equal(predict_rows(changed_rows, y_recent_flipped), expected_probabilities)
    assert_array_equal(predict_rows(X[~is_later], y[~is_later]), expected_probabilities)
    assert (predict_rows(X, y_old_flipped) != expected_probabilities).all()


def test_row_score_is_independent_of_batch(event_model, split_log):
    rows = split_log[2].iloc[:60].sample(frac=1, random_state=0)
    single_row_outputs = [event_model.predict_proba(rows.iloc[[i]])[0] for i in range(len(rows))]
    assert_allclose(single_row_outputs, event_model.predict_proba(rows), rtol=1e-9)


def test_features_match_a_direct_computation(event_model, split_log):
    X, y = split_log[:2]
    row = X.iloc[-1]
    features = pd.Series(
        read_matrix(event_model.fitted_, X.tail(1))[0, 1:], event_model.fitted_.events.names
    )
    earlier_events = X[X["time"] < row["time"]]
    customer_events = earlier_events[earlier_events["customer"] == row["customer"]]
    assert features["customer: days since the last event"] == pytest.approx(
        (row["time"] - customer_events["time"].max()) / pd.Timedelta(days=1)
    )
    assert features["customer: amount relative to its mean, all time"] == pytest.approx(
        row["amount"] / customer_events["amount"].mean(), abs=1e-4
    )
    age = row["time"] - X["time"] - DELAY
    labels = y[(X["terminal"] == row["terminal"]) & age.between("0D", "3D", inclusive="right")]
    statistics = event_model.fitted_.events.featurizers[0].featurizer.statistics_
    prior_rate = max(statistic.prior for statistic in statistics)
    assert features["terminal: fraud rate, last 3 labelled days"] == pytest.approx(
        ((labels == "fraud").sum() + prior_rate) / (len(labels) + 1)
    )


def test_history_does_not_depend_on_order_batches_or_repeats(model_without_history, payment_log):
    X, y = payment_log
    expected_probabilities = model_without_history.with_history(X, y).predict_proba(X)
    order = np.random.default_rng(0).permutation(len(X))
    model = model_without_history.with_history(X.iloc[order[:3000]])
    for rows in *np.array_split(order, 7), order[:50]:
        model = model.with_history(X.iloc[rows], y.iloc[rows])
    assert_allclose(model.with_history(X).predict_proba(X), expected_probabilities, atol=1e-6)


def test_equal_rows_in_one_table_are_separate_events(event_model, split_log):
    row, later_row = split_log[2].iloc[[0]], split_log[2].iloc[[0]].assign(amount=1.0)
    later_row["time"] += pd.Timedelta(hours=1)
    single_event_model = event_model.with_history(row)
    duplicate_event_model = event_model.with_history(pd.concat([row, row]))
    assert_array_equal(
        single_event_model.with_history(row).predict_proba(later_row),
        single_event_model.predict_proba(later_row),
    )
    assert (
        duplicate_event_model.predict_proba(later_row)
        != single_event_model.predict_proba(later_row)
    ).all()


def test_event_id_replaces_an_event(fit_log, split_log):
    X, y = split_log[0].assign(payment=lambda X: X.index), split_log[1]
    model = fit_log(X, y, event_id_column="payment")
    model.save("model")
    is_changed = X.index % 3 == 0
    corrected_data = X.assign(amount=X["amount"].mask(is_changed, 5.0)), flip_labels(y, is_changed)
    updated_model = model.with_history(*(values[is_changed] for values in corrected_data))
    rows = split_log[2].head(20)
    expected_probabilities = imbauto.load("model").with_history(*corrected_data).predict_proba(rows)
    assert_allclose(updated_model.predict_proba(rows), expected_probabilities, atol=1e-6)
    assert not np.allclose(model.predict_proba(rows), expected_probabilities, atol=1e-3)


def test_predictions_are_invariant_to_dtypes_and_time_zones(event_model, split_log):
    rows = split_log[2].head(20)
    local_times = rows["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for times in local_times, local_times.astype(str):
        for dtype in float, str, "category":
            converted_rows = rows.assign(time=times, terminal=rows["terminal"].astype(dtype))
            assert_array_equal(
                event_model.predict_proba(converted_rows), event_model.predict_proba(rows)
            )


def test_entity_names_are_case_insensitive_except_mixed_case_codes(event_model, split_log):
    rows = split_log[2].head(5)
    expected_probabilities = event_model.predict_proba(rows)
    names, codes = " " + rows["customer"].str.upper(), rows["customer"].str.title()
    assert_array_equal(
        event_model.predict_proba(rows.assign(customer=names)), expected_probabilities
    )
    assert (event_model.predict_proba(rows.assign(customer=codes)) != expected_probabilities).all()


def test_missing_and_unseen_entities_are_scored(event_model, split_log):
    rows = split_log[2].head(2).assign(customer=[None, "new"], terminal=[999, np.nan])
    assert (event_model.with_history(rows).predict_proba(rows)[:, 1] > 0).all()


@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
def test_evaluate_attaches_its_rows(event_model, split_log):
    X, y = split_log[2:]
    score = event_model.evaluate(X, y).scores["average_precision"].value
    attached_score, frozen_score = (
        average_precision_score(y == "fraud", model.predict_proba(X)[:, 1])
        for model in (event_model.with_history(X, y), event_model)
    )
    assert score == pytest.approx(attached_score)
    assert score > frozen_score + 0.1


@pytest.mark.parametrize("rows", [slice(-1, None), slice(None)], ids=["last_row", "all_rows"])
def test_stale_events_or_labels_emit_warning(event_model, split_log, rows):
    X, y = split_log[2:]
    for model in event_model, event_model.with_history(X):
        with pytest.warns(imbauto.ImbAutoWarning) as records:
            model.predict(X[rows])
        assert [record.message.args[0].kind for record in records] == ["stale_history"]
    with warnings.catch_warnings(action="error"):
        event_model.predict(X.head(1))
        event_model.with_history(X, y).predict(X[rows])


def test_model_file_omits_history_by_default(event_model, model_path, split_log):
    rows = split_log[2].head(20)
    expected_probabilities = event_model.predict_proba(rows)
    event_model.save("with-history", include_history=True)
    event_model.save_history("history")
    times = event_model.fitted_.events.history.segments[0].events.times.tobytes()
    assert times not in model_path.read_bytes()
    assert b"customer-1" not in model_path.read_bytes()
    for method, arguments in ("predict", [rows]), ("evaluate", split_log[2:]):
        with pytest.raises(imbauto.ImbAutoError, match="with_history"):
            getattr(imbauto.load(model_path), method)(*arguments)
    for model in (
        imbauto.load("with-history"),
        imbauto.load(model_path).load_history("history"),
        pickle.loads(pickle.dumps(event_model)),
    ):
        assert_array_equal(model.predict_proba(rows), expected_probabilities)


@pytest.mark.parametrize("column", ["time", "terminal", "amount"])
def test_history_must_have_every_column(column, event_model, split_log):
    with pytest.raises(imbauto.ImbAutoError, match=column):
        event_model.with_history(split_log[2].drop(columns=column))

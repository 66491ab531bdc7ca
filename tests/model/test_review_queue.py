import numpy as np
import pandas as pd
import pytest

import imbauto

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


def make_payments(row_count, seed, start="2024-01-01"):
    rng = np.random.default_rng(seed)
    seconds = rng.integers(14 * 86_400, size=row_count)
    X = pd.DataFrame(
        {
            "time": pd.Timestamp(start) + pd.to_timedelta(seconds, "s"),
            "customer": rng.choice([f"c{index}" for index in range(25)], row_count),
            "amount": rng.lognormal(3, 1, row_count).round(2),
            "risk": rng.normal(size=row_count),
        },
        index=rng.permutation(row_count) + 1000,
    )
    return X, (X["risk"] + rng.normal(size=row_count) > 1.8).astype(int).rename("fraud")


@pytest.fixture(scope="module")
def model():
    model = imbauto.ImbAutoClassifier(
        include=["logistic"], max_trials=1, cv=3, n_jobs=1, tracking=False
    )
    model.set_params(column_types={"customer": "ignore"})
    return model.fit(*make_payments(600, seed=0), times="time")


@pytest.fixture(scope="module")
def payments():
    return make_payments(500, seed=1, start="2024-01-17")


@pytest.mark.parametrize("amount_column", [None, "amount"])
def test_queue_lists_the_top_row_of_the_top_entities_per_day(model, payments, amount_column):
    X, _ = payments
    queue = model.build_review_queue(X, 4, "1d", "customer", amount_column)
    priority = model.predict_proba(X)[:, 1] * (X["amount"] if amount_column else 1)
    expected_queue = (
        X.assign(day=X["time"].dt.floor("D"), priority=priority)
        .sort_values(["day", "priority"], ascending=[True, False])
        .drop_duplicates(["day", "customer"])
        .groupby("day")
        .head(4)
    )
    assert list(queue.index) == list(expected_queue.index)
    assert list(queue["period"]) == list(expected_queue["day"])
    assert list(queue["customer"]) == list(expected_queue["customer"])
    assert list(queue["rank"]) == [1, 2, 3, 4] * 14
    column = "expected_loss" if amount_column else "probability"
    np.testing.assert_allclose(queue[column], expected_queue["priority"])
    assert (queue["reason_1"] == "risk").mean() > 0.8


def test_weeks_start_on_monday_and_days_at_local_midnight(model, payments):
    X, _ = payments
    weeks = model.build_review_queue(X, 1, "1w")["period"]
    assert list(weeks) == list(pd.to_datetime(["2024-01-15", "2024-01-22", "2024-01-29"]))
    X_local = X.assign(time=X["time"].dt.tz_localize("Asia/Tokyo"))
    pd.testing.assert_frame_equal(
        model.build_review_queue(X_local, 2, "1d"), model.build_review_queue(X, 2, "1d")
    )


def test_rows_without_an_entity_are_separate_cases(model, payments):
    X = payments[0].assign(customer=None)
    assert len(model.build_review_queue(X, 30, entity_column="customer")) == 30


@pytest.mark.parametrize(
    ("name", "value"),
    [("capacity", 0), ("period", 1), ("period", "0d"), ("entity_column", "shop")],
)
def test_invalid_queue_argument_error_names_argument(model, payments, name, value):
    with pytest.raises(imbauto.ImbAutoError, match=name):
        model.build_review_queue(payments[0], **{"capacity": 5, name: value})

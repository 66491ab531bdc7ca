import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import imbauto

FAULTS = {
    "empty": lambda values: np.nan,
    "constant": lambda values: 0.0,
    "on another scale": lambda values: values * 100,
}


@pytest.fixture(scope="module")
def batch(make_payments):
    return make_payments(2000, 1, start="2024-06-03")[0]


@pytest.mark.parametrize("row_count", [1, 50, 2000])
def test_rows_from_training_distribution_have_ok_status(model, batch, row_count):
    drift = model.detect_drift(batch.head(row_count))
    assert drift.status == "ok"
    assert set(drift.columns.index) == set(batch.columns)
    assert set(drift.columns["status"]) == {"ok"}


@pytest.mark.parametrize("problem", FAULTS)
def test_defective_important_column_is_invalid_and_predict_warns(model, batch, problem):
    invalid_batch = batch.assign(strong=FAULTS[problem](batch["strong"]))
    drift = model.detect_drift(invalid_batch.head(50))
    assert (drift.status, drift.affected_columns) == ("invalid", ["strong"])
    assert drift.columns.loc["strong", "problem"] == problem

    with pytest.warns(imbauto.ImbAutoWarning, match="'strong'") as records:
        probabilities = model.predict_proba(invalid_batch)
    assert [record.message.args[0].kind for record in records] == ["invalid_batch"]
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(model.predict_proba(invalid_batch.head(1)), probabilities[:1])


def test_status_depends_on_effect_rather_than_psi(model, batch):
    shifted_batch = batch.assign(strong=batch["strong"] + 1, noise=batch["noise"] + 1)
    drift = model.detect_drift(shifted_batch, times=False)
    assert (drift.status, drift.affected_columns) == ("drifted", ["strong"])
    assert drift.columns.loc[["strong", "noise"], "psi"].between(0.7, 1.3).all()
    # The table's log-odds have a coefficient of 2 for this column.
    assert drift.columns.loc["strong", "score_shift"] == pytest.approx(2, abs=0.6)
    assert drift.scores.flagged == np.mean(model.predict(shifted_batch) == "fraud")
    assert model.detect_drift(batch.assign(noise=np.nan), times=False).status == "ok"


def test_negligible_shift_in_large_batch_has_ok_status(model, make_payments):
    X = make_payments(250_000, 2)[0]
    drift = model.detect_drift(X.assign(strong=X["strong"] + 0.05), times=False)
    assert (drift.status, drift.rows) == ("ok", 250_000)


def test_missing_values_unseen_levels_and_range_are_reported(model, batch):
    changed_batch = batch.assign(shop=batch["shop"].replace("north", "kiosk"))
    with pytest.warns(imbauto.ImbAutoWarning, match="kiosk"):
        columns = model.detect_drift(changed_batch).columns
    assert columns.loc["shop", "unseen"] == pytest.approx(np.mean(batch["shop"] == "north"))
    assert columns.loc["shop", "missing"] == pytest.approx(0)
    assert columns.loc["weak", "missing"] == pytest.approx(batch["weak"].isna().mean())
    assert columns.loc["strong", "max"] == batch["strong"].max()


def test_periods_locate_the_change(model, batch):
    is_invalid = batch["day"] >= "2024-06-24"
    periods = model.detect_drift(batch.assign(strong=batch["strong"].mask(is_invalid))).periods
    invalid_starts = [start for start, period in periods.items() if period.status == "invalid"]
    assert invalid_starts == [f"2024-06-{day}" for day in range(24, 31)]

    weeks = model.detect_drift(batch, times=pd.date_range("2024-01-01", periods=2000, freq="h"))
    assert [period.rows for period in weeks.periods.values()] == [168] * 11 + [152]


def test_new_entities_are_ok_but_an_empty_entity_column_is_not(fit_model):
    rng = np.random.default_rng(0)
    codes = rng.integers(120, size=2400)
    X = pd.DataFrame({"terminal": [f"t{code}" for code in codes], "x": rng.normal(size=2400)})
    y = rng.random(2400) < np.where(codes < 20, 0.6, 0.02)
    model = fit_model(
        X, y, {"groups": False}, include=["lightgbm"], column_types={"terminal": "category"}
    )
    with pytest.warns(imbauto.ImbAutoWarning, match="terminal"):
        assert model.detect_drift(X.assign(terminal="new " + X["terminal"])).status == "ok"
    assert model.detect_drift(X.assign(terminal=None)).status == "invalid"


def test_loaded_model_gives_same_drift_result(model, batch):
    model.save("model")
    expected_columns = model.detect_drift(batch).columns
    pd.testing.assert_frame_equal(
        imbauto.load("model").detect_drift(batch).columns, expected_columns
    )


def test_invalid_input_is_rejected(model, batch):
    with pytest.raises(imbauto.ImbAutoError, match="no rows"):
        model.detect_drift(batch.head(0))
    with pytest.raises(imbauto.ImbAutoError, match="'month'"):
        model.detect_drift(batch, times="month")
    with pytest.raises(imbauto.ImbAutoError, match="times"):
        model.detect_drift(batch, times=[1, 2])


def test_released_model_raises_and_names_refit_members():
    directory = Path(__file__).parents[1] / "storage" / "releases" / "4b4530a"
    released_model = imbauto.load(directory / "weighted-logistic.imbauto")
    with pytest.raises(imbauto.ImbAutoError, match="refit_members"):
        released_model.detect_drift(pd.read_parquet(directory / "rows.parquet"))

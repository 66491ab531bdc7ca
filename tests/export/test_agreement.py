"""onnxruntime and each database agree with the model, on edge-case columns and names."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import imbauto

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")

ROW_COUNT = 240
TEXT_COLUMN = 'it\'s "quoted"; DROP TABLE input; --'
LEVELS = ["O'Brien", 'say "hi"', "a\\", "{0} %s", "(x|y)*", "'); --", "Zürich", "東京", "New York"]
VARIANTS = [" new  YORK\t", "NEW YORK.", "ZÜRICH", "Zu\u0308rich", "o'brien ", "unseen", "", "x"]


def make_edge_case_table(seed):
    rng = np.random.default_rng(seed)

    def sample_values(values, dtype=None):
        return (
            pd.Series(values, dtype=dtype).sample(ROW_COUNT, replace=True, random_state=rng).array
        )

    def draw_times(start, day_count, unit="ms"):
        offsets = pd.to_timedelta(rng.uniform(0, day_count, ROW_COUNT), unit="D").round(unit)
        return pd.Timestamp(start) + offsets

    # The hours around a change to daylight saving time.
    transition_times = draw_times("2024-03-31", 0.125, "10min").tz_localize("UTC")
    X = pd.DataFrame(
        {
            "select": rng.normal(size=ROW_COUNT),
            "t1": rng.normal(size=ROW_COUNT) * 10.0 ** rng.integers(-30, 30, ROW_COUNT),
            "v1": sample_values([0.1, 0.3, -0.0, 1 / 3, np.inf, -np.inf]),
            "amount": rng.lognormal(2, 1, ROW_COUNT).round(2),
            TEXT_COLUMN: sample_values(LEVELS),
            "größe {0} %s :x ?": sample_values(["a", "A", "b\nc", " d"], "category"),
            "code": sample_values([7, 10, -3, 2.5], "category"),
            "digits": sample_values(["1", "2", "03"], "category"),
            "flag": sample_values([True, False]),
            "grade": sample_values(
                ["low", "mid", "high"], pd.CategoricalDtype(["low", "mid", "high"], True)
            ),
            "stars": sample_values([1, 2, 5], pd.CategoricalDtype([5, 2, 1], True)),
            "born": draw_times("1890-01-01", 80_000, "D"),
            "seen.at": draw_times("1969-12-01", 60),
            "paid": transition_times.tz_convert("Europe/Berlin"),
            "sent": draw_times("1950-01-01", 40_000)
            .tz_localize("UTC")
            .tz_convert("America/Denver"),
            "wait": pd.to_timedelta(rng.integers(0, 10**6, ROW_COUNT), unit="s"),
        }
    )
    is_missing = rng.random(X.shape) < 0.08
    is_missing[:, X.columns.get_loc("flag")] = False
    return X.mask(is_missing)


def make_labels(X, labels):
    scores = X["select"].fillna(0) + np.random.default_rng(0).normal(size=len(X))
    return np.array(labels)[np.digitize(scores, [0.8, 1.5][: len(labels) - 1])]


def make_new_table(seed):
    X = make_edge_case_table(seed)
    X.loc[: len(VARIANTS) - 1, TEXT_COLUMN] = VARIANTS
    X["digits"] = X["digits"].cat.rename_categories({"1": "1.0", "03": "3"})
    X["größe {0} %s :x ?"] = X["größe {0} %s :x ?"].cat.rename_categories({"A": " A", " d": "D"})
    X["t1"] *= 10.0 ** np.random.default_rng(seed).choice([-250, 0, 0, 250], ROW_COUNT)
    X["code"] = X["code"].astype(float).replace(10, 11)
    return X


@pytest.fixture(scope="module")
def binary_model(fit_model):
    X = make_edge_case_table(0)
    model = fit_model(X, make_labels(X, ["isn't", 'a "case"']), objective=imbauto.Cost("amount", 9))
    assert model.fitted_.schema.used_columns == tuple(X)
    return model


@pytest.fixture(scope="module")
def multiclass_model(fit_model):
    X = make_edge_case_table(0)
    return fit_model(X, make_labels(X, [5, -1, 30]), model_type="compact")


@pytest.mark.parametrize(
    ("seed", "decision"), [(1, {}), (2, {"threshold": 0.6, "prevalence": 0.3})]
)
@pytest.mark.parametrize("model_name", ["binary_model", "multiclass_model"])
def test_export_matches_random_trees(
    assert_export_agrees, randomize_trees, request, model_name, seed, decision
):
    model, X = request.getfixturevalue(model_name), make_new_table(seed)
    model = randomize_trees(model.with_decision(**decision) if decision else model, X, seed)
    assert len(set(model.predict(X))) > 1
    assert_export_agrees(model, X)


@pytest.mark.parametrize("model_name", ["binary_model", "multiclass_model"])
def test_export_matches_fitted_models(assert_export_agrees, request, model_name):
    assert_export_agrees(request.getfixturevalue(model_name), make_new_table(3))


@pytest.fixture(scope="module")
def scorecard(fit_model, make_imbalanced_table):
    X, y = make_imbalanced_table()
    return fit_model(X, y == "fraud", model_type="scorecard")


def test_export_matches_loaded_scorecard_with_boolean_labels(
    assert_export_agrees, scorecard, make_imbalanced_table
):
    scorecard.save("model")
    assert_export_agrees(imbauto.load("model"), make_imbalanced_table(seed=1)[0])


@pytest.mark.parametrize(("tree_count", "depth"), [(1100, 1), (10, 12), (0, 0)])
def test_export_handles_tree_count_and_depth(
    assert_export_agrees, randomize_trees, scorecard, make_imbalanced_table, tree_count, depth
):
    X = make_imbalanced_table(rows=50)[0]
    assert_export_agrees(randomize_trees(scorecard, X, 0, tree_count, depth), X)


def test_export_matches_high_cardinality_model(assert_export_agrees, fit_model, randomize_trees):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.integers(70, size=400) for name in ("city", "zip")})
    X = X.assign(city="City " + X["city"].astype(str), zip=X["zip"].astype("category"))
    model = randomize_trees(fit_model(X, rng.random(400) < 0.3), X, 0, tree_count=20, depth=2)
    assert_export_agrees(model, X.assign(city=X["city"].mask(X.index < 200, X["city"].str.upper())))


@pytest.fixture(scope="module")
def text_model(fit_model):
    """A model whose numbers and dates were text or serial numbers at fit."""
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 10**4, 200), unit="h")
    X = pd.DataFrame(
        {
            "rate": [f"{value}%" for value in rng.integers(5, 30, 200)],
            "price": [f"${value:,}" for value in rng.integers(500, 5000, 200)],
            "time": times.strftime("%Y-%m-%dT%H:%M+05:30"),
            "date": times.strftime("%Y%m%d").astype(int),
        }
    )
    return fit_model(X, rng.random(200) < 0.3)


def test_export_reads_percentages_and_fixed_utc_offsets(
    assert_export_agrees, randomize_trees, text_model
):
    times = pd.date_range("2023-12-31 17:00", periods=6, freq="37min", tz="UTC")
    X = pd.DataFrame({"rate": [0.07, 7, 0.29, 29, 0, np.nan], "price": np.arange(6) * 1000.0})
    X = X.assign(time=times, date=times.tz_localize(None).floor("D"))
    assert_export_agrees(randomize_trees(text_model, X, 0), X)


def test_sql_reads_dates_from_text_and_numbers(run_sql, dialect, randomize_trees, text_model):
    times = [
        *("2024-02-29", "2024-02-29 23:30", "2024-02-29T23:30:15.25Z", "2024-02-29 20:00-08:00"),
        *("2024-02-29 23:30:00+0100", " 2024-12-31 23:59:59.9999 ", "n/a", None),
    ]
    dates = [20240229, 45351, 45351.75, 1709249400, 1709249400e3, 19991231, np.nan, 20240301]
    X = pd.DataFrame({"rate": 7.0, "price": "1500", "time": times, "date": dates})
    model = randomize_trees(text_model, X, 0)
    model.export_sql("model.sql", dialect)
    query = Path("model.sql").read_text("utf-8")
    actual = run_sql(query, X).iloc[:, 1:]
    np.testing.assert_allclose(actual, model.predict_proba(X), rtol=0, atol=1e-9)
    # A value that only Python can parse must not be scored as missing.
    for name, text in ("price", "$1,500"), ("time", "01/02/2024"):
        with pytest.raises(Exception, match=text[1:]):
            run_sql(query, X.assign(**{name: text}))

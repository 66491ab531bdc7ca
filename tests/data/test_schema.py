"""Parsing of numbers, dates, categories and text, at fit and at prediction."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from imbauto import ImbAutoError
from imbauto.data.parsing.coercion_notices import merge_notices
from imbauto.data.preparation import prepare_task
from imbauto.data.row_data import read_numbers
from imbauto.data.transformer import SchemaTransformer

NAN = np.nan


def prepare_values(values, **options):
    X = values if hasattr(values, "columns") else pd.DataFrame({"x": values})
    return prepare_task(X, np.arange(len(X)) % 2, **{"checks": False, **options})


def transform_values(schema, values, dtype=object):
    return schema.transform(pd.DataFrame({"x": pd.Series(values, dtype=dtype)}))


def get_messages(notices, kind):
    return " ".join(notice.message for notice in notices if notice.kind == kind)


@pytest.mark.parametrize("dtype", [object, "string[pyarrow]"])
@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1,200", "950", "12,34,567"], [1200, 950, 1234567]),
        (["1.200", "0,5", "1.234,5"], [1200, 0.5, 1234.5]),
        (["1\xa0234,5", "1'000", "2,25"], [1234.5, 1000, 2.25]),
        (["$3.50", "($1,200.00)", "-$2", "4"], [3.5, -1200, -2, 4]),
        (["3,50 €", "12,00 €"], [3.5, 12]),
        (["5 kg", "7.5kg", "8 KG"], [5, 7.5, 8]),
        (["1,200 sq ft", "950 sq ft"], [1200, 950]),
        (["12%", "0.5 %"], [12, 0.5]),
        (["\u22125", "5-", "\uff11\uff12", "1e3"], [-5, -5, 12, 1000]),
        (["1", "n/a", "NA", "-", "", None, "#DIV/0!", "2"], [1, *[NAN] * 6, 2]),
        (["1:30", "10:00:05"], [5400, 36005]),
        (["12:30 AM", "1:30 pm", "12:00:05 PM"], [1800, 48600, 43205]),
        (["$(1,200.00)", "$ (3.50)", "$4.00"], [-1200, -3.5, 4]),
        (["Rs. 1,200.50", "Rs. 3"], [1200.5, 3]),
        (["SEK 12.50", "SEK 3"], [12.5, 3]),
        (["\u20135.5", "'12.5"], [-5.5, 12.5]),
        (["1 year", "2 years", "1 year", "3 years"], [1, 2, 1, 3]),
    ],
)
def test_formatted_numbers_are_parsed(texts, numbers, dtype):
    schema, task = prepare_values(pd.Series(texts, dtype=dtype))
    assert task.levels == (0,)
    assert_array_equal(task.X[:, 0], numbers)
    assert_array_equal([transform_values(schema, [text])[0][0, 0] for text in texts], numbers)


@pytest.mark.parametrize(
    "texts",
    [
        ["01234", "10001", "94110"],
        ["1", "2", "more", "more"],
        ["A1", "B2", "C3"],
        ["1st", "2nd", "3rd"],
        ["1.2.3", "1.2.10", "2.0.11"],
        ["10-19", "20-29", "30-39"],
        ["true", "false"],
        ["rs123", "rs456", "rs789"],
        ["5 m", "7 ms", "5 m", "9 ms"],
        ["None", "NA", "EU"],
    ],
)
def test_codes_are_categories(texts):
    assert prepare_values(texts)[0].formats[0].levels == tuple(sorted(set(texts)))


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-03-02", "2024-01-31"],
        ["02/03/2024", "31/01/2024"],
        ["3/2/24", "1/31/24"],
        ["02.03.2024", "31.01.2024"],
        ["2 Mar 2024", "January 31st, 2024"],
        ["2024/03/02 12:00 AM", "2024-01-31T05:30:00+05:30"],
        ["02MAR2024", "31JAN2024"],
        ["Sat Mar  2 00:00:00 2024", "Wed Jan 31 00:00:00 UTC 2024"],
        ["2024-03-02 00:00:00 EST", "2024-01-31 00:00 CEST"],
        ["2024年3月2日", "2024年01月31日"],
        [dt.date(2024, 3, 2), dt.date(2024, 1, 31)],
        pd.to_datetime(["2024-03-02", "2024-01-31"]).tz_localize("Europe/Paris"),
    ],
)
def test_formatted_dates_are_parsed(texts):
    schema, task = prepare_values(texts)
    expected_features = [[19784, 3, 2, 5], [19753, 1, 31, 2]]
    assert task.X.tolist() == expected_features
    assert schema.sources == ("x",) * 4
    assert transform_values(schema, [texts[0]])[0].tolist() == expected_features[:1]
    assert transform_values(schema, ["2024-03-02", 45322])[0].tolist() == expected_features


@pytest.mark.parametrize("texts", [["Mar-2024", "January 2024"], ["03/2024", "1/2024"]])
def test_months_are_dated_on_the_first(texts):
    assert prepare_values(texts)[1].X[:, :3].tolist() == [[19783, 3, 1], [19723, 1, 1]]


MEASUREMENTS = [i + 0.25 for i in range(60)]


def test_continuous_column_tolerates_invalid_and_zero_padded_values():
    _, task = prepare_values([*map(str, MEASUREMENTS), "05", *(f"<{i}" for i in range(20))])
    assert_array_equal(task.X[:, 0], [*MEASUREMENTS, 5, *[NAN] * 20])
    assert "20 values" in get_messages(task.notices, "unreadable")


def test_mixed_units_give_a_notice():
    _, task = prepare_values(
        [f"{value} {unit}" for value in MEASUREMENTS for unit in ("kg", "lb", "st")]
    )
    assert " lb'" in get_messages(task.notices, "format")


def test_fractions_are_scaled_to_the_training_percentages():
    schema, _ = prepare_values(["12%", "40%", "0.5%"])

    def transform_column(values):
        matrix, notices = schema.transform(pd.DataFrame({schema.used_columns[0]: values}))
        return matrix.ravel().tolist(), [notice.kind for notice in notices]

    assert transform_column([0.12, 0.4, 0.005, 0.07] * 20) == ([12, 40, 0.5, 7] * 20, ["format"])
    assert transform_column([12, 40, 2.5, 7]) == ([12, 40, 2.5, 7], [])
    assert transform_column(["0.5%", "0.5"]) == ([0.5, 50], ["format"])
    assert transform_column([0.12]) == ([12], ["format"])


@pytest.mark.parametrize("name", ["day", "Order Date", "signupDate", "date_of_birth"])
def test_serial_numbers_are_dates_if_the_column_name_is_a_date(name):
    def compute_features(name, values):
        return prepare_task(pd.DataFrame({name: values}), [0, 1, 0, 1], checks=False)[1].X

    dates = ["2024-01-01", "2024-02-29", None, "1999-12-31"]
    days = [45292, 45351, NAN, 36525]
    assert_array_equal(compute_features(name, days), compute_features(name, dates))
    assert (
        compute_features("steps_per_day", days).shape
        == compute_features(name, [1, 2, 3, 4]).shape
        == (4, 1)
    )


def test_ambiguous_values_give_a_notice():
    for values in ["01/02/2024", "03/04/2024"], ["1,200", "3,400"]:
        assert repr(values[0]) in get_messages(prepare_values(values)[1].notices, "ambiguous")
    _, notices = transform_values(prepare_values([1.5, 2.5])[0], ["1,234", "2,5"])
    assert "'1,234'" in get_messages(notices, "ambiguous")
    matrix, notices = transform_values(
        prepare_values(["2024-01-05", "2024-02-06"])[0], ["01/02/2024"]
    )
    assert np.isnan(matrix).all()
    assert "01/02/2024" in get_messages(notices, "unreadable")


def test_coercion_notices_are_merged_across_batches():
    schema, _ = prepare_values(["5 kg", "7 kg"])
    matrix, first_notices = transform_values(schema, ["6 kg", "3 lb", "3 lb", "inf"])
    assert_array_equal(matrix[:, 0], [6, NAN, NAN, NAN])
    unreadable_notice, infinite_notice = merge_notices(
        first_notices + transform_values(schema, ["heavy"] * 20, "str")[1]
    )
    assert (unreadable_notice.column, unreadable_notice.count) == ("x", 22)
    assert "22" in unreadable_notice.message
    assert "'3 lb', 'heavy'" in unreadable_notice.message
    assert infinite_notice.kind == "infinite"


@pytest.mark.parametrize("repeat_count", [1, 20])
@pytest.mark.parametrize(
    ("training_values", "new_values"),
    [
        (pd.Categorical([1, 2]), ["1", 2.0]),
        (pd.Categorical([1.0, 2.5]), [1, "2.50"]),
        (pd.Categorical(["1", "2"]), ["1.0", 2]),
        (["01", "02"], [1, 2.0]),
        ([False, True], ["FALSE", "true"]),
        (["false", "true"], [False, 1]),
        ([0.0, 1.0], ["false", True]),
        ([0, 1], [Decimal(0), "1.0"]),
        (["east", "west"], [" East", "WEST."]),
    ],
)
def test_values_match_across_dtypes(training_values, new_values, repeat_count):
    matrix, notices = transform_values(
        prepare_values(training_values)[0], [*new_values, None, pd.NA, NAN, ""] * repeat_count
    )
    assert_array_equal(matrix[:, 0], [0, 1, NAN, NAN, NAN, NAN] * repeat_count)
    assert not notices


def test_declared_categories_are_exact_and_sorted_as_strings():
    X = pd.DataFrame(
        {
            "n": pd.Categorical([10, 9, 2, None], categories=[2, 9, 10, 11]),
            "s": pd.Categorical(["a", "A", "?", "a"]),
        }
    )
    _, task = prepare_values(X)
    assert task.levels == (3, 3)
    assert_array_equal(task.X, [[0, 2], [2, 1], [1, 0], [NAN, 2]])


def test_level_variants_merge():
    _, task = prepare_values(["east", "east", "East ", "west"])
    assert task.X[:, 0].tolist() == [0, 0, 0, 1]
    assert "East" in get_messages(task.notices, "level_variants")


@pytest.fixture
def mixed_table():
    rng = np.random.default_rng(0)
    words = np.array(["late", "bill", "fine", "refund", "thanks", "again", "call"])
    return pd.DataFrame(
        {
            "amount": rng.normal(size=60),
            "count": pd.array([None, *rng.integers(9, size=59)], "Int64"),
            "city": rng.choice(["Bern", "Rome"], 60),
            "flag": rng.random(60) < 0.5,
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(9**7, size=60), "s"),
            "wait": pd.to_timedelta(rng.integers(9**6, size=60), "s"),
            "note": [" ".join(rng.choice(words, 5)) for _ in range(60)],
        }
    )


def test_every_container_and_batch_size_gives_the_same_matrix(mixed_table):
    schema, task = prepare_values(mixed_table, checks=True)
    assert schema.used_columns == tuple(mixed_table)
    assert schema.sources.count("note") == 1
    for X in (
        mixed_table.iloc[:, ::-1].assign(extra=1),
        mixed_table.astype(object),
        mixed_table.astype(str),
        mixed_table.convert_dtypes(dtype_backend="pyarrow"),
        mixed_table.to_numpy(),
        mixed_table.to_numpy().tolist(),
        mixed_table.to_dict("records"),
        pl.from_pandas(mixed_table),
    ):
        assert_array_equal(schema.transform(X)[0], task.X)
        assert_array_equal(schema.transform(X[:1])[0], task.X[:1])
    assert_array_equal(prepare_values(pl.from_pandas(mixed_table), checks=True)[1].X, task.X)


def test_unseen_levels_become_nan_and_missing_columns_raise(mixed_table):
    schema, _ = prepare_values(mixed_table)
    matrix, notices = schema.transform(mixed_table.assign(city="Oslo"))
    assert np.isnan(matrix[:, 2]).all()
    assert "60 values" in get_messages(notices, "unseen_levels")
    with pytest.raises(ImbAutoError, match="'city'"):
        schema.transform(mixed_table.drop(columns="city"))
    with pytest.raises(ImbAutoError, match="X has 1 features, but imbauto is expecting 7"):
        schema.transform(np.ones((3, 1)))


def test_schema_round_trips_through_pickle(mixed_table):
    schema, task = prepare_values(mixed_table, checks=True)
    restored_schema = pickle.loads(pickle.dumps(schema))
    assert restored_schema == schema
    assert_array_equal(restored_schema.transform(mixed_table)[0], task.X)


def test_transformer_appends_levels_and_preserves_existing_codes():
    transformer = SchemaTransformer(prepare_values(["b", "d"])[0])
    new_rows = pd.DataFrame({"x": ["d", "a", "B", None]})
    assert_array_equal(clone(transformer).fit_transform(new_rows)[:, 0], [1, 2, 0, NAN])
    assert transformer.schema.levels == (2,)


def test_read_numbers_parses_currency_and_rejects_text():
    assert_allclose(read_numbers(["$1,200.50", None, 3], "cost"), [1200.5, NAN, 3])
    with pytest.raises(ImbAutoError, match=r"'cost'.*'lots'"):
        read_numbers(["1", "lots"], "cost")

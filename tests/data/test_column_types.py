"""Dtypes, date formats, `column_types`, and the independence of each row's features."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import imbauto
from imbauto import ImbAutoError, read_table
from imbauto.data.io.reader import read_batches
from imbauto.data.preparation import prepare_task

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


def make_frame(values):
    return values if hasattr(values, "columns") else pd.DataFrame({"x": values})


def fit_schema(values, **options):
    X = make_frame(values)
    schema, task = prepare_task(X, np.arange(len(X)) % 2, checks=False, **options)
    return schema, task.X


def transform_values(schema, values):
    return schema.transform(make_frame(values))[0]


def test_integer_labels_are_matched_by_name():
    X = pd.DataFrame(np.arange(12.0).reshape(4, 3))
    for training_rows, new_rows in (X[[2, 0, 1]], X), (X, X[[2, 0, 1]]), (X[[1, 2]], X):
        schema, expected_output = fit_schema(training_rows)
        assert_array_equal(transform_values(schema, new_rows), expected_output)
    for training_rows, new_rows in (
        (X.set_axis([1, 2, 3], axis=1), X),
        (X, X.set_axis([3, 2, 1], axis=1)),
    ):
        with pytest.raises(ImbAutoError, match=r"'[03]'"):
            transform_values(fit_schema(training_rows)[0], new_rows)


@pytest.mark.parametrize(
    ("column", "typo"),
    [("dose", "2,5"), ("age", "41,5"), ("age", "041"), ("day", "25/01/2024"), ("month", "soon")],
)
def test_one_cell_does_not_change_other_rows(column, typo):
    valid_rows = pd.DataFrame(
        {
            "dose": [f"3.{101 + row}" for row in range(60)],
            "age": [str(20 + row) for row in range(60)],
            "day": [f"0{2 + row % 7}/{1 + row % 11:02}/2024" for row in range(60)],
            "month": [f"01/{1 + row % 12:02}/{2000 + row // 12}" for row in range(60)],
        }
    )
    schema, expected_output = fit_schema(valid_rows)
    corrupted_rows = valid_rows.copy()
    corrupted_rows.loc[59, column] = typo
    corrupted_rows.to_csv("dirty.csv", index=False)
    (batch,) = read_batches("dirty.csv", schema)
    assert_array_equal(transform_values(schema, batch)[:59], expected_output[:59])
    for X in corrupted_rows, read_table("dirty.csv"):
        assert_array_equal(fit_schema(X)[1][:59], expected_output[:59])


def make_arrow_columns(rng, row_count=40):
    def sample_array(values, arrow_type=None):
        indices = rng.integers(len(values) + 1, size=row_count)
        return pa.array([[*values, None][index] for index in indices], arrow_type)

    times = [dt.datetime(2024, 1, 31, 23, 30), dt.datetime(2024, 7, 1)]
    return {
        "percent": sample_array(["12%", "40%", "55%", "0.5%", "0.12", "30"]),
        "string_view": sample_array(["a", "b"], pa.string_view()),
        "binary_view": sample_array([b"a", b"b"], pa.binary_view()),
        "json": sample_array(['{"a": 1}', "[]"], pa.json_()),
        "decimal": sample_array([Decimal("1.125"), Decimal(2)], pa.decimal32(5, 3)),
        "float16": sample_array([0.1, 2.0]).cast(pa.float16()),
        "run_end": pc.run_end_encode(sample_array([1, 2])),
        "dictionary": sample_array([7, 3, 5]).dictionary_encode(null_encoding="encode"),
        "list": sample_array([[1, 20], [1, None]]),
        "list_view": sample_array([[1], [2]], pa.list_view(pa.int64())),
        "struct": sample_array([{"a": 1}, {"a": 2}, {"a": None}]),
        "timestamp": sample_array(times, pa.timestamp("ms", "Asia/Tokyo")),
        "date": sample_array([time.date() for time in times]),
        "iso": sample_array(["2024-01-31 10", "2024-07-01T10:00+02:00", "2024-07-02T01:00+02:00"]),
        "duration": sample_array([dt.timedelta(days=3), dt.timedelta(hours=-1)]),
        "time": sample_array([dt.time(1, 30), dt.time(14)]),
    }


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("container", ["arrow", "pandas"])
def test_features_are_independent_of_the_batch(seed, container):
    rng = np.random.default_rng(seed)
    table = pa.table(make_arrow_columns(rng))
    X = table if container == "arrow" else table.to_pandas(types_mapper=pd.ArrowDtype)
    schema, expected_output = fit_schema(X)
    assert_array_equal(expected_output, fit_schema(table)[1])
    assert all(len(np.unique(feature)) > 2 for feature in expected_output[:, :11].T)
    for row_count in 1, 1, 1, 3, 8, 9, 20:
        start = rng.integers(len(X) - row_count)
        rows = slice(start, start + row_count)
        assert_array_equal(transform_values(schema, X[rows]), expected_output[rows])


def test_polars_int128_and_struct_columns_are_converted():
    X = pl.DataFrame(
        [pl.Series("n", [1, 5, None], pl.Int128), pl.Series("s", [{"a": 1}, {"a": None}, {"a": 1}])]
    )
    schema, features = fit_schema(X)
    assert_array_equal(features, [[1, 0], [5, 1], [np.nan, 0]])
    assert_array_equal(transform_values(schema, X[:1]), features[:1])


def test_numpy_string_dtype_is_accepted():
    y = np.array(["no", "yes", "no", "no"], np.dtypes.StringDType())
    _, task = prepare_task(y[:, None], y, checks=False)
    assert task.X[:, 0].tolist() == task.y.tolist() == [0, 1, 0, 0]
    assert task.classes.dtype == object


GRADES = ["low", "mid", "high", "top"]


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"x": pd.Categorical(["top", "low", "mid"], GRADES, ordered=True)}),
        pl.DataFrame({"x": pl.Series(["top", "low", "mid"], dtype=pl.Enum(GRADES))}),
        pa.table({"x": pa.DictionaryArray.from_arrays([3, 0, 1], GRADES, ordered=True)}),
    ],
)
def test_ordered_categories_are_ranks(X):
    schema, features = fit_schema(X)
    assert (schema.levels, features[:, 0].tolist()) == ((0,), [3, 0, 1])
    assert_array_equal(transform_values(schema, ["high", "other"])[:, 0], [2, np.nan])


def test_frequent_ordered_categories_get_indicators():
    features = fit_schema(pd.Categorical(GRADES * 20, GRADES, ordered=True))[1]
    assert_array_equal(features[:4, 1:], np.eye(4))


def test_an_arrow_dictionary_of_integers_is_a_category():
    values = pd.arrays.ArrowExtensionArray(pa.array([7, 3, 5, 3]).dictionary_encode())
    assert fit_schema(values)[0].levels == (3,)


@pytest.mark.parametrize(
    ("column_type", "values", "expected_output"),
    [
        ("number", ["007", "010", "020"], [7, 10, 20]),
        ("number", pd.Categorical([10, 9, 2]), [10, 9, 2]),
        ("category", [10, 30, 20], [0, 2, 1]),
        ("ordinal", ["high", "low", "medium"], [2, 0, 1]),
        ("ordinal", ["G10", "G2", "G1"], [2, 1, 0]),
        ("date", [19700102, 19700201, 19710101], [1, 31, 365]),
        ("date", [1_728_000_000, 864_000_000], [20_000, 10_000]),
        ("text", ["one", "two words"], np.log1p([3, 9])),
    ],
)
def test_column_types_override_inference(column_type, values, expected_output):
    assert_allclose(
        fit_schema(values, column_types={"x": column_type})[1][:, 0], expected_output, 1e-6
    )


def test_column_types_index_the_columns_of_an_array():
    X = np.arange(12).reshape(4, 3)
    schema, _ = prepare_task(X, [0, 1] * 2, column_types={0: "ignore", 2: "category"}, checks=False)
    assert schema.levels == (0, 4)


@pytest.mark.parametrize("column_type", ["number", "date"])
def test_incompatible_column_type_raises(column_type):
    with pytest.raises(ImbAutoError, match=f"'x'.*{column_type}.*'red'"):
        fit_schema(["red", "blue"], column_types={"x": column_type})


def test_sparse_input_is_densified_within_the_limits():
    dense_matrix = np.eye(10)
    frame = pd.DataFrame(dense_matrix).astype(pd.SparseDtype(float, 0))
    for X in sparse.csr_matrix(dense_matrix), sparse.dok_array(dense_matrix), frame:
        assert_array_equal(prepare_task(X, [0, 1] * 5, checks=False)[1].X, dense_matrix)
    with pytest.raises(ImbAutoError, match="100,000,000"):
        prepare_task(sparse.coo_array((10**8, 2)), [0, 1])


def test_row_data_may_be_any_ordered_iterable():
    options = {
        "groups": (row // 2 for row in range(4)),
        "times": range(4),
        "sample_weight": dict(enumerate([1, 2, 3, 4])).values(),
    }
    task = prepare_task(np.eye(4), [0, 1, 0, 1], checks=False, **options)[1]
    assert task.groups.tolist() == [0, 0, 1, 1]
    assert (task.times + 1).tolist() == task.sample_weight.tolist() == [1, 2, 3, 4]


MONTHS = pd.Series(pd.to_datetime(["1998-10-01", "2011-04-01", "2024-01-01"]))
TIMES = pd.Series(pd.to_datetime(["1998-10-21 15:04:05", "2011-04-13 00:30:00"]))


@pytest.mark.parametrize(
    ("expected_output", "values"),
    [
        *(
            (MONTHS, MONTHS.dt.strftime(pattern))
            for pattern in ("%b-%y", "%YM%m", "%Y/%m", "%B, %Y")
        ),
        (MONTHS, MONTHS.dt.to_period("Q")),
        (MONTHS, ["Q4 1998", "Q2-11", "1Q24"]),
        (pd.to_datetime(["2024-01-29", "2024-02-05"]), ["2024-W05", "2024-02-05/2024-02-11"]),
        *(
            (TIMES, TIMES.dt.strftime(pattern))
            for pattern in (
                "%d%b%Y:%H:%M:%S",
                "%d-%b-%y %I.%M.%S.000000000 %p",
                "%d/%b/%Y:%H:%M:%S +0000",
                "%Y-%m-%d-%H.%M.%S.%f",
                "%Y%m%dT%H%M%SZ",
                "%Y:%m:%d %H:%M:%S",
            )
        ),
    ],
)
def test_date_formats_give_equal_features(expected_output, values):
    assert_array_equal(fit_schema(values)[1], fit_schema(expected_output)[1])


def test_two_digit_years_are_in_the_training_century():
    dates = pd.Series(pd.date_range("1935-03-04", "2004-03-04", freq="400D"))
    schema, expected_output = fit_schema(dates)
    assert_array_equal(transform_values(schema, dates.dt.strftime("%d-%b-%y")), expected_output)
    assert_array_equal(fit_schema(dates.dt.strftime("%d-%b-%y"))[1], expected_output)
    schema, _ = fit_schema([*dates.astype(str), "9999-12-31", "1900-01-01"])
    assert_array_equal(transform_values(schema, dates.dt.strftime("%d-%b-%y")), expected_output)


@pytest.mark.parametrize("dtype", [None, object, str])
def test_naive_and_aware_times_give_equal_features(dtype):
    naive_times = pd.concat([TIMES] * 5)
    aware_times = naive_times.dt.tz_localize("Asia/Tokyo")
    for training_rows, new_rows in (
        (naive_times, aware_times),
        (aware_times, naive_times),
        (aware_times, aware_times.dt.tz_convert("UTC")),
    ):
        schema, expected_output = fit_schema(training_rows.astype(dtype or training_rows.dtype))
        assert_array_equal(
            transform_values(schema, new_rows.astype(dtype or new_rows.dtype)), expected_output
        )


@pytest.mark.parametrize(
    "values",
    [
        ["3 days", "0 days 01:30:00", "-1 days +23:00:00"],
        ["P3D", "PT1H30M", "-PT1H"],
        ["72 hours", "1h 30m", "-60 min"],
        pd.to_timedelta([72, 1.5, -1], "h"),
    ],
)
def test_durations_are_seconds(values):
    assert fit_schema(values)[1][:, 0].tolist() == [259_200, 5_400, -3_600]
    assert transform_values(fit_schema(["2 hours", "5 hours"])[0], values)[1, 0] == 1.5


@pytest.mark.parametrize("name", ["logistic", "smote+lightgbm"])
def test_a_pipeline_supports_pandas_output_and_checks_alignment(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=100), "b": rng.choice(["u", "v"], 100)})
    y = X["a"] > 0.8
    pipeline = imbauto.make_pipeline(name, X, y)
    expected_output = pipeline.fit(X, y).predict_proba(X)
    pipeline.set_output(transform="pandas").fit(X, y)
    assert list(pipeline[0].transform(X)) == ["a", "b"]
    assert_allclose(pipeline.predict_proba(X), expected_output)
    with pytest.raises(ImbAutoError, match=r"y\.loc\[X\.index\]"):
        pipeline.fit(X, y[::-1])

"""Label encoding, input validation and the data checks of `prepare_task`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from imbauto import ImbAutoError
from imbauto.data.labels import match_labels
from imbauto.data.preparation import prepare_task

ROW_COUNT = 400


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT, 3)), columns=["a", "b", "c"])
    return X, (X["a"] + rng.normal(size=ROW_COUNT) > 1.6).to_numpy()


def get_messages(task, kind):
    return " ".join(notice.message for notice in task.notices if notice.kind == kind)


def make_task(y, **options):
    return prepare_task(np.random.default_rng(0).random((len(y), 2)), y, **options)[1]


@pytest.mark.parametrize(
    "y",
    [
        np.array([10, 9, 9, 10, 9], np.uint8),
        np.array([1.0, 0.0, 0.0, 1.0, 0.0], np.float32),
        np.array([True, False, False, True, False]),
        np.array(["10", "9", "9", "10", "9"]),
        np.array([b"b", b"a", b"a", b"b", b"a"]),
        np.array(["NA", "None", "None", "NA", "None"], object),
        np.array(["2020", "2021", "2021", "2020", "2021"], "datetime64[s]"),
    ],
)
def test_labels_keep_their_dtype_and_the_minority_is_positive(y):
    task = make_task(y)
    assert_array_equal(task.classes, np.unique(y), strict=True)
    assert_array_equal(task.classes[task.y], y)
    assert task.classes[task.positive] == y[0]


@pytest.mark.parametrize(
    "y",
    [
        [1, None, 0, 0, 1, 0],
        pd.Series([1, None, 0, 0, 1, 0], dtype="Int64"),
        pd.Series(pd.Categorical([1, None, 0, 0, 1, 0], categories=[2, 1, 0])),
        pl.Series([1, None, 0, 0, 1, 0]),
        ["1", " ", "0", "0", "1", "0"],
        ["1", np.nan, "0", "0", "1.0", "0"],
        ["1", "NA", "0", "0", "1", "0"],
    ],
)
def test_unlabelled_rows_are_dropped_and_counted(y):
    task = make_task(y)
    assert list(map(str, task.classes)) == ["0", "1"]
    assert task.rows.tolist() == [0, 2, 3, 4, 5]
    assert "1 row" in get_messages(task, "unlabelled")


def test_label_variants_merge_into_the_most_frequent():
    task = make_task(["Yes", "yes ", "Yes", "no", "no", "NO", "no"])
    assert task.classes.tolist() == ["Yes", "no"]
    assert task.class_counts.tolist() == [3, 4]
    assert "'NO'" in get_messages(task, "label_variants")


def test_the_positive_class_can_be_named_as_text():
    assert make_task([0, 0, 1, 1], positive="0").positive == 0
    assert make_task([0.0, 0.0, 1.0, 1.0], positive="1").positive == 1
    assert make_task([False, False, True, True], positive="true").positive == 1
    with pytest.raises(ImbAutoError, match=r"'0', '1'.*'fraud'"):
        make_task([0, 0, 1, 1], positive="fraud")


def test_match_labels_accepts_variants_and_rejects_unknown_labels():
    assert match_labels(["1", "0.0", "", None], np.array([0, 1])).tolist() == [1, 0, -1, -1]
    assert match_labels(["None", "BAD "], np.array(["None", "bad"])).tolist() == [0, 1]
    assert match_labels(["yse", "y"], np.array(["no", "yes"])).tolist() == [1, 1]
    assert match_labels(["fruad", "frad"], np.array(["fine", "fraud"])).tolist() == [1, 1]
    with pytest.raises(ImbAutoError, match="'maybe'"):
        match_labels(["maybe"], np.array(["no", "yes"]))


def test_small_class_gives_a_notice():
    assert "'c'" in get_messages(make_task(["a"] * 20 + ["b"] * 20 + ["c"]), "few_rows")
    assert make_task([0, 0, 1], checks=False).class_counts.tolist() == [2, 1]


FEATURES, LABELS = np.arange(8.0).reshape(4, 2), [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("X", "y", "options", "pattern"),
    [
        (FEATURES, pd.Series([1] * 4, name="done"), {}, "'done'.*one class"),
        (FEATURES, [0, 0, 0, 1], {}, "1 sample.*'1'"),
        (FEATURES, [0.1, 0.7, 0.3, 0.9], {}, "continuous"),
        (np.ones((90, 1)), np.arange(90) // 2, {}, "continuous"),
        (np.ones((9009, 1)), [f"c{i}" for i in range(1001)] * 9, {}, "1,000.*1,001"),
        (FEATURES, [np.nan] * 4, {}, "2 classes.*empty"),
        (FEATURES, [0, 1], {}, "4 rows in X.*2 labels in y"),
        (FEATURES, None, {}, "y is None"),
        (FEATURES, FEATURES, {}, "1d array"),
        (FEATURES[:, 0], LABELS, {}, "Reshape your data"),
        (FEATURES[:0], [], {}, "no rows"),
        (FEATURES[:, :0], LABELS, {}, "0 feature"),
        ([[1, 2], [3], [4, 5], [6, 7]], LABELS, {}, "differ in length"),
        (FEATURES * 1j, LABELS, {}, "Complex data"),
        (pd.DataFrame(FEATURES, columns=["a", "a"]), LABELS, {}, "unique.*'a'"),
        (FEATURES, LABELS, {"sample_weight": [0] * 4}, "sample_weight.*zero"),
        (FEATURES, LABELS, {"sample_weight": [1, 1, 1, -1]}, "sample_weight.*-1"),
        (FEATURES, LABELS, {"sample_weight": [1, 1, 1, None]}, "sample_weight.*1 row"),
        (FEATURES, LABELS, {"groups": [1, 2]}, r"groups.*\(2,\)"),
        (FEATURES, LABELS, {"groups": "patient"}, "'patient'.*groups"),
        (FEATURES, LABELS, {"times": ["03/02/2024"] * 4}, "times.*03/02/2024"),
        (FEATURES, LABELS, {"times": ["soon"] * 4}, "soon"),
    ],
)
def test_invalid_input_raises_with_the_cause(X, y, options, pattern):
    with pytest.raises(ImbAutoError, match=pattern):
        prepare_task(X, y, **options)


def test_a_column_of_labels_is_flattened_with_a_warning():
    with pytest.warns(DataConversionWarning, match="column-vector"):
        assert prepare_task(FEATURES, np.c_[LABELS])[1].y.tolist() == LABELS


def test_row_data_columns_are_excluded_from_features():
    X = pd.DataFrame(
        {
            "x": [0.5, 1.5, 2.5, 3.5, 4.5],
            "who": ["p", None, "P ", None, "q"],
            "when": ["13/01/2024", "02/02/2024", "01/01/2024", "14/01/2024", ""],
            "weight": ["1,5", "2", "1", "1", ""],
        }
    )
    schema, task = prepare_task(
        X, [*LABELS, None], groups="who", times="when", sample_weight="weight"
    )
    assert (schema.used_columns, schema.columns) == (("x",), tuple(X))
    assert task.groups.tolist() == [0, 1, 0, 2]
    assert task.times.argsort().tolist() == [2, 0, 3, 1]
    assert task.sample_weight.tolist() == [1.5, 2, 1, 1]


def test_input_is_not_mutated(rng):
    X = np.c_[np.arange(ROW_COUNT), rng.random((ROW_COUNT, 2))]
    X[0, 1] = np.inf
    original_matrix = X.copy()
    _, task = prepare_task(X, np.arange(ROW_COUNT) % 2)
    assert_array_equal(X, original_matrix)
    assert_array_equal(task.X, np.where(np.isinf(X), np.nan, X)[:, 1:])


IDENTIFIERS = {
    "n": lambda rng: np.arange(ROW_COUNT) + 1000,
    "shuffled": lambda rng: rng.permutation(3 * ROW_COUNT)[:ROW_COUNT].astype(float),
    "CustomerID": lambda rng: rng.integers(10**9, size=ROW_COUNT),
    "policy_number": lambda rng: rng.integers(10**9, size=ROW_COUNT),
    "token": lambda rng: [f"t{i:x}" for i in rng.integers(10**12, size=ROW_COUNT)],
    "phone": lambda rng: [f"+1 555 {i:03} 1234" for i in range(ROW_COUNT)],
    "padded": lambda rng: [f"{i:06}" for i in rng.permutation(10**5)[:ROW_COUNT]],
}
MEASUREMENTS = {
    "amount": lambda rng: rng.lognormal(5, 2, ROW_COUNT).round(2),
    "cents": lambda rng: rng.lognormal(15, 1, ROW_COUNT).round(),
    "sorted cents": lambda rng: np.sort(rng.integers(10**8, size=ROW_COUNT)),
    "paid": lambda rng: rng.integers(10**6, size=ROW_COUNT),
    "age": lambda rng: rng.integers(18, 90, ROW_COUNT),
    "store_id": lambda rng: rng.integers(8, size=ROW_COUNT),
    "town": lambda rng: [f"t{i}" for i in rng.integers(150, size=ROW_COUNT)],
}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_identifiers_are_dropped(name, table, rng):
    X = table[0].assign(**{name: IDENTIFIERS[name](rng)})
    schema, task = prepare_task(X, table[1])
    assert schema.used_columns == ("a", "b", "c")
    assert name in get_messages(task, "identifier")
    assert name in prepare_task(X, table[1], checks=False)[0].used_columns


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurements_are_retained(name, table, rng):
    schema, task = prepare_task(table[0].assign(**{name: MEASUREMENTS[name](rng)}), table[1])
    assert name in schema.used_columns
    assert (task.notices, task.groups) == ((), None)


def test_an_uneven_counter_that_tracks_a_sorted_label_is_an_identifier(table, rng):
    X = table[0].assign(n=rng.integers(1, 5000, ROW_COUNT).cumsum())
    assert "n" not in prepare_task(X, np.sort(table[1]))[0].used_columns


def test_shuffled_counter_is_dropped_and_predictive_rank_is_retained(table):
    X, y = table
    X = X.assign(counter=y.argsort(kind="stable").argsort(), position=X["a"].rank())
    assert prepare_task(X, y)[0].used_columns == ("a", "b", "c", "position")


def test_a_column_that_varies_in_one_row_of_many_is_not_constant(rng):
    X = np.c_[rng.random(100_000), np.zeros((100_000, 2))]
    X[77_777, 1] = 1
    assert prepare_task(X, np.arange(len(X)) % 2)[0].used_columns == ("x0", "x1")


@pytest.mark.parametrize("is_renumbered", [False, True])
def test_duplicate_rows_are_grouped(is_renumbered, table):
    X, y = table
    rows = np.r_[np.arange(ROW_COUNT), np.repeat(np.arange(50), 3)]
    X = X.iloc[rows].assign(key=[f"k{i}" for i in (range(len(rows)) if is_renumbered else rows)])
    schema, task = prepare_task(X, y[rows])
    assert "key" not in schema.used_columns
    assert_array_equal(task.groups, rows)
    assert "150" in get_messages(task, "copies")


def test_duplicate_rows_merge_user_groups(table):
    X, y = table
    X.iloc[-1] = X.iloc[0]
    groups = prepare_task(X, y, groups=np.arange(ROW_COUNT) // 2)[1].groups
    assert np.flatnonzero(groups == groups[0]).tolist() == [0, 1, ROW_COUNT - 2, ROW_COUNT - 1]
    assert len(set(groups)) == ROW_COUNT // 2 - 1


@pytest.mark.parametrize(("column_count", "level_count"), [(2, 2), (4, 3), (3, 10)])
def test_coincidental_repeats_are_not_grouped(column_count, level_count, rng):
    X = rng.integers(level_count, size=(2000, column_count))
    assert prepare_task(X, rng.random(2000) < 0.1)[1].groups is None


LEAKS = {
    "a cost": lambda y, rng: y * rng.lognormal(size=ROW_COUNT),
    "missing values": lambda y, rng: np.where(y, np.nan, rng.random(ROW_COUNT)),
    "a reason": lambda y, rng: np.where(
        y, rng.choice(["x", "y"], ROW_COUNT), rng.choice(["u", "v"], ROW_COUNT)
    ),
    "a date": lambda y, rng: np.where(y, "2024-01-05", ""),
    "a case number": lambda y, rng: np.where(y, [f"case-{i}" for i in range(ROW_COUNT)], None),
    "a noisy copy": lambda y, rng: y ^ (rng.random(ROW_COUNT) < 0.02),
    "most minority rows": lambda y, rng: y * (rng.random(ROW_COUNT) < 0.8) * rng.random(ROW_COUNT),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_leaking_column_is_reported_with_ablated_auc_and_retained(kind, table, rng):
    X, y = table
    schema, task = prepare_task(X.assign(**{"after fact": LEAKS[kind](y, rng)}), y)
    message = get_messages(task, "leak")
    assert "--drop 'after fact'" in message
    assert 0.75 < float(message.split("ROC AUC of ")[1][:4]) < 0.93
    assert "after fact" in schema.used_columns


def test_corpus_values_are_unchanged_without_checks(shared_directory):
    for name in "stroke", "keel-glass2", "zoo", "yeast-multi":
        X = pd.read_parquet(shared_directory / "corpus" / "data" / f"{name}.parquet")
        y = X.pop("target")
        task = prepare_task(X, y, checks=False)[1]
        for column, (_, values) in zip(task.X.T, X.items(), strict=True):
            if values.dtype == "category":
                values = values.map(
                    {level: i for i, level in enumerate(sorted(values.dropna().unique()))}
                )
            assert_array_equal(column, values.astype(float))

"""The folds, rows and weights that `prepare_task` infers from a table."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC, BorderlineSMOTE, RandomOverSampler
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.model_selection import KFold
from sklearn.utils.class_weight import compute_sample_weight

from imbauto import ImbAutoError
from imbauto.data.preparation import prepare_task
from imbauto.evaluation.folds import make_folds
from imbauto.search.planning import read_cv


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_table(rng, row_count=1000, offset=0.0, feature_count=5):
    X = pd.DataFrame(rng.normal(size=(row_count, feature_count))).add_prefix("x")
    return X, rng.random(row_count) < expit(X["x0"].to_numpy() - 2.7 + offset)


def make_visits(rng, entity_count, min_rows, max_rows, noise=0.2):
    X, y = make_table(rng, entity_count, offset=1)
    sizes = rng.integers(min_rows, max_rows + 1, entity_count)
    entity_ids = rng.permutation(np.repeat(np.arange(entity_count), sizes))
    X = X.iloc[entity_ids].reset_index(drop=True)
    return X + noise * rng.normal(size=X.shape), y[entity_ids], entity_ids


def make_dates(days):
    return pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")


def get_messages(task, kind):
    return " ".join(notice.message for notice in task.notices if notice.kind == kind)


KEYS = {
    "holder": lambda entity_ids: [f"H{number}" for number in entity_ids],
    "k": lambda entity_ids: entity_ids * 7919 % 100_003,
    "patient_id": lambda entity_ids: entity_ids + 0.0,
    "contact": lambda entity_ids: [f"p{number}@example.org" for number in entity_ids],
}


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("shape", [(600, 1, 3), (200, 5, 5), (40, 60, 60)])
def test_repeated_entities_stay_in_one_fold(name, shape, rng):
    X, y, entity_ids = make_visits(rng, *shape)
    age = rng.integers(20, 80, shape[0])[entity_ids]
    schema, task = prepare_task(X.assign(age=age, **{name: KEYS[name](entity_ids)}), y)
    assert_array_equal(pd.factorize(task.groups)[0], pd.factorize(entity_ids)[0])
    assert schema.used_columns == (*X, "age")
    assert name in get_messages(task, "entity")
    assert name in make_folds(task).description


@pytest.mark.parametrize(
    ("encode_key", "is_feature"),
    [
        (lambda entity_ids: entity_ids + 10**18, False),
        (lambda entity_ids: (entity_ids + 10**18).astype(str), False),
        (lambda entity_ids: entity_ids / 100 + 10, True),
        (
            lambda entity_ids: [
                f"Anna Maria Smith {number} of the long road" for number in entity_ids
            ],
            True,
        ),
    ],
    ids=["19 digits", "19-digit string", "fractional", "long string"],
)
def test_keys_of_any_type_define_groups(encode_key, is_feature, rng):
    X, y, entity_ids = make_visits(rng, 200, 6, 6)
    schema, task = prepare_task(X.assign(k=encode_key(entity_ids)), y)
    assert_array_equal(task.groups, pd.factorize(entity_ids)[0])
    assert ("k" in schema.used_columns) == is_feature


@pytest.mark.parametrize(
    ("name", "level_count", "is_entity"),
    [
        ("subject", 12, True),
        ("subject", 8, True),
        ("plan", 12, False),
        ("store", 120, True),
        ("region", 120, False),
    ],
)
def test_name_decides_whether_clustered_levels_are_entities(name, level_count, is_entity, rng):
    X, _, level = make_visits(rng, level_count, *[1200 // level_count] * 2)
    y = rng.random(1200) < np.where(level % 4 == 0, 0.7, 0.03)
    task = prepare_task(X.assign(**{name: [f"L{number}" for number in level]}), y)[1]
    assert_array_equal(task.groups, pd.factorize(level)[0] if is_entity else None)


def test_ties_in_a_fractional_measurement_are_not_entities(rng):
    X, y = make_table(rng)
    X["cpu_user"] = np.where(y, rng.integers(20, size=1000) / 7, rng.normal(size=1000))
    assert prepare_task(X, y)[1].groups is None


def test_a_constant_label_alone_identifies_entities(rng):
    X, y, entity_ids = make_visits(rng, 400, 2, 6, noise=10)
    assert prepare_task(X.assign(holder=KEYS["holder"](entity_ids)), y)[1].groups.max() == 399


def test_entities_are_inferred_from_a_sample_of_a_large_table(rng):
    X, y, entity_ids = make_visits(rng, 50_000, 1, 3)
    assert prepare_task(X.assign(k=entity_ids), y)[1].groups.max() == 49_999


@pytest.mark.parametrize("name", ["zip_code", "shop_id", "c"])
@pytest.mark.parametrize("level_count", [30, 300])
def test_predictive_category_is_not_an_entity(name, level_count, rng):
    level = rng.integers(level_count, size=3000)
    X, y = make_table(rng, 3000, offset=rng.normal(size=level_count)[level])
    X[["latitude", "longitude"]] = rng.normal(size=(level_count, 2))[level]
    schema, task = prepare_task(X.assign(**{name: [f"L{number}" for number in level]}), y)
    assert task.groups is None
    assert name in schema.used_columns


@pytest.mark.parametrize(
    "options",
    [
        {"groups": False},
        {"infer_folds": False},
        {"times": np.arange(1000)},
        {"column_types": {"holder": "category"}},
    ],
)
def test_options_disable_group_inference(options, rng):
    X, y, entity_ids = make_visits(rng, 200, 5, 5)
    schema, task = prepare_task(X.assign(holder=KEYS["holder"](entity_ids)), y, **options)
    assert task.groups is None
    assert "holder" in schema.used_columns


@pytest.mark.parametrize("drift", ["label", "feature", "concept"])
def test_drift_gives_time_ordered_folds(drift, rng):
    days = rng.integers(700, size=3000)
    X, y = make_table(rng, 3000, offset=rng.normal(size=100)[days // 7] * (drift == "label"))
    X["x1"] += days / 400 * (drift == "feature")
    X["x0"] *= np.where((days > 350) & (drift == "concept"), -1, 1)
    X["created"] = make_dates(days).where(rng.random(3000) > 0.05)
    schema, task = prepare_task(X, y)
    folds = make_folds(task)
    assert "created" in schema.used_columns
    assert "created" in get_messages(task, "drift")
    assert "created" in folds.description
    for fold in folds.folds[:-1]:
        assert X["created"][fold.train].max() < X["created"][fold.test].min(skipna=False)
    assert prepare_task(X, y, times=False)[1].times is None


@pytest.mark.parametrize(
    ("name", "ticks_per_day", "is_time"),
    [("timestamp", 86_400, True), ("createdAt", 86_400_000, True), ("amount", 86_400, False)],
)
def test_drift_along_unix_timestamp_gives_times(name, ticks_per_day, is_time, rng):
    days = rng.uniform(0, 700, 3000)
    X, y = make_table(rng, 3000, offset=days / 300)
    task = prepare_task(X.assign(**{name: ((19_000 + days) * ticks_per_day).round()}), y)[1]
    assert task.inferred_time_column == (name if is_time else None)


@pytest.mark.parametrize("name", ["timestamp", "period"])
def test_drift_along_sorted_numeric_dates_gives_times(name, rng):
    days = np.arange(2000)
    X, y = make_table(rng, 2000, offset=days / 800)
    values = {
        "timestamp": (18_000 + days) * 86_400,
        "period": make_dates(days).strftime("%Y%m%d").astype(int),
    }
    task = prepare_task(X.assign(**{name: values[name]}), y)[1]
    assert_allclose(np.diff(task.times), 1)


def test_recurring_customers_in_a_drifting_event_log_give_only_times(rng):
    customer, days = rng.integers(100, size=5000), rng.integers(700, size=5000)
    X, y = make_table(rng, 5000, offset=rng.normal(size=100)[customer] + days / 400)
    schema, task = prepare_task(X.assign(customer=customer, created=make_dates(days)), y)
    assert (task.groups, task.inferred_time_column) == (None, "created")
    assert "customer" in schema.used_columns
    assert prepare_task(X.assign(customer=customer), y)[1].groups.max() == 99


def test_dates_without_usable_drift_keep_stratified_folds(rng):
    days = rng.integers(700, size=2000)
    X, y = make_table(rng, 2000, offset=days / 300 - 1)
    X = X.assign(
        unrelated=make_dates(rng.permutation(days)),
        birth_date=make_dates(days),
        decades=make_dates(-30 * days),
        closed=make_dates(days).where(y),
        one_day=make_dates(np.where(y, 350, days)),
    )
    assert prepare_task(X, y)[1].times is None


SAMPLERS = {
    "random": RandomOverSampler(random_state=0),
    "random 1:5": RandomOverSampler(sampling_strategy=0.2, random_state=0),
    "smote": SMOTE(random_state=0),
    "smote 1:5": SMOTE(sampling_strategy=0.2, random_state=0),
    "adasyn": ADASYN(random_state=0),
    "borderline": BorderlineSMOTE(random_state=0),
    "smotenc": SMOTENC(["code"], random_state=0),
}


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize("decimals", [3, 15])
def test_oversampled_rows_are_removed(name, decimals, rng):
    X, y = make_table(rng)
    X = X.assign(code=rng.integers(20, size=1000), income=rng.integers(9000, size=1000))
    X, y = SAMPLERS[name].fit_resample(X, np.where(y, "rare", "common"))
    order = rng.permutation(len(y))
    task = prepare_task(X.round(decimals).iloc[order], y[order])[1]
    assert task.classes[task.positive] == "rare"
    assert 995 <= len(task.y) <= 1005
    assert "rare" in get_messages(task, "oversampled")
    assert len(prepare_task(X, y, groups=False)[1].y) == len(y)


@pytest.mark.parametrize(
    "sampler",
    [
        SMOTE(sampling_strategy={1: 2500}, random_state=0),
        RandomOverSampler(shrinkage=0.001, random_state=0),
        RandomOverSampler(shrinkage=0.1, random_state=0),
        RandomOverSampler(sampling_strategy=0.2, shrinkage=0.05, random_state=0),
    ],
)
@pytest.mark.filterwarnings("ignore:After over-sampling")
def test_excess_and_jittered_rows_are_removed(sampler, rng):
    X, y = make_table(rng)
    task = prepare_task(*sampler.fit_resample(X, y.astype(int)))[1]
    assert task.classes[task.positive] == 1
    assert_allclose(task.class_counts, np.bincount(y), atol=8)


def test_clustered_rows_in_every_class_are_retained(rng):
    X, y, _ = make_visits(rng, 300, 3, 6, noise=0.02)
    assert len(prepare_task(X, y)[1].y) == len(y)


def test_weights_that_compensate_for_oversampling_keep_the_prevalence(rng):
    X, y = make_table(rng)
    rows = np.repeat(np.arange(1000), np.where(y, 4, 1))
    task = prepare_task(X.iloc[rows], y[rows], sample_weight=np.where(y, 0.25, 1)[rows])[1]
    assert_allclose(task.sample_weight, np.ones(1000))


def test_collinear_rows_in_every_class_are_retained(rng):
    X, y = make_table(rng)
    assert len(prepare_task(np.outer(X["x0"], [1, 2, 3, 4]), y)[1].y) == 1000


@pytest.mark.parametrize("second_series", [3000, 900_000])
def test_serial_number_with_a_minority_range_is_dropped(second_series, rng):
    X, y = make_table(rng)
    is_late = y & (rng.random(1000) < 0.6)
    span = min(second_series, 200_000)
    X["claim"] = rng.choice(span, 1000, replace=False) + second_series * is_late
    assert "claim" not in prepare_task(X, y)[0].used_columns


@pytest.mark.parametrize("name", ["days_since_id_check", "id_match", "pipe_id"])
def test_measurement_with_id_in_its_name_is_retained(name, rng):
    X, y = make_table(rng)
    X[name] = (X.pop("x0") * 5000).round()
    assert name in prepare_task(X, y)[0].used_columns


def test_declared_columns_are_never_dropped(rng):
    X, y = make_table(rng)
    X["row_id"] = np.arange(1000)
    assert "row_id" in prepare_task(X, y, column_types={"row_id": "number"})[0].used_columns


def test_rebalancing_weights_are_ignored_and_sampling_weights_are_not(rng):
    X, y = make_table(rng)
    for weights in compute_sample_weight("balanced", y).round(4), np.where(y, 3, 1):
        task = prepare_task(X, y, sample_weight=weights)[1]
        assert task.sample_weight is None
        assert "sample_weight" in get_messages(task, "class_weights")
    for weights in np.where(y, 1, 20), rng.uniform(1, 5, 1000):
        assert_array_equal(prepare_task(X, y, sample_weight=weights)[1].sample_weight, weights)


@pytest.mark.parametrize("scale", [1e-200, 1e200, 1e307])
def test_extreme_weights_are_normalized(scale, rng):
    weights = rng.uniform(1, 5, 1000)
    task = prepare_task(*make_table(rng), sample_weight=weights * scale)[1]
    assert_allclose(task.sample_weight, weights / weights.mean())


def test_personal_values_are_absent_from_schema_and_notices(rng):
    X, y = make_table(rng)
    X["sender"] = [f"Ann <p{number}@example.org>" for number in rng.integers(9, size=1000)]
    X["channel"] = ["p@example.org", *rng.choice(["mail", "web"], 999)]
    X["amount"] = ["p@example.org", *rng.random(999).astype(str)]
    X["tax_id"] = ["secret-1", *rng.choice(10**8, 999, replace=False).astype(str)]
    schema, task = prepare_task(X, y)
    assert schema.used_columns[5:] == ("channel", "amount")
    assert_array_equal(task.X, schema.transform(X)[0])
    text = repr((schema.formats, task.notices))
    assert "@example" not in text
    assert "secret" not in text


@pytest.mark.parametrize(
    "cv", [KFold, object(), "5", 2.5, [1, 2], [([0.5], [1])], [([-1], [1])], {"a": 1}]
)
def test_invalid_cv_raises(cv, rng):
    with pytest.raises(ImbAutoError, match="cv must"):
        read_cv(cv, prepare_task(*make_table(rng, 100))[1])


def test_cv_accepts_any_iterable_of_splits(rng):
    halves = range(50), range(50, 100)
    splits = read_cv(zip(halves, halves[::-1], strict=True), prepare_task(*make_table(rng, 100))[1])
    assert_array_equal(splits, [halves, halves[::-1]])

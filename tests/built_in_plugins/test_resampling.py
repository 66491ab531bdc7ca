import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.over_sampling import SMOTE, SMOTENC
from imblearn.under_sampling import ClusterCentroids
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import imbauto
from imbauto import Context, NotApplicableError, Requirements
from imbauto.pipelines.embedding import Embedding
from imbauto.pipelines.sampling import resample

SEEDED_SETTINGS = settings(derandomize=True, max_examples=25, deadline=None, database=None)


def run_resampler(name, X, y, levels=None, **options):
    spec = imbauto.load_catalog().find(imbauto.ResamplerSpec, name)
    context = Context(class_counts=tuple(np.bincount(y)), levels=levels or (0,) * X.shape[1])
    return resample(spec.factory(context, **options), X, y, context, spec.requirements)


def make_blobs(majority_count=80, minority_count=20, shift=1.0):
    y = np.repeat([0, 1], [majority_count, minority_count])
    return np.random.default_rng(0).normal(size=(len(y), 2)) + shift * y[:, None], y


@pytest.mark.parametrize("name", ["random_over", "rose", "smote", "adasyn", "borderline_smote"])
@pytest.mark.parametrize(("rate", "minority_count"), [(0, 20), (0.1, 26), (1, 80), (2, 140)])
def test_oversampling_rate_sets_minority_count(name, rate, minority_count):
    X, y = make_blobs()
    sample = run_resampler(name, X, y, rate=rate)
    assert np.bincount(sample.y).tolist() == [80, minority_count]
    np.testing.assert_array_equal(sample.X[:100], X)


@pytest.mark.parametrize("name", ["random_under", "near_miss", "cluster_centroids"])
@pytest.mark.parametrize(("rate", "majority_count"), [(0.5, 50), (1, 20), (1.2, 8)])
def test_undersampling_rate_sets_majority_count(name, rate, majority_count):
    assert np.bincount(run_resampler(name, *make_blobs(), rate=rate).y).tolist() == [
        majority_count,
        20,
    ]


def test_undersampling_rejects_removing_all_majority_rows():
    with pytest.raises(NotApplicableError, match="80 rows"):
        run_resampler("random_under", *make_blobs(), rate=1.5)


@pytest.mark.parametrize("name", ["adasyn", "borderline_smote"])
def test_adaptive_smote_rejects_separable_classes(name):
    with pytest.raises(NotApplicableError, match=r"ADASYN|Borderline-SMOTE"):
        run_resampler(name, *make_blobs(shift=50))


@pytest.mark.parametrize("name", ["adasyn", "borderline_smote"])
def test_adaptive_smote_interpolates_from_borderline_rows(name):
    majority_rows, borderline_rows, interior_rows = (
        np.arange(30.0),
        [29.2, 29.4],
        100 + np.arange(6.0),
    )
    y = np.repeat([0, 1], [30, 8])
    synthetic_rows = run_resampler(
        name,
        np.r_[majority_rows, borderline_rows, interior_rows][:, None],
        y,
        neighbours=1 + (name == "adasyn"),
    ).X[38:]
    assert len(synthetic_rows) == 22
    assert synthetic_rows.max() < 100


def test_smote_finds_neighbours_in_standardised_units():
    # In raw units the wide first column would pair each minority row with the wrong neighbour.
    minority_rows = np.array([[0, 0], [30, 0], [1, 1], [31, 1]])
    majority_rows = np.column_stack([np.linspace(-5000, 5000, 20), np.arange(20) % 2])
    sample = run_resampler(
        "smote", np.vstack([majority_rows, minority_rows]), np.repeat([0, 1], [20, 4]), neighbours=1
    )
    synthetic_rows = sample.X[24:]
    assert set(synthetic_rows[:, 1]) == {0, 1}
    offsets = synthetic_rows[:, 0] - synthetic_rows[:, 1]
    assert ((offsets > 0) & (offsets < 30)).all()


def test_synthetic_category_is_mode_of_neighbours():
    X, y = make_blobs(40, 6)
    codes = np.r_[np.arange(40) % 3, 2, 2, 2, 2, 2, 1]
    assert set(run_resampler("smote", np.column_stack([X, codes]), y, (0, 0, 3)).X[46:, 2]) == {2}


@pytest.mark.parametrize("name", ["cluster_over", "cluster_smote"])
def test_cluster_oversampling_equalises_cluster_sizes(name):
    sizes = [30, 10, 5, 5, 5, 2, 2, 1]
    X = np.repeat(100.0 * np.arange(8), sizes) + np.random.default_rng(0).random(60)
    sample = run_resampler(name, X[:, None], np.repeat([0, 1], [50, 10]))
    assert np.bincount((sample.X[:, 0] // 100).astype(int)).tolist() == [30] * 8


def test_condensed_subset_classifies_all_rows():
    X, y = make_blobs(shift=2)
    sample, points = run_resampler("condensed", X, y), Embedding.from_matrix(X, (0, 0), 0).points
    nearest_classifier = KNeighborsClassifier(1).fit(points[sample.sources], sample.y)
    assert (nearest_classifier.predict(points) == y).all()
    assert np.bincount(sample.y)[0] < 40


def test_cleaning_removes_overlapping_majority_row():
    X = np.r_[np.arange(10.0), 21.1, 20, 21, 22][:, None]
    for name in ("tomek", "enn"):
        assert 10 not in (sources := run_resampler(name, X, np.repeat([0, 1], [11, 3])).sources)
        assert len(sources) == 13


THIRD_PARTY_SAMPLERS = {
    "smote": (SMOTE(random_state=0), Requirements()),
    "centroids": (ClusterCentroids(random_state=0), Requirements()),
    "smotenc": (SMOTENC([2], random_state=0), Requirements(accepts_categories=True)),
}


@SEEDED_SETTINGS
@given(
    st.sampled_from(sorted(THIRD_PARTY_SAMPLERS)), st.sampled_from([2, 5, 4000]), st.integers(0, 99)
)
def test_third_party_sampler_preserves_units_codes_and_missing_values(kind, levels, seed):
    rng, (X, y) = np.random.default_rng(seed), make_blobs()
    X = np.column_stack([X * [1e6, 1e-3], rng.integers(levels, size=len(y))])
    X[rng.random(X.shape) < 0.1] = np.nan
    sampler, requirements = THIRD_PARTY_SAMPLERS[kind]
    sample = resample(sampler, X, y, Context(levels=(0, 0, levels)), requirements)

    np.testing.assert_array_equal(sample.y, y[sample.sources])
    np.testing.assert_array_equal(np.isnan(sample.X[:, :2]), np.isnan(X[sample.sources, :2]))
    assert set(np.nan_to_num(sample.X[:, 2], nan=-1)) <= set(np.nan_to_num(X[:, 2], nan=-1))
    assert (np.nanmax(np.abs(sample.X), axis=0) <= 1.001 * np.nanmax(np.abs(X), axis=0)).all()
    assert np.nanstd(sample.X[:, 0]) > 1e5
    if kind != "centroids":
        np.testing.assert_array_equal(sample.X[:100], X)


def test_embedded_levels_have_unit_distance():
    for levels in (2, 7, 3000):
        points = Embedding.from_matrix(np.arange(levels, dtype=float)[:, None], (levels,), 0).points
        assert points.shape[1] <= 16
        assert np.square(points[1:] - points[:-1]).sum(axis=1).mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", ["random_over", "smote", "smote_enn", "svm_smote", "random_under"])
def test_resampling_propagates_weights_groups_and_times(name, recorded_fits, fit_candidate):
    (X, y), row_indices = make_blobs(), np.arange(100)
    fit_candidate(
        f"{name}+recorder",
        X,
        y,
        sample_weight=1.0 + row_indices,
        groups=row_indices,
        times=10.0 * row_indices,
    )
    (recorded_fit,) = recorded_fits
    np.testing.assert_array_equal(recorded_fit["weights"], 1 + recorded_fit["groups"])
    np.testing.assert_array_equal(recorded_fit["times"], 10 * recorded_fit["groups"])
    np.testing.assert_array_equal(recorded_fit["y"], y[recorded_fit["groups"]])
    assert np.median(np.abs(recorded_fit["X"] - X[recorded_fit["groups"]])) < 0.2


def test_duplicates_inherit_source_row_group(recorded_fits, fit_candidate):
    X, y = make_blobs()
    fit_candidate("random_over+recorder", X, y)
    np.testing.assert_array_equal(recorded_fits[0]["X"], X[recorded_fits[0]["groups"]])


@pytest.mark.parametrize("name", ["random_over", "underbagging", "moea(generations=2)"])
def test_resampling_excludes_validation_rows(name, recorded_fits):
    X, y = pd.DataFrame({"row": np.arange(1, 61) + 0.5}), np.arange(60) % 5 == 0
    folds = KFold(2)
    cross_val_predict(imbauto.make_pipeline(f"{name}+recorder", X, y), X, y, cv=folds)
    halves = [set(fit["X"][:, 0] > 31) for fit in recorded_fits]
    assert halves == sorted(halves, key=lambda half: half != {True})
    assert {frozenset(half) for half in halves} == {frozenset({True}), frozenset({False})}

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

import imbauto
from imbauto.inference.columns import soft_clip
from imbauto.pipelines.candidate import Candidate
from imbauto.pipelines.encoding import Encoder, make_encoded_context
from imbauto_plugins import learners
from imbauto_plugins.learners.bases import KernelFeatures

LEARNERS = [spec.name for spec in learners.imbauto_learners()]


def test_parse_normalises_name_and_round_trips():
    candidate = Candidate.parse(" smote( rate = 0.5 ) + lightgbm(reg_lambda=1e+3, max_bin=63)")
    assert candidate.name == "smote(rate=0.5)+lightgbm(max_bin=63,reg_lambda=1000.0)"
    assert Candidate.parse(candidate.name) == candidate


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("smote", "smote"),
        ("lightgbm+smote", "lightgbm.*last"),
        ("smoot+lightgbm", "'smoot'.*smote"),
        ("logistic(depth=3)", "depth"),
        ("logistic(C=open('x'))", r"C=open\('x'\)"),
        ("", "''"),
    ],
)
def test_make_pipeline_rejects_invalid_name(make_imbalanced_table, name, message):
    with pytest.raises(imbauto.ImbAutoError, match=message):
        imbauto.make_pipeline(name, *make_imbalanced_table())


@pytest.mark.parametrize("name", LEARNERS)
def test_learner_fits_raw_table_deterministically(make_imbalanced_table, name):
    (X, y), (X_test, y_test) = make_imbalanced_table(600), make_imbalanced_table(600, seed=1)
    first_output, second_output = (
        imbauto.make_pipeline(name, X, y).fit(X, y).predict_proba(X_test) for _ in "12"
    )
    assert roc_auc_score(y_test, first_output[:, 1]) > 0.78
    assert np.array_equal(first_output, second_output)


@pytest.mark.parametrize("name", LEARNERS)
def test_learner_accepts_three_classes_and_constant_columns(name):
    y = np.repeat([0, 1, 2], [60, 30, 30])
    X = np.column_stack([y + np.random.default_rng(0).normal(0, 0.1, 120), np.ones(120)])
    assert imbauto.make_pipeline(name, X, y).fit(X, y).score(X, y) > 0.9


def test_pipeline_supports_cross_val_score(make_imbalanced_table):
    X, y = make_imbalanced_table()
    pipeline = imbauto.make_pipeline("smote+logistic", X, y)
    assert cross_val_score(pipeline, X, y, scoring="roc_auc", cv=3).mean() > 0.8


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([0, 1, 3, 40]), st.booleans()), min_size=1, max_size=4))
def test_encoder_output_is_finite_and_has_declared_shape(columns):
    levels, has_missing = zip(*columns, strict=True)
    rng = np.random.default_rng(0)
    X = np.column_stack(
        [
            rng.integers(level_count, size=60) if level_count else rng.normal(0, 1e200, 60)
            for level_count in levels
        ]
    )
    X = np.where((rng.random(X.shape) < 0.3) & has_missing, np.nan, X)
    context = imbauto.Context(levels=levels, gappy=has_missing)
    encoder = Encoder(context)
    for encoded_matrix in (
        encoder.fit_transform(X[:30], np.arange(30) % 2),
        encoder.transform(X[30:]),
    ):
        assert encoded_matrix.shape == (30, len(make_encoded_context(context).levels))
        assert np.isfinite(encoded_matrix).all()


def test_encoder_cross_fits_level_rates():
    rng = np.random.default_rng(0)
    X, y = 1.0 * rng.integers(1000, size=(2000, 1)), 1 * (rng.random(2000) < 0.2)
    encoder = Encoder(imbauto.Context(levels=(1000,), gappy=(False,)))
    assert roc_auc_score(y, encoder.fit_transform(X, y)[:, -2]) < 0.55
    assert roc_auc_score(y, encoder.transform(X)[:, -2]) > 0.8


def test_kernel_features_store_no_training_row():
    X, y = np.random.default_rng(0).normal(size=(80, 5)), np.arange(80) % 8 == 0
    landmarks = KernelFeatures().fit(X, 1 * y).landmarks_
    assert not np.isclose(landmarks[:, None], soft_clip(X), atol=1e-9, rtol=0).any()

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

import imbauto

ROW_COUNT, COLUMN_COUNT = 1500, 60_000


@pytest.fixture(scope="module")
def table():
    """Positive rows have one of 20 columns, each of which is rarer than 200 irrelevant ones."""
    rng = np.random.default_rng(0)
    y = rng.random(ROW_COUNT) < 0.2
    columns = rng.integers(COLUMN_COUNT - 20, size=(ROW_COUNT, 12))
    columns[:, :6] %= 200
    columns[y, -1] = COLUMN_COUNT - 1 - rng.integers(20, size=y.sum())
    rows = np.arange(ROW_COUNT).repeat(12)
    X = sparse.csr_matrix((np.ones(rows.size), (rows, columns.ravel())), (ROW_COUNT, COLUMN_COUNT))
    return X[:1000], y[:1000], X[1000:], y[1000:]


def test_fit_and_load(table, fit_model):
    X, y, X_new, y_new = table
    model = fit_model(X, y)
    probabilities = model.predict_proba(X_new)
    assert roc_auc_score(y_new, probabilities[:, 1]) > 0.9
    model.save("model")
    assert_array_equal(imbauto.load("model").predict_proba(X_new.tocoo()), probabilities)
    with pytest.raises(imbauto.ImbAutoError, match="60000"):
        model.predict(X_new[:, :100])


def test_compare_fits_linear_candidates_on_the_matrix(table):
    X, y = table[:2]
    splits = list(StratifiedKFold(2).split(X, y))
    names = ["weighted+logistic", "random_over+svm_linear"]
    comparison = imbauto.compare(
        (X, y), [*names, "naive_bayes"], metric="log_loss", cv=splits, n_jobs=1, tracking=False
    )
    scores = comparison.scores.iloc[0]
    assert scores.notna().all()
    for name in names:
        pipeline = imbauto.make_pipeline(name, X, y)
        expected_loss = -cross_val_score(pipeline, X, y, cv=splits, scoring="neg_log_loss").mean()
        assert scores[name] == pytest.approx(expected_loss, rel=0.01)


def test_column_units_have_no_effect(table):
    X, y, X_new, _ = table
    units = sparse.diags_array(10.0 ** np.random.default_rng(0).integers(-3, 6, COLUMN_COUNT))
    expected, actual = (
        imbauto.make_pipeline("lightgbm", train, y)["columns"].fit(train, y).transform(test)[:, -1]
        for train, test in ((X, X_new), (X @ units, X_new @ units))
    )
    assert_allclose(actual, expected, atol=1e-4)


def test_ignored_columns_are_not_learned(table, fit_model):
    ignored_columns = dict.fromkeys(range(COLUMN_COUNT - 20, COLUMN_COUNT), "ignore")
    assert fit_model(*table[:2], column_types=ignored_columns).report_.scores["roc_auc"].value < 0.7


@pytest.mark.parametrize(
    "name", ["weighted+logistic", "random_over+svm_linear", "random_under+logistic", "naive_bayes"]
)
def test_pipeline_memory_scales_with_non_zero_count(table, name):
    X, y, X_new, y_new = table
    pipeline = imbauto.make_pipeline(name, X, y)
    tracemalloc.start()
    probabilities = pipeline.fit(X, y).predict_proba(X_new)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert roc_auc_score(y_new, probabilities[:, 1]) > 0.9
    assert peak_bytes < 8 * np.prod(X.shape) / 10

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_classification
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from imbauto.storage.archive import pack_model
from imbauto_plugins.classic_learners import kernels
from imbauto_plugins.classic_learners.bayes import NaiveBayes
from imbauto_plugins.classic_learners.neighbours import Knn
from imbauto_plugins.classic_learners.svm import KernelSvm
from imbauto_plugins.inspection import as_text


@pytest.mark.parametrize("is_precomputed", [True, False])
@pytest.mark.parametrize(("kernel", "gamma"), [("rbf", 1), ("poly", 1), ("sigmoid", 0.05)])
def test_svm_matches_scikit_learn(kernel, gamma, is_precomputed, monkeypatch):
    if not is_precomputed:
        monkeypatch.setattr(kernels, "MAX_PRECOMPUTED_ROWS", 0)
    X, y = make_classification(150, 6, weights=[0.8], flip_y=0.1, random_state=0)
    X, y = scale(np.vstack([X, X[:40]])), np.r_[y, y[:40]]
    weights = 1.0 + 2 * y
    reference = SVC(kernel=kernel, gamma=gamma / 6, coef0=float(kernel == "poly")).fit(
        X, y, weights
    )
    actual = KernelSvm(kernel, gamma=gamma).fit(X, y, weights).predict_proba(X)
    margins = np.sinh(np.log(actual[:, 1] / actual[:, 0]))
    np.testing.assert_allclose(margins, reference.decision_function(X), atol=0.02)


def test_multiclass_svm_matches_scikit_learn():
    X, y = load_wine(return_X_y=True)
    X = scale(X)
    np.testing.assert_array_equal(KernelSvm().fit(X, y).predict(X), SVC().fit(X, y).predict(X))


def test_naive_bayes_matches_scikit_learn():
    X, y = load_wine(return_X_y=True)
    np.testing.assert_allclose(
        NaiveBayes().fit(X, y).predict_proba(X),
        GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X),
    )
    codes = (scale(X) > 0).astype(float)
    np.testing.assert_allclose(
        NaiveBayes((2,) * 13).fit(codes, y).predict_proba(codes),
        CategoricalNB().fit(codes, y).predict_proba(codes),
    )


def test_naive_bayes_ignores_missing_values_and_unseen_levels():
    X = np.array([[0.0, 0], [1, 0], [2, 0], [8, 1], [9, 1]])
    model = NaiveBayes((0, 5)).fit(X, [0, 0, 0, 1, 1])
    unseen_rows = np.array([[np.nan, np.nan], [np.nan, 4]])
    np.testing.assert_allclose(model.predict_proba(unseen_rows), [[0.6, 0.4]] * 2)


def test_knn_uses_sample_weights():
    model = Knn(3).fit(np.array([[0.0], [1], [2], [50]]), [0, 0, 1, 1], [1, 1, 6, 1])
    np.testing.assert_allclose(model.predict_proba(np.array([[0.0]])), [[0.25, 0.75]])


def test_ripper_recovers_rules_from_noisy_labels(fit_candidate):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(10, size=(2000, 3)), columns=["age", "dose", "noise"])
    X["ward"] = rng.choice(["east", "north", "west"], len(X))
    is_sick = (X["age"] >= 9) | ((X["dose"] <= 2) & (X["ward"] == "east"))
    pipeline = fit_candidate(
        "ripper", X, np.where(is_sick ^ (rng.random(len(X)) < 0.02), "sick", "well")
    )
    rules = [line.split(":")[0] for line in as_text(pipeline).splitlines()]
    assert {frozenset(rule.split(" and ")) for rule in rules} == {
        frozenset({"age > 8.5"}),
        frozenset({"dose <= 2.5", "ward = east"}),
        frozenset({"otherwise"}),
    }
    np.testing.assert_array_equal(pipeline.predict(X) == "sick", is_sick)


def test_ripper_learns_no_rule_from_noise(fit_candidate):
    rng = np.random.default_rng(0)
    pipeline = fit_candidate("ripper", rng.random((500, 4)), rng.random(500) < 0.2)
    assert as_text(pipeline).startswith("otherwise: False")


def test_mlp_is_saved_without_skops(table, fit_candidate):
    archive_bytes = pack_model(fit_candidate("mlp", *table("numeric"))).content
    assert "objects.skops" not in zipfile.ZipFile(io.BytesIO(archive_bytes)).namelist()

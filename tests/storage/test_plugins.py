import importlib
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import imbauto
from imbauto import ImbAutoError, ImbAutoWarning
from imbauto.storage import trust
from imbauto.storage.archive import unpack_model

SOURCE = """
import numpy as np
from sklearn.base import BaseEstimator

class Proportions:
    def __init__(self, values):
        self.values = values

class Prior(BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.proportions_ = np.unique(y), Proportions(np.bincount(y) / len(y))
        return self

    def predict_proba(self, X):
        return np.tile(self.proportions_.values, (len(X), 1))

def make_learner(context):
    return Prior()
"""


def replace_first_estimator(model, estimator):
    """Return a copy of the model whose first member is this fitted estimator."""
    modified_model = model.with_decision()
    first_member, *other_members = modified_model.fitted_.ensemble.members
    members = (replace(first_member, estimators=(estimator,)), *other_members)
    ensemble = replace(modified_model.fitted_.ensemble, members=members)
    modified_model.fitted_ = replace(modified_model.fitted_, ensemble=ensemble)
    return modified_model


def unload_plugin():
    sys.modules.pop("priors", None)
    importlib.invalidate_caches()
    trust.get_plugin_packages.cache_clear()


@pytest.fixture
def priors(monkeypatch):
    Path("site").mkdir()
    Path("site/priors.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(Path("site").resolve())
    imbauto.load_catalog()
    unload_plugin()
    yield importlib.import_module("priors")
    unload_plugin()


def test_installed_plugin_is_imported_and_a_missing_one_is_named(
    model, priors, make_imbalanced_table
):
    dist_info = Path("site/imbauto_priors-1.2.dist-info")
    dist_info.mkdir()
    (dist_info / "METADATA").write_text("Name: imbauto-priors\nVersion: 1.2\n")
    (dist_info / "entry_points.txt").write_text("[imbauto]\npriors = priors\n")
    X, _ = make_imbalanced_table(20)
    modified_model = replace_first_estimator(model, priors.Prior().fit(X, np.arange(20) % 2))
    modified_model.save("model")

    unload_plugin()
    np.testing.assert_array_equal(
        imbauto.load("model").predict_proba(X), modified_model.predict_proba(X)
    )
    shutil.rmtree("site")
    unload_plugin()
    with pytest.raises(ImbAutoError, match=r"imbauto-priors.*1\.2"):
        imbauto.load("model")


def test_registered_plugin_causes_a_warning_on_save(model, priors):
    imbauto.register(
        imbauto.LearnerSpec(name="prior", summary="Class priors.", factory=priors.make_learner)
    )
    with pytest.warns(ImbAutoWarning, match=r"priors\.Prior"):
        replace_first_estimator(model, priors.Prior().fit(None, [0, 1])).save("model")
    assert imbauto.load("model").report_.data == model.report_.data

    unload_plugin()
    with pytest.raises(ImbAutoError, match=r"priors\.Prior.*register"):
        imbauto.load("model")
    assert imbauto.load("model", trusted=["priors"]).report_.data == model.report_.data


def test_save_rejects_lambdas_and_local_classes(model):
    class Local(LogisticRegression):
        pass

    Path("model").write_text("previous")
    for estimator, name in [
        (make_pipeline(FunctionTransformer(lambda X: X), LogisticRegression()), "<lambda>"),
        (Local(), "Local"),
    ]:
        with pytest.raises(ImbAutoError, match=name):
            replace_first_estimator(model, estimator).save("model")
    assert Path("model").read_text() == "previous"


def test_lazily_imported_name_is_resolved_only_in_a_trusted_package(
    model, priors, rewrite_archive_member
):
    Path("site/facade.py").write_text('__lazy_modules__ = ["priors"]\nfrom priors import Prior\n')
    unload_plugin()
    model.save("model")
    rewrite_archive_member("model", "model.json", lambda _: {"named": "facade.Prior"})
    try:
        importlib.import_module("facade")
        if sys.version_info >= (3, 15):
            with pytest.raises(ImbAutoError, match=r"facade\.Prior"):
                unpack_model(Path("model"), type)
            assert "priors" not in sys.modules
        assert unpack_model(Path("model"), type, ["facade"]).__module__ == "priors"
    finally:
        sys.modules.pop("facade", None)

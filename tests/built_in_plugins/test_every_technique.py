"""Every technique fits edge-case tables, or raises NotApplicableError."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import imbauto
from imbauto.plugin.specs import StepSpec
from imbauto.storage.archive import pack_model, unpack_model
from imbauto_plugins import classic_learners, methods, resamplers
from imbauto_plugins.thesis import THESIS_PIPELINES

SPECS = [
    *resamplers.imbauto_resamplers(),
    *methods.imbauto_methods(),
    *classic_learners.imbauto_learners(),
]
FAST_HYPERPARAMETERS = {
    "moea": {"population": 6, "generations": 2},
    "moea_ensemble": {"searches": 2},
    "isolation_forest": {"trees": 10},
    "balanced_random_forest": {"trees": 10},
}


def format_candidate(spec, **hyperparameters):
    hyperparameters = ",".join(
        f"{key}={value!r}"
        for key, value in (FAST_HYPERPARAMETERS.get(spec.name, {}) | hyperparameters).items()
    )
    is_final_step = spec.kind == "learner" or not getattr(spec, "takes_learner", True)
    return f"{spec.name}({hyperparameters})" + ("" if is_final_step else "+c45")


def test_thesis_lists_110_pipelines():
    assert len(set(THESIS_PIPELINES)) == 110


@pytest.mark.parametrize("kind", ["numeric", "mixed", "missing_values", "six_minority_rows"])
def test_thesis_pipelines_return_valid_probabilities(kind, table, fit_candidate):
    X, y = table(kind)
    for name in THESIS_PIPELINES:
        name = name.replace("random_forest", "random_forest(n_estimators=5)")
        pipeline = fit_candidate(
            name.replace("isolation_forest", "isolation_forest(trees=5)"), X, y
        )
        probabilities = pipeline.predict_proba(X)
        assert probabilities.min() >= 0, name
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6, err_msg=name)
        assert set(pipeline.predict(X)) <= {"sick", "well"}, name


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
def test_technique_is_predictive_deterministic_and_serialisable(
    spec, table, fit_candidate, tmp_path
):
    X, y = table("missing_values")
    if spec.name == "smoten":
        X = X[["ward", "doctor"]]
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    first_model, second_model = (fit_candidate(format_candidate(spec), X, y) for _ in range(2))
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
    probabilities = first_model.predict_proba(X)
    np.testing.assert_array_equal(probabilities, second_model.predict_proba(X))
    # Among the one-class SVMs, only the RBF kernel has a closed decision boundary.
    if not spec.name.startswith("one_class") or spec.name.endswith("rbf"):
        assert roc_auc_score(y == "sick", probabilities[:, 0]) > 0.6

    (tmp_path / "model").write_bytes(pack_model(first_model).content)
    np.testing.assert_array_equal(
        unpack_model(tmp_path / "model", type(first_model)).predict_proba(X), probabilities
    )


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
def test_technique_accepts_multiclass_weights_and_sampled_hyperparameters(
    spec, table, fit_candidate
):
    X, y = table("three_classes")
    rng = np.random.default_rng(0)
    name = format_candidate(spec, **{key: values.draw(rng) for key, values in spec.space.items()})
    row_data = {"sample_weight": rng.integers(4, size=len(y)) / 2, "groups": np.arange(len(y)) // 2}
    if spec.requirements.binary_only or spec.name == "smoten":
        with pytest.raises(imbauto.NotApplicableError, match=r"classes|categorical"):
            fit_candidate(name, X, y)
    else:
        probabilities = fit_candidate(name, X, y, **row_data).predict_proba(X)
        assert probabilities.shape == (len(y), 3)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("minority_count", [1, 2])
@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
def test_small_fold_fits_or_raises_not_applicable(spec, minority_count, table):
    X, y = table("missing_values")
    if spec.name == "smoten":
        X = X[["ward", "doctor"]]
    pipeline = imbauto.make_pipeline(format_candidate(spec), X, y)
    fold = np.r_[:minority_count, 100:104]
    try:
        pipeline.fit(X.iloc[fold], y[fold])
    except imbauto.NotApplicableError:
        assert spec.kind != "learner"
    else:
        assert np.isfinite(pipeline.predict_proba(X)).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("smote(rate=2.5)+c45", "rate must be a number from 0 to 2"),
        ("smote(neighbours=0)+c45", "neighbours must be an integer"),
        ("underbagging(members='ten')+c45", "members must be an integer"),
        ("c45(confidence=0.7)", "confidence"),
        ("near_miss(version=4)+c45", "version.*4"),
    ],
)
def test_invalid_hyperparameter_error_names_parameter(name, message, table):
    with pytest.raises(imbauto.ImbAutoError, match=message):
        imbauto.make_pipeline(name, *table("numeric"))


def test_listing_techniques_avoids_slow_imports():
    code = (
        "import sys; from imbauto_plugins import classic_learners, methods, resamplers;"
        "print(*{'sklearn', 'numba', 'pandas', 'pymoo'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_catalog_contains_every_technique():
    assert {spec.name for spec in SPECS} <= set(imbauto.load_catalog().specs(StepSpec))

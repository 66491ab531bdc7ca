import json
import math
from operator import attrgetter
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import imbauto
from imbauto import ImbAutoError, ImbAutoWarning, Tracking
from imbauto.tracking.flavor import list_requirements
from imbauto.tracking.history import read_fits
from imbauto.tracking.runs import open_run


def get_child_runs(store, run_id):
    experiment = store.get_run(run_id).info.experiment_id
    condition = f"tags.mlflow.parentRunId = '{run_id}'"
    return store.search_runs([experiment], condition, order_by=["params.trial"])


def download_artifact(store, run_id, name):
    return Path(store.download_artifacts(run_id, name, "."))


def test_parent_run_contains_report(logged_fit, open_client):
    model, _, path = logged_fit
    store, report = open_client(path), model.report_
    run = store.get_run(model.run_id_)
    assert (run.info.run_name, run.info.status) == ("first", "FINISHED")
    for name, score in report.scores.items():
        keys = name, f"interval/{name}_low", f"interval/{name}_high"
        assert [run.data.metrics[key] for key in keys] == [score.value, score.low, score.high]
    assert run.data.params["positive"] == ">50K"
    assert run.data.tags["plugin.smote"] == report.plugins["smote"]
    [dataset_input] = run.inputs.dataset_inputs
    assert dataset_input.dataset.digest == run.data.tags["imbauto.digest"] == report.data.digest
    leaderboard = pd.read_csv(download_artifact(store, model.run_id_, "leaderboard.csv"))
    assert leaderboard["name"].tolist() == model.leaderboard_["name"].tolist()
    assert "&gt;50K" in download_artifact(store, model.run_id_, "report.html").read_text()
    assert (
        len(pd.read_parquet(download_artifact(store, model.run_id_, "data/features.parquet")))
        == 400
    )


def test_each_trial_is_logged_as_child_run(logged_fit, open_client):
    model, X, path = logged_fit
    children = get_child_runs(open_client(path), model.run_id_)
    for child, trial in zip(children, model.report_.trials, strict=True):
        assert child.data.params["trial_recipe"] == trial.name
        expected_metrics = {"average_precision": math.nan, "seconds": trial.seconds} | trial.metrics
        np.testing.assert_equal(child.data.metrics, expected_metrics)
        assert float(child.data.tags.get("imbauto.weight", 0)) == pytest.approx(
            trial.weight, abs=1e-3
        )
        assert child.data.tags["team"] == "risk"
    assert [child.info.status for child in children[:3]] == ["FINISHED", "FINISHED", "KILLED"]
    assert children[0].data.params["tuned.logistic.C"] == "0.5"
    recipe = children[1].data.params["trial_recipe"]
    assert (
        imbauto.make_pipeline(recipe, X, model.predict(X))["model"].__class__ is imbauto.Resampled
    )


def test_logged_and_registered_models_match_original_predictions(logged_fit, open_client):
    model, X, path = logged_fit
    store = open_client(path)
    [output] = store.get_run(model.run_id_).outputs.model_outputs
    logged_model = store.get_logged_model(output.model_id)
    assert logged_model.status == "READY"
    assert {metric.key for metric in logged_model.metrics} == set(model.report_.scores)
    assert store.get_model_version("income", "1").source == logged_model.artifact_location
    loaded_model = mlflow.pyfunc.load_model(logged_model.artifact_location)
    for rows in X, X.iloc[[7, 3], ::-1].assign(weak=None, extra=1):
        pd.testing.assert_frame_equal(loaded_model.predict(rows), model.predict_table(rows))
    assert (
        imbauto.load(f"{logged_model.artifact_location}/model.imbauto").report_.data
        == model.report_.data
    )


def test_trial_model_averages_fold_probabilities(logged_fit, open_client):
    model, X, path = logged_fit
    store = open_client(path)
    member = model.fitted_.ensemble.members[0]
    children = get_child_runs(store, model.run_id_)
    models = {
        child.info.run_name: store.get_run(child.info.run_id).outputs.model_outputs
        for child in children
    }
    assert [len(outputs) for outputs in models.values()][:3] == [1, 1, 0]
    location = store.get_logged_model(models[member.name][0].model_id).artifact_location
    table = mlflow.pyfunc.load_model(location).predict(X)
    matrix, _ = model.fitted_.schema.transform(X)
    expected_probabilities = np.mean(
        [estimator.predict_proba(matrix) for estimator in member.estimators], axis=0
    )
    assert list(table) == list(model.predict_table(X))
    np.testing.assert_allclose(table.iloc[:, 1:], expected_probabilities)


def test_read_fits_returns_logged_values(logged_fit):
    model, _, path = logged_fit
    [past_fit] = read_fits(f"sqlite:///{path}")
    report = model.report_
    assert (past_fit.run_id, past_fit.digest, past_fit.row_count, past_fit.fold_count) == (
        model.run_id_,
        report.data.digest,
        400,
        4,
    )
    get_fields = attrgetter("name", "status", "seconds", "metrics")
    np.testing.assert_equal(past_fit.meta_features, report.profile.meta_features)
    assert list(map(get_fields, past_fit.trials)) == list(map(get_fields, report.trials))
    with pytest.raises(ImbAutoError, match="'other'"):
        read_fits(f"sqlite:///{path}", "other")
    with pytest.raises(ImbAutoError, match=r"mlflow\.db"):
        read_fits()
    assert not list(Path().iterdir())


def test_training_rows_are_not_logged_by_default(
    fit_classifier, make_imbalanced_table, open_client
):
    X, y = make_imbalanced_table()
    X.loc[5, "noise"] = 0.123456789
    model = fit_classifier(table=(X, y))
    assert open_client().get_run(model.run_id_).info.status == "FINISHED"
    files = [file for file in Path().rglob("*") if file.is_file()]
    assert not [file for file in files if file.suffix == ".parquet"]
    markers = b"0.123456789", np.float64(0.123456789).tobytes()
    assert not [file for file in files for marker in markers if marker in file.read_bytes()]


def test_loaded_model_fitted_on_array_can_be_logged(
    fit_classifier, make_imbalanced_table, open_client
):
    X, y = make_imbalanced_table()
    X, y = X[["strong", "weak"]].to_numpy(), (y == "fraud").to_numpy(int)
    fit_classifier(False, table=(X, y)).save("model")
    assert not Path("mlflow.db").exists()
    model = imbauto.load("model")
    run_id = model.log(Tracking(data=True))
    run = open_client().get_run(run_id)
    assert len(get_child_runs(open_client(), run_id)) == 1
    location = (
        open_client().get_logged_model(run.outputs.model_outputs[0].model_id).artifact_location
    )
    pd.testing.assert_frame_equal(
        mlflow.pyfunc.load_model(location).predict(X), model.predict_table(X)
    )


def test_unserialisable_model_still_logs_metrics(fit_classifier, open_client):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    imbauto.register(
        make_pipeline(FunctionTransformer(lambda X: X), LogisticRegression()), name="custom"
    )
    with pytest.warns(ImbAutoWarning, match="<lambda>"):
        model = fit_classifier(include=["custom"])
    run = open_client().get_run(model.run_id_)
    assert run.data.metrics["roc_auc"] == model.report_.scores["roc_auc"].value


def test_invalid_keys_and_values_are_sanitised(open_client):
    values = {">50K": 1, "<50K": 2, "../a//b": math.inf, "nan": math.nan, "none": None}
    with open_run(True, "compare") as run:
        run.log(params={"long": "x" * 9000, "bad": "\ud800"}, artifacts={"a/b.txt": "é"})
        run.log(metrics=values, tags={"imbauto.digest": "abc"})
        run.log_child("<one>", {"a+b": 1}, values, {"note": "it's"})
    parent, [child] = open_client().get_run(run.id), get_child_runs(open_client(), run.id)
    np.testing.assert_equal(child.data.metrics, parent.data.metrics)
    assert (len(child.data.metrics), child.data.tags["imbauto.digest"]) == (4, "abc")
    assert (child.info.run_name, child.info.status) == ("<one>", "FINISHED")
    assert (child.data.params, child.data.tags["note"]) == ({"a_b": "1"}, "it's")
    assert child.info.artifact_uri == parent.info.artifact_uri.replace(run.id, child.info.run_id)
    assert [
        metric.value for metric in open_client().get_metric_history(child.info.run_id, "_50K")
    ] == [1]
    assert download_artifact(open_client(), run.id, "a/b.txt").read_text("utf-8") == "é"


@pytest.mark.parametrize(
    ("origin", "expected_requirement"),
    [
        (None, "==1.0"),
        ({"url": "file:///wheels/a.whl"}, " @ file:///wheels/a.whl"),
        (
            {"url": "https://me:pw@git.example/a", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            " @ git+https://git.example/a@abc",
        ),
    ],
)
def test_requirements_pin_package_origin(origin, expected_requirement, monkeypatch, tmp_path):
    name = f"plugin{len(expected_requirement)}"
    (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    if origin:
        (info / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    assert name + expected_requirement in list_requirements([name])


def test_logged_model_rejects_unparsable_values_and_float_index(logged_fit, open_client):
    _, X, path = logged_fit
    location = open_client(path).get_model_version("income", "1").source
    loaded_model = mlflow.pyfunc.load_model(location)
    with pytest.raises(ImbAutoError, match=r"'strong'.*abc"):
        loaded_model.predict(X.head(1).assign(strong="abc"))
    with pytest.raises(ImbAutoError, match="float index"):
        loaded_model.predict(X.head(2).set_axis([0.5, 1.5]))

import json
import os

import pandas as pd
import pytest

import imbauto
from imbauto import ImbAutoError, Tracking

GMEAN_FIT, F1_FIT = "fit claims.csv (gmean)", "fit claims.csv (f1)"


def get_dataset(run):
    [dataset_input] = run.inputs.dataset_inputs
    return dataset_input.dataset


def test_fit_names_its_file_rule_and_scores(command_store, command_runs, open_client):
    run, client = command_runs[F1_FIT], open_client(command_store)
    report = imbauto.load(command_store.parent / "second").report_
    columns = json.loads(get_dataset(run).schema)["mlflow_colspec"]
    assert get_dataset(run).name == "claims.csv"
    assert {"name": "shop", "type": "string"} in columns
    version = client.get_model_version_by_alias("fraud", "champion")
    for description in run.data.tags["mlflow.note.content"], version.description:
        assert report.assessment.rule in description
        assert str(report.scores["f1"]) in description
    model = client.get_logged_model(run.outputs.model_outputs[0].model_id)
    assert model.name == "model"
    assert (model.tags["imbauto.source"], model.tags["imbauto.objective"]) == ("claims.csv", "f1")


@pytest.mark.parametrize(
    ("name", "fit_name", "version"),
    [
        ("evaluate march.csv (f1)", F1_FIT, "fraud/2"),
        ("predict march.csv (Threshold(0.3))", GMEAN_FIT, "fraud/1"),
    ],
)
def test_run_links_to_its_model_and_table(command_runs, name, fit_name, version):
    run, fit = command_runs[name], command_runs[fit_name]
    assert run.inputs.model_inputs[0].model_id == fit.outputs.model_outputs[0].model_id
    assert run.data.tags["imbauto.fit_run_id"] == fit.info.run_id
    assert run.data.tags["imbauto.model_version"] == version
    assert get_dataset(run).name == "march.csv"
    assert json.loads(get_dataset(run).profile)["num_rows"] == 400


def test_load_accepts_mlflow_uris(command_store, command_runs, make_imbalanced_table):
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{command_store}"
    X, run_id = make_imbalanced_table(20)[0], command_runs[F1_FIT].info.run_id
    expected_table = imbauto.load(command_store.parent / "second").predict_table(X)
    for uri in "models:/fraud/2", "models:/fraud@champion", f"runs:/{run_id}/model":
        model = imbauto.load(uri)
        assert model.run_id_ == run_id
        pd.testing.assert_frame_equal(model.predict_table(X), expected_table)
    with pytest.raises(ImbAutoError, match="challenger"):
        imbauto.load("models:/fraud@challenger")
    with pytest.raises(ImbAutoError, match=r"model\.imbauto"):
        imbauto.load(f"runs:/{run_id}/report.html")


def test_python_evaluation_links_to_the_model_with_the_same_rule(
    untracked_model, make_imbalanced_table, open_client
):
    models = [untracked_model.with_decision("f1"), untracked_model.with_decision("mcc")]
    run_ids = [model.log() for model in models]
    models[0].save("model")
    X, y = make_imbalanced_table(seed=1)
    tracking = Tracking(experiment="checks", run_name="x" * 300)
    evaluation = imbauto.load("model").evaluate(X.to_numpy(), y, tracking=tracking)
    [run] = open_client().search_runs(["2"])
    assert run.data.tags["imbauto.fit_run_id"] == run_ids[0]
    assert run.data.metrics["f1"] == evaluation.scores["f1"].value
    assert len(run.info.run_name) == 250


def test_comparison_logs_ranks_datasets_durations_and_treatments(command_runs):
    parent = command_runs["compare claims (own_gmean)"]
    children = {
        run.data.params["treatment"]: run
        for name, run in command_runs.items()
        if name.endswith(" on claims")
    }
    assert set(children) == {"none", "smote", "balanced_random_forest"}
    assert sum(run.data.metrics["mean_rank"] for run in children.values()) == pytest.approx(6)
    assert parent.data.metrics["mean_rank/logistic"] == children["none"].data.metrics["mean_rank"]
    for run in children.values():
        assert get_dataset(run).name == "claims.csv"
        assert run.info.end_time - run.info.start_time == round(run.data.metrics["seconds"] * 1000)


def test_comparison_names_every_winner_of_a_tie(make_imbalanced_table, open_client):
    names = ["logistic(C=1.0)", "logistic(C=1.00001)"]
    result = imbauto.compare(make_imbalanced_table(), names, cv=2, n_jobs=1)
    assert open_client().get_run(result.run_id).data.tags["imbauto.best"] == ", ".join(names)

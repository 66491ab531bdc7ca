"""The requests of a served model, sent to the handler of MLflow's scoring server."""

import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.pyfunc import scoring_server

from imbauto import Tracking
from imbauto.cli.app import main

HEADER = "count,amount,region,opened"


@pytest.fixture(scope="module")
def served_model(fit_classifier, open_client, tmp_path_factory):
    """A model of decimal commas, dates and the level NA: (pyfunc model, directory, X)."""
    rng = np.random.default_rng(0)
    amounts, days = rng.integers(10, 900, 300) * 100, rng.integers(0, 900, 300)
    X = pd.DataFrame(
        {
            "count": rng.integers(0, 50, 300),
            "amount": [f"{amount:,}".replace(",", ".") + ",50" for amount in amounts],
            "region": rng.choice(["EU", "NA", "None"], 300),
            "opened": pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    y = amounts / 1e4 + 2 * (X["region"] == "NA") + rng.normal(size=300) > 8
    store = tmp_path_factory.mktemp("served") / "mlflow.db"
    model = fit_classifier(Tracking(f"sqlite:///{store}"), table=(X, y))
    [output] = open_client(store).get_run(model.run_id_).outputs.model_outputs
    location = open_client(store).get_logged_model(output.model_id).artifact_location
    return mlflow.pyfunc.load_model(location), Path(location), X


def send_request(model, body, content_type):
    response = scoring_server.invocations(
        body, content_type, model, model.metadata.get_input_schema()
    )
    return pd.DataFrame(json.loads(response.response)["predictions"])


@pytest.mark.parametrize(
    "rows",
    [
        "3,87.000,EU,2023-01-05",
        "3,500,NA,2023-01-05\n4,600,None,2023-01-06",
        "0,87.000,EU,2023-01-05,\n1,12.000,NA,2022-03-05,",
        "3,87.000,EU,1672876800000",
    ],
)
def test_csv_request_matches_predict_command(served_model, rows):
    model, directory, _ = served_model
    Path("rows.csv").write_text(body := f"{HEADER}\n{rows}\n")
    arguments = ["rows.csv", "--out", "expected.csv", "--no-tracking", "--jobs", "1"]
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["predict", str(directory / "model.imbauto"), *arguments])
    actual_table = send_request(model, body.encode(), "text/csv")
    pd.testing.assert_frame_equal(actual_table, pd.read_csv("expected.csv"), atol=1e-6)


@pytest.mark.parametrize(
    ("body", "pattern"),
    [
        (f"{HEADER}\n3,abc,EU,2023-01-05\n", "'amount'.*abc"),
        ("count,region,opened\n3,EU,2023-01-05\n", "amount"),
        (b"\xff\xfe", "utf-8"),
        ("", "request"),
    ],
)
def test_invalid_csv_request_is_rejected(served_model, body, pattern):
    with pytest.raises(mlflow.MlflowException, match=pattern) as exception_info:
        send_request(served_model[0], body, "text/csv")
    assert exception_info.value.get_http_status_code() == 400


def test_input_example_is_valid_and_synthetic(served_model):
    model, directory, X = served_model
    example = model.metadata.load_input_example(str(directory))
    assert list(example) == list(X)
    assert not example["count"].isin(X["count"]).any()
    body = (directory / "serving_input_example.json").read_text()
    pd.testing.assert_frame_equal(
        send_request(model, body, "application/json"), model.predict(example)
    )


def test_explain_parameter_adds_reasons(served_model):
    model, _, X = served_model
    request = {
        "dataframe_records": X.head(3).astype(str).to_dict("records"),
        "params": {"explain": 2},
    }
    table = send_request(model, json.dumps(request), "application/json")
    assert {*table["reason_1"], *table["reason_2"]} <= {*X, ""}
    assert "amount" in {*table["reason_1"], *table["reason_2"]}

import contextlib
import json
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

from imbauto import ImbAutoError
from imbauto.cli.ui import open_ui


def is_serving(port):
    with contextlib.suppress(requests.ConnectionError):
        return requests.get(f"http://127.0.0.1:{port}/ping", timeout=60).ok


def test_served_model_accepts_json_and_csv_with_missing_values(
    logged_fit, find_free_port, wait_until, start_process
):
    model, X, store = logged_fit
    rows = X.head(40).copy()
    rows.loc[:2, "shop"] = None
    assert rows.isna().any().sum() >= 4
    expected_table, port = model.predict_table(rows), find_free_port()
    command = "mlflow", "models", "serve", "-m", "models:/income/1", "--env-manager", "local"
    with start_process(*command, "-p", port, MLFLOW_TRACKING_URI=f"sqlite:///{store}") as server:
        wait_until(lambda: server.poll() is not None or is_serving(port), 120)
        records, split = (
            json.loads(rows.to_json(orient=orient, double_precision=15))
            for orient in ("records", "split")
        )
        for request in [
            {"json": {"dataframe_records": records}},
            {"json": {"dataframe_split": split}},
            {"data": rows.to_csv(index=False), "headers": {"Content-Type": "text/csv"}},
        ]:
            response = requests.post(f"http://127.0.0.1:{port}/invocations", **request)
            assert response.ok, response.text
            actual_table = pd.DataFrame(response.json()["predictions"])
            assert list(actual_table) == list(expected_table)
            assert actual_table["prediction"].tolist() == expected_table["prediction"].tolist()
            np.testing.assert_allclose(
                actual_table.iloc[:, 1:], expected_table.iloc[:, 1:], atol=1e-9
            )


def test_ui_rejects_missing_store_and_occupied_port(find_free_port, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(ImbAutoError, match=r"mlflow\.db"):
        open_ui(port=find_free_port())
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(ImbAutoError, match="--port"),
    ):
        open_ui(port=listener.getsockname()[1])
    open_ui("https://alice:s3cret@127.0.0.1:1")
    assert capsys.readouterr().out == "https://127.0.0.1:1\n"
    assert not list(Path().iterdir())

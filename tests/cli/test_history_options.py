import numpy as np
import pandas as pd

import imbauto

FIT = (
    "fit past.csv --target outcome --times time --entity-column account --label-delay 1d "
    "--include logistic --max-trials 1 --folds 3 --jobs 1 --out model --no-tracking"
)


def test_commands_attach_history_and_their_own_rows(run_cli, payments):
    rng = np.random.default_rng(0)
    log = payments.drop(columns="id").assign(
        time=pd.date_range("2025-01-01", periods=len(payments), freq="3h"),
        account=pd.array(10**18 + rng.integers(20, size=len(payments)), "Int64"),
    )
    log.loc[::50, "account"] = None
    past_rows, new_rows = log[:300], log[300:]
    past_rows.to_csv("past.csv", index=False)
    new_rows.to_csv("new.csv", index=False)
    past_rows.drop(columns="outcome").to_csv("unlabelled.csv", index=False)
    assert run_cli(f"{FIT} --save-history history").status == 0
    model = imbauto.load("model").with_history(past_rows, past_rows["outcome"])

    for source in "past.csv", "history":
        table = run_cli(f"predict model new.csv --history {source} --no-tracking").parse_table()
        expected_output = model.with_history(new_rows).predict_proba(new_rows)[:, 1]
        np.testing.assert_allclose(table["probability_fraud"], expected_output)
    result = run_cli("evaluate model new.csv --history past.csv --json --no-tracking").parse_json()
    expected_output = model.evaluate(new_rows, new_rows["outcome"]).scores["log_loss"].value
    np.testing.assert_allclose(result["assessment"]["scores"]["log_loss"]["value"], expected_output)

    for command, name in [
        ("predict model new.csv --no-tracking", "--history"),
        ("predict model new.csv --history unlabelled.csv --no-tracking", "outcome"),
        (f"{FIT} --out other --save-history model", "model"),
        (f"{FIT} --out history", "history"),
    ]:
        result = run_cli(command)
        assert result.status == 2
        assert name in result.stderr

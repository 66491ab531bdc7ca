from pathlib import Path

import numpy as np
import pandas as pd

COMMAND = "review-queue model dated.csv --no-tracking --capacity 3 --period 1d"


def test_review_queue_matches_python_and_replaces_only_a_queue(
    run_cli, input_files, payments, payments_model
):
    dated_payments = payments.assign(
        day=pd.Timestamp("2024-03-01") + pd.to_timedelta(payments.index % 4, "D")
    )
    dated_payments.to_csv("dated.csv", index=False, sep=";", decimal=",")
    assert "--times" in run_cli(COMMAND).stderr

    command = f"{COMMAND} --times day --entity-column shop --amount-column amount --keep id"
    queue = run_cli(command).parse_table()
    expected_queue = payments_model.build_review_queue(
        dated_payments, 3, "1d", "shop", "amount", time_column="day"
    )
    assert list(queue["row"] - 1) == list(expected_queue.index)
    assert list(queue["id"]) == list(dated_payments["id"][expected_queue.index])
    assert list(pd.to_datetime(queue["period"])) == list(expected_queue["period"])
    np.testing.assert_allclose(queue["amount"], expected_queue["amount"])
    np.testing.assert_allclose(queue["expected_loss"], expected_queue["expected_loss"], rtol=1e-5)

    assert [run_cli(f"{command} --out queue.csv").status for _ in range(2)] == [0, 0]
    content = Path("data.csv").read_bytes()
    assert run_cli(f"{command} --out data.csv").status == 2
    assert Path("data.csv").read_bytes() == content

import json
from pathlib import Path

import pytest

import imbauto

pytestmark = pytest.mark.usefixtures("input_files")


def test_the_exit_status_of_detect_drift_is_the_drift_status(run_cli, payments):
    command = "detect-drift model {} --no-tracking --report drift.html"
    assert run_cli(command.format("data.csv")).status == 0

    payments.assign(strong=payments["strong"] + 1.5).to_csv("shifted.csv", index=False)
    result = run_cli(command.format("shifted.csv"))
    assert result.status == 3
    assert "'strong'" in result.stdout

    invalid_rows = payments.assign(strong=None, week=payments.index // 100)
    invalid_rows.to_csv("broken.csv", index=False)
    result = run_cli(command.format("broken.csv --json --times week"))
    record = json.loads(result.stdout)
    assert (result.status, record["columns"]["strong"]["problem"]) == (4, "empty")
    assert list(record["periods"]) == ["0", "1", "2", "3"]
    assert Path("drift.html").read_text().count("<svg") == 4
    assert "'strong'" in run_cli("predict model broken.csv --no-tracking").stderr


def test_recalibrate_refit_and_compare(run_cli, payments):
    payments.assign(strong=payments["strong"] * 0.8 + payments["noise"]).to_csv("new.csv")
    for command in "recalibrate", "refit --jobs 1":
        report = run_cli(f"{command} model new.csv --out new --no-tracking --json").parse_json()
        saved_report = imbauto.load("new").report_
        assert report["assessment"]["threshold"] == saved_report.assessment.threshold
        assert (
            saved_report.assessment.threshold != imbauto.load("model").report_.assessment.threshold
        )

    command = "evaluate model new.csv --no-tracking --baseline"
    assert run_cli(f"{command} Noise --json").parse_json()["differences"]["roc_auc"]["low"] > 0
    assert "Baseline" in run_cli(f"{command} new --report page.html").stdout
    assert "Against the baseline" in Path("page.html").read_text()
    result = run_cli(f"{command} absent")
    assert result.status == 2
    assert "--baseline" in result.stderr

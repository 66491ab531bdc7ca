import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import imbauto
from imbauto.cli import measure as command

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


@pytest.fixture
def table():
    X, y = imbauto.make_gaussians(60, 1.0, majority_rows=400)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(label=np.where(y, "[red]rare", "common"))
    table.to_csv("table.csv", index=False)
    return table


def run_measure(*arguments):
    app = typer.Typer()
    app.command()(command.measure_complexity)
    arguments = ["table.csv", "--target", "label", "--no-tracking", *arguments]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_text_and_json_agree_with_the_function(table):
    expected_result = imbauto.complexity(table[["a", "b"]], table["label"])
    n3 = expected_result.per_class.loc["N3", "[red]rare"]
    output = json.loads(run_measure("--json").stdout)
    assert output["per_class"]["N3"]["[red]rare"] == pytest.approx(n3)
    assert output["hardest"][0]["row"] == expected_result.hardest.index[0]

    lines = run_measure().stdout.splitlines()
    assert lines[0] == expected_result.verdict
    assert next(line for line in lines if line.startswith("N3")).split()[1] == f"{n3:.3f}"
    assert lines[-5].split()[0] == str(expected_result.hardest.index[0] + 1)


def test_large_table_is_sampled_with_notice(table, monkeypatch):
    monkeypatch.setattr(command, "MAX_EXACT_ROWS", 200)
    result = run_measure()
    assert "sampled" in result.stderr
    assert "+/-" in result.stdout
    assert json.loads(run_measure("--exact", "--json").stdout)["mode"] == "exact"


def test_identifier_column_is_dropped_unless_as_given(table):
    table = table.sort_values("label").assign(id=range(len(table)))
    table.to_csv("table.csv", index=False)
    checked_result, unchecked_result = (
        json.loads(run_measure("--json", *options).stdout) for options in ([], ["--as-given"])
    )
    assert unchecked_result["overall"]["F3"] == 0 < checked_result["overall"]["F3"]


def test_notices_omit_validation_details(table):
    table = table.assign(patient_id=np.arange(len(table)) % 50)
    pd.concat([table, table[:30]]).to_csv("table.csv", index=False)
    with pytest.warns(imbauto.ImbAutoWarning) as records:
        run_measure()
    messages = " ".join(str(warning.message) for warning in records)
    assert "30 duplicate rows" in messages and "look easier" in messages
    assert "fold" not in messages and "--groups" not in messages


@pytest.mark.parametrize("options", [["--simulated"], ["--measure", "F1"]])
def test_plot_option_writes_file(table, options):
    run_measure("--plot", "plot.png", *options)
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--plot", "plot.txt"], "--plot"), (["--exact", "--simulated"], "one of")],
)
def test_measure_rejects_invalid_options(table, options, message):
    with pytest.raises(imbauto.ImbAutoError, match=message):
        run_measure(*options)

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import imbauto
from imbauto.data.io import reader

pytestmark = pytest.mark.usefixtures("input_files")

PREDICT = "predict model data.csv --no-tracking"
EVALUATE = "evaluate model data.csv --no-tracking"


def test_predict_output_equals_predict_table(run_cli, payments, payments_model):
    result = run_cli(PREDICT)

    expected_table = payments_model.predict_table(payments)
    pd.testing.assert_frame_equal(result.parse_table(), expected_table, check_dtype=False)
    assert f"for {(expected_table.prediction == 'fraud').sum()} of 400 rows" in result.stderr
    assert run_cli(f"{PREDICT} --out out.csv").stdout == ""
    assert Path("out.csv").read_text() == result.stdout


def test_predict_keeps_columns_verbatim_and_adds_reasons(run_cli, payments):
    table = run_cli(f"{PREDICT} --keep id --keep shop --explain").parse_table()

    assert list(table.columns[:3]) == ["id", "shop", "prediction"]
    assert list(table.id) == list(payments.id)
    assert table.columns[-1] == "effect_3"
    assert table.reason_1.mode()[0] == "strong"


def test_predict_overrides_rule_without_changing_model(run_cli, payments):
    model_bytes = Path("model").read_bytes()
    table = run_cli(f"{PREDICT} --threshold 0.6").parse_table()
    assert ((table.prediction == "fraud") == (table.probability_fraud >= 0.6)).all()

    result = run_cli(f"{PREDICT} --miss-cost amount --false-alarm-cost 5")
    table = result.parse_table()
    is_cost_effective = table.probability_fraud * payments.amount > 5 * table.probability_fine
    assert ((table.prediction == "fraud") == is_cost_effective).all()
    assert "Notice" not in result.stderr
    assert Path("model").read_bytes() == model_bytes


def test_notices_are_summed_over_batches(run_cli, payments, payments_model):
    rows = pd.concat([payments] * 400, ignore_index=True).assign(shop="moon")
    rows.assign(id=rows.index).to_csv("data.csv", index=False)
    assert len(list(reader.read_batches("data.csv", payments_model.fitted_.schema))) > 1

    result = run_cli(f"{PREDICT} --keep id")
    # One notice for the unseen level, and one because that makes the column invalid.
    assert result.stderr.count("Notice") == 2
    assert "160,000" in result.stderr and "'shop'" in result.stderr
    assert (result.parse_table().id.astype(int) == rows.index).all()


def test_predict_writes_only_header_for_empty_table(run_cli, payments):
    payments[:0].to_csv("data.csv", index=False)
    assert run_cli(PREDICT).stdout == "prediction,probability_fine,probability_fraud\n"


def test_evaluate_confusion_matrix_matches_predict(run_cli, payments, payments_model):
    # Training rows would be scored out of fold.
    payments = payments.assign(strong=payments.strong + 0.01, amount=payments.amount + 1)
    payments.to_csv("data.csv", index=False)
    evaluation = run_cli(f"{EVALUATE} --by shop --json --report page.html").parse_json()

    counts = confusion_matrix(payments.outcome, payments_model.predict(payments))
    assert evaluation["assessment"]["confusion"] == counts.tolist()
    assert (
        sum(np.array(subgroup["confusion"]) for subgroup in evaluation["subgroups"].values())
        == counts
    ).all()
    assert "By subgroup" in Path("page.html").read_text()


def test_evaluate_takes_several_subgroup_columns_and_a_capacity(run_cli):
    evaluation = run_cli(f"{EVALUATE} --by shop --by amount --capacity 20 --json").parse_json()
    assert [len(keys) for keys in evaluation["subgroup_columns"].values()] == [3, 5]
    assert evaluation["queue"]["reviewed_count"] == 20


def test_evaluate_prints_diagnostic_metric_names(run_cli):
    text = run_cli(f"{EVALUATE} --by shop").stdout
    for term in "Sensitivity", "Specificity", "Positive predictive", "Negative predictive", "north":
        assert term in text


def test_decide_stores_a_new_rule_and_may_replace_its_model(run_cli):
    assert run_cli("decide model --out model --threshold 0.3 --no-tracking").status == 0
    report = run_cli("decide model --out rare --prevalence 0.01 --no-tracking --json").parse_json()

    assert report["assessment"]["threshold"] == 0.3
    assert imbauto.load("rare").report_.assessment.prevalence == pytest.approx(0.01)


def test_report_writes_to_file_or_stdout(run_cli):
    assert run_cli("report model --out page.html").status == 0
    assert run_cli("report model").stdout == Path("page.html").read_text()
    assert Path("page.html").read_text().lstrip().startswith("<!DOCTYPE html>")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict absent data.csv --no-tracking", "absent"),
        ("predict model absent.csv --no-tracking", "absent.csv"),
        ("predict data.csv model --no-tracking", "data.csv"),
        ("predict model narrow.csv --no-tracking --out out.csv", "'strong'"),
        (f"{PREDICT} --out data.csv", "is also an input"),
        (f"{PREDICT} --out model", "is also an input"),
        (f"{PREDICT} --keep di", "'di'"),
        ("predict model clash.csv --no-tracking --keep prediction", "--keep 'prediction'"),
        (f"{EVALUATE} --target id", "'fraud'"),
        (f"{EVALUATE} --by id", "'id'"),
        (f"{EVALUATE} --report data.csv", "is also an input"),
        ("decide model --out new", "--threshold"),
        ("report model --out model", "is also an input"),
    ],
)
def test_invalid_arguments_are_reported_and_modify_no_file(run_cli, payments, command, message):
    payments.drop(columns="strong").to_csv("narrow.csv", index=False)
    payments.assign(prediction=1).to_csv("clash.csv", index=False)
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    result = run_cli(command)

    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr.partition("Error: ")[2]
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents

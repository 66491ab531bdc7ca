from pathlib import Path

import numpy as np
import pytest

import imbauto

pytestmark = pytest.mark.usefixtures("input_files")

FIT = "fit data.csv --target outcome --out new --no-tracking --jobs 1 --max-trials 1"
FIT_LOGISTIC = f"{FIT} --include logistic --json"


def test_fit_prints_results_to_stdout_and_status_to_stderr(run_cli):
    result = run_cli(f"{FIT} --include logistic --report report.html")

    report = imbauto.load("new").report_
    assert result.status == 0
    assert "ROC AUC" in result.stdout
    assert f"{report.scores['roc_auc'].value:.3f}" in result.stdout
    assert result.stderr.count("Notice: ") == 1 and "'id'" in result.stderr
    assert "Searching" in result.stderr and "Searching" not in result.stdout
    assert f"{report.scores['roc_auc'].value:.3f}" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("options", "objective"),
    [
        ("", "gmean"),
        ("--objective f1", "f1"),
        ("--miss-cost 20 --false-alarm-cost 2", imbauto.Cost(20, 2)),
        ("--miss-cost amount", imbauto.Cost("amount")),
        ("--min-recall 0.9", imbauto.MinRecall(0.9)),
        ("--min-precision 0.5", imbauto.MinPrecision(0.5)),
        ("--max-flagged 0.05", imbauto.MaxFlagged(0.05)),
    ],
)
def test_objective_options_set_the_objective(run_cli, options, objective):
    assert run_cli(f"{FIT_LOGISTIC} {options}").parse_json()["assessment"]["confusion"]
    assert imbauto.load("new").objective == objective


def test_options_are_passed_to_fit(run_cli, payments):
    indices = np.arange(len(payments))
    payments.assign(day=indices // 4, card=indices // 2, weight=1 + indices % 3).to_csv(
        "data.csv", index=False
    )
    column_options = (
        "--times day --groups card --weights weight --drop noise --drop id --positive fine"
    )
    report = run_cli(
        f"{FIT_LOGISTIC} {column_options} --folds 3 --seed 7 --prevalence 0.5 --exclude knn,c45"
    ).parse_json()

    assert report["data"]["columns"] == ["strong", "weak", "shop", "amount"]
    assert report["data"]["positive"] == "fine"
    assert "3 folds" in report["validation"] and "time" in report["validation"]
    assert report["assessment"]["prevalence"] == pytest.approx(0.5)
    assert report["settings"]["random_state"] == 7
    assert report["settings"]["exclude"] == ["knn", "c45"]


def test_column_types_and_disabled_inference_are_passed_to_fit(run_cli, payments, monkeypatch):
    calls = []
    original_fit = imbauto.ImbAutoClassifier.fit

    def record_fit(model, X, y, **arguments):
        calls.append((X, arguments))
        return original_fit(model, X, y, **arguments)

    monkeypatch.setattr(imbauto.ImbAutoClassifier, "fit", record_fit)
    codes = [str(index % 3) for index in range(len(payments))]
    payments.assign(**{"a=b": codes}).to_csv("data.csv", index=False)
    run_cli(f"{FIT_LOGISTIC} --column-type a=b=category --no-groups --no-times").parse_json()

    ((X, arguments),) = calls
    assert X["a=b"].tolist() == codes
    assert arguments["groups"] is arguments["times"] is False
    assert imbauto.load("new").column_types == {"a=b": "category"}


def test_continue_inherits_parameters_and_repeats_no_trial(run_cli):
    run_cli(f"{FIT_LOGISTIC} --min-recall 0.8 --folds 3 --seed 4")
    report = run_cli(f"{FIT} --continue new --include logistic,naive_bayes --json").parse_json()

    assert [trial["name"] for trial in report["trials"]] == ["logistic", "naive_bayes"]
    assert report["assessment"]["objective"] == "MinRecall(0.8)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out absent/model", "absent/model"),
        ("--out .", "directory"),
        ("--out -", "regular file"),
        ("--out ./data.csv", "is also an input"),
        ("--out link.csv", "is also an input"),
        ("--report new", "is also --out"),
        ("--continue model --report model", "expected an imbauto report"),
        ("--target outcom", "'outcome'"),
        ("--target amount", "continuous"),
        ("--min-recall 90", "90"),
        ("--min-recall 0.9 --max-flagged 0.1", "--min-recall and --max-flagged"),
        ("--false-alarm-cost 2", "--miss-cost"),
        ("--miss-cost price", "'price'"),
        ("--register name", "--no-tracking"),
        ("--include smote+lightgmb", "lightgbm"),
        ("--time-budget 0", "budget"),
        ("--column-type shop", "NAME=TYPE"),
        ("--column-type shop=word", "'shop=word'"),
        ("--column-type shop=text --column-type shop=date", "both text and date"),
        ("--column-type town=text", "'town'"),
        ("--groups shop --no-groups", "--no-groups conflicts with --groups"),
        ("--times amount --no-times", "--no-times conflicts with --times"),
        ("--jobs 0", "jobs"),
        ("--continue data.csv", "data.csv"),
    ],
)
def test_fit_rejects_invalid_options_before_the_search(run_cli, options, message):
    Path("link.csv").hardlink_to("data.csv")
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    result = run_cli(f"{FIT} {options}")

    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Searching" not in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_demo_compares_its_model_with_lightgbm(run_cli):
    result = run_cli("demo --no-tracking --time-budget 2 --jobs 1")

    assert result.status == 0
    line = [line for line in result.stdout.splitlines() if line.startswith("ROC AUC")][-1]
    assert all(float(score) > 0.9 for score in line.split()[-2:])
    step = next(line for line in result.stdout.splitlines() if "imbauto evaluate" in line)
    assert (
        run_cli(f"{step.replace('imbauto ', '')} --no-tracking --json").parse_json()["rows"] == 599
    )


def test_demo_rejects_nonempty_directory(run_cli):
    result = run_cli("demo --out . --jobs 1")
    assert result.status == 2 and "--out" in result.stderr

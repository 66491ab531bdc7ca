"""The export's contract, its errors, the command and the MLflow artifact."""

import sqlite3
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx.reference import ReferenceEvaluator

import imbauto
from imbauto.cli.app import main

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


@pytest.fixture(scope="module")
def table(make_imbalanced_table):
    return make_imbalanced_table()


@pytest.fixture(scope="module")
def model(fit_model, randomize_trees, table):
    X, y = table
    return randomize_trees(fit_model(X, y), X, seed=0, tree_count=12)


def run_command(*arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(arguments)
    return exit_info.value.code


def test_onnx_file_is_valid_and_runs_in_the_reference_evaluator(model, table):
    X = table[0].head(30)
    model.export_onnx("model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    evaluator = ReferenceEvaluator("model.onnx")
    assert evaluator.input_names == list(X)
    assert evaluator.output_names == ["prediction", "probabilities"]
    prediction, probabilities = evaluator.run(None, {name: X[[name]].to_numpy() for name in X})
    np.testing.assert_allclose(probabilities, model.predict_proba(X), rtol=0, atol=1e-9)
    assert prediction.tolist() == model.predict(X).tolist()


def test_onnx_inputs_are_the_used_columns(model, randomize_trees, table):
    randomize_trees(model, table[0], seed=0, tree_count=2, depth=1).export_onnx("model.onnx")
    assert [graph_input.name for graph_input in onnx.load("model.onnx").graph.input] == [
        "strong",
        "weak",
    ]


@pytest.mark.parametrize("table_name", ["step_1", 'a.b"; DROP TABLE x; --'])
def test_table_name_is_quoted_as_identifier(run_sql, dialect, model, table, table_name):
    model.export_sql("model.sql", dialect, table_name, key_columns="shop")
    result = run_sql(Path("model.sql").read_text("utf-8"), table[0], table_name)
    assert result["shop"].tolist() == table[0]["shop"].tolist()


def test_sqlite_rejects_a_table_without_a_column(run_sqlite, model, table):
    model.export_sql("model.sql")
    with pytest.raises((sqlite3.Error, pd.errors.DatabaseError), match=r"no such column.*shop"):
        run_sqlite(Path("model.sql").read_text("utf-8"), table[0].drop(columns="shop"))


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"dialect": "oracle"}, "postgresql.*'oracle'"),
        ({"table_name": ""}, "table_name"),
        ({"key_columns": [3]}, "key_columns"),
        ({"key_columns": ["Prediction"]}, "key_columns.*'prediction'"),
        ({"key_columns": ["SHOP"]}, "'SHOP' and 'shop'"),
    ],
)
def test_export_sql_rejects_invalid_arguments(model, arguments, pattern):
    with pytest.raises(imbauto.ImbAutoError, match=pattern):
        model.export_sql("model.sql", **arguments)
    assert not list(Path().iterdir())


def test_onnx_rejects_a_column_with_the_name_of_an_output(fit_model, table):
    model = fit_model(table[0].rename(columns={"strong": "prediction"}), table[1])
    with pytest.raises(imbauto.ImbAutoError, match="column 'prediction'"):
        model.export_onnx("model.onnx")


def add_text(X):
    words = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (len(X), 6))
    return X.assign(note=[" ".join(row) for row in words])


def test_blend_error_names_the_alternatives(fit_model, table):
    X, y = table
    with pytest.raises(imbauto.ImbAutoError, match=r"blend.*model_type='compact'"):
        fit_model(X, y, model_type="blend").export_onnx("model.onnx")
    with pytest.raises(imbauto.ImbAutoError, match=r"'note'.*column_types.*model_type"):
        fit_model(add_text(X), y, model_type="blend").export_sql("model.sql")


def test_exportable_type_ignores_free_text(fit_model, table):
    fit_model(add_text(table[0]), table[1]).export_onnx("model.onnx")
    assert "note" not in [graph_input.name for graph_input in onnx.load("model.onnx").graph.input]


def test_history_error_names_the_alternative(table):
    X, y = table
    X = X.assign(customer=np.arange(len(X)) % 40, time=np.arange(len(X)))
    model = imbauto.ImbAutoClassifier(
        entity_columns=["customer"], include=["logistic"], max_trials=1, n_jobs=1, tracking=False
    )
    with pytest.raises(imbauto.ImbAutoError, match="entity_columns"):
        model.fit(X, y, times="time").export_sql("model.sql")


def test_export_overwrites_only_files_of_same_format(model):
    for _ in range(2):
        model.export_onnx("model.onnx")
        model.export_sql("model.sql")
    Path("report.sql").write_text("SELECT 1")
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    for export, path in (model.export_onnx, "model.sql"), (model.export_sql, "report.sql"):
        with pytest.raises(imbauto.ImbAutoError, match=path):
            export(path)
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_command_output_matches_export_methods(model, capsys):
    model.save("model")
    model.export_onnx("expected.onnx")
    model.export_sql("expected.sql", "duckdb", ("sales", "new"), ["id"])
    assert run_command("export", "model", "--out", "actual.onnx", "--no-tracking") == 0
    assert Path("actual.onnx").read_bytes() == Path("expected.onnx").read_bytes()
    options = ["--dialect=duckdb", "--schema-name=sales", "--table-name=new", "--key-column=id"]
    assert run_command("export", "model", "--out", "-", "--no-tracking", *options) == 0
    assert capsys.readouterr().out == Path("expected.sql").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--out=model.pmml"], ".onnx"),
        (["--out=model.onnx", "--dialect=duckdb"], "--dialect"),
        (["--out=report.sql"], "report.sql"),
    ],
)
def test_command_rejects_invalid_options(model, capsys, options, expected):
    model.save("model")
    Path("report.sql").write_text("SELECT 1")
    assert run_command("export", "model", "--no-tracking", *options) != 0
    assert expected in capsys.readouterr().err
    assert Path("report.sql").read_text() == "SELECT 1"


def test_mlflow_run_contains_onnx_file(model):
    model.log()
    model.export_onnx("expected.onnx")
    (artifact,) = Path().rglob("model.onnx")
    assert artifact.read_bytes() == Path("expected.onnx").read_bytes()

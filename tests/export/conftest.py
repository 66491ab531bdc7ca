"""The systems that run an export, and models with random trees over any table's schema."""

import csv
import io
import os
import pickle
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from copy import copy
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import imbauto
from imbauto.evaluation.calibration import Calibration
from imbauto.model.distillation.formulas import append_formulas
from imbauto.trees import Split, flatten_trees

ONNXRUNTIME_PYTHON = Path(__file__).parents[2] / ".venv-onnxruntime/bin/python"
# The standard build's limit, which some distributions raise.
SQLITE_MAX_EXPRESSION_DEPTH = 1000
POSTGRESQL_TYPES = {"b": "boolean", "i": "bigint", "f": "float8", "M": "timestamp", "m": "interval"}


def quote_name(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.fixture(scope="session")
def run_onnx():
    """Return a function from a file and lists of values to predictions and probabilities."""
    if not ONNXRUNTIME_PYTHON.exists():
        pytest.skip("needs the onnxruntime environment that scripts/environment creates")
    command = [ONNXRUNTIME_PYTHON, Path(__file__).with_name("onnxruntime_server.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def run_file(path, columns):
            pickle.dump((Path(path).read_bytes(), columns), process.stdin)
            process.stdin.flush()
            if isinstance(response := pickle.load(process.stdout), Exception):
                raise response
            return response

        yield run_file


@pytest.fixture(scope="session")
def run_sqlite():
    def run_query(query, table, table_name="input"):
        table = table.copy()
        for name, column in table.items():
            if column.dtype.kind == "m":
                table[name] = column.dt.total_seconds()
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.setlimit(sqlite3.SQLITE_LIMIT_EXPR_DEPTH, SQLITE_MAX_EXPRESSION_DEPTH)
            table.to_sql(table_name, connection, index=False)
            return pd.read_sql(query, connection)

    return run_query


@pytest.fixture(scope="session")
def run_duckdb():
    def run_query(query, table, table_name="input"):
        with duckdb.connect(config={"threads": 1}) as connection:
            connection.execute("SET TimeZone = 'Asia/Kathmandu'")
            connection.register(table_name, table)
            return connection.execute(query).df()

    return run_query


@pytest.fixture(scope="session")
def postgresql_command(wait_until):
    """Start a server that listens only on a Unix socket, and yield the psql command for it."""
    pg_config = shutil.which("pg_config")
    directory = pg_config and subprocess.check_output([pg_config, "--bindir"], text=True).strip()
    if not (initdb := shutil.which("initdb", path=directory) or shutil.which("initdb")):
        pytest.skip("needs a PostgreSQL installation")
    binaries = Path(initdb).resolve().parent
    # PostgreSQL refuses to run as root, and pytest's directories are private to their owner.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as root:
        if user:
            shutil.chown(root, user)

        options = ["--username=test", "--encoding=UTF8", "--no-locale", "--no-sync", "--auth=trust"]
        subprocess.run([initdb, "data", *options], user=user, cwd=root, check=True)
        server = [binaries / "postgres", "-D", "data", "-k", root, "-p", "5432", "-h", "", "-F"]
        connection = f"host={root} port=5432 user=test dbname=postgres client_encoding=UTF8"
        with subprocess.Popen(server, user=user, cwd=root, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(
                    lambda: not subprocess.call([binaries / "pg_isready", "-qd", connection])
                )
                yield [binaries / "psql", connection, "-Xq", "--csv", "--set=ON_ERROR_STOP=1"]
            finally:
                process.send_signal(signal.SIGQUIT)


@pytest.fixture(scope="session")
def run_postgresql(postgresql_command):
    def run_query(query, table, table_name="input"):
        definitions = ", ".join(
            f"{quote_name(name)} {POSTGRESQL_TYPES.get(dtype.kind, 'text')}"
            + "tz" * isinstance(dtype, pd.DatetimeTZDtype)
            for name, dtype in table.dtypes.items()
        )
        cells = table.astype(object).map(str).astype(object).where(table.notna(), None)
        rows = io.StringIO()
        csv.writer(rows, quoting=csv.QUOTE_NOTNULL).writerows(cells.to_numpy())
        script = (
            "SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'German';\n"
            f"CREATE TEMPORARY TABLE {quote_name(table_name)} ({definitions});\n"
            f"COPY {quote_name(table_name)} FROM STDIN (FORMAT csv);\n"
            f"{rows.getvalue()}\\.\r\n{query};"
        )
        result = subprocess.run(postgresql_command, input=script.encode(), capture_output=True)
        if result.returncode:
            raise RuntimeError(result.stderr.decode())
        return pd.read_csv(io.BytesIO(result.stdout), true_values=["t"], false_values=["f"])

    return run_query


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def dialect(request):
    return request.param


@pytest.fixture
def run_sql(request, dialect):
    """Return a function from a query and its input table to the result."""
    return request.getfixturevalue(f"run_{dialect}")


def convert_to_onnx_input(column, is_numeric):
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        return column.dt.total_seconds().tolist()
    if is_numeric:
        return column.astype(float).tolist()
    return ["" if pd.isna(cell) else str(cell) for cell in column]


@pytest.fixture(params=["onnx", "sqlite", "duckdb", "postgresql"])
def assert_export_agrees(request):
    """Return a check that a target gives the predictions and probabilities of `predict_table`."""
    target = request.param
    run_export = request.getfixturevalue(f"run_{target}")

    def check_model(model, X):
        expected = model.predict_table(X)
        if target == "onnx":
            model.export_onnx("model.onnx")
            columns = {
                name: convert_to_onnx_input(column, np.asarray(column).dtype.kind in "iuf")
                for name, column in X.items()
            }
            predictions, probabilities = run_export("model.onnx", columns)
        else:
            model.export_sql("model.sql", dialect=target, key_columns=["row key"])
            table = X.assign(**{"row key": np.arange(len(X))})
            result = run_export(Path("model.sql").read_text("utf-8"), table)
            assert list(result) == ["row key", *expected]
            result = result.sort_values("row key")
            predictions, probabilities = result["prediction"].tolist(), result.iloc[:, 2:]
        np.testing.assert_allclose(probabilities, expected.iloc[:, 1:], rtol=0, atol=1e-9)
        assert predictions == expected["prediction"].tolist()

    return check_model


@pytest.fixture(scope="session")
def fit_model():
    def fit(X, y, **parameters):
        defaults = {"model_type": "additive", "include": ["logistic"], "time_budget": 4}
        model = imbauto.ImbAutoClassifier(
            tracking=False, n_jobs=1, max_trials=1, cv=3, **defaults | parameters
        )
        return model.fit(X, y, groups=False, times=False)

    return fit


@pytest.fixture(scope="session")
def randomize_trees():
    """Return a function that copies a model with random trees, which split on every feature.

    Thresholds are values in `X`, so a feature that is off by one bit changes a probability.
    """

    def replace_trees(model, X, seed, tree_count=60, depth=4):
        rng, fitted_model = np.random.default_rng(seed), model.fitted_
        matrix, levels = fitted_model.schema.transform(X)[0], fitted_model.schema.levels
        # Each operation gets several pairs of numeric features.
        numeric_features = np.flatnonzero(np.array(levels) == 0)
        operands = rng.choice(numeric_features, (12 if len(numeric_features) else 0, 2))
        formulas = np.column_stack([np.arange(len(operands)) % 4, operands])
        matrix, levels = append_formulas(matrix, formulas), levels + (0,) * len(formulas)
        values = [np.append(column[~np.isnan(column)], sys.float_info.max) for column in matrix.T]

        def make_node(feature, depth):
            if not depth:
                return float(rng.normal() / np.sqrt(tree_count))
            depths = rng.permutation([depth - 1, rng.integers(min(depth, 3))])
            children = [
                make_node(int(rng.integers(len(levels))), child_depth) for child_depth in depths
            ]
            if level_count := levels[feature]:
                codes = np.unique(rng.integers(level_count, size=level_count // 2 + 1))
                return Split(feature, *children, categories=tuple(codes.tolist()))
            return Split(feature, *children, rng.choice(values[feature]), rng.random() < 0.5)

        margin_count = len(fitted_model.classes) - 1
        output_count = 1 if margin_count == 1 else margin_count + 1
        roots = [make_node(i % len(levels), depth) for i in range(tree_count)]
        trees = flatten_trees([*roots, *[0.25] * output_count], output_count)
        student = replace(fitted_model.ensemble.members[0], estimators=(trees,), formulas=formulas)
        calibration = Calibration(np.array([1.3]), rng.normal(size=margin_count) / 3)
        model = copy(model)
        ensemble = replace(fitted_model.ensemble, members=(student,), calibration=calibration)
        model.fitted_ = replace(fitted_model, ensemble=ensemble)
        return model

    return replace_trees

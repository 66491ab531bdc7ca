"""The ``imbauto export`` command."""

__lazy_modules__ = [
    "imbauto.model.export.onnx_graph",
    "imbauto.model.export.sql_query",
    "imbauto.storage.export_files",
    "imbauto.tracking.runs",
]

from pathlib import Path
from typing import Annotated

from imbauto.cli import options
from imbauto.cli.inputs import load_linked_model
from imbauto.cli.option_groups import TrackingGroup, expand_option_groups
from imbauto.cli.options import make_option
from imbauto.cli.output import STDOUT, check_outputs, write_file
from imbauto.errors import ImbAutoError
from imbauto.model.export.onnx_graph import render_onnx
from imbauto.model.export.sql_query import render_sql
from imbauto.storage.export_files import ONNX, SQL
from imbauto.tracking.runs import open_run

SQL_PANEL = "SQL"


@expand_option_groups
def export_model(
    model_path: options.Model,
    *,
    out: Annotated[
        Path, make_option("--out FILE", "A .onnx or .sql file; - writes SQL to stdout.")
    ],
    dialect: Annotated[
        str | None,
        make_option("--dialect NAME", "sqlite (the default), duckdb or postgresql.", SQL_PANEL),
    ] = None,
    table_name: Annotated[
        str | None,
        make_option(
            "--table-name NAME", "The table or view to score; input by default.", SQL_PANEL
        ),
    ] = None,
    schema_name: Annotated[
        str | None, make_option("--schema-name NAME", "The schema of that table.", SQL_PANEL)
    ] = None,
    key_columns: Annotated[
        list[str] | None,
        make_option("--key-column COL", "An input column to copy. Repeatable.", SQL_PANEL),
    ] = None,
    tracking: TrackingGroup,
) -> None:
    """Write a compact, additive or scorecard model as ONNX or SQL."""
    suffix = ".sql" if out == STDOUT else out.suffix.lower()
    if suffix not in (".onnx", ".sql"):
        raise ImbAutoError(f"--out must end in .onnx or .sql; got {out}.")
    is_sql = suffix == ".sql"
    if not is_sql and any((dialect, table_name, schema_name, key_columns)):
        raise ImbAutoError(
            "--dialect, --table-name, --schema-name and --key-column apply only to SQL; "
            f"got --out {out}."
        )
    check_outputs({"--out": (out, SQL if is_sql else ONNX)}, [model_path])
    dialect = "sqlite" if dialect is None else dialect
    table = [*filter(None, [schema_name]), "input" if table_name is None else table_name]
    with open_run(tracking, "export") as run:
        fitted_model = load_linked_model(model_path, run)
        if is_sql:
            content = render_sql(fitted_model, dialect, table, key_columns or ()).encode()
        else:
            content = render_onnx(fitted_model)
        write_file(out, content)
        run.log(
            params={"format": dialect if is_sql else "onnx"}, artifacts={f"model{suffix}": content}
        )

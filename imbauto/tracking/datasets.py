"""The MLflow dataset of a table: its name, digest and column types, and none of its values."""

__lazy_modules__ = ["joblib"]

from dataclasses import replace
from typing import Any

import joblib

from imbauto.data.io.reader import get_source_name
from imbauto.data.parsing.formats import Date, Number
from imbauto.data.schema import Schema
from imbauto.data.table import Table
from imbauto.evaluation.report import DataSummary
from imbauto.tracking.records import Dataset

MLFLOW_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double", "M": "datetime"}
FORMAT_TYPES = {Number: "double", Date: "datetime"}
MAX_HASHED_CELLS = 20_000
DIGEST_LENGTH = 12


def get_mlflow_type(dtype: Any) -> str:
    return MLFLOW_TYPES.get(dtype.kind, "string")


def get_column_types(schema: Schema) -> dict[str, str]:
    """Return the MLflow type that each used column is parsed to."""
    formats = zip(schema.used_columns, schema.formats, strict=True)
    return {name: FORMAT_TYPES.get(type(item), "string") for name, item in formats}


def make_training_dataset(data: DataSummary, schema: Schema) -> Dataset:
    name = data.source or data.target or "table"
    return Dataset(name, data.digest, data.rows, get_column_types(schema), "training")


def make_input_dataset(X: Any, previous_dataset: Dataset | None) -> Dataset:
    """Return the dataset of `X`, merged with the `previous_dataset` of earlier batches."""
    table = Table.from_input(X)
    sample = Table.from_input(
        table.data[:: len(table) * len(table.names) // MAX_HASHED_CELLS + 1]
    ).to_frame()
    # Arrow pickles a slice with its whole buffer, so equal rows could hash differently.
    content = sample.to_csv(index=False), len(table), previous_dataset and previous_dataset.digest
    digest = joblib.hash(content)[:DIGEST_LENGTH]
    if previous_dataset:
        return replace(
            previous_dataset, digest=digest, row_count=previous_dataset.row_count + len(table)
        )
    column_types = dict(zip(table.names, map(get_mlflow_type, sample.dtypes), strict=True))
    return Dataset(get_source_name(X) or "table", digest, len(table), column_types, "eval")

"""Convert the shared options to the library's arguments."""

__lazy_modules__ = [
    "imbauto.data.column_types",
    "imbauto.data.io.reader",
    "imbauto.model.fitted_model",
    "imbauto.plugin.catalog",
    "imbauto.tracking.async_logger",
    "imbauto.tracking.model_uris",
    "imbauto.tracking.runs",
    "imbauto.workers.pool",
    "pandas",
]

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from imbauto.data.column_types import COLUMN_TYPES
from imbauto.data.io.reader import read_table, split_target
from imbauto.errors import ImbAutoError
from imbauto.model.fitted_model import FittedModel
from imbauto.plugin.catalog import load_catalog
from imbauto.tracking.async_logger import get_idle_loggers
from imbauto.tracking.config import Tracking
from imbauto.tracking.model_uris import read_model
from imbauto.tracking.runs import Run
from imbauto.workers.pool import count_workers, get_idle_workers


def read_labelled_table(
    data: str,
    target: str | None,
    drop: Sequence[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    column_types: Mapping[Any, str] | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read `data`, and return its features and its labels."""
    table = read_table(data, encoding=encoding, sheet=sheet, column_types=column_types)
    return split_target(table, target, drop or ())


def load_linked_model(model_path: Path, run: Run) -> FittedModel:
    """Load a model from a file or an MLflow URI, and link `run` to it."""
    model, run_id = read_model(model_path)
    run.link_model(model, run_id)
    return model


def read_rows_for_model(
    model: FittedModel, data: str, target: str | None, encoding: str | None, sheet: str | None
) -> tuple[pd.DataFrame, pd.Series]:
    """Read labelled rows with the column types of `model`, and by default with its target."""
    target, column_types = (
        target or model.report.data.target,
        model.report.settings.get("column_types"),
    )
    return read_labelled_table(data, target, (), encoding, sheet, column_types)


def parse_column_types(declarations: Sequence[str] | None) -> dict[str, str] | None:
    """Parse NAME=TYPE pairs. A name may contain "=", and a type cannot."""
    column_types: dict[str, str] = {}
    for declaration in declarations or ():
        name, _, column_type = declaration.rpartition("=")
        if not name or column_type not in COLUMN_TYPES:
            raise ImbAutoError(
                f"--column-type must be NAME=TYPE, where TYPE is one of {', '.join(COLUMN_TYPES)}; "
                f"got {declaration!r}."
            )
        if column_types.setdefault(name, column_type) != column_type:
            raise ImbAutoError(
                f"--column-type declares {name!r} as both {column_types[name]} and {column_type}; "
                "expected one type per column."
            )
    return column_types or None


def configure_tracking(tracking: Tracking | bool, **fields: Any) -> Tracking | bool:
    """Return `tracking` with the non-empty `fields` of Tracking replaced."""
    overrides = {name: value for name, value in fields.items() if value}
    if not tracking and overrides:
        raise ImbAutoError(
            "--no-tracking conflicts with the tracking options; expected none of them, got "
            f"{overrides}."
        )
    return tracking and replace(Tracking() if tracking is True else tracking, **overrides)


def split_names(name_lists: Sequence[str] | None) -> list[str]:
    """Split candidate lists at commas, except those inside a step's hyperparameters."""
    names = []
    for text in name_lists or ():
        depths = accumulate((character in "([") - (character in ")]") for character in text)
        comma_indices = [i for i, depth in enumerate(depths) if text[i] == "," and not depth]
        names += [text[start + 1 : end] for start, end in pairwise([-1, *comma_indices, len(text)])]
    return [name.strip() for name in names if name.strip()]


def start_workers(job_count: int, tracking: Tracking | bool, scheduler: str | None = None) -> None:
    """Start the logger and the workers, so that their imports overlap with this process's."""
    if tracking:
        get_idle_loggers().fill(1)
    if scheduler is None:
        # More would slow this process's imports, which precede the time budget.
        spare_core_count = count_workers(-1) - 1 - bool(tracking)
        get_idle_workers().fill(min(count_workers(job_count), spare_core_count))


def check_plugin_loading(is_strict: bool) -> None:
    """If `is_strict`, raise ImbAutoError now for a plugin that fails to load."""
    if is_strict:
        load_catalog(strict=True)

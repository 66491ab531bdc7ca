"""The ``imbauto predict`` command."""

__lazy_modules__ = [
    "imbauto.data.io.reader",
    "imbauto.data.io.writer",
    "imbauto.data.parsing.coercion_notices",
    "imbauto.model.attachment",
    "imbauto.model.decision_update",
    "imbauto.model.fitted_model",
    "imbauto.model.prediction",
    "imbauto.reporting.formatting",
    "imbauto.reporting.text",
    "imbauto.storage.history_file",
    "imbauto.tracking.runs",
    "imbauto.workers.pool",
    "pandas",
]

import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd

from imbauto.cli import options
from imbauto.cli.history import HistoryFiles, SaveHistory, attach_history_files
from imbauto.cli.inputs import load_linked_model
from imbauto.cli.option_groups import ObjectiveGroup, TrackingGroup, expand_option_groups
from imbauto.cli.options import make_option
from imbauto.cli.output import STDOUT, check_outputs, print_status
from imbauto.cli.output_kinds import HISTORY, PREDICTIONS
from imbauto.data.io.reader import read_batches
from imbauto.data.io.writer import write_batches
from imbauto.data.parsing.coercion_notices import merge_notices
from imbauto.errors import ImbAutoError
from imbauto.evaluation.objectives import Objective
from imbauto.model.attachment import attach_history, get_event_features
from imbauto.model.decision_update import update_decision
from imbauto.model.fitted_model import FittedModel
from imbauto.model.prediction import predict_table
from imbauto.notices import Notice, emit_warnings
from imbauto.reporting.formatting import format_percent
from imbauto.reporting.text import escape_control_characters
from imbauto.storage.history_file import save_history
from imbauto.tracking.runs import Run, open_run
from imbauto.workers.pool import count_workers

DEFAULT_REASON_COUNT = 3


@expand_option_groups
def predict_rows(
    model_path: options.Model,
    data: options.Data,
    *,
    out: options.TableOut = STDOUT,
    keep: options.Keep = None,
    explain: Annotated[
        bool, make_option("--explain", "List the 3 main reasons for each row's prediction.")
    ] = False,
    reason_count: Annotated[
        int | None, make_option("--reasons N", "Explain with this many columns.", min=1)
    ] = None,
    history: HistoryFiles = None,
    history_path: SaveHistory = None,
    jobs: options.Jobs = -1,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    objective: ObjectiveGroup,
    prevalence: options.Prevalence = None,
    tracking: TrackingGroup,
) -> None:
    """Write every row's prediction and probabilities, as CSV.

    A new objective, threshold or prevalence applies to this run only. With entity columns, each
    row is scored from --history and from the earlier rows of DATA.
    """
    check_outputs({"--out": (out, PREDICTIONS)}, [model_path, data, *(history or ())])
    check_outputs({"--save-history": (history_path, HISTORY)}, [model_path, data, out])
    with open_run(tracking, "predict") as run:
        model = load_with_decision(model_path, run, objective, prevalence)
        model = attach_history_files(model, history, encoding=encoding)
        keep_names = list(dict.fromkeys(keep or ()))
        id_column = model.events.schema.id_column if model.events else None
        names = [*keep_names, *filter(None, [model.decision.amount_column, id_column])]
        reader = read_batches(data, model.input_schema, keep=names, encoding=encoding, sheet=sheet)
        batches: Iterable[pd.DataFrame] = map(run.link_table, reader)
        if model.events or history_path:
            # A row's earlier events can be anywhere in the file.
            batches = [pd.concat(batches, ignore_index=True)]
            get_event_features(model).get_history()
            model = attach_history(model, batches[0])
        label_counts: Counter[str] = Counter()
        reason_count = reason_count or explain * DEFAULT_REASON_COUNT
        predict = partial(predict_table, model, explain=reason_count, threads=count_workers(jobs))
        tables = _predict_batches(predict, batches, keep_names, label_counts)
        with _merge_warnings():
            row_count = write_tables(tables, out)
        if history_path:
            save_history(model, history_path)

        label, assessment = model.report.data.positive, model.report.assessment
        flagged_count = label_counts[label]
        flagged_fraction = flagged_count / max(row_count, 1)
        percent = format_percent(flagged_fraction)
        print_status(
            f"Predicted '{label}' for {flagged_count:,} of {row_count:,} rows ({percent})."
        )
        run.log(
            params={"objective": assessment.objective, "threshold": assessment.threshold},
            metrics={"rows": row_count, "flagged": flagged_fraction},
        )


def load_with_decision(
    model_path: Path, run: Run, objective: Objective | None, prevalence: float | None
) -> FittedModel:
    """Load a model, with a new decision rule if `objective` or `prevalence` is not None."""
    model = load_linked_model(model_path, run)
    if objective is None and prevalence is None:
        return model
    # This run does not print the training scores, so a notice that they are absent is irrelevant.
    with _merge_warnings(ignored_kind="unscored_rule"):
        return update_decision(model, objective, prevalence)


def _predict_batches(
    predict: Callable[[pd.DataFrame], pd.DataFrame],
    batches: Iterable[pd.DataFrame],
    keep_names: Sequence[str],
    label_counts: Counter[str],
) -> Iterator[pd.DataFrame]:
    """Yield each batch's `keep_names` columns and predictions, and update `label_counts`."""
    for batch in batches:
        predictions = predict(batch)
        if conflicts := [name for name in keep_names if name in predictions]:
            raise ImbAutoError(
                f"--keep {conflicts[0]!r} conflicts with an output column; expected a name other "
                f"than {list(predictions)}. Rename the column in the input."
            )
        label_counts.update(predictions["prediction"].value_counts().rename(str).to_dict())
        yield batch[keep_names].join(predictions)


def write_tables(tables: Iterable[pd.DataFrame], out: Path) -> int:
    """Write `tables` as one CSV, and return the row count."""
    if out == STDOUT and sys.stdout.isatty():
        tables = map(_escape_table, tables)
    return write_batches(tables, str(out.expanduser()))


def _escape_table(table: pd.DataFrame) -> pd.DataFrame:
    def escape_cell(cell: object) -> object:
        return escape_control_characters(cell) if isinstance(cell, str) else cell

    return table.map(escape_cell).rename(columns=escape_control_characters)


@contextmanager
def _merge_warnings(ignored_kind: str = "") -> Iterator[None]:
    """Buffer notices and emit them merged on exit, except those of `ignored_kind`."""
    with warnings.catch_warnings(record=True) as records:
        yield
    arguments = (item for warning in records for item in getattr(warning.message, "args", ()))
    notices = (item for item in arguments if isinstance(item, Notice))
    emit_warnings(merge_notices(notice for notice in notices if notice.kind != ignored_kind))

"""The ``imbauto detect-drift`` command."""

__lazy_modules__ = [
    "imbauto.data.io.reader",
    "imbauto.model.drift.detection",
    "imbauto.reporting.drift",
    "imbauto.tracking.records",
    "imbauto.tracking.runs",
    "imbauto.workers.pool",
    "pandas",
]

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from imbauto.cli import options
from imbauto.cli.history import HistoryFiles, attach_history_files
from imbauto.cli.inputs import load_linked_model
from imbauto.cli.option_groups import TrackingGroup, expand_option_groups
from imbauto.cli.output import check_outputs, print_blocks, print_json, write_file
from imbauto.cli.output_kinds import REPORT
from imbauto.data.io.reader import read_batches
from imbauto.model.drift.detection import detect_drift
from imbauto.reporting.drift import convert_to_record, format_drift, render_drift_html
from imbauto.reporting.json_encoding import to_json
from imbauto.tracking.records import SCORE_TAG
from imbauto.tracking.runs import open_run
from imbauto.workers.pool import count_workers

# 1 and 2 mean that the command itself failed.
EXIT_STATUSES = {"ok": 0, "drifted": 3, "invalid": 4}


@expand_option_groups
def check_drift(
    model_path: options.Model,
    data: options.Data,
    *,
    times: Annotated[
        str | None,
        options.make_option("--times COL", "Also check each period. By default, the model's."),
    ] = None,
    report_path: options.ReportFile = None,
    as_json: options.Json = False,
    history: HistoryFiles = None,
    jobs: options.Jobs = -1,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    tracking: TrackingGroup,
) -> None:
    """Check unlabelled rows for changes that affect a model.

    The exit status is 0 if the rows are ok, 3 if they have drifted, and 4 if they are invalid.
    """
    check_outputs({"--report": (report_path, REPORT)}, [model_path, data, *(history or ())])
    with open_run(tracking, "detect-drift") as run:
        fitted_model = load_linked_model(model_path, run)
        fitted_model = attach_history_files(fitted_model, history, encoding=encoding)
        id_column = fitted_model.events.schema.id_column if fitted_model.events else None
        reader = read_batches(
            data,
            fitted_model.input_schema,
            keep=list(filter(None, [times, fitted_model.decision.amount_column, id_column])),
            keep_if_present=list(filter(None, [fitted_model.time_column])),
            encoding=encoding,
            sheet=sheet,
        )
        batches: Iterable[pd.DataFrame] = map(run.link_table, reader)
        if fitted_model.events:
            # A row's earlier events can be anywhere in the file.
            batches = [pd.concat(batches, ignore_index=True)]
        drift = detect_drift(fitted_model, batches, times, count_workers(jobs))
        record, html = convert_to_record(drift), render_drift_html(drift, Path(data).name)
        scores = {name: value for name, value in vars(drift.scores).items() if type(value) is float}
        run.log(
            metrics={"rows": drift.rows, "affected_columns": len(drift.affected_columns), **scores},
            tags={SCORE_TAG: drift.status},
            artifacts={"drift.html": html, "drift.json": to_json(record)},
        )
    if report_path:
        write_file(report_path, html)
    if as_json:
        print_json(record)
    else:
        print_blocks(*format_drift(drift))
    raise typer.Exit(EXIT_STATUSES[drift.status])

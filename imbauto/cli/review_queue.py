"""The ``imbauto review-queue`` command."""

__lazy_modules__ = [
    "imbauto.data.io.reader",
    "imbauto.model.queue_cases",
    "imbauto.model.review_queue",
    "imbauto.tracking.runs",
    "imbauto.workers.pool",
    "pandas",
]

from typing import Annotated

import pandas as pd

from imbauto.cli import options
from imbauto.cli.history import HistoryFiles, attach_history_files
from imbauto.cli.inputs import load_linked_model
from imbauto.cli.option_groups import TrackingGroup, expand_option_groups
from imbauto.cli.options import make_option
from imbauto.cli.output import STDOUT, check_outputs, print_status
from imbauto.cli.output_kinds import REVIEW_QUEUE
from imbauto.cli.predict import write_tables
from imbauto.data.io.reader import read_batches
from imbauto.model.queue_cases import QueueOptions, find_time_column
from imbauto.model.review_queue import build_review_queue, insert_input_column
from imbauto.tracking.runs import open_run
from imbauto.workers.pool import count_workers


@expand_option_groups
def write_review_queue(
    model_path: options.Model,
    data: options.Data,
    *,
    capacity: Annotated[int, make_option("--capacity N", "Cases per period.", min=1)],
    period: options.Period = None,
    entity_column: options.CaseEntity = None,
    amount_column: options.AmountColumn = None,
    time_column: options.PeriodTimes = None,
    out: options.TableOut = STDOUT,
    keep: options.Keep = None,
    reason_count: Annotated[int, make_option("--reasons N", "Reasons per case.", min=0)] = 3,
    history: HistoryFiles = None,
    jobs: options.Jobs = -1,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    tracking: TrackingGroup,
) -> None:
    """Write the cases to review first in each period, with reasons, as CSV.

    The column `row` is the case's row number in DATA, from 1.
    """
    check_outputs({"--out": (out, REVIEW_QUEUE)}, [model_path, data, *(history or ())])
    with open_run(tracking, "review-queue") as run:
        model = load_linked_model(model_path, run)
        model = attach_history_files(model, history, encoding=encoding)
        queue_options = QueueOptions(capacity, period, entity_column, amount_column, time_column)
        if period is not None:
            time_column = find_time_column(model, queue_options)
        keep_names = list(dict.fromkeys(keep or ()))
        names = [*keep_names, *filter(None, [entity_column, amount_column, time_column])]
        schema = model.input_schema
        batches = read_batches(data, schema, keep=names, encoding=encoding, sheet=sheet)
        X = pd.concat(map(run.link_table, batches), ignore_index=True)
        queue = build_review_queue(model, X, queue_options, reason_count, count_workers(jobs))
        for name in reversed(keep_names):
            if name not in (entity_column, amount_column):
                insert_input_column(queue, name, X[name])
        insert_input_column(queue, "row", queue.index + 1)
        write_tables([queue], out)
        print_status(f"Selected {len(queue):,} cases from {len(X):,} rows.")
        run.log(
            params={"capacity": capacity, "period": period},
            metrics={"rows": len(X), "cases": len(queue)},
        )

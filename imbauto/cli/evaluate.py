"""The ``imbauto evaluate`` command."""

__lazy_modules__ = [
    "imbauto.model.attachment",
    "imbauto.model.evaluation",
    "imbauto.model.queue_cases",
    "imbauto.reporting.html",
    "imbauto.reporting.terminal",
    "imbauto.tracking.runs",
]

from typing import Annotated

from imbauto.cli import options
from imbauto.cli.baseline import load_baseline
from imbauto.cli.history import HistoryFiles, attach_history_files
from imbauto.cli.inputs import read_rows_for_model
from imbauto.cli.option_groups import ObjectiveGroup, TrackingGroup, expand_option_groups
from imbauto.cli.output import check_outputs, print_blocks, print_json, write_file
from imbauto.cli.output_kinds import REPORT
from imbauto.cli.predict import load_with_decision
from imbauto.model.attachment import attach_period
from imbauto.model.evaluation import evaluate_model
from imbauto.model.queue_cases import make_queue_options
from imbauto.reporting.html import render_evaluation_html
from imbauto.reporting.terminal import format_evaluation
from imbauto.tracking.runs import open_run


@expand_option_groups
def score_model(
    model_path: options.Model,
    data: options.Data,
    *,
    target: options.Target = None,
    by: Annotated[
        list[str] | None,
        options.make_option("--by COL", "Also score each value or bin of this column. Repeatable."),
    ] = None,
    baseline: Annotated[
        str | None,
        options.make_option(
            "--baseline COL|MODEL", "Compare with a score or rule column, or a model."
        ),
    ] = None,
    report_path: options.ReportFile = None,
    as_json: options.Json = False,
    history: HistoryFiles = None,
    groups: options.Groups = None,
    weights: options.Weights = None,
    capacity: Annotated[
        int | None,
        options.make_option(
            "--capacity N", "Also score a queue of N cases.", options.QUEUE_PANEL, min=1
        ),
    ] = None,
    period: options.Period = None,
    entity_column: options.CaseEntity = None,
    amount_column: options.AmountColumn = None,
    times: options.PeriodTimes = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    objective: ObjectiveGroup,
    prevalence: options.Prevalence = None,
    tracking: TrackingGroup,
) -> None:
    """Score a model on new labelled rows, with 95% intervals.

    The default target is that of the training table. A new objective, threshold or prevalence
    applies to this run only.
    """
    check_outputs({"--report": (report_path, REPORT)}, [model_path, data, *(history or ())])
    with open_run(tracking, "evaluate") as run:
        model = load_with_decision(model_path, run, objective, prevalence)
        target = target or model.report.data.target
        model = attach_history_files(model, history, target, encoding)
        X, y = read_rows_for_model(model, data, target, encoding, sheet)
        queue = make_queue_options(capacity, period, entity_column, amount_column, times)
        evaluation = evaluate_model(
            attach_period(model, X, y),
            X,
            y,
            by=by,
            groups=groups,
            sample_weight=weights,
            baseline=load_baseline(baseline, X, history, target, encoding),
            queue=queue,
        )
        run.link_table(X)
        run.log_evaluation(evaluation)
    if report_path:
        write_file(report_path, render_evaluation_html(evaluation))
    if as_json:
        print_json(evaluation)
    else:
        print_blocks(*format_evaluation(evaluation))

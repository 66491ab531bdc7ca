"""The commands that need only a saved model: ``decide``, ``report`` and ``log``."""

__lazy_modules__ = [
    "imbauto.model.decision_update",
    "imbauto.reporting.html",
    "imbauto.tracking.model_uris",
    "imbauto.tracking.runs",
]

from pathlib import Path
from typing import Annotated

from imbauto.cli import options
from imbauto.cli.fit import save_and_report
from imbauto.cli.inputs import configure_tracking, load_linked_model
from imbauto.cli.option_groups import ObjectiveGroup, TrackingGroup, expand_option_groups
from imbauto.cli.output import STDOUT, check_outputs, print_run_id, write_file
from imbauto.cli.output_kinds import MODEL, REPORT
from imbauto.errors import ImbAutoError
from imbauto.model.decision_update import update_decision
from imbauto.reporting.html import render_html
from imbauto.tracking.config import Tracking
from imbauto.tracking.model_uris import read_model
from imbauto.tracking.runs import open_run


@expand_option_groups
def change_decision(
    model_path: options.Model,
    *,
    out: options.ModelOut,
    report_path: options.ReportFile = None,
    as_json: options.Json = False,
    objective: ObjectiveGroup,
    prevalence: options.Prevalence = None,
    tracking: TrackingGroup,
    register: options.Register = None,
    alias: options.Alias = None,
) -> None:
    """Set a model's objective, threshold or prevalence."""
    if objective is None and prevalence is None:
        raise ImbAutoError(
            "decide requires an option such as --min-recall, --threshold or --prevalence; got none."
        )
    tracking = configure_tracking(tracking, register=register, alias=alias)
    check_outputs({"--out": (out, MODEL), "--report": (report_path, REPORT)})
    check_outputs({"--report": (report_path, REPORT)}, [model_path])
    with open_run(tracking, "decide") as run:
        model = update_decision(load_linked_model(model_path, run), objective, prevalence)
        run_id = run.log_fit(model, None, None)
    save_and_report(model, run_id, out, report_path, as_json)


def write_report(
    model_path: options.Model,
    out: Annotated[Path, options.make_option("--out FILE", "Output file; - is stdout.")] = STDOUT,
) -> None:
    """Write a model's report as one HTML page."""
    check_outputs({"--out": (out, REPORT)}, [model_path])
    model, _ = read_model(model_path)
    write_file(out, render_html(model.report))


def log_model(
    model_path: options.Model,
    experiment: options.Experiment = None,
    run_name: options.RunName = None,
    register: options.Register = None,
    alias: options.Alias = None,
) -> None:
    """Log a saved model to MLflow, and print the run's id."""
    tracking = Tracking(experiment=experiment, run_name=run_name, register=register, alias=alias)
    with open_run(tracking, "fit") as run:
        model, _ = read_model(model_path)
        run_id = run.log_fit(model, None, None)
    if run_id is None:
        raise ImbAutoError(
            f"Cannot log the model {model_path} to MLflow. Expected a reachable, writable store."
        )
    print_run_id(run_id)
    print(run_id)

"""The ``imbauto fit`` command."""

__lazy_modules__ = [
    "imbauto.classifier",
    "imbauto.model.fitted_model",
    "imbauto.reporting.html",
    "imbauto.reporting.terminal",
    "imbauto.storage.model_file",
    "imbauto.workers.interrupts",
]

from pathlib import Path
from typing import Annotated, Any

from imbauto.classifier import ImbAutoClassifier, load
from imbauto.cli import inputs, options, output
from imbauto.cli.errors import allow_one_interrupt
from imbauto.cli.history import EventGroup, SaveHistory
from imbauto.cli.model_options import parse_model_options
from imbauto.cli.option_groups import (
    ObjectiveGroup,
    StructureGroup,
    TrackingGroup,
    expand_option_groups,
)
from imbauto.cli.options import SEARCH_PANEL, TRACKING_PANEL, make_option
from imbauto.cli.output_kinds import HISTORY, MODEL, REPORT
from imbauto.errors import ImbAutoError
from imbauto.model.fitted_model import FittedModel
from imbauto.reporting.html import render_html
from imbauto.reporting.terminal import format_report
from imbauto.storage.model_file import save_model
from imbauto.workers.interrupts import ignore_sigint


def parse_search_options(
    time_budget: options.TimeBudget = 60,
    max_trials: Annotated[
        int | None,
        make_option("--max-trials N", "Stop after N trials, reproducibly.", SEARCH_PANEL, min=1),
    ] = None,
    no_early_stopping: Annotated[
        bool, make_option("--no-early-stopping", "Use all of the budget or trials.", SEARCH_PANEL)
    ] = False,
    include: Annotated[
        list[str] | None,
        make_option("--include NAME", "Try first, as in smote+c45. Repeatable.", SEARCH_PANEL),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        make_option("--exclude NAME", "A candidate or step to skip. Repeatable.", SEARCH_PANEL),
    ] = None,
    folds: options.Folds = None,
    seed: Annotated[
        int | None, make_option("--seed N", "The random seed. By default, 0.", SEARCH_PANEL, min=0)
    ] = None,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    knowledge_base: options.KnowledgeBases = None,
) -> dict[str, Any]:
    """Return the search parameters of `ImbAutoClassifier`."""
    return {
        "time_budget": time_budget,
        "max_trials": max_trials,
        "early_stopping": not no_early_stopping,
        "include": inputs.split_names(include) or None,
        "exclude": inputs.split_names(exclude) or None,
        "cv": folds,
        "random_state": seed,
        "n_jobs": jobs,
        "scheduler": scheduler,
        "knowledge_base": knowledge_base,
    }


@expand_option_groups
def fit_model(
    data: options.Data,
    *,
    target: options.Target = None,
    model_path: options.ModelOut,
    report_path: options.ReportFile = None,
    as_json: options.Json = False,
    strict_plugins: options.StrictPlugins = False,
    drop: options.Drop = None,
    positive: options.Positive = None,
    column_types: options.ColumnTypes = None,
    text_model: options.TextModel = None,
    row_structure: StructureGroup,
    event_parameters: EventGroup,
    history_path: SaveHistory = None,
    weights: options.Weights = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    objective: ObjectiveGroup,
    prevalence: options.Prevalence = None,
    model_options: Annotated[dict[str, Any], parse_model_options],
    search: Annotated[dict[str, Any], parse_search_options],
    resume_path: Annotated[
        Path | None, make_option("--continue MODEL", "Resume this model's search.", SEARCH_PANEL)
    ] = None,
    tracking: TrackingGroup,
    register: options.Register = None,
    alias: options.Alias = None,
    log_trial_models: Annotated[
        bool, make_option("--log-trial-models", "Log every trial's fitted model.", TRACKING_PANEL)
    ] = False,
    log_data: Annotated[
        bool, make_option("--log-data", "Log the training rows.", TRACKING_PANEL)
    ] = False,
    log_history: Annotated[
        bool, make_option("--log-history", "Log the model with its events.", TRACKING_PANEL)
    ] = False,
) -> None:
    """Search for the best model of a table, and save it.

    The default objective is gmean. With --continue, DATA must have the same rows as before.
    Ctrl-C ends the search and saves the best model so far.
    """
    tracking = inputs.configure_tracking(
        tracking,
        register=register,
        alias=alias,
        trial_models=log_trial_models,
        data=log_data,
        history=log_history,
    )
    inputs.start_workers(search["n_jobs"], tracking, search["scheduler"])
    inputs.check_plugin_loading(strict_plugins)
    outputs = {"--out": (model_path, MODEL), "--report": (report_path, REPORT)}
    output.check_outputs(outputs | {"--save-history": (history_path, HISTORY)}, [data])
    output.check_outputs({"--report": (report_path, REPORT)}, [resume_path] if resume_path else [])

    parameters = search | model_options
    parameters |= {"objective": objective, "prevalence": prevalence, "positive": positive}
    parameters["column_types"] = inputs.parse_column_types(column_types)
    parameters |= event_parameters
    parameters["text_model"] = text_model
    model = ImbAutoClassifier() if resume_path is None else load(resume_path)
    # A resumed fit inherits every parameter except `max_trials`.
    model.set_params(warm_start=True, max_trials=None)
    model.set_params(**{name: value for name, value in parameters.items() if value is not None})
    model.set_params(tracking=tracking, verbose=True)
    if history_path and not model.entity_columns:
        raise ImbAutoError("--save-history needs --entity-column; got none.")
    X, y = inputs.read_labelled_table(data, target, drop, encoding, sheet, model.column_types)

    with allow_one_interrupt():
        previous_fit = getattr(model, "fitted_", None)
        try:
            model.fit(X, y, sample_weight=weights, **row_structure)
        except KeyboardInterrupt:
            # The model is complete if only the logging was interrupted.
            if getattr(model, "fitted_", None) is previous_fit:
                output.print_status("Interrupted before any trial had finished; no model saved.")
                raise
        run_id = getattr(model, "run_id_", None)
        save_and_report(model.fitted_, run_id, model_path, report_path, as_json)
        if history_path:
            model.save_history(history_path)


def save_and_report(
    model: FittedModel,
    run_id: str | None,
    model_path: Path,
    report_path: Path | None,
    as_json: bool,
) -> None:
    """Save `model` before reporting on it, so that a reporting error cannot lose it."""
    with ignore_sigint():
        save_model(model, model_path)
    output.print_status(f"Saved the model as {model_path}.")
    output.print_run_id(run_id)
    if report_path:
        output.write_file(report_path, render_html(model.report))
    if as_json:
        output.print_json(model.report)
    else:
        output.print_blocks(*format_report(model.report))

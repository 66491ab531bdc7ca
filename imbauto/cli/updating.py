"""The commands that update a model from new labelled rows: ``recalibrate`` and ``refit``."""

__lazy_modules__ = ["imbauto.classifier", "imbauto.model.decision_update", "imbauto.tracking.runs"]

from imbauto.classifier import load
from imbauto.cli import options
from imbauto.cli.fit import save_and_report
from imbauto.cli.history import HistoryFiles, attach_history_files
from imbauto.cli.inputs import (
    configure_tracking,
    load_linked_model,
    read_rows_for_model,
    start_workers,
)
from imbauto.cli.option_groups import ObjectiveGroup, TrackingGroup, expand_option_groups
from imbauto.cli.output import check_outputs
from imbauto.cli.output_kinds import MODEL, REPORT
from imbauto.model.decision_update import update_calibration
from imbauto.tracking.runs import open_run


@expand_option_groups
def recalibrate_model(
    model_path: options.Model,
    data: options.Data,
    *,
    out: options.ModelOut,
    target: options.Target = None,
    report_path: options.ReportFile = None,
    as_json: options.Json = False,
    history: HistoryFiles = None,
    groups: options.Groups = None,
    weights: options.Weights = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    objective: ObjectiveGroup,
    prevalence: options.Prevalence = None,
    tracking: TrackingGroup,
    register: options.Register = None,
    alias: options.Alias = None,
) -> None:
    """Learn a model's calibration and threshold from recent labelled rows, without refitting."""
    tracking = configure_tracking(tracking, register=register, alias=alias)
    outputs = {"--out": (out, MODEL), "--report": (report_path, REPORT)}
    check_outputs(outputs, [data, *(history or ())])
    with open_run(tracking, "recalibrate") as run:
        model = attach_history_files(load_linked_model(model_path, run), history, target, encoding)
        X, y = read_rows_for_model(model, data, target, encoding, sheet)
        run.link_table(X)
        model = update_calibration(
            model, X, y, objective, prevalence, groups=groups, sample_weight=weights
        )
        run_id = run.log_fit(model, None, None)
    save_and_report(model, run_id, out, report_path, as_json)


@expand_option_groups
def refit_model(
    model_path: options.Model,
    data: options.Data,
    *,
    out: options.ModelOut,
    target: options.Target = None,
    report_path: options.ReportFile = None,
    as_json: options.Json = False,
    groups: options.Groups = None,
    times: options.Times = None,
    weights: options.Weights = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    jobs: options.Jobs = -1,
    tracking: TrackingGroup,
    register: options.Register = None,
    alias: options.Alias = None,
) -> None:
    """Train a model's members on new rows, with the same column types and objective.

    There is no search. The default target, groups, times and weights are those of the model.
    """
    tracking = configure_tracking(tracking, register=register, alias=alias)
    start_workers(jobs, tracking)
    check_outputs({"--out": (out, MODEL), "--report": (report_path, REPORT)}, [data])
    classifier = load(model_path).set_params(n_jobs=jobs, tracking=tracking, verbose=True)
    X, y = read_rows_for_model(classifier.fitted_, data, target, encoding, sheet)
    classifier = classifier.refit_members(X, y, sample_weight=weights, groups=groups, times=times)
    save_and_report(classifier.fitted_, classifier.run_id_, out, report_path, as_json)

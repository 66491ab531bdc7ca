"""The ``imbauto compare`` command."""

__lazy_modules__ = ["imbauto.studies.comparison.runner"]

from pathlib import Path
from typing import Annotated

import typer

from imbauto.cli import options
from imbauto.cli.inputs import check_plugin_loading, split_names, start_workers
from imbauto.cli.option_groups import StructureGroup, TrackingGroup, expand_option_groups
from imbauto.cli.options import SEARCH_PANEL, make_option
from imbauto.cli.output import check_outputs, print_blocks, print_json, print_run_id, write_plot
from imbauto.cli.output_kinds import PLOT
from imbauto.studies.comparison.runner import compare


@expand_option_groups
def compare_pipelines(
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="Tables: files or openml:<id>.")
    ],
    *,
    target: options.Target = None,
    candidates: Annotated[
        list[str], make_option("--candidates NAMES", "Such as c45,smote+c45. Repeatable.")
    ],
    metric: Annotated[str, make_option("--metric NAME", "The ranking metric.")] = "gmean",
    tuned: Annotated[
        bool, make_option("--tuned", "Rank after calibration and with a tuned threshold.")
    ] = False,
    plot: Annotated[
        Path | None, make_option("--plot FILE", "Critical-difference plot: PNG, SVG or PDF.")
    ] = None,
    as_json: options.Json = False,
    strict_plugins: options.StrictPlugins = False,
    drop: options.Drop = None,
    positive: options.Positive = None,
    row_structure: StructureGroup,
    weights: options.Weights = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    folds: Annotated[
        int | None,
        make_option("--folds N", "By default 5, or 10 for one table.", SEARCH_PANEL, min=2),
    ] = None,
    fold_seconds: Annotated[
        float, make_option("--fold-seconds S", "The timeout of each fit.", SEARCH_PANEL)
    ] = 300,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    tracking: TrackingGroup,
) -> None:
    """Rank named pipelines on shared folds, and test which differ."""
    start_workers(jobs, tracking, scheduler)
    check_plugin_loading(strict_plugins)
    check_outputs({"--plot": (plot, PLOT)}, data)
    result = compare(
        data,
        split_names(candidates),
        metric=metric,
        tuned=tuned,
        target=target,
        drop=drop or (),
        encoding=encoding,
        sheet=sheet,
        positive=positive,
        **row_structure,
        sample_weight=weights,
        cv=folds,
        fold_seconds=fold_seconds,
        random_state=seed,
        n_jobs=jobs,
        scheduler=scheduler,
        tracking=tracking,
        verbose=True,
    )
    print_run_id(result.run_id)
    if as_json:
        print_json(result.to_dict())
    else:
        print_blocks(repr(result))
    if plot:
        write_plot(plot, result.plot())

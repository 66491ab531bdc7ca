"""The ``imbauto measure`` command."""

__lazy_modules__ = [
    "imbauto.data.preparation",
    "imbauto.pipelines.builder",
    "imbauto.studies.complexity.runner",
    "imbauto.studies.complexity.terminal",
    "imbauto.tracking.runs",
]

from pathlib import Path
from typing import Annotated

from imbauto.cli import options
from imbauto.cli.inputs import read_labelled_table
from imbauto.cli.option_groups import TrackingGroup, expand_option_groups
from imbauto.cli.options import READING_PANEL, make_option
from imbauto.cli.output import check_outputs, print_blocks, print_json, print_status, write_plot
from imbauto.cli.output_kinds import PLOT
from imbauto.data.preparation import prepare_task
from imbauto.errors import ImbAutoError
from imbauto.notices import emit_warnings
from imbauto.pipelines.builder import featurize_task
from imbauto.studies.complexity.runner import log_complexity, measure_task
from imbauto.studies.complexity.terminal import format_complexity
from imbauto.tracking.runs import open_run

MEASURES = "Measures"
MAX_EXACT_ROWS = 30_000

Measures = Annotated[
    list[str] | None, make_option("--measure NAME", "Only this measure. Repeatable.", MEASURES)
]
MaxRows = Annotated[
    int | None,
    make_option("--max-rows N", f"Sample size. By default, {MAX_EXACT_ROWS:,}.", MEASURES),
]
Exact = Annotated[bool, make_option("--exact", "Never subsample.", MEASURES)]
Simulated = Annotated[
    bool, make_option("--simulated", "Predict the measures from meta-features.", MEASURES)
]
SkipChecks = Annotated[
    bool, make_option("--as-given", "Skip checks; keep id columns.", READING_PANEL)
]
Hardest = Annotated[int, make_option("--hardest N", "The number of hardest rows to list.", min=0)]
Plot = Annotated[
    Path | None, make_option("--plot FILE", "Plot among known datasets: PNG, SVG, PDF.")
]


@expand_option_groups
def measure_complexity(
    data: options.Data,
    *,
    target: options.Target = None,
    as_json: options.Json = False,
    plot_path: Plot = None,
    hardest_count: Hardest = 5,
    seed: options.Seed = 0,
    measures: Measures = None,
    max_rows: MaxRows = None,
    is_exact: Exact = False,
    simulated: Simulated = False,
    drop: options.Drop = None,
    positive: options.Positive = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    skips_checks: SkipChecks = False,
    knowledge_base: options.KnowledgeBases = None,
    jobs: options.Jobs = -1,
    tracking: TrackingGroup,
) -> None:
    """Measure the complexity of each class of a table."""
    if (option_count := is_exact + simulated + (max_rows is not None)) > 1:
        raise ImbAutoError(
            f"Pass only one of --exact, --max-rows and --simulated; got {option_count}."
        )
    check_outputs({"--plot": (plot_path, PLOT)}, [data])
    if max_rows is None and not is_exact:
        max_rows = MAX_EXACT_ROWS

    with open_run(tracking, "measure") as run:
        X, y = read_labelled_table(data, target, drop, encoding, sheet)
        schema, task = prepare_task(
            X,
            y,
            positive=positive,
            checks=not skips_checks,
            infer_folds=False,
            remove_oversampled=False,
            seed=seed,
        )
        _, task = featurize_task(schema, task, seed=seed)
        result = measure_task(
            task, measures=measures, max_rows=max_rows, simulated=simulated, seed=seed, n_jobs=jobs
        )
        emit_warnings(result.notices)
        if result.mode == "sampled":
            print_status(f"The table was sampled to {max_rows:,} rows. --exact uses all rows.")
        if as_json:
            print_json(result.to_dict(hardest_count))
        else:
            print_blocks(*format_complexity(result, hardest_count))
        if plot_path:
            import matplotlib

            matplotlib.use("agg")
            write_plot(plot_path, result.plot(knowledge_base))
        run.link_table(X)
        log_complexity(run, result, seed)

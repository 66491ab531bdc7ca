"""``imbauto registry``: build and evaluate knowledge bases."""

__lazy_modules__ = [
    "imbauto.plugin.catalog",
    "imbauto.plugin.roles",
    "imbauto.plugin.specs",
    "imbauto.recommender.knowledge_base",
    "imbauto.reporting.progress",
    "imbauto.studies.registry.builder",
    "imbauto.studies.registry.evaluation",
    "imbauto.studies.registry.history",
    "imbauto.studies.registry.sources",
    "imbauto.tracking.history",
    "imbauto.tracking.runs",
    "imbauto.workers.pool",
    "imbauto.workers.threads",
]

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from imbauto.cli import options
from imbauto.cli.option_groups import TrackingGroup, expand_option_groups
from imbauto.cli.options import make_option
from imbauto.cli.output import check_outputs, print_blocks, print_json, write_plot
from imbauto.cli.output_kinds import PLOT
from imbauto.evaluation.objectives import check_objective, get_ranking_metric
from imbauto.plugin.catalog import load_catalog
from imbauto.plugin.roles import DEFAULT_META_REGRESSOR
from imbauto.plugin.specs import MetaRegressorSpec
from imbauto.recommender.knowledge_base import KnowledgeBase, open_knowledge_base
from imbauto.reporting.progress import show_progress
from imbauto.studies.registry.builder import (
    BuildJob,
    BuildSettings,
    build_knowledge_base,
    choose_candidates,
)
from imbauto.studies.registry.evaluation import count_steps, evaluate_recommender
from imbauto.studies.registry.history import build_from_fits
from imbauto.studies.registry.sources import collect_datasets
from imbauto.tracking.history import read_fits
from imbauto.tracking.runs import open_run
from imbauto.workers.pool import open_pool
from imbauto.workers.threads import limit_blas_threads

app = typer.Typer(no_args_is_help=True, help="Build and evaluate knowledge bases.")

OutputDirectory = Annotated[
    Path, make_option("--out DIR", "The knowledge base to create or extend.")
]


@app.command("build")
@expand_option_groups
def build_registry(
    *,
    out: OutputDirectory,
    directory: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A directory of labelled tables.")
    ] = None,
    manifest_path: Annotated[
        Path | None, make_option("--manifest FILE", "By default, DIR/manifest.csv, if it exists.")
    ] = None,
    openml: Annotated[
        list[int] | None, make_option("--openml ID", "A dataset. Repeatable.")
    ] = None,
    suite: Annotated[
        list[str] | None, make_option("--suite ID", "An OpenML suite. Repeatable.")
    ] = None,
    has_probes: Annotated[
        bool, make_option("--probes", "Add the tables on which plugins are scored.")
    ] = False,
    target: options.Target = None,
    candidate: Annotated[
        list[str] | None,
        make_option(
            "--candidate NAME",
            "A pipeline to score, or @FILE with one per line. Repeatable. By default: those of "
            "the shipped knowledge base, and one for each third-party plugin.",
        ),
    ] = None,
    dataset_names: Annotated[
        list[str] | None, make_option("--dataset NAME", "A dataset to use, or @FILE. Repeatable.")
    ] = None,
    max_rows: Annotated[int, make_option("--max-rows N", "Subsample to N rows.", min=100)] = 8000,
    cut_rows: Annotated[
        int | None, make_option("--cut N", "Add samples of N rows, beyond --max-rows.", min=100)
    ] = None,
    folds: Annotated[int, make_option("--folds N", "Folds per dataset.", min=2)] = 4,
    fold_seconds: Annotated[
        float, make_option("--fold-seconds S", "The timeout of each fit.", min=0.1)
    ] = 20.0,
    max_predicted_seconds: Annotated[
        float | None, make_option("--skip-over S", "Skip fits predicted to take longer.", min=0)
    ] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    tracking: TrackingGroup,
) -> None:
    """Score candidates on many datasets. Run it again to resume, or to extend the result."""
    datasets = collect_datasets(
        directory,
        target,
        openml or (),
        suite or (),
        _expand_names(dataset_names),
        has_probes,
        manifest_path,
    )
    if cut_rows:
        datasets = [dataset.make_cut(cut_rows) for dataset in datasets]
    catalog = load_catalog()
    config = BuildSettings(max_rows, folds, fold_seconds, seed, max_predicted_seconds)
    candidates = choose_candidates(_expand_names(candidate), catalog)
    with open_pool(jobs, scheduler) as pool, open_run(tracking, "registry build") as run:
        with show_progress(True, "Datasets", len(datasets)) as advance_progress:
            job = BuildJob(out, candidates, config, catalog)
            counts = build_knowledge_base(job, datasets, pool, advance_progress).counts()
        _print_counts(counts)
        run.log(params=asdict(config), metrics=counts)


@app.command("history")
def import_history(
    out: OutputDirectory,
    experiment: Annotated[
        str | None, make_option("--experiment NAME", "Use only this experiment's fits.")
    ] = None,
) -> None:
    """Build a knowledge base from your past fits in the MLflow store."""
    knowledge_base = KnowledgeBase.load_or_create(out)
    knowledge_base = knowledge_base.merged(build_from_fits(read_fits(experiment=experiment)))
    knowledge_base.save(out)
    _print_counts(knowledge_base.counts())


@app.command("evaluate")
@expand_option_groups
def evaluate_registry(
    *,
    knowledge_base: options.KnowledgeBases = None,
    objective: options.ObjectiveName = None,
    is_uncalibrated: Annotated[
        bool, make_option("--own", "Use uncalibrated, untuned scores.")
    ] = False,
    meta_regressor: Annotated[
        str | None, make_option("--meta-regressor NAME", "Measure this meta-regressor's regret.")
    ] = None,
    family: Annotated[
        list[str] | None, make_option("--family NAME", "A family to report, or @FILE. Repeatable.")
    ] = None,
    top_k: Annotated[int, make_option("--top K", "The maximum list length.", min=1)] = 7,
    plot: Annotated[Path | None, make_option("--plot FILE", "Also plot the results.")] = None,
    as_json: options.Json = False,
    tracking: TrackingGroup,
) -> None:
    """Score the recommender on held-out dataset families, against fixed orders."""
    from imbauto.studies.registry import rendering  # It imports Matplotlib.

    check_outputs({"--plot": (plot, PLOT)})
    prefix = "own_" if is_uncalibrated else ""
    metric = prefix + get_ranking_metric(check_objective(objective or "gmean"))
    opened_base, catalog = open_knowledge_base(knowledge_base), load_catalog()
    specs = catalog.specs(MetaRegressorSpec)
    selected_spec = catalog.find(MetaRegressorSpec, meta_regressor or DEFAULT_META_REGRESSOR)
    with open_run(tracking, "registry evaluate") as run:
        with (
            show_progress(True, "Steps", count_steps(specs)) as advance_progress,
            limit_blas_threads(),
        ):
            result = evaluate_recommender(
                opened_base,
                metric,
                specs,
                selected_spec,
                top_k,
                advance_progress,
                _expand_names(family),
            )
        if as_json:
            print_json(result.to_dict())
        else:
            print_blocks(*rendering.format_recommender_evaluation(result))
        if plot:
            write_plot(plot, rendering.plot_recommender_evaluation(result))
        if tracking:
            rendering.log_recommender_evaluation(run, result, selected_spec.name)


def _print_counts(counts: dict[str, int]) -> None:
    print("\n".join(f"{count:>8,} {name}" for name, count in counts.items()))


def _expand_names(names: list[str] | None) -> list[str]:
    """Replace each @FILE by its lines. A line that starts with # is a comment."""
    texts = (
        Path(name[1:]).read_text("utf-8-sig") if name[:1] == "@" else name for name in names or ()
    )
    lines = (line.strip() for text in texts for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]

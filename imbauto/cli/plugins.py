"""The ``imbauto plugins`` command, with its subcommands ``new``, ``check`` and ``score``."""

__lazy_modules__ = [
    "imbauto.plugin.catalog",
    "imbauto.plugin.specs",
    "imbauto.plugin_tools.conformance",
    "imbauto.plugin_tools.scaffold",
    "imbauto.recommender.plugin_scores",
    "imbauto.reporting.progress",
    "imbauto.reporting.text",
    "imbauto.studies.registry.plugin_scoring",
    "imbauto.studies.registry.sources",
    "imbauto.workers.pool",
]

import shlex
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Annotated

import typer

from imbauto.cli import options
from imbauto.cli.options import make_option
from imbauto.cli.output import print_blocks, print_json, print_status
from imbauto.errors import ImbAutoError
from imbauto.plugin.catalog import BUILT_IN, load_catalog
from imbauto.plugin.specs import StepSpec
from imbauto.plugin_tools.conformance import plugin_checks
from imbauto.plugin_tools.scaffold import write_package
from imbauto.recommender.plugin_scores import get_scores_directory, write_scores
from imbauto.reporting.progress import show_progress
from imbauto.reporting.text import format_paragraph, format_table
from imbauto.studies.registry.plugin_scoring import (
    choose_plugin_candidates,
    score_on_probes,
    summarize_trials,
)
from imbauto.studies.registry.sources import list_probes
from imbauto.workers.pool import open_pool

app = typer.Typer()


@app.callback(invoke_without_command=True)
def print_plugins(
    context: typer.Context,
    as_json: options.Json = False,
    strict_plugins: options.StrictPlugins = False,
) -> None:
    """List the installed plugins, one per line."""
    if context.invoked_subcommand:
        return
    entries = sorted(load_catalog(strict_plugins).entries, key=lambda entry: entry.spec.kind)
    records = [
        {
            "name": entry.spec.name,
            "kind": entry.spec.kind,
            "version": entry.spec.version,
            "package": entry.package,
            "package_version": entry.package_version,
            "summary": entry.spec.summary,
        }
        for entry in entries
    ]
    if as_json:
        print_json(records)
        return
    templates = "{name}", "{kind}", "{version}", "{package} {package_version}", "{summary}"
    rows = ([template.format_map(record) for template in templates] for record in records)
    print_blocks(format_table(["Name", "Kind", "Version", "Package", "Summary"], rows))


@app.command("new")
def create_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The plugin and directory name.")],
    kind: Annotated[
        str,
        make_option(
            "--kind KIND", "resampler, learner, method, featurizer, measure or meta-regressor."
        ),
    ] = "resampler",
    parent: Annotated[Path, make_option("--in DIR", "The parent directory.")] = Path(),
) -> None:
    """Write a package with a working plugin and its tests."""
    directory = write_package(name, kind, parent)
    print_status(f"Wrote {directory}. To install and test it:")
    print_status(f'  cd {shlex.quote(str(directory))} && pip install -e ".[test]" && pytest')


@app.command("check")
def check_plugins(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="Plugins or packages. By default, all that are not built in, if there are any.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Check that plugins conform to the plugin interface. Exit with status 1 on any failure."""
    records = []
    checks = plugin_checks(*names or ())
    for (plugin, kind, package), group in groupby(checks, attrgetter("plugin", "kind", "package")):
        check_results = [(check.name, _run_check(check)) for check in group]
        failures = [f"{name}: {reason}" for name, reason in check_results if reason]
        records += [
            {"name": plugin, "kind": kind, "package": package, "check": name, "failure": reason}
            for name, reason in check_results
        ]
        if not as_json:
            status = "FAILED" if failures else "ok"
            lines = [f"{status:6}  {plugin} ({kind}, {package})", *failures]
            print_blocks("\n        ".join(map(format_paragraph, lines)))
    failure_count = sum(record["failure"] is not None for record in records)
    if as_json:
        print_json(records)
    else:
        print_blocks(f"{len(records) - failure_count} of {len(records)} checks passed.")
    raise typer.Exit(1 if failure_count else 0)


@app.command("score")
def score_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A resampler, method or learner.")],
    candidate_names: Annotated[
        list[str] | None,
        make_option(
            "--candidate NAME",
            "A pipeline with this step. Repeatable. By default: a learner alone, and any other "
            "step before each of four learners.",
        ),
    ] = None,
    output_directory: Annotated[
        Path | None,
        make_option("--out DIR", "By default, imbauto_scores in the installed package."),
    ] = None,
    jobs: options.Jobs = -1,
) -> None:
    """Score a technique on small tables, and write the file from which it is recommended."""
    catalog = load_catalog()
    spec = catalog.find(StepSpec, name)
    entry = catalog.get_entry(spec)
    if output_directory is None and (entry.package == BUILT_IN or not entry.module):
        raise ImbAutoError(
            f"--out is required for {name}, since it is part of {entry.package}; got none."
        )
    output_directory = output_directory or get_scores_directory(entry)
    candidates = choose_plugin_candidates(spec, candidate_names or (), catalog)
    output_directory.mkdir(parents=True, exist_ok=True)
    probes = list_probes()
    with open_pool(jobs) as pool, show_progress(True, "Tables", len(probes)) as advance_progress:
        trials = score_on_probes(candidates, probes, catalog, pool, advance_progress)
    path = write_scores(spec, trials, output_directory)
    templates = (
        "{candidate}",
        f"{{table_count}} of {len(probes)}",
        *("{average_precision:.3f}", "{average_precision_gain:+.3f}"),
        *("{gmean:.3f}", "{gmean_gain:+.3f}"),
    )
    records = summarize_trials(trials).reset_index().to_dict("records")
    rows = (
        [template.format_map(record).replace("+nan", "") for template in templates]
        for record in records
    )
    header = ["Candidate", "Tables", "Average precision", "Gain", "G-mean", "Gain"]
    print_blocks(format_table(header, rows, "<>"))
    print_status(f"Wrote {path}. Ship it in the package, beside the module with the hooks.")


def _run_check(check: Callable[[], None]) -> str | None:
    try:
        with redirect_stdout(sys.stderr):
            check()
    except AssertionError as error:
        return str(error)
    return None

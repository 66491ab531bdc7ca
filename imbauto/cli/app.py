"""The ``imbauto`` command. Its modules import their libraries only once a command runs."""

__lazy_modules__ = ["importlib.metadata"]

from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from imbauto.cli import compare, demo, evaluate, fit, plugins, predict, recommend, registry
from imbauto.cli.compilation import compile_kernels
from imbauto.cli.drift import check_drift
from imbauto.cli.errors import handle_cli_errors
from imbauto.cli.export import export_model
from imbauto.cli.measure import measure_complexity
from imbauto.cli.model_commands import change_decision, log_model, write_report
from imbauto.cli.options import make_option
from imbauto.cli.review_queue import write_review_queue
from imbauto.cli.ui import open_ui
from imbauto.cli.updating import recalibrate_model, refit_model
from imbauto.workers.gc_control import reduce_gc_frequency

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.run_demo,
    "fit": fit.fit_model,
    "predict": predict.predict_rows,
    "review-queue": write_review_queue,
    "detect-drift": check_drift,
    "evaluate": evaluate.score_model,
    "decide": change_decision,
    "recalibrate": recalibrate_model,
    "refit": refit_model,
    "report": write_report,
    "export": export_model,
    "log": log_model,
    "measure": measure_complexity,
    "recommend": recommend.recommend_pipelines,
    "compare": compare.compare_pipelines,
    "ui": open_ui,
    "compile": compile_kernels,
}


class SectionedCommand(TyperCommand):
    """A command whose plain-text help groups the options by `rich_help_panel`."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            default_heading = f"{parameter.param_type_name.title()}s"
            heading = getattr(parameter, "rich_help_panel", None) or default_heading
            if record := parameter.get_help_record(ctx):
                sections[heading].append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


app = typer.Typer(
    help="AutoML for tables in which the class that matters is rare.",
    epilog="New here? Run `imbauto demo`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # Rendering the help with Rich more than doubles its run time.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name, command in COMMANDS.items():
    app.command(name, cls=SectionedCommand)(command)
app.add_typer(plugins.app, name="plugins")
app.add_typer(registry.app, name="registry")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"imbauto {version('imbauto')}")
        raise typer.Exit


@app.callback()
def _declare_options(
    version: Annotated[
        bool, make_option("--version", "Show the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    reduce_gc_frequency()
    with handle_cli_errors():
        app(arguments, prog_name="imbauto")

"""An MkDocs hook that writes the reference from the code, so that it cannot go stale."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

import typer
from mkdocs.structure.files import File, Files

import imbauto
from imbauto.cli.app import app
from imbauto.plugin.catalog import BUILT_IN

# Types that plugins use and that are not attributes of `imbauto`.
PLUGIN_TYPES = (
    "imbauto.plugin.specs.Spec",
    "imbauto.plugin.specs.StepSpec",
    "imbauto.profiling.geometry.Geometry",
)


def on_files(files: Files, config: Any) -> Files:
    pages = {"api": _render_api(), "cli": _render_cli(), "plugins": _render_plugins()}
    for name, blocks in pages.items():
        files.append(File.generated(config, f"reference/{name}.md", content="\n\n".join(blocks)))
    return files


def _render_api() -> Iterator[str]:
    yield "# Python API\n\n## Public names\n\nEach is an attribute of `imbauto`."
    yield from (f"::: imbauto.{name}" for name in sorted(imbauto.__all__, key=str.lower))
    yield "## Types for plugin authors"
    yield from (f"::: {path}" for path in PLUGIN_TYPES)


def _render_cli() -> Iterator[str]:
    yield "# Command line"
    yield from _render_command(typer.main.get_command(app), "imbauto")


def _render_command(command: Any, command_path: str) -> Iterator[str]:
    arguments = [
        parameter for parameter in command.params if parameter.param_type_name == "argument"
    ]
    usage = " ".join(
        [command_path, *(parameter.metavar or parameter.name.upper() for parameter in arguments)]
    )
    yield f"## {command_path}\n\n`{usage}`\n\n{_escape_text(command.help or '')}"
    if visible_parameters := [
        parameter for parameter in command.params if not getattr(parameter, "hidden", False)
    ]:
        yield _render_table(
            ["Argument or option", "Meaning", "Default"], map(_render_parameter, visible_parameters)
        )
    for name, child in getattr(command, "commands", {}).items():
        yield from _render_command(child, f"{command_path} {name}")


def _render_parameter(parameter: Any) -> list[str]:
    flags = parameter.opts if parameter.param_type_name == "option" else []
    signature = " ".join([*flags, parameter.metavar or ""]).strip() or parameter.name.upper()
    is_unset = parameter.default is None or parameter.default is False
    default = "required" if parameter.required else "" if is_unset else f"`{parameter.default}`"
    return [f"`{signature}`", _escape_text(parameter.help or ""), default]


def _render_plugins() -> Iterator[str]:
    yield "# Built-in plugins\n\n`imbauto plugins` lists these and any that you have installed."
    specs = [
        entry.spec for entry in imbauto.load_catalog(True).entries if entry.package == BUILT_IN
    ]
    for kind in sorted({spec.kind for spec in specs}):
        rows = [
            [
                f"`{spec.name}`",
                _escape_text(spec.summary),
                _render_requirements(spec.requirements),
                _render_space(spec),
            ]
            for spec in specs
            if spec.kind == kind
        ]
        yield f"## {kind.capitalize()}s"
        yield _render_table(["Name", "Summary", "Requirements", "Hyperparameters"], rows)


def _render_requirements(requirements: imbauto.Requirements) -> str:
    phrases = [
        requirements.binary_only and "two classes",
        requirements.categorical_only and "only categorical columns",
        requirements.min_minority_rows > 1
        and f"{requirements.min_minority_rows} rows of each class",
        requirements.max_rows and f"at most {requirements.max_rows:,} rows",
    ]
    return ", ".join(phrase for phrase in phrases if phrase)


def _render_space(spec: Any) -> str:
    return "<br>".join(
        f"`{key}` {', '.join(map(str, values.values))}"
        if isinstance(values, imbauto.Choice)
        else f"`{key}` {values.low:g} to {values.high:g}"
        for key, values in getattr(spec, "space", {}).items()
    )


def _escape_text(text: str) -> str:
    return escape(text, quote=False).replace("|", "&#124;")


def _render_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write a Markdown table without the columns that are empty in every row."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    lines = list(zip(*columns, strict=True))
    lines.insert(1, ("---",) * len(columns))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)

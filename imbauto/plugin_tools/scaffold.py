"""Generate an installable plugin package with conformance tests."""

import keyword
import re
import shutil
import tempfile
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from imbauto.errors import ImbAutoError
from imbauto.files import exit_on_termination
from imbauto.plugin.catalog import list_plugins

STEP_KINDS = ("resampler", "learner", "method")
KINDS = (*STEP_KINDS, "featurizer", "measure", "meta-regressor")
CLASS_SUFFIXES = {"resampler": "Sampler", "featurizer": "Featurizer", "meta-regressor": "Regressor"}
# A plugin with one of these names would shadow a package of imbauto.
RESERVED_NAMES = ("plugins", "registry")


def write_package(name: str, kind: str, parent_directory: Path) -> Path:
    """Write the package atomically to the new directory ``parent_directory/name``."""
    if kind not in KINDS:
        raise ImbAutoError(f"kind must be one of {', '.join(KINDS)}; got {kind!r}.")
    plugin = _parse_plugin_name(name)
    directory = parent_directory / name
    if directory.exists():
        raise ImbAutoError(
            f"name must be a new directory; got {name!r}, and {directory} exists already. Choose "
            "another name, or remove the directory."
        )
    module = f"imbauto_{plugin}"
    suffix = CLASS_SUFFIXES.get(kind, "Classifier")
    variables = {
        "plugin": plugin,
        "kind": kind,
        "is_step": kind in STEP_KINDS,
        "module": module,
        "package": module.replace("_", "-"),
        "title": "".join(part.capitalize() for part in plugin.split("_")) + suffix,
    }
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/__init__.py": f"{kind}/hooks.py",
        f"{module}/{kind.replace('-', '_')}.py": f"{kind}/technique.py",
        f"tests/test_{plugin}.py": "test_conformance.py",
    }
    loader = PackageLoader("imbauto.plugin_tools")
    templates = Environment(loader=loader, undefined=StrictUndefined, keep_trailing_newline=True)
    parent_directory.mkdir(parents=True, exist_ok=True)
    with (
        exit_on_termination(),
        tempfile.TemporaryDirectory(dir=parent_directory) as temporary_directory,
    ):
        for path, template in files.items():
            temporary_path = Path(temporary_directory, name, path)
            temporary_path.parent.mkdir(parents=True, exist_ok=True)
            text = templates.get_template(f"{template}.jinja").render(variables)
            temporary_path.write_text(text, encoding="utf-8")
        shutil.move(Path(temporary_directory, name), directory)
    return directory


def _parse_plugin_name(name: str) -> str:
    """Normalise a name: ``my-sampler`` and ``imbauto-my-sampler`` give ``my_sampler``."""
    plugin = name.replace("-", "_").lower().removeprefix("imbauto_")
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", plugin) or keyword.iskeyword(plugin):
        raise ImbAutoError(
            f"The plugin name {name!r} is invalid; expected a letter, then letters, digits, "
            "hyphens or underscores, and no Python keyword, as in my-sampler."
        )
    packages = dict.fromkeys(RESERVED_NAMES, "imbauto")
    packages |= {entry.spec.name: entry.package for entry in list_plugins()[0]}
    if plugin in packages:
        raise ImbAutoError(
            f"name must be unique among plugins; got {name!r}, and {packages[plugin]} already uses "
            f"the name {plugin}."
        )
    return plugin

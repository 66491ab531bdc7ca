"""The catalog of installed and registered plugins."""

__lazy_modules__ = ["imbauto.plugin.spec_inference"]

import difflib
import os
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from imbauto.errors import ImbAutoError, format_exception
from imbauto.notices import Notice, emit_warnings
from imbauto.plugin.loader import read_plugin
from imbauto.plugin.spec_inference import infer_spec
from imbauto.plugin.spec_validation import validate_spec
from imbauto.plugin.specs import Spec, StepSpec

BUILT_IN = "imbauto"
UNPACKAGED = "this program"


@dataclass(frozen=True)
class Entry:
    """A spec, the package that provides it, and the module of its entry point."""

    spec: Spec
    package: str
    package_version: str = ""
    module: str = ""

    @property
    def key(self) -> tuple[str, str]:
        # Resamplers, methods and learners share a namespace, since a candidate name mixes them.
        return "step" if isinstance(self.spec, StepSpec) else self.spec.kind, self.spec.name


@dataclass(frozen=True)
class Catalog:
    """The usable plugins, and a notice for each one that failed to load."""

    entries: tuple[Entry, ...] = ()
    problems: tuple[Notice, ...] = ()

    def specs[S: Spec](self, kind: type[S]) -> dict[str, S]:
        """Return the specs of one kind, by name."""
        return {item.spec.name: item.spec for item in self.entries if isinstance(item.spec, kind)}

    def find_third_party_packages(self, names: Iterable[str]) -> list[str]:
        """List the packages other than imbauto that provide any of `names`."""
        requested_names = set(names)
        packages = {entry.package for entry in self.entries if entry.spec.name in requested_names}
        return sorted(packages - {BUILT_IN})

    def get_entry(self, spec: Spec) -> Entry:
        return next(entry for entry in self.entries if entry.spec is spec)

    def get_package(self, spec: Spec) -> str:
        return self.get_entry(spec).package

    def find[S: Spec](self, kind: type[S], name: str) -> S:
        """Return the spec of type `kind` called `name`, or raise an error with close matches."""
        for entry in self.entries:
            if entry.spec.name == name and isinstance(entry.spec, kind):
                return entry.spec
        suggestions = difflib.get_close_matches(name, self.specs(kind), n=3)
        hint = f" Did you mean {' or '.join(suggestions)}?" if suggestions else ""
        raise ImbAutoError(
            f"No {getattr(kind, 'kind', 'resampler, method or learner')} is called {name!r}.{hint} "
            "Expected a name that `imbauto plugins` lists."
        )


# The entries added by `register` in this process.
_registered: dict[tuple[str, str], Entry] = {}


def register(*plugins: Any, name: str | None = None) -> None:
    """Add plugins to this process's catalog, without packaging them.

    Registering a name again replaces it, so a notebook cell can be run twice.

    Parameters
    ----------
    *plugins
        Specs, or modules or objects with hooks.
    name : str, optional
        Required for a single classifier, sampler or regressor, which becomes a learner, resampler
        or meta-regressor. Each clone gets the run's thread count, and its seed if it has none.

    Examples
    --------
    >>> from imblearn.over_sampling import SMOTE
    >>> register(SMOTE(k_neighbors=3), name="smote3")
    """
    if name is not None and len(plugins) != 1:
        raise ImbAutoError(f"With name={name!r}, register takes 1 plugin; got {len(plugins)}.")
    entries = [Entry(spec, UNPACKAGED) for plugin in plugins for spec in _read_specs(plugin, name)]
    installed_entries = {entry.key: entry for entry in _load_installed()[0]}
    for entry in entries:
        if entry.key in installed_entries:
            raise ImbAutoError(_format_conflict(entry, installed_entries[entry.key]))
    _registered.update((entry.key, entry) for entry in entries)


def get_registered_entries() -> tuple[Entry, ...]:
    return tuple(_registered.values())


def load_catalog(strict: bool = False) -> Catalog:
    """Return the catalog of installed and registered plugins.

    Parameters
    ----------
    strict : bool
        Raise an error instead of a warning if a plugin fails to load. The environment variable
        ``IMBAUTO_STRICT_PLUGINS=1`` has the same effect.
    """
    entries, errors = _load_installed()
    error_notices = tuple(Notice("plugin", message) for _, message in errors)
    raise_if_strict(error_notices, strict)
    emit_warnings(error_notices)
    return Catalog((*entries, *_registered.values()), error_notices)


def raise_if_strict(notices: Iterable[Notice], strict: bool = False) -> None:
    """In strict mode, raise if any of the notices is about a broken plugin."""
    errors = [notice.message for notice in notices if notice.kind == "plugin"]
    if errors and (strict or os.environ.get("IMBAUTO_STRICT_PLUGINS") == "1"):
        raise ImbAutoError(" ".join(errors))


def list_plugins() -> tuple[tuple[Entry, ...], tuple[tuple[str, str], ...]]:
    """Return every entry, and each loading error as (package, message), without warning."""
    entries, errors = _load_installed()
    return (*entries, *_registered.values()), errors


def _read_specs(plugin: Any, name: str | None) -> list[Spec]:
    if isinstance(plugin, type):
        raise ImbAutoError(f"register expects an instance; got the class {plugin.__name__}.")
    if hasattr(plugin, "fit") or hasattr(plugin, "fit_resample"):
        if name is None:
            raise ImbAutoError(f"register needs name= for a {type(plugin).__name__}; got None.")
        return [validate_spec(infer_spec(plugin, name), Spec)]
    if name is not None:
        raise ImbAutoError(f"name must be None for a spec or an object with hooks; got {name!r}.")
    if isinstance(plugin, Spec):
        return [validate_spec(plugin, Spec)]
    items = list(read_plugin(plugin))
    if errors := [item for item in items if isinstance(item, str)]:
        raise ImbAutoError(f"Cannot register {plugin!r:.80}. {' '.join(errors)}")
    return [item for item in items if isinstance(item, Spec)]


@cache
def _load_installed() -> tuple[tuple[Entry, ...], tuple[tuple[str, str], ...]]:
    entries: dict[tuple[str, str], Entry] = {}
    errors = []
    # pluggy's own loader stops at the first broken plugin and hides a repeated entry-point name.
    # Built-in plugins load first, so that they win name conflicts.
    plugin_points = [(point.dist, point) for point in entry_points(group="imbauto") if point.dist]
    plugin_points.sort(key=lambda pair: (pair[0].name != BUILT_IN, pair[0].name))
    for distribution, entry_point in plugin_points:
        package, version = distribution.name, distribution.version
        items = _load_entry_point(entry_point)
        qualifier = "partly " * any(isinstance(item, Spec) for item in items)
        for item in items:
            if isinstance(item, str):
                message = (
                    f"The plugin {entry_point.name} of {package} was {qualifier}left out. {item}"
                )
                errors.append((package, message))
                continue
            entry = Entry(item, package, version, entry_point.module)
            if entries.setdefault(entry.key, entry) is not entry:
                errors.append((package, _format_conflict(entry, entries[entry.key])))
    return tuple(entries.values()), tuple(dict.fromkeys(errors))


def _load_entry_point(entry_point: EntryPoint) -> list[Spec | str]:
    try:
        # Import-time output must not corrupt a command's JSON or CSV on stdout.
        with redirect_stdout(sys.stderr):
            return list(read_plugin(entry_point.load()))
    except (Exception, SystemExit) as error:
        return [f"It failed to load: {format_exception(error)}"]


def _format_conflict(entry: Entry, existing_entry: Entry) -> str:
    return (
        f"The {entry.spec.kind} {entry.spec.name!r} of {entry.package} was left out: "
        f"{existing_entry.package} already has that name."
    )

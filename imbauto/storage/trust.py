"""The allowlist of classes and functions that a model file may name.

A file can refer only to code that the user has installed or imported, and within that code only to
estimators and data classes, never to classes that open files or start processes.
"""

__lazy_modules__ = ["imbauto.plugin.catalog", "sklearn.base"]

import enum
import importlib
import inspect
import re
import sys
from collections.abc import Iterable
from functools import cache, cached_property
from importlib import metadata
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from imbauto.errors import ImbAutoError
from imbauto.plugin.catalog import BUILT_IN, UNPACKAGED, load_catalog
from imbauto.storage.stored_types import STORED_TYPES

IMBAUTO_PACKAGES = ("imbauto", "imbauto_plugins")
LIBRARIES = ("sklearn", "imblearn", "lightgbm", "numpy", "scipy")
# Prefixes of the classes, other than estimators, that estimators contain.
SAFE_CLASSES = (
    "builtins.bool.",
    "builtins.float.",
    "builtins.int.",
    "builtins.str.",
    "collections.OrderedDict.",
    "collections.defaultdict.",
    "numpy.dtype.",
    "numpy.random.mtrand.RandomState.",
    "scipy.interpolate._bsplines.",
    "scipy.sparse.",
    "sklearn._loss.",
    "sklearn.calibration.",
    "sklearn.ensemble.",
    "sklearn.gaussian_process.kernels.",
    "sklearn.linear_model.",
    "sklearn.metrics.",
    "sklearn.model_selection._split.",
    "sklearn.neighbors.",
    "sklearn.neural_network.",
    "sklearn.tree.",
    "sklearn.utils._bunch.",
)
SAFE_FUNCTIONS = (
    "scipy._lib.array_api_compat.numpy._aliases.asarray.",  # SciPy's splines store it.
    "sklearn.feature_selection.",
    "sklearn.metrics.",
)
# Importing these would run a program or a test suite.
EXECUTABLE_MODULES = re.compile(r"\.(__main__|conftest|tests?|f2py|distutils|_build_utils)\b")


class UntrustedError(ImbAutoError):
    """A name that cannot be resolved, or is not on the allowlist."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


def get_package(name: str) -> str:
    return name.partition(".")[0]


def get_class_path(definition: Any) -> str:
    return f"{definition.__module__}.{definition.__qualname__}"


class TypeAllowlist:
    """Resolves names for one save or load, and allows any name in `trusted_packages`."""

    def __init__(self, trusted_packages: Iterable[str] = ()) -> None:
        self._trusted_packages = frozenset(trusted_packages)
        self._definitions_by_name: dict[str, Any] = {}

    def resolve(self, name: str) -> Any:
        """Return the class or function for a stored type name or a third party's module path."""
        if name not in self._definitions_by_name:
            if name in STORED_TYPES:
                definition = getattr(importlib.import_module(STORED_TYPES[name]["module"]), name)
            elif not self._is_allowed(definition := self._import_definition(name)):
                raise UntrustedError(name)
            self._definitions_by_name[name] = definition
        return self._definitions_by_name[name]

    def _import_definition(self, path: str) -> Any:
        module_name, _, attribute = path.rpartition(".")
        if not self._can_import(module_name):
            # `getattr` would resolve a lazy import, and so import a module that is not allowed.
            return vars(sys.modules.get(module_name, object)).get(attribute)
        try:
            module = importlib.import_module(module_name)
            # `vars` bypasses a module's `__getattr__`, but holds proxies for its lazy imports.
            return getattr(module, attribute) if attribute in vars(module) else None
        except ImportError:
            return None

    def _can_import(self, module_name: str) -> bool:
        package = get_package(module_name)
        is_known = (
            package in {*LIBRARIES, *self._trusted_packages} or package in get_plugin_packages()
        )
        return is_known and not EXECUTABLE_MODULES.search(module_name)

    def _is_allowed(self, definition: Any) -> bool:
        if not (inspect.isclass(definition) or inspect.isfunction(definition)):
            return False
        path = f"{get_class_path(definition)}."
        package = get_package(path)
        if package in IMBAUTO_PACKAGES:  # They are allowed only under their stored type names.
            return False
        if inspect.isclass(definition):
            if issubclass(definition, BaseEstimator | enum.Enum | np.generic):
                return True
            if path.startswith(SAFE_CLASSES):
                return True
        elif path.startswith(SAFE_FUNCTIONS):
            return True
        return package in {
            *self._trusted_packages,
            *get_plugin_packages(),
            *self._registered_packages,
        }

    @cached_property
    def _registered_packages(self) -> set[str]:
        """The scripts and packages that define the factories of registered plugins."""
        specs = [entry.spec for entry in load_catalog().entries if entry.package == UNPACKAGED]
        modules = {getattr(getattr(spec, "factory", None), "__module__", "") for spec in specs}
        return set(map(get_package, modules)) - _get_core_packages()


@cache
def get_plugin_packages() -> dict[str, str]:
    """Map the packages of installed plugins, and the libraries that they add, to the plugin."""
    packages: dict[str, str] = {}
    for entry_point in metadata.entry_points(group="imbauto"):
        if (distribution := entry_point.dist) and distribution.name != BUILT_IN:
            dependencies = _find_packages([distribution.name, *(distribution.requires or ())])
            added_packages = {get_package(entry_point.module), *dependencies} - _get_core_packages()
            packages |= dict.fromkeys(added_packages, distribution.name)
    return packages


@cache
def _get_core_packages() -> set[str]:
    """Return imbauto's own dependencies, which stay untrusted even if a plugin requires them."""
    dependencies = _find_packages(metadata.requires(BUILT_IN) or ())
    return {*IMBAUTO_PACKAGES, *sys.stdlib_module_names, *dependencies}


def _find_packages(requirements: Iterable[str]) -> set[str]:
    required_packages = {_normalize_name(line) for line in requirements if "extra ==" not in line}
    return {package for package, names in _map_distributions().items() if required_packages & names}


@cache
def _map_distributions() -> dict[str, set[str]]:
    distributions = metadata.packages_distributions()
    return {package: set(map(_normalize_name, names)) for package, names in distributions.items()}


def _normalize_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()

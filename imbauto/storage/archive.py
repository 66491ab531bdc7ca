"""The model file: a ZIP archive, whose checksums detect corruption.

``imbauto.json`` has the format version and the required plugins. The codec writes ``model.json``,
``arrays.bin`` and ``compressed.bin``. ``objects.skops`` has the objects that it cannot encode.
"""

import io
import json
import sys
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from imbauto.errors import ImbAutoError, format_exception
from imbauto.model.fitted_model import FittedModel
from imbauto.model.history import History
from imbauto.notices import Notice
from imbauto.storage.array_buffers import ArrayReader, ArrayWriter
from imbauto.storage.codec import Decoder, Encoder
from imbauto.storage.skops_objects import dump_objects, load_objects
from imbauto.storage.stored_types import STORED_TYPES, read_table
from imbauto.storage.trust import (
    IMBAUTO_PACKAGES,
    LIBRARIES,
    TypeAllowlist,
    UntrustedError,
    get_package,
    get_plugin_packages,
)
from imbauto.storage.zip_members import read_members, write_members

# docs/development.md says when to increment it.
FORMAT_VERSION = 2
HEADER_FILE, DOCUMENT_FILE, SKOPS_FILE = "imbauto.json", "model.json", "objects.skops"
ARRAYS_FILE, COMPRESSED_FILE = "arrays.bin", "compressed.bin"
CORE_PACKAGES = frozenset({*STORED_TYPES, *LIBRARIES, *sys.stdlib_module_names})


@dataclass(frozen=True)
class PackedModel:
    """A model file's bytes, the plugin distributions that it requires, and warnings about it."""

    content: bytes
    plugins: tuple[str, ...]
    notices: tuple[Notice, ...]


def pack_model(model: object, *, include_history: bool = False) -> PackedModel:
    """Write an archive in memory. Raise `ImbAutoError` if it could not be loaded again."""
    if isinstance(model, FittedModel) and not include_history:
        model = model.without_history()
    allowlist = TypeAllowlist()
    # An event history can be large and is saved often, so its speed matters more than its size.
    arrays = ArrayWriter(compress=not (include_history or isinstance(model, History)))
    encoder = Encoder(allowlist, arrays)
    members: dict[str, bytes] = {}
    skops_types: list[str] = []
    try:
        members[DOCUMENT_FILE] = json.dumps(encoder.encode(model), separators=(",", ":")).encode()
        members[ARRAYS_FILE], members[COMPRESSED_FILE] = map(bytes, arrays.buffers)
        if encoder.skops_objects:
            members[SKOPS_FILE], skops_types = dump_objects(encoder.skops_objects, allowlist)
    except UntrustedError as error:
        hint = (
            "Add it to the stored types with scripts/update-stored-types."
            if get_package(error.name) in IMBAUTO_PACKAGES
            else "A plugin's fitted state may contain arrays, estimators, and its own top-level "
            "classes and functions, but no lambda or local class."
        )
        raise ImbAutoError(
            f"The model cannot be saved: it contains {error.name}, which could not be loaded "
            f"safely. {hint}"
        ) from None
    except Exception as error:  # A plugin's `__getstate__` can raise anything.
        raise ImbAutoError(
            f"The model cannot be saved: {format_exception(error)}. Expected each plugin's fitted "
            "state to be serializable."
        ) from error

    names = {*encoder.names, *skops_types}
    names = {name for name in names if get_package(name) not in CORE_PACKAGES}
    packages = set(map(get_package, names))
    plugins = {
        name: get_plugin_packages()[name] for name in packages if name in get_plugin_packages()
    }
    unpackaged_names = sorted(name for name in names if get_package(name) not in plugins)
    header = {
        "format_version": FORMAT_VERSION,
        "imbauto": metadata.version("imbauto"),
        "plugins": {key: [name, metadata.version(name)] for key, name in sorted(plugins.items())},
        "unpackaged": unpackaged_names,
        "skops_types": skops_types,
    }
    members = {HEADER_FILE: json.dumps(header, indent=2).encode(), **members}
    content = write_members(members, compressed_names=(DOCUMENT_FILE, COMPRESSED_FILE))
    distributions = tuple(sorted(set(plugins.values())))
    return PackedModel(content, distributions, _make_notices(unpackaged_names))


def unpack_model[T](path: Path, expected_type: type[T], trusted: Iterable[str] = ()) -> T:
    """Read an archive that contains an instance of `expected_type`."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ImbAutoError(
            f"Cannot read the model {path}: {error.strerror}. Expected a readable model file."
        ) from None
    if HEADER_FILE.encode() not in content[:100] and not zipfile.is_zipfile(io.BytesIO(content)):
        raise ImbAutoError(
            f"{path} is not an imbauto model, or is damaged. "
            f"Expected a zip archive with {HEADER_FILE}."
        )
    try:
        model = _read_archive(read_members(content), TypeAllowlist(trusted))
    except ImbAutoError as error:
        raise ImbAutoError(f"Cannot load {path}: {error}") from None
    except Exception as error:  # Corrupt data can raise anything, in a plugin's classes too.
        raise ImbAutoError(
            f"{path} is damaged, or is not an imbauto model ({format_exception(error)}). "
            "Copy it again from its source, or fit it again."
        ) from None
    if not isinstance(model, expected_type):
        raise ImbAutoError(
            f"{path} contains a {type(model).__name__}; expected a {expected_type.__name__}."
        )
    return model


def _read_archive(members: dict[str, bytes], allowlist: TypeAllowlist) -> Any:
    header = json.loads(members[HEADER_FILE])
    version = header["format_version"]
    if version > FORMAT_VERSION:
        raise ImbAutoError(
            f"format_version must be <= {FORMAT_VERSION}; got {version}, from a newer imbauto "
            f"({header.get('imbauto')}). Upgrade imbauto."
        )
    migration = read_table(f"format_{version:d}") if version < FORMAT_VERSION else {}
    try:
        objects = []
        if SKOPS_FILE in members:
            objects = load_objects(members[SKOPS_FILE], header["skops_types"], allowlist, migration)
        arrays = ArrayReader(members[ARRAYS_FILE], members.get(COMPRESSED_FILE, b""))
        decoder = Decoder(allowlist, arrays, objects, migration)
        # LightGBM parses each small model on every core, which is slower than on one.
        with threadpool_limits(1, "openmp"):
            return decoder.decode(json.loads(members[DOCUMENT_FILE]))
    except UntrustedError as error:
        raise ImbAutoError(_describe_unresolved_name(error.name, header)) from None


def _describe_unresolved_name(name: str, header: dict[str, Any]) -> str:
    package = get_package(name)
    if package in header["plugins"]:
        plugin, version = header["plugins"][package]
        if package in get_plugin_packages():
            return (
                f"it needs {name}, which the installed {plugin} lacks. Install version {version}."
            )
        return f"it needs the plugin {plugin}. Install that package; version {version} saved it."
    if name in header["unpackaged"]:
        action = "run its definition" if package == "__main__" else f"import {package}"
        return (
            f"it needs {name}, from a plugin that was registered and not installed. "
            f"Before loading, {action} and register the plugin again."
        )
    if package in (name, *IMBAUTO_PACKAGES) and header["imbauto"] != metadata.version("imbauto"):
        return f"it needs {name}, which this imbauto lacks. Version {header['imbauto']} saved it."
    return f"it names {name}, which is missing or is not safe to load. It was not run."


def _make_notices(type_names: list[str]) -> tuple[Notice, ...]:
    message = (
        f"The model contains {', '.join(type_names)}, which no installed plugin provides. To load "
        "it, a program must first define or import that code, and register its plugin."
    )
    return (Notice("unpackaged", message),) if type_names else ()

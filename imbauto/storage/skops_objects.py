"""``objects.skops``: the objects that the codec cannot encode, such as scikit-learn's trees.

Importing skops imports all of scikit-learn, so it is deferred until a model needs it.
"""

__lazy_modules__ = ["skops.io"]

import inspect
import json
import os
from typing import Any

import skops.io

from imbauto.storage.pickles import install_setstate
from imbauto.storage.stored_types import (
    TYPE_NAMES,
    TYPE_PATHS,
    Table,
    get_current_name,
    migrate_object,
)
from imbauto.storage.trust import TypeAllowlist, UntrustedError
from imbauto.storage.zip_members import read_members, write_members


def dump_objects(objects: list[Any], allowlist: TypeAllowlist) -> tuple[bytes, list[str]]:
    """Return the skops archive, and the type names that skops must trust to load it."""
    # zipfile dates members by this variable, and raises on dates before 1980.
    epoch = os.environ.pop("SOURCE_DATE_EPOCH", None)
    try:
        content = skops.io.dumps(objects)
    finally:
        if epoch is not None:
            os.environ["SOURCE_DATE_EPOCH"] = epoch
    paths = skops.io.get_untrusted_types(data=content)
    names = [_check_class(TYPE_NAMES.get(path, path), allowlist) for path in paths]
    stored_names = {path: TYPE_NAMES[path] for path in paths if path in TYPE_NAMES}
    return _rename_types(content, stored_names, {}), names


def load_objects(
    content: bytes, names: list[str], allowlist: TypeAllowlist, migration: Table
) -> Any:
    class_paths = {}
    for name in names:
        current_name = _check_class(get_current_name(migration, name), allowlist)
        if current_name in TYPE_PATHS:
            class_paths[name] = TYPE_PATHS[current_name]
        if name in migration:
            install_setstate(allowlist.resolve(current_name), migration[name])
    trusted_types = [class_paths.get(name, name) for name in names]
    return skops.io.loads(_rename_types(content, class_paths, migration), trusted=trusted_types)


def _check_class(name: str, allowlist: TypeAllowlist) -> str:
    """Reject a name that is not a class, since skops calls any function that it trusts."""
    if not inspect.isclass(allowlist.resolve(name)):
        raise UntrustedError(name)
    return name


def _rename_types(content: bytes, new_names: dict[str, str], migration: Table) -> bytes:
    """Rename imbauto's types in a skops archive's schema, and check their fields."""

    def rename_node(node: dict[str, Any]) -> dict[str, Any]:
        name = f"{node.get('__module__')}.{node.get('__class__')}".removeprefix(".")
        if name in new_names:
            node["__module__"], _, node["__class__"] = new_names[name].rpartition(".")
            if node["__loader__"] == "ObjectNode" and "content" in node:
                stored_name = name if name in migration else TYPE_NAMES.get(name, name)
                migrate_object(migration, stored_name, node["content"]["content"])
        return node

    # skops writes its members uncompressed, but would read them at any size.
    members = read_members(content, max_ratio=1)
    if new_names:
        schema = json.loads(members["schema.json"], object_hook=rename_node)
        members["schema.json"] = json.dumps(schema).encode()
    return write_members(members)

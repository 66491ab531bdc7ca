"""The imbauto classes that a model file can contain, and the migrations from earlier formats.

``tables/types.json`` maps each stored type name to its module and fields. ``tables/format_N.json``
maps each type name of format N to a stored type, with the fields renamed, removed and added since.
``scripts/update-stored-types`` maintains both.
"""

import json
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any

from imbauto.errors import ImbAutoError

# scikit-learn sets attributes with these prefixes on any estimator, as in `set_output`.
SKLEARN_PREFIXES = ("_skl", "_metadata_request", "n_features_in_", "feature_names_in_")

type Table = dict[str, dict[str, Any]]


@cache
def read_table(name: str) -> Table:
    return dict(json.loads((Path(__file__).parent / "tables" / f"{name}.json").read_bytes()))


STORED_TYPES = read_table("types")
TYPE_PATHS = {name: f"{entry['module']}.{name}" for name, entry in STORED_TYPES.items()}
TYPE_NAMES = {path: name for name, path in TYPE_PATHS.items()}


def get_current_name(migration: Table, name: str) -> str:
    return migration.get(name, {}).get("type") or name


def migrate_object(migration: Table, name: str, nodes: dict[str, Any]) -> dict[str, Any]:
    """Return the current fields of a stored object of type `name`, or raise if they are invalid."""
    nodes = migrate_fields(migration[name], nodes) if name in migration else nodes
    check_fields(get_current_name(migration, name), nodes)
    return nodes


def migrate_fields(
    entry: dict[str, Any], fields: dict[str, Any], decode: Callable[[Any], Any] = lambda node: node
) -> dict[str, Any]:
    """Apply a migration's `entry` to `fields`. Fields that are already current are unchanged."""
    renamed_fields, removed_fields = entry["renamed"], entry["removed"]
    fields = {
        renamed_fields.get(key, key): value
        for key, value in fields.items()
        if key not in removed_fields
    }
    required_fields = _get_required_fields(entry["type"], fields)
    added_fields = {
        key: decode(node) for key, node in entry["added"].items() if key in required_fields
    }
    return (
        dict.fromkeys(key for key in required_fields if key in fields or key in added_fields)
        | added_fields
        | fields
    )


def check_fields(type_name: str, fields: Collection[str]) -> None:
    """Raise if `fields` has an unknown name or lacks a required one. Only own types are checked."""
    if type_name not in STORED_TYPES:
        return
    required_fields = _get_required_fields(type_name, fields)
    extra_fields = set(fields).difference(required_fields, STORED_TYPES[type_name]["optional"])
    unknown_fields = sorted(key for key in extra_fields if not key.startswith(SKLEARN_PREFIXES))
    missing_fields = [key for key in required_fields if key not in fields]
    if unknown_fields or missing_fields:
        raise ImbAutoError(
            f"{type_name} has unknown fields {unknown_fields} and lacks fields {missing_fields}; "
            f"expected {required_fields}. If the class has changed, run "
            "scripts/update-stored-types."
        )


def _get_required_fields(type_name: str, fields: Collection[str]) -> list[str]:
    """Return the required fields. An estimator has all fitted attributes or none."""
    entry = STORED_TYPES[type_name]
    is_fitted = any(key in fields for key in entry["fitted"])
    return [*entry["fields"], *(entry["fitted"] if is_fitted else ())]

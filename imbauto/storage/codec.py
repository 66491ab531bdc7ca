"""Encode objects as JSON and array bytes, and decode them.

Numbers, strings and lists are JSON values. Anything else is ``{kind: content}``. Dataclasses and
estimators are encoded attribute by attribute, which is many times faster than skops on a blend's
thousands of small objects. Objects with other state, such as scikit-learn's trees, go to skops.
"""

import copyreg
import dataclasses
import datetime
import enum
import inspect
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from imbauto.storage.array_buffers import ArrayReader, ArrayWriter
from imbauto.storage.stored_types import (
    TYPE_NAMES,
    Table,
    check_fields,
    get_current_name,
    migrate_object,
)
from imbauto.storage.trust import TypeAllowlist, UntrustedError, get_class_path, get_package

SCALARS = frozenset({type(None), bool, int, float, str})
COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
# The types that labels may have, and each one's constructor arguments.
VALUE_ARGUMENTS: dict[type, Callable[[Any], Sequence[Any]]] = {
    bytes: lambda value: [list(value)],
    complex: lambda value: [value.real, value.imag],
    Decimal: lambda value: [str(value)],
    Fraction: lambda value: [str(value)],
    UUID: lambda value: [str(value)],
    datetime.date: lambda value: value.timetuple()[:3],
    datetime.time: lambda value: [value.hour, value.minute, value.second, value.microsecond],
    datetime.datetime: lambda value: [*value.timetuple()[:6], value.microsecond, value.tzinfo],
    datetime.timedelta: lambda value: [value.days, value.seconds, value.microseconds],
    datetime.timezone: lambda value: [value.utcoffset(None)],
    pd.Timestamp: lambda value: [value.isoformat()],
    pd.Timedelta: lambda value: [value.to_timedelta64()],
    pd.Period: lambda value: [str(value), value.freqstr],
    pd.Interval: lambda value: [value.left, value.right, value.closed],
}
VALUE_TYPES = {f"{get_package(kind.__module__)}.{kind.__name__}": kind for kind in VALUE_ARGUMENTS}
VALUE_NAMES = {kind: name for name, kind in VALUE_TYPES.items()}


class Encoder:
    """Encodes objects, and collects what the JSON document refers to.

    Attributes
    ----------
    skops_objects : list
        The objects for skops.
    names : set of str
        The classes and functions that loading must resolve.
    """

    def __init__(self, allowlist: TypeAllowlist, arrays: ArrayWriter) -> None:
        self.skops_objects: list[Any] = []
        self.names: set[str] = set()
        self._allowlist = allowlist
        self._arrays = arrays

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is list:
            return self._encode_items(value)
        if kind in (tuple, set, frozenset):
            return {kind.__name__: self._encode_items(value)}
        if kind is dict:
            if set(map(type, value)) <= {str}:
                return {"fields": self._encode_fields(value)}
            return {"pairs": [self._encode_items(pair) for pair in value.items()]}
        if kind is np.ndarray or isinstance(value, np.generic):
            return self._encode_array(value)
        if kind in VALUE_ARGUMENTS:
            return {"value": [VALUE_NAMES[kind], self._encode_items(VALUE_ARGUMENTS[kind](value))]}
        return self._encode_object(value)

    def _encode_items(self, values: Iterable[Any]) -> list[Any]:
        are_scalars = SCALARS.issuperset(map(type, values))
        return list(values if are_scalars else map(self.encode, values))

    def _encode_fields(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def _encode_array(self, value: Any) -> Any:
        if value.dtype == object:
            return {"objects": [value.shape, self._encode_items(value.ravel().tolist())]}
        if _is_packed_table(value):
            return {"table": self._encode_fields({name: value[name] for name in value.dtype.names})}
        if value.dtype.kind not in "biufcmMSU" or not value.dtype.itemsize:
            return self._defer_to_skops(value)
        kind = "scalar" if isinstance(value, np.generic) else "array"
        return {kind: self._arrays.write_array(np.asarray(value))}

    def _encode_object(self, value: Any) -> Any:
        kind = type(value)
        if inspect.isclass(value) or inspect.isfunction(value):
            return {"named": self._encode_name(value)}
        if isinstance(value, np.dtype) and value.names is None:
            return {"dtype": value.str}
        if isinstance(value, enum.Enum):
            return {"member": [self._encode_name(kind), value.name]}
        if get_class_path(kind) == "lightgbm.basic.Booster":
            return {"lightgbm": value.model_to_string()}
        if dataclasses.is_dataclass(kind) and get_class_path(kind) in TYPE_NAMES:
            names = [field.name for field in dataclasses.fields(kind) if field.init]
            fields = {name: getattr(value, name) for name in names}
            return {"record": self._encode_instance(kind, fields)}
        match None if isinstance(value, np.ufunc) else value.__reduce_ex__(2):
            case (copyreg.__newobj__, (_,), dict() | None as state, None, None):  # type: ignore[attr-defined]
                return {"object": self._encode_instance(kind, state or {})}
        return self._defer_to_skops(value)

    def _encode_instance(self, cls: type, fields: dict[str, Any]) -> list[Any]:
        check_fields(name := self._encode_name(cls), fields)
        return [name, self._encode_fields(fields)]

    def _defer_to_skops(self, value: Any) -> Any:
        self.skops_objects.append(value)
        return {"skops": len(self.skops_objects) - 1}

    def _encode_name(self, definition: Any) -> str:
        path = get_class_path(definition)
        name = TYPE_NAMES.get(path, path)
        self._allowlist.resolve(name)
        self.names.add(name)
        return name


class Decoder:
    """Decodes objects through `migration`, and calls no function that the document names."""

    def __init__(
        self,
        allowlist: TypeAllowlist,
        arrays: ArrayReader,
        skops_objects: Sequence[Any],
        migration: Table,
    ) -> None:
        self._migration = migration
        self._allowlist = allowlist
        self._arrays = arrays
        self._skops_objects = skops_objects

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return node if SCALARS.issuperset(map(type, node)) else list(map(self.decode, node))
        if not isinstance(node, dict):
            return node
        [(kind, content)] = node.items()
        match kind:
            case "tuple" | "set" | "frozenset":
                return COLLECTIONS[kind](self.decode(content))
            case "fields":
                return self._decode_fields(content)
            case "pairs":
                return dict(self.decode(content))
            case "array":
                return self._arrays.read_array(*content)
            case "scalar":
                return self._arrays.read_array(*content)[()]
            case "objects":
                return np.fromiter(self.decode(content[1]), object).reshape(content[0])
            case "table":
                return self._decode_table(content)
            case "record":
                return self._decode_record(*content)
            case "object":
                return self._decode_object(*content)
            case "value":
                return VALUE_TYPES[content[0]](*self.decode(content[1]))
            case "named":
                return self._resolve_name(content)
            case "dtype":
                return np.dtype(content)
            case "member":
                return self._resolve_name(content[0]).__members__[content[1]]
            case "lightgbm":
                import lightgbm

                return lightgbm.Booster(model_str=content)
            case "skops":
                return self._skops_objects[content]
        raise KeyError(kind)

    def _decode_fields(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(node) for name, node in nodes.items()}

    def _decode_table(self, nodes: dict[str, Any]) -> Any:
        columns = self._decode_fields(nodes)
        dtype = np.dtype([(name, column.dtype) for name, column in columns.items()])
        [row_count] = set(map(len, columns.values()))
        table = np.empty(row_count, dtype)
        for name, column in columns.items():
            table[name] = column
        return table

    def _resolve_name(self, name: str) -> Any:
        return self._allowlist.resolve(get_current_name(self._migration, name))

    def _decode_record(self, name: str, nodes: dict[str, Any]) -> Any:
        cls = self._resolve_name(name)
        # Only imbauto's dataclasses have constructors that are known to be safe to call.
        if get_class_path(cls) not in TYPE_NAMES or not hasattr(cls, "__dataclass_fields__"):
            raise UntrustedError(name)
        return cls(**self._decode_fields(migrate_object(self._migration, name, nodes)))

    def _decode_object(self, name: str, nodes: dict[str, Any]) -> Any:
        cls = self._resolve_name(name)
        instance = cls.__new__(cls)
        state = self._decode_fields(migrate_object(self._migration, name, nodes))
        getattr(instance, "__setstate__", vars(instance).update)(state)
        return instance


def _is_packed_table(value: Any) -> bool:
    """Return whether `value` is a structured array that its numeric fields describe in full."""
    if value.ndim != 1 or not value.dtype.names:
        return False
    fields = [(name, value.dtype[name]) for name in value.dtype.names]
    return all(dtype.kind in "biuf" for _, dtype in fields) and value.dtype == np.dtype(fields)

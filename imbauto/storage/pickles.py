"""Apply format 1's migration to pickles, which also name classes by their module paths."""

import importlib
import sys
from functools import cache
from types import ModuleType, SimpleNamespace
from typing import Any

from imbauto.storage.array_buffers import ArrayReader
from imbauto.storage.codec import Decoder
from imbauto.storage.stored_types import migrate_fields, read_table
from imbauto.storage.trust import TypeAllowlist, get_class_path


def migrate_pickles[T: type](cls: T) -> T:
    """Decorate a class that users pickle, so that `pickle.load` migrates it and its contents.

    The class must keep its module and name: importing it is what installs the audit hook.
    """
    _install_audit_hook()
    install_setstate(cls, read_table("format_1")[get_class_path(cls)])
    return cls


def install_setstate(cls: Any, entry: dict[str, Any]) -> None:
    """Make `cls` apply the migration `entry` to the state that pickle or skops restores."""
    decode = Decoder(TypeAllowlist(), ArrayReader(), (), {}).decode

    def set_state(self: Any, state: dict[str, Any]) -> None:
        vars(self).update(migrate_fields(entry, state, decode) if type(self) is cls else state)

    cls.__setstate__ = set_state


@cache
def _install_audit_hook() -> None:
    # `pickle.load` has no other extension point. The event precedes each class lookup.
    def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "pickle.find_class" and ".".join(arguments) in read_table("format_1"):
            _bind_format_1_name(*arguments)

    sys.addaudithook(handle_event)


@cache
def _bind_format_1_name(module_name: str, class_name: str) -> None:
    entry = read_table("format_1")[f"{module_name}.{class_name}"]
    # An entry without a type occurs only in removed fields, so any class can receive its state.
    cls = TypeAllowlist().resolve(entry["type"]) if entry["type"] else SimpleNamespace
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError:
        module = sys.modules[module_name] = ModuleType(module_name)
    vars(module).setdefault(class_name, cls)
    if entry["type"]:
        install_setstate(cls, entry)

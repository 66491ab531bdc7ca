"""The `Notice` record, and its conversion to a warning."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from imbauto.errors import ImbAutoWarning

# Notices of these kinds need no action, so reports show them as text and they are not warnings.
INFORMATION_KINDS = ("early_stopping",)


@dataclass(frozen=True)
class Notice:
    """A message about something that imbauto inferred, changed or dropped.

    Attributes
    ----------
    kind : str
        A stable identifier for programs to match, such as ``"identifier"``.
    message : str
        Human-readable text that names the affected columns.
    """

    kind: str
    message: str

    def __str__(self) -> str:
        return self.message


def emit_warnings(notices: Iterable[Notice]) -> None:
    """Emit each notice as an `ImbAutoWarning`, except those of `INFORMATION_KINDS`."""
    for notice in notices:
        if notice.kind not in INFORMATION_KINDS:
            warnings.warn(ImbAutoWarning(notice), stacklevel=3)

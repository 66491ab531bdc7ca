"""A base class for dataclasses that cache derived arrays."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True, eq=False)
class CachingRecord:
    """Pickles its fields alone, without the values of its cached properties."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

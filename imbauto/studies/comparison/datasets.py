"""Validate, name and read the `datasets` argument of `compare`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from imbauto.data.io.openml_source import OPENML_PREFIX
from imbauto.data.io.reader import read_table, split_target
from imbauto.errors import ImbAutoError

EXPECTED_FORMS = "datasets must be one (X, y) or file, a list of them, or a dict of them by name"


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading features and labels from files."""

    target: str | None = None
    drop: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None

    def read(self, source: Any) -> tuple[Any, Any]:
        if _is_pair(source):
            if self.drop:
                raise ImbAutoError(f"drop requires a file; got drop={self.drop!r} with (X, y).")
            return source[0], source[1]
        table = read_table(source, encoding=self.encoding, sheet=self.sheet)
        return split_target(table, self.target, self.drop)


def name_datasets(datasets: Any) -> dict[str, Any]:
    """Return each source by name. Files are checked for existence, but not read."""
    if isinstance(datasets, Mapping):
        sources_by_name = {str(name): source for name, source in datasets.items()}
    elif _is_file(datasets) or _is_pair(datasets):
        sources_by_name = _assign_names([datasets])
    elif isinstance(datasets, Iterable) and not hasattr(datasets, "shape"):
        sources_by_name = _assign_names(list(datasets))
    else:
        raise ImbAutoError(f"{EXPECTED_FORMS}; got {type(datasets).__name__} with no labels.")
    if not sources_by_name:
        raise ImbAutoError(f"{EXPECTED_FORMS}; got no dataset.")
    for name, source in sources_by_name.items():
        if not (_is_file(source) or _is_pair(source)):
            raise ImbAutoError(f"{EXPECTED_FORMS}; got {type(source).__name__} for {name!r}.")
        if _is_file(source) and not _is_available(os.fspath(source)):
            raise ImbAutoError(f"datasets must name existing files; got {source}.")
    return sources_by_name


def _assign_names(sources: list[Any]) -> dict[str, Any]:
    files = [Path(source) for source in sources if _is_file(source)]
    if len({path.resolve() for path in files}) < len(files):
        raise ImbAutoError(f"datasets must name each file once; got {list(map(str, files))}.")
    has_unique_stems = len({path.stem for path in files}) == len(files)
    return {
        (Path(source).stem if has_unique_stems else str(source))
        if _is_file(source)
        else f"dataset {number}": source
        for number, source in enumerate(sources, start=1)
    }


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_available(source: str) -> bool:
    return source == "-" or source.startswith(OPENML_PREFIX) or Path(source).exists()


def _is_pair(source: Any) -> bool:
    """Distinguish (X, y) from a list of two datasets, by whether the first item is a table."""
    if not (isinstance(source, tuple | list) and len(source) == 2):
        return False
    X = source[0]
    if isinstance(X, tuple | list):
        return bool(X) and isinstance(X[0], tuple | list) and all(map(_is_scalar, X[0]))
    return hasattr(X, "shape")


def _is_scalar(value: Any) -> bool:
    return value is None or bool(np.isscalar(value))

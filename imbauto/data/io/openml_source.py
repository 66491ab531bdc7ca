"""Datasets and benchmark suites from OpenML, through the openml package."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from xml.parsers.expat import ExpatError

import pyarrow as pa

from imbauto.data.io.source import Source
from imbauto.errors import ImbAutoError, format_exception
from imbauto.workers.threads import run_in_thread

OPENML_PREFIX = "openml:"
REQUEST_TIMEOUT_SECONDS = 30.0
DOWNLOAD_TIMEOUT_SECONDS = 900.0


@dataclass(frozen=True)
class CachedDataset:
    """A dataset's file in the openml package's cache, with OpenML's description of its columns.

    imbauto parses the file, because the package fails on sparse data or returns its labels as
    codes, and marks nominal columns as ordered.
    """

    path: Path
    targets: list[str]
    ignored_names: set[str]

    def annotate_source(self, source: Source) -> Source:
        """Return `source` with the dataset's targets and without its ignored columns."""
        indices = [i for i, name in enumerate(source.names) if name not in self.ignored_names]

        def read_columns(column_indices: Sequence[int]) -> Iterator[pa.Table]:
            tables = source.read_columns([indices[i] for i in column_indices])
            return map(_remove_category_order, tables)

        names = [source.names[index] for index in indices]
        return replace(source, names=names, read_columns=read_columns, targets=self.targets)


def fetch_dataset(source: str) -> CachedDataset:
    """Download ``openml:<id>``, unless it is cached."""
    dataset_id = source.removeprefix(OPENML_PREFIX).strip()
    if not (dataset_id.isascii() and dataset_id.isdigit()):
        raise ImbAutoError(f"The dataset id must be an integer, as in openml:310; got {source!r}.")
    import openml

    get_dataset = partial(openml.datasets.get_dataset, int(dataset_id))
    _run_request(source, REQUEST_TIMEOUT_SECONDS, get_dataset)
    download = partial(get_dataset, download_data=True)
    dataset = _run_request(source, DOWNLOAD_TIMEOUT_SECONDS, download)
    path = Path(str(dataset.parquet_file or dataset.data_file))
    # The package verifies a download, but not a cached file. Parquet files have no checksum.
    if not dataset.parquet_file and dataset.md5_checksum not in (None, _compute_md5(path)):
        raise ImbAutoError(
            f"The cached copy of {source} is damaged; expected the MD5 checksum "
            f"{dataset.md5_checksum}. Delete {path.parent} to download it again."
        )
    targets = dataset.default_target_attribute
    ignored_names = {dataset.row_id_attribute or "", *(dataset.ignore_attribute or ())}
    return CachedDataset(path, targets.split(",") if targets else [], ignored_names)


def fetch_suite_ids(suite: int | str) -> list[int]:
    """Return the dataset ids of an OpenML suite, given its id or alias."""
    import openml

    get_suite = partial(openml.study.get_suite, suite)
    study = _run_request(f"OpenML suite {suite}", REQUEST_TIMEOUT_SECONDS, get_suite)
    return list(dict.fromkeys(study.data or ()))


def _compute_md5(path: Path) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    with path.open("rb") as file:
        for line in file:
            # The package writes the file in text mode, which translates line ends on Windows.
            digest.update(line.replace(os.linesep.encode(), b"\n"))
    return digest.hexdigest()


def _remove_category_order(table: pa.Table) -> pa.Table:
    fields = [
        field.with_type(pa.dictionary(field.type.index_type, field.type.value_type))
        if pa.types.is_dictionary(field.type)
        else field
        for field in table.schema
    ]
    return table.cast(pa.schema(fields))


def _run_request[T](resource: str, timeout_seconds: float, request: Callable[[], T]) -> T:
    """Run `request` on a daemon thread, because the package sets no timeout."""
    from openml.exceptions import PyOpenMLError

    try:
        return run_in_thread(request).result(timeout_seconds)
    except TimeoutError:
        raise ImbAutoError(
            f"Fetching {resource} timed out; expected a response from OpenML within "
            f"{timeout_seconds:g} s. Check the network connection."
        ) from None
    except (PyOpenMLError, OSError, ExpatError, KeyError, TypeError, ValueError) as error:
        raise ImbAutoError(
            f"Cannot fetch {resource}: {format_exception(error)}. Expected an existing id and a "
            "reachable OpenML server."
        ) from error

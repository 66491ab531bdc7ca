"""List the datasets for a knowledge base, from a directory, OpenML or the probe tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from imbauto.data.io.openml_source import fetch_suite_ids
from imbauto.data.io.reader import read_table
from imbauto.errors import ImbAutoError
from imbauto.recommender.knowledge_base import PROBE_FAMILY
from imbauto.studies.registry.probes import generate_probe_tables

MANIFEST = "manifest.csv"
TABLE_SUFFIXES = {".arff", ".csv", ".dat", ".jsonl", ".parquet", ".tsv", ".xls", ".xlsx"}


@dataclass(frozen=True, eq=False)
class Dataset:
    """The source and metadata of a labelled table.

    Attributes
    ----------
    family : str
        Variants of one table share a family, which then counts once.
    target : str, optional
        By default, the column that the file declares, or else the one named ``target``.
    positive : str, optional
        By default, the rarest class.
    cut_rows : int, optional
        The sample size of a cut: a larger sample of a table than the build's `max_rows`.
    """

    name: str
    source: str | pd.DataFrame
    family: str
    target: str | None = None
    positive: str | None = None
    credit: str = ""
    cut_rows: int | None = None

    def make_cut(self, row_count: int) -> "Dataset":
        return replace(self, name=f"{self.name}@{row_count}", cut_rows=row_count)


def collect_datasets(
    directory: Path | None,
    target: str | None = None,
    ids: Iterable[int] = (),
    suites: Iterable[str] = (),
    selected_names: Sequence[str] = (),
    has_probes: bool = False,
    manifest_path: Path | None = None,
) -> list[Dataset]:
    """List the datasets of `directory` and OpenML, or only `selected_names`, in that order."""
    datasets = _list_directory(directory, target, manifest_path) if directory else []
    datasets += _list_openml(ids, suites)
    datasets += list_probes() if has_probes else []
    if not datasets:
        raise ImbAutoError(
            "A build needs a directory, --probes, or OpenML ids or suites; got none."
        )
    datasets_by_name = {dataset.name: dataset for dataset in datasets}
    if unknown_names := [name for name in selected_names if name not in datasets_by_name]:
        raise ImbAutoError(f"--dataset must name a listed dataset; got {unknown_names[0]!r}.")
    return [datasets_by_name[name] for name in selected_names or datasets_by_name]


def list_probes() -> list[Dataset]:
    """List the probe tables. They are one family, so they weigh as much as one real table."""
    attribution = (
        "Generated, or from the UCI repository and Efron et al. (2004) through scikit-learn"
    )
    return [
        Dataset(f"{PROBE_FAMILY}-{name}", table, PROBE_FAMILY, credit=attribution)
        for name, table in generate_probe_tables()
    ]


def _list_directory(
    directory: Path, target: str | None, manifest_path: Path | None
) -> list[Dataset]:
    """List the tables in `directory`, recursively.

    With a manifest, by default its ``manifest.csv``, only the tables in the `name` column are
    taken, and any of the columns `family`, `target`, `minority_label` and `credit` describe them.
    """
    if not directory.is_dir():
        raise ImbAutoError(f"{directory} is not a directory; expected a directory of tables.")
    files: dict[str, Path] = {}
    for path in sorted(directory.rglob("*")):
        name = _get_table_name(path.relative_to(directory))
        if name and path.is_file() and files.setdefault(name, path) != path:
            raise ImbAutoError(
                f"Both {files[name]} and {path} would be the dataset {name!r}; expected one file "
                "per dataset name."
            )
    has_manifest = manifest_path is not None or (directory / MANIFEST).exists()
    manifest_path = manifest_path or directory / MANIFEST
    manifest_rows = _read_manifest(manifest_path) if has_manifest else []
    rows = manifest_rows or [{"name": name} for name in files]
    if not rows:
        raise ImbAutoError(f"{directory} contains no tables; expected at least 1 table file.")
    if missing_names := [row["name"] for row in rows if row["name"] not in files]:
        raise ImbAutoError(
            f"{manifest_path} must name tables in {directory}; got {missing_names[0]!r}, which is "
            "not there."
        )
    return [
        Dataset(
            row["name"],
            str(files[row["name"]]),
            row.get("family") or row["name"],
            row.get("target") or target,
            row.get("minority_label") or None,
            row.get("credit", ""),
        )
        for row in rows
    ]


def _list_openml(ids: Iterable[int], suites: Iterable[str] = ()) -> list[Dataset]:
    suite_ids = [dataset_id for suite in suites for dataset_id in fetch_suite_ids(suite)]
    return [
        Dataset(f"openml-{i}", f"openml:{i}", f"openml-{i}", credit=f"OpenML dataset {i}")
        for i in dict.fromkeys([*ids, *suite_ids])
    ]


def _get_table_name(path: Path) -> str | None:
    """Return the file name without its format and compression suffixes, or None for a non-table."""
    if path.name == MANIFEST or any(part.startswith((".", "~$")) for part in path.parts):
        return None
    path_variants = path, Path(path.stem)
    return next(
        (file.stem for file in path_variants if file.suffix.lower() in TABLE_SUFFIXES), None
    )


def _read_manifest(path: Path) -> list[dict[str, str]]:
    table = read_table(path).astype("string").fillna("")
    if "name" not in table:
        raise ImbAutoError(f"{path} must have a column 'name'; got {list(table.columns)}.")
    rows: list[dict[str, str]] = table.to_dict("records")
    return rows

"""The knowledge base: datasets' meta-features and each candidate's scores on them."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from imbauto.errors import ImbAutoError
from imbauto.files import has_content, write_atomically
from imbauto.recommender.plugin_scores import PluginScores, read_installed_scores

FORMAT_VERSION = 1
SHIPPED = "shipped"
# The family of the small tables on which `imbauto plugins score` runs.
PROBE_FAMILY = "imbauto-probe"
# A key in `DataFrame.attrs`. It identifies the tables of a save that ended before the manifest.
TABLE_MARKER = "imbauto.knowledge_base"


@dataclass(frozen=True, eq=False)
class KnowledgeBase:
    """Two tables and a manifest. It holds no row of any dataset.

    Attributes
    ----------
    datasets : DataFrame
        Indexed by name. `family` joins variants of one table; `train_rows`, `features`,
        `encoded_features` and `classes` size the fits that were timed, and `cut_rows` is set for a
        cut. Each column with a dot in its name is a meta-feature.
    trials : DataFrame
        One row per `dataset` and `candidate`, with `status`, `reason`, `fold_seconds` and the
        metrics. A metric with the prefix ``own_`` is of the uncalibrated pipeline; the others are
        measured after calibration and threshold tuning.
    manifest : dict
        The build configuration.
    """

    datasets: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["family"]))
    trials: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["dataset", "candidate", "status"])
    )
    manifest: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    @cache
    def shipped() -> "KnowledgeBase":
        """Return the knowledge base that comes with imbauto."""
        return KnowledgeBase.load(str(files("imbauto_registry")))

    @classmethod
    def load(cls, directory: str | PathLike[str]) -> Self:
        directory = Path(directory)
        try:
            manifest = json.loads((directory / "manifest.json").read_text(encoding="utf-8"))
            if (format_version := manifest["format_version"]) > FORMAT_VERSION:
                raise ImbAutoError(
                    f"format_version must be at most {FORMAT_VERSION}; got {format_version}. "
                    "Upgrade imbauto"
                )
            datasets = pd.read_parquet(directory / "datasets.parquet")
            trials = pd.read_parquet(directory / "trials.parquet")
            if "family" not in datasets or not {"dataset", "candidate", "status"} <= set(trials):
                raise ImbAutoError(
                    "expected the column family in datasets.parquet, and dataset, candidate and "
                    f"status in trials.parquet; got the trial columns {list(trials)}"
                )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ImbAutoError(f"Cannot read the knowledge base in {directory}: {error}.") from None
        return cls(datasets, trials, manifest)

    @classmethod
    def load_or_create(cls, directory: Path) -> Self:
        """Load the base in `directory`, or start one if saving would replace no unrelated file."""
        if directory.exists() and not directory.is_dir():
            raise ImbAutoError(f"A knowledge base needs a directory, but {directory} is a file.")
        if has_content(directory / "manifest.json"):
            return cls.load(directory)
        for path in directory / "datasets.parquet", directory / "trials.parquet":
            if has_content(path) and not _is_saved_table(path):
                raise ImbAutoError(
                    f"Cannot replace {path}: it is not part of a knowledge base. "
                    "Choose another directory."
                )
        return cls()

    def save(self, directory: str | PathLike[str]) -> None:
        """Write the files, datasets first, so an interrupted save leaves no orphan trial."""
        directory = Path(directory)
        directory.mkdir(parents=True, exist_ok=True)
        trials = self.trials.sort_values(["dataset", "candidate"]).reset_index(drop=True)
        for name, table in (("datasets", self.datasets.sort_index()), ("trials", trials)):
            float32_dtypes = dict.fromkeys(table.select_dtypes("float64").columns, "float32")
            with write_atomically(directory / f"{name}.parquet") as temporary_path:
                stored_table = table.astype(float32_dtypes)
                stored_table.attrs = {TABLE_MARKER: name}
                stored_table.to_parquet(temporary_path, compression="zstd")
        manifest = {**self.manifest, "format_version": FORMAT_VERSION}
        text = json.dumps(manifest, indent=1, sort_keys=True) + "\n"
        with write_atomically(directory / "manifest.json") as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")

    @property
    def meta_features(self) -> pd.DataFrame:
        return self.datasets.filter(like=".")

    @property
    def is_cut(self) -> pd.Series:
        """Mark the datasets that are samples beyond the build's `max_rows`."""
        return self.datasets.reindex(columns=["cut_rows"])["cut_rows"].notna()

    def counts(self) -> dict[str, int]:
        """Count the datasets, families and candidates, and the trials by status."""
        return {
            "datasets": len(self.datasets),
            "families": self.datasets["family"].nunique(),
            "candidates": self.trials["candidate"].nunique(),
            **{
                f"trials {status}": int(count)
                for status, count in self.trials["status"].value_counts().items()
            },
        }

    def merged(self, other: "KnowledgeBase") -> Self:
        """Merge two bases. For a dataset or trial in both, `other` takes precedence."""
        datasets = _concatenate(self.datasets, other.datasets)
        trials = _concatenate(self.trials, other.trials)
        return type(self)(
            datasets[~datasets.index.duplicated(keep="last")],
            trials.drop_duplicates(["dataset", "candidate"], keep="last", ignore_index=True),
            {**self.manifest, **other.manifest},
        )

    def without(self, families: Collection[str]) -> Self:
        """Exclude entire families, so that evaluating the recommender does not leak."""
        datasets = self.datasets[~self.datasets["family"].isin(families)]
        trials = self.trials[self.trials["dataset"].isin(datasets.index)]
        return type(self)(datasets, trials, self.manifest)


type KnowledgeBaseSource = KnowledgeBase | str | PathLike[str]


def open_knowledge_base(
    sources: KnowledgeBaseSource | Sequence[KnowledgeBaseSource] | None,
) -> KnowledgeBase:
    """Open a base or directory, or merge several. None and ``"shipped"`` mean the default.

    The scores that installed plugins ship are added, if the result has the probe tables.
    """
    base, (plugin_scores, _) = _open_sources(sources), read_installed_scores()
    return _add_plugin_scores(base, plugin_scores) if plugin_scores else base


def _open_sources(
    sources: KnowledgeBaseSource | Sequence[KnowledgeBaseSource] | None,
) -> KnowledgeBase:
    if sources is None or sources == SHIPPED:
        return KnowledgeBase.shipped()
    if isinstance(sources, KnowledgeBase):
        return sources
    if isinstance(sources, str | PathLike):
        return KnowledgeBase.load(sources)
    if len(sources) <= 1:
        return _open_sources(sources[0] if sources else None)
    return _open_sources(sources[:-1]).merged(_open_sources(sources[-1]))


# Fitted recommenders are cached by a base's identity, so equal arguments must give one object.
@lru_cache(maxsize=4)
def _add_plugin_scores(base: KnowledgeBase, scores: tuple[PluginScores, ...]) -> KnowledgeBase:
    trials = pd.concat([item.trials for item in scores])
    probe_names = base.datasets.index[base.datasets["family"] == PROBE_FAMILY]
    return base.merged(KnowledgeBase(trials=trials[trials["dataset"].isin(probe_names)]))


def _is_saved_table(path: Path) -> bool:
    try:
        return TABLE_MARKER in pd.read_parquet(path, columns=[]).attrs
    except (OSError, ValueError):
        return False


def _concatenate(first_table: pd.DataFrame, second_table: pd.DataFrame) -> pd.DataFrame:
    # An empty table's untyped columns would turn the other's into objects.
    return pd.concat(
        [table for table in (first_table, second_table) if len(table)] or [first_table]
    )

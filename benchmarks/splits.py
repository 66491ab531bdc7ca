"""The benchmark sets of the corpus, split once into training and test rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, log_loss, recall_score, roc_auc_score
from sklearn.model_selection import train_test_split

MIN_LARGE_ROWS = 100_000
TEXT_MANIFEST_PATH = Path(__file__).resolve().parents[1] / "registry/datasets/text.csv"
EVENT_LOG_OPTIONS = {
    "cards": {"entity_columns": ["customer", "terminal"], "label_delay": "7d"},
    "football-routs": {"entity_columns": ["home_team", "away_team"], "label_delay": "1d"},
    "tennis-retirements": {"entity_columns": ["player", "opponent"], "label_delay": "21d"},
}


@dataclass(frozen=True)
class Split:
    """A training and test split. In a binary dataset, the minority class is 1.

    An event log also has imbauto's `options` for it, and the `later_events` after the training
    rows, which include the test rows.
    """

    name: str
    family: str
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    options: dict[str, object] = field(default_factory=dict)
    later_events: pd.DataFrame | None = None

    @property
    def is_binary(self) -> bool:
        return bool(self.y.max() == 1)

    def score(self, probabilities: np.ndarray, y_pred: np.ndarray) -> dict[str, float]:
        """Score test predictions with scikit-learn alone, the same for every tool."""
        classes = np.arange(probabilities.shape[1])
        scored_classes = [1] if len(classes) == 2 else np.unique(self.y_test)
        class_scores = [(self.y_test == label, probabilities[:, label]) for label in scored_classes]
        recalls = recall_score(self.y_test, y_pred, labels=np.unique(self.y_test), average=None)
        return {
            "average_precision": np.mean([average_precision_score(*pair) for pair in class_scores]),
            "roc_auc": np.mean([roc_auc_score(*pair) for pair in class_scores]),
            "gmean": recalls.prod() ** (1 / len(recalls)),
            "log_loss": log_loss(self.y_test, probabilities, labels=classes),
        }


def generate_splits(corpus: Path, part: str, *, binary_only: bool = False) -> Iterator[Split]:
    """Yield the sets of `part`: ``tune``, ``final``, ``large``, ``text`` or ``events``."""
    if part == "events":
        yield from (make_event_split(corpus, name) for name in EVENT_LOG_OPTIONS)
        return
    for name, family, table in read_tables(corpus, part):
        labels = table.pop("target").astype(str)
        counts = labels.value_counts().sort_index()
        if binary_only and len(counts) > 2:
            continue
        y = labels == counts.idxmin() if len(counts) == 2 else pd.factorize(labels, sort=True)[0]
        # LightGBM refuses names with punctuation.
        X = table.set_axis([f"column{position}" for position in range(table.shape[1])], axis=1)
        X, X_test, y, y_test = train_test_split(
            X, np.asarray(y, dtype=int), test_size=1 / 3, stratify=y, random_state=0
        )
        yield Split(name, family, X, y, X_test, y_test)


def read_tables(corpus: Path, part: str) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield each table's name, family and rows. ``large`` excludes ``tune`` and ``final``."""
    if part == "text":
        for entry in pd.read_csv(TEXT_MANIFEST_PATH).itertuples():
            yield (
                entry.name,
                entry.family,
                pd.read_parquet(corpus / "text" / f"{entry.name}.parquet"),
            )
        return
    manifest = pd.read_csv(corpus / "manifest.csv")
    is_large = manifest["benchmark"].isna() & (manifest["rows"] >= MIN_LARGE_ROWS)
    for entry in manifest[manifest["benchmark"].mask(is_large, "large") == part].itertuples():
        yield entry.name, entry.family, pd.read_parquet(corpus / "data" / f"{entry.name}.parquet")


def make_event_split(corpus: Path, name: str) -> Split:
    train, later_events, test = split_log(read_log(corpus, name), name)
    X, X_test = train.drop(columns="target"), test.drop(columns="target")
    y, y_test = train["target"].to_numpy(int), test["target"].to_numpy(int)
    return Split(name, name, X, y, X_test, y_test, EVENT_LOG_OPTIONS[name], later_events)


def read_log(corpus: Path, name: str) -> pd.DataFrame:
    return pd.read_parquet(corpus / "events" / f"{name}.parquet")


def split_log(log: pd.DataFrame, name: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the training rows, all later rows up to the end of the test, and the test rows."""
    if name != "cards":
        is_early = log["time"] < log["time"].quantile(2 / 3)
        return log[is_early], log[~is_early], log[~is_early]
    # The Fraud Detection Handbook does not test cards that are known to be compromised.
    later_events = log.query("'2018-08-01' <= time < '2018-08-15'")
    frauds = log.query("target == 1 and time >= '2018-07-25'")
    first_fraud_days = frauds.groupby("customer")["time"].min().dt.floor("D")
    test = later_events.query("time >= '2018-08-08'")
    elapsed_times = test["time"].dt.floor("D") - test["customer"].map(first_fraud_days)
    is_known = elapsed_times >= pd.Timedelta(days=8)
    return log.query("'2018-06-01' <= time < '2018-08-01'"), later_events, test[~is_known]

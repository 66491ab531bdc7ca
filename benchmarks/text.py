"""Measure accuracy, bias and speed on the corpus's text tables. Each part resumes from its results.

The `embeddings` part needs the `text` extra.
"""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Event, Thread

import numpy as np
import pandas as pd
import psutil
from corpus import RESULTS_DIRECTORY, make_parser, report_results
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import train_test_split
from splits import TEXT_MANIFEST_PATH
from text_reference import make_text_pipeline, predict_reference

from imbauto import ImbAutoClassifier, KnowledgeBase

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SYSTEMS = {
    "reference": {"reference": None},
    "accuracy": {"2 s": {"time_budget": 2}, "10 s": {"time_budget": 10}},
    "shuffled": {"shuffled": {"time_budget": 2}},
    "embeddings": {"120 s with text_model": {"time_budget": 120, "text_model": TEXT_MODEL}},
}
# A table's shuffles have this many positive rows in all, for a standard error of about 0.02.
SHUFFLED_POSITIVE_COUNT = 400

SCORED_ROW_COUNT, FITTED_ROW_COUNT = 100_000, 200_000


def split_table(path: Path) -> list:
    X = pd.read_parquet(path)
    y = X.pop("target")
    return train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=0)


def make_classifier(parameters: dict) -> ImbAutoClassifier:
    knowledge_base = KnowledgeBase.shipped().without(
        pd.read_csv(TEXT_MANIFEST_PATH)["family"].tolist()
    )
    return ImbAutoClassifier(tracking=False, knowledge_base=knowledge_base, **parameters)


def score_shuffles(path: Path, parameters: dict) -> dict:
    X, _, y, _ = split_table(path)
    model, scores = make_classifier(parameters), []
    for seed in range(math.ceil(SHUFFLED_POSITIVE_COUNT / y.value_counts().min())):
        model.fit(X, y.sample(frac=1, random_state=seed).set_axis(y.index))
        scores.append(model.report_.scores["roc_auc"].value)
    return {
        "reported_roc_auc": np.mean(scores),
        "shuffle_count": len(scores),
        "shuffle_std": pd.Series(scores).std(),
    }


def score_system(path: Path, parameters: dict | None) -> dict:
    X_train, X_test, y_train, y_test = split_table(path)
    model = None if parameters is None else make_classifier(parameters)
    start_time = time.monotonic()
    if model is None:
        probabilities = predict_reference(X_train, y_train, X_test)
        row = {"seconds": time.monotonic() - start_time}
    else:
        model.fit(X_train, y_train)
        row = {"seconds": time.monotonic() - start_time}
        row["reported_roc_auc"] = model.report_.scores["roc_auc"].value
        probabilities = model.predict_proba(X_test)
    counts = y_train.value_counts().sort_index()
    is_positive, scores = y_test == counts.idxmin(), probabilities[:, counts.argmin()]
    row["average_precision"] = average_precision_score(is_positive, scores)
    return row | {"roc_auc": roc_auc_score(is_positive, scores)}


def score_tables(paths: list[Path], systems: dict) -> None:
    results_path = RESULTS_DIRECTORY / "text.csv"
    rows = pd.read_csv(results_path).to_dict("records") if results_path.exists() else []
    completed_keys = {(row["table"], row["system"]) for row in rows}
    for path in paths:
        for system, parameters in systems.items():
            if (path.stem, system) not in completed_keys:
                score = score_shuffles if system == "shuffled" else score_system
                rows.append({"table": path.stem, "system": system} | score(path, parameters))
                pd.DataFrame(rows).round(3).to_csv(results_path, index=False)
                print(rows[-1], flush=True)


def make_distinct_texts(path: Path, row_count: int) -> tuple[pd.DataFrame, pd.Series]:
    """Sample texts with replacement, and append random words so that they are distinct."""
    rng = np.random.default_rng(0)
    table = pd.read_parquet(path).sample(row_count, replace=True, random_state=0, ignore_index=True)
    words = table["text"].str.split().explode().to_numpy()
    first_words, second_words = rng.choice(words, (2, row_count))
    return (table["text"] + " " + first_words + " " + second_words).to_frame(), table["target"]


def measure_large_fit(path: Path) -> Iterator[dict]:
    X, y = make_distinct_texts(path, FITTED_ROW_COUNT)
    memory_samples, is_done = [], Event()

    def record_memory() -> None:
        while not is_done.wait(0.05):
            processes = psutil.Process(), *psutil.Process().children(recursive=True)
            memory_samples.append(
                sum(
                    process.as_dict(["memory_info"])["memory_info"].rss
                    for process in processes
                    if process.is_running()
                )
            )

    Thread(target=record_memory, daemon=True).start()
    start_time = time.monotonic()
    ImbAutoClassifier(60, tracking=False).fit(X, y)
    elapsed_seconds = time.monotonic() - start_time
    is_done.set()
    task = f"Fit {len(X):,} texts with a budget of 60 s"
    yield {
        "task": task,
        "system": "imbauto",
        "seconds": elapsed_seconds,
        "peak_gb": max(memory_samples) / 1e9,
    }


def measure_scoring(path: Path) -> Iterator[dict]:
    X_train, _, y, _ = split_table(path)
    X, _ = make_distinct_texts(path, SCORED_ROW_COUNT)
    reference = make_text_pipeline().fit(X_train["text"], y)
    model = ImbAutoClassifier(10, tracking=False).fit(X_train[["text"]], y)
    for system, estimator, rows in ("reference", reference, X["text"]), ("imbauto", model, X):
        start_time = time.monotonic()
        estimator.predict_proba(rows)
        elapsed_seconds = time.monotonic() - start_time
        yield {"task": f"Score {len(X):,} texts", "system": system, "seconds": elapsed_seconds}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--part", action="append", choices=[*SYSTEMS, "speed"])
    parser.add_argument("--table", action="append", help="By default, all tables.")
    arguments = parser.parse_args()
    directory = arguments.corpus / "text"
    paths = [directory / f"{name}.parquet" for name in arguments.table or ()]
    parts = arguments.part or ["reference", "accuracy", "speed", "shuffled"]
    if parts != ["reference"]:
        # The first fit of a process also starts the workers and loads the compiled kernels.
        X_train, _, y, _ = split_table(directory / "horror-films.parquet")
        ImbAutoClassifier(tracking=False, max_trials=6).fit(X_train, y)
    for part in parts:
        if part != "speed":
            score_tables(paths or sorted(directory.glob("*.parquet")), SYSTEMS[part])
        elif not (RESULTS_DIRECTORY / "text_speed.csv").exists():
            path = directory / "lost-luggage.parquet"
            rows = [*measure_large_fit(path), *measure_scoring(path)]
            report_results("text_speed", pd.DataFrame(rows))


if __name__ == "__main__":
    main()

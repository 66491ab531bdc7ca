"""Measure false alarms, detections and time of `detect_drift`, and of Evidently, on the tune sets.

Models and cases are cached in --cache. Evidently runs in the interpreter given as --peer.
"""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from corpus import RESULTS_DIRECTORY, load_dataset, make_parser, read_manifest
from sklearn.model_selection import train_test_split

import imbauto

MEMBERS = ["lightgbm", "extra_trees", "logistic"]
MAX_TRAINING_ROWS = 10_000
# The batch sizes, with the number of random batches of each.
BATCH_COUNTS = {"50": 10, "1000": 3, "all": 1}
# Evidently's time grows with the columns, so it gets every other one of the narrowest datasets.
PEER_DATASETS = slice(0, 16, 2)


def fit_cached_model(path: Path, X: pd.DataFrame, y: pd.Series) -> imbauto.ImbAutoClassifier:
    if not path.exists():
        model = imbauto.ImbAutoClassifier(
            600, n_jobs=1, tracking=False, include=MEMBERS, max_trials=len(MEMBERS), cv=3
        )
        model.fit(X, y).save(path)
    return imbauto.load(path)


def generate_cases(X: pd.DataFrame, column: str) -> Iterator[tuple[dict, pd.DataFrame]]:
    for batch_size, repeat_count in BATCH_COUNTS.items():
        for repeat in range(repeat_count):
            batch = (
                X
                if batch_size == "all"
                else X.sample(min(int(batch_size), len(X)), random_state=repeat)
            )
            case = {"size": batch_size, "repeat": repeat, "column": column}
            yield case | {"fault": "none"}, batch
            if repeat >= 3:
                continue
            yield (
                case | {"fault": "empty"},
                batch.assign(**{column: batch[column].mask(batch[column].notna())}),
            )
            if pd.api.types.is_numeric_dtype(batch[column]):
                yield case | {"fault": "times 100"}, batch.assign(**{column: batch[column] * 100.0})


def run_imbauto(model: imbauto.ImbAutoClassifier, case: dict, batch: pd.DataFrame) -> dict:
    start_time = time.process_time()
    drift = model.detect_drift(batch)
    return case | {
        "status": drift.status,
        "alarm": drift.status != "ok",
        "any_column": bool(drift.affected_columns),
        "named": case["column"] in drift.affected_columns,
        "seconds": time.process_time() - start_time,
    }


def prepare_dataset(corpus: Path, cache_directory: Path, name: str) -> tuple:
    """Return the training rows, the model and the cases of a dataset."""
    X, y = load_dataset(corpus, name)
    X, X_test, y, _ = train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=0)
    X, y = X.head(MAX_TRAINING_ROWS), y.head(MAX_TRAINING_ROWS)
    model = fit_cached_model(cache_directory / f"{name}.imbauto", X, y)
    return X, model, generate_cases(X_test, next(iter(model.report_.importances)))


def run_peer(
    peer_python: str, corpus: Path, cache_directory: Path, names: pd.Index
) -> pd.DataFrame:
    peer_cases = []
    for name in names:
        X, _, cases = prepare_dataset(corpus, cache_directory, name)
        X.to_parquet(cache_directory / f"{name}.parquet")
        for case, batch in cases:
            if not case["repeat"]:
                batch.to_parquet(cache_directory / f"batch_{len(peer_cases)}.parquet")
                peer_cases.append(case | {"dataset": name})
    command = [peer_python, str(Path(__file__).with_name("drift_peer.py")), str(cache_directory)]
    content = json.dumps(peer_cases)
    output = subprocess.run(command, input=content, text=True, stdout=subprocess.PIPE, check=True)
    return pd.DataFrame(json.loads(output.stdout))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--peer", help="A Python interpreter that has Evidently.")
    arguments = parser.parse_args()
    corpus, cache_directory, path = (
        arguments.corpus,
        arguments.cache,
        RESULTS_DIRECTORY / "drift.csv",
    )
    cache_directory.mkdir(exist_ok=True)
    results = pd.read_csv(path) if path.exists() else pd.DataFrame({"dataset": []})
    names = read_manifest(corpus).query("benchmark == 'tune'").sort_values("features").index
    for name in names.difference(results["dataset"], sort=False):
        _, model, cases = prepare_dataset(corpus, cache_directory, name)
        rows = pd.DataFrame(run_imbauto(model, case, batch) for case, batch in cases)
        results = pd.concat([results, rows.assign(dataset=name)])
        results.round(4).to_csv(path, index=False)
        print(name, flush=True)
    if arguments.peer:
        peer_results = run_peer(arguments.peer, corpus, cache_directory, names[PEER_DATASETS])
        keys = ["dataset", "size", "repeat", "fault"]
        paired_results = [
            results.merge(peer_results[keys]).assign(tool="imbauto"),
            peer_results.assign(tool="Evidently"),
        ]
        pd.concat(paired_results).round(4).to_csv(RESULTS_DIRECTORY / "drift_peer.csv", index=False)


if __name__ == "__main__":
    main()

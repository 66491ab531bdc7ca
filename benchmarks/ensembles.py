"""Compare UnderBagging and SMOTEBoost with imbens, on equal member counts, folds and cores.

imbens needs a separate environment:

    uv venv .venv-imbens && uv pip install --python .venv-imbens imbalanced-ensemble
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from corpus import load_dataset, make_parser, read_manifest, report_results
from sklearn.metrics import average_precision_score, balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import imbauto

MEMBER_COUNT, DATASET_COUNT, MAX_ROWS = 20, 16, 2400
CANDIDATES = {
    ("underbagging", "imbauto"): f"underbagging(members={MEMBER_COUNT})+c45",
    ("smoteboost", "imbauto"): f"smoteboost(members={MEMBER_COUNT})+c45",
}


def select_datasets(corpus: Path) -> list[str]:
    """Select one dataset per family, without categories or NaN, which imbens rejects."""
    usable_datasets = read_manifest(corpus).query(
        "classes == 2 and categorical_features == 0 and missing_fraction == 0 and features <= 60"
        " and 0.01 <= minority_fraction <= 0.25 and rows * minority_fraction >= 20"
    )
    return list(
        usable_datasets.drop_duplicates("family").sample(DATASET_COUNT, random_state=0).index
    )


def compute_scores(
    y_true: np.ndarray, probabilities: np.ndarray, elapsed_seconds: float
) -> dict[str, float]:
    return {
        "CPU seconds": elapsed_seconds,
        "balanced accuracy": balanced_accuracy_score(y_true, probabilities.argmax(axis=1)),
        "ROC AUC": roc_auc_score(y_true, probabilities[:, 1]),
        "average precision": average_precision_score(y_true, probabilities[:, 1]),
    }


def run_imbauto(
    name: str, X: np.ndarray, y: np.ndarray, X_test: np.ndarray
) -> tuple[np.ndarray, float]:
    pipeline = imbauto.make_pipeline(name, X, y)
    start_time = time.process_time()
    return pipeline.fit(X, y).predict_proba(X_test), time.process_time() - start_time


def generate_folds(corpus: Path) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    for name in select_datasets(corpus):
        table, labels = load_dataset(corpus, name)
        rows = np.random.default_rng(0).permutation(len(labels))[:MAX_ROWS]
        X = table.to_numpy(float)[rows]
        y = (labels == labels.value_counts().idxmin()).to_numpy(int)[rows]
        for train_rows, test_rows in StratifiedKFold(3).split(X, y):
            yield (
                name,
                {
                    "X": X[train_rows],
                    "y": y[train_rows],
                    "test": X[test_rows],
                    "truth": y[test_rows],
                },
            )


def compare_libraries(
    corpus: Path, peer_python: str, directory: Path
) -> Iterator[dict[str, object]]:
    saved_folds = {}
    for index, (name, fold) in enumerate(generate_folds(corpus)):
        path = str(directory / f"{index}.npz")
        np.savez(path, **fold)
        saved_folds[path] = name, fold["truth"]
        for (method, library), candidate in CANDIDATES.items():
            scores = compute_scores(
                fold["truth"], *run_imbauto(candidate, fold["X"], fold["y"], fold["test"])
            )
            yield {"dataset": name, "method": method, "library": library, **scores}
    peer_output = subprocess.check_output(
        [
            peer_python,
            Path(__file__).with_name("ensembles_peer.py"),
            str(MEMBER_COUNT),
            *saved_folds,
        ],
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    for path, method, depth, elapsed_seconds, probabilities in json.loads(peer_output):
        name, y_true = saved_folds[path]
        library = f"imbens, depth {depth}" if depth else "imbens, full trees"
        scores = compute_scores(y_true, np.array(probabilities), elapsed_seconds)
        yield {"dataset": name, "method": method, "library": library, **scores}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--peer-python", default=".venv-imbens/bin/python")
    arguments = parser.parse_args()
    X_warmup = np.random.default_rng(0).random((60, 2))
    run_imbauto("smoteboost+c45", X_warmup, X_warmup[:, 0] > 0.7, X_warmup)
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        runs = pd.DataFrame(
            compare_libraries(arguments.corpus, arguments.peer_python, Path(directory))
        )
    dataset_means = runs.groupby(["method", "library", "dataset"]).mean()
    elapsed_seconds = dataset_means["CPU seconds"]
    ratios = (elapsed_seconds / elapsed_seconds.xs("imbauto", level="library")).groupby(
        ["method", "library"]
    )
    summary = dataset_means.groupby(["method", "library"]).mean()
    summary["median time ratio"], summary["least time ratio"] = ratios.median(), ratios.min()
    report_results("ensembles", summary.reset_index())


if __name__ == "__main__":
    main()

"""Balanced accuracy on the 36 KEEL sets with KEEL's folds, beside the published figures.

Results are saved after every dataset, and a later run adds only what is missing.
"""

import time
from itertools import product
from pathlib import Path

import pandas as pd
from corpus import RESULTS_DIRECTORY, load_dataset, make_parser, report_results
from scipy.stats import wilcoxon
from sklearn.metrics import balanced_accuracy_score

import imbauto

FOLDS_PATH = RESULTS_DIRECTORY / "moea_keel_folds.csv"
CANDIDATES = [
    "c45",
    "smote_enn+c45",
    "moea+c45",
    "moea(balanced=False)+c45",
    "moea_ensemble+c45",
    "underbagging(members=50)+c45",
    "svm_rbf(C=10)",
    "weighted+svm_rbf(C=10)",
    "underbagging+svm_rbf(C=10)",
    "moea_ensemble+svm_rbf(C=10)",
]
# A single search has high variance: its mean over all datasets varies in the third digit.
REPEAT_COUNTS = {"moea+c45": 3}
KEYS = ["dataset", "candidate", "repeat"]
PUBLISHED_COLUMNS = {"smote_enn+c45": "smote_enn_test", "moea+c45": "moea_test"}


def cross_validate(corpus: Path, dataset: str, candidate: str, repeat: int) -> pd.DataFrame:
    X, y = load_dataset(corpus, dataset)
    folds = pd.read_parquet(corpus / "keel_folds.parquet", filters=[("dataset", "==", dataset)])
    fold_indices, scores = folds.sort_values("row")["fold"].to_numpy(), []
    for fold in range(1, 6):
        is_test = fold_indices == fold
        pipeline = imbauto.make_pipeline(candidate, X[~is_test], y[~is_test], fold + 5 * repeat)
        start_time = time.process_time()
        pipeline.fit(X[~is_test], y[~is_test])
        elapsed_seconds = time.process_time() - start_time
        score = balanced_accuracy_score(y[is_test], pipeline.predict(X[is_test]))
        scores.append(
            (dataset, candidate, repeat, fold, round(score, 5), round(elapsed_seconds, 3))
        )
    return pd.DataFrame(scores, columns=[*KEYS, "fold", "score", "cpu_seconds"])


def summarise_folds(folds: pd.DataFrame, published_results: pd.DataFrame) -> None:
    scores = folds.pivot_table("score", "dataset", "candidate", sort=False)
    lines = []
    for name, score in scores.items():
        gains = (score - scores["smote_enn+c45"]).round(6)
        lines.append(
            {
                "candidate": name,
                "balanced accuracy": f"{score.mean():.4f}",
                "published": f"{published_results[PUBLISHED_COLUMNS[name]].mean():.4f}"
                if name in PUBLISHED_COLUMNS
                else "",
                "wins-losses against smote_enn+c45": f"{(gains > 0).sum()}-{(gains < 0).sum()}",
                "Wilcoxon p": f"{wilcoxon(gains).pvalue:.2g}" if gains.any() else "",
                "CPU seconds per fit": folds.loc[folds["candidate"] == name, "cpu_seconds"].mean(),
            }
        )
    for name, column in PUBLISHED_COLUMNS.items():
        scores[f"published {name}"] = published_results[column]
    report_results("moea_keel_datasets", scores.reset_index())
    report_results("moea_keel", pd.DataFrame(lines))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--fresh", action="store_true", help="delete the saved results")
    parser.add_argument("--candidates", nargs="+", default=CANDIDATES)
    arguments = parser.parse_args()
    published_results = pd.read_csv(
        arguments.corpus.parent / "reference" / "published_moea.csv", index_col="dataset"
    )
    if arguments.fresh:
        FOLDS_PATH.unlink(missing_ok=True)
    completed_keys = (
        set(pd.read_csv(FOLDS_PATH).set_index(KEYS).index) if FOLDS_PATH.exists() else ()
    )
    for candidate in arguments.candidates:
        for repeat, dataset in product(
            range(REPEAT_COUNTS.get(candidate, 1)), sorted(published_results.index)
        ):
            if (dataset, candidate, repeat) not in completed_keys:
                scores = cross_validate(arguments.corpus, dataset, candidate, repeat)
                scores.to_csv(FOLDS_PATH, mode="a", header=not FOLDS_PATH.exists(), index=False)
    summarise_folds(pd.read_csv(FOLDS_PATH), published_results)


if __name__ == "__main__":
    main()

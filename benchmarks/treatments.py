"""Correlate the change in minority complexity under a resampler with the change in gmean.

This repeats the second experiment of Barella's thesis on a sample of its datasets. Complexity is
measured on each resampled training part, and gmean on the untouched test part.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from corpus import load_dataset, make_parser, read_manifest, report_results
from imblearn.metrics import geometric_mean_score
from sklearn.model_selection import StratifiedKFold

import imbauto
from imbauto.data.preparation import prepare_task
from imbauto.data.task import Task
from imbauto.pipelines.builder import build_estimator, make_context
from imbauto.pipelines.candidate import Candidate
from imbauto.pipelines.sampling import resample

DATASET_COUNT, MAX_CELLS = 40, 10_000
MEASURES = ["N1", "N3", "L2", "wCM"]
# Maps a resampler and learner to their names in the published table.
PAIRS = {
    ("smote(neighbours=3)", "svm_rbf"): ("SMOTE", "SVM_gmean"),
    ("random_under", "random_forest(n_estimators=30)"): ("RandomUndersampling", "RF_gmean"),
}


def measure_minority_complexity(task: Task, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    table = pd.DataFrame(X).astype(dict.fromkeys(np.flatnonzero(task.categorical), "category"))
    per_class = imbauto.complexity(table, y, measures=MEASURES).per_class
    return per_class.loc[MEASURES, task.positive].to_numpy(float)


def compute_gmean(name: str, train_task: Task, test_task: Task) -> float:
    model = build_estimator(
        Candidate.parse(name), imbauto.load_catalog(), make_context(train_task, seed=0)
    )
    return geometric_mean_score(
        test_task.y, model.fit(train_task.X, train_task.y).predict(test_task.X)
    )


def generate_changes(corpus: Path, dataset: str) -> Iterator[list[object]]:
    """Yield, for each fold and treatment, the change in each measure and in gmean."""
    _, task = prepare_task(*load_dataset(corpus, dataset), checks=False)
    for fold_indices in StratifiedKFold(5, shuffle=True, random_state=0).split(task.X, task.y):
        train_task, test_task = map(task.take, fold_indices)
        original_complexity = measure_minority_complexity(task, train_task.X, train_task.y)
        context = make_context(train_task, seed=0)
        for treatment, learner in PAIRS:
            name = f"{treatment}+{learner}"
            step = build_estimator(Candidate.parse(name), imbauto.load_catalog(), context)
            sample = resample(step.sampler, train_task.X, train_task.y, context, step.requirements)
            resampled_complexity = measure_minority_complexity(task, sample.X, sample.y)
            gain = compute_gmean(name, train_task, test_task) - compute_gmean(
                learner, train_task, test_task
            )
            yield [treatment, dataset, *(resampled_complexity - original_complexity), gain]


def main() -> None:
    corpus = make_parser(__doc__).parse_args().corpus
    published_results = pd.read_csv(corpus.parent / "reference" / "published_exp2.csv")
    small_datasets = read_manifest(corpus).query(f"rows * features <= {MAX_CELLS} and rows <= 1100")
    small_datasets = small_datasets[small_datasets.index.isin(published_results["dataset"])]
    sample = small_datasets.sample(min(DATASET_COUNT, len(small_datasets)), random_state=0).index
    results = pd.DataFrame(
        (change for dataset in sample for change in generate_changes(corpus, dataset)),
        columns=["treatment", "dataset", *MEASURES, "gmean"],
    )
    measured_changes = results.groupby(["treatment", "dataset"]).mean()
    reference = published_results.rename(
        columns=lambda column: column.removesuffix("_minority").removesuffix("11")
    )
    reference = reference.set_index(["treatment", "dataset"])
    lines = []
    for (treatment, learner), (published_treatment, published_gmean) in PAIRS.items():
        change = (reference.loc[published_treatment] - reference.loc["untreated"]).rename(
            columns={published_gmean: "gmean"}
        )
        sources = {
            "imbauto": measured_changes.loc[treatment],
            "published, same sets": change.loc[sample],
            "published, all sets": change,
        }
        for source, table in sources.items():
            correlations = table[MEASURES].corrwith(table["gmean"]).round(2)
            lines.append([f"{treatment}+{learner}", source, len(table), *correlations])
    report_results(
        "treatments", pd.DataFrame(lines, columns=["pipeline", "source", "sets", *MEASURES])
    )


if __name__ == "__main__":
    main()

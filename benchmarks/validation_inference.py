"""Measure the inference of groups, times and oversampled rows.

Each part appends to its own CSV file in results/ and skips the rows that it already has. Delete a
file to measure that part again.

- triggers: what is inferred on each corpus table, and the CPU time of the inference
- synthetic: reported and true ROC AUC on grouped and on drifting tables
- tune: average precision with and without the inference, on the tune sets where it triggers
"""

import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from corpus import RESULTS_DIRECTORY, load_dataset, make_parser, read_manifest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from splits import Split, generate_splits

import imbauto
from imbauto.data.preparation import prepare_task

NOTICE_KINDS = ("entity", "drift", "oversampled")
NO_INFERENCE = {"groups": False, "times": False}
SEED_COUNT = 10


def make_grouped_table(rng, entity_count, max_rows, first_id=0):
    entity_features = rng.normal(size=(entity_count, 6))
    risk = (
        -2 + entity_features[:, 0] + 0.5 * entity_features[:, 1] + 2 * rng.normal(size=entity_count)
    )
    entity_ids = np.repeat(np.arange(entity_count), rng.integers(1, max_rows + 1, entity_count))
    X = pd.DataFrame(
        entity_features[entity_ids] + 0.2 * rng.normal(size=(len(entity_ids), 6))
    ).add_prefix("x")
    return X.assign(holder=entity_ids + first_id), rng.random(len(X)) < expit(2 * risk[entity_ids])


def make_grouped_tables(rng, entity_count, max_rows):
    training_data = make_grouped_table(rng, entity_count, max_rows)
    return training_data, make_grouped_table(rng, 10_000, 1, first_id=entity_count)


def make_drifting_tables(rng, period_days, rotation):
    """Return two years of rows and the half year after them."""
    offsets = rng.normal(size=1000)

    def make_table(row_count, start, stop):
        day = rng.integers(start, stop, row_count)
        X = pd.DataFrame(rng.normal(size=(row_count, 5))).add_prefix("x")
        angle = rotation * day / 730
        risk = -3 + offsets[day // period_days] + X.x0 * np.cos(angle) + X.x1 * np.sin(angle)
        dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
        return X.assign(created=dates), rng.random(row_count) < expit(risk)

    return make_table(5000, 0, 730), make_table(20_000, 730, 910)


GENERATORS = {
    "groups of 1-3": partial(make_grouped_tables, entity_count=1500, max_rows=3),
    "groups of 1-10": partial(make_grouped_tables, entity_count=600, max_rows=10),
    "groups of 1-60": partial(make_grouped_tables, entity_count=150, max_rows=60),
    "weekly drift": partial(make_drifting_tables, period_days=7, rotation=0),
    "weekly and concept drift": partial(make_drifting_tables, period_days=7, rotation=1),
}


def fit_model(X, y, knowledge_base=None, **row_data) -> imbauto.ImbAutoClassifier:
    model = imbauto.ImbAutoClassifier(
        max_trials=3, n_jobs=1, tracking=False, knowledge_base=knowledge_base
    )
    return model.fit(X, y, **row_data)


def describe_inference(X, y) -> str:
    notices = prepare_task(X, y)[1].notices
    return "; ".join(
        notice.message.split(":")[0] for notice in notices if notice.kind in NOTICE_KINDS
    )


def measure_triggers(corpus: Path, name: str) -> dict:
    X, y = load_dataset(corpus, name)
    start_time = time.process_time()
    prepare_task(X, y, **NO_INFERENCE)
    baseline_seconds = time.process_time() - start_time
    inference_summary = describe_inference(X, y)
    added_seconds = time.process_time() - start_time - 2 * baseline_seconds
    return {"inferred": inference_summary, "added_cpu_seconds": added_seconds}


def measure_synthetic(kind: str, seed: int) -> dict:
    (X, y), (X_test, y_test) = GENERATORS[kind](np.random.default_rng(seed))
    model = fit_model(X, y)
    reported_auc = model.report_.scores["roc_auc"].value
    test_auc = roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])
    return {"reported": reported_auc, "actual": test_auc, "error": reported_auc - test_auc}


def measure_tune(split: Split) -> dict:
    if not (inference_summary := describe_inference(split.X, split.y)):
        return {"inferred": "", "change": 0.0}
    knowledge_base = imbauto.KnowledgeBase.shipped().without([split.family])
    scores = []
    for row_data in {}, NO_INFERENCE:
        probabilities = fit_model(split.X, split.y, knowledge_base, **row_data).predict_proba(
            split.X_test
        )
        scores.append(split.score(probabilities, probabilities.argmax(axis=1))["average_precision"])
    return {"inferred": inference_summary, "change": scores[0] - scores[1]}


def run_part(part: str, jobs: Iterable[tuple[str, Callable[[], dict]]]) -> pd.DataFrame:
    path = RESULTS_DIRECTORY / f"validation_inference_{part}.csv"
    completed_names = set(pd.read_csv(path)["name"]) if path.exists() else set()
    for name, measure in jobs:
        if name not in completed_names:
            row = pd.DataFrame([{"name": name, **measure()}]).round(4)
            row.to_csv(path, mode="a", header=not path.exists(), index=False)
    return pd.read_csv(path, index_col="name")


def main() -> None:
    argument_parser = make_parser(__doc__)
    argument_parser.add_argument("--part", choices=["triggers", "synthetic", "tune"])
    arguments = argument_parser.parse_args()
    corpus = arguments.corpus
    if arguments.part in (None, "triggers"):
        jobs = (
            (name, partial(measure_triggers, corpus, name)) for name in read_manifest(corpus).index
        )
        results = run_part("triggers", jobs)
        print(results.dropna().to_string(), results["added_cpu_seconds"].describe(), sep="\n")
    if arguments.part in (None, "synthetic"):
        jobs = (
            (f"{kind}/{seed}", partial(measure_synthetic, kind, seed))
            for seed in range(SEED_COUNT)
            for kind in GENERATORS
        )
        errors = run_part("synthetic", jobs)["error"]
        print(errors.groupby(lambda name: name.split("/")[0]).agg(["mean", "sem"]))
    if arguments.part in (None, "tune"):
        jobs = (
            (split.name, partial(measure_tune, split)) for split in generate_splits(corpus, "tune")
        )
        results = run_part("tune", jobs)
        print(
            results.dropna().to_string(), f"Mean change: {results['change'].mean():.4f}", sep="\n"
        )


if __name__ == "__main__":
    main()

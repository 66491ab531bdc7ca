"""Recommend for a period of `cards` from a base of earlier periods, the shipped base, or both."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from corpus import make_parser, report_results
from event_logs import read_log
from sklearn.metrics import average_precision_score, recall_score

import imbauto

PERIOD_COUNT = 6
PERIOD_LENGTH = LABEL_DELAY = pd.Timedelta("7D")
FIRST_PERIOD_START = pd.Timestamp("2018-05-01")
TRAIN_ROW_COUNT = 16_000
TOP_K = 3
# The small base has only the first few.
SMALL_CANDIDATE_COUNT = 5
CANDIDATES = [
    "logistic",
    "lightgbm",
    "extra_trees",
    "weighted+logistic",
    "random_under+lightgbm_small",
    "lightgbm_small",
    "lightgbm_extra",
    "focused_trees",
    "spline_logistic",
    "nystroem_logistic",
    "guided_logistic",
    "weighted+focused_trees",
    "weighted+lightgbm_small",
    "weighted+spline_logistic",
    "smote+lightgbm_small",
    "random_under+random_forest",
]


def add_history_features(log: pd.DataFrame) -> pd.DataFrame:
    """Add each customer's spending and each terminal's fraud rate over earlier days."""
    day = log["time"].dt.floor("D")
    table = log[["time", "target", "amount"]].assign(hour=log["time"].dt.hour)
    for entity, column, lag in ("customer", "amount", 1), ("terminal", "target", LABEL_DELAY.days):
        daily = log.groupby([day, entity])[column].agg(["sum", "count"]).unstack(fill_value=0)
        for day_count in 1, 7, 30:
            totals = daily.rolling(day_count, min_periods=1).sum().shift(lag, fill_value=0)
            cells = totals.index.get_indexer(day), totals["sum"].columns.get_indexer(log[entity])
            counts = totals["count"].to_numpy()[cells]
            table[f"{entity}_count_{day_count}d"] = counts
            table[f"{entity}_mean_{day_count}d"] = totals["sum"].to_numpy()[cells] / counts.clip(1)
    return table


def get_period(table: pd.DataFrame, index: int) -> pd.DataFrame:
    start = FIRST_PERIOD_START + index * PERIOD_LENGTH
    return table[table["time"].between(start, start + PERIOD_LENGTH, "left")].drop(columns="time")


def build_base(table: pd.DataFrame, directory: Path) -> imbauto.KnowledgeBase:
    """Build the base of the first periods in `directory`, or resume it."""
    table_directory, output_directory = directory / "tables", directory / "base"
    table_directory.mkdir(parents=True, exist_ok=True)
    for index in range(PERIOD_COUNT):
        get_period(table, index).to_parquet(table_directory / f"cards-{index}.parquet")
    options = [f"--candidate={name}" for name in CANDIDATES] + ["--jobs=1", "--no-tracking"]
    command = ["imbauto", "registry", "build", table_directory, "--out", output_directory]
    subprocess.run(command + options, check=True)
    return imbauto.KnowledgeBase.load(output_directory)


def make_unrelated_base() -> imbauto.KnowledgeBase:
    """Copy a few shipped datasets under new names."""
    shipped_base = imbauto.KnowledgeBase.shipped()
    datasets = shipped_base.datasets.query("rows > 1000").sample(PERIOD_COUNT, random_state=0)
    trials = shipped_base.trials[shipped_base.trials["dataset"].isin(datasets.index)]
    return imbauto.KnowledgeBase(
        datasets.assign(family="copy-" + datasets.index).add_prefix("copy-", axis=0),
        trials.assign(dataset="copy-" + trials["dataset"]),
    )


def keep_candidates(base: imbauto.KnowledgeBase, names: list[str]) -> imbauto.KnowledgeBase:
    return replace(base, trials=base.trials[base.trials["candidate"].isin(names)])


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--work-directory", type=Path, default=Path(".cache/private_base"))
    arguments = parser.parse_args()
    table = add_history_features(read_log(arguments.corpus, "cards").query("time < '2018-07-01'"))
    base = build_base(table, arguments.work_directory)
    small_base = keep_candidates(base, CANDIDATES[:SMALL_CANDIDATE_COUNT])
    unrelated_base = keep_candidates(make_unrelated_base(), CANDIDATES)
    period = get_period(table, PERIOD_COUNT)
    X, y = period.drop(columns="target"), period["target"]
    X_train, X_test = X[:TRAIN_ROW_COUNT], X[TRAIN_ROW_COUNT:]
    y_train, y_test = y[:TRAIN_ROW_COUNT], y[TRAIN_ROW_COUNT:]
    scores: dict[str, dict[str, float]] = {}

    def score_pipeline(item: imbauto.Recommendation, metric: str) -> float:
        if item.name not in scores:
            pipeline = item.build().fit(X_train, y_train)
            probabilities = pipeline.predict_proba(X_test)[:, 1]
            recalls = recall_score(y_test, pipeline.predict(X_test), average=None)
            scores[item.name] = {
                "average_precision": average_precision_score(y_test, probabilities),
                "gmean": np.sqrt(recalls.prod()),
            }
        return scores[item.name][metric]

    rows = []
    for metric in "average_precision", "gmean":
        for label, sources in {
            "shipped": ["shipped"],
            "shipped and unrelated": [unrelated_base, "shipped"],
            "private": [base],
            "private and shipped": [base, "shipped"],
            "small private": [small_base],
            "small private and shipped": [small_base, "shipped"],
        }.items():
            items = imbauto.recommend(
                X_train, y_train, TOP_K, metric, knowledge_base=sources, n_jobs=1
            )
            values = [score_pipeline(item, metric) for item in items]
            summary = {"first": values[0], "best": max(values), "mean": np.mean(values)}
            rows.append({"metric": metric, "bases": label, "name": items[0].name, **summary})
    report_results("private_base", pd.DataFrame(rows))


if __name__ == "__main__":
    main()

"""Compare warm-started FLAML and Optuna at 5 seconds with their cold starts at 10 seconds.

Each binary `tune` set is split 2:1, and its family is held out of the knowledge base. A warm
run's time includes recommending and exporting, and every run's includes the last refit. A cold
host searches for its whole budget and refits on top. Finished runs are kept, so the command
resumes where it stopped; all 24 sets take about 20 minutes.

    python benchmarks/warm_starts.py [CORPUS] [--only NAME ...]
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from flaml import AutoML
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from splits import generate_splits

import imbauto

COLD_SECONDS, WARM_SECONDS = 10, 5
RESULTS_PATH = Path(__file__).parent / "results" / "warm_starts.csv"
FLAML_CONFIG = {
    "task": "classification",
    "metric": "ap",
    "seed": 0,
    "verbose": 0,
    "mlflow_logging": False,
}


def recommend_pipelines(
    X: pd.DataFrame, y: pd.Series, knowledge_base: imbauto.KnowledgeBase
) -> imbauto.Recommendations:
    return imbauto.recommend(
        X, y, objective="average_precision", positive=1, knowledge_base=knowledge_base
    )


def run_cold_flaml(X: pd.DataFrame, y: pd.Series, **config: Any) -> Any:
    automl = AutoML(**FLAML_CONFIG)
    automl.fit(X, y, time_budget=COLD_SECONDS, auto_augment=False, **config)
    return automl


def run_warm_flaml(X: pd.DataFrame, y: pd.Series, knowledge_base: imbauto.KnowledgeBase) -> Any:
    deadline = time.perf_counter() + WARM_SECONDS
    recommendations, automl = recommend_pipelines(X, y, knowledge_base), AutoML(**FLAML_CONFIG)
    automl.fit(X, y, **recommendations.to_flaml(automl, max(deadline - time.perf_counter(), 0.1)))
    return automl


def run_optuna(X: pd.DataFrame, y: pd.Series, study: Any, space: Any, seconds: float) -> Any:
    split = StratifiedShuffleSplit(1, test_size=0.25, random_state=0)

    def score_trial(trial: optuna.Trial) -> float:
        recipe = space.suggest(trial).set_params(n_jobs=-1)
        return float(cross_val_score(recipe, X, y, cv=split, scoring="average_precision")[0])

    study.optimize(score_trial, n_trials=1, catch=ValueError)
    if (remaining_seconds := seconds - study.trials[0].duration.total_seconds()) > 0:
        study.optimize(score_trial, timeout=remaining_seconds, catch=ValueError)
    return space.build(study.best_params).set_params(n_jobs=-1).fit(X, y)


def create_study() -> Any:
    return optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))


def run_warm_optuna(X: pd.DataFrame, y: pd.Series, knowledge_base: imbauto.KnowledgeBase) -> Any:
    deadline = time.perf_counter() + WARM_SECONDS
    recommendations, study = recommend_pipelines(X, y, knowledge_base), create_study()
    remaining_seconds = deadline - time.perf_counter()
    recommendations = recommendations.within(remaining_seconds / 2)
    # Optuna finishes the trial that it is in, and the winner is then refitted.
    search_seconds = max(
        remaining_seconds - sum(item.seconds for item in recommendations), remaining_seconds / 2
    )
    return run_optuna(X, y, study, recommendations.to_optuna(study), search_seconds)


def run_benchmark(name: str, X: pd.DataFrame, y: pd.Series, family: str) -> tuple[Any, float]:
    """Return one run's fitted model and its wall time."""
    # A new knowledge base for each run, so that none reuses a fitted meta-regressor.
    knowledge_base = imbauto.KnowledgeBase.shipped().without([family])
    # Cold Optuna gets the same search space untimed, without the enqueued trials.
    space = recommend_pipelines(X, y, knowledge_base).to_optuna() if name == "cold Optuna" else None
    start_time = time.perf_counter()
    match name:
        case "cold FLAML":
            model = run_cold_flaml(X, y)
        case "cold FLAML, zero-shot":
            model = run_cold_flaml(X, y, starting_points="data")
        case "warm FLAML":
            model = run_warm_flaml(X, y, knowledge_base)
        case "cold Optuna":
            model = run_optuna(X, y, create_study(), space, COLD_SECONDS)
        case _:
            model = run_warm_optuna(X, y, knowledge_base)
    return model, time.perf_counter() - start_time


RUN_NAMES = ("cold FLAML", "cold FLAML, zero-shot", "warm FLAML", "cold Optuna", "warm Optuna")


def warm_up() -> None:
    """Import and compile the hosts and imbauto before any timing starts."""
    from sklearn.datasets import make_classification

    X, y = make_classification(300, weights=[0.8], random_state=0)
    for item in imbauto.recommend(X, y, top_k=25, objective="average_precision"):
        item.build().fit(X, y).predict_proba(X)
    AutoML(**FLAML_CONFIG).fit(X, y, time_budget=1)


def format_summary(results: pd.DataFrame) -> str:
    complete_results = results.groupby("dataset").filter(lambda runs: len(runs) == len(RUN_NAMES))
    scores = complete_results.pivot(index="dataset", columns="run", values="average_precision")
    seconds = complete_results.pivot(index="dataset", columns="run", values="seconds")
    lines = [
        f"| Run ({len(scores)} sets) | Mean average precision | Mean seconds | Most seconds "
        "| Gain over the best cold run | Sets won |",
        "|---|---|---|---|---|---|",
    ]
    for name in RUN_NAMES:
        gain = "|"
        if name.startswith("warm"):
            cold_start_scores = scores.filter(like=name.replace("warm", "cold"))
            gains = scores[name] - cold_start_scores[cold_start_scores.mean().idxmax()]
            gain = f"{gains.mean():+.3f} ± {gains.sem():.3f} | {(gains > 0).sum()}"
        lines.append(
            f"| {name} | {scores[name].mean():.3f} | {seconds[name].mean():.1f} "
            f"| {seconds[name].max():.1f} | {gain} |"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", nargs="?", type=Path, default=Path("../shared/corpus"))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="Just these datasets.")
    parser.add_argument("--out", type=Path, default=RESULTS_PATH)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    rows = pd.read_csv(arguments.out).to_dict("records") if arguments.out.exists() else []
    completed_runs = {(row["dataset"], row["run"]) for row in rows}
    warm_up()
    for dataset in generate_splits(arguments.corpus, "tune", binary_only=True):
        if arguments.only and dataset.name not in arguments.only:
            continue
        X, X_test = dataset.X, dataset.X_test
        y, y_test = pd.Series(dataset.y, X.index), dataset.y_test
        for name in (name for name in RUN_NAMES if (dataset.name, name) not in completed_runs):
            model, seconds = run_benchmark(name, X, y, dataset.family)
            score = average_precision_score(y_test, model.predict_proba(X_test)[:, 1])
            rows.append(
                {
                    "dataset": dataset.name,
                    "run": name,
                    "average_precision": round(score, 4),
                    "seconds": round(seconds, 2),
                    "winner": getattr(model, "best_estimator", None) or " ".join(model.names),
                }
            )
            pd.DataFrame(rows).to_csv(arguments.out, index=False)
    print(format_summary(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()

"""The benchmarked tools. Each imports its library lazily, as peers use another environment."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from splits import Split

# Labels, and the out-of-sample probabilities for them.
HeldOut = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class FittedTool:
    """A fitted model, with either a decision rule or held-out predictions to derive one from."""

    seconds: float
    predict_proba: Callable[[pd.DataFrame], np.ndarray]
    predict: Callable[[pd.DataFrame], np.ndarray] | None = None
    held_out: HeldOut | None = None
    model: str = ""
    megabytes: float | None = None


def measure_seconds(action: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    action()
    return time.perf_counter() - start_time


def predict_out_of_fold(split: Split, fit_rows: Callable[..., object]) -> HeldOut | None:
    """Predict out of fold, for choosing a threshold. This is excluded from a peer's fit time."""
    if not split.is_binary:
        return None
    probabilities = np.zeros((len(split.y), 2))
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(split.X, split.y):
        probabilities[test] = fit_rows(train).predict_proba(split.X.iloc[test])
    return split.y, probabilities


@contextmanager
def fit_lightgbm(split: Split) -> Iterator[FittedTool]:
    from lightgbm import LGBMClassifier

    def fit_rows(rows: np.ndarray) -> LGBMClassifier:
        return LGBMClassifier(verbosity=-1, random_state=0).fit(split.X.iloc[rows], split.y[rows])

    start_time = time.perf_counter()
    model = fit_rows(np.arange(len(split.y)))
    seconds = time.perf_counter() - start_time
    yield FittedTool(seconds, model.predict_proba, held_out=predict_out_of_fold(split, fit_rows))


@contextmanager
def fit_flaml(split: Split, budget: float) -> Iterator[FittedTool]:
    from flaml import AutoML

    config = {"task": "classification", "seed": 0, "verbose": 0, "mlflow_logging": False}
    # Augmentation leaks minority rows into validation, but FLAML fails on a tiny class without it.
    needs_augmentation = np.bincount(split.y).min() < 20 and not split.is_binary
    config |= {
        "metric": "ap" if split.is_binary else "log_loss",
        "auto_augment": bool(needs_augmentation),
    }
    if not split.is_binary and len(split.y) > 50_000:
        # On such a table, its CatBoost runs for minutes past any budget.
        config["estimator_list"] = ["lgbm", "rf", "xgboost", "extra_tree", "xgb_limitdepth"]
    automl = AutoML(**config)
    seconds = measure_seconds(lambda: automl.fit(split.X, split.y, time_budget=budget))

    def fit_rows(rows: np.ndarray) -> AutoML:
        refitted_automl, best_name = AutoML(**config), automl.best_estimator
        start = {
            best_name: {
                key: value
                for key, value in automl.best_config.items()
                if key != "FLAML_sample_size"
            }
        }
        X, y = split.X.iloc[rows], split.y[rows]
        refitted_automl.fit(X, y, max_iter=1, estimator_list=[best_name], starting_points=start)
        return refitted_automl

    held_out = predict_out_of_fold(split, fit_rows)
    yield FittedTool(seconds, automl.predict_proba, held_out=held_out, model=automl.best_estimator)


@contextmanager
def fit_autogluon(split: Split, **config: object) -> Iterator[FittedTool]:
    from autogluon.tabular import TabularPredictor

    metric, directory = "average_precision" if split.is_binary else "log_loss", tempfile.mkdtemp()
    predictor = TabularPredictor("label", eval_metric=metric, path=directory, verbosity=0)
    table = split.X.assign(label=split.y)
    seconds = measure_seconds(lambda: predictor.fit(table, time_limit=60, **config))
    best_name = predictor.model_best
    probabilities = predictor.predict_proba_multi(models=[best_name])[best_name]
    predictor.persist()
    yield FittedTool(
        seconds,
        lambda X: predictor.predict_proba(X).to_numpy(),
        held_out=(table["label"].loc[probabilities.index].to_numpy(), probabilities.to_numpy()),
        model=f"{len(predictor.model_names())} models",
    )
    shutil.rmtree(directory)


def load_held_out_base(split: Split) -> object:
    import imbauto

    return imbauto.KnowledgeBase.shipped().without([split.family])


@contextmanager
def fit_imbauto(split: Split, **parameters: float) -> Iterator[FittedTool]:
    import imbauto

    model = imbauto.ImbAutoClassifier(
        objective="average_precision",
        knowledge_base=load_held_out_base(split),
        **parameters | split.options,
    )
    times = None if split.later_events is None else "time"
    seconds = measure_seconds(lambda: model.fit(split.X, split.y, times=times))
    if split.later_events is not None:
        model = model.with_history(split.later_events, split.later_events["target"])
    trial_count = model.leaderboard_["status"].eq("done").sum()
    model.save(path := Path("model"))
    megabytes = path.stat().st_size / 1e6
    yield FittedTool(
        seconds, model.predict_proba, model.predict, None, f"{trial_count} trials", megabytes
    )


@contextmanager
def fit_top_recommendation(split: Split) -> Iterator[FittedTool]:
    import imbauto

    knowledge_base, start_time = load_held_out_base(split), time.perf_counter()
    recommendation = imbauto.recommend(
        split.X, split.y, 1, "average_precision", knowledge_base=knowledge_base
    )[0]
    pipeline = recommendation.build().fit(split.X, split.y)
    seconds = time.perf_counter() - start_time
    yield FittedTool(seconds, pipeline.predict_proba, pipeline.predict, model=recommendation.name)


PEERS = {
    "LightGBM": fit_lightgbm,
    "FLAML, 10 s": partial(fit_flaml, budget=10),
    "FLAML, 60 s": partial(fit_flaml, budget=60),
    "AutoGluon default, 60 s": fit_autogluon,
    # With a 60 s limit, stacking leaves too little time for the base models.
    "AutoGluon best, 60 s": partial(
        fit_autogluon,
        presets="best_quality",
        dynamic_stacking=False,
        num_stack_levels=0,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    ),
}
IMBAUTO_TOOLS = {
    "first recommendation": fit_top_recommendation,
    "imbauto, 1 s": partial(fit_imbauto, time_budget=1),
    "imbauto, 10 s": partial(fit_imbauto, time_budget=10),
    "imbauto, default": fit_imbauto,
}

"""Specs of the meta-regressors: the five in Barella (2021), and `regret_process`."""

__lazy_modules__ = [
    "imbauto_plugins.meta_regressors.neighbours",
    "imbauto_plugins.meta_regressors.regret",
    "sklearn.dummy",
    "sklearn.ensemble",
    "sklearn.linear_model",
    "sklearn.multioutput",
    "sklearn.svm",
]

from collections.abc import Iterator
from typing import Any

from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso
from sklearn.multioutput import MultiOutputRegressor
from sklearn.svm import SVR

from imbauto import Context, MetaRegressorSpec, hookimpl
from imbauto_plugins.meta_regressors.neighbours import WeightedNeighbours
from imbauto_plugins.meta_regressors.regret import RegretProcess


def make_median(context: Context) -> Any:
    return DummyRegressor(strategy="median")


def make_knn(context: Context) -> Any:
    return WeightedNeighbours()


def make_lasso(context: Context) -> Any:
    return Lasso(alpha=0.005, tol=1e-2, precompute=True)


def make_random_forest(context: Context) -> Any:
    return RandomForestRegressor(
        100, max_features=1 / 3, min_samples_leaf=3, random_state=context.seed
    )


def make_svr(context: Context) -> Any:
    return MultiOutputRegressor(SVR(C=0.5, epsilon=0.01))


def make_regret_process(context: Context) -> Any:
    return RegretProcess(context.meta_features)


@hookimpl
def imbauto_meta_regressors() -> Iterator[MetaRegressorSpec]:
    for factory, summary in [
        (make_regret_process, "Predicts a table's best score, and each candidate's regret."),
        (make_random_forest, "A random forest over all candidates' scores."),
        (make_knn, "The distance-weighted mean of the nearest datasets."),
        (make_lasso, "A sparse linear model for each candidate."),
        (make_svr, "Support vector regression for each candidate."),
        (make_median, "The baseline: each candidate's median score, for every table."),
    ]:
        name = factory.__name__.removeprefix("make_")
        yield MetaRegressorSpec(name=name, summary=summary, factory=factory)

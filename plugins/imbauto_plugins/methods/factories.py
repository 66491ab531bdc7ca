"""Method factories. Implementations are imported lazily, so that listing plugins is fast."""

__lazy_modules__ = [
    "imbauto_plugins.methods.bagging",
    "imbauto_plugins.methods.balanced_forest",
    "imbauto_plugins.methods.boosting",
    "imbauto_plugins.methods.cascade",
    "imbauto_plugins.methods.cost_boosting",
    "imbauto_plugins.methods.generated.generator",
    "imbauto_plugins.methods.moea.fitness",
    "imbauto_plugins.methods.moea.selector",
    "imbauto_plugins.methods.one_class",
    "imbauto_plugins.methods.self_paced",
    "imbauto_plugins.methods.weighting",
    "imbauto_plugins.resamplers.random",
    "imbauto_plugins.resamplers.smote",
]

from typing import Any

import numpy as np

import imbauto
from imbauto import Context, Requirements
from imbauto_plugins.methods.bagging import Bagging
from imbauto_plugins.methods.balanced_forest import BalancedForest
from imbauto_plugins.methods.boosting import Boosting
from imbauto_plugins.methods.cascade import BalanceCascade
from imbauto_plugins.methods.cost_boosting import AdaCost, AdaUBoost, AsymBoost
from imbauto_plugins.methods.generated.generator import FeatureGenerator
from imbauto_plugins.methods.moea.fitness import get_unwrapped_tree
from imbauto_plugins.methods.moea.selector import Moea
from imbauto_plugins.methods.one_class import IsolationForestClassifier, OneClassSvm
from imbauto_plugins.methods.self_paced import SelfPaced
from imbauto_plugins.methods.weighting import Weighted
from imbauto_plugins.resamplers import factories as resamplers
from imbauto_plugins.resamplers.random import Bootstrap, RandomUnder, UnderBootstrap
from imbauto_plugins.resamplers.smote import SmoteBag
from imbauto_plugins.settings import ANY_COLUMNS, validate_integer, validate_number, validate_rate

SMOTEBAGGING_STEPS = 10
GENERATED_COLUMNS = 24


def make_weighted(context: Context, estimator: Any, power: float = 1.0) -> Any:
    return Weighted(estimator, validate_number("power", power, 0, 2))


def make_generated(context: Context, estimator: Any, least_gain: float = 16.0) -> Any:
    least_gain = validate_number("least_gain", least_gain, 0)
    return FeatureGenerator(
        estimator, context.levels, context.positive, GENERATED_COLUMNS, least_gain, context.seed
    )


def make_bagging(context: Context, estimator: Any, members: int = 10, share: float = 1.0) -> Any:
    sampler = Bootstrap(validate_number("share", share, 0.01, 1))
    return _make_bagging_ensemble(
        context, [imbauto.Resampled(sampler, estimator, context, ANY_COLUMNS)], members
    )


def make_underbagging(
    context: Context, estimator: Any, members: int = 10, rate: float = 1.0, bootstrap: bool = True
) -> Any:
    sampler = (UnderBootstrap if bootstrap else RandomUnder)(validate_rate(rate))
    return _make_bagging_ensemble(
        context, [imbauto.Resampled(sampler, estimator, context, ANY_COLUMNS)], members
    )


def make_smotebagging(
    context: Context, estimator: Any, members: int = 10, neighbours: int = 5
) -> Any:
    step_count = min(validate_integer("members", members), SMOTEBAGGING_STEPS)
    samplers = [
        SmoteBag((step_index + 1) / step_count, validate_integer("neighbours", neighbours))
        for step_index in range(step_count)
    ]
    estimators = [
        imbauto.Resampled(sampler, estimator, context, Requirements()) for sampler in samplers
    ]
    return _make_bagging_ensemble(context, estimators, members)


def make_boosting(
    context: Context, estimator: Any, members: int = 10, learning_rate: float = 1.0
) -> Any:
    learning_rate = validate_number("learning_rate", learning_rate, 1e-6, 2)
    return Boosting(estimator, validate_integer("members", members), learning_rate, context.seed)


def make_underboosting(
    context: Context,
    estimator: Any,
    members: int = 10,
    learning_rate: float = 1.0,
    rate: float = 1.0,
) -> Any:
    sampler = resamplers.make_random_under(context, rate)
    member = imbauto.Resampled(sampler, estimator, context, ANY_COLUMNS)
    return make_boosting(context, member, members, learning_rate)


def make_smoteboost(
    context: Context,
    estimator: Any,
    members: int = 10,
    learning_rate: float = 1.0,
    rate: float = 1.0,
) -> Any:
    member = imbauto.Resampled(
        resamplers.make_smote(context, rate), estimator, context, Requirements()
    )
    return make_boosting(context, member, members, learning_rate)


def make_cost_boosting(
    name: str,
    context: Context,
    estimator: Any,
    members: int = 10,
    learning_rate: float = 1.0,
    power: float = 1.0,
) -> Any:
    booster_class = {"adacost": AdaCost, "adauboost": AdaUBoost, "asymboost": AsymBoost}[name]
    parameters = make_boosting(context, estimator, members, learning_rate).get_params(deep=False)
    return booster_class(**parameters, power=validate_number("power", power, 0, 2))


def make_balance_cascade(
    context: Context, estimator: Any, members: int = 4, rounds: int = 10
) -> Any:
    booster = make_boosting(context, estimator, validate_integer("rounds", rounds))
    return BalanceCascade(booster, validate_integer("members", members), context.seed)


def make_easy_ensemble(context: Context, estimator: Any, members: int = 4, rounds: int = 10) -> Any:
    booster = make_boosting(context, estimator, validate_integer("rounds", rounds))
    return make_underbagging(context, booster, members, bootstrap=False)


def make_self_paced(context: Context, estimator: Any, members: int = 10, bins: int = 10) -> Any:
    return SelfPaced(
        estimator,
        validate_integer("members", members),
        validate_integer("bins", bins),
        context.seed,
    )


def make_balanced_random_forest(
    context: Context, trees: int = 100, max_features: float | None = None
) -> Any:
    feature_fraction = (
        None if max_features is None else validate_number("max_features", max_features, 1e-6, 1)
    )
    return BalancedForest(
        False,
        validate_integer("trees", trees),
        feature_fraction,
        threads=context.threads,
        random_state=context.seed,
    )


def make_one_class_svm(
    context: Context, *, kernel: str, nu: float = 0.1, gamma: float = 1.0
) -> Any:
    nu, gamma = validate_number("nu", nu, 1e-6, 0.99), validate_number("gamma", gamma, 1e-9)
    return OneClassSvm(_get_minority_class(context), kernel, nu, gamma)


def make_isolation_forest(context: Context, trees: int = 100) -> Any:
    return IsolationForestClassifier(
        _get_minority_class(context), validate_integer("trees", trees), context.seed
    )


def make_moea(
    context: Context,
    estimator: Any,
    population: int | None = None,
    generations: int | None = None,
    validation: float = 0.0,
    balanced: bool = True,
    searches: int = 1,
    point: int | None = 0,
) -> Any:
    # The paper's 6,000 fits take seconds with the compiled tree, and up to an hour with others.
    default_size = (60, 100) if get_unwrapped_tree(estimator) else (20, 10)
    return Moea(
        estimator,
        validate_integer(
            "population", default_size[0] if population is None else population, low=2
        ),
        validate_integer("generations", default_size[1] if generations is None else generations),
        validate_number("validation", validation, 0, 0.9),
        bool(balanced),
        validate_integer("searches", searches),
        None if point is None else validate_integer("point", point, low=0),
        context.seed,
    )


def make_moea_ensemble(
    context: Context,
    estimator: Any,
    searches: int | None = None,
    population: int = 8,
    generations: int = 3,
    validation: float = 0.33,
) -> Any:
    if searches is None:
        searches = 40 if get_unwrapped_tree(estimator) else 10
    return make_moea(context, estimator, population, generations, validation, True, searches, None)


def _make_bagging_ensemble(context: Context, estimators: list[Any], members: int) -> Any:
    return Bagging(estimators, validate_integer("members", members), context.seed)


def _get_minority_class(context: Context) -> int:
    """Return the smaller class before any resampling, or the positive one if sizes are equal."""
    is_balanced = len(set(context.class_counts)) < 2
    return context.positive if is_balanced else int(np.argmin(context.class_counts))

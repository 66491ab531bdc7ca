"""Specs and factories of the main learners: boosted trees, forests, logistic models, networks."""

__lazy_modules__ = [
    "imbauto_plugins.learners.bases",
    "imbauto_plugins.learners.boosting",
    "imbauto_plugins.learners.focused.boosting",
    "imbauto_plugins.learners.forests",
    "imbauto_plugins.learners.guidance",
    "imbauto_plugins.learners.lightgbm_parameters",
    "imbauto_plugins.learners.monotone",
    "imbauto_plugins.learners.network",
    "sklearn.linear_model",
]

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.linear_model import LogisticRegression

from imbauto import (
    Choice,
    Context,
    ImbAutoError,
    LearnerSpec,
    NotApplicableError,
    Range,
    Requirements,
    hookimpl,
)
from imbauto_plugins.learners.bases import ExpandedLogistic, KernelFeatures, PiecewiseLinearEncoder
from imbauto_plugins.learners.boosting import BoostedTrees
from imbauto_plugins.learners.focused import DEFAULTS
from imbauto_plugins.learners.focused.boosting import FocusedTrees
from imbauto_plugins.learners.forests import Forest
from imbauto_plugins.learners.guidance import TreeGuidedEncoder
from imbauto_plugins.learners.lightgbm_parameters import merge_parameters
from imbauto_plugins.learners.monotone import MonotoneLogistic, get_directions
from imbauto_plugins.learners.network import GuidedNetwork, Network
from imbauto_plugins.settings import (
    ANY_COLUMNS,
    MONOTONE,
    MONOTONE_ANY_COLUMNS,
    validate_integer,
    validate_number,
)

BOOSTING_SPACE: dict[str, Range | Choice] = {
    "n_estimators": Range(50, 1000, log=True),
    "learning_rate": Range(0.01, 0.2, log=True),
    "num_leaves": Range(2, 128, log=True),
    "min_child_samples": Range(2, 100, log=True),
    "colsample_bytree": Range(0.15, 1.0),
    "subsample": Range(0.5, 1.0),
    "reg_lambda": Range(0.01, 50.0, log=True),
}
FOCUSED_SPACE = BOOSTING_SPACE | {"cuts": Range(1, 255, log=True)}
FOCUSED_SPEEDUP_EXPONENTS = {"n_estimators": -1.0, "learning_rate": 0.85}
NETWORK_SPACE: dict[str, Range | Choice] = {
    "epochs": Range(8, 80, log=True),
    "dropout": Range(0.0, 0.5),
    "weight_decay": Range(0.01, 2.0, log=True),
}
FOREST_SPACE: dict[str, Range | Choice] = {
    "max_features": Range(0.05, 0.9, log=True),
    "min_samples_leaf": Range(1, 20, log=True),
}
REGULARISED_PRESET: dict[str, Any] = {
    "learning_rate": 0.04,
    "n_estimators": 250,
    "subsample": 0.8,
    "colsample_bytree": 0.7,
    "min_child_samples": 10,
    "reg_lambda": 3.0,
    "min_data_per_group": 20,
    "cat_l2": 20.0,
    "max_bin": 255,
}


def build_lightgbm(preset: dict[str, Any], context: Context, /, **hyperparameters: Any) -> Any:
    overrides = {
        name: value
        for name, value in hyperparameters.items()
        if name not in preset or value != preset[name]
    }
    defaults = {"seed": context.seed, "num_threads": context.threads, **preset}
    parameters = merge_parameters(defaults, overrides, len(context.class_counts))
    if context.monotone_constraints:
        parameters["monotone_constraints"] = get_directions(context)
    return BoostedTrees(parameters, context.levels)


def make_lightgbm_factory(**preset: Any) -> Callable[..., Any]:
    """Return a LightGBM factory with `preset` as its default hyperparameters."""
    return partial(build_lightgbm, preset, **preset)


def make_focused_trees(
    context: Context,
    n_estimators: int = DEFAULTS["n_estimators"],
    learning_rate: float = DEFAULTS["learning_rate"],
    num_leaves: int = DEFAULTS["num_leaves"],
    min_child_samples: int = DEFAULTS["min_child_samples"],
    colsample_bytree: float = DEFAULTS["colsample_bytree"],
    subsample: float = DEFAULTS["subsample"],
    reg_lambda: float = DEFAULTS["reg_lambda"],
    max_bin: int = DEFAULTS["max_bin"],
    cuts: int = DEFAULTS["cuts"],
    focus: float = DEFAULTS["focus"],
) -> Any:
    return FocusedTrees(
        context.levels,
        validate_integer("n_estimators", n_estimators),
        validate_number("learning_rate", learning_rate, 1e-6, 1),
        validate_integer("num_leaves", num_leaves, low=2, high=256),
        validate_integer("min_child_samples", min_child_samples),
        validate_number("colsample_bytree", colsample_bytree, 1e-6, 1),
        validate_number("subsample", subsample, 0.01, 1),
        validate_number("reg_lambda", reg_lambda, 0, 1e6),
        validate_integer("max_bin", max_bin, low=2, high=255),
        validate_integer("cuts", cuts),
        validate_number("focus", focus, 0, 1e6),
        context.seed,
    )


def make_forest(
    context: Context,
    extra: bool,
    n_estimators: int = 100,
    max_features: float | None = None,
    min_samples_leaf: int = 1,
    max_samples: float = 1.0,
) -> Any:
    if extra and max_samples != 1:
        raise ImbAutoError(
            f"max_samples must be 1 for extra trees, which use every row; got {max_samples!r}."
        )
    return Forest(
        extra,
        validate_integer("n_estimators", n_estimators),
        None if max_features is None else validate_number("max_features", max_features, 1e-6, 1),
        validate_integer("min_samples_leaf", min_samples_leaf),
        validate_number("max_samples", max_samples, 1e-6, 1),
        context.threads,
        context.seed,
    )


def make_logistic(context: Context, C: float = 1.0, l1_ratio: float = 0.0) -> Any:
    if context.monotone_constraints:
        if l1_ratio:
            raise NotApplicableError(
                f"l1_ratio of logistic must be 0 with monotone_constraints; got {l1_ratio!r}."
            )
        return MonotoneLogistic(get_directions(context), None, C)
    if not l1_ratio:
        return LogisticRegression(C=C, max_iter=200)
    solver = "liblinear" if l1_ratio == 1 and len(context.class_counts) == 2 else "saga"
    return LogisticRegression(
        C=C, l1_ratio=l1_ratio, solver=solver, tol=1e-3, random_state=context.seed
    )


def make_spline_logistic(context: Context, C: float = 1.0, knots: int = 6) -> Any:
    if context.monotone_constraints:
        return MonotoneLogistic(get_directions(context), PiecewiseLinearEncoder(knots), C)
    return ExpandedLogistic(PiecewiseLinearEncoder(knots), C)


def make_guided_logistic(context: Context, C: float = 0.3, knots: int = 8, leaves: int = 5) -> Any:
    leaves = validate_integer("leaves", leaves, low=2, high=256)
    return ExpandedLogistic(
        TreeGuidedEncoder(validate_integer("knots", knots), 0.25, leaves, context.seed), C
    )


def make_nystroem_logistic(
    context: Context, C: float = 10.0, gamma: float = 0.5, landmarks: int = 300
) -> Any:
    return ExpandedLogistic(KernelFeatures(gamma, landmarks, context.seed), C)


def make_neural_net(
    context: Context,
    width: int = 96,
    epochs: int = 10,
    dropout: float = 0.15,
    weight_decay: float = 1.0,
    knots: int = 4,
) -> Any:
    return Network(
        validate_integer("width", width, low=2),
        validate_integer("epochs", epochs),
        validate_number("dropout", dropout, 0, 0.95),
        validate_number("weight_decay", weight_decay, 0),
        validate_integer("knots", knots, low=0),
        context.seed,
    )


def make_guided_net(
    context: Context,
    width: int = 96,
    epochs: int = 12,
    dropout: float = 0.25,
    weight_decay: float = 1.0,
    knots: int = 4,
) -> Any:
    base_network = make_neural_net(
        context, width, epochs, dropout, weight_decay, validate_integer("knots", knots)
    )
    return GuidedNetwork(**base_network.get_params())


@hookimpl
def imbauto_learners() -> Iterator[LearnerSpec]:
    make_regularised_factory = partial(make_lightgbm_factory, **REGULARISED_PRESET)
    make_encoded_spec = partial(LearnerSpec, space=BOOSTING_SPACE, requirements=MONOTONE)
    make_lightgbm_spec = partial(make_encoded_spec, requirements=MONOTONE_ANY_COLUMNS)
    yield make_lightgbm_spec(
        name="lightgbm",
        summary="LightGBM with its default settings.",
        factory=make_lightgbm_factory(),
    )
    yield make_lightgbm_spec(
        name="lightgbm_small",
        summary="LightGBM with small, regularised trees.",
        factory=make_regularised_factory(num_leaves=8),
    )
    yield make_lightgbm_spec(
        name="lightgbm_extra",
        summary="LightGBM with random split points.",
        factory=make_regularised_factory(
            num_leaves=24,
            extra_trees=True,
            max_bin=63,
            min_child_samples=5,
            reg_lambda=1.0,
        ),
    )
    yield make_lightgbm_spec(
        name="lightgbm_varied",
        summary="LightGBM with small leaves and feature subsampling at each split.",
        factory=make_regularised_factory(
            num_leaves=16,
            n_estimators=330,
            learning_rate=0.03,
            feature_fraction_bynode=0.3,
            colsample_bytree=1.0,
            subsample=0.6,
            min_child_samples=3,
            reg_lambda=0.3,
            max_cat_threshold=8,
            max_bin=127,
        ),
    )
    yield make_encoded_spec(
        name="lightgbm_encoded",
        summary="LightGBM on one-hot and target-encoded features, without categorical splits.",
        factory=make_regularised_factory(num_leaves=16, max_bin=127),
    )
    make_focused_spec = partial(
        LearnerSpec,
        factory=make_focused_trees,
        space=FOCUSED_SPACE,
        haste=FOCUSED_SPEEDUP_EXPONENTS,
    )
    yield make_focused_spec(
        name="focused_trees",
        summary="Fast boosted trees, each fitted on rows sampled by gradient magnitude.",
        requirements=ANY_COLUMNS,
    )
    yield make_focused_spec(
        name="focused_encoded", summary="Focused trees on one-hot and target-encoded features."
    )
    yield LearnerSpec(
        name="extra_trees",
        summary="Extremely randomised trees.",
        factory=partial(make_forest, extra=True),
        space=FOREST_SPACE,
    )
    yield LearnerSpec(
        name="extra_trees_coded",
        summary="Extra trees that split on ordinal category codes, which can isolate levels.",
        factory=partial(make_forest, extra=True),
        space=FOREST_SPACE,
        requirements=Requirements(accepts_categories=True),
    )
    yield LearnerSpec(
        name="random_forest",
        summary="A random forest.",
        factory=partial(make_forest, extra=False),
        space=FOREST_SPACE,
    )
    penalty_space = {"C": Range(0.001, 100.0, log=True)}
    yield LearnerSpec(
        name="logistic",
        requirements=replace(MONOTONE, accepts_sparse=True),
        summary="Ridge logistic regression.",
        factory=make_logistic,
        space=penalty_space,
    )
    yield LearnerSpec(
        name="lasso_logistic",
        requirements=Requirements(accepts_sparse=True),
        summary="Logistic regression with an L1 penalty, which selects features.",
        factory=partial(make_logistic, C=0.3, l1_ratio=1.0),
        space=penalty_space,
    )
    yield LearnerSpec(
        name="spline_logistic",
        requirements=MONOTONE,
        summary="Logistic regression on piecewise-linear splines.",
        factory=make_spline_logistic,
        space={"C": Range(0.01, 10.0, log=True), "knots": Range(2, 16, log=True)},
    )
    yield LearnerSpec(
        name="guided_logistic",
        summary="Logistic regression on splines with knots at boosted trees' split thresholds.",
        factory=make_guided_logistic,
        space={"C": Range(0.01, 10.0, log=True), "knots": Range(2, 16, log=True)},
    )
    yield LearnerSpec(
        name="nystroem_logistic",
        summary="Logistic regression on a Nyström approximation of a Gaussian kernel.",
        factory=make_nystroem_logistic,
        space={"C": Range(0.3, 300.0, log=True), "gamma": Range(0.05, 5.0, log=True)},
    )
    yield LearnerSpec(
        name="neural_net",
        summary="A small neural network with dropout.",
        factory=make_neural_net,
        space=NETWORK_SPACE | {"knots": Choice((0, 4, 8))},
    )
    yield LearnerSpec(
        name="guided_net",
        summary="A small neural network on features and knots selected by boosted trees.",
        factory=make_guided_net,
        space=NETWORK_SPACE | {"knots": Range(2, 12, log=True)},
    )

"""Specs of the imbalance methods: class weights, ensembles, selectors and one-class models."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from imbauto import MethodSpec, Range, Requirements, hookimpl
from imbauto_plugins.methods import factories
from imbauto_plugins.settings import ANY_COLUMNS, MONOTONE_ANY_COLUMNS, make_spec

ENSEMBLE_SPACE = {"members": Range(5, 50, log=True)}
BOOSTING_SPACE = ENSEMBLE_SPACE | {"learning_rate": Range(0.1, 1.0, log=True)}
POWER_SPACE = {"power": Range(0.2, 1.0)}
COST_BOOSTING_SUMMARIES = {
    "adacost": "AdaCost: AdaBoost whose costly rows gain weight faster and lose it more slowly.",
    "adauboost": "AdaUBoost: AdaBoost from class weights, with smaller updates for costly rows.",
    "asymboost": "AsymBoost: AdaBoost that spreads the class weights over its rounds.",
}
TWO_MINORITY_ROWS = replace(ANY_COLUMNS, min_minority_rows=2)

make_wrapper_spec = partial(make_spec, MethodSpec, requirements=ANY_COLUMNS)
make_classifier_spec = partial(make_spec, MethodSpec, takes_learner=False)


@hookimpl
def imbauto_methods() -> Iterator[MethodSpec]:
    yield make_wrapper_spec(
        factories.make_weighted,
        "Weight the classes equally.",
        POWER_SPACE,
        requirements=replace(MONOTONE_ANY_COLUMNS, accepts_sparse=True),
    )
    yield make_wrapper_spec(
        factories.make_generated,
        "Add arithmetic features and target-encoded column combinations.",
        {"least_gain": Range(6.0, 40.0, log=True)},
        adds_columns=factories.GENERATED_COLUMNS,
    )
    yield from _list_ensembles()
    yield from _list_selectors()
    yield from _list_one_class_models()


def _list_ensembles() -> Iterator[MethodSpec]:
    yield make_wrapper_spec(
        factories.make_bagging, "Average members fitted on bootstraps.", ENSEMBLE_SPACE
    )
    yield make_wrapper_spec(
        factories.make_underbagging,
        "Average members fitted on the minority rows and a sample of the majority.",
        ENSEMBLE_SPACE | {"rate": Range(0.7, 1.0)},
    )
    yield make_wrapper_spec(
        factories.make_smotebagging,
        "Average members fitted on bootstrapped and SMOTE rows.",
        ENSEMBLE_SPACE,
        requirements=TWO_MINORITY_ROWS,
    )
    yield make_wrapper_spec(factories.make_boosting, "AdaBoost.", BOOSTING_SPACE)
    yield make_wrapper_spec(
        factories.make_underboosting,
        "RUSBoost: AdaBoost, undersampling each round.",
        BOOSTING_SPACE,
    )
    yield make_wrapper_spec(
        factories.make_smoteboost,
        "AdaBoost with new SMOTE rows each round.",
        BOOSTING_SPACE,
        requirements=TWO_MINORITY_ROWS,
    )
    for name, summary in COST_BOOSTING_SUMMARIES.items():
        yield make_wrapper_spec(
            partial(factories.make_cost_boosting, name),
            summary,
            BOOSTING_SPACE | POWER_SPACE,
            name=name,
        )
    yield make_wrapper_spec(
        factories.make_balance_cascade,
        "BalanceCascade: AdaBoost on balanced samples of ever harder majority rows.",
        {"members": Range(3, 12)},
    )
    yield make_wrapper_spec(
        factories.make_easy_ensemble, "UnderBagging of AdaBoost.", {"members": Range(3, 12)}
    )
    yield make_wrapper_spec(
        factories.make_self_paced,
        "Undersample by the earlier members' classification hardness.",
        ENSEMBLE_SPACE,
    )
    yield make_classifier_spec(
        factories.make_balanced_random_forest,
        "A random forest whose trees are fitted on balanced bootstraps.",
        {"max_features": Range(0.05, 0.9, log=True)},
    )


def _list_selectors() -> Iterator[MethodSpec]:
    yield make_wrapper_spec(
        factories.make_moea,
        "Choose rows and columns by NSGA-II.",
        {"generations": Range(5, 100, log=True)},
        requirements=replace(ANY_COLUMNS, max_rows=20_000),
    )
    yield make_wrapper_spec(
        factories.make_moea_ensemble,
        "Average the fronts of short NSGA-II searches, scored on held-out rows.",
        {"searches": Range(5, 50, log=True)},
        requirements=replace(TWO_MINORITY_ROWS, max_rows=200_000),
    )


def _list_one_class_models() -> Iterator[MethodSpec]:
    for kernel in ("rbf", "linear", "poly", "sigmoid"):
        yield make_classifier_spec(
            partial(factories.make_one_class_svm, kernel=kernel),
            f"One-class SVM of the majority class, {kernel} kernel.",
            {"nu": Range(0.02, 0.5, log=True)},
            Requirements(binary_only=True, max_rows=30_000),
            name=f"one_class_svm_{kernel}",
            keeps_rows=True,
        )
    yield make_classifier_spec(
        factories.make_isolation_forest,
        "Isolation forest of the majority class.",
        {},
        Requirements(binary_only=True),
    )

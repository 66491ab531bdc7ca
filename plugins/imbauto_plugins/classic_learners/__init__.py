"""Specs of the classic learners: SVMs, kNN, naive Bayes, MLP, RIPPER and C4.5."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from imbauto import Choice, LearnerSpec, Range, Requirements, hookimpl
from imbauto_plugins.classic_learners import factories
from imbauto_plugins.settings import ANY_COLUMNS, make_spec

COST_SPACE = {"C": Range(0.03, 100.0, log=True)}
KERNEL_SPACE = COST_SPACE | {"gamma": Range(0.05, 10.0, log=True)}
MIN_ROWS_SPACE = {"min_rows": Range(1, 20, log=True)}
QUADRATIC_LIMITS = Requirements(max_rows=30_000)

make_learner_spec = partial(make_spec, LearnerSpec)
make_instance_based_spec = partial(make_learner_spec, keeps_rows=True)


@hookimpl
def imbauto_learners() -> Iterator[LearnerSpec]:
    yield make_instance_based_spec(
        factories.make_svm_rbf,
        "Support vector machine, radial kernel.",
        KERNEL_SPACE,
        QUADRATIC_LIMITS,
    )
    yield make_learner_spec(
        factories.make_svm_linear,
        "Support vector machine, linear.",
        COST_SPACE,
        Requirements(accepts_sparse=True),
    )
    yield make_instance_based_spec(
        factories.make_svm_poly,
        "Support vector machine, polynomial kernel.",
        COST_SPACE | {"degree": Choice((2, 3))},
        QUADRATIC_LIMITS,
    )
    yield make_instance_based_spec(
        factories.make_svm_sigmoid,
        "Support vector machine, sigmoid kernel.",
        COST_SPACE | {"gamma": Range(0.01, 1.0, log=True)},
        QUADRATIC_LIMITS,
    )
    yield make_instance_based_spec(
        factories.make_knn,
        "k-nearest neighbours.",
        {"neighbours": Range(1, 50, log=True)},
        Requirements(max_rows=200_000),
    )
    yield make_learner_spec(
        factories.make_naive_bayes,
        "Naive Bayes for numbers and categories.",
        {"smoothing": Range(0.1, 10.0, log=True)},
        ANY_COLUMNS,
    )
    yield make_learner_spec(
        factories.make_mlp,
        "A neural network with one hidden layer.",
        {"units": Range(4, 64, log=True), "alpha": Range(0.01, 30.0, log=True)},
    )
    yield make_learner_spec(
        factories.make_ripper,
        "RIPPER: a short list of rules.",
        MIN_ROWS_SPACE,
        replace(ANY_COLUMNS, max_rows=100_000),
    )
    yield make_learner_spec(
        factories.make_c45,
        "C4.5: a pruned decision tree.",
        MIN_ROWS_SPACE | {"confidence": Range(0.05, 0.5)},
        ANY_COLUMNS,
    )

"""Specs of the oversamplers, undersamplers and cleaning methods."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from imbauto import Choice, Range, Requirements, ResamplerSpec, hookimpl
from imbauto_plugins.resamplers import factories
from imbauto_plugins.settings import ANY_COLUMNS, make_spec

OVERSAMPLING_SPACE = {"rate": Range(0.1, 1.0)}
# Undersampling changes little at rates below 0.6.
UNDERSAMPLING_SPACE = {"rate": Range(0.6, 1.0)}
SMOTE_SPACE = OVERSAMPLING_SPACE | {"neighbours": Range(2, 10)}
CLUSTER_SPACE = {"clusters": Range(2, 10)}
ENN_SPACE = {"neighbours": Choice((3, 5, 7))}

ANY_MATRIX = replace(ANY_COLUMNS, accepts_sparse=True)
SMOTE_LIMITS = Requirements(min_minority_rows=2)
# These compare every row with every other, or every minority row with every row.
QUADRATIC_LIMITS = Requirements(max_rows=50_000)
QUADRATIC_SMOTE_LIMITS = Requirements(min_minority_rows=2, max_rows=50_000)
LARGE_TABLE_LIMITS = Requirements(min_minority_rows=2, max_rows=200_000)
SMALL_TABLE_LIMITS = Requirements(min_minority_rows=2, max_rows=20_000)

make_resampler_spec = partial(make_spec, ResamplerSpec)


@hookimpl
def imbauto_resamplers() -> Iterator[ResamplerSpec]:
    yield from _list_oversamplers()
    yield from _list_undersamplers()
    yield from _list_cleaners()


def _list_oversamplers() -> Iterator[ResamplerSpec]:
    yield make_resampler_spec(
        factories.make_random_over,
        "Duplicate minority rows at random.",
        OVERSAMPLING_SPACE,
        ANY_MATRIX,
    )
    yield make_resampler_spec(
        factories.make_rose,
        "Duplicate minority rows with Gaussian noise.",
        OVERSAMPLING_SPACE,
        SMOTE_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_smote,
        "Interpolate between neighbouring minority rows.",
        SMOTE_SPACE,
        SMOTE_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_borderline_smote,
        "SMOTE near the class boundary.",
        SMOTE_SPACE,
        LARGE_TABLE_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_adasyn,
        "SMOTE weighted by the fraction of other-class neighbours.",
        SMOTE_SPACE,
        LARGE_TABLE_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_svm_smote, "SMOTE from the support vectors.", SMOTE_SPACE, SMALL_TABLE_LIMITS
    )
    yield make_resampler_spec(
        factories.make_kmeans_smote,
        "SMOTE in clusters with a high minority fraction.",
        OVERSAMPLING_SPACE | CLUSTER_SPACE,
        SMALL_TABLE_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_smoten,
        "SMOTE for tables of categories only.",
        SMOTE_SPACE,
        Requirements(
            min_minority_rows=2, max_rows=20_000, accepts_categories=True, categorical_only=True
        ),
    )
    yield make_resampler_spec(
        factories.make_cluster_over,
        "Equalise each class's cluster sizes by duplication.",
        OVERSAMPLING_SPACE | CLUSTER_SPACE,
    )
    yield make_resampler_spec(
        factories.make_cluster_smote,
        "Equalise each class's cluster sizes by SMOTE.",
        SMOTE_SPACE | CLUSTER_SPACE,
        QUADRATIC_SMOTE_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_smote_enn,
        "SMOTE, then edited nearest neighbours.",
        SMOTE_SPACE,
        QUADRATIC_SMOTE_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_smote_tomek,
        "SMOTE, then drop Tomek links.",
        SMOTE_SPACE,
        QUADRATIC_SMOTE_LIMITS,
    )


def _list_undersamplers() -> Iterator[ResamplerSpec]:
    yield make_resampler_spec(
        factories.make_random_under,
        "Drop majority rows at random.",
        UNDERSAMPLING_SPACE,
        ANY_MATRIX,
    )
    yield make_resampler_spec(
        factories.make_near_miss,
        "Keep the majority rows nearest to minority rows.",
        UNDERSAMPLING_SPACE | {"version": Choice((1, 2, 3))},
        QUADRATIC_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_cluster_centroids,
        "Replace majority rows by cluster centres.",
        UNDERSAMPLING_SPACE,
        Requirements(max_rows=20_000),
    )
    yield make_resampler_spec(
        factories.make_instance_hardness,
        "Keep the majority rows with the lowest instance hardness.",
        UNDERSAMPLING_SPACE,
        LARGE_TABLE_LIMITS,
    )


def _list_cleaners() -> Iterator[ResamplerSpec]:
    yield make_resampler_spec(
        factories.make_tomek, "Drop the majority row of each Tomek link.", {}, QUADRATIC_LIMITS
    )
    yield make_resampler_spec(
        factories.make_enn,
        "Drop majority rows that their neighbours misclassify.",
        ENN_SPACE,
        QUADRATIC_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_repeated_enn, "ENN until nothing changes.", ENN_SPACE, QUADRATIC_LIMITS
    )
    yield make_resampler_spec(
        factories.make_all_knn,
        "ENN with one neighbour, then two, and so on.",
        ENN_SPACE,
        QUADRATIC_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_neighbourhood_cleaning,
        "ENN, and drop majority rows that misclassify a minority row.",
        ENN_SPACE,
        QUADRATIC_LIMITS,
    )
    yield make_resampler_spec(
        factories.make_condensed, "Keep the majority rows that 1-NN needs.", {}, QUADRATIC_LIMITS
    )
    yield make_resampler_spec(
        factories.make_one_sided, "Condense once, then drop Tomek links.", {}, QUADRATIC_LIMITS
    )

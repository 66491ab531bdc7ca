"""Resampler factories. Implementations are imported lazily, so that listing plugins is fast."""

__lazy_modules__ = [
    "imbauto_plugins.resamplers.adapters",
    "imbauto_plugins.resamplers.clusters",
    "imbauto_plugins.resamplers.condensing",
    "imbauto_plugins.resamplers.random",
    "imbauto_plugins.resamplers.smote",
    "imblearn",
    "sklearn.cluster",
    "sklearn.ensemble",
]

from typing import Any

from imblearn import over_sampling, under_sampling
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier

from imbauto import Context, ImbAutoError
from imbauto_plugins.resamplers.adapters import (
    AllClassCleanerAdapter,
    MajorityCleanerAdapter,
    OversamplerAdapter,
    SmoteWithCleaning,
    UndersamplerAdapter,
)
from imbauto_plugins.resamplers.clusters import ClusterOver, ClusterSmote
from imbauto_plugins.resamplers.condensing import Condensed
from imbauto_plugins.resamplers.random import RandomOver, RandomUnder
from imbauto_plugins.resamplers.smote import Adasyn, BorderlineSmote, Smote
from imbauto_plugins.settings import validate_integer, validate_number, validate_rate


def make_random_over(context: Context, rate: float = 1.0) -> Any:
    return RandomOver(validate_rate(rate), context.seed)


def make_random_under(context: Context, rate: float = 1.0) -> Any:
    return RandomUnder(validate_rate(rate), context.seed)


def make_smote(context: Context, rate: float = 1.0, neighbours: int = 5) -> Any:
    return Smote(validate_rate(rate), validate_integer("neighbours", neighbours), context.seed)


def make_borderline_smote(context: Context, rate: float = 1.0, neighbours: int = 5) -> Any:
    return BorderlineSmote(**make_smote(context, rate, neighbours).get_params())


def make_adasyn(context: Context, rate: float = 1.0, neighbours: int = 5) -> Any:
    return Adasyn(**make_smote(context, rate, neighbours).get_params())


def make_cluster_over(context: Context, rate: float = 1.0, clusters: int = 4) -> Any:
    return ClusterOver(**make_cluster_smote(context, rate, clusters).get_params())


def make_cluster_smote(
    context: Context, rate: float = 1.0, clusters: int = 4, neighbours: int = 5
) -> Any:
    smote_parameters = make_smote(context, rate, neighbours).get_params()
    return ClusterSmote(clusters=validate_integer("clusters", clusters), **smote_parameters)


def make_smote_enn(context: Context, rate: float = 1.0, neighbours: int = 5) -> Any:
    return SmoteWithCleaning(
        make_smote(context, rate, neighbours), AllClassCleanerAdapter(make_enn(context).sampler)
    )


def make_smote_tomek(context: Context, rate: float = 1.0, neighbours: int = 5) -> Any:
    return SmoteWithCleaning(
        make_smote(context, rate, neighbours), AllClassCleanerAdapter(make_tomek(context).sampler)
    )


def make_condensed(context: Context) -> Any:
    return Condensed(context.seed)


def make_svm_smote(context: Context, rate: float = 1.0, neighbours: int = 5) -> Any:
    return _make_oversampler(
        "SVMSMOTE", context, rate, k_neighbors=validate_integer("neighbours", neighbours)
    )


def make_kmeans_smote(
    context: Context, rate: float = 1.0, clusters: int = 8, neighbours: int = 2
) -> Any:
    return _make_oversampler(
        "KMeansSMOTE",
        context,
        rate,
        kmeans_estimator=KMeans(validate_integer("clusters", clusters), n_init=1),
        k_neighbors=validate_integer("neighbours", neighbours),
        # The default threshold, a minority fraction of 0.5, is rarely met on imbalanced data.
        cluster_balance_threshold=context.minority_rows / context.rows,
        # The default increases with the column count, and overflows on wide tables.
        density_exponent=2,
    )


def make_smoten(context: Context, rate: float = 1.0, neighbours: int = 5) -> Any:
    return _make_oversampler(
        "SMOTEN", context, rate, k_neighbors=validate_integer("neighbours", neighbours)
    )


def make_rose(context: Context, rate: float = 1.0, shrinkage: float = 1.0) -> Any:
    return _make_oversampler(
        "RandomOverSampler", context, rate, shrinkage=validate_number("shrinkage", shrinkage, 0)
    )


def make_near_miss(context: Context, rate: float = 1.0, version: int = 1) -> Any:
    if version not in (1, 2, 3):
        raise ImbAutoError(f"near_miss version must be 1, 2 or 3; got {version!r}.")
    return _make_undersampler("NearMiss", context, rate, version=version)


def make_cluster_centroids(context: Context, rate: float = 1.0) -> Any:
    kmeans = KMeans(init="random", n_init=1, max_iter=30)
    return _make_undersampler("ClusterCentroids", context, rate, estimator=kmeans)


def make_instance_hardness(context: Context, rate: float = 1.0) -> Any:
    forest = RandomForestClassifier(30, n_jobs=context.threads)
    return _make_undersampler("InstanceHardnessThreshold", context, rate, estimator=forest, cv=3)


def make_tomek(context: Context) -> Any:
    return _make_cleaner("TomekLinks", context)


def make_one_sided(context: Context) -> Any:
    return _make_cleaner("OneSidedSelection", context)


def make_enn(context: Context, neighbours: int = 3) -> Any:
    return _make_enn_cleaner("EditedNearestNeighbours", context, neighbours)


def make_repeated_enn(context: Context, neighbours: int = 3) -> Any:
    return _make_enn_cleaner("RepeatedEditedNearestNeighbours", context, neighbours)


def make_all_knn(context: Context, neighbours: int = 3) -> Any:
    return _make_enn_cleaner("AllKNN", context, neighbours)


def make_neighbourhood_cleaning(context: Context, neighbours: int = 3) -> Any:
    return _make_cleaner(
        "NeighbourhoodCleaningRule", context, n_neighbors=validate_integer("neighbours", neighbours)
    )


def _make_oversampler(name: str, context: Context, rate: float, **parameters: Any) -> Any:

    return OversamplerAdapter(
        getattr(over_sampling, name)(**parameters), validate_rate(rate), context.seed
    )


def _make_undersampler(name: str, context: Context, rate: float, **parameters: Any) -> Any:

    return UndersamplerAdapter(
        getattr(under_sampling, name)(**parameters), validate_rate(rate), context.seed
    )


def _make_cleaner(name: str, context: Context, **parameters: Any) -> Any:

    return MajorityCleanerAdapter(
        getattr(under_sampling, name)(**parameters), random_state=context.seed
    )


def _make_enn_cleaner(name: str, context: Context, neighbours: int) -> Any:
    # Wilson's rule drops a row if most neighbours disagree; the library's default, if any does.
    return _make_cleaner(
        name, context, n_neighbors=validate_integer("neighbours", neighbours), kind_sel="mode"
    )

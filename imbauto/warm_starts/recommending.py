"""`recommend`: rank pipelines for a table without training them."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imbauto.autologging import suspend_autologging
from imbauto.data.preparation import prepare_task
from imbauto.data.schema import Schema
from imbauto.errors import ImbAutoError, format_exception
from imbauto.evaluation.estimates import Estimate
from imbauto.evaluation.objectives import Objective, check_objective, get_ranking_metric
from imbauto.evaluation.report import Profile
from imbauto.notices import Notice, emit_warnings
from imbauto.pipelines.builder import (
    check_exclusions,
    featurize_task,
    make_context,
)
from imbauto.plugin.catalog import Catalog, load_catalog, raise_if_strict
from imbauto.plugin.roles import DEFAULT_META_REGRESSOR
from imbauto.plugin.specs import Context, MeasureSpec, MetaRegressorSpec
from imbauto.profiling.profiler import compute_profile
from imbauto.recommender.knowledge_base import KnowledgeBaseSource, open_knowledge_base
from imbauto.recommender.meta_dataset import get_metric_sign
from imbauto.recommender.meta_feature_descriptions import describe_meta_features
from imbauto.recommender.plugin_notices import make_plugin_notices
from imbauto.recommender.ranker import order_by_marginal_gain
from imbauto.recommender.reasons import (
    UNSCORED_REASON,
    find_driving_meta_features,
    find_similar_datasets,
    format_reason,
)
from imbauto.recommender.recommender import Recommender, get_recommender, is_allowed
from imbauto.recommender.timing import get_fit_size, predict_fit_seconds
from imbauto.search.candidate_queue import (
    FIRST_UNSCORED_INDEX,
    UNSCORED_INTERVAL,
    make_unscored_candidates,
)
from imbauto.seeds import resolve_seed
from imbauto.warm_starts.candidate_pool import CandidatePool
from imbauto.warm_starts.recommendation import Recommendation, Recommendations
from imbauto.warm_starts.splitter import TableSplitter
from imbauto.warm_starts.starts import (
    check_count,
)
from imbauto.workers.pool import count_workers
from imbauto.workers.threads import limit_blas_threads

UNFAMILIAR_NOTICE = Notice(
    "unfamiliar",
    "This table is unlike any in the knowledge base, so the list is the fixed portfolio: the "
    "pipelines that together do best over all known tables.",
)


@dataclass(frozen=True)
class Ranking:
    items: tuple[Recommendation, ...]
    pool: CandidatePool
    notices: tuple[Notice, ...]


@suspend_autologging()
def recommend(
    X: Any,
    y: Any,
    top_k: int = 7,
    objective: Objective = "gmean",
    *,
    groups: Any = None,
    times: Any = None,
    positive: Any = None,
    exclude: Sequence[str] | None = None,
    knowledge_base: KnowledgeBaseSource | Sequence[KnowledgeBaseSource] | None = None,
    meta_regressor: str = DEFAULT_META_REGRESSOR,
    random_state: int | None = 0,
    n_jobs: int | None = -1,
) -> Recommendations:
    """Rank pipelines for a table from its meta-features, without training any of them.

    Parameters
    ----------
    top_k : int
        The number of recommendations to return.
    meta_regressor : str
        The plugin that predicts their scores.
    groups, times
        As for `ImbAutoClassifier.fit`. The result's `cv` and `to_flaml` validate by them.
    objective, positive, exclude, knowledge_base, random_state, n_jobs
        As for `ImbAutoClassifier`.
    """
    check_count("top_k", top_k)
    metric, seed = get_ranking_metric(check_objective(objective)), resolve_seed(random_state)
    catalog = load_catalog()
    excluded_names = check_exclusions(exclude, catalog)
    schema, task = prepare_task(X, y, positive=positive, groups=groups, times=times, seed=seed)
    schema, task = featurize_task(schema, task, seed=seed)
    profile = compute_profile(task, catalog, seed=seed, threads=count_workers(n_jobs))
    context = make_context(task, seed=seed)
    opened_base = open_knowledge_base(knowledge_base)

    def rank_candidates(spec: MetaRegressorSpec) -> Ranking:
        with limit_blas_threads():
            recommender = get_recommender(opened_base, f"own_{metric}", spec)
            return _rank_candidates(
                recommender, excluded_names, top_k, metric, profile, schema, context, catalog
            )

    spec, notices = (
        catalog.find(MetaRegressorSpec, meta_regressor),
        [*task.notices, *profile.notices],
    )
    try:
        ranking = rank_candidates(spec)
    except (Exception, SystemExit) as error:
        if spec.name == DEFAULT_META_REGRESSOR:
            raise
        # If the default also fails, the plugin is not the cause, so that error propagates.
        ranking = rank_candidates(catalog.find(MetaRegressorSpec, DEFAULT_META_REGRESSOR))
        message = (
            f"The meta-regressor {spec.name} of {catalog.get_package(spec)} failed, so "
            f"{DEFAULT_META_REGRESSOR} was used instead: {format_exception(error)}"
        )
        notices.append(Notice("plugin", message))

    notices += [*ranking.notices, *make_plugin_notices(opened_base, catalog)]
    raise_if_strict(notices)
    emit_warnings(notices)
    is_declared = any(value is not None and value is not False for value in (groups, times))
    splitter = TableSplitter.from_task(task, X, seed, is_declared=is_declared)
    return Recommendations(
        ranking.items, metric, profile, tuple(notices), task.classes, splitter, ranking.pool
    )


def _rank_candidates(
    recommender: Recommender,
    excluded_names: Collection[str],
    top_k: int,
    metric: str,
    profile: Profile,
    schema: Schema,
    context: Context,
    catalog: Catalog,
) -> Ranking:
    prediction = recommender.predict_scores(profile)
    allowed_mask = recommender.find_allowed(catalog, context, excluded_names)
    if not allowed_mask.any():
        raise ImbAutoError(
            "No candidate in the knowledge base is installed and suits this table; expected at "
            f"least 1 of its {len(allowed_mask):,} candidates."
        )
    names = {
        index: recommender.scale_candidate(candidate, catalog, context).name
        for index, candidate in enumerate(recommender.candidates)
        if allowed_mask[index]
    }
    seconds = predict_fit_seconds(recommender.timing, get_fit_size(context))

    ranker, is_familiar = recommender.ranker, prediction.is_in_distribution
    features = ranker.meta_dataset.to_feature_row(profile.meta_features)
    all_drivers = find_driving_meta_features(ranker, features) if is_familiar else None
    # With one dataset family there are no residuals, so the interval is unbounded.
    margins = 1.96 * np.sqrt(prediction.similarities @ ranker.residuals**2)
    margins[~ranker.residuals.any(axis=0)] = np.inf

    def make_recommendation(rank: int, index: int) -> Recommendation:
        drivers = all_drivers[index] if all_drivers else {}
        descriptions = describe_meta_features(drivers, catalog.specs(MeasureSpec))
        similar_datasets = find_similar_datasets(ranker, prediction, index) if is_familiar else ()
        return Recommendation(
            names[index],
            _make_estimate(metric, prediction.scores[index], margins[index]),
            float(seconds[index]),
            drivers,
            similar_datasets,
            format_reason(rank, drivers, descriptions, similar_datasets, ranker.meta_dataset),
            schema,
            context,
        )

    order = order_by_marginal_gain(prediction, allowed_mask, top_k)
    items = list(map(make_recommendation, range(top_k), order))
    unscored_names = [
        candidate.name
        for candidate in make_unscored_candidates(recommender.candidates, catalog)
        if is_allowed(candidate, catalog, context, excluded_names)
    ]
    median_seconds = float(np.median(seconds[allowed_mask]))
    for count, name in enumerate(unscored_names):
        score = Estimate(math.nan, math.nan, math.nan)
        item = Recommendation(name, score, median_seconds, {}, (), UNSCORED_REASON, schema, context)
        items.insert(FIRST_UNSCORED_INDEX + count * UNSCORED_INTERVAL, item)

    notices = [] if is_familiar else [UNFAMILIAR_NOTICE]
    if omitted_names := [item.name for item in items[top_k:] if item.name in unscored_names]:
        message = (
            f"top_k={top_k} leaves no room for {', '.join(omitted_names)}, which the knowledge "
            "base has not scored. Raise top_k, or run `imbauto plugins score`."
        )
        notices.append(Notice("unscored", message))
    return Ranking(tuple(items[:top_k]), CandidatePool(names, prediction, seconds), tuple(notices))


def _make_estimate(metric: str, score: float, margin: float) -> Estimate:
    bounds = {"log_loss": (0, np.inf), "mcc": (-1, 1)}.get(metric, (0, 1))
    value = get_metric_sign(metric) * score
    return Estimate(*np.clip([value, value - margin, value + margin], *bounds).tolist())

"""The stages of one fit, in order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

from imbauto.arrays import Floats
from imbauto.data.schema import Schema
from imbauto.data.task import Task
from imbauto.evaluation.assessment import choose_and_assess_rule
from imbauto.evaluation.folds import MAX_MODEL_FOLDS
from imbauto.evaluation.objectives import get_ranking_metric
from imbauto.evaluation.report import Profile, Report
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.model.aging import score_later_periods
from imbauto.model.assembly import assemble_ensemble, restore_search_state
from imbauto.model.config import FitConfig
from imbauto.model.distillation.description import describe_student
from imbauto.model.distillation.explanation import make_term_explainer
from imbauto.model.distillation.teachers import keep_every_estimator
from imbauto.model.distillation.training import distil_blend
from imbauto.model.drift.reference import DriftReference, make_drift_reference
from imbauto.model.explanation import (
    Explainer,
    compute_importances,
    make_explainer,
    sample_example_rows,
)
from imbauto.model.featurization import add_features, list_embedding_candidates
from imbauto.model.fitted_model import FittedModel
from imbauto.model.model_types import BLEND
from imbauto.model.partial_dependence import compute_effect_curves
from imbauto.model.restriction import list_directions
from imbauto.model.text_terms import compute_text_fractions, find_top_terms, split_text_effect
from imbauto.model.training_rows import TrainingRowIndex
from imbauto.notices import Notice
from imbauto.pipelines.builder import get_plugin_versions
from imbauto.plugin.catalog import raise_if_strict
from imbauto.profiling.profiler import compute_profile
from imbauto.recommender.plugin_notices import make_plugin_notices
from imbauto.search.candidate_queue import BLEND_METRIC, CandidateQueue
from imbauto.search.loop import (
    SearchState,
    TrialCallback,
    make_unfinished_notices,
    search_candidates,
)
from imbauto.search.planning import (
    Plan,
    apply_plan,
    make_exclusion_notices,
    make_plan,
)
from imbauto.search.scheduler import Study, TimeLimits
from imbauto.search.stopping import EarlyStopping
from imbauto.search.strategy import RankedStrategy
from imbauto.search.subsampling import limit_validated_rows
from imbauto.stopwatch import Stopwatch
from imbauto.workers.pool import Pool
from imbauto.workers.threads import limit_blas_threads, run_in_thread

# A worker holds the task, its fold's rows, and about two more copies during fitting.
TASK_COPIES_PER_WORKER = 4
# The first trial is the most promising, so it may run this long past the deadline.
OVERTIME_SECONDS = 0.8
# Time reserved after the search to blend, decide and log: a constant, plus a term per probability.
RESERVED_SECONDS = 0.3
RESERVED_SECONDS_PER_SCORE = 5e-6

# The search never stops early before this many trials. Large, text and event tables get more,
# since the knowledge base has few like them.
MIN_TRIALS, MIN_LONG_TRIALS, LARGE_ROW_COUNT = 12, 28, 50_000

# With times, one member is fitted again to score it by the time since training.
REFIT_BUDGET_FRACTION = 0.02


@dataclass(frozen=True, eq=False)
class FitInputs:
    """What the stages after profiling use. For a large table, `study` holds only a subsample.

    `full_task` is retained only for distillation, which counts all the rows in each bin.
    With a short budget, the profile is computed during the search; `get_profile` caches it.
    """

    schema: Schema
    get_profile: Callable[[], Profile]
    plan: Plan
    study: Study
    targets: OutOfFoldTargets
    explainer: Explainer
    examples: Floats
    training_rows: TrainingRowIndex
    text_terms: dict[str, float]
    text_fractions: dict[str, float]
    notices: tuple[Notice, ...]
    full_task: Task | None
    drift_reference: DriftReference | None


def profile_task(
    schema: Schema,
    full_task: Task,
    config: FitConfig,
    stopwatch: Stopwatch,
    previous_model: FittedModel | None,
) -> FitInputs:
    """Profile the table, and choose its rows and folds. `previous_model` is a fit to resume."""
    catalog, seed, is_distilled = config.catalog, config.seed, config.model_type != BLEND

    with stopwatch.time_stage("profile"):
        drift_reference = make_drift_reference(schema, full_task)
        plan = (
            previous_model.plan
            if previous_model
            else make_plan(full_task, config.time_budget, seed)
        )
        if is_distilled and previous_model is None:
            plan = replace(plan, folds=min(plan.folds, MAX_MODEL_FOLDS), repeats=1)
        task, folds, sampling_weights = apply_plan(full_task, plan, catalog, config.splits)
        folds, sampling_weights = limit_validated_rows(task, folds, sampling_weights, plan.seed)
        folds = keep_every_estimator(folds) if is_distilled else folds
        targets = OutOfFoldTargets.from_folds(task, folds, sampling_weights)
        study = Study(task, folds, catalog, seed, keep_estimators=True)
        study, featurization = add_features(schema, study, config, stopwatch, previous_model)
        schema = featurization.schema
        constraints = list_directions(config.monotone_constraints, schema, study.task)
        study = replace(study, monotone_constraints=constraints)
        # Featurizers are fitted on the subsample, so only its rows have their features.
        measured_task = study.task if schema.featurizers else full_task
        thread_count = 1 if config.has_short_budget else config.threads
        get_profile = cache(
            partial(compute_profile, measured_task, catalog, seed=seed, threads=thread_count)
        )
        if not config.has_short_budget:
            raise_if_strict(get_profile().notices)
        history_features = measured_task.features[len(schema.features) :]
        explainer = make_explainer(measured_task, (*schema.sources, *history_features))
        predicted_task = replace(study.task, X=featurization.transformed)
        training_rows = TrainingRowIndex.from_task(predicted_task, folds.validated_rows)
    exclusions = make_exclusion_notices(full_task, task, folds)
    plugin_notices = (*catalog.problems, *make_plugin_notices(config.knowledge_base, catalog))
    notices = (*study.task.notices, *plugin_notices, *exclusions)
    examples = sample_example_rows(explainer, measured_task)
    retained_task = full_task if is_distilled else None
    return FitInputs(
        schema,
        get_profile,
        plan,
        study,
        targets,
        explainer,
        examples,
        training_rows,
        find_top_terms(schema, task),
        compute_text_fractions(schema, task),
        notices,
        retained_task,
        drift_reference,
    )


def recommend_candidates(
    inputs: FitInputs, config: FitConfig, stopwatch: Stopwatch, previous_model: FittedModel | None
) -> tuple[RankedStrategy, SearchState]:
    """Return the strategy and the initial state, which is empty without `previous_model`."""
    with stopwatch.time_stage("recommend"), limit_blas_threads():
        state, reruns = (
            restore_search_state(previous_model, config, inputs.targets)
            if previous_model
            else (SearchState(), [])
        )
        embedding_candidates = list_embedding_candidates(inputs.schema, config.exclude)
        strategy = RankedStrategy(
            None if config.member_weights else _make_queue(inputs, config),
            config.catalog,
            seed=config.seed,
            include=[*reruns, *config.include, *embedding_candidates],
            exclude=config.exclude,
            previous_trials=state.trials,
            max_trials=config.max_trials,
            early_stopping=_make_early_stopping(inputs, config),
        )
    return strategy, state


def _make_queue(inputs: FitInputs, config: FitConfig) -> CandidateQueue:
    return CandidateQueue(
        config.knowledge_base,
        None if config.has_short_budget else inputs.get_profile(),
        inputs.study,
        config.data.rows,
        BLEND_METRIC if config.has_short_budget else get_ranking_metric(config.objective),
        config.exclude,
        config.search_budget,
    )


def _make_early_stopping(inputs: FitInputs, config: FitConfig) -> EarlyStopping | None:
    if not config.early_stopping:
        return None
    gains_from_time = (
        config.data.rows > LARGE_ROW_COUNT or config.events or inputs.schema.featurizers
    )
    return EarlyStopping(inputs.targets, MIN_LONG_TRIALS if gains_from_time else MIN_TRIALS)


def run_search(
    inputs: FitInputs,
    strategy: RankedStrategy,
    state: SearchState,
    config: FitConfig,
    pool: Pool,
    stopwatch: Stopwatch,
    on_trial: TrialCallback,
) -> None:
    """Add trials to `state`, ending early enough to finish the fit within its time budget."""
    study, task, time_budget = inputs.study, inputs.study.task, config.search_budget
    reserved_seconds = RESERVED_SECONDS + RESERVED_SECONDS_PER_SCORE * len(task.y) * len(
        task.classes
    )
    if task.times is not None:
        reserved_seconds += REFIT_BUDGET_FRACTION * time_budget
    limits = TimeLimits(
        deadline=stopwatch.start_time + time_budget - min(reserved_seconds, time_budget / 10),
        # Worker start-up happens once per process, and must not consume the first fit's budget.
        min_search_seconds=time_budget / 3,
        fold_seconds=max(time_budget / 3, 1.0),
        overtime_seconds=OVERTIME_SECONDS,
    )
    if config.member_weights:
        limits = TimeLimits()  # A deadline would cost the refitted model a member.
    with stopwatch.time_stage("search"):
        pool.reserve_memory(TASK_COPIES_PER_WORKER * task.X.nbytes)
        profile = run_in_thread(inputs.get_profile)
        search_candidates(study, inputs.targets, strategy, pool, limits, state, on_trial)
        raise_if_strict(profile.result().notices)
    state.notices.extend(make_unfinished_notices(config.include, state.trials))


def build_model(
    inputs: FitInputs, state: SearchState, config: FitConfig, stopwatch: Stopwatch
) -> FittedModel:
    """Fit the blend, distil it if requested, choose the decision rule and build the report."""
    task, folds, data = inputs.study.task, inputs.study.folds, config.data

    with stopwatch.time_stage("blend"), limit_blas_threads():
        X = None if inputs.full_task else task.X[folds.validated_rows]
        ensemble, validation, unselected_trials = assemble_ensemble(
            state.members, inputs.targets, X, config.member_weights
        )
        weights = {member.name: member.weight for member in ensemble.members}
        period_scores = (
            () if inputs.full_task else score_later_periods(inputs.study, inputs.targets, ensemble)
        )

    explainer, distillation = inputs.explainer, None
    if table := inputs.full_task:
        with stopwatch.time_stage("distil"), limit_blas_threads():
            blend_validation, unselected_trials, schema = validation, (), inputs.schema
            ensemble, validation, terms = distil_blend(
                inputs.study, inputs.targets, state.members, table, config, stopwatch.start_time
            )
            distillation = describe_student(
                config, validation, blend_validation, terms, schema, table
            )
            if terms:
                explainer = make_term_explainer(explainer, schema, terms, distillation)

    with stopwatch.time_stage("decide"), limit_blas_threads():
        importances = compute_importances(explainer, ensemble, inputs.examples)
        importances = split_text_effect(importances, inputs.text_fractions)
        importances = dict(sorted(importances.items(), key=lambda item: -item[1]))
        effect_curves = compute_effect_curves(
            inputs.schema, task, explainer, ensemble, inputs.examples, importances
        )
        table_rows = task.rows[folds.validated_rows]
        amounts = None if config.amounts is None else config.amounts[table_rows]
        decision, assessment, decision_notices = choose_and_assess_rule(
            validation, config.objective, data.positive, config.prevalence, amounts
        )

    profile = inputs.get_profile()
    report = Report(
        data=data,
        assessment=assessment,
        validation=folds.description,
        ranking_metric=get_ranking_metric(config.objective),
        trials=tuple(
            replace(trial, weight=weights.get(trial.name, 0.0) if trial.metrics else 0.0)
            for trial in sorted(state.trials, key=lambda trial: trial.number)
        ),
        profile=profile,
        importances=importances,
        effect_curves=effect_curves,
        text_terms=inputs.text_terms,
        notices=(*inputs.notices, *profile.notices, *state.notices, *decision_notices),
        settings=config.settings,
        seconds=stopwatch.get_elapsed_seconds(),
        plugins=get_plugin_versions((trial.name for trial in state.trials), config.catalog),
        distillation=distillation,
        period_scores=period_scores,
    )
    return FittedModel(
        inputs.schema,
        task.classes,
        inputs.plan,
        ensemble,
        validation,
        decision,
        explainer,
        report,
        unselected_trials,
        inputs.training_rows,
        events=config.events,
        drift_reference=inputs.drift_reference,
    ).with_current_terms()

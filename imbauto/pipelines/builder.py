"""Build a candidate's estimator from the catalog."""

import inspect
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

from imbauto.data.preparation import prepare_task
from imbauto.data.schema import Schema
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError, NotApplicableError
from imbauto.notices import emit_warnings
from imbauto.pipelines.candidate import BASELINE, Candidate, Step
from imbauto.pipelines.encoding import Encoder, Imputer, make_encoded_context
from imbauto.pipelines.featurizing import apply_featurizers
from imbauto.pipelines.learner_adapter import AdaptedLearner
from imbauto.pipelines.monotone import PositiveVersusRest
from imbauto.pipelines.resampling import Resampled
from imbauto.pipelines.schema_step import make_schema_step
from imbauto.plugin.catalog import Catalog, load_catalog
from imbauto.plugin.specs import Context, LearnerSpec, MethodSpec, ResamplerSpec, StepSpec
from imbauto.seeds import resolve_seed


class SparseLearner(AdaptedLearner):
    """An `AdaptedLearner` that is fitted on a task's `sparse` matrix instead of its `X`."""


def make_pipeline(name: str, X: Any, y: Any, random_state: int | None = 0) -> Pipeline:
    """Return the unfitted pipeline of a candidate, such as ``"smote+c45"``.

    Parameters
    ----------
    name : str
        Steps joined by ``+``, with hyperparameters in parentheses: ``"smote(rate=0.5)+lightgbm"``.
    X, y
        Used only to infer the schema and to size the steps. No column is dropped.
        A wide sparse matrix is passed unchanged if all steps accept sparse input.

    Raises
    ------
    NotApplicableError
        If a step cannot apply to this table.
    """
    seed = resolve_seed(random_state)
    schema, task = prepare_task(X, y, checks=False)
    candidate, catalog = Candidate.parse(name), load_catalog()
    if _reads_sparse(candidate, catalog, task):
        emit_warnings(task.notices)
        learner = build_task_estimator(candidate, catalog, make_context(task, seed=seed), task)
        return Pipeline([("columns", learner.preparation), ("model", learner.estimator)])
    schema, task = featurize_task(schema, task, seed=seed)
    emit_warnings(task.notices)
    estimator = build_estimator(candidate, catalog, make_context(task, seed=seed))
    return prepend_schema_step(schema, estimator)


def prepend_schema_step(schema: Schema, estimator: Any) -> Pipeline:
    """Return a pipeline that applies `schema` to a raw table and then runs `estimator`."""
    return Pipeline([("columns", make_schema_step(schema)), ("model", estimator)])


def featurize_task(schema: Schema, task: Task, *, seed: int) -> tuple[Schema, Task]:
    """Fit the featurizers on all rows, for profiling `task` or sizing steps, never for scoring."""
    featurization = apply_featurizers(schema, task, load_catalog(), make_context(task, seed=seed))
    return featurization.schema, featurization.task


def make_context(task: Task, *, seed: int, threads: int = 1) -> Context:
    """Return the `Context` for steps that are fitted on all rows of `task`."""
    return Context(
        seed=seed,
        threads=threads,
        class_counts=tuple(task.class_counts.tolist()),
        positive=task.positive,
        levels=task.levels,
        gappy=task.has_missing,
    )


def resolve_specs(candidate: Candidate, catalog: Catalog) -> list[StepSpec]:
    """Return the spec of each step, validating the step order and the hyperparameter names."""
    specs = [catalog.find(StepSpec, step.name) for step in candidate.steps]
    for step_number, (step, spec) in enumerate(zip(candidate.steps, specs, strict=True), start=1):
        if step_number == len(specs) and not is_classifier_spec(spec):
            example = f"{candidate.name}+{BASELINE.name}"
            raise ImbAutoError(
                f"A candidate must end with a learner, as in {example}; got {candidate.name!r}."
            )
        if step_number < len(specs) and is_classifier_spec(spec):
            raise ImbAutoError(
                f"{spec.name} must be the last step of {candidate.name}; got more steps after it."
            )
        try:
            if step.settings:
                inspect.signature(spec.factory).bind_partial(**dict(step.settings))
        except TypeError as error:
            raise ImbAutoError(
                f"A step's keywords must be hyperparameters of {spec.name}; got {step}: {error}."
            ) from None
    return specs


def check_candidates(names: str | Iterable[str] | None, catalog: Catalog) -> list[Candidate]:
    candidates = _parse_candidates(names)
    for candidate in candidates:
        _check_variadic_keywords(candidate.steps[-1], resolve_specs(candidate, catalog)[-1])
    return candidates


def _check_variadic_keywords(step: Step, spec: StepSpec) -> None:
    """Validate the keywords of a factory that takes ``**kwargs``, by calling it."""
    if not step.settings or not inspect.getfullargspec(spec.factory).varkw:
        return
    try:
        spec.factory(Context(), **dict(step.settings))
    except Exception as error:
        # Any other failure may come from the empty context; the trial reports it if it recurs.
        if isinstance(error, ImbAutoError) and not isinstance(error, NotApplicableError):
            raise


def check_exclusions(names: str | Iterable[str] | None, catalog: Catalog) -> list[str]:
    """Validate and normalise exclusions, each of which is a candidate name or a step name."""
    candidates = _parse_candidates(names)
    for candidate in candidates:
        for step in candidate.steps:
            catalog.find(StepSpec, step.name)
    return [candidate.name for candidate in candidates]


def build_task_estimator(
    candidate: Candidate, catalog: Catalog, context: Context, task: Task
) -> Any:
    """Like `build_estimator`, but return a `SparseLearner` if every step can read `task.sparse`."""
    if not _reads_sparse(candidate, catalog, task):
        return build_estimator(candidate, catalog, context)
    estimator = build_estimator(candidate, catalog, replace(context, levels=(), gappy=()))
    return SparseLearner(estimator, MaxAbsScaler())


def _reads_sparse(candidate: Candidate, catalog: Catalog, task: Task) -> bool:
    return task.sparse is not None and all(
        spec.requirements.accepts_sparse for spec in resolve_specs(candidate, catalog)
    )


def build_estimator(candidate: Candidate, catalog: Catalog, context: Context) -> Any:
    """Return an unfitted classifier that takes a task's matrix."""
    steps = list(zip(candidate.steps, resolve_specs(candidate, catalog), strict=True))
    counts, positive = context.class_counts, context.positive
    if not context.monotone_constraints or len(counts) == 2:
        return _build_steps(steps, context)
    rest_counts = counts[:positive] + counts[positive + 1 :]
    binary_context = replace(context, class_counts=(sum(rest_counts), counts[positive]), positive=1)
    rest_context = replace(context, class_counts=rest_counts, positive=1, monotone_constraints=())
    estimators = _build_steps(steps, binary_context), _build_steps(steps, rest_context)
    return PositiveVersusRest(*estimators, positive, context.monotone_constraints)


def _parse_candidates(names: str | Iterable[str] | None) -> list[Candidate]:
    name_list = [names] if isinstance(names, str) else [] if names is None else names
    return list(dict.fromkeys(map(Candidate.parse, name_list)))


def is_classifier_spec(spec: StepSpec) -> bool:
    return not spec.takes_learner if isinstance(spec, MethodSpec) else isinstance(spec, LearnerSpec)


def _build_steps(steps: list[tuple[Step, StepSpec]], context: Context) -> Any:
    (step, spec), later_steps = steps[0], steps[1:]
    # A resampler changes only the training rows, so it cannot break a monotone constraint.
    constraints = () if isinstance(spec, ResamplerSpec) else context.monotone_constraints
    if reason := spec.requirements.unmet(replace(context, monotone_constraints=constraints)):
        raise NotApplicableError(f"{spec.name} {reason}.")
    hyperparameters = dict(step.settings)
    if isinstance(spec, ResamplerSpec):
        sampler = spec.factory(context, **hyperparameters)
        return Resampled(sampler, _build_steps(later_steps, context), context, spec.requirements)

    levels = context.levels
    preparation: Encoder | Imputer | None = None
    # Without `levels` the input is a sparse matrix, which centring would make dense.
    if levels and not spec.requirements.accepts_categories:
        preparation, context = Encoder(context), make_encoded_context(context)
    elif levels and not spec.requirements.accepts_nan:
        preparation = Imputer(context.levels)
    extra_columns = spec.adds_columns if isinstance(spec, MethodSpec) else 0
    inner_levels, has_missing = (
        context.levels + (0,) * extra_columns,
        context.gappy + (False,) * extra_columns,
    )
    inner_context = replace(context, levels=inner_levels, gappy=has_missing)
    inner_estimators = [_build_steps(later_steps, inner_context)] if later_steps else []
    estimator = spec.factory(context, *inner_estimators, **hyperparameters)
    return AdaptedLearner(estimator, preparation, context.seed, levels)


def get_plugin_versions(names: Iterable[str], catalog: Catalog) -> dict[str, str]:
    """Map each plugin that the candidates in `names` use to its version and package."""
    step_names = {step.name for name in names for step in Candidate.parse(name).steps}
    return {
        entry.spec.name: f"{entry.spec.version} ({entry.package} {entry.package_version}".strip()
        + ")"
        for entry in catalog.entries
        if isinstance(entry.spec, StepSpec) and entry.spec.name in step_names
    }

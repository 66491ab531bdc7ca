"""Append the featurizers' features to a study, limiting `text_model` to the time budget."""

import time
from collections.abc import Collection, Iterator
from dataclasses import replace

from imbauto.data.parsing.cells import format_values
from imbauto.data.schema import Schema
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError
from imbauto.model.config import FitConfig
from imbauto.model.fitted_model import FittedModel
from imbauto.model.model_types import BLEND
from imbauto.notices import Notice
from imbauto.pipelines.builder import make_context
from imbauto.pipelines.candidate import Candidate, Step
from imbauto.pipelines.featurizing import Featurized, Featurizer
from imbauto.pipelines.text_embedding import EmbeddingScorer, choose_max_length
from imbauto.pipelines.text_model import resolve_text_model
from imbauto.search.featurized_study import featurize_study
from imbauto.search.scheduler import Study
from imbauto.stopwatch import Stopwatch

# The part of the remaining time budget that embedding may use.
EMBEDDING_TIME_FRACTION = 0.75
EMBEDDING_LEARNER = "embedding_logistic"


def add_features(
    schema: Schema,
    study: Study,
    config: FitConfig,
    stopwatch: Stopwatch,
    previous_model: FittedModel | None,
) -> tuple[Study, Featurized]:
    """Return `study` with the featurizers' features. `previous_model` is a fit to resume."""
    task = study.task
    if config.model_type != BLEND:
        if task.sparse is not None:
            raise ImbAutoError(
                f"model_type={config.model_type!r} requires a dense X; got a wide sparse matrix."
            )
        return study, Featurized(schema, task, task.X)
    if task.sparse is not None and config.monotone_constraints:
        raise ImbAutoError("monotone_constraints requires a dense X; got a wide sparse matrix.")
    previous_schema = previous_model.schema if previous_model else None
    task, embedders = _embed_texts(task, config, stopwatch, previous_schema)
    # A feature of a constrained column need not be monotone in it.
    study, featurization = featurize_study(
        schema, replace(study, task=task), config.threads, embedders, config.monotone_constraints
    )
    if previous_schema and previous_schema.features != featurization.schema.features:
        changed_features = sorted({*previous_schema.features} ^ {*featurization.schema.features})
        raise ImbAutoError(
            "warm_start requires the same text_model and featurizers as the previous fit; got "
            f"added or removed features {format_values(changed_features)}. Fit a new model instead."
        )
    return study, featurization


def _embed_texts(
    task: Task, config: FitConfig, stopwatch: Stopwatch, previous_schema: Schema | None
) -> tuple[Task, list[Featurizer]]:
    """Return `task` with a notice about `config.text_model`, and its featurizer if there is one."""
    if config.text_model is None:
        return task, []
    name, revision = resolve_text_model(config.text_model)
    if task.texts is None:
        raise ImbAutoError(
            f"text_model={name!r} requires at least 1 text column in X; got none. "
            "Declare one in column_types."
        )
    # A resumed fit keeps its members, so it needs the same features.
    if scorer := next(iterate_embedding_scorers(previous_schema), None):
        max_length: int | None = scorer.max_length
    else:
        remaining_seconds = stopwatch.start_time + config.time_budget - time.monotonic()
        # Importing PyTorch happens once per process, and must not consume the first fit's budget.
        timeout_seconds = EMBEDDING_TIME_FRACTION * max(remaining_seconds, config.time_budget / 3)
        max_length = choose_max_length(name, revision, task.texts, timeout_seconds)
    if max_length is None:
        message = (
            f"text_model={name!r} was not used: it needs a larger time_budget for these texts."
        )
        return _add_notice(task, message), []
    columns = tuple(task.texts.columns)
    context = make_context(task, seed=config.seed)
    scorer = EmbeddingScorer(name, revision, max_length, columns, context)
    embeddings = scorer.preprocess(task.texts, shows_progress=config.verbose)
    message = (
        f"Embedded up to {max_length:,} characters of each text with {name!r}, revision {revision}."
    )
    return _add_notice(task, message), [Featurizer(scorer, columns, embeddings)]


def iterate_embedding_scorers(schema: Schema | None) -> Iterator[EmbeddingScorer]:
    for featurizer in schema.featurizers if schema else ():
        if isinstance(featurizer.transformer, EmbeddingScorer):
            yield featurizer.transformer


def list_embedding_candidates(schema: Schema, exclude: Collection[str]) -> list[Candidate]:
    """Return the candidate that reads only the embedding scores, if `schema` has any."""
    features = tuple(
        schema.features.index(feature.name)
        for scorer in iterate_embedding_scorers(schema)
        for feature in scorer.get_features()
    )
    candidate = Candidate((Step(EMBEDDING_LEARNER, (("features", features),)),))
    return [candidate] if features and not candidate.is_among(exclude) else []


def _add_notice(task: Task, message: str) -> Task:
    return replace(task, notices=(*task.notices, Notice("text_model", message)))

"""Fit the featurizers on all rows and on each fold, sharing the results among all trials."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from imbauto.arrays import Floats, Ints
from imbauto.data.featurizer import (
    FittedFeaturizer,
    preprocess_input,
    take_rows,
    to_feature_matrix,
)
from imbauto.data.schema import Schema
from imbauto.data.task import FoldFeatures, Task
from imbauto.errors import ImbAutoError, NotApplicableError, format_exception
from imbauto.notices import Notice
from imbauto.pipelines.featurizer_adapter import FeaturizerAdapter
from imbauto.plugin.catalog import Catalog, raise_if_strict
from imbauto.plugin.specs import Context, FeaturizerSpec
from imbauto.workers.threads import limit_blas_threads, map_in_threads

# Each thread copies its fold's input, so a longer table is featurized one fold at a time.
MAX_PARALLEL_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Featurizer:
    """A transformer, the names of its `columns`, and its preprocessed input `X`."""

    transformer: Any
    columns: tuple[str, ...]
    X: Any


@dataclass(frozen=True, eq=False)
class Featurized:
    """A schema and a task with the featurizers' features, which follow those of the formats.

    Attributes
    ----------
    transformed : ndarray
        The matrix that prediction computes for the same rows. In `task.X`, features that read
        labels are cross-fitted instead.
    """

    schema: Schema
    task: Task
    transformed: Floats


@dataclass(frozen=True, eq=False)
class _FitResult:
    """A fitted featurizer and its `values`, of shape (1 + folds, rows, features)."""

    featurizer: FittedFeaturizer
    values: Floats
    transformed: Floats


def apply_featurizers(
    schema: Schema,
    task: Task,
    catalog: Catalog,
    context: Context,
    training_sets: Sequence[Ints] = (),
    extra_featurizers: Sequence[Featurizer] = (),
    excluded_columns: Collection[str] = (),
) -> Featurized:
    """Fit every applicable featurizer on all rows of `task`, and on each of `training_sets`.

    A plugin's featurizer that fails is omitted, with a notice in the returned task.
    """
    results, notices = [], []
    readable_schema = schema.drop_columns(excluded_columns)

    def fit_featurizer(featurizer: Featurizer) -> None:
        results.append(_fit_in_folds(featurizer, task, training_sets, context.threads))

    for spec in catalog.specs(FeaturizerSpec).values():
        is_applicable = not spec.reads_times and readable_schema.find_columns(spec.column_types[:1])
        if not is_applicable or spec.requirements.unmet(context):
            continue
        try:
            adapter = FeaturizerAdapter(spec.factory(context), context, spec.reads_labels)
            fit_featurizer(
                _bind_input(adapter, readable_schema.find_columns(spec.column_types), schema, task)
            )
        except NotApplicableError:
            continue
        except (Exception, SystemExit) as error:
            message = (
                f"The featurizer {spec.name} of {catalog.get_package(spec)} failed, so its "
                f"features are omitted: {format_exception(error)}"
            )
            notices.append(Notice("plugin", message))
    raise_if_strict(notices)
    if task.sparse is not None:
        fit_featurizer(Featurizer(FeaturizerAdapter(None, context), (), task.sparse))
    for featurizer in extra_featurizers:
        fit_featurizer(featurizer)
    if notices:
        task = replace(task, notices=(*task.notices, *notices))
    return _insert_features(schema, task, results)


def refit_featurizers(schema: Schema, task: Task) -> Featurized:
    """Fit clones of the featurizers of `schema` on `task`, which has only the formats' features."""
    base_schema, results = replace(schema, featurizers=()), []
    for previous_featurizer in schema.featurizers:
        result = _fit_in_folds(
            _bind_input(previous_featurizer.transformer, previous_featurizer.columns, schema, task),
            task,
            (),
            1,
        )
        # The estimators that follow were sized for the old features.
        featurizer = replace(previous_featurizer, transformer=result.featurizer.transformer)
        values, transformed_values = (
            to_feature_matrix(matrix, len(previous_featurizer.features))
            for matrix in (result.values[0], result.transformed)
        )
        results.append(_FitResult(featurizer, values[None], transformed_values))
    return _insert_features(base_schema, task, results)


def _bind_input(
    transformer: Any, columns: tuple[str, ...], schema: Schema, task: Task
) -> Featurizer:
    X = schema.select_input(columns, task.X, task.texts, task.sparse)
    return Featurizer(transformer, columns, preprocess_input(transformer, X))


def _fit_in_folds(
    featurizer: Featurizer, task: Task, training_sets: Sequence[Ints], thread_count: int
) -> _FitResult:
    X, all_rows = featurizer.X, np.arange(len(task.y))

    def fit_rows(train_rows: Ints) -> tuple[Any, Any, Any]:
        """Return the transformer, and its outputs for `train_rows` and for the rows to predict."""
        transformer = clone(featurizer.transformer)
        row_data = {name: values[train_rows] for name, values in task.row_data.items()}
        if train_rows is all_rows:
            output = transformer.fit_transform(X, task.y, **row_data)
            return transformer, output, transformer.transform(X)
        output = transformer.fit_transform(take_rows(X, train_rows), task.y[train_rows], **row_data)
        return None, output, transformer.transform(take_rows(X, np.delete(all_rows, train_rows)))

    thread_count = thread_count if len(all_rows) <= MAX_PARALLEL_ROWS else 1
    with limit_blas_threads():
        fold_fits = list(map_in_threads(fit_rows, [all_rows, *training_sets], thread_count))
    transformer, output, transformed_values = fold_fits[0]
    features = transformer.get_features()
    if np.shape(output) != (len(all_rows), len(features)):
        raise ImbAutoError(
            f"transform must return shape {len(all_rows), len(features)}, with a column for each "
            f"item of get_features; got shape {np.shape(output)}."
        )
    values = np.empty((len(fold_fits), len(all_rows), len(features)))
    values[0] = to_feature_matrix(output, len(features))
    for index, train_rows in enumerate(training_sets, start=1):
        for rows, output in zip(
            (train_rows, np.delete(all_rows, train_rows)), fold_fits[index][1:], strict=True
        ):
            values[index, rows] = to_feature_matrix(output, len(features))
    names = tuple(feature.name for feature in features)
    sources = tuple(", ".join(feature.sources) for feature in features)
    fitted_featurizer = FittedFeaturizer(transformer, featurizer.columns, names, sources)
    return _FitResult(
        fitted_featurizer, values, to_feature_matrix(transformed_values, len(features))
    )


def _insert_features(schema: Schema, task: Task, results: list[_FitResult]) -> Featurized:
    if not results:
        return Featurized(schema, task, task.X)
    start = len(schema.features)
    schema = replace(schema, featurizers=tuple(result.featurizer for result in results))
    values = np.concatenate([result.values for result in results], axis=2)
    transformed_values = np.hstack([result.transformed for result in results])

    def insert_columns(columns: Floats) -> Floats:
        return np.hstack([task.X[:, :start], columns, task.X[:, start:]])

    featurized_task = replace(
        task,
        X=insert_columns(values[0]),
        features=schema.features + task.features[start:],
        levels=schema.levels + task.levels[start:],
        texts=None,
        sparse=None,
        fold_features=FoldFeatures(start, values[1:]),
    )
    return Featurized(schema, featurized_task, insert_columns(transformed_values))

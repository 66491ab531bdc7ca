"""The data checks, in order. Each returns the corrected task, with a notice of what it changed."""

from dataclasses import dataclass, replace

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.data.checks.duplicates import group_duplicate_rows
from imbauto.data.checks.group_inference import are_entities_recurring, infer_entities
from imbauto.data.checks.identifiers import find_unusable_columns
from imbauto.data.checks.leakage import find_leaks
from imbauto.data.checks.oversampling import find_oversampled_rows
from imbauto.data.checks.personal_values import remove_email_levels
from imbauto.data.checks.time_inference import infer_times, read_numeric_dates
from imbauto.data.column_names import format_names
from imbauto.data.parsing.cells import format_count, format_values
from imbauto.data.parsing.formats import Number
from imbauto.data.schema import Schema
from imbauto.data.task import Task
from imbauto.data.weights import find_rebalancing_factors, is_compensating
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

_GROUPS_OPT_OUT = "If the rows are independent, pass groups=False (--no-groups)."


@dataclass(frozen=True)
class CheckOptions:
    """The options of `run_checks`. `protected_columns` have a type in `column_types`.

    `exact_keys` is the result of `read_exact_keys`.
    """

    protected_columns: set[str]
    exact_keys: dict[int, Floats]
    group_duplicates: bool
    remove_oversampled: bool
    infer_groups: bool
    infer_times: bool
    infer_positive: bool
    seed: int


def run_checks(schema: Schema, task: Task, options: CheckOptions) -> tuple[Schema, Task]:
    """Correct the columns, rows and weights, and infer the folds. `task.X` is overwritten."""
    task = _remove_rebalancing_weights(task)
    # An entity's key resembles an identifier or an email address, so it is read first.
    if options.infer_groups:
        schema, task = _group_entities(schema, task, options)
    schema, task = _remove_emails(schema, task, options)
    schema, task = _drop_unusable_columns(schema, task, options)
    if options.remove_oversampled:
        row_count = len(task.y)
        task = _remove_oversampled_rows(schema, task, options)
        if len(task.y) < row_count:
            # Interpolated values hide an identifier.
            schema, task = _drop_unusable_columns(schema, task, options)
    if options.group_duplicates:
        task = _group_duplicates(task, options)
    if options.infer_times:
        task = _order_by_date(schema, task, options)
    leaks = find_leaks(task, schema.sources, options.seed)
    return schema, replace(task, notices=tuple(dict.fromkeys([*task.notices, *leaks])))


def _add_notice(task: Task, kind: str, message: str) -> Task:
    return replace(task, notices=(*task.notices, Notice(kind, message)))


def _remove_rebalancing_weights(task: Task) -> Task:
    if task.sample_weight is None:
        return task
    factors = find_rebalancing_factors(task.sample_weight, task.y)
    if factors is None:
        return task
    weights = task.sample_weight / factors[task.y]
    is_uniform = np.ptp(weights) < 0.01 * weights.max()
    return _add_notice(
        replace(task, sample_weight=None if is_uniform else weights, rebalancing_factors=factors),
        "class_weights",
        "sample_weight rebalances the classes, which would inflate precision and probabilities, so "
        "its class factors were ignored. To favor a class, set objective. If new rows have another "
        "class ratio, set prevalence.",
    )


def _group_entities(schema: Schema, task: Task, options: CheckOptions) -> tuple[Schema, Task]:
    X, y, seed = task.X, task.y, options.seed
    entities = infer_entities(
        schema, X, y, task.positive, options.protected_columns, seed, options.exact_keys
    )
    if entities is None:
        return schema, task
    if options.infer_times:
        inferred_times = infer_times(schema, X, y, task.positive, None, seed)
        if inferred_times and are_entities_recurring(entities.groups, task.y, inferred_times[1]):
            return schema, task
    columns = format_names(entities.columns)
    message = (
        f"Inferred groups from {columns}: rows that share a value are similar, as the rows of one "
        "person or account are. Each group stays in one fold, so the scores apply to new groups. "
    )
    if 0 < len(entities.identifier_columns) < len(schema.used_columns):
        schema, task = drop_task_columns(schema, task, entities.identifier_columns)
        message += f"Dropped {format_names(entities.identifier_columns)} from the features. "
    description = f"the inferred groups of {columns}"
    task = replace(task, groups=entities.groups, inferred_groups=description)
    return schema, _add_notice(task, "entity", message + _GROUPS_OPT_OUT)


def _remove_emails(schema: Schema, task: Task, options: CheckOptions) -> tuple[Schema, Task]:
    schema, email_columns, recoded_columns = remove_email_levels(
        schema, task.X, options.protected_columns
    )
    task = replace(task, levels=schema.levels)
    if len(email_columns) == len(schema.used_columns):
        names = format_values(email_columns)
        raise ImbAutoError(f"X must have a feature other than email addresses; got only {names}.")
    if email_columns:
        schema, task = drop_task_columns(schema, task, email_columns)
        message = f"Dropped {format_names(email_columns)}: email addresses identify people."
        task = _add_notice(task, "identifier", message)
    if recoded_columns:
        message = f"Email addresses in {format_names(recoded_columns)} count as missing."
        task = _add_notice(task, "identifier", message)
    return schema, task


def _drop_unusable_columns(
    schema: Schema, task: Task, options: CheckOptions
) -> tuple[Schema, Task]:
    # The matrix has only a text's length, which can be constant while the text varies.
    texts = {} if task.texts is None else task.texts
    varying_texts = {name for name, values in texts.items() if (values != values.iloc[0]).any()}
    # Sorted timestamps resemble serial numbers.
    protected_columns = (
        options.protected_columns | varying_texts | set(read_numeric_dates(schema, task.X))
    )
    names, notices = find_unusable_columns(
        schema, task.X, task.y, protected_columns=protected_columns, seed=options.seed
    )
    task = replace(task, notices=(*task.notices, *notices))
    return drop_task_columns(schema, task, names) if names else (schema, task)


def _remove_oversampled_rows(schema: Schema, task: Task, options: CheckOptions) -> Task:
    is_added = find_oversampled_rows(
        task.compute_row_keys(),
        task.y,
        schema.find_features(Number),
        options.seed,
        has_groups=task.groups is not None,
    )
    if not is_added.any():
        return task
    original_task = task.take(np.flatnonzero(~is_added))
    factors = task.class_counts / original_task.class_counts
    labels = format_values(task.classes[factors > 1])
    if task.sample_weight is not None and is_compensating(task.sample_weight, task.y, factors):
        weights = task.sample_weight[~is_added] * factors[original_task.y]
        original_task, factors = (
            replace(original_task, sample_weight=weights),
            np.ones(len(factors)),
        )
    if task.rebalancing_factors is not None:
        factors *= task.rebalancing_factors
    positive = int(original_task.class_counts.argmin()) if options.infer_positive else task.positive
    return _add_notice(
        replace(original_task, positive=positive, rebalancing_factors=factors),
        "oversampled",
        f"Dropped {format_count(int(is_added.sum()), 'row')} of class {labels}: duplicates or "
        "interpolations of other rows, as oversampling and SMOTE produce. They would leak "
        f"into validation and inflate the scores. {_GROUPS_OPT_OUT}",
    )


def _group_duplicates(task: Task, options: CheckOptions) -> Task:
    groups, notices = group_duplicate_rows(
        task.compute_row_keys(), task.y, task.groups, options.seed
    )
    if task.groups is None and groups is not None:
        task = replace(task, inferred_groups="duplicate rows")
    return replace(task, groups=groups, notices=(*task.notices, *notices))


def _order_by_date(schema: Schema, task: Task, options: CheckOptions) -> Task:
    inferred_times = infer_times(schema, task.X, task.y, task.positive, task.groups, options.seed)
    if inferred_times is None:
        return task
    name, times = inferred_times
    return _add_notice(
        replace(task, times=times, inferred_time_column=name),
        "drift",
        f"Inferred times from {name!r}: the label or the features drift along it. Each fold is "
        "predicted from earlier rows, so the scores apply to later rows. The column stays a "
        "feature. If the order does not matter, pass times=False (--no-times).",
    )


def drop_task_columns(schema: Schema, task: Task, names: list[str]) -> tuple[Schema, Task]:
    X = _compact_matrix(task.X, np.flatnonzero(~np.isin(schema.sources, names)))
    schema = schema.drop_columns(names)
    text_columns = list(schema.find_columns(["text"]))
    texts = task.texts[text_columns] if task.texts is not None and text_columns else None
    return schema, replace(task, X=X, features=schema.features, levels=schema.levels, texts=texts)


def _compact_matrix(matrix: Floats, features: Ints) -> Floats:
    """Select `features` in place, since a copy of `matrix` may not fit in memory."""
    shape = len(matrix), len(features)
    compact_matrix = matrix.reshape(-1)[: shape[0] * shape[1]].reshape(shape)
    step = 2**16 // len(features) + 1
    for start in range(0, len(matrix), step):
        compact_matrix[start : start + step] = matrix[start : start + step].take(features, axis=1)
    return compact_matrix

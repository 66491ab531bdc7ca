"""Convert an input table and its labels into a Schema and a Task."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from imbauto.arrays import Ints
from imbauto.data.alignment import check_row_alignment
from imbauto.data.checks.group_inference import read_exact_keys
from imbauto.data.checks.personal_values import redact_notices
from imbauto.data.checks.runner import CheckOptions, drop_task_columns, run_checks
from imbauto.data.checks.short_texts import convert_short_texts
from imbauto.data.column_names import find_column
from imbauto.data.column_types import resolve_column_types
from imbauto.data.events.time_axis import read_duration
from imbauto.data.labels import check_class_sizes, read_target, select_positive
from imbauto.data.limits import check_size
from imbauto.data.parsing.column import Column
from imbauto.data.parsing.formats import Date
from imbauto.data.parsing.type_inference import infer_formats
from imbauto.data.row_data import (
    convert_times,
    infer_time_format,
    read_groups,
    read_weights,
    to_column,
)
from imbauto.data.schema import Schema
from imbauto.data.table import Table
from imbauto.data.task import Task
from imbauto.data.weights import normalize_weights
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice


def prepare_task(
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    groups: Any = None,
    times: Any = None,
    sample_weight: Any = None,
    column_types: Mapping[Any, str] | None = None,
    label_delay: Any = None,
    is_event_log: bool = False,
    previous_schema: Schema | None = None,
    checks: bool = True,
    infer_folds: bool = True,
    remove_oversampled: bool = True,
    seed: int = 0,
) -> tuple[Schema, Task]:
    """Infer the column formats of `X`, convert it to a matrix, and run the data checks.

    Parameters
    ----------
    y : array-like
        Labels of any type. Rows with a missing label are dropped.
    positive : label, optional
        The positive class, or its text. By default, the minority class.
    groups, times, sample_weight : array-like or str, optional
        One value per row, or the name of a column of `X`, which is then not a feature.
        ``groups=False`` declares the rows independent, and ``times=False`` unordered.
    column_types : dict, optional
        Types by column name, which override inference.
    label_delay : str, Timedelta or number, optional
        How long a label takes to arrive. It needs `times`.
    is_event_log : bool
        History features will be appended, so rows that are equal here are neither duplicates nor
        oversampled, and the table may have no other feature.
    previous_schema : Schema, optional
        Its used columns keep their types, and no other column becomes a feature.
    checks : bool
        Drop identifiers and constant columns, group duplicate rows, and detect leakage. If False,
        all columns are used.
    infer_folds : bool
        Infer `groups` from repeated entities, and `times` from a date column with drift.
    remove_oversampled : bool
        Drop the rows that an oversampler duplicated or interpolated.
    """
    check_row_alignment(X, y=y, groups=groups, times=times, sample_weight=sample_weight)
    table = Table.from_input(X)
    _check_not_empty(len(table), len(table.names))
    stays_sparse = table.stays_sparse
    check_size(len(table), 1 if stays_sparse else len(table.names))
    target = read_target(y)
    if len(target.codes) != len(table):
        raise ImbAutoError(
            "X and y must have equal lengths; got inconsistent numbers of samples: "
            f"{len(table):,} rows in X and {len(target.codes):,} labels in y."
        )
    positive_index = select_positive(target, positive)
    notices = [*target.notices, *(check_class_sizes(target) if checks else ())]
    rows = np.flatnonzero(target.codes >= 0)
    codes = target.codes[rows]

    arguments = {"groups": groups, "times": times, "sample_weight": sample_weight}
    row_data, excluded_columns = _read_row_data(arguments, table, rows, codes)
    row_data["label_delay"] = _read_label_delay(label_delay, row_data)
    declared_types = resolve_column_types(column_types, table)
    known_types = _inherit_types(previous_schema, table) | declared_types
    excluded_columns |= {index for index, name in known_types.items() if name == "ignore"}
    indices = [index for index in range(len(table.names)) if index not in excluded_columns]
    if not is_event_log:
        _check_not_empty(len(table), len(indices))

    table = table.take(rows)
    indices = table.find_fullest_columns(indices) if stays_sparse else indices
    formats, columns, inference_notices = infer_formats(table, indices, known_types)
    names = tuple(table.names[index] for index in indices)
    schema = Schema(table.names, table.has_names, names, tuple(formats))
    check_size(len(table), len(schema.features))
    matrix, coercion_notices = schema.convert(table, columns)
    parse_notices = inference_notices + [
        Notice(notice.kind, notice.message) for notice in coercion_notices
    ]
    task = Task(
        matrix,
        codes,
        schema.features,
        schema.levels,
        target.classes,
        positive_index,
        rows,
        texts=schema.read_texts(table, columns),
        sparse=table.to_sparse(excluded_columns) if stays_sparse else None,
        **row_data,
    )
    protected_columns = {table.names[index] for index in declared_types}
    schema, task = convert_short_texts(schema, task, protected_columns, seed)
    if checks and indices:
        may_have_duplicates = groups is not False and not is_event_log
        infer_groups = infer_folds and groups is None and (times is None or times is False)
        options = CheckOptions(
            protected_columns=protected_columns,
            exact_keys=read_exact_keys(schema, task.X, table) if infer_groups else {},
            group_duplicates=may_have_duplicates,
            remove_oversampled=remove_oversampled and may_have_duplicates,
            infer_groups=infer_groups,
            infer_times=infer_folds and times is None,
            infer_positive=positive is None,
            seed=seed,
        )
        schema, task = run_checks(schema, task, options)
        parse_notices = redact_notices(parse_notices, set(names) - set(schema.used_columns))
    if previous_schema is not None:
        # The other columns were kept until now, since the checks infer groups from them.
        inherited_columns = {table.names[index] for index in known_types}
        if extra_columns := [name for name in schema.used_columns if name not in inherited_columns]:
            schema, task = drop_task_columns(schema, task, extra_columns)
    return schema, replace(task, notices=(*notices, *parse_notices, *task.notices))


def _inherit_types(schema: Schema | None, table: Table) -> dict[int, str]:
    """Return column types by index: those of `schema`, and "ignore" for columns not in it."""
    if schema is None:
        return {}
    unseen_indices = (index for index, name in enumerate(table.names) if name not in schema.columns)
    pairs = zip(schema.locate_in_table(table)[0], schema.formats, strict=True)
    inherited_types = {
        index: type(column_format).__name__.lower() for index, column_format in pairs
    }
    return dict.fromkeys(unseen_indices, "ignore") | inherited_types


def _check_not_empty(row_count: int, column_count: int) -> None:
    if not row_count:
        raise ImbAutoError("X must have at least 1 row; got no rows.")
    if not column_count:
        raise ImbAutoError(
            f"X has no feature columns: 0 feature(s) (shape=({row_count}, 0)) "
            "while a minimum of 1 is required."
        )


def _read_label_delay(label_delay: Any, row_data: dict[str, Any]) -> float:
    if label_delay is None:
        return 0.0
    if "times" not in row_data:
        raise ImbAutoError(f"label_delay={label_delay!r} requires times (--times); got times=None.")
    return read_duration(label_delay, "label_delay", has_dates=row_data["has_dates"])


def _read_row_data(
    arguments: dict[str, Any], table: Table, rows: Ints, y: Ints
) -> tuple[dict[str, Any], set[int]]:
    """Return the groups, times and weights of `rows`, and the indices of their source columns."""
    columns: dict[str, Column] = {}
    excluded_columns = set()
    for parameter, values in arguments.items():
        if isinstance(values, str):
            excluded_columns.add(
                index := find_column(values, table.names, f"to use as {parameter}")
            )
            columns[parameter] = table.get_column(index).take(rows)
        elif values is not None and (values is not False or parameter == "sample_weight"):
            columns[parameter] = to_column(values, parameter, len(table)).take(rows)
    row_data: dict[str, Any] = {}
    if column := columns.get("groups"):
        row_data["groups"] = read_groups(column)
    if column := columns.get("times"):
        style = table.styles.get(column.name, "")
        time_format = infer_time_format(column, style)
        row_data["times"] = convert_times(column, time_format, style)
        row_data["has_dates"] = isinstance(time_format, Date)
    if column := columns.get("sample_weight"):
        weights = read_weights(column, table.styles.get(column.name, ""), y)
        row_data["sample_weight"] = normalize_weights(weights)
    return row_data, excluded_columns

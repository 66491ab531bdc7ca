"""Restrict a table's features to those that `model_type` and `monotone_constraints` allow."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from imbauto.data.column_names import find_column
from imbauto.data.parsing.cells import BOOLEAN_VALUES, fold_case
from imbauto.data.parsing.formats import Category, Format, Number, Ordinal, Text
from imbauto.data.schema import Schema
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError
from imbauto.model.model_types import BLEND
from imbauto.notices import Notice


def read_monotone_constraints(constraints: Any, schema: Schema) -> dict[str, int]:
    """Validate `constraints`, and return the directions that are not 0 by column name."""
    if not isinstance(constraints, Mapping | None):
        raise ImbAutoError(
            f"monotone_constraints must map column names to 1 or -1; got {constraints!r}."
        )
    formats, directions = dict(zip(schema.used_columns, schema.formats, strict=True)), {}
    for key, direction in (constraints or {}).items():
        if isinstance(direction, bool) or not (
            isinstance(direction, Real) and direction in (-1, 0, 1)
        ):
            raise ImbAutoError(
                f"monotone_constraints[{key!r}] must be 1, -1 or 0; got {direction!r}."
            )
        # The columns of an array are named x0, x1 and so on.
        prefix = "x" if not schema.has_names and str(key).isdecimal() else ""
        index = find_column(f"{prefix}{key}", schema.columns, "in monotone_constraints")
        name = schema.columns[index]
        if direction and name in formats and not _is_ordered(formats[name]):
            raise ImbAutoError(
                f"A column in monotone_constraints must be a number, boolean or ordinal; got "
                f"{name!r} of type {type(formats[name]).__name__.lower()}. Convert it, or change "
                "column_types."
            )
        if direction:
            directions[name] = 1 if direction == 1 else -1
    return directions


def _is_ordered(column_format: Format) -> bool:
    if isinstance(column_format, Category):
        return [BOOLEAN_VALUES.get(fold_case(level)) for level in column_format.levels] == [0, 1]
    return isinstance(column_format, Number | Ordinal)


def list_directions(constraints: Mapping[str, int], schema: Schema, task: Task) -> tuple[int, ...]:
    """Return the monotone constraint of each feature of `task`; empty if all are 0."""
    directions = [constraints.get(name, 0) for name in schema.sources]
    directions += [0] * (len(task.features) - len(directions))
    return tuple(directions) if any(directions) else ()


def restrict_features(
    schema: Schema, task: Task, model_type: str, monotone_constraints: Any
) -> tuple[Schema, Task]:
    """Drop the text that `model_type` cannot export, and the indicators of ordinal levels.

    An indicator is not monotone, and a distilled model's bins make it redundant.
    """
    constraints = read_monotone_constraints(monotone_constraints, schema)
    formats: dict[str, Format] = {}
    notices = list(task.notices)
    for name, column_format in zip(schema.used_columns, schema.formats, strict=True):
        if isinstance(column_format, Text) and model_type != BLEND:
            message = (
                f"Column {name!r} is free text, which model_type={model_type!r} cannot use or "
                "export, so it was dropped. Use model_type='blend' to learn from it."
            )
            notices.append(Notice("unexportable", message))
        elif isinstance(column_format, Ordinal) and (model_type != BLEND or name in constraints):
            formats[name] = replace(column_format, indicator_ranks=())
        elif isinstance(column_format, Category) and name in constraints:
            formats[name] = Ordinal(column_format.levels)
        else:
            formats[name] = column_format
    if schema.used_columns and not formats:
        raise ImbAutoError(
            f"model_type={model_type!r} requires a column that is not free text; got only "
            f"{', '.join(map(repr, schema.used_columns))}. Use model_type='blend'."
        )
    restricted_schema = replace(
        schema, used_columns=tuple(formats), formats=tuple(formats.values())
    )
    if restricted_schema == schema:
        return schema, task
    indices = {key: i for i, key in enumerate(zip(schema.sources, schema.features, strict=True))}
    feature_indices = [
        indices[key]
        for key in zip(restricted_schema.sources, restricted_schema.features, strict=True)
    ]
    task = replace(task, texts=task.texts if model_type == BLEND else None)
    features, levels = restricted_schema.features, restricted_schema.levels
    return restricted_schema, replace(
        task,
        X=task.X.take(feature_indices, axis=1),
        features=features,
        levels=levels,
        notices=tuple(notices),
    )

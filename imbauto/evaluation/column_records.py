"""The report's per-column records: `InputColumn` and `EffectCurve`."""

from dataclasses import dataclass

import numpy as np

from imbauto.data.parsing.formats import Text
from imbauto.data.schema import Schema
from imbauto.data.task import Task


@dataclass(frozen=True)
class InputColumn:
    """A column that the model reads. `missing_count` includes values that were unreadable."""

    name: str
    column_type: str
    missing_count: int


@dataclass(frozen=True)
class EffectCurve:
    """A column's partial dependence: the mean effect of setting every row to one value.

    Attributes
    ----------
    feature : str
        The name of the varied feature: `column` itself, or one part of a date.
    values : tuple of str
        In the column's own units, followed by "(missing)" if the column has missing values.
    effects : tuple of float
        Each value's change in the positive class's log-odds, against the median or mode.
    direction : str
        "increasing", "decreasing", "non-monotonic", "flat" or "categorical".
    """

    column: str
    feature: str
    values: tuple[str, ...]
    effects: tuple[float, ...]
    direction: str


def summarise_inputs(schema: Schema, task: Task) -> tuple[InputColumn, ...]:
    first_features = {name: index for index, name in reversed(list(enumerate(schema.sources)))}
    missing_counts = np.isnan(task.X).sum(axis=0)
    inputs = []
    for name, column_format in zip(schema.used_columns, schema.formats, strict=True):
        index, is_text = first_features[name], isinstance(column_format, Text)
        # The first feature of a text is its length, which is 0 for a missing value.
        missing_count = np.sum(task.X[:, index] == 0) if is_text else missing_counts[index]
        inputs.append(InputColumn(name, type(column_format).__name__.lower(), int(missing_count)))
    return tuple(inputs)

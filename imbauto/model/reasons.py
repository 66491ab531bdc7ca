"""Build the reason columns: the inputs with the largest effects on each row's prediction."""

from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints, Labels
from imbauto.data.parsing.cells import format_cell
from imbauto.data.table import Table
from imbauto.model.distillation.explanation import TermExplainer
from imbauto.model.fitted_model import FittedModel
from imbauto.model.text_terms import find_row_terms, split_text_effect

# Smaller effects on the log-odds are rounding errors.
MIN_EFFECT = 1e-9


def make_reason_columns(
    model: FittedModel, X: Any, matrix: Floats, predictions: Ints, reason_count: int, threads: int
) -> dict[str, Any]:
    """Return `reason_N`, `value_N` and `effect_N`, by decreasing support for `predictions`.

    A column that opposes the prediction is not a reason, so a row can have empty ones. A model
    whose effects add up to its score also gets `effect_other`, the sum of the unlisted ones.
    """
    schema, explainer, table = model.schema, model.explainer, Table.from_input(X)
    signs = np.where(predictions == explainer.positive, 1, -1)
    row_terms = find_row_terms(schema, schema.read_texts(table, {}), signs)
    all_support = explainer.compute_effects(model.ensemble, matrix, threads, predictions)
    support_by_column = split_text_effect(
        dict(zip(explainer.columns, all_support.T, strict=True)), row_terms.fractions
    )
    all_support = np.column_stack(list(support_by_column.values()))
    ranked_indices = np.argsort(-all_support, kind="stable")[:, :reason_count]
    support = np.take_along_axis(all_support, ranked_indices, axis=1)
    is_omitted = support <= MIN_EFFECT
    support[is_omitted], ranked_indices[is_omitted] = 0, -1
    names = np.array([*support_by_column, ""], dtype=object)[ranked_indices]
    values = np.full(names.shape, "", dtype=object)
    for index, name in enumerate(support_by_column):
        rows, ranks = np.nonzero(ranked_indices == index)
        if name in row_terms.terms:
            values[rows, ranks] = row_terms.terms[name][rows]
        elif len(rows):
            values[rows, ranks] = _format_cells(model, table, matrix, name, rows)
    effects = signs[:, None] * support + 0.0  # The addition replaces -0.0 with 0.0.
    columns = {
        f"{prefix}_{index + 1}": cells[:, index]
        for index in range(ranked_indices.shape[1])
        for prefix, cells in (("reason", names), ("value", values), ("effect", effects))
    }
    if isinstance(explainer, TermExplainer):
        columns["effect_other"] = signs * all_support.sum(axis=1) - effects.sum(axis=1)
    return columns


def _format_cells(
    model: FittedModel, table: Table, matrix: Floats, name: str, rows: Ints
) -> Labels:
    """Return the `rows` of the column or derived feature `name`, as text."""
    schema, explainer = model.schema, model.explainer
    if name in schema.used_columns:
        column_index = schema.locate_in_table(table)[0][schema.used_columns.index(name)]
        cells, codes = table.get_column(column_index).take(rows).distinct
        return np.array([*map(format_cell, cells), ""], dtype=object)[codes]
    features = matrix[rows, np.argmax(explainer.sources == explainer.columns.index(name))]
    return np.array(list(map(format_cell, features.round(4))), dtype=object)

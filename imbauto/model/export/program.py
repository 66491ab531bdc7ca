"""A fitted model as expressions: from the input columns to probabilities and a prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from imbauto.data.column_names import match_names
from imbauto.data.parsing.cells import format_values
from imbauto.data.parsing.formats import DEFAULT_NUMBER, Number, Text
from imbauto.errors import ImbAutoError
from imbauto.model.export.expressions import ArgMax, Expression, Softmax, where
from imbauto.model.export.features import (
    build_amount,
)
from imbauto.model.export.logits import build_logits, iterate_splits
from imbauto.model.fitted_model import FittedModel
from imbauto.model.tree_model import TreeModel, get_tree_model

REFIT_ADVICE = "model_type='compact', 'additive' or 'scorecard' (--model-type)"
SERVING_ADVICE = "or serve this model from Python or MLflow."


@dataclass(frozen=True)
class Program:
    """A model's outputs as expressions: logits, probabilities and the predicted class index.

    Attributes
    ----------
    columns : tuple of str
        The training table's columns, which set the order of the inputs.
    labels : list
        The classes, as Python values.
    """

    columns: tuple[str, ...]
    labels: list[Any]
    logits: tuple[Expression, ...]
    probabilities: tuple[Expression, ...]
    class_index: Expression


def build_program(fitted_model: FittedModel) -> Program:
    """Translate `fitted_model`, or raise ImbAutoError if it cannot be exported."""
    logits = build_logits(_get_exportable_trees(fitted_model), fitted_model.schema)
    probabilities = tuple(Softmax(logits, index) for index in range(len(logits)))
    class_index = _build_class_index(fitted_model, probabilities)
    labels = fitted_model.classes.tolist()
    return Program(fitted_model.schema.columns, labels, logits, probabilities, class_index)


def _get_exportable_trees(fitted_model: FittedModel) -> TreeModel:
    schema = fitted_model.schema
    if fitted_model.events is not None:
        raise ImbAutoError(
            "Export requires a model without history features; got one fitted with entity_columns. "
            "Compute those features as ordinary columns and fit without entity_columns and with "
            f"{REFIT_ADVICE}, {SERVING_ADVICE}"
        )
    model = get_tree_model(fitted_model)
    text_features = set(schema.find_features(Text).tolist())
    if model is not None:
        # A tree without splits has a placeholder split on feature 0.
        splits = iterate_splits(root for _, root in model.trees)
        text_features &= {split.feature for split in splits if split.left != split.right}
    if text_columns := sorted({schema.sources[feature] for feature in text_features}):
        raise ImbAutoError(
            f"Export requires a model without free text; got a {'model' if model else 'blend'} "
            f"that reads {format_values(text_columns)}. Drop the text or declare it as 'ignore' or "
            f"'category' in column_types, and fit with {REFIT_ADVICE}, {SERVING_ADVICE}"
        )
    if model is None:
        raise ImbAutoError(
            "Export requires a distilled model; got model_type='blend'. "
            f"Fit with {REFIT_ADVICE}, {SERVING_ADVICE}"
        )
    return model


def _build_class_index(
    fitted_model: FittedModel, probabilities: Sequence[Expression]
) -> Expression:
    """Return the expression of the predicted class index, equivalent to `Rule.apply`."""
    rule = fitted_model.decision.rule
    if rule.class_weights is not None:
        pairs = zip(probabilities, rule.class_weights, strict=True)
        return ArgMax(tuple(probability * weight for probability, weight in pairs))
    score = probabilities[rule.positive]
    if rule.false_alarm is not None:
        is_flagged = (1 - score) * rule.false_alarm < score * _build_miss_cost(fitted_model)
    else:
        assert rule.threshold is not None
        is_flagged = score >= rule.threshold
    if len(probabilities) == 2:
        return where(is_flagged, rule.positive, 1 - rule.positive)
    other_scores = tuple(
        probability * -1 if probability is score else probability for probability in probabilities
    )
    return where(is_flagged, rule.positive, ArgMax(other_scores))


def _build_miss_cost(fitted_model: FittedModel) -> Expression:
    schema, name = fitted_model.schema, fitted_model.decision.amount_column
    assert name is not None
    formats = dict(zip(schema.used_columns, schema.formats, strict=True))
    column_format = formats.get(name)
    if (index := match_names([name], schema.columns)[0]) >= 0:
        name = schema.columns[index]
    number_format = column_format if isinstance(column_format, Number) else DEFAULT_NUMBER
    return build_amount(name, number_format, fitted_model.decision.rule.mean_amount)

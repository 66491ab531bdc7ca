"""Find the terms with the largest effects on a text's score, by tokenising the input texts."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints, Labels
from imbauto.data.schema import Schema
from imbauto.data.task import Task

MAX_ROW_TERMS = 5
MAX_REPORT_TERMS = 20
# A report is stored with its model, so it lists no term that could be a name or an account number.
MIN_REPORT_TERM_ROWS = 10
MAX_SAMPLE_ROWS = 1000
MAX_IMPORTANCE_ROWS = 50
# A row's weaker terms are omitted below this fraction of its strongest term's effect.
MIN_EFFECT_FRACTION = 0.15

_IDEOGRAPHS = r"\u3040-\u9fff"
_LETTERS = rf"[^\W_{_IDEOGRAPHS}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff]"
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
# The lookaheads match overlapping character n-grams in scripts that have no spaces.
_TERM = re.compile(
    rf"(?=([{_IDEOGRAPHS}]{{2}}))|(?=([{_UNSPACED}]{{4}}))|((?:(?![{_UNSPACED}])(?:{_LETTERS}))+)"
)


@dataclass(frozen=True, eq=False)
class RowTerms:
    """Per text column: each row's top `terms`, and the column's `fractions` of their effect."""

    terms: dict[str, Labels] = field(default_factory=dict)
    fractions: dict[str, Floats] = field(default_factory=dict)


def find_row_terms(schema: Schema, texts: pd.DataFrame | None, signs: Ints) -> RowTerms:
    """Find each row's terms that most raise its score, or lower it if its sign is negative."""
    if texts is None or (scorer := _find_term_scorer(schema)) is None:
        return RowTerms()
    terms, supports = {}, {}
    for column in texts:
        rows = _split_rows(texts[[column]])
        effects = _score_terms(scorer, set().union(*rows), column)
        top_effects = [
            _select_top_terms(
                {term: sign * effects[term] for term in row}, MAX_ROW_TERMS, MIN_EFFECT_FRACTION
            )
            for row, sign in zip(rows, signs.tolist(), strict=True)
        ]
        terms[column] = np.array(list(map(", ".join, top_effects)), object)
        # The constant divides a row without supporting terms equally among the columns.
        supports[column] = np.array([sum(row.values()) for row in top_effects]) + 1e-12
    total_supports = sum(supports.values())
    return RowTerms(terms, {name: values / total_supports for name, values in supports.items()})


def compute_text_fractions(schema: Schema, task: Task) -> dict[str, float]:
    """Return each text column's mean fraction of the support for positive rows."""
    rows = np.flatnonzero(task.y == task.positive)
    rows = rows[:: 1 + len(rows) // MAX_IMPORTANCE_ROWS]
    texts = None if task.texts is None else task.texts.iloc[rows]
    fractions = find_row_terms(schema, texts, np.ones_like(rows)).fractions
    return {column: float(values.mean()) for column, values in fractions.items()}


def split_text_effect(effects: Mapping[str, Any], fractions: Mapping[str, Any]) -> dict[str, Any]:
    """Return `effects` with the joint text effect split among its columns by `fractions`."""
    effects = dict(effects)
    if len(fractions) > 1 and (joint_effect := effects.pop(", ".join(fractions), None)) is not None:
        for column, fraction in fractions.items():
            effects[column] = effects.get(column, 0) + fraction * joint_effect
    return effects


def find_top_terms(schema: Schema, task: Task) -> dict[str, float]:
    """Return the frequent terms with the largest positive effects, scaled to a maximum of 1."""
    if task.texts is None or (scorer := _find_term_scorer(schema)) is None:
        return {}
    positive_counts, other_counts = (
        _count_rows(task.texts[mask]) for mask in (task.y == task.positive, task.y != task.positive)
    )
    common_terms = [
        term
        for term, count in positive_counts.items()
        if count + other_counts[term] >= MIN_REPORT_TERM_ROWS and not any(map(str.isdigit, term))
    ]
    column_effects = [_score_terms(scorer, common_terms, column) for column in task.texts]
    # The square root keeps frequent words with small effects from filling the list.
    totals = {
        term: max(effects[term] for effects in column_effects) * positive_counts[term] ** 0.5
        for term in common_terms
    }
    top_totals = _select_top_terms(totals, MAX_REPORT_TERMS)
    return {term: total / max(top_totals.values()) for term, total in top_totals.items()}


def _find_term_scorer(schema: Schema) -> Any:
    """Return the transformer of the featurizer that can score terms, or None."""
    transformers = (
        getattr(featurizer.transformer, "transformer_", None) for featurizer in schema.featurizers
    )
    return next(
        (transformer for transformer in transformers if hasattr(transformer, "score_terms")), None
    )


def _select_top_terms(
    effects: dict[str, float], max_count: int, min_fraction: float = 0.0
) -> dict[str, float]:
    """Return the largest positive `effects` above `min_fraction` of the largest, in order."""
    min_effect = min_fraction * max([0, *effects.values()])
    ranked_terms = sorted(effects, key=lambda term: (-effects[term], term))[:max_count]
    return {term: effects[term] for term in ranked_terms if effects[term] > min_effect}


def _count_rows(texts: pd.DataFrame) -> Counter[str]:
    sample = texts.iloc[:: 1 + len(texts) // MAX_SAMPLE_ROWS].drop_duplicates()
    return Counter(term for terms in _split_rows(sample) for term in terms)


def _split_rows(texts: pd.DataFrame) -> list[set[str]]:
    joined_texts = (" ".join(cells).lower() for cells in texts.to_numpy())
    return [set(map("".join, _TERM.findall(text))) for text in joined_texts]


def _score_terms(scorer: Any, terms: Iterable[str], column: str) -> dict[str, float]:
    sorted_terms = sorted(terms)
    effects = np.asarray(scorer.score_terms(sorted_terms, column)).tolist()
    return dict(zip(sorted_terms, effects, strict=True))

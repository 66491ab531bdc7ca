"""Detect categorical columns of short texts, such as names, whose n-grams predict the label."""

__lazy_modules__ = ["sklearn.feature_extraction.text"]

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from imbauto.arrays import Ints, Mask
from imbauto.data.checks.identifiers import has_identifier_name
from imbauto.data.parsing.column import Column
from imbauto.data.parsing.formats import Category, Text
from imbauto.data.schema import Schema
from imbauto.data.subsampling import sample_indices
from imbauto.data.task import Task
from imbauto.notices import Notice

MIN_LEVEL_COUNT = 50
MAX_ROWS_PER_CLASS = 1000
PERMUTATION_COUNT = 50
MIN_Z_SCORE = 4


def convert_short_texts(
    schema: Schema, task: Task, protected_columns: set[str], seed: int
) -> tuple[Schema, Task]:
    """Give the text format to mostly distinct categories that predict the label. Edits `task.X`."""
    formats, texts, notices = list(schema.formats), {}, []
    for index, (name, category) in enumerate(zip(schema.used_columns, formats, strict=True)):
        if not isinstance(category, Category) or len(category.levels) < MIN_LEVEL_COUNT:
            continue
        codes = task.X[:, schema.sources.index(name)]
        is_mostly_distinct = 2 * len(category.levels) > np.count_nonzero(codes == codes)
        if not is_mostly_distinct or name in protected_columns or has_identifier_name(name):
            continue
        cells = np.array([*category.levels, ""], object)[np.nan_to_num(codes, nan=-1).astype(int)]
        # Repeats of one value share their label without the spelling having any effect.
        first_rows = np.unique(codes, return_index=True)[1][: len(category.levels)]
        if _predicts_label(cells[first_rows], task.y[first_rows] == task.positive, seed):
            column, formats[index] = Column(name, cells), Text()
            codes[:], texts[name] = Text().convert(column)[0][:, 0], column.texts
            message = f"Treated {name!r} as text: it is mostly distinct, but predicts the label."
            notices.append(Notice("format", message))
    if not texts:
        return schema, task
    schema = replace(schema, formats=tuple(formats))
    return schema, replace(
        task,
        features=schema.features,
        levels=schema.levels,
        texts=pd.concat([task.texts, pd.DataFrame(texts)], axis=1),
        notices=(*task.notices, *notices),
    )


def _predicts_label(cells: Ints, is_positive: Mask, seed: int) -> bool:
    """Apply a permutation test to the distance between the classes' mean n-gram vectors."""
    rng = np.random.default_rng(seed)
    strata = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    rows = np.hstack([sample_indices(stratum, MAX_ROWS_PER_CLASS, rng) for stratum in strata])
    characters = "".join(cells[rows])
    # The prefix or range of a serial number can leak the label, and an email address is personal.
    is_code = 2 * sum(map(str.isdigit, characters)) > sum(map(str.isalpha, characters))
    if is_code or 2 * characters.count("@") > len(rows) or not all(map(len, strata)):
        return False
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4))
    X = vectorizer.fit_transform(re.sub(r"\d", "0", cell) for cell in cells[rows])
    residuals = is_positive[rows] - is_positive[rows].mean()
    permutations = [rng.permutation(residuals) for _ in range(PERMUTATION_COUNT)]
    distances = ((X.T @ np.column_stack([residuals, *permutations])) ** 2).sum(axis=0)
    return bool(distances[0] > distances[1:].mean() + MIN_Z_SCORE * distances[1:].std() + 1e-9)

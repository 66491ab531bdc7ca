"""Encode the labels as class indices, preserving their original values and dtype."""

__lazy_modules__ = ["sklearn.exceptions"]

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from imbauto.arrays import Ints, Labels, Mask
from imbauto.data.limits import MAX_CLASSES
from imbauto.data.misspellings import MAX_MISSPELLED_ROWS, find_misspellings, is_misspelling
from imbauto.data.parsing.cells import (
    POSSIBLE_MISSING_TOKENS,
    Lookup,
    find_canonical_spellings,
    fold_case,
    format_cell,
    format_count,
    format_values,
    make_match_key,
)
from imbauto.data.parsing.numbers import POINT, read_number
from imbauto.data.table import to_array_like
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

# Up to this many distinct values, non-integers such as the grades 0.5 and 1.5 may be classes.
MAX_DISCRETE_VALUES = 20
# The metrics of a smaller class are unreliable.
MIN_CLASS_ROWS = 10
# Two classes are tied if the smaller has this fraction of the larger's rows, as after resampling.
MIN_TIE_RATIO = 0.8

_MISSING_LABELS = POSSIBLE_MISSING_TOKENS - {"none", "nil", "-"}
_BOOLEAN_PAIRS = ({"yes", "no"}, {"true", "false"})
_AFFIRMATIVE_LABELS = {"1", "y", "t", "pos", "positive"}


@dataclass(frozen=True, eq=False)
class Target:
    """The label column. `codes` are indices into `classes`, and -1 for a missing label."""

    description: str
    classes: Labels
    codes: Ints
    notices: tuple[Notice, ...]

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes + 1)[1:]


def read_target(y: Any) -> Target:
    """Encode `y`, merging spelling variants. Raise if it is not a classification target."""
    description, values, codes = _factorize_labels(y)
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    if len(values) > 10 * MAX_CLASSES:
        _validate_classes(description, values, counts)
    texts = [format_cell(value) for value in values]
    canonical_codes = np.array(find_canonical_spellings(texts, counts.tolist()), np.intp)
    # As among features, the categories of a categorical dtype are exact.
    if not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        merged_counts = np.bincount(canonical_codes, counts, len(texts)).astype(int)
        merged_counts[[fold_case(text) in POSSIBLE_MISSING_TOKENS for text in texts]] = 0
        for index, correct_index in find_misspellings(texts, merged_counts.tolist()).items():
            canonical_codes[canonical_codes == index] = correct_index
    is_missing = _find_missing_labels([texts[index] for index in canonical_codes])
    retained_codes = np.unique(canonical_codes[~is_missing])
    try:
        retained_codes = retained_codes[np.argsort(values[retained_codes], kind="stable")]
    except TypeError:  # Numbers and strings have no common order.
        retained_codes = np.array(sorted(retained_codes, key=texts.__getitem__))
    ranks = np.full(len(values), -1)
    ranks[retained_codes] = np.arange(len(retained_codes))
    codes = np.append(ranks[canonical_codes], -1)[codes]
    _validate_classes(description, values[retained_codes], np.bincount(codes + 1)[1:])

    notices = []
    if missing_count := int(np.sum(codes < 0)):
        tokens = [texts[index] for index in np.flatnonzero(is_missing) if texts[index].strip()]
        detail = f" (blank or {format_values(tokens)})" if tokens else ""
        message = f"Dropped {format_count(missing_count, 'row')} with no label in {description}"
        notices.append(Notice("unlabelled", f"{message}{detail}."))
    for index in retained_codes:
        label = texts[index]
        if spelling_variants := [
            texts[i] for i in np.flatnonzero(canonical_codes == index) if i != index
        ]:
            message = (
                f"Merged the spelling {format_values(spelling_variants)} into the class {label!r}."
            )
            notices.append(Notice("label_variants", message))
        if fold_case(label) in _MISSING_LABELS:
            message = f"The label {label!r} is treated as a class. Leave missing labels empty."
            notices.append(Notice("label_word", message))
    return Target(description, values[retained_codes], codes, tuple(notices))


def select_positive(target: Target, positive: Any) -> int:
    """Return the class index of `positive`, or of the default positive class if it is None."""
    if positive is None:
        return _select_default_positive(target)
    index = _build_lookup(target.classes).find(format_cell(positive))
    if index is None:
        raise ImbAutoError(
            f"positive must be a class of {target.description}, one of "
            f"{format_values(target.classes, MAX_DISCRETE_VALUES)}; got {positive!r}."
        )
    return index


def _select_default_positive(target: Target) -> int:
    """Return the smallest class that can be validated. Ties resolve to 1, true or yes."""
    counts = target.counts.tolist()
    texts = [format_cell(label) for label in target.classes]
    misspelled_labels = set(find_misspellings(texts, counts))
    misspelled_labels |= {index for index, count in enumerate(counts) if count == 1}
    frequent_labels = {
        fold_case(texts[i]) for i, count in enumerate(counts) if count >= MIN_CLASS_ROWS
    }
    if frequent_labels in _BOOLEAN_PAIRS:
        misspelled_labels |= {index for index, count in enumerate(counts) if count < MIN_CLASS_ROWS}
    candidates = sorted(set(range(len(counts))) - misspelled_labels)
    if len(candidates) < 2:
        candidates = list(range(len(counts)))
    minority_class = min(candidates, key=counts.__getitem__)
    max_count = counts[minority_class] / (MIN_TIE_RATIO if len(candidates) == 2 else 1)
    tied_indices = (index for index in candidates if counts[index] <= max_count)
    return next(
        (i for i in tied_indices if make_match_key(texts[i]) in _AFFIRMATIVE_LABELS), minority_class
    )


def check_class_sizes(target: Target) -> list[Notice]:
    """Raise if a binary minority class has one row; report classes below `MIN_CLASS_ROWS`."""
    counts = target.counts
    if len(counts) == 2 and counts.min() == 1:
        raise ImbAutoError(
            f"Each class of {target.description} must have at least 2 rows; got one row "
            f"(1 sample) of {format_values([target.classes[counts.argmin()]])}."
        )
    small_classes = np.flatnonzero(counts < MIN_CLASS_ROWS)
    if not len(small_classes):
        return []
    size_text = ", ".join(
        f"{format_values([target.classes[code]])} has {format_count(counts[code], 'row')}"
        for code in small_classes[:MAX_DISCRETE_VALUES]
    )
    if len(small_classes) > MAX_DISCRETE_VALUES:
        size_text += f", and {len(small_classes) - MAX_DISCRETE_VALUES} more classes"
    message = (
        f"Metrics are unreliable for classes with fewer than {MIN_CLASS_ROWS} rows: {size_text}."
    )
    return [Notice("few_rows", message)]


def match_labels(y: Any, classes: Labels) -> Ints:
    """Return each label's index in `classes`, in any dtype or spelling, or -1 if it is missing."""
    description, values, codes = _factorize_labels(y)
    lookup = _build_lookup(classes)
    texts = [format_cell(value) for value in values]
    matches = {text: lookup.find(text) for text in texts}
    unknown_labels = []
    for text, count in zip(texts, np.bincount(codes + 1)[1:], strict=True):
        if matches[text] is None and fold_case(text) not in _MISSING_LABELS:
            if count <= MAX_MISSPELLED_ROWS:
                matches[text] = _find_misspelled_class(text, classes)
            if matches[text] is None:
                unknown_labels.append(text)
    if unknown_labels:
        raise ImbAutoError(
            f"The labels in {description} must be among the model's classes, "
            f"{format_values(classes, MAX_DISCRETE_VALUES)}; "
            f"got {format_values(dict.fromkeys(unknown_labels))}."
        )
    indices = [-1 if matches[text] is None else matches[text] for text in texts]
    return np.asarray(np.array([*indices, -1])[codes])


def _find_misspelled_class(text: str, classes: Labels) -> int | None:
    labels = [fold_case(format_cell(label)) for label in classes]
    matches = [i for i, label in enumerate(labels) if is_misspelling(fold_case(text), label)]
    return matches[0] if len(matches) == 1 else None


def _build_lookup(classes: Labels) -> Lookup:
    return Lookup(map(format_cell, classes))


def _factorize_labels(y: Any) -> tuple[str, Labels, Ints]:
    """Return a description of `y` for messages, its distinct values, and each row's code."""
    if y is None:
        raise ImbAutoError("imbauto requires y to be passed, but the target y is None.")
    y = to_array_like(y, "y")
    if y.ndim == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. It was flattened."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else np.asarray(y)[:, 0]
    if y.ndim != 1:
        raise ImbAutoError(f"y should be a 1d array of labels; got shape {y.shape}.")
    name = getattr(y, "name", None)
    description = f"the target {name!r}" if name else "the target"
    if y.dtype.kind == "c":
        raise ImbAutoError(
            f"Complex data not supported: {description} must hold class labels; got {y.dtype}."
        )
    try:
        # A Series returns an Index, which cannot hold float16.
        codes, distinct_values = pd.factorize(np.asarray(y) if y.dtype == np.float16 else y)
    except TypeError as error:
        message = f"Unknown label type: {description} must hold hashable labels; got {error}."
        raise ImbAutoError(message) from None
    values = np.asarray(distinct_values)
    return description, values.astype(y.dtype) if isinstance(y, np.ndarray) else values, codes


def _find_missing_labels(texts: list[str]) -> Mask:
    """Flag the empty labels. Tokens such as NA count as missing only in a boolean target."""
    keys = [make_match_key(text) for text in texts]
    is_binary = set(keys) - _MISSING_LABELS in ({"0", "1"}, {"-1", "1"})
    return np.array([key in _MISSING_LABELS if is_binary else not key for key in keys], bool)


def _validate_classes(description: str, classes: Labels, counts: Ints) -> None:
    subject = description[0].upper() + description[1:]
    if not len(classes):
        raise ImbAutoError(f"{subject} must have at least 2 classes; got only empty labels.")
    numeric_labels = [
        read_number(format_cell(label), POINT) for label in classes[: MAX_CLASSES + 1]
    ]
    numbers = [number[0] for number in numeric_labels if number]
    is_numeric = len(numbers) > 0.9 * len(numeric_labels)
    has_many_classes = len(classes) > MAX_DISCRETE_VALUES
    if is_numeric and (
        np.isinf(numbers).any()
        or (any(number % 1 > 0 for number in numbers) and (has_many_classes or counts.mean() < 3))
        or (has_many_classes and np.median(counts) < 3)
    ):
        raise ImbAutoError(
            f"{subject} must hold class labels; got {len(classes):,} continuous values, such as "
            f"{format_values(classes[:3])}. Select another column, or discretize this one."
        )
    if len(classes) > MAX_CLASSES or (has_many_classes and counts.mean() < 2):
        raise ImbAutoError(
            f"{subject} must hold repeated labels of at most {MAX_CLASSES:,} classes; got "
            f"{len(classes):,} distinct values in {counts.sum():,} rows."
        )
    if len(classes) == 1:
        label = format_values(classes)
        raise ImbAutoError(f"{subject} must have at least 2 classes; got one class, {label}.")

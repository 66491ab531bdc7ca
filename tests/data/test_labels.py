"""Misspelled labels and the default positive class."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import imbauto

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


@pytest.mark.parametrize(
    "y", [pd.Series([0, 1, 0], dtype="float16"), pl.Series([0, 1, 0], dtype=pl.Int128)]
)
def test_labels_of_newer_dtypes_stay_numeric(y):
    assert imbauto.complexity(np.eye(3), y, "F1").class_counts.index.tolist() == [0, 1]


def measure_labels(class_counts):
    y = np.repeat(list(class_counts), list(class_counts.values()))
    return imbauto.complexity(np.arange(len(y))[:, None], y, "F1", n_jobs=1)


@pytest.mark.parametrize(
    ("label", "typo"),
    [("yes", "yse"), ("yes", "y"), ("fraud", "fruad"), ("fraud", "frad"), ("bad", "badd")],
)
def test_a_misspelled_label_is_merged(label, typo):
    result = measure_labels({"other": 100, label: 20, typo: 2})
    assert (result.positive, result.class_counts[label]) == (label, 22)
    assert [notice.kind for notice in result.notices] == ["label_variants"]


@pytest.mark.parametrize(
    ("label", "minority_label"),
    [
        ("type a", "type b"),
        ("ClassA", "ClassB"),
        ("stage III", "stage II"),
        ("typical", "atypical"),
        ("cat", "car"),
        ("code12", "code21"),
        ("AA", "AA+"),
    ],
)
def test_similar_minority_label_is_not_merged(label, minority_label):
    result = measure_labels({"other": 100, label: 20, minority_label: 2})
    assert result.positive == minority_label


@pytest.mark.parametrize(
    ("class_counts", "expected_label"),
    [
        ({0: 50, 1: 50}, 1),
        ({-1: 50, 1: 50}, 1),
        ({False: 48, True: 52}, True),
        ({"No": 50, "Yes": 50}, "Yes"),
        ({0: 30, 1: 70}, 0),
        ({"a": 50, "b": 50}, "a"),
        ({"a": 50, "b": 20, "c": 1}, "b"),
        ({"no": 50, "yes": 20, "maybe": 2}, "yes"),
    ],
)
def test_default_positive_is_the_minority_or_affirmative_class(class_counts, expected_label):
    result = measure_labels(class_counts)
    assert result.positive == expected_label

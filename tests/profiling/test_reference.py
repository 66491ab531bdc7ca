"""The measures against reference and published values."""

import numpy as np
import pandas as pd
import pytest

import imbauto

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


def load_dataset(shared_directory, name):
    table = pd.read_parquet(shared_directory / "corpus" / "data" / f"{name}.parquet")
    return table.drop(columns="target"), table["target"]


def test_measures_match_reference_values(shared_directory):
    reference = pd.read_csv(shared_directory / "reference" / "complexity.csv", dtype={"class": str})
    for name, rows in reference.groupby("dataset"):
        complexity = imbauto.complexity(*load_dataset(shared_directory, name), n_jobs=1)
        reference.loc[rows.index, "actual"] = [
            complexity.overall[measure]
            if label == "overall"
            else complexity.per_class.loc[measure, label]
            for measure, label in zip(rows["measure"], rows["class"], strict=True)
        ]
    matches = (reference["actual"] - reference["value"]).abs() <= reference["tolerance"]
    assert len(matches) > 900
    assert matches.all(), reference[~matches].to_string()


def test_means_match_published_values_on_same_folds(shared_directory):
    published_results = pd.read_csv(
        shared_directory / "reference" / "published_exp1.csv", index_col="dataset"
    )
    folds = pd.read_csv(shared_directory / "reference" / "published_folds.csv")
    name = "analcatdata-election2000"
    X, y = load_dataset(shared_directory, name)
    X = X.drop(
        columns=[column for column in X if X[column].is_unique and not is_fractional(X[column])]
    )
    measures = {"N3": "N3", "wCM": "wCM11", "dwCM": "dwCM11", "BI3": "BI3"}
    train_masks = [
        np.array(list(letters)) != fold
        for letters in folds.loc[folds["dataset"] == name, "folds"]
        for fold in "abcde"
    ]
    actual_values = [
        imbauto.complexity(X[rows], y[rows], measures).per_class["minority"] for rows in train_masks
    ]
    expected_values = published_results.loc[
        name, [f"{column}_minority" for column in measures.values()]
    ]
    np.testing.assert_allclose(
        np.mean(actual_values, axis=0), expected_values.astype(float), atol=1e-4
    )


def is_fractional(column):
    return column.dtype.kind == "f" and (column % 1 != 0).any()


@pytest.mark.parametrize("name", ["keel-glass4", "keel-pima"])
def test_fisher_ratio_matches_published_value(shared_directory, name):
    published_results = pd.read_csv(
        shared_directory / "reference" / "published_moea.csv", index_col="dataset"
    )
    actual_values = imbauto.complexity(*load_dataset(shared_directory, name), "Fisher").overall[
        "Fisher"
    ]
    assert actual_values == pytest.approx(published_results.loc[name, "fisher_f1"], abs=1e-3)

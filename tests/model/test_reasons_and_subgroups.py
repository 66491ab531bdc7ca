import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

import imbauto

OPTIONS = {"tracking": False, "n_jobs": 1, "max_trials": 1, "cv": 3, "include": ["logistic"]}


@pytest.fixture(scope="module")
def model(make_imbalanced_table):
    X, y = make_imbalanced_table(600)
    classifier = imbauto.ImbAutoClassifier(**OPTIONS, column_types={"sex": "ignore"})
    return classifier.fit(X.assign(sex=["f", "m"] * 300), y)


@pytest.fixture(scope="module")
def table(make_imbalanced_table):
    X, y = make_imbalanced_table(600, seed=1)
    return X.assign(sex=["f", "m"] * 300), y


def test_reasons_support_prediction_and_include_cell_value(model, table):
    X = table[0].sample(frac=1, random_state=0)
    explanation_table = model.predict_table(X[X.columns[::-1]], explain=3)

    signs = np.where(explanation_table["prediction"] == "fraud", 1, -1)
    signed_effects = explanation_table.filter(like="effect_").mul(signs, axis=0).to_numpy()
    assert (np.diff(signed_effects) <= 0).all()
    assert np.array_equal(signed_effects > 0, explanation_table.filter(like="reason_") != "")
    assert (signed_effects >= 0).all() and (signed_effects == 0).any()
    for index, row in explanation_table.iterrows():
        cell = X.loc[index].get(row["reason_2"])
        assert row["value_2"] == ("" if pd.isna(cell) else str(cell))


@pytest.mark.filterwarnings("ignore:Possible leakage")
def test_multiclass_reasons_support_the_predicted_class():
    y = np.repeat([0, 1, 2, 3], [200, 40, 40, 30])
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + 6 * np.eye(4)[y, 1:]
    explanation_table = imbauto.ImbAutoClassifier(**OPTIONS).fit(X, y).predict_table(X, explain=1)

    for label in 1, 2, 3:
        assert set(explanation_table["reason_1"][explanation_table["prediction"] == label]) == {
            f"x{label - 1}"
        }


def test_several_columns_are_scored_separately(model, table):
    X, y = table
    evaluation = model.evaluate(X, y, by=["shop", "sex"])

    assert evaluation.subgroup_columns == {
        "shop": ("shop=north", "shop=south", "shop=web"),
        "sex": ("sex=f", "sex=m"),
    }
    is_in_subgroup = X["sex"] == "f"
    expected_recall = recall_score(
        y[is_in_subgroup], model.predict(X[is_in_subgroup]), pos_label="fraud"
    )
    assert evaluation.subgroups["sex=f"].scores["recall"].value == pytest.approx(expected_recall)


@pytest.mark.parametrize(
    ("values", "expected_counts"),
    [
        (
            np.arange(600) % 50 + 1,
            {"up to 10": 120, "over 10 to 20": 120, "over 20 to 30": 120}
            | {"over 30 to 40": 120, "over 40": 120},
        ),
        (
            np.r_[np.zeros(540), 1:51, [np.nan] * 10],
            {"up to 0": 540, "over 0": 50, "(missing)": 10},
        ),
        (
            [f"${value:,}" for value in [0] * 550 + [*range(990, 1040)]],
            {"up to 0": 550, "over 0": 50},
        ),
        ([10, 2] * 300, {"2": 300, "10": 300}),
        (["a", "A ", "b", None] * 150, {"a": 300, "b": 150, "(missing)": 150}),
    ],
)
def test_subgroups_partition_the_rows(model, table, values, expected_counts):
    subgroups = model.evaluate(*table, by=values).subgroups
    counts = [(name, np.sum(subgroup.confusion)) for name, subgroup in subgroups.items()]
    assert counts == list(expected_counts.items())


def test_unknown_subgroup_column_error_names_column(model, table):
    with pytest.raises(imbauto.ImbAutoError, match="region"):
        model.evaluate(*table, by=["shop", "region"])

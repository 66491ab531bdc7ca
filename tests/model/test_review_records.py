import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import imbauto


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"debt": rng.normal(size=900), "income": rng.normal(5e4, 1e4, 900)})
    X["home"] = rng.choice(["own", "rent"], 900)
    margins = 1.5 * X["debt"] - (X["income"] - 5e4) / 1e4 + 1.5 * (X["home"] == "rent")
    y = (margins + rng.logistic(size=900) > 3).map({True: "bad", False: "good"})
    X.loc[100:129, "income"] = np.nan
    return X, y.mask(y.index < 3)


@pytest.fixture(scope="module")
def model(table, tmp_path_factory):
    model = imbauto.ImbAutoClassifier(tracking=False, n_jobs=1, max_trials=1, include=["logistic"])
    with pytest.warns(imbauto.ImbAutoWarning):
        model.set_params(cv=3).fit(*table)
    model.save(path := tmp_path_factory.mktemp("review") / "model")
    return imbauto.load(path)


def test_effect_curves_have_the_true_directions(model):
    curves = {curve.column: curve for curve in model.report_.effect_curves}
    directions = {column: curve.direction for column, curve in curves.items()}
    assert directions == {"debt": "increasing", "income": "decreasing", "home": "categorical"}
    assert curves["income"].values[-1] == "(missing)"
    effects = dict(zip(curves["home"].values, curves["home"].effects, strict=True))
    assert effects["rent"] - effects["own"] == pytest.approx(1.5, abs=0.6)


def test_inputs_have_types_and_missing_counts(model):
    inputs = [tuple(vars(column).values()) for column in model.report_.data.inputs]
    assert inputs == [("debt", "number", 0), ("income", "number", 30), ("home", "category", 0)]


def test_out_of_fold_probabilities_give_the_reported_score(model, table):
    frame = model.out_of_fold_probabilities_
    assert list(frame.index) == list(range(3, 900))
    assert list(frame["label"]) == list(table[1].iloc[frame.index])
    roc_auc = roc_auc_score(frame["label"] == "bad", frame["probability_bad"])
    assert model.report_.scores["roc_auc"].value == pytest.approx(roc_auc)


def test_applying_an_operating_point_gives_its_scores(model):
    for point in model.report_.assessment.diagnostics.operating_points:
        scores = model.with_decision(threshold=point.threshold).report_.scores
        actual_scores = [scores[name].value for name in ("recall", "precision", "flagged")]
        assert actual_scores == pytest.approx([point.recall, point.precision, point.flagged])
        assert point.recall >= point.target_recall

"""AutoGluon needs an older Python and pandas, so scripts/test-autogluon runs these tests."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import imbauto

tabular = pytest.importorskip("autogluon.tabular")


def test_first_autogluon_model_is_top_recommendation(make_recommendations, make_imbalanced_table):
    X, y = make_imbalanced_table(600, level=-2.5)
    X_new, y_new = make_imbalanced_table(600, seed=1, level=-2.5)
    recommendations = make_recommendations(X, y)
    with pytest.warns(imbauto.ImbAutoWarning, match="AutoGluon"):
        hyperparameters = recommendations.to_autogluon(portfolio="toy")

    predictor = tabular.TabularPredictor("label", eval_metric="roc_auc", verbosity=0)
    predictor.fit(X.assign(label=y), hyperparameters=hyperparameters, num_cpus=1)

    order = predictor.leaderboard().sort_values("fit_order")["model"].tolist()
    recipes = [predictor._trainer.load_model(name).model for name in order[:3]]
    assert [recipe.names for recipe in recipes] == [(item.name,) for item in recommendations]
    assert recipes[0].estimators_[0].class_counts_[1] > (y == "fraud").sum()
    assert any(recipes[0].columns_.schema_.levels)
    assert "LightGBM" in order[3:]
    probabilities = tabular.TabularPredictor.load(predictor.path).predict_proba(
        X_new, model=order[0]
    )
    assert roc_auc_score(y_new == "fraud", probabilities["fraud"]) > 0.8

    with pytest.raises(imbauto.ImbAutoError, match="held_out=True"):
        imbauto.calibrate(predictor, X, y)
    model = imbauto.calibrate(predictor, X_new, y_new, held_out=True)
    assert model.scores["gmean"].value > 0.7
    assert np.mean(model.predict_proba(X)[:, 1]) == pytest.approx(np.mean(y == "fraud"), abs=0.05)


def test_autogluon_bagging_accepts_recommendations(make_imbalanced_table):
    X, y = make_imbalanced_table(300, level=-2.5)
    recommendations = imbauto.recommend(X, y, top_k=1, n_jobs=1)

    predictor = tabular.TabularPredictor("label", verbosity=0).fit(
        X.assign(label=y),
        hyperparameters=recommendations.to_autogluon(portfolio=None),
        num_bag_folds=2,
        num_cpus=1,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )

    bag = predictor._trainer.load_model(predictor.model_names()[0])
    assert bag.load_child(bag.models[0]).model.names == (recommendations[0].name,)


def test_fit_that_exceeds_time_limit_is_stopped(make_recommendations, table):
    def make_blocking_learner(context):
        time.sleep(600)
        return LogisticRegression()

    spec = imbauto.LearnerSpec(name="blocking", summary="Blocks.", factory=make_blocking_learner)
    imbauto.register(spec)
    ranking = make_recommendations(*table, ["logistic", "blocking", "naive_bayes"])
    predictor = tabular.TabularPredictor("label", verbosity=0)
    hyperparameters = ranking.to_autogluon(portfolio="toy")

    start_time = time.monotonic()
    predictor.fit(
        table[0].assign(label=table[1]), hyperparameters=hyperparameters, time_limit=12, num_cpus=1
    )

    assert 3 < time.monotonic() - start_time < 14
    names = predictor.model_names()
    assert "imbauto_1_logistic" in names
    assert "imbauto_2_blocking" not in names
    assert "LightGBM" in names


def test_pipeline_that_is_predicted_to_exceed_time_limit_is_skipped(recommendations, table):
    items = replace(recommendations[0], seconds=1e4), recommendations[1]
    hyperparameters = replace(recommendations, items=items).to_autogluon(portfolio=None)
    predictor = tabular.TabularPredictor("label", verbosity=0)
    predictor.fit(table[0].assign(label=table[1]), hyperparameters=hyperparameters, time_limit=60)
    assert predictor.model_names()[0] == "imbauto_2_weighted_logistic"


def test_text_pipeline_is_fitted_and_its_calibration_is_logged(
    make_recommendations, make_text_table
):
    import mlflow.pyfunc

    (X, y), (X_new, y_new) = make_text_table(), make_text_table(seed=1)
    hyperparameters = make_recommendations(X, y, ["logistic"]).to_autogluon(portfolio="toy")
    predictor = tabular.TabularPredictor("label", verbosity=0)
    predictor.fit(X.assign(label=y), hyperparameters=hyperparameters, num_cpus=1)

    schema = predictor._trainer.load_model("imbauto_1_logistic").model.columns_.schema_
    assert sorted(schema.used_columns) == ["amount", "note_raw_text"]
    assert schema.featurizers
    assert "LightGBM" in predictor.model_names()
    probabilities = predictor.predict_proba(X_new, model="imbauto_1_logistic")
    assert roc_auc_score(y_new == "fraud", probabilities["fraud"]) > 0.95

    model = imbauto.calibrate(predictor, X_new, y_new, held_out=True)
    expected_table, run_id = model.predict_table(X), model.log()
    assert list(Path(predictor.path).rglob("X.pkl"))
    assert not list(
        Path(mlflow.artifacts.download_artifacts(f"runs:/{run_id}/model")).rglob("X*.pkl")
    )
    shutil.rmtree(predictor.path)
    assert mlflow.pyfunc.load_model(f"runs:/{run_id}/model").predict(X).equals(expected_table)


def test_time_column_is_no_feature_and_emits_a_warning(make_recommendations, table):
    X, y = table[0].assign(day=pd.date_range("2020-01-01", periods=300, freq="3D")), table[1]
    with pytest.warns(imbauto.ImbAutoWarning, match="tuning_data"):
        hyperparameters = make_recommendations(X, y, ["logistic"], times="day").to_autogluon(None)
    predictor = tabular.TabularPredictor("label", verbosity=0)
    predictor.fit(X.assign(label=y), hyperparameters=hyperparameters, num_cpus=1)
    schema = predictor._trainer.load_model("imbauto_1_logistic").model.columns_.schema_
    assert sorted(schema.used_columns) == sorted(table[0].columns)


def test_to_autogluon_rejects_unknown_portfolio(recommendations):
    with pytest.raises(imbauto.ImbAutoError, match=r"portfolio.*'best'"):
        recommendations.to_autogluon("best")

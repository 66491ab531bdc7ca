import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from flaml import AutoML
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

import imbauto

FLAML_CONFIG = {"verbose": 0, "n_jobs": 1, "eval_method": "holdout", "metric": "ap"}


def run_flaml(recommendations, X, y, trial_count, **export_options):
    """Return the fitted AutoML and the trial records of its log file."""
    automl = AutoML(log_file_name="trials.log", log_type="all", **FLAML_CONFIG)
    automl.fit(
        X,
        y,
        max_iter=trial_count,
        time_budget=600,
        **recommendations.to_flaml(automl, **export_options),
    )
    return automl, read_trials()


def read_trials():
    records = map(json.loads, Path("trials.log").read_text().splitlines())
    return [record for record in records if "learner" in record]


def test_first_flaml_trial_is_top_recommendation(table):
    recommendations = imbauto.recommend(*table, top_k=2, n_jobs=1)

    automl, trials = run_flaml(recommendations, *table, trial_count=2)

    assert [trial["learner"] for trial in trials] == [item.name for item in recommendations]
    assert automl.model.model.names == (automl.best_estimator,)


def test_best_estimator_includes_resampler(recommendations, table):
    X, y = table
    automl = AutoML(split_type="time", **FLAML_CONFIG)  # This split leaves the rows in their order.
    automl.fit(X, y, max_iter=1, **recommendations.to_flaml(automl))

    expected_model = recommendations[0].build().fit(X, y)
    np.testing.assert_allclose(automl.predict_proba(X), expected_model.predict_proba(X))
    minority_count, majority_count = automl.model.model.estimators_[0].class_counts_[::-1]
    assert y.sum() < minority_count < majority_count


@pytest.mark.filterwarnings("error::imbauto.ImbAutoWarning")
def test_flaml_runs_starts_in_order_before_tuning(recommendations, table):
    automl, trials = run_flaml(recommendations, *table, trial_count=14)

    first_name, second_name, third_name = (item.name for item in recommendations)
    order = [first_name, second_name, "average_of_top_2", third_name, "average_of_top_3"]
    assert [trial["learner"] for trial in trials[:5]] == order
    assert trials[0]["config"]["smote__rate"] == 0.5
    assert trials[0]["config"]["lightgbm_small__n_estimators"] == 20
    assert set(trials[3]["config"].values()) == {"default"}
    starts = {trial["learner"]: trial["config"] for trial in trials[:5]}
    assert not [trial for trial in trials[5:] if trial["learner"].startswith("average")]
    assert any(trial["config"] != starts[trial["learner"]] for trial in trials[5:])
    assert all(trial["validation_loss"] < 0.7 for trial in trials[:5])
    restored_automl = pickle.loads(pickle.dumps(automl))
    np.testing.assert_array_equal(
        restored_automl.predict_proba(table[0]), automl.predict_proba(table[0])
    )


def test_text_labels_work_and_warn_about_preprocessing(make_recommendations, table):
    X, y = table[0], table[1].map({0: "ok", 1: "fraud"})

    with pytest.warns(imbauto.ImbAutoWarning) as records:
        automl, trials = run_flaml(
            make_recommendations(X, y), X, y, trial_count=4, also=["lgbm"], averages=False
        )

    messages = " ".join(str(warning.message) for warning in records)
    assert "medians" in messages
    assert "'ok'" in messages
    assert automl.estimator_list[-1] == "lgbm"
    assert all(np.isfinite(trial["validation_loss"]) for trial in trials)
    assert set(automl.predict(X)) == {"ok", "fraud"}
    assert roc_auc_score(y == "fraud", automl.predict_proba(X)[:, 0]) > 0.8


def test_time_budget_reserves_refit_time_and_names_dropped_candidates(recommendations):
    with pytest.warns(imbauto.ImbAutoWarning, match=r"time_budget=0\.5.*lightgbm"):
        arguments = recommendations.to_flaml(AutoML(), time_budget=0.5)

    assert arguments["time_budget"] == pytest.approx(0.3)
    assert "lightgbm" not in arguments["estimator_list"]


def test_failing_or_slow_candidate_scores_as_dummy_model(recommendations, table):
    slow_recommendation = replace(recommendations[2], seconds=1e6)
    failing_recommendation = replace(recommendations[0], name="smoten+logistic")
    invalid_recommendations = replace(
        recommendations, items=(failing_recommendation, recommendations[1], slow_recommendation)
    )

    with pytest.warns(imbauto.ImbAutoWarning, match=r"trial of smoten\+logistic failed"):
        automl, trials = run_flaml(invalid_recommendations, *table, trial_count=5)

    assert automl.best_estimator == "weighted+logistic"
    dummy_trials = [trial for trial in trials if trial["learner"] != "weighted+logistic"]
    assert len(dummy_trials) == 4
    assert len({trial["validation_loss"] for trial in dummy_trials}) == 1


def test_spare_time_increases_folds_unless_validation_is_configured(recommendations):
    def get_validation(automl, time_budget=None):
        arguments = recommendations.to_flaml(automl, time_budget)
        return {
            key: value for key, value in arguments.items() if key in ("split_ratio", "n_splits")
        }

    assert get_validation(AutoML()) == get_validation(AutoML(), 0.7) == {"split_ratio": 0.25}
    assert get_validation(AutoML(), 60) == {"n_splits": 5}
    assert get_validation(AutoML(eval_method="holdout"), 60) == {}


def test_calibrate_refits_best_flaml_estimator(make_recommendations, table):
    X, y = table[0].fillna(0), table[1].map({0: "fine", 1: "fraud"})
    automl, _ = run_flaml(make_recommendations(X, y), X, y, trial_count=2)

    model = imbauto.calibrate(automl, X, y, imbauto.MinRecall(0.8))

    assert 0.7 < model.scores["roc_auc"].value < 0.97
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx((y == "fraud").mean(), abs=0.04)
    assert (model.predict(X)[y == "fraud"] == "fraud").mean() >= 0.75


def test_starting_points_are_the_first_trials_of_flamls_own_lgbm(recommendations, table):
    starting_points = recommendations.to_flaml_starting_points()
    automl = AutoML(log_file_name="trials.log", log_type="all", **FLAML_CONFIG)

    automl.fit(*table, estimator_list=["lgbm"], starting_points=starting_points, max_iter=4)

    configs = [trial["config"] for trial in read_trials()]
    assert len(starting_points["lgbm"]) == 3
    for actual_config, expected_config in zip(configs, starting_points["lgbm"], strict=False):
        assert actual_config == pytest.approx(expected_config)
    arguments = recommendations.to_flaml(AutoML(), also=["lgbm"])
    assert arguments["starting_points"]["lgbm"] == starting_points["lgbm"]


def test_starting_points_need_a_lightgbm_candidate(make_recommendations, table):
    learners = imbauto.load_catalog().specs(imbauto.LearnerSpec)
    ranking = make_recommendations(
        *table, exclude=[name for name in learners if "lightgbm" in name]
    )
    with pytest.raises(imbauto.ImbAutoError, match="exclude"):
        ranking.to_flaml_starting_points()
    assert "lgbm" not in ranking.to_flaml(AutoML(), also=["lgbm"])["starting_points"]


def test_to_flaml_rejects_non_automl_argument(recommendations):
    with pytest.raises(imbauto.ImbAutoError, match=r"automl.*flaml\.AutoML"):
        recommendations.to_flaml(AutoML)


def test_weighted_multiclass_arrays_work_with_flaml_stacking(make_recommendations):
    X, y = make_classification(
        240,
        5,
        n_informative=3,
        n_classes=3,
        weights=[0.7, 0.2, 0.1],
        n_clusters_per_class=1,
        random_state=0,
    )
    recommendations = make_recommendations(X, y, ["smote+logistic", "weighted+logistic"])
    automl = AutoML(
        **FLAML_CONFIG | {"metric": "roc_auc_ovr"}, ensemble=True, learner_selector="roundrobin"
    )

    automl.fit(
        X,
        y,
        sample_weight=np.linspace(1, 2, len(y)),
        max_iter=3,
        **recommendations.to_flaml(automl),
    )

    assert len(automl.model.estimators_) == 3
    assert roc_auc_score(y, automl.predict_proba(X), multi_class="ovr") > 0.8

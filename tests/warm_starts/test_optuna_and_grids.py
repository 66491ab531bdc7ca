import json

import numpy as np
import optuna
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score

import imbauto
from imbauto.cli.app import main
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.specs import StepSpec
from imbauto.warm_starts.hyperparameters import apply_hyperparameters, get_tunable_hyperparameters


def test_first_optuna_trials_are_recommendations(recommendations, table):
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    space = recommendations.to_optuna(study)
    recipes = []

    def score_trial(trial):
        recipes.append(space.suggest(trial))
        return cross_val_score(recipes[-1], *table, cv=2, scoring="roc_auc").mean()

    study.optimize(score_trial, n_trials=8)

    first_name, second_name, third_name = (item.name for item in recommendations)
    starts = [
        (first_name,),
        (second_name,),
        (first_name, second_name),
        (third_name,),
        (first_name, second_name, third_name),
    ]
    assert [recipe.names for recipe in recipes[:5]] == starts
    assert any(recipe.names not in starts for recipe in recipes[5:])
    assert space.build(study.best_params).names == recipes[study.best_trial.number].names
    X, y = table
    expected_probabilities = recommendations[0].build().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(recipes[0].fit(X, y).predict_proba(X), expected_probabilities)


def test_resumed_study_does_not_enqueue_points_twice(recommendations):
    study = optuna.create_study()
    recommendations.to_optuna(study)
    space = recommendations.to_optuna(study)

    assert len(study.trials) == len(space.points)


def test_average_reuses_cached_fits_only_for_same_rows(recommendations, table):
    X, y = table
    space = recommendations.to_optuna()
    standalone_fit = space.build({"candidate": "weighted+logistic"}).fit(X, y).estimators_[0]

    def fit_member(X, y, weights=None):
        return space.build({"candidate": "average_of_top_2"}).fit(X, y, weights).estimators_[1]

    assert fit_member(X, y) is standalone_fit
    assert fit_member(X[1:], y[1:]) is not standalone_fit
    assert fit_member(X, y.to_numpy()[::-1]) is not standalone_fit
    assert fit_member(X, y, np.linspace(1, 2, len(y))) is not standalone_fit


def test_build_rejects_parameters_without_candidate(recommendations):
    with pytest.raises(imbauto.ImbAutoError, match=r"'candidate'.*None"):
        recommendations.to_optuna().build({"depth": 3})


def test_initial_values_reproduce_candidate_and_lie_in_space():
    catalog = imbauto.load_catalog()
    for spec in catalog.specs(StepSpec).values():
        is_final_step = spec.kind == "learner" or not getattr(spec, "takes_learner", True)
        candidate = Candidate.parse(spec.name if is_final_step else f"{spec.name}+logistic")
        hyperparameters = get_tunable_hyperparameters(candidate, catalog)

        assert (
            apply_hyperparameters(
                candidate,
                hyperparameters,
                {key: item.start for key, item in hyperparameters.items()},
            )
            == candidate
        )
        for hyperparameter in hyperparameters.values():
            if isinstance(hyperparameter.values, imbauto.Range):
                assert (
                    hyperparameter.values.low <= hyperparameter.start <= hyperparameter.values.high
                )
            else:
                assert hyperparameter.start in hyperparameter.values.values


def test_grid_search_evaluates_recommendations_in_order(recommendations, table):
    options = {"cv": 2, "scoring": "average_precision"}
    search = GridSearchCV(
        recommendations[0].build(), recommendations.to_param_grid(), **options
    ).fit(*table)

    standalone_scores = [
        cross_val_score(item.build(), *table, **options).mean() for item in recommendations
    ]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], standalone_scores)
    assert len(set(standalone_scores)) == len(recommendations)


def test_recommend_json_contains_steps_and_search_spaces(table, capsys):
    table[0].assign(label=table[1]).to_csv("data.csv", index=False)

    with pytest.raises(SystemExit, match="0"):
        main(["recommend", "data.csv", "--target", "label", "--json", "--no-tracking"])

    items = json.loads(capsys.readouterr().out)["recommendations"]
    for item in items:
        assert [step["name"] for step in item["steps"]] == [
            step.name for step in Candidate.parse(item["name"]).steps
        ]
    hyperparameters = [
        hyperparameter
        for item in items
        for step in item["steps"]
        for hyperparameter in step["space"].values()
    ]
    assert any(
        hyperparameter["type"] == "float" and hyperparameter["low"] <= hyperparameter["start"]
        for hyperparameter in hyperparameters
    )

import pickle

import optuna
import pytest
from flaml import AutoML
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score

import imbauto

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


@pytest.fixture(scope="module")
def assert_reads_text(make_text_table):
    X, y = make_text_table(seed=1)

    def assert_model(model):
        assert roc_auc_score(y == "fraud", model.predict_proba(X)[:, 1]) > 0.95

    return assert_model


@pytest.fixture(scope="module")
def ranking(make_recommendations, make_text_table):
    return make_recommendations(*make_text_table(), ["logistic", "naive_bayes"])


def test_built_pipeline_and_grid_read_text(ranking, make_text_table, assert_reads_text):
    search = GridSearchCV(ranking[0].build(), ranking.to_param_grid(), cv=2, scoring="roc_auc")
    assert_reads_text(search.fit(*make_text_table()))


def test_optuna_reads_text_without_leaking_labels(ranking, make_text_table, assert_reads_text):
    X, y = make_text_table()
    study = optuna.create_study(direction="maximize")
    space = ranking.to_optuna(study)

    def score_recipe(recipe, labels):
        return cross_val_score(recipe, X, labels, cv=2, scoring="roc_auc").mean()

    study.optimize(lambda trial: score_recipe(space.suggest(trial), y), n_trials=3)

    assert min(trial.value for trial in study.trials) > 0.95
    assert_reads_text(space.build(study.best_params).fit(X, y))
    assert score_recipe(space.build(study.best_params), y.to_numpy()[::-1]) < 0.65


@pytest.mark.parametrize("extra_learners", [[], ["lgbm"]])
def test_flaml_reads_text_with_string_labels(
    ranking, make_text_table, assert_reads_text, extra_learners
):
    X, y = make_text_table()
    automl = AutoML(verbose=0, n_jobs=1, learner_selector="roundrobin")
    arguments = ranking[:1].to_flaml(automl, also=extra_learners)

    automl.fit(X, y, task="classification", metric="ap", max_iter=2, **arguments)

    assert_reads_text(pickle.loads(pickle.dumps(automl)))
    assert set(automl.predict(X)) == {"fine", "fraud"}
    assert max(automl.best_loss_per_estimator.values()) < 1
    assert_reads_text(imbauto.calibrate(automl, X, y))


def test_flamls_own_learner_can_win_on_a_text_table(ranking, make_text_table):
    X, y = make_text_table()
    X["amount"] += 5 * (y == "fraud")
    automl = AutoML(verbose=0, n_jobs=1)
    arguments = ranking.to_flaml(automl, also=["lgbm"]) | {"estimator_list": ["lgbm"]}

    automl.fit(X, y, max_iter=2, X_val=X[:99], y_val=y[:99], **arguments)

    model = imbauto.calibrate(pickle.loads(pickle.dumps(automl)), X, y)
    assert model.scores["roc_auc"].value > 0.95


def test_calibrated_text_model_recognises_only_its_training_rows(make_text_table):
    (X, y), (X_new, y_new) = make_text_table(), make_text_table(seed=1)
    X, X_new = X[["note"]], X_new[["note"]]
    model = imbauto.calibrate(imbauto.Recipe(("logistic",)).fit(X, y), X, y)

    assert [notice.kind for notice in model.evaluate(X, y).notices] == ["training_rows"]
    result = model.evaluate(X_new, y_new)
    assert not result.notices
    assert result.scores["roc_auc"].value > 0.95

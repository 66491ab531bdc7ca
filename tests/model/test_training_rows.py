import copy
import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import imbauto

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


def fit_forest(X, y, **arguments):
    model = imbauto.ImbAutoClassifier(
        include=["extra_trees"], max_trials=1, n_jobs=1, tracking=False
    )
    return model.fit(X, y, **arguments)


def get_notice_kinds(evaluation):
    return {notice.kind for notice in evaluation.notices}


@pytest.fixture(scope="module")
def noise_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 4)), columns=list("abcd"))
    return X, pd.Series(rng.random(1200) < 0.15, name="label")


@pytest.fixture(scope="module")
def model(noise_table):
    X, y = noise_table
    return fit_forest(X[:600], y[:600])


def test_training_rows_get_out_of_fold_scores_after_saving_and_a_csv_round_trip(model, noise_table):
    X, y = (values[:600].sample(frac=1, random_state=0) for values in noise_table)
    model.save("model")
    X_parsed = pd.read_csv(io.StringIO(X.to_csv()), index_col=0)
    evaluation = imbauto.load("model").evaluate(X_parsed, y)
    assert get_notice_kinds(evaluation) == {"training_rows"}
    assert evaluation.scores["roc_auc"].value == pytest.approx(
        model.report_.scores["roc_auc"].value
    )
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > evaluation.scores["roc_auc"].high


def test_training_rows_among_new_rows_do_not_inflate_the_score(model, noise_table):
    evaluation = model.evaluate(*noise_table)
    assert evaluation.rows == 1200
    assert evaluation.scores["roc_auc"].low < 0.5


def test_new_rows_are_scored_by_the_final_model(model, noise_table):
    X, y = (values[600:] for values in noise_table)
    evaluation = model.evaluate(X, y)
    assert not evaluation.notices
    expected_score = roc_auc_score(y, model.predict_proba(X)[:, 1])
    assert evaluation.scores["roc_auc"].value == pytest.approx(expected_score)


def test_training_rows_before_the_first_time_fold_are_excluded(noise_table):
    X, y = noise_table
    evaluation = fit_forest(X, y, times=np.arange(len(y))).evaluate(X, y)
    assert 600 < evaluation.rows < 900
    assert evaluation.scores["roc_auc"].low < 0.5


@pytest.mark.parametrize("level_count", [2, 8, 20])
def test_coincidental_duplicates_are_not_training_rows(level_count):
    rng = np.random.default_rng(level_count)
    X = rng.integers(level_count, size=(20_000, 3))
    y = rng.random(len(X)) < 0.05 + 0.2 * (X[:, 0] == 0)
    assert not fit_forest(X[:800], y[:800]).evaluate(X[800:], y[800:]).notices


@pytest.mark.parametrize("name", ["y", "groups", "times", "sample_weight"])
def test_permuted_index_is_rejected(model, noise_table, name):
    X, y = noise_table
    arguments = {"y": y} | {name: (y + 1).sample(frac=1, random_state=0)}
    with pytest.raises(imbauto.ImbAutoError, match=f"index of {name}"):
        fit_forest(X, **arguments)
    if name != "times":
        with pytest.raises(imbauto.ImbAutoError, match=f"index of {name}"):
            model.evaluate(X, **arguments)
    if name in ("y", "sample_weight"):
        with pytest.raises(imbauto.ImbAutoError, match=f"index of {name}"):
            model.score(X, **arguments)


def test_feature_names_can_be_cleared_on_a_copy_as_shap_does(model, noise_table):
    X, y = noise_table
    model_copy = copy.deepcopy(model)
    model_copy.feature_names_in_ = None
    np.testing.assert_array_equal(model_copy.predict_proba(X.to_numpy()), model.predict_proba(X))
    assert list(model.feature_names_in_) == list("abcd")
    assert list(model_copy.fit(X[["b", "a"]], y).feature_names_in_) == ["b", "a"]


def test_class_rebalancing_weights_do_not_change_an_evaluation(model, noise_table):
    X, y = (values[600:] for values in noise_table)
    weighted_evaluation = model.evaluate(X, y, sample_weight=np.where(y, 5e200, 1e200))
    assert get_notice_kinds(weighted_evaluation) == {"class_weights"}
    expected_score = model.evaluate(X, y).scores["precision"].value
    assert weighted_evaluation.scores["precision"].value == pytest.approx(expected_score)

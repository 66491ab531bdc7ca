import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import imbauto

X, Y = imbauto.make_gaussians(minority_rows=60, distance=1, majority_rows=240)
X, Y = pd.DataFrame(np.asarray(X)).add_prefix("x"), pd.Series(np.asarray(Y))


def test_calibrate_passes_weights_to_the_last_step_of_a_nested_pipeline():
    weights = np.random.default_rng(0).exponential(size=len(Y))
    direct_result, nested_result = (
        imbauto.calibrate(model.fit(X, Y), X, Y, sample_weight=weights)
        for model in (LogisticRegression(), make_pipeline(make_pipeline(LogisticRegression())))
    )
    np.testing.assert_allclose(nested_result.predict_proba(X), direct_result.predict_proba(X))


def test_calibrate_takes_weights_for_a_model_that_has_no_weight_parameter():
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(15)).fit(X, Y)
    calibrated_model = imbauto.calibrate(model, X, Y, sample_weight=1 + np.arange(len(Y)) % 2)
    assert calibrated_model.scores["roc_auc"].value > 0.75


@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
def test_class_weights_do_not_move_the_calibration():
    weights = np.where(Y == 1, 4.0, 1.0)
    model = LogisticRegression().fit(X, Y, sample_weight=weights)
    probabilities = imbauto.calibrate(model, X, Y, sample_weight=weights).predict_proba(X)
    assert probabilities[:, 1].mean() == pytest.approx(np.mean(Y == 1), abs=0.02)


def test_a_calibrated_model_can_be_inspected_cloned_and_refitted():
    model = imbauto.calibrate(LogisticRegression().fit(X, Y), X, Y)
    expected_probabilities = model.predict_proba(X)
    importances = permutation_importance(
        model, X, Y, scoring="roc_auc", n_repeats=1, random_state=0
    )
    assert importances.importances_mean.max() > 0.05
    assert np.ptp(partial_dependence(model, X, ["x0"], grid_resolution=3).average) > 0
    assert not np.allclose(
        clone(model).fit(X[::2], Y[::2]).predict_proba(X), expected_probabilities
    )
    np.testing.assert_array_equal(model.predict_proba(X), expected_probabilities)


@pytest.mark.parametrize("method", ["fit", "score"])
def test_a_permuted_index_is_rejected(method):
    recipe = imbauto.Recipe(("logistic",)).fit(X, Y)
    for model in recipe, imbauto.calibrate(recipe, X, Y):
        with pytest.raises(imbauto.ImbAutoError, match="index of y"):
            getattr(model, method)(X, Y[::-1])

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import imbauto

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


def make_binary_table(row_count, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(1 * (rng.random((row_count, 3)) < [0.2, 0.5, 0.4]), columns=list("abc"))
    return X, 1 * (rng.logistic(size=row_count) < X @ [2, 0.7, 0.1] - 3.5)


X, Y = make_binary_table(3000, seed=0)
OBJECTIVES = [imbauto.MaxFlagged(0.15), imbauto.MaxFlagged(0.35), imbauto.MinRecall(0.75)]


def check_scores(model, scores):
    assert scores["flagged"].value == pytest.approx(model.predict(X).mean())
    # Eight large groups leave little to overfit, so held-out and training recall nearly agree.
    assert scores["recall"].value == pytest.approx(model.predict(X)[Y == 1].mean(), abs=0.04)


def test_calibrate_scores_match_predictions_on_tied_rows():
    forest = RandomForestClassifier(10, random_state=0).fit(X, Y)
    for objective in OBJECTIVES:
        model = imbauto.calibrate(forest, X, Y, objective)
        check_scores(model, model.scores)


def test_fit_scores_match_predictions_on_tied_rows():
    fitted_model = imbauto.ImbAutoClassifier(
        include=["lightgbm_small"], max_trials=1, n_jobs=1, tracking=False
    ).fit(X, Y)
    for objective in OBJECTIVES:
        model = fitted_model.with_decision(objective)
        check_scores(model, model.report_.scores)

import json

import numpy as np
import pandas as pd
import pytest
from flaml import AutoML

import imbauto
from imbauto.cli.app import main


@pytest.fixture(scope="module")
def visits():
    """A patient's visits are nearly equal and share a label that no feature predicts."""
    rng = np.random.default_rng(0)
    patients = rng.permutation(np.arange(400) // 4)
    X = pd.DataFrame(rng.normal(size=(100, 4))[patients] + rng.normal(0, 0.01, (400, 4)))
    X = X.add_prefix("x").assign(patient=patients, day=rng.permutation(400))
    return X, pd.Series((rng.random(100) < 0.25)[patients].astype(int))


def test_folds_keep_groups_together_and_the_column_is_no_feature(visits):
    X, y = visits
    ranking = imbauto.recommend(X, y.mask(y.index < 7), top_k=1, groups="patient", n_jobs=1)

    folds = list(ranking.cv.split(X))

    assert len(folds) == ranking.cv.get_n_splits() == 5
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(7, 400))
    assert not any(set(X.patient[train]) & set(X.patient[test]) for train, test in folds)
    assert "patient" not in ranking[0].build()["columns"].get_feature_names_out()
    with pytest.raises(imbauto.ImbAutoError, match="400 rows; got 300"):
        ranking.cv.split(X[:300])


def test_folds_go_forward_in_time(visits):
    X, y = visits
    ranking = imbauto.recommend(X, y, top_k=1, times=X.day.to_numpy(), n_jobs=1)
    assert min(X.day[test].min() - X.day[train].max() for train, test in ranking.cv.split(X)) > 0


@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
def test_flaml_validates_by_the_declared_groups(visits, make_recommendations):
    def get_best_auc(groups):
        ranking = make_recommendations(*visits, ["extra_trees"], groups=groups)
        automl = AutoML(metric="roc_auc", verbose=0, n_jobs=1)
        automl.fit(*visits, max_iter=2, **ranking.to_flaml(automl))
        return 1 - automl.best_loss

    assert get_best_auc("patient") < 0.7 < 0.9 < get_best_auc(False)


def test_command_takes_groups_and_times(visits, capsys):
    visits[0].assign(label=visits[1]).to_csv("data.csv", index=False)
    options = ["--target", "label", "--groups", "patient", "--times", "day", "--no-tracking"]

    with pytest.raises(SystemExit, match="0"):
        main(["recommend", "data.csv", "--json", *options])

    X = imbauto.read_table("data.csv")
    expected_ranking = imbauto.recommend(
        X.drop(columns="label"), X["label"], groups="patient", times="day"
    )
    assert expected_ranking[0].schema.used_columns == ("x0", "x1", "x2", "x3")
    assert json.loads(capsys.readouterr().out) == expected_ranking.to_dict()

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, log_loss, recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import imbauto


@pytest.fixture(scope="module")
def splits():
    """The training, calibration and test splits."""
    X, y = make_classification(6000, 6, weights=[0.92], class_sep=0.7, random_state=0)
    X, y = pd.DataFrame(X, columns=list("abcdef")), np.where(y, "bad", "good")
    return [(X[rows], y[rows]) for rows in (slice(1200), slice(1200, 2400), slice(2400, None))]


class ReversedClassModel:
    """Exposes `class_labels` as AutoGluon does, and returns probabilities in reverse order."""

    def __init__(self, model, returns_frame):
        self.model, self.returns_frame = model, returns_frame
        self.class_labels = list(model.classes_ if returns_frame else model.classes_[::-1])

    def predict_proba(self, X):
        probabilities = self.model.predict_proba(X)[:, ::-1]
        return (
            pd.DataFrame(probabilities, columns=self.model.classes_[::-1])
            if self.returns_frame
            else probabilities
        )


def test_held_out_calibration_corrects_class_weights(splits):
    train, held_out, (X, y) = splits
    host = LogisticRegression(class_weight="balanced").fit(*train)

    model = imbauto.calibrate(host, *held_out, imbauto.MinRecall(0.9), held_out=True)

    assert log_loss(y, model.predict_proba(X)) < 0.7 * log_loss(y, host.predict_proba(X))
    assert recall_score(y, model.predict(X), pos_label="bad") == pytest.approx(0.9, abs=0.05)
    assert get_scorer("roc_auc")(model, X, y) == pytest.approx(get_scorer("roc_auc")(host, X, y))
    assert (pickle.loads(pickle.dumps(model)).predict(X) == model.predict(X)).all()


def test_scores_of_overfitted_model_are_out_of_fold(splits):
    train, _, (X, y) = splits
    host = RandomForestClassifier(20, random_state=0).fit(*train)
    host_probabilities = host.predict_proba(X)

    model = imbauto.calibrate(host, *train)

    assert roc_auc_score(train[1], host.predict_proba(train[0])[:, 1]) > 0.999
    assert 0.8 < model.scores["roc_auc"].value < roc_auc_score(y, host_probabilities[:, 1]) + 0.02
    assert recall_score(y, model.predict(X), pos_label="bad") > 0.65
    np.testing.assert_array_equal(host.predict_proba(X), host_probabilities)


def test_duplicate_rows_stay_in_one_fold():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(200, 3)), (3, 1)), np.tile(rng.random(200) < 0.15, 3)

    with pytest.warns(imbauto.ImbAutoWarning):
        model = imbauto.calibrate(KNeighborsClassifier(1).fit(X, y), X, y)

    assert not model.assessment.learned_something


@pytest.mark.parametrize("returns_frame", [True, False])
def test_calibration_is_independent_of_class_order(splits, returns_frame):
    train, held_out, (X, _) = splits
    host = LogisticRegression().fit(*train)

    baseline, reversed_model = (
        imbauto.calibrate(model, *held_out, held_out=True)
        for model in (host, ReversedClassModel(host, returns_frame))
    )

    np.testing.assert_allclose(reversed_model.predict_proba(X), baseline.predict_proba(X))


def test_grid_search_without_predict_proba_is_calibrated(splits):
    train, _, (X, y) = splits
    search = GridSearchCV(LinearSVC(), {"C": [0.1, 1]}, cv=2).fit(*train)

    model = imbauto.calibrate(search, *train, imbauto.Cost(miss=9))

    assert model.assessment.threshold == pytest.approx(0.1)
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx((y == "bad").mean(), abs=0.02)


def test_held_out_rows_may_lack_a_class():
    X, y = make_classification(900, 6, n_informative=4, n_classes=3, random_state=0)
    host = LogisticRegression().fit(X[:400], y[:400])
    held_out = np.flatnonzero(y[400:] != 1) + 400

    model = imbauto.calibrate(host, X[held_out], y[held_out], held_out=True, positive=2)

    assert model.predict_proba(X).shape == (900, 3)
    assert model.decision.rule.positive == 2


def test_evaluate_scores_new_rows_as_predict_does(splits):
    train, _, (X, y) = splits
    host = LogisticRegression().fit(*train)
    model = imbauto.calibrate(host, *train, imbauto.MinRecall(0.9))

    result = model.evaluate(X, y, by=np.where(X["a"] > 0, "high", "low"), baseline=host, capacity=9)

    expected_recall = recall_score(y, model.predict(X), pos_label="bad")
    assert result.scores["recall"].value == pytest.approx(expected_recall)
    assert result.scores["log_loss"].value == pytest.approx(log_loss(y, model.predict_proba(X)))
    assert set(result.subgroups) == {"high", "low"}
    assert result.differences["recall"].low > 0
    assert result.queue.reviewed_count == 9
    assert result.reported is model.assessment


def test_evaluate_scores_training_rows_out_of_fold(splits):
    X, y = splits[0]
    model = imbauto.calibrate(RandomForestClassifier(10, random_state=0).fit(X, y), X, y)
    with pytest.warns(imbauto.ImbAutoWarning, match="training rows"):
        result = model.evaluate(X[::-1], y[::-1])
    assert result.scores["roc_auc"].value == pytest.approx(model.scores["roc_auc"].value)


def test_released_pickle_can_be_evaluated():
    directory = Path(__file__).parents[1] / "storage" / "releases" / "4b4530a"
    model = pickle.loads((directory / "pickles" / "calibrated.pickle").read_bytes())
    X = pd.read_parquet(directory / "training_rows.parquet")
    y = X.pop("label")
    expected_recall = recall_score(y, model.predict(X), pos_label="fraud")
    assert model.evaluate(X, y).scores["recall"].value == pytest.approx(expected_recall)


def test_logged_model_predicts_and_is_linked_to_its_evaluation(splits, monkeypatch):
    import mlflow

    train, _, (X, y) = splits
    host = XGBClassifier(n_estimators=3, n_jobs=1).fit(train[0], train[1] == "bad")
    model = imbauto.calibrate(host, train[0], (train[1] == "bad").astype(int))
    uri = f"sqlite:///{Path('mlflow.db').resolve()}"

    run_id = model.log(imbauto.Tracking(uri, register="host", alias="champion"))
    model.evaluate(X, (y == "bad").astype(int), tracking=imbauto.Tracking(uri))

    client = mlflow.MlflowClient(uri, uri)
    run = client.get_run(run_id)
    assert run.data.metrics["roc_auc"] == model.scores["roc_auc"].value
    assert client.search_runs([run.info.experiment_id])[0].data.tags["imbauto.fit_run_id"] == run_id
    location = client.get_model_version_by_alias("host", "champion").source
    assert "xgboost" in mlflow.artifacts.load_text(f"{location}/requirements.txt")
    pd.testing.assert_frame_equal(
        mlflow.pyfunc.load_model(location).predict(X), model.predict_table(X)
    )
    monkeypatch.setenv("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "false")
    with pytest.raises(Exception, match="MLFLOW_ALLOW_PICKLE_DESERIALIZATION"):
        mlflow.pyfunc.load_model(location)


def test_calibrate_rejects_invalid_model_or_labels(splits):
    (X, y), *_ = splits
    host = LogisticRegression().fit(X, y)
    for model, labels, message in [
        (LogisticRegression(), y, "LogisticRegression.*classes_"),
        (FrozenEstimator(host), y, "held_out=True"),
        (ReversedClassModel(host, True), y, "held_out=True"),
        (host, np.where(y == "bad", "worse", y), "'worse'"),
    ]:
        with pytest.raises(imbauto.ImbAutoError, match=message):
            imbauto.calibrate(model, X, labels)

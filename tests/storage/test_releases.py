"""Everything that a release stored must load in every later one, with the same predictions.

Each directory under releases/ has one release's model files, ``rows.parquet``, each model's
predictions for those rows, and the output of write_release_fixtures.py.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import imbauto
from imbauto.reporting.html import render_html
from imbauto.storage.archive import pack_model, unpack_model

RELEASES = Path(__file__).parent / "releases"

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def parametrize_paths(pattern):
    paths = sorted(RELEASES.glob(pattern))
    assert paths, pattern
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(RELEASES)))


def assert_stored_predictions(actual_output, path):
    expected_output = pd.read_csv(path.with_suffix(".csv"))
    assert actual_output["prediction"].tolist() == expected_output.pop("prediction").tolist()
    np.testing.assert_allclose(
        actual_output[expected_output.columns], expected_output, rtol=0, atol=1e-6
    )


def predict_table(estimator, X):
    table = pd.DataFrame(estimator.predict_proba(X), columns=estimator.classes_)
    return table.add_prefix("probability_").assign(prediction=estimator.predict(X))


def read_training_rows(path):
    X = pd.read_parquet(path.parents[1] / "training_rows.parquet")
    return X, X.pop("label")


@parametrize_paths("*/*.imbauto")
def test_released_model_predicts_explains_reports_and_saves(path):
    X = pd.read_parquet(path.parent / "rows.parquet")
    model = imbauto.load(path)
    assert_stored_predictions(model.predict_table(X), path)

    with_f1 = model.with_decision("f1")
    assert with_f1.objective == "f1"
    assert set(with_f1.predict(X)) <= set(model.classes_)

    explanation_table = model.predict_table(X.head(3), explain=1)
    assert explanation_table.shape[1] > model.predict_table(X.head(3)).shape[1]
    page = render_html(model.report_)
    assert model.report_.trials[0].name in page

    model.save("model")
    reloaded_model = imbauto.load("model")
    assert_stored_predictions(reloaded_model.predict_table(X), path)
    pd.testing.assert_frame_equal(
        reloaded_model.predict_table(X.head(3), explain=1), explanation_table
    )
    assert render_html(reloaded_model.report_) == page


@parametrize_paths("*/mlflow/*/MLmodel")
def test_released_mlflow_model_predicts(path):
    import mlflow.pyfunc

    X, _ = read_training_rows(path.parent)
    model = mlflow.pyfunc.load_model(str(path.parent))
    assert_stored_predictions(model.predict(X.head(40)), path.parent)


@parametrize_paths("*/pickles/*.csv")
def test_released_pickle_predicts_and_pickles_again(path):
    X, _ = read_training_rows(path)
    model = pickle.loads(path.with_suffix(".pickle").read_bytes())
    assert_stored_predictions(predict_table(model, X.head(40)), path)
    assert_stored_predictions(predict_table(pickle.loads(pickle.dumps(model)), X.head(40)), path)


@parametrize_paths("*/pickles/*recipe.pickle")
def test_released_recipe_can_be_fitted(path):
    X, y = read_training_rows(path)
    recipe = clone(pickle.loads(path.read_bytes())).fit(X, y)
    scores = recipe.predict_proba(X)[:, recipe.classes_ == "fraud"]
    assert scores[y == "fraud"].mean() > 1.5 * scores[y == "ok"].mean()


@parametrize_paths("*/voting_classifier.zip")
def test_released_estimators_inside_skops_objects_predict_and_save(path):
    Path("resaved").write_bytes(pack_model(unpack_model(path, tuple)).content)
    for archive_path in path, Path("resaved"):
        voter, matrix, expected_output = unpack_model(archive_path, tuple)
        actual_output = voter.named_estimators_["member"].predict_proba(matrix)
        np.testing.assert_allclose(actual_output, expected_output, rtol=0, atol=1e-6)


def test_earliest_format_1_model_predicts():
    """Its trees have two fields, and its contexts lack one, compared with later format-1 files."""
    rows = pd.read_csv(RELEASES / "0.1.0.csv", dtype=str)
    table = imbauto.load(RELEASES / "0.1.0.imbauto").predict_table(rows)
    assert table["prediction"].tolist() == rows["prediction"].tolist()
    expected_output = rows["probability_fraud"].astype(float)
    np.testing.assert_allclose(table["probability_fraud"], expected_output, rtol=0, atol=1e-6)

"""Tests of `text_model`. Most need the `text` extra: scripts/test-text-model runs them."""

import shutil
import sys
from importlib.util import find_spec

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imbauto

MODEL_NAME = "sentence-transformers/all-MiniLM-L6-v2"
needs_extra = pytest.mark.skipif(not find_spec("sentence_transformers"), reason="needs the extra")


@pytest.fixture(scope="module")
def sightings():
    animals = ["dog", "cat", "horse", "sheep", "rabbit", "cow"]
    objects = ["car", "table", "lamp", "phone", "bridge", "pencil", "truck", "window", "clock"]
    locations = ["station", "school", "river", "shop", "park", "office", "harbour", "church"]
    rows = [
        (f"I saw a {noun} near the {location}", noun in animals)
        for noun in animals + objects
        for location in locations
    ]
    table = pd.DataFrame(rows, columns=["note", "is_animal"])
    return table[["note"]], table["is_animal"]


def test_missing_extra_names_the_install_command(sightings, fit_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(imbauto.ImbAutoError, match=r"imbauto\[text\]"):
        fit_model(*sightings, text_model=MODEL_NAME)


@needs_extra
def test_embeddings_generalise_to_unseen_words(sightings, fit_model):
    model = fit_model(*sightings, text_model=MODEL_NAME, max_trials=2, time_budget=600)
    assert any(
        trial.learner == "embedding_logistic" and trial.weight for trial in model.report_.trials
    )
    [notice] = [notice for notice in model.report_.notices if notice.kind == "text_model"]
    assert MODEL_NAME in notice.message
    X = pd.DataFrame({"note": [f"I saw a {noun} near the park" for noun in ("puppy", "spoon")]})
    probabilities = model.predict_proba(X)
    assert probabilities[0, 1] > 2 * probabilities[1, 1]
    model.save("model")
    loaded_model = imbauto.load("model")
    assert loaded_model.text_model == MODEL_NAME
    assert_array_equal(loaded_model.predict_proba(X), probabilities)


@needs_extra
def test_each_distinct_text_is_embedded_once(sightings, fit_model, monkeypatch, capsys):
    from sentence_transformers import SentenceTransformer

    X, y = sightings
    model = fit_model(X, y, text_model=MODEL_NAME, verbose=True)
    assert "Embedding" in capsys.readouterr().err
    texts, encode = [], SentenceTransformer.encode

    def record_texts(self, batch, **options):
        texts.extend(batch)
        return encode(self, batch, **options)

    monkeypatch.setattr(SentenceTransformer, "encode", record_texts)
    probabilities = model.predict_proba(pd.concat([X, X]))
    assert sorted(texts) == sorted(X["note"])
    assert_allclose(model.predict_proba(X[-1:]), probabilities[-1:], atol=0.01)


@needs_extra
def test_missing_directory_error_names_path_at_prediction(sightings, fit_model, tmp_path):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(MODEL_NAME).save(str(tmp_path / "encoder"))
    model = fit_model(*sightings, text_model="encoder")
    shutil.move("encoder", "moved")
    # Loading another directory evicts the first from the process's cache.
    fit_model(*sightings, text_model=tmp_path / "moved")
    with pytest.raises(imbauto.ImbAutoError, match="encoder"):
        model.predict(sightings[0])


@needs_extra
def test_texts_that_exceed_the_budget_are_not_embedded(make_notes, fit_model):
    report = fit_model(*make_notes(20_000), text_model=MODEL_NAME, time_budget=2).report_
    assert any(
        notice.kind == "text_model" and "time_budget" in notice.message for notice in report.notices
    )

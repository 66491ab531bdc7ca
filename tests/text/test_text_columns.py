import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import imbauto
from imbauto.reporting.html import render_html

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")

RARE_TERM = "zebulon4471"


@pytest.fixture(scope="module")
def notes(make_notes):
    X, y = make_notes()
    X.loc[np.flatnonzero(y)[:4], "note"] += f" {RARE_TERM}"
    return X, y


@pytest.fixture(scope="module")
def model(notes, fit_model):
    return fit_model(*notes)


def test_loaded_text_model_predicts_new_rows(model, make_notes):
    X, y = make_notes(seed=1)
    X.loc[0, "note"] = None
    probabilities = model.predict_proba(X)
    assert roc_auc_score(y, probabilities[:, 1]) > 0.9
    model.save("model")
    assert_array_equal(imbauto.load("model").predict_proba(X), probabilities)
    assert_allclose(model.predict_proba(X[:2]), probabilities[:2])
    assert_allclose(model.predict_proba(X.assign(note=X.note.str.upper())), probabilities)
    assert model.predict_proba(X[:0]).shape == (0, 2)


def test_rare_terms_are_neither_stored_nor_learned(model):
    model.save("model")
    with zipfile.ZipFile("model") as archive:
        assert not any(RARE_TERM.encode() in archive.read(name) for name in archive.namelist())
    rare_term_scores, unseen_term_scores = (
        model.predict_proba(pd.DataFrame({"note": [f"bal kom {term}"], "amount": 0}))
        for term in (RARE_TERM, "qixywhz9083")
    )
    assert_allclose(rare_term_scores, unseen_term_scores)


def test_reasons_and_report_name_the_terms(model):
    X = pd.DataFrame({"note": ["bal kom mit rer Chargeback tum ban kol mis"], "amount": 0})
    row = model.predict_table(X, explain=1)
    assert row.loc[0, "reason_1"] == "note"
    assert row.loc[0, "value_1"].startswith("chargeback")
    assert next(iter(model.report_.text_terms)) == "chargeback"
    assert ">chargeback<" in render_html(model.report_)


def test_each_text_column_is_a_reason_with_its_terms(make_notes, fit_model):
    (X, has_note), (reply_table, has_reply) = make_notes(), make_notes(seed=1, signal="lawyer")
    model = fit_model(X.assign(reply=reply_table.note), has_note | has_reply)
    filler = "bal kom mit rer tum ban kol mis "
    X_new = pd.DataFrame(
        {"note": [filler + "chargeback", filler + "rel"], "reply": filler + "lawyer", "amount": 0}
    )
    two_term_row, reply_only = model.predict_table(X_new, explain=2).itertuples()
    terms = {
        two_term_row.reason_1: two_term_row.value_1,
        two_term_row.reason_2: two_term_row.value_2,
    }
    assert terms == {"note": "chargeback", "reply": "lawyer"}
    assert (reply_only.reason_1, reply_only.value_1) == ("reply", "lawyer")
    assert reply_only.effect_1 > 3 * reply_only.effect_2
    assert set(list(model.report_.importances)[:2]) == {"note", "reply"}


def test_training_rows_are_evaluated_out_of_fold(model, notes):
    expected = model.report_.scores["roc_auc"].value
    assert model.evaluate(*notes).scores["roc_auc"].value == pytest.approx(expected, abs=0.005)


def test_random_labels_score_at_chance(make_notes, fit_model):
    # With this many distinct words, a text model fitted on the validation rows would memorise them.
    words = [
        f"{first_letter}{second_letter}x{third_letter}"
        for first_letter in "abcdefgh"
        for second_letter in "ijklmnop"
        for third_letter in "qrstuvwyz"
    ]
    X, y = make_notes(600, words=words)
    report = fit_model(X, np.random.default_rng(0).permutation(y)).report_
    assert report.scores["roc_auc"].value < 0.6


@pytest.mark.parametrize(
    ("characters", "signal"),
    [("的一是不了人我在有他这中大来上个国到说们", "退款"), ("กขคงจฉชซญดตถทนบปผพฟม", "คืนเงิน")],
)
def test_scripts_without_spaces_are_tokenised(make_notes, characters, signal):
    options = {
        "signal": signal,
        "words": [
            first_character + second_character
            for first_character in characters
            for second_character in characters[:5]
        ],
    }
    X, y = make_notes(**options, separator="")
    X_new, y_new = make_notes(seed=1, **options, separator="")
    pipeline = imbauto.make_pipeline("logistic", X, y).fit(X, y)
    assert roc_auc_score(y_new, pipeline.predict_proba(X_new)[:, 1]) > 0.9


def test_term_effect_can_be_specific_to_one_column(make_notes):
    def make_table(seed):
        X, y = make_notes(seed=seed)
        return X.assign(reply=make_notes(seed=seed + 10)[0].note), y

    (X, y), (X_new, y_new) = make_table(0), make_table(1)
    pipeline = imbauto.make_pipeline("logistic", X, y).fit(X, y)
    assert roc_auc_score(y_new, pipeline.predict_proba(X_new)[:, 1]) > 0.9


def test_text_predicts_multiclass_labels(make_notes, fit_model):
    def make_table(seed):
        X, is_dispute = make_notes(seed=seed)
        is_refund = ~is_dispute & (np.arange(len(X)) % 3 == 0)
        X["note"] += np.where(is_refund, " refund", " thanks")
        return X, np.select([is_dispute, is_refund], ["dispute", "refund"], "other")

    assert fit_model(*make_table(0)).score(*make_table(1)) > 0.9


def test_distinct_names_are_kept_only_if_predictive(fit_model):
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.2
    names, codes = (
        pd.Series(map("".join, rng.choice(list("abcdefghijklmnop"), (300, 7)))) for _ in range(2)
    )
    X = pd.DataFrame({"shop": names + np.where(y, "casino", "market"), "token": codes})
    report = fit_model(X.assign(amount=rng.normal(size=300)), y).report_
    assert report.data.columns == ("shop", "amount")
    assert report.scores["roc_auc"].value > 0.95


def test_other_entry_points_use_text_features(notes, make_notes):
    X_new, y_new = make_notes(seed=1)
    recommendations = imbauto.recommend(*notes, top_k=1, n_jobs=1)
    recipe = imbauto.Recipe(("logistic",))
    for estimator in recommendations[0].build(), recipe:
        assert roc_auc_score(y_new, estimator.fit(*notes).predict_proba(X_new)[:, 1]) > 0.85
    errors = [
        imbauto.complexity(X, notes[1], measures="N3", n_jobs=1).per_class.loc["N3", True]
        for X in (notes[0], notes[0][["amount"]])
    ]
    assert errors[0] < 0.4 < errors[1]


def test_compare_uses_text_features(notes):
    result = imbauto.compare(
        {"notes": notes},
        ["logistic", "naive_bayes"],
        metric="roc_auc",
        cv=3,
        n_jobs=1,
        tracking=False,
    )
    assert (result.scores.to_numpy() > 0.85).all()

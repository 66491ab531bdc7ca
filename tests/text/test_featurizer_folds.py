import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score

import imbauto


class LabelLookup(BaseEstimator):
    """Returns each training row's own label, so it leaks if it sees the validation rows."""

    def fit(self, X, y):
        self.labels_ = dict(zip(X["amount"], y, strict=True))
        return self

    def transform(self, X):
        return X[["amount"]].map(lambda value: self.labels_.get(value, 0.5)).to_numpy()

    def get_features(self):
        return [imbauto.Feature("label of amount", ("amount",))]


class CharacterCounts(BaseEstimator):
    def fit(self, X, y):
        self.vectorizer_ = CountVectorizer(analyzer="char", ngram_range=(4, 4)).fit(X["note"])
        return self

    def transform(self, X):
        return self.vectorizer_.transform(X["note"])

    def get_features(self):
        return [imbauto.Feature(name, ("note",)) for name in self.vectorizer_.vocabulary_]


def register_featurizer(factory, column_type):
    class Plugin:
        @imbauto.hookimpl
        def imbauto_featurizers(self):
            yield imbauto.FeaturizerSpec(
                name="custom",
                summary="A test featurizer.",
                factory=factory,
                column_types=(column_type,),
                reads_labels=True,
            )

    imbauto.register(Plugin())


def test_featurizer_is_fitted_once_per_fold_without_leakage(make_notes, fit_model, monkeypatch):
    row_counts, fit = [], LabelLookup.fit
    monkeypatch.setattr(
        LabelLookup, "fit", lambda *call: row_counts.append(len(call[1])) or fit(*call)
    )
    register_featurizer(lambda context: LabelLookup(), "number")
    X, y = make_notes(300)
    report = fit_model(X[["amount"]], y, max_trials=2, include=["logistic", "naive_bayes"]).report_
    assert sorted(row_counts) == [200, 200, 200, 300]
    assert report.scores["roc_auc"].value < 0.65


@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
def test_wide_sparse_output_becomes_one_score(make_notes):
    register_featurizer(lambda context: CharacterCounts(), "text")
    X, y = make_notes()
    columns = imbauto.make_pipeline("logistic", X, y)["columns"].fit(X, y)
    X_new, y_new = make_notes(seed=1)
    index = list(columns.get_feature_names_out()).index("note (linear score)")
    assert roc_auc_score(y_new, columns.transform(X_new)[:, index]) > 0.9


def test_failing_featurizer_is_omitted_with_a_notice(make_notes, fit_model):
    register_featurizer(lambda context: np.ones(1)[2], "number")
    report = fit_model(*make_notes()).report_
    assert any(notice.kind == "plugin" and "custom" in notice.message for notice in report.notices)
    assert report.scores["roc_auc"].value > 0.85

"""The reference text model: TF-IDF into logistic regression, with LightGBM for other columns."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline, make_union

MIN_MEAN_WORDS = 2


def make_text_pipeline() -> Pipeline:
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    characters = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True
    )
    return make_pipeline(make_union(words, characters), LogisticRegression(C=10, max_iter=500))


def predict_reference(X_train: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> np.ndarray:
    """Return the probabilities of the sorted classes for `X_test`."""
    strings = X_train.select_dtypes("str")
    text_columns = [
        name
        for name, values in strings.items()
        if values.nunique() > len(X_train) / 2
        and values.str.split().str.len().mean() >= MIN_MEAN_WORDS
    ]
    train_texts, test_texts = (
        table[text_columns].fillna("").agg(" ".join, axis=1) for table in (X_train, X_test)
    )
    pipeline = make_text_pipeline()
    counts = pipeline[0].fit_transform(train_texts)
    probabilities = pipeline[1].fit(counts, y).predict_proba(pipeline[0].transform(test_texts))
    if len(text_columns) == X_train.shape[1]:
        return probabilities
    scores = cross_val_predict(pipeline[1], counts, y, method="predict_proba")
    other_columns = pd.concat([X_train, X_test]).drop(columns=text_columns)
    other_columns = other_columns.astype(
        dict.fromkeys(other_columns.select_dtypes("str"), "category")
    )
    other_columns["text_score"] = np.concatenate([scores, probabilities])[:, -1]
    booster = LGBMClassifier(num_leaves=7, learning_rate=0.03, n_estimators=150, verbose=-1)
    return booster.fit(other_columns[: len(X_train)], y).predict_proba(
        other_columns[len(X_train) :]
    )

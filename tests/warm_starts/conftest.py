from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import imbauto

CANDIDATE_NAMES = "smote(rate=0.5)+lightgbm_small(n_estimators=20)", "weighted+logistic", "lightgbm"


@pytest.fixture(scope="session")
def table(make_imbalanced_table):
    X, y = make_imbalanced_table(300, level=-2.5)
    return X, (y == "fraud").astype(int)


@pytest.fixture(scope="session")
def make_text_table():
    """Make distinct notes, in which only one word predicts the label."""

    def make_table(seed=0):
        rng = np.random.default_rng(seed)
        is_fraud = rng.random(300) < 0.15
        words = [
            syllable + consonant
            for syllable in ("ba", "ko", "mi", "tu")
            for consonant in "lmnprstv"
        ]
        tokens = rng.choice(np.array(words, object), (300, 8))
        tokens[:, 4] = np.where(is_fraud, "chargeback", "reputation")
        X = pd.DataFrame({"note": list(map(" ".join, tokens)), "amount": rng.normal(size=300)})
        return X, pd.Series(np.where(is_fraud, "fraud", "fine"))

    return make_table


@pytest.fixture(scope="session")
def make_recommendations():
    """Return a function that recommends fixed candidate names, whatever the knowledge base."""

    def recommend_names(X, y, names=CANDIDATE_NAMES, **options):
        recommendations = imbauto.recommend(X, y, top_k=1, n_jobs=1, **options)
        items = tuple(replace(recommendations[0], name=name, seconds=0.1) for name in names)
        return replace(recommendations, items=items)

    return recommend_names


@pytest.fixture(scope="session")
def recommendations(make_recommendations, table):
    return make_recommendations(*table)

import warnings

import numpy as np
import pandas as pd
import pytest

import imbauto

FILLER = [prefix + suffix for prefix in ("ba", "ko", "mi", "tu", "re") for suffix in "lmnprstv"]


@pytest.fixture(scope="session")
def make_notes():
    """Make seeded notes of filler words, where most positive rows also have `signal`."""

    def generate_notes(row_count=400, seed=0, signal="chargeback", words=FILLER, separator=" "):
        rng = np.random.default_rng(seed)
        y = rng.random(row_count) < 0.15
        tokens = rng.choice(np.array(words, object), (row_count, 9))
        tokens[y & (rng.random(row_count) < 0.9), 4] = signal
        X = pd.DataFrame({"note": list(map(separator.join, tokens))})
        return X.assign(amount=rng.normal(size=row_count)), y

    return generate_notes


@pytest.fixture(scope="session")
def fit_model():
    def fit(X, y, **parameters):
        defaults = {"max_trials": 1, "cv": 3, "n_jobs": 1, "include": ["logistic"]}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", imbauto.ImbAutoWarning)
            return imbauto.ImbAutoClassifier(tracking=False, **defaults | parameters).fit(X, y)

    return fit

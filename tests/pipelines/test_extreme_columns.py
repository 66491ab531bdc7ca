import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import imbauto
from imbauto_plugins.inspection import as_text

RNG = np.random.default_rng(0)
X = RNG.normal(size=(700, 2))
Y = (RNG.logistic(size=700) < 2.5 * X[:, 0] - 2.5).astype(int)


def insert_sentinels(*values):
    table = X.copy()
    table[: len(values), 0] = values
    return table


def score_candidate(name, table):
    pipeline = imbauto.make_pipeline(name, table, Y).fit(table[:400], Y[:400])
    return roc_auc_score(Y[400:], pipeline.predict_proba(table[400:])[:, 1])


@pytest.mark.parametrize(
    "name", ["logistic", "lightgbm", "extra_trees_coded", "naive_bayes", "smote+spline_logistic"]
)
def test_column_stays_predictive_with_extreme_scales_and_sentinels(name):
    expected = score_candidate(name, X)
    assert expected > 0.75
    tables = [X * 1e-300, X * 1e300, insert_sentinels(1.7e308, -1.7e308), insert_sentinels(-99999)]
    actual = [score_candidate(name, table) for table in tables]
    assert actual == pytest.approx([expected] * len(tables), abs=0.04)


def test_heavy_tailed_column_is_not_normalized():
    table = np.exp(2 * X)
    assert imbauto.make_pipeline("logistic", table, Y).fit(table, Y)[-1].normalizer_ is None


@pytest.mark.parametrize("name", ["c45", "ripper"])
def test_thresholds_are_shown_in_the_unit_of_the_table(name):
    def read_first_threshold(table):
        text = as_text(imbauto.make_pipeline(name, table, Y).fit(table, Y))
        return float(re.search(r"[<>]=? (\S+?):?\s", text)[1])

    assert read_first_threshold(X * 1e30) == pytest.approx(read_first_threshold(X) * 1e30)


@pytest.mark.parametrize("name", ["logistic", "smote+logistic"])
def test_steps_reject_a_permuted_index(name):
    step = imbauto.make_pipeline(name, X, Y)[-1]
    with pytest.raises(imbauto.ImbAutoError, match="index of y"):
        step.fit(pd.DataFrame(X), pd.Series(Y)[::-1])

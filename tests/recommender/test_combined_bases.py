"""The shipped knowledge base, extended by a user's datasets or by a plugin's scores."""

import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import FunctionTransformer

import imbauto
from imbauto.recommender.knowledge_base import PROBE_FAMILY

# The shipped knowledge base ranks naive Bayes far below the other two.
PRIVATE_SCORES = {"naive_bayes": 0.8, "logistic": 0.7, "lightgbm": 0.65}


def recommend_names(table, sources, top_k=3):
    recommendations = imbauto.recommend(
        *table, top_k, "average_precision", knowledge_base=sources, n_jobs=1
    )
    return [item.name for item in recommendations]


@pytest.fixture(scope="module")
def private_base(make_imbalanced_table):
    """Three samples of one source, each scored on three candidates."""
    X, y = make_imbalanced_table(1800)
    meta_features = {
        f"sample-{index}": imbauto.recommend(X[index::3], y[index::3]).profile.meta_features
        for index in range(3)
    }
    datasets = pd.DataFrame.from_dict(meta_features, orient="index").assign(
        family=list(meta_features), train_rows=450, features=4, encoded_features=7, classes=2
    )
    trials = pd.DataFrame(
        {"dataset": dataset, "candidate": candidate, "own_average_precision": score}
        for dataset in meta_features
        for candidate, score in PRIVATE_SCORES.items()
    )
    return imbauto.KnowledgeBase(datasets, trials.assign(status="done", fold_seconds=0.01))


def test_private_base_decides_for_a_table_of_its_source(private_base, make_imbalanced_table):
    table = make_imbalanced_table(1000)
    assert "naive_bayes" not in recommend_names(table, "shipped")
    assert recommend_names(table, [private_base, "shipped"])[0] == "naive_bayes"


def test_private_base_is_ignored_for_an_unrelated_table(private_base):
    table = load_breast_cancer(return_X_y=True)
    assert "naive_bayes" not in recommend_names(table, [private_base, "shipped"])


@pytest.mark.parametrize("dataset_count", [3, 24])
def test_resampler_that_ties_its_learner_gets_its_score(make_imbalanced_table, dataset_count):
    imbauto.register(
        imbauto.ResamplerSpec(name="tie", summary="Tie.", factory=lambda _: FunctionTransformer())
    )
    shipped_base = imbauto.KnowledgeBase.shipped()
    families = shipped_base.datasets["family"]
    probe_names = families.index[families == PROBE_FAMILY][:dataset_count]
    trials = shipped_base.trials.query("candidate == 'logistic' and dataset in @probe_names")
    plugin_base = imbauto.KnowledgeBase(trials=trials.assign(candidate="tie+logistic"))
    recommendations = imbauto.recommend(
        *make_imbalanced_table(), top_k=500, knowledge_base=shipped_base.merged(plugin_base)
    )
    scores = {item.name: item.score.value for item in recommendations}
    assert scores["tie+logistic"] == pytest.approx(scores["logistic"], abs=0.001)
    assert not {name for item in recommendations for name in item.similar} & set(probe_names)

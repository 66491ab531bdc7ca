from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification

import imbauto

X, Y = make_classification(200, 4, weights=[0.8], flip_y=0.1, random_state=0)
FAST_STEPS = ("logistic", "spline_logistic", "naive_bayes", "focused_trees", "weighted")


def fit_model(steps=FAST_STEPS, exclude=(), **parameters):
    """Fit with only `steps`, so that long searches are quick."""
    catalog = imbauto.load_catalog()
    kinds = imbauto.LearnerSpec, imbauto.MethodSpec, imbauto.ResamplerSpec
    names = {name for kind in kinds for name in catalog.specs(kind)}
    exclude = [*sorted(names - set(steps)), *exclude]
    model = imbauto.ImbAutoClassifier(600, exclude=exclude, cv=2, tracking=False, **parameters)
    return model.fit(X, Y)


def get_trial_names(model):
    return [trial.name for trial in model.report_.trials]


def has_stopped_early(model):
    return "early_stopping" in {notice.kind for notice in model.report_.notices}


@pytest.fixture(scope="module")
def stopped_model():
    return fit_model(max_trials=60, n_jobs=1)


def test_search_stops_early_and_says_so(stopped_model):
    assert has_stopped_early(stopped_model)
    assert len(get_trial_names(stopped_model)) < 30


def test_early_stop_and_trial_order_do_not_depend_on_worker_count(stopped_model):
    model = fit_model(max_trials=60, n_jobs=2)
    assert get_trial_names(model) == get_trial_names(stopped_model)
    np.testing.assert_array_equal(model.predict_proba(X), stopped_model.predict_proba(X))


def test_included_candidates_all_run_and_do_not_replace_the_recommendations():
    include = [f"logistic(C={value})" for value in np.arange(1.5, 21)]
    names = set(get_trial_names(fit_model(include=include)))
    assert set(include) <= names
    assert len(names - set(include)) >= 10


def test_without_early_stopping_mutations_reach_max_trials_and_obey_exclude():
    steps, excluded_name = ("logistic", "spline_logistic", "weighted"), "weighted+spline_logistic"
    model = fit_model(steps, [excluded_name], max_trials=40, early_stopping=False)
    assert len(set(get_trial_names(model))) == 40
    assert excluded_name not in get_trial_names(model)
    assert not has_stopped_early(model)
    model.save("model")
    assert imbauto.load("model").early_stopping is False


def test_finished_trials_change_the_order_of_later_ones():
    shipped = imbauto.KnowledgeBase.shipped()
    # Without meta-features, only the trials' scores can tell the two tables apart.
    datasets = shipped.datasets.drop(columns=shipped.meta_features.columns)
    model = imbauto.ImbAutoClassifier(
        600, cv=2, max_trials=12, knowledge_base=replace(shipped, datasets=datasets), tracking=False
    )
    orders = []
    for y in X[:, 0] + X[:, 1] > 1, np.abs(X[:, 0] * X[:, 1]) > 1.5:
        orders.append(get_trial_names(model.fit(X, y)))
    assert orders[0][:3] == orders[1][:3]
    assert orders[0] != orders[1]

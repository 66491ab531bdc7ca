import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.metrics import average_precision_score, recall_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import imbauto
from imbauto import ImbAutoClassifier, ImbAutoError

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


def make_classifier(**overrides):
    defaults = {"tracking": False, "max_trials": 1, "include": ["logistic"]}
    return ImbAutoClassifier(**defaults | overrides)


@pytest.fixture(scope="module")
def model(make_imbalanced_table):
    return ImbAutoClassifier(tracking=False, max_trials=3).fit(*make_imbalanced_table(1200))


def test_probabilities_are_calibrated_and_interval_covers_test_score(model, make_imbalanced_table):
    X, y = make_imbalanced_table(5000, seed=1)
    probabilities = model.predict_proba(X)[:, list(model.classes_).index("fraud")]
    assert probabilities.mean() == pytest.approx((y == "fraud").mean(), rel=0.2)
    reported_estimate = model.report_.scores["average_precision"]
    assert (
        reported_estimate.low
        < average_precision_score(y == "fraud", probabilities)
        < reported_estimate.high
    )
    assert recall_score(y, model.predict(X), pos_label="fraud") > 0.7


def test_the_leaderboard_has_a_row_per_trial(model):
    assert sorted(model.leaderboard_["number"]) == [0, 1, 2]
    assert model.leaderboard_["weight"].sum() == pytest.approx(1)


def test_seeded_fit_is_independent_of_n_jobs(model, make_imbalanced_table):
    X, y = make_imbalanced_table(1200)
    refitted_model = clone(model).set_params(n_jobs=1).fit(X, y)
    assert np.array_equal(refitted_model.predict_proba(X), model.predict_proba(X))


def test_seeded_tuning_is_deterministic(make_imbalanced_table):
    catalog = imbauto.load_catalog()
    excluded_steps = [
        entry.spec.name
        for entry in catalog.entries
        if entry.key[0] == "step" and entry.spec.name != "logistic"
    ]
    leaderboards = [
        make_classifier(max_trials=4, exclude=excluded_steps)
        .fit(*make_imbalanced_table())
        .leaderboard_
        for _ in "12"
    ]
    assert leaderboards[0]["name"].tolist() == leaderboards[1]["name"].tolist()
    assert leaderboards[0]["name"].nunique() == 4


def test_with_decision_changes_rule_but_not_probabilities(model, make_imbalanced_table):
    X, y = make_imbalanced_table(5000, seed=1)
    high_recall = model.with_decision(imbauto.MinRecall(0.95))
    assert np.array_equal(high_recall.predict_proba(X), model.predict_proba(X))
    assert recall_score(y, high_recall.predict(X), pos_label="fraud") > 0.91
    assert high_recall.report_.scores["recall"].value > model.report_.scores["recall"].value
    thresholded_model = model.with_decision(threshold=0.5)
    assert np.array_equal(
        thresholded_model.predict(X) == "fraud", model.predict_proba(X)[:, 1] >= 0.5
    )


def test_explanations_rank_informative_column_first(model, make_imbalanced_table):
    table = model.predict_table(make_imbalanced_table(200, seed=1)[0], explain=2)
    top_rows = table.nlargest(10, "probability_fraud")
    assert set(top_rows["reason_1"]) == {"strong"}
    assert (top_rows["effect_1"] > 1).all()
    assert next(iter(model.report_.importances)) == "strong"


def test_evaluate_scores_subgroups(model, make_imbalanced_table):
    X, y = make_imbalanced_table(1500, seed=1)
    evaluation = model.evaluate(X, y, by="shop")
    is_web = X["shop"] == "web"
    expected_recall = recall_score(y[is_web], model.predict(X[is_web]), pos_label="fraud")
    assert evaluation.subgroups["web"].scores["recall"].value == pytest.approx(expected_recall)
    assert np.sum(evaluation.assessment.confusion) == 1500


def test_cost_objective_reads_miss_cost_from_column(make_imbalanced_table):
    X, y = make_imbalanced_table()
    X["amount"] = np.random.default_rng(0).lognormal(4, 1, len(X))
    classifier = make_classifier(objective=imbauto.Cost(miss="amount", false_alarm=10)).fit(X, y)
    probabilities = classifier.predict_proba(X)[:, 1]
    assert np.array_equal(
        classifier.predict(X) == "fraud", probabilities * X["amount"] > (1 - probabilities) * 10
    )
    assert classifier.report_.scores["cost"].value < X["amount"][y == "fraud"].sum() / len(X)


@pytest.mark.parametrize("candidate_name", ["random_under+logistic", "weighted+logistic"])
def test_mean_probability_matches_prevalence_after_rebalancing(
    make_imbalanced_table, candidate_name
):
    X, y = make_imbalanced_table(1500)
    probabilities = make_classifier(include=[candidate_name]).fit(X, y).predict_proba(X)[:, 1]
    assert probabilities.mean() == pytest.approx((y == "fraud").mean(), rel=0.1)


def test_calibration_uses_sample_weight(make_imbalanced_table):
    X, y = make_imbalanced_table(1500)
    weights = np.where(y == "fraud", 1, 5)
    probabilities = make_classifier().fit(X, y, sample_weight=weights).predict_proba(X)[:, 1]
    prevalence = np.average(y == "fraud", weights=weights)
    assert np.average(probabilities, weights=weights) == pytest.approx(prevalence, rel=0.1)


def test_mean_probability_matches_prevalence_after_subsampling(make_imbalanced_table):
    X, y = make_imbalanced_table(80_000, level=-6)
    classifier = make_classifier(time_budget=3).fit(X, y)
    assert "thinned" in {notice.kind for notice in classifier.report_.notices}
    assert classifier.predict_proba(X)[:, 1].mean() == pytest.approx((y == "fraud").mean(), rel=0.1)


def test_warm_start_repeats_no_trial(make_imbalanced_table):
    X, y = make_imbalanced_table()
    classifier = make_classifier(warm_start=True).fit(X, y)
    first_trial = classifier.report_.trials[0]
    names = [trial.name for trial in classifier.set_params(max_trials=2).fit(X, y).report_.trials]
    assert len(set(names)) == len(names) == 3
    assert classifier.report_.trials[0].seconds == first_trial.seconds
    with pytest.raises(ImbAutoError, match="warm_start"):
        classifier.fit(*make_imbalanced_table(seed=1))


@pytest.mark.parametrize("labels", [(False, True), (7, -1), ("b", "a"), (2.0, 1.0)])
def test_labels_keep_dtype_and_minority_is_positive(make_imbalanced_table, labels):
    X, y = make_imbalanced_table()
    y = np.where(y == "fraud", labels[1], labels[0])
    classifier = make_classifier().fit(X, y)
    assert classifier.predict(X).dtype == y.dtype
    assert classifier.report_.data.positive == str(labels[1])
    assert recall_score(y, classifier.predict(X), pos_label=labels[1]) > 0.7


def test_polars_and_pandas_inputs_give_equal_probabilities(model, make_imbalanced_table):
    X, _ = make_imbalanced_table()
    assert np.array_equal(model.predict_proba(pl.from_pandas(X)), model.predict_proba(X))


@pytest.mark.parametrize("objective", ["gmean", "f1", "mcc", imbauto.MinRecall(0.8)])
def test_multiclass_fit_accepts_singleton_class(objective):
    y = np.repeat(["a", "b", "c", "d"], [200, 40, 20, 1])
    X = np.random.default_rng(0).normal(size=(261, 4)) + 4 * pd.get_dummies(y).to_numpy()
    classifier = make_classifier(objective=objective, positive="c").fit(X, y)
    assert classifier.predict_proba(X).sum(axis=1) == pytest.approx(1)
    assert recall_score(y, classifier.predict(X), average=None)[:3].min() > 0.7


def test_estimator_works_in_pipeline_and_cross_val_score(make_imbalanced_table):
    X, y = make_imbalanced_table()
    pipeline = make_pipeline(StandardScaler(), make_classifier())
    assert cross_val_score(pipeline, X[["strong", "weak"]], y, scoring="roc_auc", cv=2).min() > 0.8


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.zeros(50), "one class"),
        (np.arange(50) == 0, "one row|1 row"),
        (np.linspace(0, 1, 50), "continuous"),
    ],
)
def test_fit_rejects_invalid_target(y, message):
    with pytest.raises(ImbAutoError, match=message):
        make_classifier().fit(np.random.default_rng(0).normal(size=(50, 2)), y)


@pytest.mark.parametrize(
    "parameters",
    [{"time_budget": 0}, {"max_trials": 0}, {"n_jobs": 0}, {"prevalence": 5}, {"cv": 1}],
)
def test_fit_rejects_invalid_parameter(make_imbalanced_table, parameters):
    with pytest.raises(ImbAutoError, match=next(iter(parameters))):
        make_classifier(**parameters).fit(*make_imbalanced_table())


def test_predict_rejects_missing_column(model, make_imbalanced_table):
    with pytest.raises(ImbAutoError, match="strong"):
        model.predict(make_imbalanced_table()[0].drop(columns="strong"))


def test_importing_loads_neither_mlflow_nor_openml_and_writes_nothing(tmp_path):
    script = "import imbauto as i, sys; i.ImbAutoClassifier; i.load_catalog(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "imbauto_plugins" in modules
    assert not {"mlflow", "openml"} & set(modules)
    assert not list(tmp_path.iterdir())


def test_probabilities_are_invariant_to_weight_scale(make_imbalanced_table):
    X, y = make_imbalanced_table()
    weights = np.random.default_rng(0).uniform(1, 3, len(y))
    small_result, large_result = (
        make_classifier().fit(X, y, sample_weight=weights * unit) for unit in (1e-4, 1e4)
    )
    assert small_result.predict_proba(X) == pytest.approx(large_result.predict_proba(X), abs=1e-4)


def test_cv_accepts_single_held_out_group(make_imbalanced_table):
    X, y = make_imbalanced_table(900)
    split = [(np.flatnonzero(X["shop"] != "web"), np.flatnonzero(X["shop"] == "web"))]
    score = make_classifier(cv=split).fit(X, y, groups="shop").report_.scores["roc_auc"]
    assert 0.7 < score.low < score.value < score.high


def test_with_decision_keeps_mean_amount(make_imbalanced_table):
    X, y = make_imbalanced_table()
    classifier = make_classifier(objective=imbauto.Cost("amount", 10)).fit(
        X.assign(amount=50 + X["noise"]), y
    )
    changed_model = classifier.with_decision(imbauto.Cost("amount", 20))
    assert (changed_model.predict(X.assign(amount=np.nan)) == "fraud").mean() < 0.3


def test_warm_start_cross_fits_with_unselected_members(make_imbalanced_table):
    X, y = make_imbalanced_table()
    names = [f"logistic(C={10.0**-exponent})" for exponent in range(4)] + [
        "neural_net",
        "lightgbm",
        "naive_bayes",
    ]
    classifier = make_classifier(include=names, max_trials=7, warm_start=True).fit(X, y)
    old_probabilities = classifier.fitted_.validation.cross_fitted_probabilities
    classifier.set_params(include=["logistic(C=-1)"], max_trials=1).fit(X, y)
    assert classifier.fitted_.validation.cross_fitted_probabilities == pytest.approx(
        old_probabilities, abs=0.01
    )


def test_report_includes_reader_notices(make_imbalanced_table, tmp_path):
    X, y = make_imbalanced_table()
    (tmp_path / "t.csv").write_text("Claims in March\n\n" + X.assign(y=y).to_csv(index=False))
    table = imbauto.read_table("t.csv")
    table.to_parquet("t.parquet")
    notices = make_classifier().fit(table.drop(columns="y"), table["y"]).report_.notices
    assert any("header" in notice.message for notice in notices)

import re
import time

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import imbauto
from imbauto.reporting.html import render_html
from imbauto.reporting.terms import format_scorecard

DISTILLED_TYPES = ["compact", "additive", "scorecard"]
GRADES = ["low", "middle", "high"]
# `wave` is not monotone in truth, and `grade` is constrained against its true direction.
CONSTRAINTS = {"wave": 1, "grade": -1, "is_east": 1}
SCORECARD = {"base_score": 200, "points_to_double_odds": 15, "max_columns": 3}


def make_table(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "<b>dose": rng.normal(50, 10, row_count).round(1),
            "wave": rng.uniform(-3, 3, row_count),
            "site": rng.choice(["north", "south", "east"], row_count),
            "grade": pd.Categorical(rng.choice(GRADES, row_count), GRADES, ordered=True),
            "seen": pd.to_datetime(rng.integers(19_000, 19_900, row_count), unit="D"),
        }
    )
    risk = 0.2 * (X["<b>dose"] - 50) + 2 * np.sin(1.5 * X["wave"]) + 0.3 * X["wave"]
    risk += 2 * (X["site"] == "east") + 0.3 * X["grade"].cat.codes + rng.logistic(size=row_count)
    X.loc[::11, "<b>dose"] = np.nan
    return X, risk.to_numpy()


def make_labels(risk, class_count=2):
    """The positive class sorts first, which reverses the sign of a binary model's margin."""
    return np.select(
        [risk > 4, risk > 0.5 if class_count > 2 else False], ["ill", "unsure"], "well"
    )


def fit_model(X, y, **parameters):
    defaults = {"max_trials": 1, "include": ["lightgbm_small(n_estimators=40,learning_rate=0.2)"]}
    model = imbauto.ImbAutoClassifier(60, tracking=False, n_jobs=1, cv=3, **defaults | parameters)
    return model.fit(X, y)


@pytest.fixture(scope="module")
def table():
    X, risk = make_table(600)
    return X, make_labels(risk)


@pytest.fixture(scope="module")
def models(table):
    settings = SCORECARD | {"min_bin_fraction": 0.1}
    return {name: fit_model(*table, model_type=name, **settings) for name in DISTILLED_TYPES}


def look_up_terms(terms, X, quantity):
    """Return the sum of `quantity` over each row's bins in `terms_`."""

    def find_rows(column, lower_bound, upper_bound, levels, is_missing):
        name, _, part = column.removesuffix(")").partition(" (")
        values = X[name]
        if part:
            values = (
                (values - pd.Timestamp(0)).dt.days
                if part == "date"
                else getattr(values.dt, part.replace("weekday", "day_of_week"))
            )
        if is_missing:
            return values.isna()
        return values.isin(levels) if levels else (values > lower_bound) & (values <= upper_bound)

    totals = np.zeros(len(X))
    for term in terms.to_dict("records"):
        is_member = np.ones(len(X), bool)
        for prefix, column in zip(("", "second_"), term["column"].split(" \xd7 "), strict=False):
            bounds = (term[prefix + name] for name in ("lower", "upper", "levels", "is_missing"))
            is_member &= find_rows(column, *bounds).to_numpy()
        totals += is_member * term[quantity]
    return totals


@pytest.mark.parametrize("model_type", DISTILLED_TYPES)
def test_distilled_model_is_accurate_calibrated_and_stored(models, model_type):
    model, (X, risk) = models[model_type], make_table(3000, seed=1)
    is_ill, probabilities = make_labels(risk) == "ill", model.predict_proba(X)
    auc, reported_auc = roc_auc_score(is_ill, probabilities[:, 0]), model.report_.scores["roc_auc"]
    assert auc > 0.8
    assert abs(auc - reported_auc.value) < 0.07
    assert probabilities[:, 0].mean() == pytest.approx(is_ill.mean(), abs=0.04)

    summary = model.report_.distillation
    cost = summary.differences["roc_auc"]
    assert cost.value == pytest.approx(reported_auc.value - summary.blend_scores["roc_auc"])
    assert cost.low < cost.value < cost.high
    html = render_html(model.report_)
    assert "Cost against the blend" in html
    assert "<b>dose" not in html

    model.save("model")
    loaded_model = imbauto.load("model")
    assert loaded_model.model_type == model_type
    np.testing.assert_array_equal(loaded_model.predict_proba(X), probabilities)


@pytest.mark.parametrize("model_type", ["additive", "scorecard"])
@pytest.mark.parametrize("prevalence", [None, 0.01])
def test_terms_and_reasons_sum_to_log_odds(models, table, model_type, prevalence):
    X, y = table
    model = models[model_type].with_decision(prevalence=prevalence)
    terms, base_log_odds = model.terms_, model.report_.distillation.base_log_odds[0]
    log_odds = logit(model.predict_proba(X)[:, 0])
    np.testing.assert_allclose(
        base_log_odds + look_up_terms(terms, X, "log_odds"), log_odds, atol=1e-9
    )
    for reason_count in 1, 3, 20:
        reasons = model.predict_table(X, explain=reason_count)
        effects = reasons.filter(like="effect_")
        np.testing.assert_allclose(base_log_odds + effects.sum(axis=1), log_odds, atol=1e-9)
        signs = np.where(reasons["prediction"] == "ill", 1, -1)
        assert effects.drop(columns="effect_other").mul(signs, axis=0).min(axis=None) >= 0
    counts = terms.groupby("column")[["row_count", "positive_count"]].sum()
    assert (counts == [len(y), (y == "ill").sum()]).all(axis=None)


def test_scorecard_respects_its_parameters(models, table):
    (X, y), model = table, models["scorecard"]
    terms = model.terms_
    assert terms["points"].dtype.kind == "i"
    assert set(terms["column"]) == {"<b>dose", "wave", "site"}
    assert terms.groupby("column")["is_missing"].sum().eq(1).all()
    assert terms.query("not is_missing")["row_count"].min() >= 0.1 * len(y)
    doublings = (look_up_terms(terms, X, "points") - 200) / 15
    expected = expit(logit((y == "ill").mean()) + np.log(2) * doublings)
    np.testing.assert_allclose(model.predict_proba(X)[:, 0], expected)
    scorecard_text = format_scorecard(model.report_)
    assert all(label in scorecard_text for label in terms["bin"])
    cutoff = int(re.search(r"at least (\d+)", scorecard_text)[1])
    assert ((look_up_terms(terms, X, "points") >= cutoff) == (model.predict(X) == "ill")).all()


def test_compact_model_learns_a_difference_of_correlated_columns():
    rng = np.random.default_rng(0)
    income, surplus = rng.uniform(1000, 9000, 2000), rng.normal(size=2000)
    X, y = pd.DataFrame({"income": income, "costs": income - 10 * surplus}), surplus < -1
    model = fit_model(X[:500], y[:500], model_type="compact", include=["generated+logistic"])
    assert roc_auc_score(y[500:], model.predict_proba(X[500:])[:, 1]) > 0.97


# On a busy machine, no trial may finish. The fixture compiles the kernels before the timing.
@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
@pytest.mark.usefixtures("models")
def test_distillation_stops_at_the_deadline():
    """Without the deadline, boosting for six classes takes several times this budget."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 40))
    y = (X[:, :6] + rng.normal(size=(3000, 6))).argmax(axis=1)
    model = imbauto.ImbAutoClassifier(1, tracking=False, n_jobs=1, model_type="compact")
    start_time = time.process_time()
    model.set_params(include=["logistic"], max_trials=1).fit(X, y)
    assert time.process_time() - start_time < 3
    assert model.report_.scores["roc_auc"].value > 0.8


def test_scorecard_lists_informative_levels_of_high_cardinality_column():
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=6000)
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes]})
    y = rng.random(6000) < np.where(codes < 40, 0.8, 0.05)
    model = fit_model(X, y, model_type="scorecard", include=["logistic"])
    riskiest_bins = model.terms_.query("log_odds > 2")
    assert {f"s{code}" for code in range(40)} <= set(riskiest_bins["levels"].explode())
    scorecard_text = format_scorecard(model.report_)
    assert all(re.search(rf"\bs{code}\b", scorecard_text) for code in range(40))


def test_student_of_overfitted_teacher_has_chance_level_score_on_random_labels():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 4)), rng.random(500) < 0.3
    with pytest.warns(imbauto.ImbAutoWarning):
        model = fit_model(X, y, model_type="compact", include=["extra_trees(n_estimators=20)"])
    assert model.report_.scores["roc_auc"].value < 0.56


# A column that is set to one value for all rows raises a drift warning.
@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("model_type", ["blend", *DISTILLED_TYPES])
def test_no_row_violates_a_monotone_constraint(model_type, class_count):
    X, risk = make_table(400)
    X.loc[::7, "wave"] = np.nan
    X["is_east"] = X.pop("site") == "east"
    include = ["random_forest", "spline_logistic", "lightgbm_encoded(n_estimators=30)"]
    model = fit_model(
        X,
        make_labels(risk, class_count),
        model_type=model_type,
        monotone_constraints=CONSTRAINTS,
        include=include,
        max_trials=3,
    )
    statuses = model.leaderboard_.sort_values("number")["status"]
    assert statuses.tolist() == ["skipped", "done", "done"]
    rows = make_table(100, seed=1)[0].assign(is_east=False)
    grids = {
        "wave": [-1e300, *np.linspace(-3, 3, 25), 1e300],
        "grade": GRADES,
        "is_east": [False, True],
    }
    steps = {
        name: np.diff(
            [model.predict_proba(rows.assign(**{name: value}))[:, 0] for value in grid], axis=0
        )
        for name, grid in grids.items()
    }
    assert steps["wave"].min() > -1e-12
    assert steps["wave"].max() > 0.01
    assert steps["grade"].max() < 1e-12
    assert steps["is_east"].min() > 0


def test_distillation_supports_time_folds_warm_start_and_free_text(table):
    X, y = table
    words = np.random.default_rng(0).choice(["ache", "cough", "rash", "none"], (len(y), 8))
    X = X.assign(note=list(map(" ".join, words)))
    model = imbauto.ImbAutoClassifier(
        60, tracking=False, n_jobs=1, cv=3, max_trials=1, include=["logistic"], warm_start=True
    ).set_params(model_type="additive", column_types={"note": "text"})
    for _ in range(2):
        with pytest.warns(imbauto.ImbAutoWarning, match="note"):
            model.fit(X, y, times="seen")
    assert "note" not in model.report_.data.columns
    assert model.report_.scores["roc_auc"].value > 0.75


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"model_type": "tree"}, "model_type.*scorecard.*'tree'"),
        ({"model_type": "scorecard", "max_columns": 13}, "max_columns.*13"),
        ({"model_type": "scorecard", "points_to_double_odds": 0}, "points_to_double_odds"),
        ({"model_type": "compact", "entity_columns": ["site"]}, "entity_columns"),
        ({"monotone_constraints": [1, -1]}, "monotone_constraints"),
        ({"monotone_constraints": {"wave": 2}}, "wave.*2"),
        ({"monotone_constraints": {"wav": 1}}, "'wav'.*wave"),
        ({"monotone_constraints": {"site": 1}}, "'site'.*category"),
    ],
)
def test_invalid_parameter_error_names_parameter(table, parameters, message):
    with pytest.raises(imbauto.ImbAutoError, match=message):
        fit_model(*table, **parameters)


def test_compact_model_has_no_terms(models):
    assert not hasattr(models["compact"], "terms_")

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

import imbauto
from imbauto.recommender.meta_dataset import MetaDataset
from imbauto.recommender.ranker import Ranker
from imbauto.studies.registry import cross_validation
from imbauto.studies.registry.evaluation import evaluate_recommender

META_REGRESSORS = imbauto.load_catalog().specs(imbauto.MetaRegressorSpec)
TRAINABLE_REGRESSORS = sorted(set(META_REGRESSORS) - {"median"})


@pytest.mark.parametrize("meta_regressor", TRAINABLE_REGRESSORS)
def test_ranking_depends_on_meta_features(
    synthetic_knowledge_base, make_imbalanced_table, meta_regressor
):
    def get_top_name(rows):
        return imbauto.recommend(
            *make_imbalanced_table(rows),
            knowledge_base=synthetic_knowledge_base,
            meta_regressor=meta_regressor,
        )[0].name

    assert (get_top_name(200), get_top_name(6000)) == ("logistic", "lightgbm")


def test_recommendation_has_expected_score_and_reason(
    synthetic_knowledge_base, make_imbalanced_table
):
    X, y = make_imbalanced_table(250)
    recommendations = imbauto.recommend(X, y, top_k=7, knowledge_base=synthetic_knowledge_base)
    assert recommendations[1].name == "lightgbm", (
        "a near-duplicate of the first has no marginal gain"
    )
    assert len(recommendations) == 4, "a candidate that is not installed is never recommended"
    top_recommendation = recommendations[0]
    assert top_recommendation.score.low < 0.8 < top_recommendation.score.high
    assert top_recommendation.seconds == pytest.approx(0.025, rel=0.1)
    assert next(iter(top_recommendation.drivers)) == "size.rows"
    assert all(
        synthetic_knowledge_base.datasets.loc[name, "size.rows"] < 1000
        for name in top_recommendation.similar
    )
    assert top_recommendation.build().fit(X, y).score(X, y) > 0.85


def test_log_loss_ranks_the_lowest_first(synthetic_knowledge_base, make_imbalanced_table):
    top_recommendation = imbauto.recommend(
        *make_imbalanced_table(), objective="log_loss", knowledge_base=synthetic_knowledge_base
    )[0]
    assert top_recommendation.name == "extra_trees"
    assert top_recommendation.score.value == pytest.approx(0.55, abs=0.03)


def test_outlier_table_gets_portfolio_and_notice(synthetic_knowledge_base, make_imbalanced_table):
    datasets = synthetic_knowledge_base.datasets.copy()
    # Every known table's three meta-features rise together, and the new table's do not.
    datasets["size.columns"] = datasets["size.rows"]
    datasets["per_class.N3_minority"] = datasets["size.rows"] / 1e4
    with pytest.warns(imbauto.ImbAutoWarning, match="unlike any"):
        recommendations = imbauto.recommend(
            *make_imbalanced_table(9000),
            knowledge_base=replace(synthetic_knowledge_base, datasets=datasets),
        )
    assert recommendations[0].score.value == pytest.approx(0.7, abs=0.01)


def test_duplicated_family_does_not_change_predictions(synthetic_knowledge_base):
    meta_dataset = MetaDataset.from_knowledge_base(synthetic_knowledge_base, "gmean")
    duplicated_dataset = meta_dataset.with_datasets(np.r_[np.arange(60), np.repeat([0, 1], 20)])
    features = meta_dataset.features[[10, 50]]
    old_result, new_result = (
        Ranker(dataset, META_REGRESSORS["lasso"]).predict(features)
        for dataset in (meta_dataset, duplicated_dataset)
    )
    assert new_result == pytest.approx(old_result, abs=0.02)


def test_search_evaluates_plugin_missing_from_knowledge_base(make_imbalanced_table):
    spec = imbauto.LearnerSpec(
        name="custom", summary="Custom.", factory=lambda _: RidgeClassifier()
    )
    imbauto.register(spec)
    model = imbauto.ImbAutoClassifier(max_trials=3, tracking=False).fit(*make_imbalanced_table())
    assert model.leaderboard_.set_index("name").loc["custom", "status"] == "done"


def test_evaluation_reports_gain_over_baselines(synthetic_knowledge_base):
    specs = {name: META_REGRESSORS[name] for name in ("knn", "median")}
    evaluation = evaluate_recommender(
        synthetic_knowledge_base, "gmean", specs, specs["knn"], top_k=2
    )
    first = evaluation.regrets[evaluation.regrets["k"] == 1].set_index("order")
    assert first.loc["greedy portfolio", "ratio_high"] < 0.6
    assert first.loc["random order", "regret"] == pytest.approx(0.8 - (0.8 + 0.6 + 0.69 + 1.05) / 5)
    assert evaluation.errors.set_index("meta_regressor")["ratio"].to_dict() == {
        "knn": pytest.approx(0.3, abs=0.25),
        "median": pytest.approx(1),
    }
    assert evaluation.importances["meta_feature"][0] == "size.rows"


def test_cross_validation_holds_out_entire_families(synthetic_knowledge_base):
    meta_dataset = MetaDataset.from_knowledge_base(synthetic_knowledge_base, "gmean")
    rng = np.random.default_rng(0)
    paired_datasets = replace(
        meta_dataset,
        features=rng.random((30, 3)).repeat(2, axis=0),
        scores=rng.random((30, 5)).repeat(2, axis=0),
    )
    assert cross_validation.compute_errors(paired_datasets, META_REGRESSORS["knn"]).mean() > 0.2


def test_fit_uses_instance_based_learner_only_if_included(
    synthetic_knowledge_base, make_imbalanced_table
):
    knowledge_base = replace(
        synthetic_knowledge_base,
        trials=synthetic_knowledge_base.trials.replace({"logistic": "knn"}),
    )
    X, y = make_imbalanced_table(200)
    assert imbauto.recommend(X, y, knowledge_base=knowledge_base)[0].name == "knn"
    model = imbauto.ImbAutoClassifier(max_trials=1, tracking=False, knowledge_base=knowledge_base)
    assert model.fit(X, y).leaderboard_["name"][0] == "logistic(C=2.0)"
    assert model.set_params(include=["knn"]).fit(X, y).leaderboard_["name"][0] == "knn"


def test_candidate_is_scaled_to_row_count_and_excluded_by_scaled_name(
    synthetic_knowledge_base, make_imbalanced_table
):
    trials = synthetic_knowledge_base.trials.replace({"lightgbm": "lightgbm_small"})
    knowledge_base = imbauto.KnowledgeBase(
        synthetic_knowledge_base.datasets.assign(train_rows=1500), trials
    )
    # Hyperparameters grow only if the minority class is large too.
    X, y = make_imbalanced_table(15_000, level=-1)
    first = imbauto.recommend(X, y, knowledge_base=knowledge_base)[0].name
    assert first.startswith("lightgbm_small(")
    assert "num_leaves=" in first
    assert (
        "lightgbm"
        not in imbauto.recommend(X, y, knowledge_base=knowledge_base, exclude=[first])[0].name
    )


def test_missing_meta_features_give_portfolio_order(
    synthetic_knowledge_base, make_imbalanced_table
):
    datasets = synthetic_knowledge_base.datasets.drop(
        columns=synthetic_knowledge_base.meta_features.columns
    )
    with pytest.warns(imbauto.ImbAutoWarning, match="fixed portfolio"):
        recommendations = imbauto.recommend(
            *make_imbalanced_table(),
            knowledge_base=replace(synthetic_knowledge_base, datasets=datasets),
        )
    assert {item.name for item in recommendations[:2]} == {"logistic", "lightgbm"}

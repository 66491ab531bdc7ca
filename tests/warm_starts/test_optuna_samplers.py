import pickle
import zlib

import lightgbm
import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.model_selection import cross_val_score

import imbauto

# On each known dataset, either all of one family of candidates do well or all of the other.
LINEAR_NAMES = [f"logistic(C={value})" for value in (0.1, 0.2, 0.5, 2.0)]
TREE_NAMES = [f"lightgbm_small(num_leaves={value})" for value in (3, 4, 5, 6)]


@pytest.fixture(scope="module")
def ranking(table):
    return imbauto.recommend(*table, objective="average_precision", n_jobs=1)


@pytest.fixture(scope="module")
def two_family_ranking(table):
    rng = np.random.default_rng(0)
    names = pd.Index([f"table-{index}" for index in range(60)], name="dataset")
    sizes = {"train_rows": 1000, "features": 4, "encoded_features": 7, "classes": 2, "folds": 4}
    datasets = pd.DataFrame({"family": names, **sizes}, index=names)
    template = pd.DataFrame({"dataset": names, "status": "done", "reason": "", "fold_seconds": 0.1})
    advantages = rng.normal(0, 0.1, 60)
    trials = pd.concat(
        template.assign(candidate=name, own_gmean=0.6 + sign * advantages + rng.normal(0, 0.03, 60))
        for family_names, sign in ((LINEAR_NAMES, 1), (TREE_NAMES, -1))
        for name in family_names
    )
    knowledge_base = imbauto.KnowledgeBase(datasets, trials.reset_index(drop=True))
    with pytest.warns(imbauto.ImbAutoWarning, match="portfolio"):
        return imbauto.recommend(*table, top_k=2, knowledge_base=knowledge_base, n_jobs=1)


def score_name(name):
    return 0.5 + zlib.crc32(name.encode()) % 100 / 1000


def run_study(sampler, trial_count, score=score_name, **options):
    """Return the study, after `trial_count` more trials."""
    study = optuna.create_study(sampler=sampler, **{"direction": "maximize"} | options)
    study.optimize(
        lambda trial: score(*sampler.space.suggest(trial).names), trial_count, catch=RuntimeError
    )
    return study


def get_candidates(study):
    return [trial.params["candidate"] for trial in study.trials]


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
@pytest.mark.parametrize("best_names", [LINEAR_NAMES, TREE_NAMES])
def test_sampler_follows_the_family_that_scores_best(
    two_family_ranking, best_names, direction, sign
):
    def score(name):
        return sign * (0.7 if name in best_names else 0.5)

    study = run_study(two_family_ranking.to_optuna_sampler(), 5, score, direction=direction)

    assert get_candidates(study)[0] == two_family_ranking[0].name
    assert set(get_candidates(study)) >= set(best_names)


def test_sampler_fits_real_pipelines_and_then_tunes(ranking, table):
    sampler = ranking[:3].to_optuna_sampler(optuna.samplers.TPESampler(seed=0), trial_count=2)
    study = optuna.create_study(direction="maximize", sampler=sampler)

    def score_trial(trial):
        trial.suggest_float("own_parameter", 0, 1)
        return cross_val_score(sampler.space.suggest(trial), *table, cv=2, scoring="roc_auc").mean()

    study.optimize(score_trial, n_trials=4)

    names = [sampler.space.build(trial.params).names[0] for trial in study.trials]
    assert names[:2] == get_candidates(study)[:2]
    assert names[2:] != get_candidates(study)[2:]
    assert set(get_candidates(study)) <= {item.name for item in ranking[:3]}
    assert study.best_value > 0.8


@pytest.mark.parametrize("failure", [RuntimeError, optuna.TrialPruned, -np.inf, np.nan])
@pytest.mark.filterwarnings("ignore")
def test_failed_candidate_is_not_repeated(ranking, failure):
    def score(name):
        if name == ranking[0].name and isinstance(failure, type):
            raise failure
        return failure if name == ranking[0].name else score_name(name)

    assert len(set(get_candidates(run_study(ranking.to_optuna_sampler(), 5, score)))) == 5


def test_resumed_study_with_unpickled_sampler_makes_the_same_choices(ranking):
    storage = JournalStorage(JournalFileBackend("study.log"))
    options = {"storage": storage, "study_name": "study", "load_if_exists": True}
    sampler = ranking.to_optuna_sampler()
    run_study(sampler, 3, **options)

    study = run_study(pickle.loads(pickle.dumps(sampler)), 5, **options)

    assert get_candidates(study) == get_candidates(run_study(ranking.to_optuna_sampler(), 8))
    assert set(get_candidates(study)) - {item.name for item in ranking}


def test_parallel_trials_get_distinct_candidates(ranking):
    sampler = ranking.to_optuna_sampler()
    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.HyperbandPruner(1, 9))
    running_trials = [study.ask() for _ in range(3)]
    for trial in reversed(running_trials):
        sampler.space.suggest(trial)
    assert len(set(get_candidates(study))) == 3

    study.optimize(lambda trial: score_name(*sampler.space.suggest(trial).names), 12, n_jobs=4)
    assert len(set(get_candidates(study))) == 15


def test_seeded_study_starts_inside_the_users_space(ranking, table):
    X, y = table[0].drop(columns="shop"), table[1]

    def score_trial(trial):
        model = lightgbm.LGBMClassifier(
            n_estimators=trial.suggest_int("trees", 10, 40, step=10),
            learning_rate=trial.suggest_float("lgbm_lr", 1e-4, 1, log=True),
            num_leaves=trial.suggest_categorical("model__num_leaves", [2, 7, 500]),
            reg_alpha=trial.suggest_float("lambda_l1", 1e-3, 10, log=True),
            class_weight=trial.suggest_categorical("class_weight", [None, "balanced"]),
            random_state=trial.suggest_int("unknown", 0, 10**6),
            n_jobs=1,
            verbose=-1,
        )
        return cross_val_score(model, X, y, cv=2, scoring="roc_auc").mean()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    ranking.seed_optuna(study, {"trees": "n_estimators"}, trial_count=3)
    study.optimize(score_trial, n_trials=4)

    *seeded_trials, last_trial = study.trials
    for trial in seeded_trials:
        assert (trial.params["trees"], trial.params["lambda_l1"]) == (40, 1e-3)
        assert 0.03 <= trial.params["lgbm_lr"] <= 0.1
        assert trial.params["model__num_leaves"] in (2, 7)
        assert trial.value > 0.8
    assert last_trial.params["lambda_l1"] > 1e-3
    assert len({trial.params["unknown"] for trial in study.trials}) == 4


def test_seeding_overrides_a_sampler_that_has_finished_trials(ranking):
    def score_trial(trial):
        return trial.suggest_float("learning_rate", 0.5, 1) + trial.suggest_float("other", 0, 1)

    sampler = optuna.samplers.TPESampler(n_startup_trials=2, multivariate=True, seed=0)
    study = optuna.create_study(sampler=sampler)
    study.optimize(score_trial, n_trials=3)
    study.enqueue_trial({"learning_rate": 0.75})
    for _ in range(2):
        ranking.seed_optuna(study, trial_count=1)
    study.optimize(score_trial, n_trials=3)

    learning_rates = [trial.params["learning_rate"] for trial in study.trials[3:]]
    assert learning_rates[:2] == [0.75, 0.5]
    assert learning_rates[2] > 0.5


def test_seeding_warns_about_a_space_without_known_parameters(ranking):
    study = optuna.create_study()
    ranking.seed_optuna(study)
    with pytest.warns(imbauto.ImbAutoWarning, match="'penalty'"):
        study.optimize(lambda trial: trial.suggest_float("penalty", 0, 1), n_trials=1)


def test_invalid_arguments_are_named(ranking):
    with pytest.raises(imbauto.ImbAutoError, match=r"parameter_names\['depth'\].*'deep'"):
        ranking.seed_optuna(optuna.create_study(), {"depth": "deep"})
    with pytest.raises(imbauto.ImbAutoError, match=r"study.*None"):
        ranking.seed_optuna(None)
    with pytest.raises(imbauto.ImbAutoError, match=r"trial_count.*0"):
        ranking.to_optuna_sampler(trial_count=0)
    with pytest.raises(imbauto.ImbAutoError, match=r"base_sampler.*'tpe'"):
        ranking.to_optuna_sampler("tpe")

import shutil
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import imbauto

RELEASED_STUDIES = Path(__file__).parent / "releases" / "4b4530a.jsonl"

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


def load_released_study(name):
    path = shutil.copy(RELEASED_STUDIES, "studies.log")
    return optuna.load_study(study_name=name, storage=JournalStorage(JournalFileBackend(path)))


def run_trials(study, space, trial_count):
    def score_trial(trial):
        trial.set_user_attr("names", list(space.suggest(trial).names))
        return 0.5

    study.optimize(score_trial, n_trials=trial_count)


@pytest.mark.parametrize("study_name", ["waiting", "started", "tuned"])
def test_released_study_resumes_with_other_recommendations(recommendations, study_name):
    expected_trials = load_released_study("tuned").trials[:5]
    study = load_released_study(study_name)

    with pytest.warns(imbauto.ImbAutoWarning) as records:
        space = recommendations.to_optuna(study)
    run_trials(study, space, 12)

    assert records[0].message.args[0].kind == "study_resumed"
    for actual_trial, expected_trial in zip(study.trials, expected_trials, strict=False):
        assert (actual_trial.params, actual_trial.user_attrs) == (
            expected_trial.params,
            expected_trial.user_attrs,
        )
    for trial in study.trials:
        assert list(space.build(trial.params).names) == trial.user_attrs["names"]
    assert [trial.params for trial in study.trials].count(expected_trials[0].params) == 1


def test_released_study_resumes_without_enqueuing(recommendations):
    study, space = load_released_study("tuned"), recommendations.to_optuna()
    run_trials(study, space, 2)
    assert list(space.build(study.best_params).names) == study.best_trial.user_attrs["names"]


def test_released_study_resumes_with_the_sampler(recommendations):
    expected_parameters = [trial.params for trial in load_released_study("tuned").trials[:5]]
    study = load_released_study("started")
    study.sampler = recommendations.to_optuna_sampler()

    run_trials(study, study.sampler.space, 4)

    assert [trial.params for trial in study.trials[:5]] == expected_parameters
    assert study.trials[5].system_attrs["imbauto:candidate"] is None, "all were tried before"


def test_study_keeps_its_candidates_when_top_k_changes(recommendations):
    study = optuna.create_study()
    run_trials(study, recommendations[:2].to_optuna(study), 4)
    space = recommendations.to_optuna(study)
    run_trials(study, space, 2)

    assert [point["candidate"] for point in space.points][-1] == "average_of_top_2"
    assert [trial.state.name for trial in study.trials] == ["COMPLETE"] * 6


def test_study_with_foreign_candidate_parameter_is_rejected(recommendations):
    study = optuna.create_study()
    study.optimize(lambda trial: len(trial.suggest_categorical("candidate", ["mine"])), n_trials=1)
    with pytest.raises(imbauto.ImbAutoError, match=r"'mine'.*seed_optuna"):
        recommendations.to_optuna(study)
    assert len(study.trials) == 1


def test_parameter_names_are_short_and_distinct(make_recommendations, table):
    names = ["lightgbm", "weighted+lightgbm(learning_rate=0.06,n_estimators=30)"]
    study = optuna.create_study()
    space = make_recommendations(*table, names).to_optuna(study, averages=False)

    run_trials(study, space, 8)

    assert space.points[0]["lightgbm__learning_rate"] == "default"
    assert space.points[1]["lightgbm__learning_rate.2"] == 0.06
    assert space.points[1]["weighted__power"] == 1
    assert [trial.user_attrs["names"] for trial in study.trials[:2]] == [[name] for name in names]

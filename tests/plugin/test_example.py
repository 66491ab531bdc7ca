import numpy as np

import imbauto

EXAMPLE_KINDS = {
    "hub_errors": "measure",
    "simplex_over": "resampler",
    "class_mixtures": "learner",
    "focal_refit": "method",
    "last_label": "featurizer",
    "low_rank_ridge": "meta-regressor",
}


def test_example_plugins_are_listed_and_pass_checks(install_project, run_command):
    install_project()

    lines = [line.split() for line in run_command("plugins")[1].splitlines()]
    assert {line[0]: line[1] for line in lines if "imbauto-example" in line} == EXAMPLE_KINDS
    status, stdout, _ = run_command("plugins", "check")
    assert status == 0, stdout
    assert {line.split()[1] for line in stdout.splitlines()[:-1]} == set(EXAMPLE_KINDS)


def test_example_plugins_fit_and_round_trip(install_project, make_imbalanced_table):
    install_project()
    X, y = make_imbalanced_table(300, level=-2.5)

    recommendations = imbauto.recommend(X, y, meta_regressor="low_rank_ridge", n_jobs=1)
    assert not [notice for notice in recommendations.notices if notice.kind == "plugin"]
    assert 0 < recommendations.profile.overall["hub_errors"] < 1

    name = "simplex_over+focal_refit+class_mixtures"
    model = imbauto.ImbAutoClassifier(600, include=[name], max_trials=1, n_jobs=1, tracking=False)
    model.fit(X, y).save("model")
    assert [(trial.name, trial.weight) for trial in model.report_.trials] == [(name, 1)]
    assert model.report_.assessment.learned_something
    np.testing.assert_array_equal(imbauto.load("model").predict_proba(X), model.predict_proba(X))

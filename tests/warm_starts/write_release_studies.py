"""Write the Optuna studies of a release.

Run it with that release on PYTHONPATH:
``python write_release_studies.py releases/<commit>.jsonl``.
Never regenerate a published release's studies.
"""

import sys

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.model_selection import cross_val_score

import imbauto

X, y = imbauto.make_gaussians(minority_rows=40, distance=1.5, majority_rows=200)
recommendations = imbauto.recommend(X, y, top_k=3, objective="average_precision", n_jobs=1)
storage = JournalStorage(JournalFileBackend(sys.argv[1]))


def write_study(name, trial_count):
    sampler = optuna.samplers.TPESampler(seed=0)
    study = optuna.create_study(
        study_name=name, storage=storage, direction="maximize", sampler=sampler
    )
    space = recommendations.to_optuna(study)

    def score_trial(trial):
        recipe = space.suggest(trial)
        trial.set_user_attr("names", recipe.names)
        return cross_val_score(recipe, X, y, cv=2, scoring="average_precision").mean()

    study.optimize(score_trial, n_trials=trial_count)


write_study("waiting", 0)
write_study("started", 2)
write_study("tuned", 9)

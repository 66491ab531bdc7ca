"""Build each fold's teacher: a blend fitted without that fold's test rows."""

import pickle
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.evaluation.calibration import Calibration
from imbauto.evaluation.folds import Folds
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.trial import Member
from imbauto.inference.predictor import make_predictor
from imbauto.model.blending import select_blend
from imbauto.model.distillation.transfer import TransferSet, synthesize_rows
from imbauto.model.ensemble import Ensemble
from imbauto.search.scheduler import Study
from imbauto.workers.threads import map_in_threads

# The arguments of `TransferSet.combine`: real rows, and each teacher's synthetic rows.
type LabelledRows = tuple[TransferSet, list[TransferSet]]

MIN_SYNTHETIC_ROWS_PER_FOLD = 500


def keep_every_estimator(folds: Folds) -> Folds:
    """Return `folds` with `is_in_model` set on each, so that every estimator is retained."""
    return replace(folds, folds=tuple(replace(fold, is_in_model=True) for fold in folds.folds))


def make_teacher(
    members: Sequence[Member], folds: Folds, fold_index: int, targets: OutOfFoldTargets
) -> Ensemble:
    """Blend the estimators that `members` fitted on one fold's training rows."""
    members = [member for member in members if member.estimators]
    is_train = ~np.isin(folds.validated_rows, folds.folds[fold_index].test)
    if len(np.unique(targets.y[is_train])) > 1:
        margins = np.stack([member.validation_margins[is_train] for member in members])
        blend = select_blend(margins, targets.take(is_train))
        members, calibration = [members[i] for i in blend.members], blend.calibration
    else:
        # A single validation set leaves no rows to fit weights on.
        slopes = np.full(len(members), 1 / len(members))
        calibration = Calibration(slopes, np.zeros(targets.class_count - 1))
    # These bytes come from this program's own workers, never from a file.
    members = [
        replace(member, estimators=(make_predictor(pickle.loads(member.estimators[fold_index])),))
        for member in members
    ]
    return Ensemble(tuple(members), calibration)


def label_rows(
    study: Study, teachers: Sequence[Ensemble], real_count: int, synthetic_count: int, threads: int
) -> tuple[LabelledRows, list[LabelledRows]]:
    """Return the teacher-labelled rows for the final student and for each fold's student."""
    task, folds = study.task, study.folds.folds
    # Folds that do not cover the rows end with one that trains on all of them.
    final_indices = range(len(folds))[0 if len(folds[-1].test) else -1 :]
    # A random order in which the rows of rare classes tend to come first.
    sort_keys = np.random.default_rng(study.seed).random(len(task.y)) * task.class_counts[task.y]

    def sample_rows(rows: Ints) -> Ints:
        return np.sort(rows[np.argsort(sort_keys[rows])[:real_count]])

    final_rows = sample_rows(np.arange(len(task.y)))

    def label_fold(index: int) -> tuple[Floats, LabelledRows]:
        teacher, train_rows = teachers[index], sample_rows(folds[index].train)
        rows = np.union1d(train_rows, final_rows)
        probabilities = teacher.predict_proba(task.X[rows])
        real_set = TransferSet.from_predictions(
            task.X[train_rows], probabilities[rows.searchsorted(train_rows)]
        )
        teacher_count = len(final_indices if index in final_indices else folds)
        row_count = max(MIN_SYNTHETIC_ROWS_PER_FOLD, synthetic_count // teacher_count)
        rng = np.random.default_rng([study.seed, index])
        X = synthesize_rows(real_set, task.categorical, row_count, rng)
        synthetic_set = TransferSet.from_predictions(X, teacher.predict_proba(X))
        return probabilities[rows.searchsorted(final_rows)], (real_set, [synthetic_set])

    probabilities, fold_data = zip(
        *map_in_threads(label_fold, range(len(folds)), threads), strict=True
    )
    mean_probabilities = np.mean([probabilities[i] for i in final_indices], axis=0)
    final_real_set = TransferSet.from_predictions(task.X[final_rows], mean_probabilities)
    return (final_real_set, [fold_data[i][1][0] for i in final_indices]), list(fold_data)

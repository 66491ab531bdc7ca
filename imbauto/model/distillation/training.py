"""Fit a student for each fold and a final one, and calibrate it on the folds' predictions."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.data.task import Task
from imbauto.evaluation.calibration import Calibration
from imbauto.evaluation.decision import Validation, calibrate_margins
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.trial import Member
from imbauto.model.config import FitConfig
from imbauto.model.distillation.additive import add_pairs, fit_main_effects, group_levels
from imbauto.model.distillation.bins import Term
from imbauto.model.distillation.budget import FINAL_TIME_FACTOR, DistillationBudget
from imbauto.model.distillation.compact import ResidualTrees, boost_residuals
from imbauto.model.distillation.formulas import NO_FORMULAS
from imbauto.model.distillation.scorecard import assign_points, fit_scorecard
from imbauto.model.distillation.student import Student, convert_to_margins
from imbauto.model.distillation.teachers import label_rows, make_teacher
from imbauto.model.distillation.transfer import TransferSet
from imbauto.model.ensemble import Ensemble
from imbauto.model.model_types import ADDITIVE, COMPACT, SCORECARD
from imbauto.search.scheduler import Study
from imbauto.trees import TreeSum, flatten_trees
from imbauto.workers.threads import map_in_threads

# A fold's student only estimates the scores, so it boosts on this fraction of the rows.
FOLD_ROW_FRACTION = 0.25
MIN_BOOSTED_ROWS = 2000
MAX_TABLE_SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class _Logits:
    """An uncalibrated student: the sum of `intercepts`, `terms` and `trees`."""

    intercepts: Floats
    terms: list[Term]
    trees: ResidualTrees | None = None

    def predict_scores(self, X: Floats) -> Floats:
        scores = self.intercepts[:, None] + sum(
            term.values[:, term.assign(X)] for term in self.terms
        )
        return scores if self.trees is None else scores + self.trees.predict_scores(X)

    def flatten(self) -> TreeSum:
        """Return `terms` and `trees` as one sum of trees, without `intercepts`."""
        roots = [root for term in self.terms for root in term.make_trees()]
        roots += self.trees.make_trees() if self.trees else []
        return flatten_trees(roots, len(self.intercepts))


def distil_blend(
    study: Study,
    targets: OutOfFoldTargets,
    members: Sequence[Member],
    table: Task,
    config: FitConfig,
    start_time: float,
) -> tuple[Ensemble, Validation, list[Term]]:
    """Return the student of `config.model_type`, its validation, and its terms if additive.

    `table` holds all the training rows, of which `study` may hold a subsample. `start_time` is
    when the fit began, on the monotonic clock.
    """
    task, folds = study.task, study.folds
    teachers = [make_teacher(members, folds, index, targets) for index in range(len(folds.folds))]
    warm_up_seconds = _warm_up_kernels(config, teachers, task.X[:1])
    budget = DistillationBudget.from_config(config, start_time + warm_up_seconds)
    real_count, synthetic_count = budget.count_rows(task, config.model_type, teachers)
    final_data, fold_data = label_rows(study, teachers, real_count, synthetic_count, config.threads)

    test_rows_by_fold = {i: fold.test for i, fold in enumerate(folds.folds) if len(fold.test)}
    fold_timeout = budget.compute_fold_timeout(len(test_rows_by_fold))
    table_sample = table.X[:: 1 + len(table.X) // MAX_TABLE_SAMPLE_ROWS]
    # A scorecard's minimum bin size holds for all the training rows.
    final_table = table.X if config.model_type == SCORECARD else table_sample
    fit_student = partial(_fit_student, config, np.array(task.levels), _get_directions(study))

    def fit_fold(index: int | None) -> _Logits:
        is_final = index is None
        timeout_seconds = fold_timeout * (FINAL_TIME_FACTOR if is_final else 1)
        deadline = min(time.monotonic() + timeout_seconds, budget.deadline)
        max_rows = MIN_BOOSTED_ROWS + int(synthetic_count * (1 if is_final else FOLD_ROW_FRACTION))
        if index is None:
            return fit_student(TransferSet.combine(*final_data), final_table, max_rows, deadline)
        return fit_student(TransferSet.combine(*fold_data[index]), table_sample, max_rows, deadline)

    final_student, *students = map_in_threads(fit_fold, [None, *test_rows_by_fold], config.threads)

    def predict_out_of_fold(students: Sequence[_Logits]) -> Floats:
        pairs = zip(students, test_rows_by_fold.values(), strict=True)
        scores = np.hstack([student.predict_scores(task.X[rows]) for student, rows in pairs])
        return folds.average_repeats(convert_to_margins(scores))

    # Every student gets the final one's origin, which the calibration then absorbs.
    students = [
        replace(fold_student, intercepts=fold_student.intercepts - final_student.intercepts)
        for fold_student in students
    ]
    margins = predict_out_of_fold(students)
    calibration, validation = calibrate_margins(margins, targets)
    terms = final_student.terms
    if config.model_type == SCORECARD:
        terms, calibration, margins = _round_scorecards(
            terms, students, calibration, predict_out_of_fold, targets, config
        )
        validation = calibrate_margins(margins, targets)[1]
        validation = replace(validation, probabilities=calibration.predict_proba(margins))

    trees = replace(final_student, terms=terms).flatten()
    formulas = final_student.trees.formulas if final_student.trees else NO_FORMULAS
    student = Student(config.model_type, 1.0, (trees,), margins, formulas)
    ensemble = Ensemble((student,), calibration)
    tied_probabilities = ensemble.predict_tied_rows(
        task.X[folds.validated_rows], targets.fold_indices, task.positive, [student.predict_margins]
    )
    return (
        ensemble,
        replace(validation, tied_probabilities=tied_probabilities),
        [] if final_student.trees else terms,
    )


def _warm_up_kernels(config: FitConfig, teachers: Sequence[Ensemble], row: Floats) -> float:
    """Predict with `teachers` and fit a minimal student; return the elapsed seconds.

    The first fit after installation compiles their kernels, which must not shorten the training.
    """
    start_time = time.monotonic()
    for teacher in teachers:
        teacher.predict_proba(row)
    X = np.random.default_rng(0).dirichlet([1, 1], size=20)
    levels, directions = np.zeros(2, np.intp), np.zeros((1, 2), np.intp)
    _fit_student(
        config, levels, directions, TransferSet.from_predictions(X, X), X, len(X), math.inf
    )
    return time.monotonic() - start_time


def _fit_student(
    config: FitConfig,
    levels: Ints,
    directions: Ints,
    transfer_set: TransferSet,
    table: Floats,
    max_rows: int,
    deadline: float,
) -> _Logits:
    trees = None
    if config.model_type == SCORECARD:
        fitter = fit_scorecard(transfer_set, levels, directions, config.scorecard, table)
    else:
        fitter = fit_main_effects(transfer_set, levels, directions, deadline)
    if config.model_type == ADDITIVE:
        add_pairs(fitter, levels)
    if config.model_type == COMPACT:
        trees = boost_residuals(fitter, levels, max_rows, config.seed)

    terms, intercepts = [], fitter.intercepts.copy()
    for term in (group_levels(term, transfer_set.X) for term in fitter.terms):
        counts = term.count_rows(table)
        means = term.values @ counts / len(table)
        values = term.values - means[:, None]
        # Where training had no missing value, one has the effect of an average row.
        values[:, -1] *= counts[-1] > 0 or term.count_rows(transfer_set.X)[-1] > 0
        terms.append(replace(term, values=values))
        intercepts += means
    return _Logits(intercepts, terms, trees)


def _round_scorecards(
    terms: list[Term],
    students: Sequence[_Logits],
    calibration: Calibration,
    predict_out_of_fold: Callable[[Sequence[_Logits]], Floats],
    targets: OutOfFoldTargets,
    config: FitConfig,
) -> tuple[list[Term], Calibration, Floats]:
    """Return `terms` in points, their calibration, and the folds' margins in points.

    The base score corresponds to the class odds in the training rows.
    """
    points_per_logit = config.scorecard.points_per_logit
    scale, proportions = points_per_logit * calibration.slopes[0], targets.class_proportions
    log_priors = np.log(proportions[1:] / proportions[0])
    offsets = np.append(0, points_per_logit * (calibration.intercepts - log_priors))
    base_scores = np.full(targets.class_count, float(config.scorecard.base_score))
    if targets.class_count == 2:
        # The one output is the second class's, whose points are negated if it is not positive.
        offsets, base_scores = offsets[1:], base_scores[1:] * (1 if targets.positive else -1)
    else:
        offsets -= offsets[targets.positive]
    offsets += base_scores
    fold_scorecards = [
        _Logits(
            0 * offsets,
            assign_points(fold_student.terms, scale, offsets + scale * fold_student.intercepts),
        )
        for fold_student in students
    ]
    intercepts = log_priors - convert_to_margins(base_scores[:, None])[0] / points_per_logit
    return (
        assign_points(terms, scale, offsets),
        Calibration(np.array([1 / points_per_logit]), intercepts),
        predict_out_of_fold(fold_scorecards),
    )


def _get_directions(study: Study) -> Ints:
    """Return each output's monotone constraints, negated for the non-positive classes."""
    task = study.task
    signs = np.where(np.arange(len(task.classes)) == task.positive, 1, -1)
    constraints = study.monotone_constraints or (0,) * len(task.features)
    return np.outer(signs[1:] if len(signs) == 2 else signs, constraints)

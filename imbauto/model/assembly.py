"""Convert the search's members into the model's ensemble, and a model back into search state."""

import math
import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import cloudpickle
import numpy as np

from imbauto.arrays import Floats
from imbauto.errors import ImbAutoError
from imbauto.evaluation.calibration import to_probabilities
from imbauto.evaluation.decision import Validation
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.trial import Member
from imbauto.inference.predictor import make_predictor
from imbauto.model.blending import fit_blend
from imbauto.model.config import FitConfig
from imbauto.model.ensemble import Ensemble
from imbauto.model.fitted_model import FittedModel
from imbauto.model.model_types import BLEND
from imbauto.pipelines.candidate import Candidate
from imbauto.search.loop import SearchState

# Bounds the size that unselected members add to the model file.
MAX_UNSELECTED_MARGINS = 1_000_000
# A member keeps a fold's estimator for each such part of its weight, rounded up. More would add
# prediction time, but almost no accuracy: the blend as a whole averages ten or more.
WEIGHT_PER_ESTIMATOR = 0.1
# Estimators this large are deep forests, which are the slowest and already average many trees.
LARGE_ESTIMATOR_BYTES, MAX_LARGE_ESTIMATORS = 1_000_000, 3


def assemble_ensemble(
    members: Sequence[Member],
    targets: OutOfFoldTargets,
    X: Floats | None = None,
    member_weights: Mapping[str, float] | None = None,
) -> tuple[Ensemble, Validation, tuple[Member, ...]]:
    """Return the blend, its validation, and the best unselected `members` without estimators.

    `X` holds the features of the validated rows, for finding those that the blend scores alike.
    `member_weights` fixes the weights by name, as in a refit.
    """
    margins = np.stack([member.validation_margins for member in members])
    eligible_indices = np.flatnonzero([bool(member.estimators) for member in members])
    weights = [member_weights.get(member.name, 1.0) for member in members] if member_weights else []
    blend, cross_fitted = fit_blend(
        margins, targets, eligible_indices, np.array(weights) if weights else None
    )
    selected_members = _load_members(
        replace(members[i], weight=weight)
        for i, weight in zip(blend.members, blend.weights.tolist(), strict=True)
    )
    ensemble = Ensemble(selected_members, blend.calibration)
    tied_probabilities = None
    if X is not None:
        tied_probabilities = ensemble.predict_tied_rows(X, targets.fold_indices, targets.positive)
    probabilities = to_probabilities(blend.apply(margins))
    validation = Validation(
        targets, probabilities, to_probabilities(cross_fitted), tied_probabilities
    )
    unselected_trials = [
        replace(member, estimators=()) for i, member in enumerate(members) if i not in blend.members
    ]
    return (
        ensemble,
        validation,
        tuple(unselected_trials[: MAX_UNSELECTED_MARGINS // margins[0].size]),
    )


def _load_members(members: Iterable[Member]) -> tuple[Member, ...]:
    """Unpickle each member's estimators, and keep the predictors of as many as its weight needs.

    The members take the folds in rotation, so that the blend learns from all rows about equally.
    """
    loaded_members, first_fold = [], 0
    for member in members:
        # These bytes come from this program's own workers, never from a file.
        estimators = list(map(pickle.loads, member.estimators))
        fold_count = min(len(estimators), math.ceil(member.weight / WEIGHT_PER_ESTIMATOR))
        if len(member.estimators[0]) > LARGE_ESTIMATOR_BYTES:
            fold_count = min(fold_count, MAX_LARGE_ESTIMATORS)
        # If some fold lacks a class, only the mean of all folds matches the calibration.
        if len({tuple(estimator.classes_) for estimator in estimators}) > 1:
            fold_count = len(estimators)
        folds = np.sort((first_fold + np.arange(max(1, fold_count))) % len(estimators))
        first_fold += len(folds)
        predictors = tuple(make_predictor(estimators[fold]) for fold in folds)
        loaded_members.append(replace(member, estimators=predictors))
    return tuple(loaded_members)


def restore_search_state(
    previous_model: FittedModel, config: FitConfig, targets: OutOfFoldTargets
) -> tuple[SearchState, list[Candidate]]:
    """Return the search state of `previous_model`, and the candidates of its blend that must rerun.

    The state omits timed-out trials, so that they can rerun too.
    """
    previous_targets = previous_model.validation.targets
    if not (
        previous_model.report.data.digest == config.data.digest
        and previous_targets.positive == targets.positive
        and np.array_equal(previous_targets.fold_indices, targets.fold_indices)
        and np.array_equal(previous_targets.weights, targets.weights)
    ):
        raise ImbAutoError(
            "warm_start requires the same rows, positive class, groups, times, weights and folds "
            "as the previous fit, but they differ. Fit a new model instead."
        )
    if (
        previous_constraints := previous_model.report.settings.get("monotone_constraints", {})
    ) != config.monotone_constraints:
        raise ImbAutoError(
            f"warm_start requires the previous fit's monotone_constraints, {previous_constraints}; "
            f"got {config.monotone_constraints}. Fit a new model instead."
        )
    trials = [trial for trial in previous_model.report.trials if trial.status != "stopped"]
    if config.model_type != BLEND or previous_model.report.distillation:
        # Distillation needs every fold's estimators, and a distilled model stores none.
        state = SearchState([trial for trial in trials if not trial.weight])
        return state, [Candidate.parse(trial.name) for trial in trials if trial.weight]
    members = [
        replace(member, weight=0.0, estimators=tuple(map(cloudpickle.dumps, member.estimators)))
        for member in (*previous_model.ensemble.members, *previous_model.unselected_members)
    ]
    return SearchState(trials, members), []

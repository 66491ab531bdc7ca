"""Subsample a task to `max_rows`, keeping minority rows and rows with a high pilot-model loss."""

from dataclasses import replace

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.data.subsampling import sample_by_residual, take_class_quotas
from imbauto.data.task import Task
from imbauto.evaluation.folds import Folds
from imbauto.inference.predictor import predict_class_probabilities
from imbauto.pipelines.builder import build_estimator, make_context
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import Catalog
from imbauto.plugin.roles import PILOT_MODEL
from imbauto.workers.batches import MAX_BATCH_CELLS

# The pilot model trains on this fraction of `max_rows`, and scores up to this multiple of it.
PILOT_FRACTION = 0.4
MAX_SCORED_FACTOR = 20
# The pilot model grows trees for each class, so it is too slow with more classes.
MAX_PILOT_CLASSES = 10

# With fewer classes, the plan's row limit already bounds the matrices.
MIN_CLASS_COUNT = 100
MAX_PROBABILITY_COUNT = 3_000_000


def subsample_task(task: Task, max_rows: int, catalog: Catalog, seed: int) -> tuple[Task, Floats]:
    """Return a task of at most about `max_rows` rows, and its rows' sampling weights.

    Only the largest classes lose rows, mostly those with a low pilot-model loss. The task's
    `sample_weight` corrects that selection within each class. The sampling weights restore the
    class ratio, so that scores and calibration hold at the table's prevalence.
    """
    if len(task.y) <= max_rows:
        return task, np.ones(len(task.y))
    scored_rows = _sample_rows(task.y, MAX_SCORED_FACTOR * max_rows, seed)
    pilot_row_count = int(PILOT_FRACTION * max_rows)
    likelihoods = _predict_with_pilot(task, scored_rows, pilot_row_count, catalog, seed)
    quotas = _allocate_quotas(task.class_counts, max_rows)
    y = task.y[scored_rows]
    weights = np.ones(len(y)) if task.sample_weight is None else task.sample_weight[scored_rows]
    selected_indices, weights = sample_by_residual(y, quotas, likelihoods, weights, seed)
    weights *= quotas[y[selected_indices]] / np.bincount(y)[y[selected_indices]]
    subsample = replace(task.take(scored_rows[selected_indices]), sample_weight=weights)
    return subsample, (task.class_counts / quotas.clip(1))[subsample.y]


def subsample_folds(task: Task, folds: Folds, max_rows: int, seed: int) -> Folds:
    """Subsample each fold's training rows to `max_rows`, keeping all of its test rows."""
    subsampled_folds = (
        replace(fold, train=fold.train[_sample_rows(task.y[fold.train], max_rows, seed)])
        for fold in folds.folds
    )
    return replace(folds, folds=tuple(subsampled_folds))


def _predict_with_pilot(
    task: Task, rows: Ints, training_count: int, catalog: Catalog, seed: int
) -> Floats:
    """Return the pilot model's probability of the true class for each of `rows`."""
    if len(task.classes) > MAX_PILOT_CLASSES:
        return np.zeros(len(rows))
    sample = task.take(_sample_rows(task.y, training_count, seed))
    try:
        candidate, context = Candidate.parse(PILOT_MODEL), make_context(sample, seed=seed)
        pilot_model = build_estimator(candidate, catalog, context).fit(sample.X, sample.y)
    except (ImportError, OSError):
        # LightGBM does not load without libgomp. Uniform sampling is unbiased too.
        return np.zeros(len(rows))
    likelihoods = []
    for batch in np.array_split(rows, 1 + len(rows) * task.X.shape[1] // MAX_BATCH_CELLS):
        probabilities = predict_class_probabilities(pilot_model, task.X[batch], len(task.classes))
        likelihoods.append(probabilities[np.arange(len(batch)), task.y[batch]])
    return np.concatenate(likelihoods)


def _sample_rows(y: Ints, max_rows: int, seed: int) -> Ints:
    if len(y) <= max_rows:
        return np.arange(len(y))
    order = np.random.default_rng([seed, max_rows]).permutation(len(y))
    return np.sort(take_class_quotas(order, y, _allocate_quotas(np.bincount(y), max_rows)))


def _allocate_quotas(counts: Ints, max_rows: int) -> Ints:
    """Allocate `max_rows` from the smallest class up; the largest gets a double quota."""
    quotas = counts.copy()
    budget = max_rows
    for rank, k in enumerate(np.argsort(counts, kind="stable")):
        larger_count = len(counts) - 1 - rank
        quotas[k] = min(counts[k], max(1, budget // (larger_count + 2) if larger_count else budget))
        budget -= quotas[k]
    return quotas


def limit_validated_rows(
    task: Task, folds: Folds, sampling_weights: Floats, seed: int
) -> tuple[Folds, Floats]:
    """Subsample the folds' test rows by class, and reweight them to keep the class proportions.

    The training rows are unchanged.
    """
    class_count, rows = len(task.classes), folds.validated_rows
    max_rows = MAX_PROBABILITY_COUNT // class_count
    if class_count < MIN_CLASS_COUNT or len(rows) <= max_rows:
        return folds, sampling_weights
    counts = np.bincount(task.y[rows], minlength=class_count)
    quotas = np.maximum(counts * max_rows // len(rows), 1)
    # The decision rule and most scores depend on the positive class.
    quotas[task.positive] = max_rows // 10
    quotas = np.minimum(quotas, counts)
    selected_rows = take_class_quotas(np.random.default_rng(seed).permutation(rows), task.y, quotas)
    limited_folds = tuple(
        replace(fold, test=fold.test[np.isin(fold.test, selected_rows)]) for fold in folds.folds
    )
    description = f"{folds.description}, scored on a sample of {len(selected_rows):,} rows"
    factors = counts.clip(1) / quotas.clip(1)
    folds = replace(folds, folds=limited_folds, description=description)
    return folds, sampling_weights * factors[task.y]

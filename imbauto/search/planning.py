"""Choose the row limit, fold count and repeat count of a run.

The plan follows from the table and the budget alone, never from the machine or the clock, so that
a seed gives the same folds everywhere.
"""

__lazy_modules__ = [
    "imbauto.plugin.catalog",
    "imbauto.search.subsampling",
    "sklearn.model_selection",
]

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from imbauto.arrays import Floats, Ints
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError
from imbauto.evaluation.folds import DEFAULT_FOLD_COUNT, Folds, make_folds, make_folds_from_splits
from imbauto.notices import Notice
from imbauto.plugin.catalog import Catalog
from imbauto.search.subsampling import subsample_task

# Cells per second of budget that allow several trials of boosted trees on two cores.
CELLS_PER_SECOND = 150_000
# Subsampling loses most when minority rows are many, so the limit extends to this many rows per
# minority row. Only boosted trees are fast at that size; the other learners' memory sets the cap.
ROWS_PER_MINORITY_ROW, MAX_EXTENSION, MAX_EXTENDED_CELLS = 8, 4, 6_000_000
MAX_CELLS = 200_000_000
# Past this budget, more time goes to more trials as well as to more rows.
LONG_BUDGET_SECONDS, GROWTH_EXPONENT = 10, 0.7
# The fixed cost of a row, in column equivalents.
ROW_OVERHEAD = 10
# Tokenising and scoring this many characters costs as much as one numeric cell.
CHARACTERS_PER_CELL = 8
MIN_ROWS = 2000
MIN_ROWS_PER_CLASS = 30
MAX_SPLITS = 200
MIN_FOLDS = 3
MAX_FOLDS = 8
SMALL_POSITIVE_COUNT = 100
LARGE_POSITIVE_COUNT = 1000
# Below this budget, trials start before the profile ends, and use the fewest folds.
SHORT_BUDGET_SECONDS = 2.5


@dataclass(frozen=True)
class Plan:
    max_rows: int
    folds: int
    repeats: int
    seed: int


def make_plan(task: Task, time_budget: float, seed: int) -> Plan:
    seconds = min(
        time_budget, LONG_BUDGET_SECONDS * (time_budget / LONG_BUDGET_SECONDS) ** GROWTH_EXPONENT
    )
    cell_count = min(CELLS_PER_SECOND * seconds, MAX_CELLS)
    row_width = len(task.features) + ROW_OVERHEAD + _estimate_featurizer_cost(task)
    row_cost = row_width * max(1, len(task.classes) / 2)
    max_rows = max(MIN_ROWS, MIN_ROWS_PER_CLASS * len(task.classes), int(cell_count / row_cost))
    size_ratio, minority_count = len(task.y) / max_rows, len(task.y) - int(task.class_counts.max())
    extended_rows = min(MAX_EXTENSION * cell_count / row_cost, MAX_EXTENDED_CELLS / row_width)
    max_rows = max(max_rows, int(min(extended_rows, ROWS_PER_MINORITY_ROW * minority_count)))
    is_large = size_ratio > 0.5 and task.class_counts[task.positive] > LARGE_POSITIVE_COUNT
    if is_large or (time_budget < SHORT_BUDGET_SECONDS and size_ratio > 0.1):
        return Plan(max_rows, MIN_FOLDS, 1, seed)
    # A small table gets more folds, for more minority rows per fit, and repeats if those are few.
    fold_count = MAX_FOLDS if size_ratio < 0.03 else DEFAULT_FOLD_COUNT
    has_few_positives = task.class_counts[task.positive] < SMALL_POSITIVE_COUNT
    repeats = 2 if has_few_positives and size_ratio < 0.02 and time_budget >= 30 else 1
    return Plan(max_rows, fold_count, repeats, seed)


def _estimate_featurizer_cost(task: Task) -> float:
    """Return the cost of a row's texts or sparse entries, in column equivalents."""
    texts = {} if task.texts is None else task.texts
    character_count = sum(values.str.len().sum() for _, values in texts.items())
    entry_count = 0 if task.sparse is None else task.sparse.nnz
    return float(character_count + entry_count / 3) / len(task.y) / CHARACTERS_PER_CELL


def apply_plan(
    task: Task, plan: Plan, catalog: Catalog, splits: Any = None
) -> tuple[Task, Folds, Floats]:
    """Return the subsampled task, its folds and its rows' sampling weights.

    `splits` is a fold count or (train, test) pairs, and overrides the folds of `plan`.
    """
    task, sampling_weights = subsample_task(task, plan.max_rows, catalog, plan.seed)
    if splits is None:
        folds = make_folds(task, count=plan.folds, repeats=plan.repeats, seed=plan.seed)
    elif isinstance(splits, Integral):
        folds = make_folds(task, count=int(splits), seed=plan.seed)
    else:
        folds = make_folds_from_splits(task, splits)
    return task, folds, sampling_weights


def read_cv(cv: Any, task: Task) -> Any:
    """Convert scikit-learn's `cv` argument to the `splits` of `apply_plan`."""
    if isinstance(cv, Integral) and not 2 <= int(cv) <= MAX_SPLITS:
        raise ImbAutoError(f"cv must be between 2 and {MAX_SPLITS} folds; got {cv}.")
    if cv is None or isinstance(cv, Integral):
        return cv
    if isinstance(cv, type):
        raise ImbAutoError(f"cv must be a splitter instance, such as {cv.__name__}(); got a class.")
    if isinstance(cv, str | bytes) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ImbAutoError(
            f"cv must be a number of folds, a splitter or an iterable of splits; got {cv!r}."
        )
    try:
        splits = [_read_split(split) for split in islice(_iter_splits(cv, task), MAX_SPLITS + 1)]
    except (TypeError, ValueError) as error:
        raise ImbAutoError(
            f"cv must yield (train, test) pairs of row indices; {type(cv).__name__} failed: {error}"
        ) from error
    if len(splits) > MAX_SPLITS:
        raise ImbAutoError(f"cv must yield at most {MAX_SPLITS} splits; got more.")
    return splits


def _read_split(split: Any) -> tuple[Ints, Ints]:
    train, test = split
    return _read_indices(train), _read_indices(test)


def _read_indices(values: Any) -> Ints:
    indices = np.asarray(values)
    if indices.dtype == bool:
        return np.flatnonzero(indices)
    has_invalid_values = indices.size and (indices.dtype.kind not in "iu" or indices.min() < 0)
    if indices.ndim != 1 or has_invalid_values:
        raise ValueError(f"expected non-negative integers or a boolean mask; got {indices!r}")
    return indices.astype(np.intp)


def _iter_splits(cv: Any, task: Task) -> Iterator[tuple[Ints, Ints]]:
    """Yield (train, test) pairs of row indices into the input table."""
    if isinstance(cv, PredefinedSplit) or not hasattr(cv, "split"):
        yield from cv.split() if hasattr(cv, "split") else cv
        return
    # A splitter such as TimeSeriesSplit takes the rows' order as time.
    order = np.arange(len(task.y)) if task.times is None else np.argsort(task.times, kind="stable")
    groups = None if task.groups is None else task.groups[order]
    with warnings.catch_warnings():
        # `make_folds_from_splits` separates the groups even if the splitter ignores them.
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        splits = cv.split(task.X if task.times is None else task.X[order], task.y[order], groups)
    for train, test in splits:
        yield task.rows[order[train]], task.rows[order[test]]


def make_exclusion_notices(full_task: Task, subsample: Task, folds: Folds) -> Iterator[Notice]:
    labels = np.concatenate([subsample.y[fold.train] for fold in folds.folds if fold.is_in_model])
    for label in np.delete(subsample.classes, np.unique(labels)):
        yield Notice(
            "unlearned_class",
            f"The class {label} is in no fold's training rows, so the model cannot "
            "predict it. It needs rows in an earlier period, or in more of the splits.",
        )
    if len(subsample.y) < len(full_task.y):
        sampled_count = subsample.class_counts[subsample.positive]
        total_count = full_task.class_counts[full_task.positive]
        yield Notice(
            "thinned",
            f"To fit time_budget, the search used {len(subsample.y):,} of {len(full_task.y):,} rows"
            f", with {sampled_count:,} of {total_count:,} positive rows. Probabilities and scores "
            "are reweighted to match.",
        )

"""Build the cross-validation folds that all trials of a run use."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.events.time_axis import format_duration
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError

DEFAULT_FOLD_COUNT = 5
# Averaging more fold models than this gains too little for the slower predictions.
MAX_MODEL_FOLDS = 5
# The fraction of the positive rows that precede the first test period.
FIRST_CUTOFF_FRACTION = 0.4
NO_ROWS: Ints = np.zeros(0, dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Fold:
    """Training and test row indices, and whether the final model keeps this fold's estimator."""

    train: Ints
    test: Ints
    is_in_model: bool = False


@dataclass(frozen=True, eq=False)
class Folds:
    """A run's folds. A trial's scores are concatenated in the order of their test sets."""

    folds: tuple[Fold, ...]
    description: str

    @cached_property
    def stacked_rows(self) -> Ints:
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def validated_rows(self) -> Ints:
        """The sorted indices of the rows that are in any test set."""
        return np.unique(self.stacked_rows)

    def average_repeats(self, stacked_values: Floats) -> Floats:
        """Average stacked values over the repeats, giving one per validated row."""
        repeat_counts = np.bincount(self.stacked_rows)[self.validated_rows]
        sums = [
            np.bincount(self.stacked_rows, column)[self.validated_rows]
            for column in stacked_values.T
        ]
        return np.asarray(np.column_stack(sums) / repeat_counts[:, None])

    def get_first_fold_indices(self) -> Ints:
        """Return the index of the first fold that predicts each validated row."""
        indices = np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])
        return indices[np.unique(self.stacked_rows, return_index=True)[1]]

    def count_min_training_rows(self, task: Task) -> tuple[int, ...]:
        """Return each class's minimum row count over the training sets."""
        class_count = len(task.classes)
        counts = [np.bincount(task.y[fold.train], minlength=class_count) for fold in self.folds]
        return tuple(np.min(counts, axis=0).tolist())


def make_folds(
    task: Task, *, count: int = DEFAULT_FOLD_COUNT, repeats: int = 1, seed: int = 0
) -> Folds:
    """Return time-ordered folds if `task` has times, else stratified ones; groups are intact."""
    if task.times is not None:
        return _build_folds(task, _split_by_time(task, count), _describe_folds(task))
    unit_ids = np.arange(len(task.y)) if task.groups is None else task.groups
    # A class with fewer units than folds must not reduce the fold count of the others.
    class_count = len(task.classes)
    unit_class_pairs = np.unique(unit_ids.astype(np.int64) * class_count + task.y)
    unit_counts = np.sort(np.bincount(unit_class_pairs % class_count, minlength=class_count))
    count = int(np.clip(unit_counts[-2], 2, count))
    rng = np.random.default_rng(seed)
    splits: list[tuple[Ints, Ints]] = []
    for _ in range(repeats):
        indices = _assign_folds(task, unit_ids, count, rng)
        for fold_index in range(count):
            splits.append(
                (np.flatnonzero(indices != fold_index), np.flatnonzero(indices == fold_index))
            )
    return _build_folds(task, splits, _describe_folds(task), repeats)


def _describe_folds(task: Task) -> str:
    description = "stratified folds" if task.times is None else "folds forward in time"
    description += _describe_label_delay(task)
    if task.inferred_time_column is not None:
        description += f" (inferred from {task.inferred_time_column!r})"
    if task.inferred_groups:
        return f"{description} that keep together {task.inferred_groups}"
    if task.groups is not None and task.times is None:
        return f"{description} of whole groups"
    return description


def _describe_label_delay(task: Task) -> str:
    if not task.label_delay:
        return ""
    return (
        f" with a label_delay gap of {format_duration(task.label_delay, has_dates=task.has_dates)}"
    )


def make_folds_from_splits(task: Task, splits: Any) -> Folds:
    """Build folds from (train, test) pairs of row indices into the input table."""
    task_indices = np.full(task.rows.max() + 1, -1)
    task_indices[task.rows] = np.arange(len(task.rows))

    def to_task_indices(rows: Any) -> Ints:
        rows = np.asarray(rows)
        indices = task_indices[rows[rows < len(task_indices)]]
        return np.asarray(indices[indices >= 0])

    pairs = [(to_task_indices(train), to_task_indices(test)) for train, test in splits]
    if overlap_count := sum(np.intersect1d(train, test).size for train, test in pairs):
        raise ImbAutoError(
            "cv must yield disjoint train and test indices; got an overlap of size "
            f"{overlap_count:,}."
        )
    if task.groups is not None:
        groups = task.groups
        pairs = [(train[~np.isin(groups[train], groups[test])], test) for train, test in pairs]
    if task.label_delay:
        pairs = [
            (_apply_label_delay(task, train, test), test) for train, test in pairs if len(test)
        ]
    return _build_folds(task, pairs, f"folds from your splitter{_describe_label_delay(task)}")


def _apply_label_delay(task: Task, train: Ints, test: Ints) -> Ints:
    """Return the `train` rows that precede the first `test` row by more than `label_delay`."""
    assert task.times is not None
    return train[task.times[train] < task.times[test].min() - task.label_delay]


def _assign_folds(task: Task, unit_ids: Ints, fold_count: int, rng: np.random.Generator) -> Ints:
    """Assign each row a fold index, by unit: rarest class first, and large groups before small."""
    unit_indices = np.unique(unit_ids, return_inverse=True)[1]
    class_ranks = np.argsort(np.argsort(task.class_counts, kind="stable"))[task.y]
    unit_ranks = np.full(unit_indices.max() + 1, len(task.classes))
    np.minimum.at(unit_ranks, unit_indices, class_ranks)
    unit_sizes = np.bincount(unit_indices, class_ranks == unit_ranks[unit_indices]).astype(np.intp)
    order = np.lexsort((rng.permutation(len(unit_sizes)), -unit_sizes, unit_ranks))
    folds = np.empty(len(unit_sizes), dtype=np.intp)
    assigned_counts = np.zeros(fold_count)
    is_mixed = class_ranks > unit_ranks[unit_indices]
    mixed_units, mixed_ranks = unit_indices[is_mixed], class_ranks[is_mixed]
    for rank in np.unique(unit_ranks):
        indices = order[unit_ranks[order] == rank]
        # The small fraction spreads classes that have fewer units than there are folds.
        fold_sizes = assigned_counts / (1 + assigned_counts.sum())
        # Groups assigned for a rarer class may hold rows of this class too.
        fold_sizes += np.bincount(folds[mixed_units[mixed_ranks == rank]], minlength=fold_count)
        groups, singletons = (indices[unit_sizes[indices] > 1], indices[unit_sizes[indices] == 1])
        for unit in groups:
            folds[unit] = fold_sizes.argmin()
            fold_sizes[folds[unit]] += unit_sizes[unit]
        future_sizes = fold_sizes + np.arange(len(singletons))[:, None]
        assignments = np.argsort(future_sizes, axis=None, kind="stable") % fold_count
        folds[singletons] = assignments[: len(singletons)]
        assigned_counts += np.bincount(folds[indices], minlength=fold_count)
    return folds[unit_indices]


def find_time_cutoffs(positive_times: Floats, fold_count: int = 1) -> Floats:
    """Return the start of each test period: quantiles of the positive rows' times."""
    positive_times = np.sort(positive_times)
    quantiles = np.linspace(FIRST_CUTOFF_FRACTION, 1, fold_count, endpoint=False)
    cutoffs = positive_times[(quantiles * len(positive_times)).astype(int)]
    later_times = positive_times[positive_times > positive_times[0]]
    # With many tied times, a cutoff at the earliest would leave an empty training set.
    return np.unique(cutoffs.clip(later_times.min(initial=positive_times[-1])))


def _split_by_time(task: Task, fold_count: int) -> list[tuple[Ints, Ints]]:
    assert task.times is not None
    times = task.times
    cutoffs = find_time_cutoffs(times[task.y == task.positive], fold_count)
    splits: list[tuple[Ints, Ints]] = []
    for start, end in zip(cutoffs, [*cutoffs[1:], np.inf], strict=True):
        is_train, is_test = times < start - task.label_delay, (times >= start) & (times < end)
        if task.groups is not None:
            is_train, is_test = _separate_groups(task.groups, is_train, is_test, len(splits))
        splits.append((np.flatnonzero(is_train), np.flatnonzero(is_test)))
    return splits


def _separate_groups(
    groups: Ints, is_train: Mask, is_test: Mask, fold_index: int
) -> tuple[Mask, Mask]:
    """Assign each group that spans both masks to one of them: a third go to `is_test`."""
    spanning_groups = np.intersect1d(groups[is_train], groups[is_test])
    test_groups = spanning_groups[fold_index % 3 :: 3]
    is_tested = np.isin(groups, test_groups)
    return is_train & ~is_tested, is_test & (is_tested | ~np.isin(groups, spanning_groups))


def _build_folds(
    task: Task, splits: list[tuple[Ints, Ints]], description: str, repeats: int = 1
) -> Folds:
    valid_splits = [
        (train, test) for train, test in splits if len(test) and len(np.unique(task.y[train])) > 1
    ]
    test_rows = np.concatenate([NO_ROWS, *(test for _, test in valid_splits)])
    train_labels = np.concatenate([NO_ROWS, *(task.y[train] for train, _ in valid_splits)])
    classes = np.unique(train_labels)
    if len(np.unique(task.y[test_rows])) < 2 or task.positive not in classes:
        raise ImbAutoError(
            f"The positive class '{task.classes[task.positive]}' must be in a training set, and "
            f"the test sets must have 2 classes; got no such split with {description}. The class "
            "needs distinct rows in at least two groups or periods."
        )
    covering_count = _count_covering_folds(valid_splits, len(task.y))
    model_fold_count = min(covering_count, MAX_MODEL_FOLDS)
    folds = [Fold(*split, i < model_fold_count) for i, split in enumerate(valid_splits)]
    if not covering_count:
        # These folds never train on some rows, such as the latest, so the model is refitted on all
        # rows, except those of classes in no training set, which cannot be calibrated.
        folds.append(Fold(np.flatnonzero(np.isin(task.y, classes)), NO_ROWS, is_in_model=True))
    suffix = f", repeated {repeats} times" if repeats > 1 else ""
    return Folds(tuple(folds), f"{len(valid_splits) // repeats} {description}{suffix}")


def _count_covering_folds(splits: list[tuple[Ints, Ints]], row_count: int) -> int:
    """Return how many leading `splits` are needed to train and test on every row, or 0."""
    is_trained, is_tested = np.zeros((2, row_count), dtype=bool)
    for fold_count, (train, test) in enumerate(splits, start=1):
        is_trained[train] = is_tested[test] = True
        if is_trained.all() and is_tested.all():
            return fold_count
    return 0

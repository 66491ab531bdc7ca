"""The folds of a table, as a scikit-learn splitter."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from imbauto.arrays import Ints
from imbauto.data.table import Table
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError
from imbauto.evaluation.folds import DEFAULT_FOLD_COUNT, make_folds


@dataclass(frozen=True, eq=False)
class TableSplitter:
    """Splits one table by time if it has times, and otherwise by class, never within a group.

    Attributes
    ----------
    is_declared : bool
        Whether the user passed `groups` or `times`.
    """

    task: Task = field(repr=False)
    row_count: int
    seed: int
    is_declared: bool
    fold_count: int = DEFAULT_FOLD_COUNT

    @classmethod
    def from_task(cls, task: Task, X: Any, seed: int, *, is_declared: bool) -> Self:
        """Keep the labels, groups and times of `task`, and none of its features."""
        task = replace(task, X=np.empty((len(task.y), 0)), texts=None, fold_features=None)
        return cls(task, len(Table.from_input(X)), seed, is_declared)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Return the training and test indices of each fold. `y` and `groups` are ignored."""
        if (row_count := len(Table.from_input(X))) != self.row_count:
            raise ImbAutoError(
                f"X must be the table that recommend received, with {self.row_count:,} rows; "
                f"got {row_count:,} rows."
            )
        return iter(self._splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self._splits)

    @cached_property
    def _splits(self) -> list[tuple[Ints, Ints]]:
        folds, rows = make_folds(self.task, count=self.fold_count, seed=self.seed), self.task.rows
        return [(rows[fold.train], rows[fold.test]) for fold in folds.folds if len(fold.test)]

"""Detect training rows in an evaluation table, where they would inflate the scores."""

__lazy_modules__ = ["imbauto.data.checks.duplicates", "scipy.special"]

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.checks.duplicates import hash_rows, round_to_single_precision
from imbauto.data.task import Task
from imbauto.workers.batches import in_batches

SIGNIFICANCE_LEVEL = 1e-4
# `match_probability` is estimated from the training rows, so allow for its sampling error.
MATCH_PROBABILITY_STANDARD_ERRORS = 4


@dataclass(frozen=True, eq=False)
class TrainingRowIndex:
    """The hashes of a model's training rows, without their values.

    Attributes
    ----------
    hashes : ndarray of shape (training rows,)
        Sorted.
    validation_indices : ndarray of shape (training rows,)
        The index of each row's out-of-fold probabilities, or -1 if no fold predicted it.
    match_probability : float
        An upper bound on the probability that a new row equals a training row.
    """

    hashes: Ints
    validation_indices: Ints
    match_probability: float

    @classmethod
    def from_task(cls, task: Task, validated_rows: Ints) -> Self:
        hashes = _hash_rows(task.X)
        validation_indices = np.full(len(hashes), -1, np.int32)
        validation_indices[validated_rows] = np.arange(len(validated_rows))
        order = np.lexsort((validation_indices < 0, hashes))
        return cls(hashes[order], validation_indices[order], _bound_match_probability(hashes, task))

    def find_rows(self, X: Floats) -> tuple[Mask, Ints]:
        """Return which rows of `X` are training rows, and those rows' `validation_indices`."""
        hashes = _hash_rows(X)
        indices = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        is_match: Mask = self.hashes[indices] == hashes
        # With low-cardinality columns, new rows can equal training rows by coincidence.
        if bdtrc(is_match.sum() - 1, len(X), self.match_probability) > SIGNIFICANCE_LEVEL:
            is_match[:] = False
        return is_match, self.validation_indices[indices[is_match]]


def _hash_rows(X: Floats) -> Ints:
    """Hash the rows of `X` at single precision, so that hashes survive a CSV round trip."""

    def hash_batch(batch: Floats) -> Floats:
        return hash_rows(round_to_single_precision(batch)).view(float)

    return in_batches(hash_batch, X).view(np.uint64)


def _bound_match_probability(hashes: Ints, task: Task) -> float:
    """Bound `match_probability` by the fraction of rows repeated across groups (Good 1953)."""
    groups = np.arange(len(hashes)) if task.groups is None else task.groups
    distinct_pairs = pd.DataFrame({"hash": hashes, "group": groups}).drop_duplicates()
    fraction = distinct_pairs["hash"].duplicated(keep=False).mean()
    standard_error = np.sqrt(2 * fraction * (1 - fraction) / len(distinct_pairs))
    # The added fraction covers a training table that happens to have no equal rows.
    margin = MATCH_PROBABILITY_STANDARD_ERRORS * (standard_error + 1 / len(distinct_pairs))
    return float(min(1, fraction + margin))

"""Column effects by ablation: replace a column with its baseline value, and predict again."""

__lazy_modules__ = ["scipy.special"]

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from imbauto.arrays import Floats, Ints
from imbauto.data.task import Task
from imbauto.model.ensemble import Ensemble
from imbauto.workers.batches import MAX_BATCH_CELLS

MAX_COLUMNS = 60
MAX_EXAMPLES_PER_CLASS = 40
MAX_SAMPLE_CELLS = 2_000_000
MAX_BASELINE_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Explainer:
    """The baseline row and the feature-to-column mapping that explanations use.

    Attributes
    ----------
    baseline : ndarray of shape (features,)
        The median or mode among the rows that are not positive.
    sources : ndarray of shape (features,)
        Each feature's index in `columns`, or -1 if its column is not examined.
    columns : tuple of str
        The input columns that are examined.
    """

    baseline: Floats
    sources: Ints
    columns: tuple[str, ...]
    positive: int

    def compute_effects(
        self, ensemble: Ensemble, X: Floats, threads: int = 1, class_indices: Ints | None = None
    ) -> Floats:
        """Return each column's effect on each row's log-odds, with shape (rows, columns).

        The log-odds are of each row's class in `class_indices`; by default, the positive one.
        """
        classes = np.full(len(X), self.positive) if class_indices is None else class_indices
        log_odds = predict_log_odds(ensemble, X, classes, threads)
        masks = self.sources == np.arange(len(self.columns))[:, None]
        is_changed = ~np.isclose(X, self.baseline, rtol=0, atol=0, equal_nan=True)
        rows, columns = np.nonzero(is_changed.astype(np.float32) @ masks.T)
        effects = np.zeros((len(X), len(self.columns)))
        batch_count = 1 + len(rows) * X.shape[1] // MAX_BATCH_CELLS
        for pair_indices in np.array_split(np.arange(len(rows)), batch_count):
            batch_rows, batch_columns = rows[pair_indices], columns[pair_indices]
            ablated_rows = np.where(masks[batch_columns], self.baseline, X[batch_rows])
            effects[batch_rows, batch_columns] = log_odds[batch_rows] - predict_log_odds(
                ensemble, ablated_rows, classes[batch_rows], threads
            )
        return effects


def predict_log_odds(
    ensemble: Ensemble, X: Floats, class_indices: Ints | int, threads: int = 1
) -> Floats:
    """Return the log-odds of each row's class in `class_indices` against all other classes."""
    probabilities = ensemble.predict_proba(X, threads)[np.arange(len(X)), class_indices]
    return np.asarray(logit(probabilities.clip(1e-12, 1 - 1e-12)))


def make_explainer(task: Task, sources: Sequence[str]) -> Explainer:
    """Return an explainer of the `MAX_COLUMNS` columns that best separate the positive class."""
    positives, negatives = (task.X[rows] for rows in _sample_by_class(task, MAX_BASELINE_ROWS))
    baseline = np.array(
        [_compute_baseline(*pair) for pair in zip(negatives.T, task.categorical, strict=True)]
    )
    contrast = _compute_contrast(positives, negatives, baseline)
    ranked_columns = dict.fromkeys(
        sources[feature] for feature in np.argsort(-contrast, kind="stable")
    )
    columns = tuple(ranked_columns)[:MAX_COLUMNS]
    source_indices = np.array([columns.index(name) if name in columns else -1 for name in sources])
    return Explainer(baseline, source_indices, columns, task.positive)


def sample_example_rows(explainer: Explainer, task: Task) -> Floats:
    """Sample positive and other rows for `compute_importances`, within `MAX_SAMPLE_CELLS`."""
    max_rows = MAX_SAMPLE_CELLS // (2 * len(explainer.columns) * len(task.features))
    subsets = _sample_by_class(task, max(1, min(max_rows, MAX_EXAMPLES_PER_CLASS)))
    return task.X.take(np.concatenate(subsets), axis=0)


def compute_importances(explainer: Explainer, ensemble: Ensemble, X: Floats) -> dict[str, float]:
    """Return each column's mean effect on the rows' log-odds, largest first."""
    means = np.abs(explainer.compute_effects(keep_first_fold(ensemble), X)).mean(axis=0)
    return {
        explainer.columns[column_index]: float(means[column_index])
        for column_index in np.argsort(-means, kind="stable")
    }


def keep_first_fold(ensemble: Ensemble) -> Ensemble:
    """Return `ensemble` with only the first fold's estimators, for faster predictions."""
    members = (replace(member, estimators=member.estimators[:1]) for member in ensemble.members)
    return replace(ensemble, members=tuple(members))


def _sample_by_class(task: Task, max_rows: int) -> list[Ints]:
    subsets = np.flatnonzero(task.y == task.positive), np.flatnonzero(task.y != task.positive)
    return [rows[:: 1 + len(rows) // (max_rows + 1)] for rows in subsets]


def _compute_baseline(values: Floats, is_categorical: bool) -> float:
    valid_values = values[~np.isnan(values)]
    if 2 * len(valid_values) <= len(values):
        return np.nan
    if is_categorical:
        return float(np.bincount(valid_values.astype(np.intp)).argmax())
    return float(np.partition(valid_values, len(valid_values) // 2)[len(valid_values) // 2])


def _compute_contrast(positives: Floats, negatives: Floats, baseline: Floats) -> Floats:
    """Compare the two samples' fractions of values above `baseline`, below it and missing."""

    def compute_fractions(X: Floats) -> Floats:
        subsets = [baseline < X, baseline > X, np.isnan(X)]
        return np.asarray(np.arcsin(np.sqrt(np.mean(subsets, axis=1))))

    return np.asarray(
        np.abs(compute_fractions(positives) - compute_fractions(negatives)).sum(axis=0)
    )

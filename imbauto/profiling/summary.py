"""Summarise a table's classification difficulty in one sentence."""

from collections.abc import Mapping, Sequence

import numpy as np

from imbauto.data.task import Task

MAX_EASY_ERROR, MAX_MODERATE_ERROR, MAX_HARD_ERROR = 0.1, 0.3, 0.6
# Below this row count, a class's measures are unreliable.
MIN_RELIABLE_ROWS = 30


def summarise_difficulty(task: Task, per_class: Mapping[str, Sequence[float]]) -> str:
    """Return a sentence on the positive class's difficulty, from its N3 and L2 measures."""
    positive_count = int(task.class_counts[task.positive])
    subject = f"Class '{task.classes[task.positive]}' ({positive_count:,} of {len(task.y):,} rows)"
    n3, l2 = (
        per_class[name][task.positive] if name in per_class else np.nan for name in ("N3", "L2")
    )
    if np.isnan(n3):
        return f"{subject} gets no verdict, as N3 was not measured."
    neighbour_text = f"{n3:.0%} of its rows lie nearest to a row of another class"
    boundary_text = f"a straight boundary misses {l2:.0%} of them"
    linear_text = f"a straight boundary misses {l2:.0%} of it"
    if np.isnan(l2):
        reason = neighbour_text
    elif l2 > n3 + MAX_MODERATE_ERROR:
        reason = f"{neighbour_text}, while {boundary_text}, so it needs a flexible model"
    elif n3 > l2 + MAX_MODERATE_ERROR:
        reason = f"{linear_text}, though {neighbour_text}, so some columns are probably noise"
    elif min(n3, l2) >= MAX_MODERATE_ERROR:
        reason = f"it overlaps the rest, as {neighbour_text} and {boundary_text}"
    elif l2 < n3:
        reason = f"{linear_text}, though {neighbour_text}"
    else:
        reason = f"{neighbour_text} and {boundary_text}"
    grades = "easy", "fairly easy", "hard", "very hard"
    grade = grades[
        np.searchsorted(
            [MAX_EASY_ERROR, MAX_MODERATE_ERROR, MAX_HARD_ERROR], np.fmin(n3, l2), side="right"
        )
    ]
    warning = (
        "; with so few rows, that is a rough guide" if positive_count < MIN_RELIABLE_ROWS else ""
    )
    return f"{subject} is {grade}: {reason}{warning}."

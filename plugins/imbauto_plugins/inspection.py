"""Inspect a fitted pipeline, using the input table's column, level and class names."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from imbauto import ImbAutoError
from imbauto.arrays import Ints
from imbauto_plugins.methods.moea.selector import Moea

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Points are numbered on the plot only if they lie this fraction of its width apart.
MIN_LABEL_SPACING = 0.06


def as_text(pipeline: Any, member: int | None = None) -> str:
    """Return the tree of a fitted ``c45`` pipeline, or the rules of a ``ripper`` one.

    Parameters
    ----------
    pipeline : Pipeline
        From ``imbauto.make_pipeline``, fitted.
    member : int, optional
        The index of the member to format, if the pipeline contains an ensemble.
    """
    *wrappers, learner = _iterate_steps(pipeline, member)
    if hasattr(learner, "members_"):
        raise ImbAutoError(
            f"member must be an index for a pipeline of {len(learner.members_)} members, as in "
            f"member=0; got {member!r}."
        )
    if not hasattr(learner, "to_text"):
        raise ImbAutoError(f"pipeline must end in c45 or ripper; got {type(learner).__name__}.")
    schema = pipeline[0].schema_
    levels = [
        getattr(column_format, "levels", ())
        for name, column_format in zip(schema.used_columns, schema.formats, strict=True)
        for _ in column_format.get_feature_names(name)
    ]

    def restore_value(feature: int, value: float) -> float:
        for wrapper in reversed(wrappers):
            if normalizer := getattr(wrapper, "normalizer_", None):
                value = normalizer.restore_value(feature, value)
        return value

    classes = list(map(str, pipeline.classes_))
    return str(learner.to_text(schema.features, levels, classes, restore_value))


def pareto_front(pipeline: Any) -> "ParetoFront":
    """Return the Pareto front of a fitted ``moea`` or ``moea_ensemble`` pipeline."""
    for step in _iterate_steps(pipeline):
        if isinstance(step, Moea):
            return ParetoFront(pipeline, step)
    steps = [type(step).__name__ for step in _iterate_steps(pipeline)]
    raise ImbAutoError(f"pipeline must have a moea step outside any ensemble; got {steps}.")


@dataclass(frozen=True)
class ParetoFront:
    """The non-dominated points by score and removed row count. Point 0 has the best score."""

    pipeline: Any
    selector: Moea

    def table(self) -> pd.DataFrame:
        """Return one row per point. The scores are optimistic, since the search maximised them."""
        selector = self.selector
        return pd.DataFrame(
            {
                "search": selector.searches_,
                "balanced_accuracy": selector.scores_,
                "rows_removed": selector.removed_counts_,
                "rows_kept": selector.rows_.sum(axis=1),
                "columns_kept": selector.features_.sum(axis=1),
                "columns": [self.columns(point) for point in range(len(selector.scores_))],
            }
        ).rename_axis("point")

    def rows(self, point: int) -> Ints:
        """Return the indices, in the moea step's input, of the rows that `point` selects."""
        return np.flatnonzero(self.selector.rows_[self._validate_point(point)])

    def columns(self, point: int) -> list[str]:
        """Return the names of the columns that `point` selects."""
        names = self.pipeline[0].schema_.features
        return [
            names[feature_index]
            for feature_index in np.flatnonzero(
                self.selector.features_[self._validate_point(point)]
            )
        ]

    def choose(self, point: int) -> Any:
        """Return a copy of the pipeline that predicts with `point`, without refitting."""
        front_copy = copy.deepcopy(self)
        front_copy.selector.point = self._validate_point(point)
        return front_copy.pipeline

    def plot(self) -> "Figure":
        """Plot the score against the removed row count, with one line per search."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        table, figure = self.table(), Figure(figsize=(7, 4.2), layout="constrained")
        axes, objectives = figure.subplots(), ["rows_removed", "balanced_accuracy"]
        for _, search_points in table.groupby("search"):
            axes.step(*search_points[objectives].to_numpy().T, color="0.8", linewidth=1, zorder=1)
        removed_counts, scores = table[objectives].to_numpy().T
        scatter = axes.scatter(removed_counts, scores, c=table["columns_kept"], zorder=2)
        figure.colorbar(scatter, label="Columns kept", ticks=MaxNLocator(integer=True))
        if self.selector.searches == 1:
            last_label_x = -np.inf
            for point, coordinates in enumerate(zip(removed_counts, scores, strict=True)):
                if coordinates[0] - last_label_x >= MIN_LABEL_SPACING * np.ptp(removed_counts):
                    last_label_x = coordinates[0]
                    axes.annotate(
                        str(point), coordinates, xytext=(4, 6), textcoords="offset points"
                    )
            axes.margins(0.07)
        if self.selector.point is not None:
            active_point = self.selector.point
            axes.scatter(
                removed_counts[active_point],
                scores[active_point],
                s=160,
                facecolors="none",
                edgecolors="crimson",
                label="In use",
            )
            axes.legend(loc="lower left", frameon=False)
        scored_rows = "held-out" if self.selector.validation else "training"
        axes.set(xlabel="Rows removed", ylabel=f"Balanced accuracy on the {scored_rows} rows")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return figure

    def _validate_point(self, point: int) -> int:
        return _validate_index("point", point, len(self.selector.scores_))


def _iterate_steps(pipeline: Any, member: int | None = None) -> Iterator[Any]:
    """Yield the nested fitted steps, outermost first, entering ensemble member `member`."""
    if not hasattr(pipeline, "steps") or not hasattr(pipeline, "classes_"):
        raise ImbAutoError(
            "pipeline must be a fitted result of imbauto.make_pipeline; "
            f"got an unfitted or unsupported {type(pipeline).__name__}."
        )
    step = pipeline[-1]
    while step is not None:
        yield step
        index = getattr(step, "point", None) if member is None else member
        if hasattr(step, "members_") and index is not None:
            step = step.members_[_validate_index("member", index, len(step.members_))]
            member = None if member is None else 0
        else:
            step = getattr(step, "estimator_", None)


def _validate_index(name: str, value: int, item_count: int) -> int:
    if not isinstance(value, int | np.integer) or not 0 <= value < item_count:
        raise ImbAutoError(f"{name} must be an integer from 0 to {item_count - 1}; got {value!r}.")
    return int(value)

"""The result type of `complexity`."""

__lazy_modules__ = ["imbauto.recommender.knowledge_base"]

import json
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from imbauto.notices import Notice
from imbauto.recommender.knowledge_base import (
    PROBE_FAMILY,
    KnowledgeBaseSource,
    open_knowledge_base,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


type Mode = Literal["exact", "sampled", "simulated"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Complexity:
    """A table's complexity measures, in [0, 1] with higher being harder, except ``Fisher``.

    Attributes
    ----------
    per_class : DataFrame
        One row per measure and one column per class label.
    overall : Series
        By measure: the classical value over all classes.
    gmean : Series
        By measure: one minus the geometric mean of ``1 - per_class``.
    per_class_error, overall_error : DataFrame, Series
        Half the width of a 95% interval around each value: 0 if it is exact, NaN if unknown.
    mode : {"exact", "sampled", "simulated"}
    positive : label
        The class that `verdict`, `hardest` and the plot describe.
    verdict : str
        One sentence on what makes that class hard.
    hardest : DataFrame
        Its rows, hardest first, indexed by position from 0. ``enemy_share`` is the fraction of
        other classes among a row's 11 neighbours; ``enemy_row``, ``enemy_class`` and
        ``enemy_distance`` describe the nearest such row. It holds only the query rows,
        and none if no measure needed neighbours.
    """

    per_class: pd.DataFrame
    overall: pd.Series
    gmean: pd.Series
    per_class_error: pd.DataFrame
    overall_error: pd.Series
    mode: Mode
    class_counts: pd.Series
    positive: Any
    verdict: str
    hardest: pd.DataFrame
    notices: tuple[Notice, ...]

    @property
    def basis(self) -> str:
        """A sentence that describes `mode`."""
        return {
            "exact": "Measured on all rows.",
            "sampled": "Estimated from a sample of the rows.",
            "simulated": "Simulated: these are estimates from meta-features, not measurements.",
        }[self.mode]

    def __repr__(self) -> str:
        table = pd.concat([self.per_class, self.gmean, self.overall], axis=1)
        text = table.to_string(float_format="{:.3f}".format, na_rep="")
        return f"{text}\n{self.basis}\n{self.verdict}"

    def to_dict(self, hardest: int = 10) -> dict[str, Any]:
        """Return JSON-serialisable values, with None for any number that is not finite."""
        tables = {
            "class_counts": self.class_counts.rename(str),
            "per_class": self.per_class.rename(columns=str).T,
            "overall": self.overall,
            "gmean": self.gmean,
            "per_class_error": self.per_class_error.rename(columns=str).T,
            "overall_error": self.overall_error,
        }
        rows = self.hardest.head(hardest).reset_index().astype({"enemy_class": str})
        records = {key: table.to_json(double_precision=15) for key, table in tables.items()}
        return {
            "mode": self.mode,
            "positive": str(self.positive),
            "verdict": self.verdict,
            **{key: json.loads(text) for key, text in records.items()},
            "hardest": rows.to_dict("records"),
            "notices": [vars(notice) for notice in self.notices],
        }

    def plot(
        self, knowledge_base: "KnowledgeBaseSource | Sequence[KnowledgeBaseSource] | None" = None
    ) -> "Figure":
        """Plot the measures against the datasets of `knowledge_base` (default: the shipped one)."""
        from imbauto.studies.complexity.plot import plot_complexity

        # Generated tables, and further samples of a dataset, are not part of the reference.
        opened_base = open_knowledge_base(knowledge_base)
        is_generated = opened_base.datasets.get("family") == PROBE_FAMILY
        reference_measures = opened_base.meta_features[~(opened_base.is_cut | is_generated)]
        title = f"{textwrap.fill(self.verdict, 130, max_lines=3)}\n{self.basis}"
        index = self.per_class.columns.get_loc(self.positive)
        return plot_complexity(
            self.per_class,
            self.per_class_error,
            self.class_counts,
            index,
            reference_measures,
            title,
        )

"""C4.5 as a scikit-learn classifier."""

from collections.abc import Iterator, Sequence

import numpy as np

from imbauto.arrays import Floats
from imbauto.inference.predictor import Stages, run_stages
from imbauto_plugins.base import Classifier, Rows
from imbauto_plugins.classic_learners.c45.nodes import C45Tree
from imbauto_plugins.classic_learners.c45.training import SortedTable, train_tree
from imbauto_plugins.classic_learners.symbolic import RestoreValue, format_leaf, keep_value


class C45(Classifier):
    """Quinlan's decision tree. It supports category codes, missing values and sample weights.

    Parameters
    ----------
    levels : tuple of int
        For each column, its number of levels; 0 if it is numeric. By default all are numeric.
    confidence : float
        The pruning confidence level. Lower values prune more, and 1 disables pruning.
    min_rows : float
        The minimum row count in at least two branches of a split.
    """

    def __init__(
        self, levels: tuple[int, ...] = (), confidence: float = 0.25, min_rows: float = 2
    ) -> None:
        self.levels = levels
        self.confidence = confidence
        self.min_rows = min_rows

    def _fit_rows(self, rows: Rows) -> None:
        table = SortedTable.from_data(rows.X, rows.y, rows.sample_weight, self.levels)
        all_rows, all_features = (np.ones(size, dtype=bool) for size in rows.X.shape)
        self.nodes_, self.counts_ = train_tree(
            table, all_rows, all_features, self.min_rows, self.confidence
        )

    def predict_proba(self, X: Floats) -> Floats:
        return run_stages(self.make_stages(), self._validate_columns(X))

    def make_stages(self) -> Stages:
        return (C45Tree(self.nodes_, self.counts_),)

    def to_text(
        self,
        features: Sequence[str],
        levels: Sequence[Sequence[str]],
        classes: Sequence[str],
        restore_value: RestoreValue = keep_value,
    ) -> str:
        """Format the tree with one line per branch."""
        lines = []
        pending_nodes = [(0, -1, "")]
        while pending_nodes:
            node, depth, condition = pending_nodes.pop()
            line = "|   " * depth + condition
            if self.nodes_[node]["branches"]:
                branch_conditions = list(
                    self._format_branches(node, features, levels, restore_value)
                )
                pending_nodes += [
                    (child, depth + 1, branch_condition)
                    for child, branch_condition in reversed(branch_conditions)
                ]
            else:
                line += (": " if condition else "") + format_leaf(self.counts_[node], classes)
            lines.append(line)
        return "\n".join(filter(None, lines))

    def _format_branches(
        self,
        node: int,
        features: Sequence[str],
        levels: Sequence[Sequence[str]],
        restore_value: RestoreValue,
    ) -> Iterator[tuple[int, str]]:
        feature, first_child, branch_count, _, threshold, _ = self.nodes_[node].item()
        name = features[feature]
        if not np.isnan(threshold):
            threshold = restore_value(feature, threshold)
            yield first_child, f"{name} <= {threshold:.10g}"
            yield first_child + 1, f"{name} > {threshold:.10g}"
            return
        last_child = first_child + branch_count - 1
        for child in range(first_child, last_child):
            yield child, f"{name} = {levels[feature][self.nodes_[child]['level']]}"
        if branch_count - 1 < len(levels[feature]):
            yield last_child, f"{name} = any other"

"""RIPPER as a scikit-learn classifier."""

from collections.abc import Sequence

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.jit import copy_transposed
from imbauto_plugins.base import Classifier, Rows
from imbauto_plugins.classic_learners.ripper.induction import RuleInducer
from imbauto_plugins.classic_learners.ripper.rules import EQUALS, RELATION_SYMBOLS, compute_coverage
from imbauto_plugins.classic_learners.symbolic import RestoreValue, format_leaf, keep_value


class Ripper(Classifier):
    """An ordered list of rules, for the rarest class first. The largest class is the default.

    A row's probabilities are the smoothed class proportions under the first rule that it meets.

    Parameters
    ----------
    levels : tuple of int
        For each column, its number of levels; 0 if it is numeric. By default all are numeric.
    class_counts : tuple of int
        The classes' sizes before any resampling, which determine their order.
    optimisations : int
    min_rows : float
        A rule must cover this many rows of its class.
    random_state : int
    """

    def __init__(
        self,
        levels: tuple[int, ...] = (),
        class_counts: tuple[int, ...] = (),
        optimisations: int = 2,
        min_rows: float = 2,
        random_state: int = 0,
    ) -> None:
        self.levels = levels
        self.class_counts = class_counts
        self.optimisations = optimisations
        self.min_rows = min_rows
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        columns, weights = copy_transposed(rows.X), rows.relative_weights
        orders = np.argsort(columns, axis=1).astype(np.uint32)
        is_nominal = np.array(self.levels or (0,) * len(columns)) > 0
        rng, class_count = np.random.default_rng(self.random_state), len(self.classes_)
        class_sizes = (
            self.class_counts if len(self.class_counts) == class_count else np.bincount(rows.y)
        )

        self.rules_, scope = [], weights > 0
        for label in np.argsort(class_sizes, kind="stable")[:-1]:
            is_target = rows.y == label
            if not (is_target & scope).any():
                continue
            inducer = RuleInducer(
                columns, orders, is_nominal, weights, is_target, scope, float(self.min_rows), rng
            )
            for rule in inducer.induce_rules(self.optimisations):
                self.rules_.append(rule.conditions)
                scope = scope & ~rule.covered
            scope = scope & ~is_target
        self.counts_ = np.zeros((len(self.rules_) + 1, class_count))
        np.add.at(self.counts_, (self._find_first_rule(columns), rows.y), weights)

    def _find_first_rule(self, columns: Floats) -> Ints:
        rule_indices = np.full(columns.shape[1], len(self.rules_))
        for index in reversed(range(len(self.rules_))):
            rule_indices[compute_coverage(self.rules_[index], columns)] = index
        return rule_indices

    def predict_proba(self, X: Floats) -> Floats:
        counts = self.counts_[self._find_first_rule(copy_transposed(self._validate_columns(X)))] + 1
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def to_text(
        self,
        features: Sequence[str],
        levels: Sequence[Sequence[str]],
        class_names: Sequence[str],
        restore_value: RestoreValue = keep_value,
    ) -> str:
        """Format the rules with one line per rule."""

        def format_condition(feature: float, relation: float, value: float) -> str:
            value = restore_value(int(feature), value)
            formatted_value = (
                levels[int(feature)][int(value)] if relation == EQUALS else f"{value:.10g}"
            )
            return f"{features[int(feature)]} {RELATION_SYMBOLS[int(relation)]} {formatted_value}"

        rule_texts = [
            " and ".join(format_condition(*condition) for condition in rule) for rule in self.rules_
        ]
        return "\n".join(
            f"{rule_text}: {format_leaf(counts, class_names)}"
            for rule_text, counts in zip([*rule_texts, "otherwise"], self.counts_, strict=True)
        )

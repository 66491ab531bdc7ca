"""Learn the rules for one class: IREP*, then rounds of optimisation."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto_plugins.classic_learners.ripper.rules import (
    EMPTY_RULE,
    compute_coverage,
    count_satisfied_conditions,
    grow_rule,
)

# Stop adding rules once the description is this many bits longer than the shortest so far.
MAX_SURPLUS_BITS = 64
PRUNING_FRACTION = 1 / 3


class Rule(NamedTuple):
    conditions: Floats
    covered: Mask


@dataclass(frozen=True, eq=False)
class RuleInducer:
    """Induce rules that separate the `is_target` rows from the other rows in `scope`."""

    columns: Floats
    orders: Ints
    is_nominal: Mask
    weights: Floats
    is_target: Mask
    scope: Mask
    min_rows: float
    rng: np.random.Generator

    def induce_rules(self, optimisations: int) -> list[Rule]:
        rules = self._remove_rules(self._add_rules([]))
        for _ in range(optimisations):
            rules = self._remove_rules(self._add_rules(self._optimise_rules(rules)))
        return rules

    def _add_rules(self, rules: list[Rule]) -> list[Rule]:
        """Add rules for the target rows that are still uncovered."""
        rules = list(rules)
        covered_rows = self._merge_coverage(rules)
        theory_bits = sum(map(self._compute_rule_bits, rules))
        min_bits = theory_bits + self._compute_exception_bits(covered_rows)
        while (self.is_target & (uncovered_rows := self.scope & ~covered_rows)).any():
            rule = self._induce_rule(
                EMPTY_RULE, *self._split_rows(uncovered_rows), by_accuracy=False
            )
            if rule is None or self._signed_weights @ (rule.covered & uncovered_rows) <= 0:
                break
            covered_rows, theory_bits = (
                covered_rows | rule.covered,
                theory_bits + self._compute_rule_bits(rule),
            )
            bits = theory_bits + self._compute_exception_bits(covered_rows)
            if bits > min_bits + MAX_SURPLUS_BITS:
                break
            rules.append(rule)
            min_bits = min(min_bits, bits)
        return rules

    def _optimise_rules(self, rules: list[Rule]) -> list[Rule]:
        """Select each rule, its replacement or its revision by minimum description length."""
        rules = list(rules)
        for index, rule in enumerate(rules):
            earlier_coverage = self._merge_coverage(rules[:index])
            other_coverage = earlier_coverage | self._merge_coverage(rules[index + 1 :])
            growing_rows, pruning_rows = self._split_rows(self.scope & ~earlier_coverage)
            alternatives = [
                self._induce_rule(
                    initial_conditions,
                    growing_rows,
                    pruning_rows & ~other_coverage,
                    by_accuracy=True,
                )
                for initial_conditions in (EMPTY_RULE, rule.conditions)
            ]
            rules[index] = min(
                (variant for variant in (rule, *alternatives) if variant is not None),
                key=lambda variant: (
                    self._compute_rule_bits(variant)
                    + self._compute_exception_bits(other_coverage | variant.covered)
                ),
            )
        return rules

    def _remove_rules(self, rules: list[Rule]) -> list[Rule]:
        """Remove, in reverse order, each rule that increases the description length."""
        selected_rules, coverage = (
            [],
            sum((rule.covered for rule in rules), np.zeros(len(self.scope), int)),
        )
        for rule in reversed(rules):
            reduced_coverage = coverage - rule.covered
            saved_bits = self._compute_exception_bits(
                reduced_coverage > 0
            ) - self._compute_exception_bits(coverage > 0)
            if saved_bits > self._compute_rule_bits(rule):
                selected_rules.append(rule)
            else:
                coverage = reduced_coverage
        return selected_rules[::-1]

    def _induce_rule(
        self, initial_conditions: Floats, growing_rows: Mask, pruning_rows: Mask, by_accuracy: bool
    ) -> Rule | None:
        """Grow a rule from `initial_conditions`, and prune it on `pruning_rows`."""
        growing_rows = growing_rows & compute_coverage(initial_conditions, self.columns)
        added_conditions = grow_rule(
            self.columns,
            self.orders,
            self.is_nominal,
            self._target_weights,
            self.weights,
            growing_rows,
            self.min_rows,
        )
        conditions = np.vstack([initial_conditions, added_conditions])
        if not len(conditions):
            return None
        satisfied_counts = count_satisfied_conditions(conditions, self.columns)
        true_positives, total_weight = (
            np.bincount(satisfied_counts, weights * pruning_rows, len(conditions) + 1)[
                :0:-1
            ].cumsum()[::-1]
            for weights in (self._target_weights, self.weights)
        )
        scores = (
            2 * true_positives - total_weight
            if by_accuracy
            else (true_positives + 1) / (total_weight + 2)
        )
        # With no target row in the pruning set, pruning would favour rules that cover nothing.
        length = int(scores.argmax()) + 1 if true_positives[0] else len(conditions)
        return Rule(conditions[:length], satisfied_counts >= length)

    def _split_rows(self, rows: Mask) -> tuple[Mask, Mask]:
        pruning_rows = np.zeros_like(rows)
        for class_mask in (self.is_target, ~self.is_target):
            class_rows = np.flatnonzero(rows & class_mask)
            pruning_count = int(PRUNING_FRACTION * len(class_rows))
            pruning_rows[
                self.rng.choice(class_rows, pruning_count, replace=False, shuffle=False)
            ] = True
        return rows & ~pruning_rows, pruning_rows

    def _merge_coverage(self, rules: list[Rule]) -> Mask:
        covered_rows = np.zeros_like(self.scope)
        for rule in rules:
            covered_rows |= rule.covered
        return covered_rows

    def _compute_rule_bits(self, rule: Rule) -> float:
        rule_length = len(rule.conditions)
        condition_count = max(self._condition_count, rule_length + 1)
        # Halved to allow for redundancy among the conditions.
        return (
            math.log2(rule_length + 1)
            + _compute_subset_bits(condition_count, rule_length, rule_length / condition_count)
        ) / 2

    def _compute_exception_bits(self, is_covered: Mask) -> float:
        """Return the description length of the misclassified rows (Quinlan 1995)."""
        (true_positives, covered_weight), (target_weight, total_weight) = (
            self._scoped_weights @ is_covered,
            self._totals,
        )
        false_positives, false_negatives, uncovered_weight = (
            covered_weight - true_positives,
            target_weight - true_positives,
            total_weight - covered_weight,
        )
        # The larger side's errors are coded against the rate that the class proportions lead one to
        # expect, and the smaller side's against their own.
        sides = [
            (uncovered_weight, false_negatives, 1 - target_weight / total_weight),
            (covered_weight, false_positives, target_weight / total_weight),
        ]
        (small_weight, small_errors, _), (large_weight, large_errors, fraction) = sorted(sides)
        return (
            math.log2(total_weight + 1)
            + _compute_subset_bits(
                large_weight,
                large_errors,
                fraction * (false_positives + false_negatives) / large_weight,
            )
            + _compute_subset_bits(
                small_weight, small_errors, small_errors / max(small_weight, 1e-9)
            )
        )

    @cached_property
    def _target_weights(self) -> Floats:
        return self.weights * self.is_target

    @cached_property
    def _signed_weights(self) -> Floats:
        return 2 * self._target_weights - self.weights

    @cached_property
    def _scoped_weights(self) -> Floats:
        return np.array([self._target_weights, self.weights]) * self.scope

    @cached_property
    def _totals(self) -> Floats:
        return np.asarray(self._scoped_weights.sum(axis=1))

    @cached_property
    def _condition_count(self) -> int:
        sorted_values = np.take_along_axis(self.columns, self.orders, axis=1)
        distinct_counts = (sorted_values[:, 1:] > sorted_values[:, :-1]).sum(axis=1) + 1
        return int(distinct_counts @ np.where(self.is_nominal, 1, 2))


def _compute_subset_bits(set_size: float, subset_size: float, probability: float) -> float:
    """Return the bits that encode `subset_size` of `set_size` elements, each with `probability`."""
    probability = min(max(probability, 1e-12), 1 - 1e-12)
    return -subset_size * math.log2(probability) - (set_size - subset_size) * math.log2(
        1 - probability
    )

"""Convert a model's trees to logit expressions, with pruned splits and merged levels."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

from imbauto.data.parsing.formats import Category, Date, Number, Ordinal
from imbauto.data.schema import Schema
from imbauto.model.export.expressions import Expression, LeafSum, NumberLookup
from imbauto.model.export.features import (
    build_codes,
    build_date_features,
    build_formula,
    build_number,
    build_ordinal_features,
)
from imbauto.model.tree_model import TreeModel
from imbauto.trees import Node, Split

# For each categorical feature, the code of each level.
type LevelCodes = Mapping[int, Sequence[int]]


def build_logits(model: TreeModel, schema: Schema) -> tuple[Expression, ...]:
    """Return one logit per class."""
    level_counts = schema.levels + (0,) * len(model.formulas)
    trees = [(output, _prune_tree(root, level_counts)) for output, root in model.trees]
    level_codes = _merge_levels([root for _, root in trees], schema)
    features = _build_features(schema, level_codes)
    for index, (operation, left_index, right_index) in enumerate(
        model.formulas.tolist(), len(schema.levels)
    ):
        features[index] = build_formula(operation, features[left_index], features[right_index])
    # A constant logit still needs an input, to give one result per row.
    first_split = next(iterate_splits(root for _, root in trees), None)
    constant_tree = Split(first_split.feature if first_split else min(features), 0.0, 0.0)
    logits = []
    for output, intercept in enumerate(model.intercepts.tolist()):
        nodes = [root for index, root in trees if index == output]
        constant_sum = math.fsum(node for node in nodes if not isinstance(node, Split))
        # Trees on one feature bin levels differently from the others, so they get separate codes.
        groups = defaultdict(list)
        for root in [node for node in nodes if isinstance(node, Split)] or [constant_tree]:
            groups[len({split.feature for split in iterate_splits([root])}) > 1].append(root)
        sums = [_build_leaf_sum(roots, schema, features, level_codes) for roots in groups.values()]
        logits.append((reduce(add, sums) + constant_sum) * model.slope + intercept)
    return tuple(logits) if len(logits) > 1 else (logits[0] * 0, logits[0])


def iterate_splits(nodes: Iterable[Node]) -> Iterator[Split]:
    for node in nodes:
        if isinstance(node, Split):
            yield node
            yield from iterate_splits((node.left, node.right))


def _prune_tree(node: Node, level_counts: Sequence[int]) -> Node:
    """Remove splits with equal branches, and convert categorical thresholds to `categories`."""
    if not isinstance(node, Split):
        return node
    left_child, right_child = (
        _prune_tree(node.left, level_counts),
        _prune_tree(node.right, level_counts),
    )
    if left_child == right_child:
        return left_child
    if (level_count := level_counts[node.feature]) and not node.categories:
        # The side with missing values becomes the right one.
        is_left = node.missing_goes_right
        codes = tuple(code for code in range(level_count) if (code <= node.threshold) == is_left)
        left_child, right_child = (
            (left_child, right_child) if is_left else (right_child, left_child)
        )
        return (
            Split(node.feature, left_child, right_child, categories=codes) if codes else right_child
        )
    return replace(node, left=left_child, right=right_child)


def _merge_levels(roots: Sequence[Node], schema: Schema) -> LevelCodes:
    """Assign one code to levels that no split separates; 0 if they follow missing values.

    Codes with more levels are smaller, so that they occur in fewer of `make_bit_patterns`.
    """
    memberships: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for index, split in enumerate(iterate_splits(roots)):
        for level in split.categories:
            memberships[split.feature, level].append(index)
    level_codes = {}
    for feature in schema.find_features(Category).tolist():
        keys = [tuple(memberships[feature, level]) for level in range(schema.levels[feature])]
        ranking = Counter(filter(None, keys)).most_common()
        codes = {key: code for code, (key, _) in enumerate(ranking, 1)}
        level_codes[feature] = [codes.get(key, 0) for key in keys]
    return level_codes


def _build_features(schema: Schema, level_codes: LevelCodes) -> dict[int, Expression]:
    """Return the features by their index in `schema`, except those of free text."""
    features: dict[int, Expression] = {}
    for name, column_format in zip(schema.used_columns, schema.formats, strict=True):
        start = schema.sources.index(name)
        match column_format:
            case Number():
                features[start] = build_number(name, column_format)
            case Category():
                features[start] = build_codes(name, column_format, level_codes[start])
            case Ordinal():
                features.update(enumerate(build_ordinal_features(name, column_format), start))
            case Date():
                features.update(enumerate(build_date_features(name, column_format), start))
    return features


def _build_leaf_sum(
    roots: Sequence[Split],
    schema: Schema,
    features: Mapping[int, Expression],
    feature_codes: LevelCodes,
) -> LeafSum:
    """Sum `roots` over the features that they use, recoded from `feature_codes` to fewer codes."""
    used_features = sorted({split.feature for split in iterate_splits(roots)})
    indices = {feature: index for index, feature in enumerate(used_features)}
    level_codes = _merge_levels(roots, schema)

    def recode_feature(feature: int) -> Expression:
        if level_codes.get(feature) == feature_codes.get(feature):
            return features[feature]
        pairs = zip(feature_codes[feature], level_codes[feature], strict=True)
        return NumberLookup(features[feature], dict(pairs))

    def renumber_split(split: Split) -> Split:
        children = split.left, split.right
        left_child, right_child = (
            renumber_split(child) if isinstance(child, Split) else child for child in children
        )
        codes = tuple(sorted({level_codes[split.feature][level] for level in split.categories}))
        feature = indices[split.feature]
        return replace(split, feature=feature, left=left_child, right=right_child, categories=codes)

    return LeafSum(tuple(map(recode_feature, used_features)), tuple(map(renumber_split, roots)))

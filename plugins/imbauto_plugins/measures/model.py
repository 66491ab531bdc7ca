"""Model-based meta-features: the shape of a full decision tree for the positive class."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from imbauto.profiling import Geometry
from imbauto_plugins.measures.sample import get_sample, summarise_values

MAX_SMALL_LEAF_ROWS = 3
# Deeper branches only isolate single rows, at quadratic cost.
MAX_DEPTH = 24


def compute_features(geometry: Geometry) -> dict[str, float]:
    sample = get_sample(geometry)
    learner = DecisionTreeClassifier(max_depth=MAX_DEPTH, random_state=geometry.seed % 2**32)
    tree = learner.fit(sample.table, sample.is_positive).tree_
    is_leaf = tree.children_left < 0
    leaf_sizes, depths = tree.n_node_samples[is_leaf], tree.compute_node_depths()[is_leaf] - 1
    minority_counts = tree.value[is_leaf, 0, 1] * leaf_sizes
    majority_counts = leaf_sizes - minority_counts
    importances = learner.feature_importances_
    return {
        "leaves_per_row": len(leaf_sizes) / leaf_sizes.sum(),
        "leaves_per_minority_row": np.count_nonzero(minority_counts) / minority_counts.sum(),
        "leaves_per_majority_row": np.count_nonzero(majority_counts > 0.5) / majority_counts.sum(),
        "minority_in_small_leaves": minority_counts[leaf_sizes <= MAX_SMALL_LEAF_ROWS].sum()
        / minority_counts.sum(),
        "largest_minority_leaf": minority_counts.max() / minority_counts.sum(),
        "largest_majority_leaf": majority_counts.max() / majority_counts.sum(),
        "minority_depth": depths @ minority_counts / minority_counts.sum(),
        "majority_depth": depths @ majority_counts / majority_counts.sum(),
        **summarise_values("depth", depths),
        "used_columns_share": np.mean(importances > 0),
        "top_importance": importances.max(),
        "importance_concentration": np.sum(importances**2),
    }

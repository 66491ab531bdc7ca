"""General meta-features: column types, level counts and duplicate rows."""

import numpy as np

from imbauto.profiling import Geometry
from imbauto_plugins.measures.sample import get_sample


def compute_features(geometry: Geometry) -> dict[str, float]:
    sample = get_sample(geometry)
    values, is_nominal = sample.columns.values, sample.columns.nominal
    sorted_values = np.sort(values, axis=1)
    distinct_counts = 1 + np.count_nonzero(np.diff(sorted_values, axis=1), axis=1)
    median_fractions = (values == sorted_values[:, len(sample.y) // 2, None]).mean(axis=1)
    pattern_indices = np.unique(
        np.ascontiguousarray(values.T).view(f"V{8 * len(values)}").ravel(), return_inverse=True
    )[1]
    minority_counts = np.bincount(pattern_indices, sample.is_positive)[pattern_indices]
    pattern_counts = np.bincount(pattern_indices)[pattern_indices]
    return {
        "binary_share": np.mean(distinct_counts == 2),
        "discrete_share": np.mean(~is_nominal & (distinct_counts <= 10)),
        "distinct_share": np.mean(distinct_counts / len(sample.y)),
        "sparsity": median_fractions.mean(),
        "most_levels": np.max(distinct_counts * is_nominal),
        "levels_per_column": np.mean(np.where(is_nominal, distinct_counts, 1)),
        "gappy_share": np.mean(geometry.task.has_missing),
        "repeated_share": np.mean(pattern_counts > 1),
        "minority_repeated_share": np.mean(minority_counts[sample.is_positive] > 1),
        "minority_contradicted_share": np.mean(
            (pattern_counts > minority_counts)[sample.is_positive]
        ),
    }

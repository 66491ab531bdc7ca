"""Clustering meta-features: validity indices, with the classes taken as the clusters."""

import numpy as np
from scipy.spatial.distance import cdist

from imbauto.profiling import Geometry
from imbauto_plugins.measures.sample import get_sample


def compute_features(geometry: Geometry) -> dict[str, float]:
    sample = get_sample(geometry)
    table, y, weights = sample.table, sample.y, sample.weights
    class_counts = np.bincount(y)
    centres = np.array(
        [table[y == class_index].mean(axis=0) for class_index in range(len(class_counts))]
    )
    distances = cdist(table, centres)
    centre_distances = distances[np.arange(len(y)), y]
    other_distances = np.where(y[:, None] == np.arange(len(class_counts)), np.inf, distances).min(
        axis=1
    )
    # Distances to centres approximate mean distances to rows (Hruschka et al. 2004).
    silhouettes = np.nan_to_num(
        (other_distances - centre_distances) / np.maximum(centre_distances, other_distances)
    )
    radii = np.bincount(y, centre_distances) / class_counts
    separation = cdist(centres, centres) + np.diag(np.full(len(class_counts), np.inf))
    within_scatter = weights @ centre_distances**2
    between_scatter = weights @ np.square(centres - weights @ table).sum(axis=1)[y]
    return {
        "silhouette": weights @ silhouettes,
        "minority_silhouette": silhouettes[sample.is_positive].mean(),
        "majority_silhouette": silhouettes[~sample.is_positive].mean(),
        "log_davies_bouldin": np.log(((radii[:, None] + radii) / separation).max(axis=1).mean()),
        "log_dunn": np.log(separation.min() / centre_distances.max()),
        "between_share": between_scatter / (between_scatter + within_scatter),
        "log_radius_ratio": np.log(
            centre_distances[sample.is_positive].mean()
            / centre_distances[~sample.is_positive].mean()
        ),
    }

"""Detect rows that an oversampler copied with a little noise, as ROSE does.

A row and its copies form an isolated cluster: they lie within some radius of each other, and no
other row lies within twice that radius. Independent rows seldom do, whatever their density.
"""

__lazy_modules__ = ["scipy.sparse", "scipy.sparse.csgraph", "scipy.spatial"]

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from imbauto.arrays import Floats, Ints
from imbauto.data.subsampling import sample_indices

MIN_FEATURES, MAX_FEATURES = 3, 12
MIN_CLUSTER_COUNT = 10
MAX_SAMPLE_ROWS, QUERY_COUNT = 10_000, 64
# Independent rows reach about 0.25, if they lie on a curve.
MIN_CLUSTERED_FRACTION = 0.4
MAX_REFERENCE_FRACTION = 0.15
RADII_PER_OCTAVE = 4
# In standard deviations of the class.
RADII = 2.0 ** np.arange(-24, 3, 1 / RADII_PER_OCTAVE)


def find_jittered_rows(
    X: Floats, features: Ints, rows: Ints, reference_rows: Ints, rng: np.random.Generator
) -> Ints:
    """Return the noisy copies among `rows`, unless `reference_rows` are clustered too."""
    features = features[:MAX_FEATURES]
    if len(features) < MIN_FEATURES or len(rows) < 3 * MIN_CLUSTER_COUNT:
        return rows[:0]
    sample = _standardize_rows(X, sample_indices(rows, MAX_SAMPLE_ROWS, rng), features)
    fraction, radius = _measure_clustering(sample, rng)
    if fraction < MIN_CLUSTERED_FRACTION:
        return rows[:0]
    # A sample of `reference_rows` would omit most of each row's cluster.
    reference_points = _standardize_rows(X, reference_rows, features)
    if _measure_clustering(reference_points, rng)[0] > MAX_REFERENCE_FRACTION:
        return rows[:0]
    pairs = KDTree(_standardize_rows(X, rows, features)).query_pairs(radius, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(rows), len(rows)))
    clusters = connected_components(graph, directed=False)[1]
    _, first_rows, cluster_sizes = np.unique(clusters, return_index=True, return_counts=True)
    # An oversampler copies all rows about equally often. Natural clusters vary more in size.
    if len(cluster_sizes) < MIN_CLUSTER_COUNT or cluster_sizes.max() > 5 * cluster_sizes.mean():
        return rows[:0]
    return np.delete(rows, first_rows)


def _standardize_rows(X: Floats, rows: Ints, features: Ints) -> Floats:
    points: Floats = np.nan_to_num(X[np.ix_(rows, features)]).clip(-1e16, 1e16)
    return np.asarray(points / points.std(axis=0).clip(1e-30))


def _measure_clustering(points: Floats, rng: np.random.Generator) -> tuple[float, float]:
    """Return the largest fraction of `points` in isolated clusters, and the radius that has it."""
    clustered_counts = np.zeros(len(RADII) - RADII_PER_OCTAVE)
    queries = sample_indices(np.arange(len(points)), QUERY_COUNT, rng)
    for query in points[queries]:
        offsets = points - query
        # Noise changes nearly every feature, while natural near-duplicates share values.
        offsets = offsets[np.count_nonzero(offsets, axis=1) > 0.75 * points.shape[1]]
        counts = np.searchsorted(np.sort(np.einsum("ij,ij->i", offsets, offsets)), RADII**2)
        inner_counts, outer_counts = counts[:-RADII_PER_OCTAVE], counts[RADII_PER_OCTAVE:]
        is_small = inner_counts < len(points) / MIN_CLUSTER_COUNT
        clustered_counts += (inner_counts > 0) & (inner_counts == outer_counts) & is_small
    index = clustered_counts.argmax()
    return float(clustered_counts[index] / len(queries)), float(RADII[index + 1])

"""Cluster-based oversampling (Jo and Japkowicz 2004), which corrects within-class imbalance too."""

from collections.abc import Iterator

import numpy as np
from sklearn.cluster import KMeans

from imbauto.arrays import Floats, Ints
from imbauto_plugins.base import suppress_solver_checks
from imbauto_plugins.resamplers.smote import Smote, SyntheticBatch, sample_systematically


class ClusterSmote(Smote):
    """Cluster each class, and apply SMOTE within each cluster.

    The majority class's clusters are oversampled to the size of its largest. Each other class gains
    `rate` times its difference from that total, smallest clusters first.
    """

    def __init__(
        self, rate: float = 1.0, clusters: int = 4, neighbours: int = 5, random_state: int = 0
    ) -> None:
        super().__init__(rate, neighbours, random_state)
        self.clusters = clusters

    def _plan_batches(
        self, X: Floats, y: Ints, rng: np.random.Generator
    ) -> Iterator[SyntheticBatch]:
        counts, target_size = np.bincount(y), 0
        for label in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            clusters = self._cluster_rows(X, np.flatnonzero(y == label))
            cluster_sizes = np.array([len(cluster_rows) for cluster_rows in clusters])
            if target_size:
                added_counts = _allocate_rows(
                    cluster_sizes, round(self.rate * (target_size - counts[label]))
                )
            else:
                added_counts, target_size = (
                    cluster_sizes.max() - cluster_sizes,
                    cluster_sizes.max() * len(cluster_sizes),
                )
            for cluster_rows, added_count in zip(clusters, added_counts, strict=True):
                yield SyntheticBatch(
                    cluster_rows,
                    sample_systematically(np.ones(len(cluster_rows)), added_count, rng),
                )

    def _cluster_rows(self, X: Floats, class_rows: Ints) -> list[Ints]:
        kmeans = KMeans(
            min(self.clusters, len(class_rows)), n_init=1, random_state=self.random_state
        )
        with suppress_solver_checks():
            assignments = kmeans.fit_predict(X[class_rows])
        return [
            class_rows[assignments == cluster_index] for cluster_index in np.unique(assignments)
        ]


class ClusterOver(ClusterSmote):
    """A `ClusterSmote` that duplicates rows instead of interpolating."""

    def fit_resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        batches = self._plan_batches(X, y, np.random.default_rng(self.random_state))
        duplicates = [class_rows[parent_indices] for class_rows, parent_indices in batches]
        self.sample_indices_ = np.concatenate([np.arange(len(y)), *duplicates])
        return X[self.sample_indices_], y[self.sample_indices_]


def _allocate_rows(cluster_sizes: Ints, added_count: int) -> Ints:
    """Distribute `added_count` rows among clusters to equalise `cluster_sizes`."""
    order = np.argsort(cluster_sizes, kind="stable")
    totals = np.cumsum(cluster_sizes[order]) + added_count
    enlarged_count = np.count_nonzero(
        totals >= cluster_sizes[order] * np.arange(1, len(cluster_sizes) + 1)
    )
    common_size, remainder = divmod(totals[enlarged_count - 1], enlarged_count)
    added_counts = np.zeros_like(cluster_sizes)
    added_counts[order[:enlarged_count]] = (
        common_size
        + (np.arange(enlarged_count) < remainder)
        - cluster_sizes[order[:enlarged_count]]
    )
    return added_counts

"""Compare a table with the known datasets, in standardised meta-features."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from imbauto.arrays import Floats
from imbauto.recommender.meta_dataset import MetaDataset

# Prefixes of the meta-features in which datasets are compared. The noise in a dataset's scores
# depends on its size and difficulty. Samples of one source agree in their columns' statistics.
COMPLEXITY_PREFIXES = ("size.", "per_class.")
NOISE_PREFIXES = (
    "size.rows",
    "size.minority_rows",
    "size.columns",
    "size.imbalance_ratio",
    "probing.best",
)
SOURCE_PREFIXES = (
    "size.columns",
    "size.classes",
    "general.",
    "information.class_",
    "information.column_entropy",
    "statistical.log_",
    "statistical.correlat",
    "statistical.outlier_share",
    "statistical.first_component",
    "statistical.components_for_95",
    "statistical.effective_dimensions",
)
SIMILAR_FAMILY_COUNT = 40
# A table is an outlier at this multiple of the known datasets' near-maximum distance.
NOVELTY_FACTOR = 1.25
# A private dataset's weight falls from the maximum to 0 between these ratios of its distance to
# that of the third-nearest shipped family. The whole knowledge base has a weight of 1.
SOURCE_RATIO_RANGE = (0.4, 0.75)
MAX_SOURCE_WEIGHT = 10
REFERENCE_FAMILY_COUNT = 3


class DatasetNeighbours:
    """The known datasets. Each `inputs` argument is a table's standardised meta-features."""

    def __init__(self, meta_dataset: MetaDataset) -> None:
        self._meta_dataset = meta_dataset

    def is_outlier(self, inputs: Floats) -> bool:
        distances = self._compute_distances(inputs, COMPLEXITY_PREFIXES)
        return bool(distances.min() > NOVELTY_FACTOR * self._max_family_distance)

    def compute_similarities(self, inputs: Floats, prefixes: tuple[str, ...]) -> Floats:
        """Return each dataset's similarity in the meta-features with `prefixes`. It sums to 1."""
        distances, weights = self._compute_distances(inputs, prefixes), self._meta_dataset.weights
        bandwidth = _find_radius(distances, weights, SIMILAR_FAMILY_COUNT) + 1e-9
        similarities = weights * np.exp(-1.5 * (distances / bandwidth) ** 2)
        return np.asarray(similarities / similarities.sum())

    def compute_source_weights(self, inputs: Floats) -> Floats:
        """Weight each private dataset that is much nearer than the shipped ones; others get 0."""
        is_shipped = ~self._meta_dataset.is_private
        if is_shipped.all() or not is_shipped.any():
            return np.zeros(len(is_shipped))
        distances = self._compute_distances(inputs, SOURCE_PREFIXES, "cityblock") + 1e-9
        ratios = distances / _find_radius(
            distances[is_shipped], self._meta_dataset.weights[is_shipped], REFERENCE_FAMILY_COUNT
        )
        weights = np.interp(ratios, SOURCE_RATIO_RANGE, (MAX_SOURCE_WEIGHT, 0))
        return np.where(is_shipped, 0, weights)

    def _compute_distances(
        self, inputs: Floats, prefixes: tuple[str, ...], metric: str = "euclidean"
    ) -> Floats:
        """Return the distances to the known datasets, from one row of `inputs` or from each."""
        columns = [name.startswith(prefixes) for name in self._meta_dataset.feature_names]
        known_inputs = self._meta_dataset.inputs[:, columns]
        distances = cdist(np.atleast_2d(inputs)[:, columns], known_inputs, metric)
        return np.asarray(distances.reshape(*inputs.shape[:-1], -1))

    @cached_property
    def _max_family_distance(self) -> float:
        """The 99th percentile of a known dataset's distance to the nearest other family."""
        families = self._meta_dataset.families
        distances = self._compute_distances(self._meta_dataset.inputs, COMPLEXITY_PREFIXES)
        distances[families[:, None] == families] = np.inf
        return float(np.quantile(distances.min(axis=1), 0.99, method="lower"))


def _find_radius(distances: Floats, weights: Floats, family_count: int) -> float:
    """Return the distance within which the datasets' `weights` sum to `family_count`."""
    order = np.argsort(distances)
    rank = min(int(weights[order].cumsum().searchsorted(family_count)), len(order) - 1)
    return float(distances[order[rank]])

"""The knowledge base as the matrices that a meta-regressor learns from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints, Labels, Mask
from imbauto.evaluation.metrics import LOWER_IS_BETTER
from imbauto.pipelines.candidate import Candidate
from imbauto.recommender.imputation import estimate_scores
from imbauto.recommender.knowledge_base import PROBE_FAMILY, KnowledgeBase

# An estimate is reduced by this many of its standard deviations, so that a measured candidate
# precedes one that is estimated to be as good, above all on a user's own datasets.
SHIPPED_PENALTY, PRIVATE_PENALTY = 0.2, 0.7


@dataclass(frozen=True, eq=False)
class MetaDataset:
    """One metric's scores, for every known dataset and candidate.

    Attributes
    ----------
    features : ndarray of shape (datasets, meta-features)
        Unscaled; NaN where missing.
    scores : ndarray of shape (datasets, candidates)
        Higher is better, so a loss is negated. A trial with no score has an estimate.
    is_measured : ndarray of shape (datasets, candidates)
        True where the score is measured, not imputed.
    imputation_errors : ndarray of shape (datasets, candidates)
        The standard deviation of each estimate's error; 0 for a measured or failed trial.
    is_private : ndarray of shape (datasets,)
        True for a dataset that is not in the shipped knowledge base.
    """

    datasets: Labels
    families: Labels
    feature_names: tuple[str, ...]
    features: Floats
    candidates: tuple[str, ...]
    scores: Floats
    is_measured: Mask
    imputation_errors: Floats
    is_private: Mask

    @classmethod
    def from_knowledge_base(cls, knowledge_base: KnowledgeBase, metric: str) -> Self:
        """Build the matrices for the trial column `metric`, such as ``gmean`` or ``own_gmean``.

        The probe tables serve only for imputation, unless there is no other dataset.
        """
        trials = knowledge_base.trials.set_index(["dataset", "candidate"])
        scores = trials[metric].unstack().dropna(how="all").dropna(how="all", axis=1)
        is_failed = trials["status"].eq("failed").unstack(fill_value=False).reindex_like(scores)
        features = knowledge_base.meta_features.loc[scores.index]
        families = knowledge_base.datasets.loc[scores.index, "family"].to_numpy(str)
        signed_scores = get_metric_sign(metric) * scores.to_numpy(float)
        is_private = ~scores.index.isin(KnowledgeBase.shipped().datasets.index)
        learners = np.array([item.learner_only.name for item in parse_candidates(tuple(scores))])
        completed_scores, imputation_errors = _impute_scores(
            signed_scores, is_failed.to_numpy(bool), is_private, learners
        )
        meta_dataset = cls(
            scores.index.to_numpy(str),
            families,
            tuple(features.columns),
            features.to_numpy(float),
            tuple(scores.columns),
            completed_scores,
            ~np.isnan(signed_scores),
            imputation_errors,
            is_private,
        )
        is_probe = families == PROBE_FAMILY
        return meta_dataset if is_probe.all() else meta_dataset.with_datasets(~is_probe)

    @cached_property
    def weights(self) -> Floats:
        """Dataset weights that sum to 1 within each family."""
        _, family_indices, sizes = np.unique(self.families, return_inverse=True, return_counts=True)
        return np.asarray(1 / sizes[family_indices])

    @cached_property
    def inputs(self) -> Floats:
        """The standardised `features`."""
        return self.standardise(self.features)

    def standardise(self, features: Floats) -> Floats:
        """Replace each meta-feature by its rank among the known datasets, with unit variance."""
        ranks = np.zeros(features.shape)
        for column, (sorted_values, cdf) in enumerate(self._empirical_cdfs):
            values = features[:, column]
            bounds = [sorted_values.searchsorted(values, side) for side in ("left", "right")]
            ranks[:, column] = cdf[bounds[0]] + cdf[bounds[1]] - 1
        return np.where(np.isnan(features), 0, ranks * np.sqrt(3))

    @cached_property
    def _empirical_cdfs(self) -> list[tuple[Floats, Floats]]:
        """Each meta-feature's sorted values, and the fraction of families below each."""
        quantiles = []
        for values, order in zip(self.features.T, self.features.argsort(axis=0).T, strict=True):
            rows = order[: np.count_nonzero(~np.isnan(values))]
            cdf = np.append(0, self.weights[rows].cumsum())
            quantiles.append((values[rows], cdf / cdf[-1] if len(rows) else cdf + 0.5))
        return quantiles

    def to_feature_row(self, meta_features: dict[str, float]) -> Floats:
        return np.array([meta_features.get(name, np.nan) for name in self.feature_names], float)

    def split_by_family(self, count: int, seed: int = 0) -> list[Mask]:
        """Return up to `count` fold masks grouped by family; none if there is only one family."""
        names, family_indices = np.unique(self.families, return_inverse=True)
        fold_indices = np.random.default_rng(seed).permutation(len(names))[family_indices] % count
        return [fold_indices == fold for fold in np.unique(fold_indices)] if len(names) > 1 else []

    def with_datasets(self, rows: Mask | Ints) -> Self:
        return replace(
            self,
            datasets=self.datasets[rows],
            families=self.families[rows],
            features=self.features[rows],
            scores=self.scores[rows],
            is_measured=self.is_measured[rows],
            imputation_errors=self.imputation_errors[rows],
            is_private=self.is_private[rows],
        )

    def get_group_features(self, groups: Collection[str]) -> list[str]:
        return [name for name in self.feature_names if name.partition(".")[0] in groups]

    def with_features(self, names: Sequence[str]) -> Self:
        columns = pd.Index(self.feature_names).get_indexer(names)
        return replace(self, feature_names=tuple(names), features=self.features[:, columns])


@lru_cache(maxsize=8)
def parse_candidates(names: tuple[str, ...]) -> tuple[Candidate, ...]:
    return tuple(map(Candidate.parse, names))


def get_metric_sign(metric: str) -> int:
    return -1 if metric.removeprefix("own_") in LOWER_IS_BETTER else 1


def _impute_scores(
    scores: Floats, is_failed: Mask, is_private: Mask, learners: Labels
) -> tuple[Floats, Floats]:
    """Return the completed scores, and the standard deviation of each imputed score's error.

    A failure counts as the dataset's worst score, and no estimate exceeds the dataset's best.
    """
    estimates, errors = estimate_scores(scores, learners)
    estimates -= errors * np.where(is_private, PRIVATE_PENALTY, SHIPPED_PENALTY)[:, None]
    estimates = estimates.clip(np.nanmin(scores), np.nanmax(scores, axis=1, keepdims=True))
    is_estimated = np.isnan(scores) & ~is_failed
    known_scores = np.where(np.isnan(scores), np.nanmin(scores, axis=1, keepdims=True), scores)
    return np.where(is_estimated, estimates, known_scores), errors * is_estimated

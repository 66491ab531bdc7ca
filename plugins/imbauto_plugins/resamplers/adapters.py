"""Adapt imbalanced-learn's samplers to the class counts of a fold."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from imbauto import NotApplicableError
from imbauto.arrays import Floats, Ints
from imbauto_plugins.base import suppress_solver_checks
from imbauto_plugins.resamplers.rates import (
    count_added_rows,
    count_retained_rows,
    find_majority_classes,
)
from imbauto_plugins.resamplers.smote import SINGLE_ROW_MESSAGE

# Maps a phrase in imbalanced-learn's error to the message of the NotApplicableError.
NOT_APPLICABLE_MESSAGES = {
    "No clusters found": (
        "kmeans_smote requires a cluster with at least the table's minority fraction and more "
        "than `neighbours` minority rows; got none."
    ),
    "considered as noise": (
        "svm_smote requires a minority support vector with a same-class neighbour; got none."
    ),
}


class SamplerAdapter(BaseEstimator):
    """An adapter that sets the strategy and seed of `sampler`, and caps its neighbour counts."""

    def __init__(self, sampler: Any, rate: float = 1.0, random_state: int = 0) -> None:
        self.sampler = sampler
        self.rate = rate
        self.random_state = random_state

    def _get_strategy(self, y: Ints) -> Any:
        raise NotImplementedError

    def _get_parameter_limits(self, y: Ints, strategy: Any) -> dict[str, int]:
        """Return the maximum valid value of each sampler parameter for `y`."""
        return {"n_neighbors": len(y) - 1}

    def fit_resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        strategy = self._get_strategy(y)
        if not strategy:
            self.sample_indices_ = np.arange(len(y))
            return X, y
        sampler = clone(self.sampler).set_params(sampling_strategy=strategy)
        parameters = sampler.get_params()
        for name, limit in self._get_parameter_limits(y, strategy).items():
            if parameters.get(name) is not None:
                sampler.set_params(**{name: min(parameters[name], int(limit))})
        sampler.set_params(
            **{name: self.random_state for name in parameters if name.endswith("random_state")}
        )
        try:
            with suppress_solver_checks():
                rows, labels = sampler.fit_resample(X, y)
        except (RuntimeError, ValueError) as error:
            for phrase, reason in NOT_APPLICABLE_MESSAGES.items():
                if phrase in str(error):
                    raise NotApplicableError(reason) from None
            raise
        self.sample_indices_ = getattr(sampler, "sample_indices_", np.arange(0))
        return rows, labels


class OversamplerAdapter(SamplerAdapter):
    """Adapt a sampler that adds minority rows according to `rate`."""

    def _get_strategy(self, y: Ints) -> dict[int, int]:
        counts, added_counts = np.bincount(y), count_added_rows(y, self.rate)
        eligible_labels = np.flatnonzero((added_counts > 0) & (counts > 1))
        if added_counts.any() and not len(eligible_labels):
            raise NotApplicableError(SINGLE_ROW_MESSAGE)
        return {int(label): int(counts[label] + added_counts[label]) for label in eligible_labels}

    def _get_parameter_limits(self, y: Ints, strategy: Any) -> dict[str, int]:
        return {
            "k_neighbors": int(np.bincount(y)[list(strategy)].min()) - 1,
            "m_neighbors": len(y) - 1,
            "kmeans_estimator__n_clusters": len(y),
        }


class UndersamplerAdapter(SamplerAdapter):
    """Adapt a sampler that removes majority rows according to `rate`."""

    def _get_strategy(self, y: Ints) -> dict[int, int]:
        retained_counts = count_retained_rows(y, self.rate)
        return {
            int(label): int(retained_counts[label])
            for label in np.flatnonzero(retained_counts < np.bincount(y))
        }

    def _get_parameter_limits(self, y: Ints, strategy: Any) -> dict[str, int]:
        counts = np.bincount(y)
        min_class_size = int(counts[counts > 0].min())
        if min_class_size < 2 and hasattr(self.sampler, "cv"):
            raise NotApplicableError(
                f"instance_hardness requires at least 2 rows per class; got {min_class_size}."
            )
        return {
            "n_neighbors": min_class_size,
            "n_neighbors_ver3": min_class_size,
            "cv": min_class_size,
        }


class MajorityCleanerAdapter(SamplerAdapter):
    """Adapt a sampler that removes majority rows and takes no target size."""

    def _get_strategy(self, y: Ints) -> list[int]:
        return find_majority_classes(y)


class AllClassCleanerAdapter(SamplerAdapter):
    """Adapt a sampler that removes rows of every class and takes no target size."""

    def _get_strategy(self, y: Ints) -> str:
        return "all"


class SmoteWithCleaning(BaseEstimator):
    """SMOTE followed by a cleaning sampler applied to all classes (Batista et al. 2004)."""

    def __init__(self, smote: Any, cleaner: Any) -> None:
        self.smote = smote
        self.cleaner = cleaner

    def fit_resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        smote, cleaner = clone(self.smote), clone(self.cleaner)
        rows, labels = smote.fit_resample(X, y)
        cleaner.fit_resample(rows, labels)
        selected_indices = np.sort(cleaner.sample_indices_)
        self.sample_indices_ = smote.sample_indices_[selected_indices]
        self.voter_indices_ = smote.voter_indices_[
            selected_indices[selected_indices >= len(y)] - len(y)
        ]
        return rows[selected_indices], labels[selected_indices]

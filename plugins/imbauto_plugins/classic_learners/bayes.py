"""Naive Bayes for mixed numeric and categorical columns, which scikit-learn does not support."""

import numpy as np

from imbauto.arrays import Floats, Mask
from imbauto.inference.predictor import Stages, run_stages
from imbauto_plugins.base import Classifier, Rows
from imbauto_plugins.classic_learners.densities import MAX_MAGNITUDE, ClassDensities

# The minimum ratio of class variance to column variance, which prevents zero likelihoods.
MIN_VARIANCE = 1e-3


class NaiveBayes(Classifier):
    """Naive Bayes with Gaussian numeric and smoothed categorical likelihoods; NaN is ignored."""

    def __init__(self, levels: tuple[int, ...] = (), smoothing: float = 1.0) -> None:
        self.levels = levels
        self.smoothing = smoothing

    @property
    def _is_numeric(self) -> Mask:
        return ~np.array(self.levels or (0,) * self.n_features_in_, dtype=bool)

    def _fit_rows(self, rows: Rows) -> None:
        weights = rows.relative_weights
        self.log_priors_ = np.log(np.bincount(rows.y, weights).clip(1e-300))
        rows_by_class = np.split(rows.y.argsort(), np.bincount(rows.y).cumsum()[:-1])

        numeric_values = rows.X[:, self._is_numeric].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        centre, overall_variance = _compute_moments(numeric_values, weights)
        means, variances = np.stack(
            [
                _compute_moments(numeric_values[class_rows], weights[class_rows])
                for class_rows in rows_by_class
            ],
            axis=1,
        )
        # A column is uninformative if it is constant, or if some class has no value in it.
        self.is_informative_ = (overall_variance > (1e-12 * centre) ** 2) & ~np.isnan(means).any(
            axis=0
        )
        self.means_ = means[:, self.is_informative_]
        self.variances_ = np.maximum(variances, MIN_VARIANCE * overall_variance)[
            :, self.is_informative_
        ]

        self.log_frequencies_ = []
        for codes in rows.X[:, ~self._is_numeric].T:
            is_known = ~np.isnan(codes)
            counts = np.zeros((int(codes[is_known].max(initial=0)) + 2, len(self.classes_)))
            np.add.at(
                counts, (codes[is_known].astype(np.intp), rows.y[is_known]), weights[is_known]
            )
            # Unseen levels, including the extra last entry, have equal likelihood in all classes.
            is_observed = counts.any(axis=1)
            smoothed_counts = counts[is_observed] + self.smoothing
            counts[is_observed] = np.log(smoothed_counts / smoothed_counts.sum(axis=0))
            self.log_frequencies_.append(counts)

    def predict_proba(self, X: Floats) -> Floats:
        return run_stages(self.make_stages(), X)

    def make_stages(self) -> Stages:
        densities = ClassDensities(
            self.log_priors_,
            np.flatnonzero(self._is_numeric)[self.is_informative_],
            self.means_,
            self.variances_,
            np.flatnonzero(~self._is_numeric),
            tuple(self.log_frequencies_),
        )
        return (densities,)


def _compute_moments(numeric_values: Floats, weights: Floats) -> Floats:
    """Return each column's weighted mean and variance, or NaN if it has no values."""
    total_weights = weights @ ~np.isnan(numeric_values)
    total_weights = np.where(total_weights > 0, total_weights, np.nan)
    mean = weights @ np.nan_to_num(numeric_values) / total_weights
    return np.array(
        [mean, weights @ np.nan_to_num(np.square(numeric_values - mean)) / total_weights]
    )

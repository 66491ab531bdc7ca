"""Predict each candidate's score on a new table, and order candidates by marginal gain."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from imbauto.arrays import Floats, Mask
from imbauto.errors import ImbAutoError
from imbauto.pipelines.step_fitting import fit_step
from imbauto.plugin.specs import Context, MetaRegressorSpec
from imbauto.recommender.meta_dataset import MetaDataset
from imbauto.recommender.similarity import COMPLEXITY_PREFIXES, NOISE_PREFIXES, DatasetNeighbours

RESIDUAL_FOLD_COUNT = 4
SHORTLIST_SIZE = 60
# The probability that the meta-features are uninformative for a table.
UNINFORMATIVE_PRIOR = 0.02
# The probability that a table's residuals are like those of datasets with similar noise.
SIMILAR_NOISE_PRIOR = 0.7
# At 1, every dataset's residuals would be scaled to the same spread.
NORMALISATION_EXPONENT = 0.7
# The variance added to each candidate's own, as a fraction of it.
COVARIANCE_SHRINKAGE = 0.2
# The weight of the predicted spread of scores against the observed one, in trials.
SCALE_PRIOR_COUNT = 3
MIN_VARIANCE_RATIO = 0.01
# A few noisy scores easily mislead, so only this fraction of the Gaussian update is applied.
UPDATE_FRACTION = 0.5
# Scenarios are reweighted by a Student's t likelihood of the observed scores, with this exponent.
LIKELIHOOD_EXPONENT = 1.5


@dataclass(frozen=True, eq=False)
class ScorePrediction:
    """The predicted scores of the candidates on one table.

    Attributes
    ----------
    scenarios : ndarray of shape (scenarios, candidates)
        Possible outcomes: `scores` plus each known dataset's out-of-family residuals, followed by
        the known datasets' scores, both scaled to the table's expected spread.
    probabilities : ndarray of shape (scenarios,)
        The probability of each scenario.
    similarities : ndarray of shape (datasets,)
        Each known dataset's similarity to the table. It sums to 1.
    is_in_distribution : bool
        If false, the table is an outlier and the prediction ignores its meta-features.
    """

    scores: Floats
    scenarios: Floats
    probabilities: Floats
    similarities: Floats
    is_in_distribution: bool

    def condition(self, observed_scores: Mapping[int, float]) -> Self:
        """Return the prediction given `observed_scores`, by candidate index; higher is better.

        Only differences between observed scores change the ranking. Scores that are not finite
        are ignored. Pass all observations at once, to the unconditioned prediction.
        """
        indices = [index for index, score in observed_scores.items() if np.isfinite(score)]
        if not indices:
            return self
        values = np.array([observed_scores[index] for index in indices])
        # Ordinary kriging: its weights sum to 1, so a constant offset shifts all scores equally.
        ones = np.ones((1, len(indices)))
        system = np.block([[self._covariance[np.ix_(indices, indices)], ones.T], [ones, 0]])
        precision = np.linalg.inv(system)[:-1]
        weights = precision @ np.vstack([self._covariance[indices], np.ones(len(self.scores))])
        weights = UPDATE_FRACTION * weights + (1 - UPDATE_FRACTION) / len(indices)
        scenario_errors = values - self.scenarios[:, indices]
        scenarios = self.scenarios + scenario_errors @ weights
        variances = scenario_errors.var(axis=1)
        likelihoods = (1 + variances / (np.median(variances) / 2 + 1e-12)) ** -LIKELIHOOD_EXPONENT

        # The predicted spread can be far off, so it moves towards that of the observed errors.
        errors = values - self.probabilities @ self.scenarios[:, indices]
        errors -= errors.mean()
        squared_distance = (1 + COVARIANCE_SHRINKAGE) * errors @ precision[:, :-1] @ errors
        difference_count = len(indices) - 1
        variance_ratio = max(squared_distance / max(difference_count, 1), MIN_VARIANCE_RATIO)
        scale = variance_ratio ** (difference_count / (difference_count + SCALE_PRIOR_COUNT) / 2)
        means = self.probabilities @ scenarios
        scores = self.scores + (values - self.scores[indices]) @ weights
        scores[indices] = values
        return replace(
            self,
            scores=scores,
            scenarios=means + scale * (scenarios - means),
            probabilities=self.probabilities * likelihoods / (self.probabilities @ likelihoods),
        )

    @cached_property
    def _covariance(self) -> Floats:
        deviations, _ = _centre_on_shortlist(
            self.scenarios - self.probabilities @ self.scenarios, self.scores
        )
        covariance = (deviations.T * self.probabilities) @ deviations
        return covariance + np.diag(COVARIANCE_SHRINKAGE * covariance.diagonal() + 1e-12)


class Ranker:
    """A meta-regressor fitted to a `MetaDataset`."""

    def __init__(self, meta_dataset: MetaDataset, spec: MetaRegressorSpec, seed: int = 0) -> None:
        self.meta_dataset = meta_dataset
        self.spec = spec
        self._seed = seed
        self._neighbours = DatasetNeighbours(meta_dataset)

    def predict(self, features: Floats) -> Floats:
        """Predict scores from rows of unscaled meta-features."""
        return self._predict_scaled(self._regressor, self.meta_dataset.standardise(features))

    @cached_property
    def residuals(self) -> Floats:
        """The residuals of the known scores, predicted with their family held out."""
        scores = self.meta_dataset.scores
        residuals = np.zeros(scores.shape)
        for test_rows in self.meta_dataset.split_by_family(RESIDUAL_FOLD_COUNT):
            residuals[test_rows] = scores[test_rows] - self._predict_scaled(
                self._fit_regressor(~test_rows), self.meta_dataset.inputs[test_rows]
            )
        return residuals

    def predict_scores(self, features: Floats) -> list[ScorePrediction]:
        """Return a `ScorePrediction` for each table."""
        if not self.meta_dataset.feature_names:
            return [predict_without_meta_features(self.meta_dataset)] * len(features)
        inputs = self.meta_dataset.standardise(features)
        predictions = map(
            self._make_prediction, self._predict_scaled(self._regressor, inputs), inputs
        )
        return list(map(self._add_private_prediction, predictions, features, inputs))

    @cached_property
    def _regressor(self) -> Any:
        return self._fit_regressor(np.ones(len(self.meta_dataset.inputs), bool))

    def _fit_regressor(self, rows: Mask) -> Any:
        context = Context(seed=self._seed, meta_features=self.meta_dataset.feature_names)
        X, y = self.meta_dataset.inputs[rows], self.meta_dataset.scores[rows]
        weights = self.meta_dataset.weights[rows]
        return fit_step(self.spec.factory(context), X, y, sample_weight=weights)

    def _predict_scaled(self, regressor: Any, inputs: Floats) -> Floats:
        predicted_scores = np.reshape(regressor.predict(inputs), (len(inputs), -1))
        count = len(self.meta_dataset.candidates)
        if predicted_scores.shape[1] != count or not np.isfinite(predicted_scores).all():
            raise ImbAutoError(
                f"The meta-regressor {self.spec.name} must predict {count} finite scores; got "
                f"shape {predicted_scores.shape}, with {(~np.isfinite(predicted_scores)).sum()} "
                "not finite."
            )
        return predicted_scores

    def _make_prediction(self, scores: Floats, inputs: Floats) -> ScorePrediction:
        weights = self.meta_dataset.weights
        if self._neighbours.is_outlier(inputs):
            return predict_without_meta_features(self.meta_dataset)
        fractions = weights / weights.sum()
        noise_similarities = self._neighbours.compute_similarities(inputs, NOISE_PREFIXES)
        residual_probabilities = (
            SIMILAR_NOISE_PRIOR * noise_similarities + (1 - SIMILAR_NOISE_PRIOR) * fractions
        )
        # Bring every scenario near the table's expected spread, so that no noisy dataset dominates.
        residuals, deviations = _centre_on_shortlist(self._completed_residuals, scores)
        spread = np.exp(residual_probabilities @ np.log(deviations + 1e-4))
        residuals *= (spread / deviations) ** NORMALISATION_EXPONENT
        known_scores, deviations = _centre_on_shortlist(self.meta_dataset.scores, scores)
        return ScorePrediction(
            scores,
            np.vstack([scores + residuals, scores.max() + known_scores * spread / deviations]),
            np.append(
                (1 - UNINFORMATIVE_PRIOR) * residual_probabilities, UNINFORMATIVE_PRIOR * fractions
            ),
            self._neighbours.compute_similarities(inputs, COMPLEXITY_PREFIXES),
            is_in_distribution=True,
        )

    def _add_private_prediction(
        self, prediction: ScorePrediction, features: Floats, inputs: Floats
    ) -> ScorePrediction:
        """Mix in the prediction from the private datasets that share the table's source.

        A meta-regressor smooths over many datasets, so a few private ones hardly change it.
        """
        weights = self._neighbours.compute_source_weights(inputs)
        if not weights.any():
            return prediction
        ranker = Ranker(self.meta_dataset.with_datasets(weights > 0), self.spec, self._seed)
        private_prediction = ranker.predict_scores(features[None])[0]
        total_weight = 1 + weights.sum()
        scores = (prediction.scores + weights.sum() * private_prediction.scores) / total_weight
        scenarios = [
            prediction.scenarios - prediction.scores + scores,
            private_prediction.scenarios,
        ]
        return ScorePrediction(
            scores,
            np.vstack(scenarios),
            np.append(prediction.probabilities, weights.sum() * private_prediction.probabilities)
            / total_weight,
            (prediction.similarities + weights) / total_weight,
            is_in_distribution=True,
        )

    @cached_property
    def _completed_residuals(self) -> Floats:
        """The residuals, plus a sample of the imputation error of each plugin.

        Without it, a plugin could never beat the candidates from which it is estimated. With it,
        the built-ins that were skipped on most datasets would be recommended for their noise.
        """
        is_shipped = ~self.meta_dataset.is_private[:, None]
        is_plugin = ~(self.meta_dataset.is_measured & is_shipped).any(axis=0)
        errors = self.meta_dataset.imputation_errors * is_shipped * is_plugin
        return self.residuals + np.random.default_rng(self._seed).normal(scale=errors)


def _centre_on_shortlist(values: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Return `values` minus each row's median, and each row's standard deviation.

    Both are over the candidates with the best `scores`, since poor candidates vary far more.
    """
    shortlist_values = values[:, np.argsort(-scores)[:SHORTLIST_SIZE]]
    medians = np.median(shortlist_values, axis=1, keepdims=True)
    return values - medians, shortlist_values.std(axis=1, keepdims=True) + 1e-9


def predict_without_meta_features(meta_dataset: MetaDataset) -> ScorePrediction:
    """Predict scores without meta-features, treating each known dataset as a scenario."""
    fractions = meta_dataset.weights / meta_dataset.weights.sum()
    return ScorePrediction(
        fractions @ meta_dataset.scores,
        meta_dataset.scores,
        fractions,
        fractions,
        is_in_distribution=False,
    )


def order_by_marginal_gain(prediction: ScorePrediction, is_allowed: Mask, count: int) -> list[int]:
    """Select up to `count` candidates greedily, without observing their scores."""
    order: list[int] = []
    for _ in range(min(count, int(is_allowed.sum()))):
        order.append(select_next_candidate(prediction, is_allowed, order))
    return order


def select_next_candidate(
    prediction: ScorePrediction,
    is_allowed: Mask,
    tried_indices: Collection[int],
    costs: Floats | None = None,
) -> int:
    """Return the allowed, untried candidate with the highest expected improvement per cost.

    The first candidate has the best predicted score, whatever its cost. A tried candidate on which
    `prediction` is not conditioned counts as still running.
    """
    is_remaining = is_allowed.copy()
    is_remaining[list(tried_indices)] = False
    if not is_remaining.any():
        raise ValueError(
            "is_allowed must include a candidate outside tried_indices; "
            f"got {is_allowed.sum()} allowed candidates, all tried."
        )
    if not tried_indices:
        return int(np.where(is_remaining, prediction.scores, -np.inf).argmax())
    if prediction.is_in_distribution:
        # Lower-ranked candidates are best only on tables of pure noise.
        min_score = np.sort(prediction.scores[is_remaining])[-SHORTLIST_SIZE:][0]
        is_remaining &= prediction.scores >= min_score
    best_scores = prediction.scenarios[:, list(tried_indices)].max(axis=1, keepdims=True)
    gains = prediction.probabilities @ (prediction.scenarios - best_scores).clip(0)
    gains = np.where(is_remaining, gains if costs is None else gains / costs, -1)
    return int(np.lexsort((prediction.scores, gains.round(12)))[-1])

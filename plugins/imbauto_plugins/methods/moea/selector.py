"""`Moea`: a classifier that fits any learner on rows and features selected by NSGA-II."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from imbauto import NotApplicableError, holdout
from imbauto.arrays import Floats, Ints, Labels, Mask
from imbauto_plugins.base import Classifier, Rows
from imbauto_plugins.methods.moea.evolution import Genome, run_nsga2
from imbauto_plugins.methods.moea.fitness import Fitness, fit_subset, mask_features

# A balanced chromosome starts with about this fraction of the features.
FEATURE_DENSITY = 0.85
# Points with few rows score poorly, so an ensemble uses only those this close to the best score.
SCORE_TOLERANCE = 0.05


class Point(NamedTuple):
    search: int
    score: float
    removed: int
    rows: Mask
    features: Mask
    model: Any


class Moea(Classifier):
    """Search for the rows and features with the best balanced accuracy and the fewest rows.

    The defaults are those of the paper, which does not specify the initial population.

    Parameters
    ----------
    estimator : classifier
    population, generations : int
    validation : float
        The fraction of rows held out to score a search. They are then added to each point at its
        selection rate for their class. At 0, all rows are scored, and one initial chromosome
        selects everything.
    balanced : bool
        Initialise with equal row counts per class, instead of random class proportions.
    searches : int
        The number of searches, each with different held-out rows.
    point : int or None
        The index of the point used to predict; 0 is the best. None averages the near-best points.
    random_state : int

    Attributes
    ----------
    scores_, removed_counts_, searches_ : ndarray of shape (points,)
        The two objectives, best score first, and the search that found each point.
    rows_, features_ : ndarray of bool, with a row for each point
    members_ : list of classifiers
    """

    def __init__(
        self,
        estimator: Any,
        population: int = 60,
        generations: int = 100,
        validation: float = 0.0,
        balanced: bool = True,
        searches: int = 1,
        point: int | None = 0,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.population = population
        self.generations = generations
        self.validation = validation
        self.balanced = balanced
        self.searches = searches
        self.point = point
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        rng = np.random.default_rng(self.random_state)
        points = [
            point
            for search in range(self.searches)
            for point in self._run_search(search, rows, rng)
        ]
        if not points:
            raise NotApplicableError(
                "moea requires 2 classes in the validation rows and every class in the training "
                f"rows; got no such split with validation={self.validation}."
            )
        points.sort(key=lambda point: -point.score)
        *table, members = zip(*points, strict=True)
        self.searches_, self.scores_, self.removed_counts_, self.rows_, self.features_ = map(
            np.array, table
        )
        self.members_ = list(members)
        if self.point is not None and self.point >= len(points):
            raise NotApplicableError(
                f"moea point must be from 0 to {len(points) - 1}; got {self.point}."
            )

    def _run_search(self, search: int, rows: Rows, rng: np.random.Generator) -> Iterator[Point]:
        seed, feature_count = int(rng.integers(2**31 - 1)), self.n_features_in_
        validation_rows = rows.weights > 0
        training_rows = np.flatnonzero(validation_rows)
        if self.validation:
            validation_rows &= holdout(
                rows.y, self.validation, groups=rows.groups, times=rows.times, seed=seed
            )
            training_rows = training_rows[~validation_rows[training_rows]]
        class_counts = np.bincount(rows.y[training_rows], minlength=len(self.classes_))
        if not class_counts.all() or len(np.unique(rows.y[validation_rows])) < 2:
            return
        fitness = Fitness(self.estimator, rows, validation_rows)

        def decode_chromosome(chromosome: Mask) -> tuple[Mask, Mask]:
            is_selected = np.zeros(len(rows.y), dtype=bool)
            is_selected[training_rows] = chromosome[feature_count:]
            return is_selected, chromosome[:feature_count]

        def compute_objectives(chromosome: Mask) -> tuple[float, float]:
            return fitness(*decode_chromosome(chromosome)), len(training_rows) - int(
                np.count_nonzero(chromosome[feature_count:])
            )

        genome, initial_population = self._initialise_population(rows.y[training_rows], rng)
        chromosomes, front = run_nsga2(
            genome, compute_objectives, initial_population, self.generations, seed
        )
        # A score of 0 means NotApplicableError. If every score is 0, refit to raise that error.
        for index in np.flatnonzero(front[:, 0] >= min(front[0, 0], 1e-9)):
            is_selected, features = decode_chromosome(chromosomes[index])
            if self.validation:
                rates = np.bincount(rows.y[is_selected]) / class_counts
                is_selected |= validation_rows & (rng.random(len(is_selected)) < rates[rows.y])
            score, removed_count = front[index]
            model = fit_subset(self.estimator, rows, is_selected, features)
            yield Point(search, score, int(removed_count), is_selected, features, model)

    def _initialise_population(self, y: Ints, rng: np.random.Generator) -> tuple[Genome, Mask]:
        feature_count, counts = self.n_features_in_, np.bincount(y)
        classes = (feature_count + np.flatnonzero(y == label) for label in range(len(counts)))
        genome = Genome([np.arange(feature_count), *classes])
        if self.balanced:
            densities = np.tile([FEATURE_DENSITY, *(counts.min() / counts)], (self.population, 1))
        else:
            densities = rng.random((self.population, len(genome.segments)))
        if not self.validation:
            densities[0] = 1
        return genome, genome.sample_population(densities, rng)

    def _select_voters(self) -> Ints:
        best_fitness = np.zeros(self.searches)
        np.maximum.at(best_fitness, self.searches_, self.scores_)
        return np.flatnonzero(self.scores_ >= best_fitness[self.searches_] - SCORE_TOLERANCE)

    def predict_proba(self, X: Floats) -> Floats:
        points = self._select_voters() if self.point is None else [self.point]
        votes = (
            self.members_[index].predict_proba(mask_features(X, self.features_[index]))
            for index in points
        )
        return np.asarray(sum(votes) / len(points))

    def predict(self, X: Floats) -> Labels:
        if self.point is None:
            return super().predict(X)
        predictions = self.members_[self.point].predict(
            mask_features(X, self.features_[self.point])
        )
        labels: Labels = self.classes_[predictions]
        return labels

"""Run NSGA-II over chromosomes with a bit for each feature, then one for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.mutation import Mutation
from pymoo.core.problem import Problem
from pymoo.operators.crossover.hux import HUX
from pymoo.optimize import minimize

from imbauto.arrays import Floats, Ints, Mask

CROSSOVER_PROBABILITY = 0.8
MUTATION_RATE = 0.025


@dataclass(frozen=True, eq=False)
class Genome:
    """The layout of a chromosome: the indices of the features, then of each class's rows."""

    segments: list[Ints]

    def sample_population(self, densities: Floats, rng: np.random.Generator) -> Mask:
        """Return one random chromosome per row of `densities`, of shape (chromosomes, segments)."""
        chromosomes = np.empty((len(densities), sum(map(len, self.segments))), dtype=bool)
        for segment, density in zip(self.segments, densities.T, strict=True):
            chromosomes[:, segment] = (
                rng.random((len(chromosomes), len(segment))) < density[:, None]
            )
        return self.repair(chromosomes, rng)

    def mutate(self, chromosomes: Mask, rng: np.random.Generator) -> Mask:
        """Flip the fraction `MUTATION_RATE` of each segment's bits, equally many on and off.

        A uniform flip probability would bias each chromosome towards half of the rows, against the
        second objective.
        """
        flips = np.empty_like(chromosomes)
        for segment in self.segments:
            genes = chromosomes[:, segment]
            density = genes.mean(axis=1, keepdims=True).clip(MUTATION_RATE, 1 - MUTATION_RATE)
            same_bit_fraction = np.where(genes, density, 1 - density)
            flips[:, segment] = rng.random(genes.shape) * same_bit_fraction < MUTATION_RATE / 2
        return self.repair(chromosomes ^ flips, rng)

    def repair(self, chromosomes: Mask, rng: np.random.Generator) -> Mask:
        """Ensure that every chromosome selects at least one feature and one row of each class."""
        for segment in self.segments:
            empty_chromosomes = np.flatnonzero(~chromosomes[:, segment].any(axis=1))
            chromosomes[empty_chromosomes, rng.choice(segment, len(empty_chromosomes))] = True
        return chromosomes


def run_nsga2(
    genome: Genome,
    objectives: Callable[[Mask], tuple[float, float]],
    initial_population: Mask,
    generations: int,
    seed: int,
) -> tuple[Mask, Floats]:
    """Maximise two objectives. Return a chromosome for each point of the front, and the points."""
    algorithm = NSGA2(
        pop_size=len(initial_population),
        sampling=initial_population,
        crossover=HUX(prob=CROSSOVER_PROBABILITY),
        mutation=_BalancedMutation(genome),
        # Comparing every pair of chromosomes costs more than scoring a few duplicates.
        eliminate_duplicates=False,
    )
    problem = _SelectionProblem(initial_population.shape[1], objectives)
    front = minimize(
        problem, algorithm, ("n_gen", generations), seed=seed, copy_algorithm=False
    ).opt
    points, indices = np.unique(front.get("F"), axis=0, return_index=True)
    return front.get("X")[indices], -points


class _SelectionProblem(Problem):
    def __init__(self, gene_count: int, objectives: Callable[[Mask], tuple[float, float]]) -> None:
        super().__init__(n_var=gene_count, n_obj=2, vtype=bool)
        self.objectives = objectives

    def _evaluate(self, chromosomes: Mask, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        out["F"] = -np.array([self.objectives(chromosome) for chromosome in chromosomes])


class _BalancedMutation(Mutation):
    def __init__(self, genome: Genome) -> None:
        super().__init__()
        self.genome = genome

    def _do(
        self, problem: Any, chromosomes: Mask, *, random_state: np.random.Generator, **kwargs: Any
    ) -> Mask:
        return self.genome.mutate(chromosomes, random_state)

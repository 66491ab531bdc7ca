"""Choose a resampling rate from complexity measures, without a classifier (Barella 2021).

The minority's measures decrease monotonically with the rate. Their gmean combination with the
majority's has an optimum, as a classifier's gmean does.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.data.subsampling import take_class_quotas
from imbauto.data.task import Task
from imbauto.errors import NotApplicableError
from imbauto.pipelines.sampling import resample
from imbauto.plugin.catalog import load_catalog
from imbauto.plugin.specs import Context, MeasureSpec, Requirements
from imbauto.profiling.measure_runner import run_measures
from imbauto.profiling.measurement import Measurement
from imbauto.profiling.profiler import MIN_MINORITY_ROWS, make_bounded_geometry
from imbauto.profiling.sampling import allocate_proportionally

GUIDES = ("N1", "N3", "L2")
# A duplicate is its original's nearest neighbour, which biases every measure but this one.
DUPLICATE_GUIDE = "L2"
MAX_ROWS = 3_000
# Sampling noise would hide the curve's shallow minimum, so query all rows up to this count.
MAX_RESAMPLED_ROWS = 3 * MAX_ROWS
# Rates tie if their complexities differ by at most this, or by one minority row's effect.
TIE_TOLERANCE = 0.005


@dataclass(frozen=True, eq=False)
class RateTrace:
    """The measures of a table after resampling it at each rate that could apply."""

    measurements: dict[float, dict[str, Measurement]]  # By rate, then by measure name.
    has_duplicates: bool  # Most of the added rows duplicate original rows.
    minority_count: int  # The size of the smallest class before resampling.

    @property
    def guides(self) -> tuple[str, ...]:
        return (DUPLICATE_GUIDE,) if self.has_duplicates else GUIDES

    @property
    def complexity(self) -> dict[float, float]:
        """The mean of the guides' gmean combinations, by rate."""
        return {
            rate: float(np.mean([measurement[name].gmean for name in self.guides]))
            for rate, measurement in self.measurements.items()
        }

    @property
    def suggested(self) -> float:
        """Among the rates that tie with the best: 0, or else the nearest to class balance."""
        complexity = self.complexity
        threshold = min(complexity.values()) + max(TIE_TOLERANCE, 0.5 / self.minority_count)
        tied_rates = [rate for rate, value in complexity.items() if value <= threshold]
        return min(tied_rates, key=lambda rate: (rate > 0, abs(rate - 1)))


def trace_rates(
    make_sampler: Callable[[float], Any],
    X: Floats,
    y: Ints,
    context: Context,
    requirements: Requirements,
    *,
    rates: Iterable[float],
    measures: Sequence[str] = (),
) -> RateTrace:
    """Return the complexity measures after resampling at each of `rates`; 0 is no resampling.

    Parameters
    ----------
    make_sampler : callable
        Returns the sampler for a rate.
    X, y, context, requirements
        As passed to a pipeline step, and the sampler's requirements.
    measures : sequence of str
        Measures to compute besides N1, N3 and L2.
    """
    catalog = load_catalog()
    specs = [catalog.find(MeasureSpec, name) for name in dict.fromkeys([*GUIDES, *measures])]
    order = np.random.default_rng(context.seed).permutation(len(y))
    counts = np.bincount(y)
    rows = take_class_quotas(order, y, allocate_proportionally(counts, MAX_ROWS, MIN_MINORITY_ROWS))
    levels = context.levels or (0,) * X.shape[1]
    names = tuple(map(str, range(X.shape[1])))
    minority_class = int(np.where(counts > 0, counts, len(y)).argmin())
    original_task = Task(
        X[rows], y[rows], names, levels, np.arange(len(counts)), minority_class, rows
    )

    measurements, has_duplicates = {}, False
    last_error = NotApplicableError(f"rates must include a rate > 0; got {rates!r}.")
    for rate in sorted(set(rates)):
        task = original_task
        if rate:
            try:
                sample = resample(
                    make_sampler(rate), original_task.X, original_task.y, context, requirements
                )
            except NotApplicableError as error:
                last_error = error
                continue
            task = replace(original_task, X=sample.X, y=sample.y, rows=sample.sources)
            has_duplicates |= _has_mostly_duplicates(original_task, task)
        geometry = make_bounded_geometry(
            task, seed=context.seed, threads=context.threads, max_exact_rows=MAX_RESAMPLED_ROWS
        )
        results = run_measures(geometry, specs, catalog)
        if results.notices:
            raise NotApplicableError(results.notices[0].message)
        measurements[rate] = results.measurements
    if not any(measurements):
        raise last_error
    return RateTrace(measurements, has_duplicates, int(original_task.class_counts[minority_class]))


def _has_mostly_duplicates(original_task: Task, resampled_task: Task) -> bool:
    sources = original_task.X[resampled_task.rows]
    is_original = ((sources == resampled_task.X) | np.isnan(sources)).all(axis=1)
    original_count = len(np.unique(resampled_task.rows[is_original]))
    return bool(2 * (is_original.sum() - original_count) > len(is_original) - original_count)

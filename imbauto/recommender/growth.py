"""Grow hyperparameters with a table's size, at the rates measured on cuts of large tables."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import numpy as np

from imbauto.pipelines.candidate import Candidate, Step
from imbauto.pipelines.hyperparameters import (
    MAX_GROWTH,
    MIN_RATIO,
    get_hyperparameters,
    scale_hyperparameters,
)
from imbauto.plugin.catalog import load_catalog
from imbauto.plugin.specs import Choice, Context, LearnerSpec, Range, StepSpec
from imbauto.recommender.knowledge_base import KnowledgeBase
from imbauto.recommender.timing import REFERENCE_ROWS

# With fewer training rows outside the largest class, larger trees overfit at any row count.
REFERENCE_MINORITY_ROWS = 500

# A hyperparameter's name and domain. The learners that share both share an exponent.
type HyperparameterKey = tuple[str, Range | Choice]


def scale_to_table_size(
    candidate: Candidate, specs: Mapping[str, StepSpec], row_ratio: float, context: Context
) -> Candidate:
    """Scale a candidate for `row_ratio` times the rows of the datasets on which it was ranked."""
    size_ratio = compute_size_ratio(row_ratio, context.rows - max(context.class_counts))
    if size_ratio < MIN_RATIO:
        return candidate
    measured_exponents = _get_shipped_exponents()

    def get_exponents(spec: StepSpec) -> dict[str, float]:
        return {
            name: exponent
            for name, domain in spec.space.items()
            if isinstance(domain, Range)
            and (exponent := domain.growth or measured_exponents.get((name, domain)))
        }

    return scale_hyperparameters(candidate, specs, size_ratio, get_exponents)


def compute_size_ratio(row_ratio: float, minority_row_count: float) -> float:
    return max(1, min(row_ratio, minority_row_count / REFERENCE_MINORITY_ROWS, MAX_GROWTH))


def load_growth_base() -> KnowledgeBase:
    """Load the shipped trials of plain learners on cuts, with default and with larger settings."""
    return KnowledgeBase.load(str(files("imbauto_registry") / "growth"))


def fit_growth_exponents(base: KnowledgeBase) -> dict[HyperparameterKey, float]:
    """Fit a power law in the size ratio to each hyperparameter's best value over its default."""
    specs, trials = load_catalog().specs(LearnerSpec), base.trials
    learners = trials["candidate"].str.partition("(")[0]
    best_trials = trials.loc[trials.groupby(["dataset", learners])["log_loss"].idxmin()]
    candidates = map(Candidate.parse, trials["candidate"].unique())
    varied_keys = {
        (step.name, key) for item in candidates for step in item.steps for key, _ in step.settings
    }
    size_ratios, points = get_size_ratios(base), defaultdict(list)
    for dataset, candidate_name in best_trials[["dataset", "candidate"]].to_numpy():
        (step,) = Candidate.parse(candidate_name).steps
        spec = specs[step.name]
        for name, default in get_hyperparameters(Step(step.name), spec).items():
            if (step.name, name) in varied_keys:
                value_ratio = dict(step.settings).get(name, default) / default
                points[name, spec.space[name]].append((size_ratios[dataset], value_ratio))
    log_points = {key: np.log(pairs).T for key, pairs in points.items()}
    return {key: float(x @ y / (x @ x)) for key, (x, y) in log_points.items()}


def get_size_ratios(base: KnowledgeBase) -> dict[str, float]:
    """Return the `compute_size_ratio` of each dataset's training folds."""
    row_counts = base.datasets["train_rows"]
    minority_fractions = 1 - base.datasets["size.majority_rows"] / base.datasets["size.rows"]
    return dict(
        (row_counts / REFERENCE_ROWS).combine(row_counts * minority_fractions, compute_size_ratio)
    )


@cache
def _get_shipped_exponents() -> dict[HyperparameterKey, float]:
    return fit_growth_exponents(load_growth_base())

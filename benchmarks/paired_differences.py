"""Measure how often the 95% interval of a paired difference holds the true one, by simulation."""

import numpy as np
import pandas as pd
from corpus import make_parser, report_results
from scipy.special import expit

import imbauto
from imbauto.model.baseline import compare_with_baseline
from imbauto.model.scored_rows import score_rows

REPEAT_COUNT = 250
POPULATION_ROWS = 400_000
# Each scenario's rows, and rows per group. About 8% of the rows are positive.
SCENARIOS = {"500 rows": (500, 1), "1,500 rows": (1500, 1), "150 groups of 10": (1500, 10)}
METRICS = ("roc_auc", "average_precision", "recall", "precision", "gmean")


def simulate_rows(row_count: int, group_size: int, seed: int) -> tuple:
    """Return features, labels, groups and an incumbent rule. Groups share part of their values."""
    rng = np.random.default_rng(seed)
    groups = np.arange(row_count) // group_size
    values = (rng.normal(size=(row_count, 4)) + rng.normal(size=(row_count, 4))[groups]) / 2**0.5
    y = rng.random(row_count) < expit(values @ [1.2, 0.8, 0, 0.7] - 3.4)
    return values[:, :3], y, groups, values[:, 0] + 0.5 * values[:, 2]


def estimate_differences(model: imbauto.ImbAutoClassifier, *simulation: int) -> dict:
    X, y, groups, scores = simulate_rows(*simulation)
    groups = groups if simulation[1] > 1 else None
    # `evaluate` makes these calls, and spends most of its time on results that are not used here.
    scored_rows = score_rows(model.fitted_, X, y, groups=groups)
    score, rule = (
        compare_with_baseline(model.fitted_, X, y, scored_rows, baseline)
        for baseline in (scores, scores > 1)
    )
    paired_scores = rule.scores | score.scores
    return {name: paired_scores[name].difference for name in METRICS} | {
        "recall at equal flags, score": score.equal_flag_scores["recall"].difference,
        "recall at equal flags, rule": rule.equal_flag_scores["recall"].difference,
    }


def main() -> None:
    make_parser(__doc__).parse_args()
    model = imbauto.ImbAutoClassifier(n_jobs=1, tracking=False, include=["logistic"], max_trials=1)
    model.fit(*simulate_rows(3000, 1, 0)[:2])
    population_differences = estimate_differences(model, POPULATION_ROWS, 1, 1)
    coverage = {}
    for scenario, shape in SCENARIOS.items():
        runs = (estimate_differences(model, *shape, 1000 + seed) for seed in range(REPEAT_COUNT))
        coverage[scenario] = pd.DataFrame(
            {
                name: estimate.low <= population_differences[name].value <= estimate.high
                for name, estimate in run.items()
            }
            for run in runs
        ).mean()
    report_results("paired_differences", pd.DataFrame(coverage).reset_index(names="difference"))


if __name__ == "__main__":
    main()

"""Check the reported scores on simulated tables, whose true scores are known."""

import argparse
import warnings

import numpy as np
import pandas as pd
from corpus import report_results
from scipy.special import expit

import imbauto

METRICS = ("roc_auc", "average_precision", "log_loss", "gmean", "recall", "precision")
TEST_ROW_COUNT = 30_000


def simulate_table(
    row_count: int, strength: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate about 7% positive rows from 4 of 8 columns, two of which interact."""
    X = rng.normal(size=(row_count, 8))
    signal = X[:, 0] + np.abs(X[:, 1]) - 0.8 + 0.6 * X[:, 2] * X[:, 3]
    return X, (rng.random(row_count) < expit(strength * signal - 2.2 - 1.2 * strength)).astype(int)


def fit_model(
    X: np.ndarray, y: np.ndarray, seed: int, trial_count: int
) -> imbauto.ImbAutoClassifier:
    model = imbauto.ImbAutoClassifier(10, random_state=seed, tracking=False, max_trials=trial_count)
    return model.fit(X, y)


def measure_coverage(run_count: int, trial_count: int) -> pd.DataFrame:
    """Measure how often each reported interval contains the score on a large test set."""
    rows = []
    for seed in range(run_count):
        rng = np.random.default_rng(seed)
        row_count, strength = (350, 700, 1400)[seed % 3], (0.8, 2.0)[seed % 2]
        model = fit_model(*simulate_table(row_count, strength, rng), seed, trial_count)
        test_scores = model.evaluate(*simulate_table(TEST_ROW_COUNT, strength, rng)).scores
        for metric in METRICS:
            reported_score, test_score = model.report_.scores[metric], test_scores[metric].value
            is_covered = reported_score.low <= test_score <= reported_score.high
            rows.append(
                {
                    "metric": metric,
                    "coverage": is_covered,
                    "error": reported_score.value - test_score,
                }
            )
    return (
        pd.DataFrame(rows)
        .groupby("metric", sort=False, as_index=False)
        .mean()
        .assign(runs=run_count)
    )


def measure_shuffled(run_count: int, trial_count: int) -> pd.DataFrame:
    """Measure the reported scores for random labels, with 24 positive rows of 400."""
    rows = []
    for seed in range(run_count):
        rng = np.random.default_rng(seed)
        report = fit_model(
            rng.normal(size=(400, 8)), rng.permutation(400) < 24, seed, trial_count
        ).report_
        is_uninformative = not report.assessment.learned_something
        rows.append(
            {
                "reported_roc_auc": report.scores["roc_auc"].value,
                "says_nothing_learned": is_uninformative,
            }
        )
    return (
        pd.DataFrame(rows)
        .agg(["mean", "sem"])
        .reset_index(names="over_runs")
        .assign(runs=run_count)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=90)
    parser.add_argument("--trials", type=int, default=8)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", imbauto.ImbAutoWarning)
    report_results("honesty_shuffled", measure_shuffled(arguments.runs // 2, arguments.trials))
    report_results("honesty_coverage", measure_coverage(arguments.runs, arguments.trials))

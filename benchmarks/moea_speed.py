"""Score a population with the compiled C4.5, and with a scikit-learn tree for each chromosome.

The population is the paper's first generation, which keeps the most rows and so costs the most.
"""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from corpus import load_dataset, make_parser, read_manifest, report_results
from sklearn.tree import DecisionTreeClassifier

import imbauto
from imbauto_plugins.base import Rows
from imbauto_plugins.classic_learners.c45.classifier import C45
from imbauto_plugins.methods.moea.fitness import Fitness

POPULATION_SIZE, REPEAT_COUNT = 60, 3


def measure_milliseconds(action: Callable[[], object]) -> float:
    durations = []
    for _ in range(REPEAT_COUNT):
        start_time = time.process_time()
        action()
        durations.append(time.process_time() - start_time)
    return 1000 * min(durations)


def compare_speed(X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    rng = np.random.default_rng(0)
    rows, features = (rng.random((POPULATION_SIZE, gene_count)) < 0.5 for gene_count in X.shape)
    features[np.arange(POPULATION_SIZE), rng.integers(X.shape[1], size=POPULATION_SIZE)] = True
    rows[0] = features[0] = True
    fitness = Fitness(imbauto.AdaptedLearner(C45()), Rows(X, y), np.ones(len(y), dtype=bool))
    X_float32 = X.astype(np.float32)

    def score_with_scikit_learn(row_mask: np.ndarray, column_mask: np.ndarray) -> float:
        tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
        X_selected = X_float32[:, column_mask]
        return fitness.score_weights @ (
            tree.fit(X_selected[row_mask], y[row_mask]).predict(X_selected) == y
        )

    imbauto_ms = measure_milliseconds(lambda: list(map(fitness, rows, features)))
    peer_ms = measure_milliseconds(lambda: list(map(score_with_scikit_learn, rows, features)))
    return {"imbauto ms": imbauto_ms, "scikit-learn ms": peer_ms, "ratio": peer_ms / imbauto_ms}


def main() -> None:
    corpus = make_parser(__doc__).parse_args().corpus
    results = []
    for name in read_manifest(corpus).query("suite == 'keel36'").index:
        table, labels = load_dataset(corpus, name)
        X = pd.get_dummies(table).to_numpy(float)
        results.append(
            {"dataset": name, "rows": len(X), **compare_speed(X, pd.factorize(labels)[0])}
        )
    timings = pd.DataFrame(results).sort_values("ratio")
    report_results("moea_speed", timings)
    overall_speedup = timings["scikit-learn ms"].sum() / timings["imbauto ms"].sum()
    print(
        f"\nMedian ratio {timings['ratio'].median():.1f}; ratio of total times "
        f"{overall_speedup:.1f}."
    )


if __name__ == "__main__":
    main()

"""Check that the measures predict a classifier's gmean, and that their error bounds hold.

The published results are read from the directory `reference` beside the corpus.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from corpus import load_dataset, make_parser, read_manifest, report_results
from imblearn.metrics import geometric_mean_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import imbauto
from imbauto.studies.complexity.result import Complexity

PER_CLASS_MEASURES = ["F2", "F3", "F4", "N1", "N2", "N3", "N4", "T1", "L1", "L2", "L3"]
DRAWS_PER_SCENARIO = 3
TEST_ROWS_PER_CLASS = 2_000
SAMPLE_SIZE = 3_000


def compute_correlations(complexities: list[Complexity], gmeans) -> pd.DataFrame:
    aggregations = {
        "overall": [result.overall for result in complexities],
        "minority": [result.per_class[result.positive] for result in complexities],
        "gmean combination": [result.gmean for result in complexities],
    }
    names = ["F1", *PER_CLASS_MEASURES, "CM", "wCM", "dwCM", "BI3"]
    table = pd.DataFrame(
        {
            aggregation: pd.DataFrame(values, range(len(complexities)), names).corrwith(
                pd.Series(gmeans)
            )
            for aggregation, values in aggregations.items()
        }
    )
    table.loc["mean of F2 to L3"] = table.loc[PER_CLASS_MEASURES].mean()
    return table.reset_index(names="measure")


def evaluate_published(corpus: Path) -> pd.DataFrame:
    """Correlate with the gmean that Barella's best tuned classifier reached on each dataset."""
    results = pd.read_csv(corpus.parent / "reference" / "published_exp1.csv", index_col="dataset")
    complexities, shuffled_complexities = [], []
    for name in results.index:
        X, y = load_dataset(corpus, name)
        integer_columns = [
            column for column in X if X[column].dtype.kind != "f" or (X[column] % 1 == 0).all()
        ]
        X = X.drop(columns=[column for column in integer_columns if X[column].is_unique])
        complexities.append(imbauto.complexity(X, y, positive="minority"))
        order = np.random.default_rng(0).permutation(len(y))
        shuffled_complexities.append(
            imbauto.complexity(X.iloc[order], y.iloc[order], "N3", positive="minority")
        )
    gmeans = results["gmean"].to_numpy()
    shuffled_correlations = compute_correlations(shuffled_complexities, gmeans).query(
        "measure == 'N3'"
    )
    return pd.concat(
        [
            compute_correlations(complexities, gmeans),
            shuffled_correlations.assign(measure="N3, rows shuffled"),
        ]
    )


def evaluate_gaussians(_: Path) -> pd.DataFrame:
    """Correlate with the test gmean of an RBF SVM over the thesis's 180 scenarios."""
    scenarios = product([10, 50, 100, 500, 1000], [0, 0.5, 1, 1.5, 2, 4], [2, 3, 5], [False, True])
    complexities, gmeans = [], []
    for seed, (minority_count, distance, dimensions, is_dense) in enumerate(
        [*scenarios] * DRAWS_PER_SCENARIO
    ):
        ratio = TEST_ROWS_PER_CLASS // minority_count
        X, y, X_test, y_test = imbauto.make_gaussians(
            minority_count,
            distance,
            dimensions,
            dense=is_dense,
            test_ratio=ratio,
            random_state=seed,
        )
        model = make_pipeline(StandardScaler(), SVC(gamma=1 / dimensions)).fit(X, y)
        test_samples = [X_test[y_test == label][:TEST_ROWS_PER_CLASS] for label in (0, 1)]
        gmeans.append(
            np.sqrt(
                np.prod([np.mean(model.predict(test_samples[label]) == label) for label in (0, 1)])
            )
        )
        complexities.append(imbauto.complexity(X, y, positive=1))
    return compute_correlations(complexities, gmeans)


def evaluate_sampling(corpus: Path) -> pd.DataFrame:
    """Compare sampled with exact values, on one table of each family with 10,000 to 50,000 rows."""
    datasets = read_manifest(corpus).query("10_000 <= rows <= 50_000 and features <= 60")
    deviations, errors = [], []
    for name in datasets.drop_duplicates("family").index:
        X, y = load_dataset(corpus, name)
        exact_complexity, sampled_complexity = (
            imbauto.complexity(X, y, max_rows=max_rows) for max_rows in (None, SAMPLE_SIZE)
        )
        deviations.append(
            (sampled_complexity.per_class - exact_complexity.per_class).abs()[
                exact_complexity.positive
            ]
        )
        errors.append(
            np.hypot(sampled_complexity.per_class_error, exact_complexity.per_class_error)[
                exact_complexity.positive
            ]
        )
    deviations, errors = pd.DataFrame(deviations), pd.DataFrame(errors)
    print(f"{len(deviations)} tables")
    table = {
        "mean miss": deviations.mean(),
        "largest miss": deviations.max(),
        "mean stated error": errors.mean(),
        "share within it": (deviations <= errors + 1e-9).where(errors.notna()).mean().astype(float),
        "error unknown": errors.isna().sum(),
    }
    return pd.DataFrame(table).reset_index(names="measure")


def evaluate_rates(corpus: Path) -> pd.DataFrame:
    """Cross-validate the chosen rate against fixed ones, on one small table of each family."""
    datasets = read_manifest(corpus).query(
        "classes == 2 and rows <= 1_500 and minority_fraction < 0.25"
        " and rows * minority_fraction >= 15"
    )
    scores = []
    for name in datasets.drop_duplicates("family").index:
        X, y = load_dataset(corpus, name)
        folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
        for resampler in ("random_under", "smote"):
            variants = {
                "rate 0": "",
                "rate 0.5": f"{resampler}(rate=0.5)+",
                "rate 1": f"{resampler}+",
                "auto_rate": f"auto_rate+{resampler}+",
            }
            row = {"resampler": resampler}
            for variant, steps in variants.items():
                model = imbauto.make_pipeline(f"{steps}c45", X, y)
                predicted_labels = y.to_numpy().copy()
                for train_rows, test_rows in folds:
                    predicted_labels[test_rows] = model.fit(
                        X.iloc[train_rows], y.iloc[train_rows]
                    ).predict(X.iloc[test_rows])
                row[variant] = geometric_mean_score(y, predicted_labels)
            scores.append(row)
    print(f"{len(scores) // 2} tables")
    return pd.DataFrame(scores).groupby("resampler", as_index=False).mean()


if __name__ == "__main__":
    functions = evaluate_published, evaluate_gaussians, evaluate_sampling, evaluate_rates
    parts = {function.__name__.removeprefix("evaluate_"): function for function in functions}
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    for name in arguments.only or parts:
        report_results(f"measures_{name}", parts[name](arguments.corpus))

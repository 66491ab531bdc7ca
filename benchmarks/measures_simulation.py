"""Score the simulated measures on held-out families. With --ship, also rebuild the regressors."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from corpus import load_dataset, make_parser, read_manifest, report_results
from sklearn.model_selection import GroupKFold

import imbauto
import imbauto_registry
from imbauto.data.preparation import prepare_task
from imbauto.data.subsampling import take_class_quotas
from imbauto.data.task import Task
from imbauto.pipelines.builder import make_context
from imbauto.pipelines.sampling import resample
from imbauto.profiling import Geometry
from imbauto.profiling.measure_runner import run_measures
from imbauto.profiling.sampling import allocate_proportionally
from imbauto.profiling.simulation import (
    SHIPPED_FILE,
    SIMULATED_MEASURES,
    TARGETS,
    Simulator,
    compute_cheap_features,
)

CATALOG = imbauto.load_catalog()
THESIS_MEASURES = SIMULATED_MEASURES[:11]
RESAMPLERS = ["random_under", "random_over", "smote"]
MAX_ROWS, MAX_VARIANT_ROWS, MAX_COLUMNS = 10_000, 4_000, 120
VARIANT_COUNT = 8


def subsample_task(
    task: Task, quotas: np.ndarray, column_count: int, rng: np.random.Generator
) -> Task:
    column_indices = np.sort(rng.permutation(len(task.features))[:column_count])
    subsample = task.take(take_class_quotas(rng.permutation(len(task.y)), task.y, quotas))
    names, levels = (
        tuple(values[j] for j in column_indices) for values in (task.features, task.levels)
    )
    return replace(
        subsample, X=subsample.X[:, column_indices], features=names, levels=levels, groups=None
    )


def resample_task(task: Task, name: str, rate: float, rng: np.random.Generator) -> Task:
    spec, context = CATALOG.find(imbauto.ResamplerSpec, name), make_context(task, seed=0)
    sample = resample(spec.factory(context, rate=rate), task.X, task.y, context, spec.requirements)
    resampled_task = replace(task, X=sample.X, y=sample.y, rows=sample.sources)
    return resampled_task.take(rng.permutation(len(sample.y)))


def generate_versions(full_task: Task) -> Iterator[tuple[str, Task]]:
    """Yield a task unchanged, resampled, and as random subsamples used only for training."""
    rng = np.random.default_rng(0)
    task = subsample_task(
        full_task, allocate_proportionally(full_task.class_counts, MAX_ROWS), MAX_COLUMNS, rng
    )
    yield "untreated", task
    is_binary = len(task.classes) == 2
    if is_binary:
        yield from ((name, resample_task(task, name, 1.0, rng)) for name in RESAMPLERS)
    for variant in range(VARIANT_COUNT):
        counts = allocate_proportionally(task.class_counts, MAX_VARIANT_ROWS)
        quotas = np.maximum(counts * rng.uniform(0.2, 1, len(counts)), 4).astype(int)
        column_count = max(2, round(len(task.features) * rng.uniform(0.2, 1.1)))
        subsample = subsample_task(task, quotas, column_count, rng)
        minority_class = subsample.class_counts.argmin()
        subsample = replace(
            subsample, positive=int(minority_class if is_binary else rng.integers(len(counts)))
        )
        if is_binary and variant % 4 == 0:
            subsample = resample_task(subsample, rng.choice(RESAMPLERS), rng.uniform(0.1, 1), rng)
        yield "part", subsample


def measure_corpus(corpus: Path) -> pd.DataFrame:
    specs = [CATALOG.find(imbauto.MeasureSpec, name) for name in SIMULATED_MEASURES]
    rows = []
    for name, family in read_manifest(corpus)["family"].items():
        for version, task in generate_versions(
            prepare_task(*load_dataset(corpus, name), checks=False)[1]
        ):
            geometry = Geometry(task)
            if not len(geometry.columns):
                continue
            row = {"dataset": name, "family": family, "version": version}
            is_other_class = np.arange(len(task.classes)) != task.positive
            for measure, measurement in run_measures(geometry, specs, CATALOG).measurements.items():
                row[f"{measure}_minority"] = measurement.per_class[task.positive]
                row[f"{measure}_majority"] = np.average(
                    measurement.per_class, weights=task.class_counts * is_other_class
                )
            rows.append(row | compute_cheap_features(task, CATALOG, seed=0, threads=1))
    return pd.DataFrame(rows)


def fit_simulator(tables: pd.DataFrame) -> Simulator:
    # Variants of one family are correlated, so its weight grows sublinearly with their number.
    weights = tables.groupby("family")["dataset"].transform("nunique") ** -0.5
    return Simulator.fit(tables.filter(like="."), tables, weights.to_numpy())


def predict_held_out(tables: pd.DataFrame) -> pd.DataFrame:
    folds = GroupKFold(10, shuffle=True, random_state=0).split(tables, groups=tables["family"])
    predictions = [
        fit_simulator(tables.iloc[train_rows]).predict(tables.iloc[test_rows])
        for train_rows, test_rows in folds
    ]
    return pd.concat(predictions).sort_index()


def compute_correlations(tables: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    index = pd.MultiIndex.from_frame(tables[["version", "dataset"]])
    exact_measures, estimates = tables[TARGETS].set_index(index), estimates.set_index(index)
    baseline, estimated_measures = exact_measures.loc["untreated"], estimates.loc["untreated"]
    is_large = tables.loc[tables["version"] == "untreated", "size.rows"].to_numpy() > 2_000
    columns = {
        "r": baseline.corrwith(estimated_measures),
        "r above 2,000 rows": baseline[is_large].corrwith(estimated_measures),
    }
    for name in RESAMPLERS:
        change = exact_measures.loc[name] - baseline
        with np.errstate(invalid="ignore"):
            correlations = change.corrwith(estimates.loc[name] - estimated_measures)
        columns[f"r of change, {name}"] = correlations.where(change.std() > 1e-9)
    table = pd.DataFrame(columns)
    for side in ("minority", "majority"):
        table.loc[f"mean {side}"] = table.loc[[f"{name}_{side}" for name in THESIS_MEASURES]].mean()
    print(
        f"{len(baseline)} datasets of {tables['family'].nunique()} families; {is_large.sum()} large"
    )
    return table.filter(regex="minority|mean", axis=0).reset_index(names="measure")


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--ship", action="store_true")
    parser.add_argument("--reuse", action="store_true", help="keep the last run's exact measures")
    arguments = parser.parse_args()
    cache_path = Path(tempfile.gettempdir()) / "imbauto-simulation-tables.parquet"
    if not arguments.reuse:
        measure_corpus(arguments.corpus).to_parquet(cache_path)
    tables = pd.read_parquet(cache_path)
    estimates = predict_held_out(tables)
    report_results("measures_simulation", compute_correlations(tables, estimates))
    if arguments.ship:
        errors = (estimates - tables[TARGETS]).abs()[tables["version"] == "untreated"]
        simulator = replace(fit_simulator(tables), errors=errors.quantile(0.95).to_numpy())
        simulator.save(Path(imbauto_registry.__file__).with_name(SHIPPED_FILE))

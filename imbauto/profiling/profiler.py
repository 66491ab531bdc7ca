"""Compute the recommender's meta-features, at a cost that is bounded for any table size."""

from dataclasses import replace
from functools import cache

import numpy as np

from imbauto.arrays import Ints
from imbauto.data.subsampling import take_class_quotas
from imbauto.data.task import Task
from imbauto.evaluation.report import Profile
from imbauto.notices import Notice
from imbauto.plugin.catalog import BUILT_IN, Catalog, list_plugins
from imbauto.plugin.specs import MeasureSpec
from imbauto.profiling.columns import Columns
from imbauto.profiling.geometry import Geometry
from imbauto.profiling.measure_runner import MeasureResults, run_measures, to_finite_or_nan
from imbauto.profiling.measurement import Measurement
from imbauto.profiling.sampling import (
    SampleLimits,
    allocate_favouring_positive,
    allocate_proportionally,
)
from imbauto.profiling.summary import summarise_difficulty

MAX_COLUMNS = 80
# Several measures fit a model, or pass over the table, once for each class.
MAX_MEASURED_CLASSES = 64
SAMPLED_CLASSES = 16
MAX_CELLS = 1_500_000
MAX_ROWS = 100_000
MAX_EXACT_ROWS = 2_500
MIN_MINORITY_ROWS = 50
COLUMN_SELECTION_ROWS = 1_000


def compute_profile(task: Task, catalog: Catalog, *, seed: int = 0, threads: int = 1) -> Profile:
    """Run every measure of the catalog on a shuffled sample of the task."""
    specs = catalog.specs(MeasureSpec)
    measured_task = _sample_classes(task, seed)
    geometry = make_bounded_geometry(measured_task, seed=seed, threads=threads)
    if len(geometry.columns):
        results = run_measures(geometry, specs.values(), catalog)
    else:
        results = MeasureResults(notices=[Notice("constant", "All columns are constant.")])

    meta_features = compute_size_features(task) | results.meta_features
    per_class, overall_values, gmean_values = {}, {}, {}
    is_present = measured_task.class_counts > 0
    for name, spec in specs.items():
        measurement = results.measurements.get(name, Measurement(np.full(is_present.sum(), np.nan)))
        values = np.full(len(is_present), np.nan)
        values[is_present] = measurement.per_class
        features = {}
        if spec.scope in ("classes", "table"):
            features[f"overall.{name}"] = overall_values[name] = measurement.overall
        if spec.scope in ("classes", "minority"):
            per_class[name] = values.tolist()
            features[f"per_class.{name}_minority"] = values[task.positive]
        if spec.scope == "classes":
            is_other_class = is_present & (np.arange(len(is_present)) != task.positive)
            majority_value = np.average(
                values[is_other_class], weights=task.class_counts[is_other_class]
            )
            features[f"per_class.{name}_majority"] = majority_value
            if spec.bounded:
                features[f"per_class.{name}_gmean"] = gmean_values[name] = measurement.gmean
        meta_features |= {key: to_finite_or_nan(value) for key, value in features.items()}

    is_sampled = len(geometry.asked) < len(task.y) or len(task.features) > MAX_COLUMNS
    summary = summarise_difficulty(task, per_class)
    notices = tuple(results.notices)
    return Profile(
        meta_features, per_class, overall_values, gmean_values, summary, is_sampled, notices
    )


@cache
def warm_up_kernels() -> None:
    """Load the kernels of `compute_profile`, compiling them on first use."""
    built_in_entries = tuple(entry for entry in list_plugins()[0] if entry.package == BUILT_IN)
    compute_profile(make_warm_up_task(), Catalog(built_in_entries))


def make_warm_up_task() -> Task:
    rows = np.arange(40)
    X = np.column_stack([rows, rows % 3]).astype(float)
    return Task(X, (rows > 30).astype(int), ("a", "b"), (0, 0), np.arange(2), 1, rows)


def compute_size_features(task: Task) -> dict[str, float]:
    """Return the size meta-features of the full table."""
    row_count, column_count = task.X.shape
    counts = task.class_counts[task.class_counts > 0]
    minority_count = task.class_counts[task.positive]
    features = {
        "rows": row_count,
        "columns": column_count,
        "classes": len(counts),
        "minority_rows": minority_count,
        "majority_rows": row_count - minority_count,
        "minority_share": minority_count / row_count,
        "imbalance_ratio": counts.max() / counts.min(),
        "rows_per_column": row_count / column_count,
        "minority_rows_per_column": minority_count / column_count,
        "categorical_share": task.categorical.mean(),
        "gap_share": np.count_nonzero(np.isnan(task.X)) / task.X.size,
    }
    return {f"size.{name}": float(value) for name, value in features.items()}


def make_bounded_geometry(
    task: Task, *, seed: int, threads: int, max_exact_rows: int = MAX_EXACT_ROWS
) -> Geometry:
    """Shuffle the rows, so that their order cannot break ties, and subsample the table.

    A table of up to `max_exact_rows` rows is not subsampled, and every row is a query row.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(task.y))
    columns = _choose_columns(task, order, rng)
    is_present = task.class_counts > 0
    class_count = int(is_present.sum())
    # Some measures pass over the table once for each class.
    row_limit = np.clip(2 * MAX_CELLS // (len(columns) * class_count), max_exact_rows, MAX_ROWS)
    quotas = allocate_proportionally(task.class_counts, int(row_limit), MIN_MINORITY_ROWS)
    rows = take_class_quotas(order, task.y, quotas)
    class_codes = np.cumsum(is_present) - 1
    X = task.X[rows] if len(columns) == len(task.features) else task.X[np.ix_(rows, columns)]
    sample = Task(
        X=X,
        y=class_codes[task.y[rows]],
        features=tuple(task.features[column_index] for column_index in columns),
        levels=tuple(task.levels[column_index] for column_index in columns),
        classes=task.classes[is_present],
        positive=int(class_codes[task.positive]),
        rows=task.rows[rows],
    )
    limits = SampleLimits(
        max_query_rows=max_exact_rows if len(rows) <= max_exact_rows else 1_000,
        max_subsample_rows=2_000,
        max_training_rows=max_exact_rows if class_count == 2 else max(4_000 // class_count, 300),
        max_synthetic_points=800,
        max_class_pairs=6,
        max_levels=60,
    )
    return Geometry(sample, seed=seed, threads=threads, limits=limits)


def _sample_classes(task: Task, seed: int) -> Task:
    """Of over `MAX_MEASURED_CLASSES` classes, keep the positive one and a sample of the others."""
    other_classes = np.setdiff1d(np.flatnonzero(task.class_counts), task.positive)
    if len(other_classes) < MAX_MEASURED_CLASSES:
        return task
    counts = task.class_counts[other_classes]
    selected_classes = np.random.default_rng(seed).choice(
        other_classes, SAMPLED_CLASSES - 1, replace=False, p=counts / counts.sum()
    )
    return task.take(np.flatnonzero(np.isin(task.y, [task.positive, *selected_classes])))


def _choose_columns(task: Task, order: Ints, rng: np.random.Generator) -> Ints:
    """Select a wide table's most discriminative columns, and as many at random."""
    column_count = len(task.features)
    if column_count <= MAX_COLUMNS:
        return np.arange(column_count)
    quotas = allocate_favouring_positive(task.class_counts, COLUMN_SELECTION_ROWS, task.positive)
    sample = task.take(take_class_quotas(order, task.y, quotas))
    columns = Columns.from_task(replace(sample, levels=(0,) * column_count))
    values = columns.values - columns.values.mean(axis=1, keepdims=True)
    separation = np.abs(values[:, sample.y == task.positive].sum(axis=1)) / values.std(axis=1)
    ranked_columns = columns.positions[np.argsort(-separation, kind="stable")]
    best_columns, other_columns = np.split(ranked_columns, [MAX_COLUMNS // 2])
    selected_columns = np.concatenate([best_columns, rng.permutation(other_columns)])[:MAX_COLUMNS]
    return np.sort(selected_columns) if len(selected_columns) else np.arange(MAX_COLUMNS)

"""Compute the complexity measures of each class of a table."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from imbauto.data.parsing.cells import format_count
from imbauto.data.preparation import prepare_task
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice, emit_warnings
from imbauto.pipelines.builder import featurize_task
from imbauto.plugin.catalog import Catalog, load_catalog
from imbauto.plugin.specs import MeasureSpec
from imbauto.profiling.geometry import Geometry
from imbauto.profiling.measure_runner import MeasureResults, run_measures
from imbauto.profiling.sampling import SampleLimits
from imbauto.profiling.simulation import SIMULATED_MEASURES, simulate_measures
from imbauto.profiling.summary import summarise_difficulty
from imbauto.reporting.json_encoding import to_json
from imbauto.seeds import resolve_seed
from imbauto.studies.complexity.hardest_rows import (
    find_hardest_rows,
    make_empty_table,
    make_tie_notices,
)
from imbauto.studies.complexity.rare_levels import merge_rare_levels
from imbauto.studies.complexity.result import Complexity, Mode
from imbauto.tracking.config import Tracking
from imbauto.tracking.runs import Run, open_run
from imbauto.workers.pool import count_workers

MIN_SAMPLED_ROWS = 100
# The positive class gets 3/4 of the query rows, which bounds a fraction's error at about 0.02.
MAX_QUERY_ROWS = 2_800
MAX_LEVELS = 2_000
VALIDATION_NOTICE_KINDS = ("copies", "entity")


def complexity(
    X: Any,
    y: Any,
    measures: str | Iterable[str] | None = None,
    max_rows: int | None = None,
    random_state: int | None = 0,
    *,
    simulated: bool = False,
    positive: Any = None,
    n_jobs: int | None = -1,
    tracking: bool | Tracking = False,
) -> Complexity:
    """Measure the data complexity of each class of a table.

    Parameters
    ----------
    X, y
        Any table and its labels. Every column is measured, but in one with many levels, such as
        free text or an identifier, the rare levels count as one.
    measures : str or list of str, optional
        Names such as ``"N3"``; by default, all that are installed.
    max_rows : int, optional
        In a longer table, search the neighbours of at most this many rows, though still among all
        rows. By default the measures are exact, at a cost that grows with the square of the rows.
    random_state : int, optional
        For the sample, and for the synthetic points of N4 and L3.
    simulated : bool
        Predict the per-class measures from meta-features, at a small cost for any size.
    positive : label, optional
        The positive class; by default, the rarest.
    n_jobs : int
        Threads; -1 for all. They never change a result.
    tracking : bool or Tracking
        Log the result as an MLflow run.
    """
    seed = resolve_seed(random_state)
    with open_run(tracking, "measure") as run:
        _, task = featurize_task(*prepare_task(X, y, positive=positive, checks=False), seed=seed)
        result = measure_task(
            task,
            measures=measures,
            max_rows=max_rows,
            simulated=simulated,
            seed=seed,
            n_jobs=n_jobs,
        )
        emit_warnings(result.notices)
        if tracking:
            run.link_table(X)
            log_complexity(run, result, seed)
    return result


def log_complexity(run: Run, result: Complexity, seed: int) -> None:
    """Log the measures to MLflow, without any per-row values."""
    minority_values = result.per_class[result.positive]
    aggregates = {"minority": minority_values, "gmean": result.gmean, "overall": result.overall}
    run.log(
        params={"mode": result.mode, "positive": result.positive, "seed": seed},
        metrics={
            f"{name}_{aggregate}": value
            for aggregate, values in aggregates.items()
            for name, value in values[np.isfinite(values)].items()
        },
        artifacts={"complexity.json": to_json(result.to_dict(hardest=0))},
    )


def measure_task(
    task: Task,
    *,
    measures: str | Iterable[str] | None,
    max_rows: int | None,
    simulated: bool,
    seed: int,
    n_jobs: int | None,
) -> Complexity:
    """Measure a prepared task. The arguments are those of `complexity`."""
    catalog, thread_count = load_catalog(), count_workers(n_jobs)
    specs = _select_specs(catalog, measures, simulated)
    task = merge_rare_levels(task)
    geometry = Geometry(task, seed=seed, threads=thread_count, limits=_make_limits(max_rows, task))
    if not len(geometry.columns):
        raise ImbAutoError(
            "X must have at least 1 feature that varies; got only constant, empty or identifier "
            "columns."
        )

    mode: Mode = "simulated" if simulated else "sampled" if geometry.limits else "exact"
    if simulated:
        results = MeasureResults(simulate_measures(task, catalog, seed=seed, threads=thread_count))
    else:
        results = run_measures(geometry, specs, catalog)
    notices = [*_make_table_notices(task), *_make_singleton_notices(task), *results.notices]
    hardest_rows = make_empty_table()
    if geometry.has_neighbours:
        hardest_rows = find_hardest_rows(geometry)
        notices += make_tie_notices(geometry)

    per_class, class_errors, overall_values, overall_errors, gmeans = {}, {}, {}, {}, {}
    for spec in specs:
        if (measurement := results.measurements.get(spec.name)) is None:
            continue
        if spec.scope != "table":
            per_class[spec.name] = measurement.per_class
            class_errors[spec.name] = measurement.per_class_error + 0 * measurement.per_class
        if spec.scope != "minority" and not simulated:
            overall_values[spec.name] = measurement.overall
            overall_errors[spec.name] = measurement.overall_error
        if spec.scope == "classes" and spec.bounded:
            gmeans[spec.name] = measurement.gmean
    # An Index cannot hold float16.
    labels = pd.Index(task.classes, float if task.classes.dtype == np.float16 else None)
    class_values = {name: values.tolist() for name, values in per_class.items()}
    return Complexity(
        per_class=pd.DataFrame(per_class, labels, dtype=float).T,
        overall=pd.Series(overall_values, name="overall", dtype=float),
        gmean=pd.Series(gmeans, name="gmean", dtype=float),
        per_class_error=pd.DataFrame(class_errors, labels, dtype=float).T,
        overall_error=pd.Series(overall_errors, dtype=float),
        mode=mode,
        class_counts=pd.Series(task.class_counts, labels, name="rows"),
        positive=labels.tolist()[task.positive],
        verdict=summarise_difficulty(task, class_values),
        hardest=hardest_rows,
        notices=tuple(notices),
    )


def _select_specs(
    catalog: Catalog, measures: str | Iterable[str] | None, is_simulated: bool
) -> list[MeasureSpec]:
    available_specs = {
        name: spec
        for name, spec in catalog.specs(MeasureSpec).items()
        if (name in SIMULATED_MEASURES if is_simulated else spec.scope != "meta-features")
    }
    if measures is None:
        return list(available_specs.values())
    names = [measures] if isinstance(measures, str) else list(dict.fromkeys(measures))
    if not names or any(name not in available_specs for name in names):
        purpose = " with simulated=True" if is_simulated else ""
        raise ImbAutoError(
            f"measures{purpose} must be one or more of {', '.join(available_specs)}; got {names!r}."
        )
    return [available_specs[name] for name in names]


def _make_limits(max_rows: int | None, task: Task) -> SampleLimits | None:
    row_count = len(task.y)
    if max_rows is None:
        return None
    if not isinstance(max_rows, Integral) or max_rows < min(row_count, MIN_SAMPLED_ROWS):
        raise ImbAutoError(f"max_rows must be an integer >= {MIN_SAMPLED_ROWS}; got {max_rows!r}.")
    if max_rows >= row_count:
        return None
    return SampleLimits(
        max_query_rows=min(max_rows, MAX_QUERY_ROWS),
        max_subsample_rows=min(max_rows, 10_000),
        max_training_rows=20_000,
        max_synthetic_points=min(max_rows, 600),
        max_class_pairs=45,
        max_levels=MAX_LEVELS if sum(task.levels) > MAX_LEVELS else None,
        should_refit=True,
    )


def _make_table_notices(task: Task) -> list[Notice]:
    """Return the notices of the data checks, except those of `VALIDATION_NOTICE_KINDS`."""
    notices = [notice for notice in task.notices if notice.kind not in VALIDATION_NOTICE_KINDS]
    if task.groups is not None:
        duplicates = format_count(len(task.y) - len(np.unique(task.groups)), "duplicate row")
        message = (
            f"Found {duplicates}, and measured them too. A row's nearest neighbour is then its own "
            "copy, so a class can look easier than it is."
        )
        notices.append(Notice("copies", message))
    return notices


def _make_singleton_notices(task: Task) -> list[Notice]:
    return [
        Notice("lone_row", f"Class '{label}' has one row, so its measures are unreliable.")
        for label in task.classes[task.class_counts == 1]
    ]

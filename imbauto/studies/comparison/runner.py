"""`compare`: cross-validate named candidates on each dataset, with the search's scheduler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from imbauto.data.preparation import prepare_task
from imbauto.errors import ImbAutoError
from imbauto.evaluation.folds import DEFAULT_FOLD_COUNT
from imbauto.evaluation.report import summarise_data
from imbauto.notices import Notice, emit_warnings
from imbauto.pipelines.builder import check_candidates
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import Catalog, load_catalog
from imbauto.reporting.progress import show_progress
from imbauto.search.featurized_study import featurize_study
from imbauto.search.planning import Plan, apply_plan, read_cv
from imbauto.search.scheduler import Study, run_candidates
from imbauto.seeds import resolve_seed
from imbauto.studies.comparison.cells import Cell, make_cell
from imbauto.studies.comparison.datasets import ReadOptions, name_datasets
from imbauto.studies.comparison.result import Comparison, check_metric
from imbauto.studies.comparison.run_logging import get_metric_key, log_cell, log_comparison
from imbauto.tracking.config import Tracking
from imbauto.tracking.datasets import make_training_dataset
from imbauto.tracking.records import Dataset
from imbauto.tracking.runs import Run, open_run
from imbauto.workers.pool import Pool, open_pool

# Five pairs can never reach p < 0.05, so a single dataset gets more folds.
SINGLE_DATASET_FOLD_COUNT = 10


def compare(
    datasets: Any,
    candidates: Sequence[str],
    *,
    metric: str = "gmean",
    tuned: bool = False,
    target: str | None = None,
    drop: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    positive: Any = None,
    groups: Any = None,
    times: Any = None,
    sample_weight: Any = None,
    cv: Any = None,
    fold_seconds: float = 300,
    random_state: int | None = 0,
    n_jobs: int | None = -1,
    scheduler: str | None = None,
    tracking: bool | Tracking = True,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate named candidates on shared folds, rank them, and test which differ.

    Parameters
    ----------
    datasets : (X, y), file, list of them, or dict of them by name
        A file may also be ``"openml:<id>"``. Each dataset gets the checks that `fit` makes.
    candidates : list of str
        Names such as ``"smote+lightgbm"``.
    metric : str
        The ranking metric. All metrics are stored, and `Comparison.by` selects another.
    tuned : bool
        Rank by the scores after calibration and with a tuned threshold, rather than by each
        pipeline's uncalibrated ones. Both are stored.
    target, drop, encoding, sheet
        For files: the label column, the columns to exclude, and how to open them.
    positive, groups, times, sample_weight
        As in `ImbAutoClassifier` and its `fit`. With several datasets, name the columns.
    cv : int, splitter or list of (train, test), optional
        By default 5 stratified folds, or 10 if there is only one dataset.
    fold_seconds : float
        The timeout per fold. A candidate that exceeds it gets no score on that dataset.
    random_state, n_jobs, scheduler, tracking, verbose
        As in `ImbAutoClassifier`.

    Returns
    -------
    Comparison
        After Ctrl-C, it holds the cells that had finished.
    """
    check_metric(metric)
    if not fold_seconds > 0:
        raise ImbAutoError(f"fold_seconds must be > 0; got {fold_seconds!r}.")
    sources, catalog = name_datasets(datasets), load_catalog()
    parsed_candidates = check_candidates(candidates, catalog)
    if not parsed_candidates:
        raise ImbAutoError(f"candidates must list at least one name; got {candidates!r}.")
    default_cv = DEFAULT_FOLD_COUNT if len(sources) > 1 else SINGLE_DATASET_FOLD_COUNT
    options = ReadOptions(target, [drop] if isinstance(drop, str) else drop, encoding, sheet)
    row_data = {"groups": groups, "times": times, "sample_weight": sample_weight}
    task_arguments = {"positive": positive, **row_data}
    cv, seed = default_cv if cv is None else cv, resolve_seed(random_state)
    metric_key = get_metric_key(metric, tuned)
    config = _ComparisonConfig(
        parsed_candidates, catalog, options, task_arguments, cv, seed, fold_seconds, metric_key
    )
    with open_pool(n_jobs, scheduler) as pool, open_run(tracking, "compare") as run:
        run.set_subject(", ".join(sources), metric_key)
        cells, notices = _collect_cells(sources, config, pool, run, verbose)
        names = tuple(candidate.name for candidate in parsed_candidates)
        comparison = Comparison(tuple(sources), names, cells, metric, tuned, notices)
        if tracking:
            log_comparison(run, comparison, config.seed)
    return replace(comparison, run_id=run.id)


@dataclass(frozen=True, eq=False)
class _ComparisonConfig:
    """The configuration that all datasets of a comparison use."""

    candidates: Sequence[Candidate]
    catalog: Catalog
    read_options: ReadOptions
    task_arguments: dict[str, Any]
    cv: Any
    seed: int
    fold_seconds: float
    metric_key: str

    def make_study(self, name: str, source: Any) -> tuple[Study, Dataset]:
        infer_folds = isinstance(self.cv, Integral | None)
        X, y = self.read_options.read(source)
        schema, task = prepare_task(
            X, y, **self.task_arguments, infer_folds=infer_folds, seed=self.seed
        )
        data = summarise_data(schema, task, y)
        dataset = make_training_dataset(replace(data, source=data.source or name), schema)
        full_plan = Plan(len(task.y), DEFAULT_FOLD_COUNT, 1, self.seed)
        task, folds, _ = apply_plan(task, full_plan, self.catalog, read_cv(self.cv, task))
        return featurize_study(schema, Study(task, folds, self.catalog, self.seed))[0], dataset


def _collect_cells(
    sources: dict[str, Any], config: _ComparisonConfig, pool: Pool, run: Run, verbose: bool
) -> tuple[tuple[Cell, ...], tuple[Notice, ...]]:
    """Return a cell for every dataset and candidate, in the order of the arguments."""
    cells = {
        (name, candidate.name): Cell(name, candidate.name, "stopped", "It was interrupted.")
        for name in sources
        for candidate in config.candidates
    }
    notices: list[Notice] = []
    try:
        with show_progress(verbose, "Comparing", len(cells)) as advance_progress:
            for cell in _score_cells(sources, config, pool, run, notices):
                cells[cell.dataset, cell.candidate] = cell
                advance_progress(f"{cell.candidate} on {cell.dataset}")
    except KeyboardInterrupt:
        if not any(cell.own for cell in cells.values()):
            raise
        notices.append(Notice("interrupted", "The comparison was interrupted before its end."))
        emit_warnings(notices[-1:])
    return tuple(cells.values()), tuple(notices)


def _score_cells(
    sources: dict[str, Any], config: _ComparisonConfig, pool: Pool, run: Run, notices: list[Notice]
) -> Iterator[Cell]:
    """Yield each cell as it ends. The cells of an invalid dataset are skipped."""
    errors = []
    for name, source in sources.items():
        try:
            study, dataset = config.make_study(name, source)
        except ImbAutoError as error:
            errors.append(error)
            if len(errors) == len(sources):
                raise errors[0] from None
            notices.append(Notice("unusable_dataset", f"Dataset {name} was skipped. {error}"))
            emit_warnings(notices[-1:])
            for candidate in config.candidates:
                yield Cell(name, candidate.name, "skipped", str(error))
            continue
        task_notices = study.task.notices
        new_notices = [Notice(notice.kind, f"{name}: {notice.message}") for notice in task_notices]
        emit_warnings(new_notices)
        notices += new_notices
        for trial, results in run_candidates(study, config.candidates, pool, config.fold_seconds):
            cell = make_cell(name, trial, results, study)
            log_cell(run, cell, trial, dataset, config.metric_key)
            yield cell

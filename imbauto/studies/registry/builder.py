"""Build a knowledge base: the same profile and search as a fit, over all candidates."""

import math
import re
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imbauto.data.io.reader import read_table, split_target
from imbauto.data.preparation import prepare_task
from imbauto.data.subsampling import take_class_quotas
from imbauto.data.task import Task, compute_digest
from imbauto.errors import ImbAutoError, ImbAutoWarning
from imbauto.evaluation.folds import Folds, make_folds
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.trial import FoldResults, Trial
from imbauto.evaluation.trial_scoring import score_trial
from imbauto.notices import Notice, emit_warnings
from imbauto.pipelines.builder import check_candidates, get_plugin_versions
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import Catalog
from imbauto.profiling.profiler import compute_profile
from imbauto.profiling.sampling import allocate_proportionally
from imbauto.recommender.knowledge_base import PROBE_FAMILY, KnowledgeBase
from imbauto.recommender.timing import TIMED, fit_timing_model, get_fit_size, predict_fit_seconds
from imbauto.search.candidate_queue import make_unscored_candidates
from imbauto.search.featurized_study import featurize_study
from imbauto.search.scheduler import Study, run_candidates
from imbauto.studies.registry.sources import Dataset
from imbauto.workers.pool import Pool

SAVE_INTERVAL_SECONDS = 20
MIN_ROWS_PER_CLASS = 60
MIN_TIMING_COUNT = 8
# The reasons recorded for a local and for a Dask worker. A crash may have an external cause.
_WORKER_CRASH = re.compile("^Its worker crashed|KilledWorker")


@dataclass(frozen=True)
class BuildSettings:
    """The scoring configuration for each dataset, which the manifest records.

    Attributes
    ----------
    max_rows : int
        A larger table is sampled in its classes' ratio, keeping at least 60 rows of each.
    fold_seconds : float
        The timeout of one fit, after which its trial is recorded as stopped.
    skip_over : float, optional
        A trial is skipped if its predicted seconds per fit exceed this.
    """

    max_rows: int = 8000
    folds: int = 4
    fold_seconds: float = 20.0
    seed: int = 0
    skip_over: float | None = None


@dataclass(frozen=True)
class BuildJob:
    """The output directory, candidates, settings and catalog of a build."""

    output_directory: Path
    candidates: Sequence[Candidate]
    settings: BuildSettings
    catalog: Catalog


def choose_candidates(names: Sequence[str], catalog: Catalog) -> list[Candidate]:
    """Parse `names`; if empty, return the shipped candidates and one per unscored plugin."""
    if names:
        return check_candidates(names, catalog)
    shipped_candidates = check_candidates(
        KnowledgeBase.shipped().trials["candidate"].unique(), catalog
    )
    return shipped_candidates + make_unscored_candidates(shipped_candidates, catalog)


def build_knowledge_base(
    job: BuildJob, datasets: Sequence[Dataset], pool: Pool, advance_progress: Callable[[str], None]
) -> KnowledgeBase:
    """Run the trials that the output directory lacks, saving every `SAVE_INTERVAL_SECONDS`."""
    knowledge_base = _open_output(job)
    for dataset in datasets:
        completed_candidates = _get_completed_candidates(knowledge_base, dataset.name)
        missing_candidates = [
            candidate for candidate in job.candidates if candidate.name not in completed_candidates
        ]
        pending_job = replace(job, candidates=missing_candidates)
        # A recorded dataset's size predicts its fit times, so it need not be read to skip it.
        if dataset.name in knowledge_base.datasets.index:
            pending_job = _drop_slow_candidates(
                pending_job, knowledge_base, knowledge_base.datasets.loc[dataset.name]
            )
        if pending_job.candidates:
            knowledge_base = _add_dataset(knowledge_base, dataset, pending_job, pool)
        advance_progress(dataset.name)
    if knowledge_base.datasets.empty:
        raise ImbAutoError("A build needs at least one usable dataset; got none.")
    knowledge_base = replace(
        knowledge_base,
        manifest=knowledge_base.manifest | {"left_out": _count_skipped(knowledge_base, job)},
    )
    knowledge_base.save(job.output_directory)
    return knowledge_base


def _get_completed_candidates(knowledge_base: KnowledgeBase, dataset_name: str) -> set[str]:
    """Return the candidates tried on a dataset, except those whose worker crashed."""
    is_selected = knowledge_base.trials["dataset"] == dataset_name
    trials = knowledge_base.trials[is_selected].to_dict("records")
    return {row["candidate"] for row in trials if not _WORKER_CRASH.search(str(row.get("reason")))}


def _drop_slow_candidates(
    job: BuildJob, knowledge_base: KnowledgeBase, size_measures: Mapping[str, Any]
) -> BuildJob:
    max_seconds = job.settings.skip_over
    if max_seconds is None or not job.candidates:
        return job
    trials = knowledge_base.trials
    timing_counts = trials.loc[trials["status"].isin(TIMED), "candidate"].value_counts()
    names = [candidate.name for candidate in job.candidates]
    names = [name for name in names if timing_counts.get(name, 0) >= MIN_TIMING_COUNT]
    seconds = (
        predict_fit_seconds(fit_timing_model(knowledge_base, names), size_measures) if names else ()
    )
    slow_names = {
        name
        for name, predicted_seconds in zip(names, seconds, strict=True)
        if predicted_seconds > max_seconds
    }
    candidates = [candidate for candidate in job.candidates if candidate.name not in slow_names]
    return replace(job, candidates=candidates)


def _count_skipped(knowledge_base: KnowledgeBase, job: BuildJob) -> dict[str, dict[str, float]]:
    """Return each candidate's count of datasets skipped as too slow, and its `skip_over` limit."""
    max_seconds = job.settings.skip_over
    limits = {
        name: entry["skip_over"]
        for name, entry in knowledge_base.manifest.get("left_out", {}).items()
    }
    limits |= {
        candidate.name: max_seconds for candidate in job.candidates if max_seconds is not None
    }
    # Cuts and probe tables are meant for only some of the candidates.
    datasets = knowledge_base.datasets.index[
        ~knowledge_base.is_cut & (knowledge_base.datasets["family"] != PROBE_FAMILY)
    ]
    trial_counts = knowledge_base.trials.loc[
        knowledge_base.trials["dataset"].isin(datasets), "candidate"
    ].value_counts()
    missing_counts = {name: len(datasets) - int(trial_counts.get(name, 0)) for name in limits}
    counts = ((name, count) for name, count in missing_counts.items() if count)
    return {name: {"datasets": count, "skip_over": limits[name]} for name, count in counts}


def _open_output(job: BuildJob) -> KnowledgeBase:
    knowledge_base = KnowledgeBase.load_or_create(job.output_directory)
    settings = asdict(job.settings)
    stored_settings = knowledge_base.manifest.get("settings", settings)
    for name in ("max_rows", "folds", "seed"):
        if stored_settings[name] != settings[name]:
            raise ImbAutoError(
                f"{job.output_directory} was built with {name} {stored_settings[name]}; "
                f"got {settings[name]}. Use the same value, or another output directory."
            )
    names = (candidate.name for candidate in job.candidates)
    plugins = knowledge_base.manifest.get("plugins", {}) | get_plugin_versions(names, job.catalog)
    return replace(
        knowledge_base,
        manifest=knowledge_base.manifest | {"settings": settings, "plugins": plugins},
    )


def _add_dataset(
    knowledge_base: KnowledgeBase, dataset: Dataset, job: BuildJob, pool: Pool
) -> KnowledgeBase:
    unusable_datasets = dict(knowledge_base.manifest.get("unusable", {}))
    unusable_datasets.pop(dataset.name, None)
    try:
        study, dataset_row = _open_study(dataset, job)
    except (ImbAutoError, OSError) as error:
        emit_warnings([Notice("unusable", f"The dataset {dataset.name} was skipped: {error}")])
        unusable_datasets[dataset.name] = str(error)
        knowledge_base = replace(
            knowledge_base, manifest=knowledge_base.manifest | {"unusable": unusable_datasets}
        )
        knowledge_base.save(job.output_directory)
        return knowledge_base
    is_new = dataset.name not in knowledge_base.datasets.index
    if not is_new and knowledge_base.datasets.loc[dataset.name, "digest"] != dataset_row["digest"]:
        raise ImbAutoError(
            f"{dataset.name} has changed since it was added to {job.output_directory}; expected "
            f"the digest {knowledge_base.datasets.loc[dataset.name, 'digest']}, "
            f"got {dataset_row['digest']}. Rename the new table."
        )
    manifest = knowledge_base.manifest | {"unusable": unusable_datasets}
    datasets = pd.DataFrame([dataset_row], index=pd.Index([dataset.name], name="dataset"))
    rows: list[dict[str, Any]] = []

    def save_progress() -> KnowledgeBase:
        merged_base = knowledge_base.merged(KnowledgeBase(datasets, pd.DataFrame(rows), manifest))
        merged_base.save(job.output_directory)
        return merged_base

    last_save_time = time.monotonic()
    if is_new:
        job = _drop_slow_candidates(job, knowledge_base, dataset_row)
    targets = OutOfFoldTargets.from_folds(study.task, study.folds)
    for trial, results in run_candidates(study, job.candidates, pool, job.settings.fold_seconds):
        trial, _ = score_trial(trial, results, study.folds, targets)
        rows.append({"dataset": dataset.name, **_make_trial_row(trial, results)})
        if time.monotonic() - last_save_time > SAVE_INTERVAL_SECONDS:
            save_progress()
            last_save_time = time.monotonic()
    return save_progress()


def _open_study(dataset: Dataset, job: BuildJob) -> tuple[Study, dict[str, Any]]:
    settings = job.settings
    with warnings.catch_warnings():
        # Notices from hundreds of tables would obscure the build's notices.
        warnings.simplefilter("ignore", ImbAutoWarning)
        table = read_table(dataset.source) if isinstance(dataset.source, str) else dataset.source
        X, y = split_target(table, dataset.target or ("target" if "target" in table else None))
    schema, full_task = prepare_task(X, y, positive=dataset.positive, seed=settings.seed)
    task, folds = _sample_task(full_task, settings, dataset.cut_rows)
    study, _ = featurize_study(schema, Study(task, folds, job.catalog, settings.seed))
    start_time = time.process_time()
    profile = compute_profile(study.task, job.catalog, seed=settings.seed)
    return study, {
        "family": dataset.family,
        "credit": dataset.credit,
        "digest": compute_digest(full_task),
        "rows": len(full_task.y),
        "cut_rows": dataset.cut_rows or np.nan,
        "folds": len(folds.folds),
        **get_fit_size(study.context),
        "profile_seconds": time.process_time() - start_time,
        **profile.meta_features,
    }


def _sample_task(
    full_task: Task, settings: BuildSettings, cut_rows: int | None
) -> tuple[Task, Folds]:
    """Sample the rows and split them. A cut keeps only enough folds to test `max_rows` rows."""
    if cut_rows and min(cut_rows, len(full_task.y)) <= settings.max_rows:
        raise ImbAutoError(
            f"A cut must have more than max_rows={settings.max_rows:,} rows; got "
            f"{min(cut_rows, len(full_task.y)):,}."
        )
    order = np.random.default_rng(settings.seed).permutation(len(full_task.y))
    row_count = cut_rows or settings.max_rows
    quotas = allocate_proportionally(full_task.class_counts, row_count, MIN_ROWS_PER_CLASS)
    task = full_task.take(np.sort(take_class_quotas(order, full_task.y, quotas)))
    folds = make_folds(task, count=settings.folds, seed=settings.seed)
    if cut_rows:
        fold_count = math.ceil(settings.max_rows / len(folds.folds[0].test))
        folds = replace(folds, folds=folds.folds[:fold_count])
    return task, folds


def _make_trial_row(trial: Trial, results: FoldResults) -> dict[str, Any]:
    return {
        "candidate": trial.name,
        "status": trial.status,
        "reason": trial.reason,
        # The median, since a worker's first fit may include import and compilation time.
        "fold_seconds": np.median([result.seconds for result in results] or trial.seconds),
        **trial.metrics,
    }

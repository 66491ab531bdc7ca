"""Predict how long each candidate takes, from its times in the knowledge base."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from imbauto.arrays import Floats
from imbauto.pipelines.candidate import Candidate
from imbauto.pipelines.encoding import make_encoded_context
from imbauto.pipelines.hyperparameters import MAX_GROWTH
from imbauto.plugin.specs import Context
from imbauto.recommender.knowledge_base import KnowledgeBase

SIZE_COLUMNS = ["train_rows", "features", "encoded_features", "classes"]
# The training rows of the largest shipped datasets other than cuts. Power laws start here.
REFERENCE_ROWS = 6000
MIN_SECONDS = 1e-3
TIMED = ("done", "stopped")


@dataclass(frozen=True, eq=False)
class TimingModel:
    """Each candidate's seconds per unit of each kind of work, valid up to its `max_rows`."""

    candidates: tuple[str, ...]
    rates: Floats
    max_rows: Floats


def get_fit_size(context: Context) -> dict[str, int]:
    """Return the `SIZE_COLUMNS` of a fit. Learners use either raw or encoded features."""
    widths = len(context.levels), len(make_encoded_context(context).levels)
    return dict(zip(SIZE_COLUMNS, (context.rows, *widths, len(context.class_counts)), strict=True))


def fit_timing_model(knowledge_base: KnowledgeBase, candidates: Sequence[str]) -> TimingModel:
    """Fit each candidate's rates by relative error. Cuts count only if it has no other times."""
    fold_seconds = _get_fold_seconds(knowledge_base, candidates)[list(candidates)]
    datasets = knowledge_base.datasets.loc[fold_seconds.index]
    is_cut = knowledge_base.is_cut[fold_seconds.index].to_numpy()
    work_units = _estimate_work(datasets[SIZE_COLUMNS].to_numpy(float))
    row_counts = datasets["train_rows"].to_numpy(float)
    rates, max_rows = [], []
    for times in fold_seconds.to_numpy(float).T:
        is_timed = ~np.isnan(times)
        if (is_timed & ~is_cut).any():
            is_timed &= ~is_cut
        # Dividing by the times alone would bias the predictions low, so refit twice.
        scale = times[is_timed]
        for _ in range(3):
            rate = nnls(work_units[is_timed] / scale[:, None], times[is_timed] / scale)[0]
            scale = np.sqrt((work_units[is_timed] @ rate).clip(MIN_SECONDS) * times[is_timed])
        rates.append(rate)
        max_rows.append(row_counts[is_timed].max(initial=REFERENCE_ROWS))
    return TimingModel(tuple(candidates), np.array(rates), np.array(max_rows))


def predict_fit_seconds(model: TimingModel, size: Mapping[str, Any]) -> Floats:
    """Predict the seconds of one fit, for each candidate."""
    sizes = np.array([[size[name] for name in SIZE_COLUMNS]], float)
    seconds = np.asarray(model.rates @ _estimate_work(sizes)[0])
    row_ratios = np.minimum(size["train_rows"] / model.max_rows, MAX_GROWTH)
    for i in np.flatnonzero(row_ratios > 1):
        seconds[i] *= row_ratios[i] ** _get_slowdown_exponent(model.candidates[i])
    return seconds


def fit_slowdown_exponents(knowledge_base: KnowledgeBase) -> dict[str, float]:
    """Fit the power of the row count by which each candidate's time on cuts exceeds its rates'.

    Only cuts of one table are compared, so neither its columns nor the machine's speed matter.
    """
    cuts = knowledge_base.datasets[knowledge_base.is_cut]
    trials = knowledge_base.trials
    candidates = trials.loc[trials["dataset"].isin(cuts.index), "candidate"].unique().tolist()
    fold_seconds = _get_fold_seconds(knowledge_base, candidates).reindex(cuts.index)
    rates = fit_timing_model(knowledge_base, fold_seconds.columns.tolist()).rates
    predicted_seconds = _estimate_work(cuts[SIZE_COLUMNS].to_numpy(float)) @ rates.T
    residuals = np.log(fold_seconds / predicted_seconds)
    log_rows = (0 * residuals).add(np.log(cuts["train_rows"]), axis=0)
    log_rows -= log_rows.groupby(cuts["digest"]).transform("mean")
    exponents = (log_rows * residuals).sum() / (log_rows**2).sum()
    # A negative power would underestimate times far beyond the cuts, which makes trials time out.
    return dict(exponents.dropna().clip(lower=0).items())


@cache
def _get_slowdown_exponent(candidate_name: str) -> float:
    """Return the largest exponent of the candidate's steps; without cuts, a step has the worst."""
    step_exponents = _get_step_exponents()
    worst_exponent = max(step_exponents.values())
    steps = Candidate.parse(candidate_name).steps
    return max(step_exponents.get(step.name, worst_exponent) for step in steps)


@cache
def _get_step_exponents() -> dict[str, float]:
    """Return the smallest exponent among each step's shipped candidates."""
    step_exponents: dict[str, float] = {}
    for name, exponent in fit_slowdown_exponents(KnowledgeBase.shipped()).items():
        for step in Candidate.parse(name).steps:
            step_exponents[step.name] = min(exponent, step_exponents.get(step.name, exponent))
    return step_exponents


def _get_fold_seconds(knowledge_base: KnowledgeBase, candidates: Sequence[str]) -> pd.DataFrame:
    trials = knowledge_base.trials
    timed_trials = trials[trials["status"].isin(TIMED) & trials["candidate"].isin(candidates)]
    fold_seconds = timed_trials.pivot(index="dataset", columns="candidate", values="fold_seconds")
    return fold_seconds.clip(lower=MIN_SECONDS)


def _estimate_work(sizes: Floats) -> Floats:
    rows, features, encoded_features, classes = sizes.T
    kilorows, model_count = rows / 1000, np.where(classes > 2, classes, 1)
    terms = np.array([np.ones(len(rows)), kilorows, *(kilorows * [features, encoded_features])])
    return np.vstack([terms, terms * model_count, kilorows**2]).T

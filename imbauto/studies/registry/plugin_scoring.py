"""Score one technique on the probe tables, where the known candidates already have scores."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from imbauto.errors import ImbAutoError
from imbauto.pipelines.builder import check_candidates, is_classifier_spec
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import Catalog
from imbauto.plugin.roles import DEFAULT_LEARNER, SCORING_LEARNERS
from imbauto.plugin.specs import StepSpec
from imbauto.recommender.knowledge_base import KnowledgeBase
from imbauto.studies.registry.builder import BuildJob, BuildSettings, build_knowledge_base
from imbauto.studies.registry.sources import Dataset
from imbauto.workers.pool import Pool

# Its times here and in the shipped knowledge base give the relative speed of this machine.
TIMING_REFERENCE = Candidate.parse(DEFAULT_LEARNER)
SUMMARY_METRICS = ["average_precision", "gmean"]


def choose_plugin_candidates(
    spec: StepSpec, names: Sequence[str], catalog: Catalog
) -> list[Candidate]:
    """Parse `names`. The default is the learner alone, or the step with each scoring learner."""
    wrapped_names = [f"{spec.name}+{learner}" for learner in SCORING_LEARNERS]
    default_names = [spec.name] if is_classifier_spec(spec) else wrapped_names
    candidates = check_candidates(names or default_names, catalog)
    for candidate in candidates:
        if not candidate.is_among([spec.name]):
            raise ImbAutoError(
                f"--candidate must have the step {spec.name}; got {candidate.name!r}."
            )
    return candidates


def score_on_probes(
    candidates: Sequence[Candidate],
    probes: Sequence[Dataset],
    catalog: Catalog,
    pool: Pool,
    advance_progress: Callable[[str], None],
) -> pd.DataFrame:
    """Return the trials of `candidates`, with times scaled to the shipped base's machine."""
    all_candidates = list(dict.fromkeys([TIMING_REFERENCE, *candidates]))
    # The shipped trials ran without third-party featurizers, and meta-features are not needed.
    step_catalog = Catalog(tuple(map(catalog.get_entry, catalog.specs(StepSpec).values())))
    with tempfile.TemporaryDirectory() as directory:
        job = BuildJob(Path(directory), all_candidates, BuildSettings(), step_catalog)
        trials = build_knowledge_base(job, probes, pool, advance_progress).trials
    shipped_seconds, local_seconds = (
        table[table["candidate"] == TIMING_REFERENCE.name].set_index("dataset")["fold_seconds"]
        for table in (KnowledgeBase.shipped().trials, trials)
    )
    trials = trials[trials["candidate"].isin([candidate.name for candidate in candidates])]
    if not trials["status"].eq("done").any():
        raise ImbAutoError(
            f"{candidates[0].name} must finish on at least 1 probe table; got the status "
            f"{trials['status'].iloc[0]}: {trials['reason'].iloc[0]}"
        )
    time_ratio = (shipped_seconds / local_seconds).median()
    trials = trials.assign(fold_seconds=trials["fold_seconds"] * time_ratio)
    return trials.sort_values(["candidate", "dataset"], ignore_index=True)


def summarize_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Return each candidate's table count, mean scores, and gains over its untreated learner."""
    finished_trials = trials[trials["status"] == "done"].set_index(["dataset", "candidate"])
    scores = finished_trials[SUMMARY_METRICS]
    learner_keys = [(dataset, Candidate.parse(name).learner) for dataset, name in scores.index]
    shipped_scores = KnowledgeBase.shipped().trials.set_index(["dataset", "candidate"])
    gains = scores - shipped_scores[SUMMARY_METRICS].reindex(learner_keys).to_numpy()
    groups = scores.join(gains, rsuffix="_gain").groupby("candidate")
    return groups.mean().assign(table_count=groups.size())

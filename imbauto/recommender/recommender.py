"""The ranker and timing model fitted to a knowledge base, cached per metric."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from imbauto.arrays import Mask
from imbauto.errors import ImbAutoError
from imbauto.evaluation.report import Profile
from imbauto.pipelines.builder import resolve_specs
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import Catalog
from imbauto.plugin.specs import Context, MetaRegressorSpec, StepSpec
from imbauto.recommender.growth import scale_to_table_size
from imbauto.recommender.knowledge_base import KnowledgeBase
from imbauto.recommender.meta_dataset import MetaDataset, parse_candidates
from imbauto.recommender.ranker import Ranker, ScorePrediction
from imbauto.recommender.timing import TimingModel, fit_timing_model


@dataclass(frozen=True, eq=False)
class Recommender:
    ranker: Ranker
    candidates: tuple[Candidate, ...]
    timing: TimingModel
    max_rows: dict[Candidate, float]

    def predict_scores(self, profile: Profile) -> ScorePrediction:
        features = self.ranker.meta_dataset.to_feature_row(profile.meta_features)
        return self.ranker.predict_scores(features[None])[0]

    def scale_candidate(
        self, candidate: Candidate, catalog: Catalog, context: Context
    ) -> Candidate:
        """Scale a candidate's hyperparameters for a table larger than all known datasets."""
        row_ratio = context.rows / self.max_rows[candidate]
        return scale_to_table_size(candidate, catalog.specs(StepSpec), row_ratio, context)

    def find_allowed(self, catalog: Catalog, context: Context, exclude: Collection[str]) -> Mask:
        """Mark the candidates that are installed, apply to the table and are not excluded."""
        excluded_learners = {Candidate.parse(name).learner for name in exclude}
        return np.array(
            [
                is_allowed(candidate, catalog, context, exclude)
                and not (
                    candidate.learner in excluded_learners
                    and self.scale_candidate(candidate, catalog, context).name in exclude
                )
                for candidate in self.candidates
            ]
        )


def get_recommender(
    knowledge_base: KnowledgeBase, metric: str, spec: MetaRegressorSpec
) -> Recommender:
    if metric not in knowledge_base.trials or knowledge_base.trials[metric].isna().all():
        raise ImbAutoError(
            f"The knowledge base holds no trial with a score for {metric}; expected at least 1."
        )
    return _fit_recommender(knowledge_base, metric, spec)


@lru_cache(maxsize=8)
def _fit_recommender(
    knowledge_base: KnowledgeBase, metric: str, spec: MetaRegressorSpec
) -> Recommender:
    meta_dataset = MetaDataset.from_knowledge_base(knowledge_base, metric)
    candidates = parse_candidates(meta_dataset.candidates)
    timing = _fit_timing(knowledge_base, meta_dataset.candidates)
    row_limit = dict(zip(candidates, timing.max_rows.tolist(), strict=True))
    return Recommender(Ranker(meta_dataset, spec), candidates, timing, row_limit)


_fit_timing = lru_cache(maxsize=8)(fit_timing_model)


def is_allowed(
    candidate: Candidate, catalog: Catalog, context: Context, exclude: Collection[str]
) -> bool:
    if candidate.is_among(exclude):
        return False
    try:
        specs = resolve_specs(candidate, catalog)
    except ImbAutoError:
        return False
    return not any(spec.requirements.unmet(context) for spec in specs)

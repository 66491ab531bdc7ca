"""Hide a built-in technique from the knowledge base, and add it back from the probe tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
from corpus import report_results

import imbauto
from imbauto.arrays import Floats
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.roles import DEFAULT_META_REGRESSOR
from imbauto.recommender.knowledge_base import PROBE_FAMILY
from imbauto.recommender.meta_dataset import MetaDataset
from imbauto.recommender.ranker import Ranker
from imbauto.studies.registry.cross_validation import FOLD_COUNT, simulate_search
from imbauto.workers.threads import limit_blas_threads

METRIC = "average_precision"
TRIAL_COUNT = 5
# Each technique is hidden together with its variants, which would otherwise replace it.
TECHNIQUES = {
    "extra trees": {"extra_trees", "extra_trees_coded"},
    "generated features": {"generated"},
    "guided learners": {"guided_logistic", "guided_net"},
    "neural networks": {"neural_net", "guided_net"},
    "Nystroem kernel": {"nystroem_logistic"},
    "splines": {"spline_logistic"},
}


def compute_mean_regrets(base: imbauto.KnowledgeBase, reference: MetaDataset) -> Floats:
    """Rank with `base`, and return the regret in `reference` after each trial."""
    spec = imbauto.load_catalog().find(imbauto.MetaRegressorSpec, DEFAULT_META_REGRESSOR)
    meta_dataset = MetaDataset.from_knowledge_base(base, METRIC)
    columns = pd.Index(reference.candidates).get_indexer(meta_dataset.candidates)
    scores = reference.scores[:, columns]
    is_measured = reference.is_measured[:, columns]
    regrets = np.empty((len(scores), TRIAL_COUNT))
    for is_test in meta_dataset.split_by_family(FOLD_COUNT):
        ranker = Ranker(meta_dataset.with_datasets(~is_test), spec)
        predictions = ranker.predict_scores(meta_dataset.features[is_test])
        for row, prediction in zip(np.flatnonzero(is_test), predictions, strict=True):
            order = simulate_search(prediction, scores[row], is_measured[row], TRIAL_COUNT)
            best_scores = np.maximum.accumulate(scores[row, order])
            regrets[row] = reference.scores[row].max() - best_scores
    return np.average(regrets, axis=0, weights=reference.weights)


def measure_techniques(base: imbauto.KnowledgeBase) -> list[dict[str, object]]:
    reference = MetaDataset.from_knowledge_base(base, METRIC)
    full_regrets = compute_mean_regrets(base, reference)
    is_probe = base.trials["dataset"].map(base.datasets["family"]) == PROBE_FAMILY
    rows = []
    for technique, step_names in TECHNIQUES.items():
        names = [
            name for name in reference.candidates if Candidate.parse(name).is_among(step_names)
        ]
        is_other = ~base.trials["candidate"].isin(names)
        hidden_regrets, plugin_regrets = (
            compute_mean_regrets(replace(base, trials=base.trials[mask]), reference)
            for mask in (is_other, is_other | is_probe)
        )
        # In thousandths, since the result file has three decimals.
        rows += [
            {
                "technique": technique,
                "k": index + 1,
                "built_in_benefit": 1000 * (hidden_regrets - full_regrets)[index],
                "plugin_benefit": 1000 * (hidden_regrets - plugin_regrets)[index],
            }
            for index in range(TRIAL_COUNT)
        ]
    return rows


if __name__ == "__main__":
    with limit_blas_threads():
        results = measure_techniques(imbauto.KnowledgeBase.shipped())
    report_results("plugin_ranking", pd.DataFrame(results))

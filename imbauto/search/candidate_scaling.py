"""Scale the knowledge base's candidates to a fit's row count and time budget."""

from collections.abc import Collection

from imbauto.pipelines.candidate import Candidate
from imbauto.pipelines.hyperparameters import MAX_SPEEDUP, scale_to_budget
from imbauto.plugin.specs import StepSpec
from imbauto.recommender.growth import scale_to_table_size
from imbauto.recommender.recommender import Recommender, is_allowed
from imbauto.recommender.timing import get_fit_size, predict_fit_seconds
from imbauto.search.scheduler import Study

# A subsample keeps the informative rows, so it supports trees sized for this multiple of its rows.
MAX_ROW_FACTOR = 5
# The target fraction of the time budget for all folds of one learner.
TRIAL_BUDGET_FRACTION = 0.3


def scale_candidates(
    recommender: Recommender,
    study: Study,
    table_row_count: float,
    exclude: Collection[str],
    budget: float,
) -> tuple[dict[Candidate, Candidate], dict[Candidate, float]]:
    """Map each allowed candidate to its scaled form, and to the expected seconds of all its folds.

    A learner gets the same hyperparameters with every treatment, so the report can compare them.
    """
    catalog, context = study.catalog, study.context
    specs = catalog.specs(StepSpec)
    row_count = context.rows * min(table_row_count / len(study.task.y), MAX_ROW_FACTOR)
    fold_seconds = predict_fit_seconds(recommender.timing, get_fit_size(context))
    trial_seconds = fold_seconds * len(study.folds.folds)
    expected = {
        candidate: seconds
        for candidate, seconds in zip(recommender.candidates, trial_seconds.tolist(), strict=True)
        if is_allowed(candidate, catalog, context, exclude)
    }

    scaled_candidates, scaled_seconds = {}, {}
    # A knowledge base of past fits holds scaled names, so two candidates can scale to the same one.
    used_names = set(exclude)
    for candidate, seconds in expected.items():
        learner = candidate.learner_only if candidate.learner_only in expected else candidate
        resized_candidate = scale_to_table_size(
            candidate, specs, row_count / recommender.max_rows[learner], context
        )
        speedup = min(expected[learner] / (TRIAL_BUDGET_FRACTION * budget), MAX_SPEEDUP)
        accelerated_candidate = scale_to_budget(resized_candidate, specs, speedup)
        base_seconds = min(seconds, expected[learner])
        saved_seconds = (
            0 if accelerated_candidate == resized_candidate else base_seconds * (1 - 1 / speedup)
        )
        if accelerated_candidate.name not in used_names:
            used_names.add(accelerated_candidate.name)
            scaled_candidates[candidate] = accelerated_candidate
            scaled_seconds[candidate] = seconds - saved_seconds
    return scaled_candidates, scaled_seconds

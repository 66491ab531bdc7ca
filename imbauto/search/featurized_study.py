"""Create a study whose featurizers are fitted inside each fold."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from imbauto.data.schema import Schema
from imbauto.evaluation.folds import NO_ROWS, Fold, Folds
from imbauto.pipelines.builder import make_context
from imbauto.pipelines.featurizing import Featurized, Featurizer, apply_featurizers
from imbauto.search.scheduler import Study


def featurize_study(
    schema: Schema,
    study: Study,
    threads: int = 1,
    extra_featurizers: Sequence[Featurizer] = (),
    excluded_columns: Collection[str] = (),
) -> tuple[Study, Featurized]:
    """Return `study` with the featurizers' features, and the schema that computes them."""
    task, folds = study.task, study.folds
    training_sets = [fold.train for fold in folds.folds if len(fold.test)]
    context = make_context(task, seed=study.seed, threads=threads)
    featurization = apply_featurizers(
        schema, task, study.catalog, context, training_sets, extra_featurizers, excluded_columns
    )
    if featurization.schema.featurizers and study.keep_estimators:
        folds = _add_refit_fold(folds)
    # A blend predicts from one dense matrix, so only a comparison can fit on the sparse one.
    task = replace(featurization.task, sparse=None if study.keep_estimators else task.sparse)
    return replace(study, task=task, folds=folds), featurization


def _add_refit_fold(folds: Folds) -> Folds:
    """Keep only an estimator fitted on all rows, since the model stores only that featurizer."""
    if not len(folds.folds[-1].test):
        return folds
    rows = np.unique(np.concatenate([fold.train for fold in folds.folds]))
    validation_folds = (replace(fold, is_in_model=False) for fold in folds.folds)
    return replace(folds, folds=(*validation_folds, Fold(rows, NO_ROWS, is_in_model=True)))

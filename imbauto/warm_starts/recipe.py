"""The classifier that a host fits: one candidate, or the average of several."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from imbauto.arrays import Floats, Ints, Labels
from imbauto.data.alignment import check_row_alignment
from imbauto.data.preparation import prepare_task
from imbauto.data.schema import Schema
from imbauto.data.table import Table
from imbauto.data.task import Task, compute_digest
from imbauto.errors import ImbAutoError
from imbauto.evaluation.calibration import average_margins, to_probabilities
from imbauto.pipelines.builder import build_estimator, featurize_task, make_context
from imbauto.pipelines.candidate import Candidate
from imbauto.pipelines.learner_adapter import AlignedClassifierMixin
from imbauto.pipelines.schema_step import make_schema_step
from imbauto.plugin.pickling import PluginAwareEstimator
from imbauto.storage.pickles import migrate_pickles
from imbauto.workers.pool import count_workers

# Enough for the featurizers and seven candidates in ten folds.
MAX_CACHE_SIZE = 80
FEATURIZERS_KEY = "<featurizers>"


class EstimatorCache:
    """An LRU cache of the fitted featurizers, and of the candidates in `candidate_names`.

    Trials share their text features through it, and an average reuses the fits of its members.
    Clones share one cache. A pickled cache is empty.
    """

    def __init__(self, candidate_names: Collection[str] = ()) -> None:
        self._candidate_names = tuple(candidate_names)
        self._estimators: OrderedDict[tuple[str, Hashable], Any] = OrderedDict()

    def has_candidate(self, name: str) -> bool:
        """Return whether the candidate `name` is cached for any training data."""
        return any(cached_name == name for cached_name, _ in list(self._estimators))

    def get(self, name: str, data_key: Hashable, fit: Callable[[], Any]) -> Any:
        if name not in (FEATURIZERS_KEY, *self._candidate_names):
            return fit()
        key = name, data_key
        estimator = self._estimators.pop(key, None)
        self._estimators[key] = estimator = fit() if estimator is None else estimator
        if len(self._estimators) > MAX_CACHE_SIZE:
            self._estimators.popitem(last=False)
        return estimator

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


@migrate_pickles
class Recipe(AlignedClassifierMixin, PluginAwareEstimator):
    """Fit candidates by name on a table, and average their log-odds if there are several.

    Each step is sized for the rows that `fit` receives.

    Parameters
    ----------
    schema : Schema, optional
        The schema of the raw table. Omit it if the host transforms the columns.
    ignored : tuple of str
        Without a schema, the columns to leave out.
    positive : int, optional
        The index of the positive class in the sorted labels. By default, the minority class.
    """

    def __init__(
        self,
        names: tuple[str, ...],
        schema: Schema | None = None,
        ignored: tuple[str, ...] = (),
        positive: int | None = None,
        random_state: int = 0,
        n_jobs: int | None = 1,
        shelf: EstimatorCache | None = None,
    ) -> None:
        self.names = names
        self.schema = schema
        self.ignored = ignored
        self.positive = positive
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.shelf = shelf

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_row_alignment(X, y=y, sample_weight=sample_weight)
        schema = self.schema or self._infer_schema(X, y)
        task = self._make_task(schema, X, y, sample_weight)
        self.classes_, self.n_features_in_ = task.classes, len(schema.columns)
        catalog, cache = self._load_catalog(), self.shelf or EstimatorCache()
        context = make_context(task, seed=self.random_state, threads=count_workers(self.n_jobs))
        weight_hash = None if task.sample_weight is None else hash(task.sample_weight.tobytes())
        data_key = compute_digest(task), weight_hash, context

        def fit_candidate(name: str) -> Any:
            estimator = build_estimator(Candidate.parse(name), catalog, context)
            return cache.get(name, data_key, lambda: estimator.fit(task.X, task.y, **task.row_data))

        self.estimators_ = [fit_candidate(name) for name in self.names]
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return uncalibrated probabilities."""
        matrix = self._transform_table(X)
        outputs = [np.asarray(estimator.predict_proba(matrix)) for estimator in self.estimators_]
        return outputs[0] if len(outputs) == 1 else to_probabilities(average_margins(outputs))

    def predict(self, X: Any) -> Labels:
        check_is_fitted(self)
        if len(self.estimators_) == 1:
            return np.asarray(self.classes_[self.estimators_[0].predict(self._transform_table(X))])
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _infer_schema(self, X: Any, y: Any) -> Schema:
        names = Table.from_input(X).names
        column_types = {name: "ignore" for name in self.ignored if name in names}
        prepared_task = prepare_task(X, y, column_types=column_types, checks=False)
        return featurize_task(*prepared_task, seed=self.random_state)[0]

    def _transform_table(self, X: Any) -> Floats:
        check_is_fitted(self)
        if self.schema is None:
            # Discard the notices: the host transformed the columns, and every fold would repeat
            # them.
            return np.asarray(self.columns_.schema_.transform(X)[0])
        return np.asarray(self.columns_.transform(X))

    def _fit_featurizers(self, schema: Schema, X: Any, y: Ints) -> Any:
        """Return the fitted first step, and its cross-fitted matrix for `X`."""

        def fit_step() -> tuple[Any, Floats]:
            step = make_schema_step(schema)
            return step, step.fit_transform(X, y)

        if self.shelf is None:
            return fit_step()
        return self.shelf.get(FEATURIZERS_KEY, joblib.hash((schema.features, X, y)), fit_step)

    def _make_task(self, schema: Schema, X: Any, y: Any, sample_weight: Any) -> Task:
        codes, classes = pd.factorize(np.ravel(y), sort=True)
        if codes.min() < 0:
            raise ImbAutoError(f"y has {(codes < 0).sum()} missing labels; expected none.")
        positive = np.bincount(codes).argmin() if self.positive is None else self.positive
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        if schema.featurizers:
            self.columns_, X = self._fit_featurizers(schema, X, codes)
        else:
            self.columns_ = make_schema_step(schema).fit(X)
            X = self._transform_table(X)
        rows = np.arange(len(codes))
        features, levels = schema.features, schema.levels
        return Task(X, codes, features, levels, classes, int(positive), rows, sample_weight=weights)

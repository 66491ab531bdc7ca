"""Let FLAML run on a raw table, since its preprocessing drops text or makes it a category."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from flaml import AutoML
from flaml.automl.data import DataTransformer
from flaml.automl.model import BaseEstimator
from flaml.automl.task.factory import task_factory
from sklearn.preprocessing import LabelEncoder


def preserve_raw_table(automl: AutoML, host_learners: Sequence[str]) -> None:
    """Under ``skip_transform=True``, still encode the labels and preprocess for `host_learners`."""
    # FLAML has no option that encodes only the labels, so this precedes its private splitting step.
    automl._prepare_data = partial(_encode_labels_and_split, automl)
    task = task_factory("classification")
    for name in host_learners:
        learner_class = automl._state.learner_classes.get(name) or task.estimator_class_from_str(
            name
        )
        if not isinstance(learner_class, TransformingLearnerFactory):
            automl.add_learner(name, TransformingLearnerFactory(learner_class))


def _encode_labels_and_split(automl: AutoML, *arguments: Any) -> None:
    if not automl._label_transformer:
        encoder = automl._label_transformer = LabelEncoder()
        automl._y_train_all = encoder.fit_transform(automl._y_train_all)
        if automl._state.y_val is not None:
            automl._state.y_val = encoder.transform(automl._state.y_val)
    type(automl)._prepare_data(automl, *arguments)


@dataclass(frozen=True)
class TransformingLearnerFactory:
    """A callable that replaces `learner_class`, since a dynamic subclass could not be pickled."""

    learner_class: Any

    def __call__(self, **config: Any) -> "TransformingLearner":
        return TransformingLearner(learner_class=self.learner_class, **config)

    def __getattr__(self, name: str) -> Any:
        if name not in ("__name__", "search_space", "size", "init", "cost_relative2lgbm"):
            raise AttributeError(name)
        return getattr(self.learner_class, name)


class TransformingLearner(BaseEstimator):
    """One of FLAML's own learners, preceded by FLAML's preprocessing of the columns."""

    def fit(self, X_train: Any, y_train: Any, budget: float | None = None, **options: Any) -> Any:
        config = dict(self.params)
        self._model = config.pop("learner_class")(task=self._task, **config)
        self._transformer = DataTransformer()
        X_train, _ = self._transformer.fit_transform(X_train, y_train, self._task)
        return self._model.fit(X_train, y_train, budget=budget, **options)

    def _preprocess(self, X: Any) -> Any:
        return self._transformer.transform(X)

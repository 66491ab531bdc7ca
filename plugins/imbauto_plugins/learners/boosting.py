"""A LightGBM classifier that uses the training API, avoiding repeated input validation."""

from typing import Any

import numpy as np

from imbauto import ImbAutoError
from imbauto.arrays import Floats
from imbauto.inference.predictor import Stages
from imbauto.trees import DETERMINISTIC_PARAMETERS, read_trees
from imbauto_plugins.base import Classifier, Rows

VERIFICATION_ROW_COUNT = 32


class BoostedTrees(Classifier):
    """Gradient-boosted trees (Ke et al. 2017).

    Parameters
    ----------
    parameters : dict
        Any of LightGBM's parameters that leave the model a sum of trees.
    levels : tuple of int
        Above 0 for each categorical column.
    """

    def __init__(self, parameters: dict[str, Any], levels: tuple[int, ...]) -> None:
        self.parameters = parameters
        self.levels = levels

    def _fit_rows(self, rows: Rows) -> None:
        import lightgbm  # Prediction does not need this slow import.

        class_count = len(self.classes_)
        objective = (
            {"objective": "multiclass", "num_class": class_count}
            if class_count > 2
            else {"objective": "binary"}
        )
        parameters = {
            **DETERMINISTIC_PARAMETERS,
            **objective,
            "subsample_freq": 1,
            "metric": "none",
            **self.parameters,
        }
        round_count = parameters.pop("n_estimators", 100)
        # LightGBM's leaf limits are in units of weight, so normalise the weights to mean 1.
        weights = None if rows.sample_weight is None else rows.relative_weights
        categorical_features = np.flatnonzero(self.levels).tolist()
        dataset = lightgbm.Dataset(
            rows.X, rows.y, weight=weights, categorical_feature=categorical_features
        )
        booster = lightgbm.train(parameters, dataset, round_count, keep_training_booster=True)
        self.trees_ = read_trees(booster.model_to_string(), class_count if class_count > 2 else 1)

        sample = rows.X[:VERIFICATION_ROW_COUNT]
        reference_probabilities = np.reshape(
            booster.predict(sample, num_threads=1), (len(sample), -1)
        )
        if not np.allclose(self.predict_proba(sample)[:, -1], reference_probabilities[:, -1]):
            raise ImbAutoError(
                "LightGBM's parameters must give a sum of constant-leaf trees; "
                f"got {self.parameters}. Remove those such as linear_tree, zero_as_missing or "
                "objective."
            )

    def predict_proba(self, X: Floats) -> Floats:
        return self.trees_.predict_proba(self._validate_columns(X))

    def make_stages(self) -> Stages:
        return (self.trees_,)

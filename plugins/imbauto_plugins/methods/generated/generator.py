"""The `generated` method: select features on the training rows, and append them to `X`."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from imbauto.arrays import Floats
from imbauto.inference.generated import GeneratedColumns, evaluate_formulas
from imbauto.inference.predictor import Stages, make_stages
from imbauto.screening import select_formulas
from imbauto_plugins.base import Classifier, Rows
from imbauto_plugins.methods.generated.combinations import select_combinations
from imbauto_plugins.methods.generated.screening import make_screen


class FeatureGenerator(Classifier):
    """Fit `estimator` on `X` with `width` generated columns appended.

    Only features whose gain exceeds `least_gain` are generated. Unused columns are zero.
    """

    def __init__(
        self,
        estimator: Any,
        levels: tuple[int, ...],
        positive: int,
        width: int,
        least_gain: float = 16.0,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.levels = levels
        self.positive = positive
        self.width = width
        self.least_gain = least_gain
        self.random_state = random_state

    def _fit_rows(self, rows: Rows) -> None:
        screen = make_screen(rows, self.levels, self.random_state)
        numeric_features = np.flatnonzero(np.array(self.levels) == 0)
        formulas, gains = select_formulas(rows.X, numeric_features, screen, self.width)
        is_positive = rows.y == min(self.positive, len(self.classes_) - 1)
        encodings = select_combinations(
            rows, self.levels, is_positive, screen, self.width // 2, self.random_state
        )

        # An encoding occupies two columns.
        column_gains = np.concatenate([gains, np.repeat([gain for gain, *_ in encodings], 2), [0]])
        gain_threshold = max(self.least_gain, np.sort(column_gains)[::-1][: self.width + 1][-1])
        self.formulas_ = formulas[gains > gain_threshold]
        self.encodings_ = [encoding for gain, encoding, _ in encodings if gain > gain_threshold]
        # Ratios have heavy tails, which would dominate a linear model.
        values = np.nan_to_num(evaluate_formulas(self.formulas_, rows.X[screen.rows].T))
        lower_quantiles, self.centres_, upper_quantiles = np.quantile(
            values.clip(-1e30, 1e30), [0.1, 0.5, 0.9], axis=1
        )[..., None]
        self.scales_ = np.where(
            upper_quantiles > lower_quantiles, (upper_quantiles - lower_quantiles) / 2, 1.0
        )
        X = self._make_generated_columns().append_columns(
            rows.X, [row_values for gain, _, row_values in encodings if gain > gain_threshold]
        )
        self.estimator_ = replace(rows, X=X).fit_estimator(clone(self.estimator))

    def predict_proba(self, X: Floats) -> Floats:
        X = self._make_generated_columns().transform(self._validate_columns(X))
        return np.asarray(self.estimator_.predict_proba(X))

    def make_stages(self) -> Stages:
        return self._make_generated_columns(), *make_stages(self.estimator_)

    def _make_generated_columns(self) -> GeneratedColumns:
        return GeneratedColumns(
            self.formulas_, self.centres_, self.scales_, tuple(self.encodings_), self.width
        )

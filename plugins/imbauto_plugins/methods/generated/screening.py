"""Fit the baseline model whose gradients the `generated` method uses to rank new features."""

from typing import Any

import numpy as np

from imbauto.screening import FeatureScreen
from imbauto_plugins.base import Rows, draw_sort_keys
from imbauto_plugins.learners.focused.boosting import FocusedTrees

MAX_ROWS = 3000
BASELINE_PARAMETERS: dict[str, Any] = {
    "n_estimators": 30,
    "learning_rate": 0.15,
    "num_leaves": 6,
    "min_child_samples": 15,
    "max_bin": 31,
    "colsample_bytree": 0.6,
    "cuts": 31,
    "subsample": 0.8,
    "reg_lambda": 3.0,
    "focus": 4.0,
}


def make_screen(rows: Rows, levels: tuple[int, ...], seed: int) -> FeatureScreen:
    sampled_rows = np.argsort(draw_sort_keys(rows.y, np.random.default_rng(seed)))[:MAX_ROWS]
    sample = rows.take(sampled_rows)
    model = sample.fit_estimator(FocusedTrees(levels, random_state=seed, **BASELINE_PARAMETERS))
    probabilities = model.predict_proba(sample.X).T[len(model.classes_) == 2 :]
    y_true = sample.y == model.classes_[-len(probabilities) :, None]
    weights = sample.relative_weights
    gradients, hessians = (
        (y_true - probabilities) * weights,
        probabilities * (1 - probabilities) * weights,
    )
    split_counts = np.bincount(model.trees_.features, minlength=len(levels))
    return FeatureScreen(
        sampled_rows,
        gradients.astype(np.float32, "C"),
        hessians.astype(np.float32, "C"),
        split_counts,
    )

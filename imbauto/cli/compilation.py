"""The ``imbauto compile`` command."""

__lazy_modules__ = ["imbauto.classifier", "numpy", "pandas"]

import warnings
from typing import Any

import numpy as np
import pandas as pd

from imbauto.classifier import ImbAutoClassifier
from imbauto.cli.output import print_status

ROW_COUNT = 300
# A candidate and the other parameters of each fit. Together they call every kind of kernel.
FITS: list[tuple[str, dict[str, Any]]] = [
    ("generated+focused_trees", {"column_types": {"note": "text"}}),
    ("extra_trees", {"entity_columns": ["customer"]}),
    ("lightgbm", {"model_type": "additive"}),
    *((name, {}) for name in ("guided_net", "spline_logistic", "c45", "ripper")),
]


def compile_kernels() -> None:
    """Compile the built-in kernels now, instead of on first use.

    Run it when building a container image, so that each container starts with them.
    """
    print_status("Compiling the kernels that are not cached yet.")
    X, y = _make_table()
    for candidate, parameters in FITS:
        parameters = {"column_types": {"note": "ignore"}, "include": [candidate]} | parameters
        model = ImbAutoClassifier(600, n_jobs=1, tracking=False, max_trials=1, cv=2, **parameters)
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, y, times="time").predict(X)


def _make_table() -> tuple[pd.DataFrame, pd.Series]:
    rng, rows = np.random.default_rng(0), np.arange(ROW_COUNT)
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT, 3)), columns=["a", "b", "c"])
    free_texts = [f"note {row % 7} of batch {row % 11}" for row in rows]
    channels, regions = rng.choice(list("xyz"), (2, ROW_COUNT))
    X = X.assign(time=rows, customer=rows % 10, note=free_texts, channel=channels, region=regions)
    # The interactions make `generated` keep both a formula and a combination of categories.
    return X, X["a"] + X["b"] * X["c"] + 3 * (channels == regions) > 2.5

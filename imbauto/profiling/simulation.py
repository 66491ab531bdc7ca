"""Simulated measures: estimates of the per-class measures from cheap meta-features.

The idea is from the thesis of Barella (2021). The regressor is a set of small neural
networks, because their weights can be shipped as a table and applied without a library.
"""

__lazy_modules__ = ["sklearn.exceptions", "sklearn.neural_network"]

import warnings
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.resources import as_file, files
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from imbauto.arrays import Floats
from imbauto.data.task import Task
from imbauto.plugin.catalog import Catalog
from imbauto.plugin.specs import MeasureSpec
from imbauto.profiling.measure_runner import run_measures
from imbauto.profiling.measurement import Measurement
from imbauto.profiling.profiler import compute_size_features, make_bounded_geometry

SIMULATED_MEASURES = (
    "F2",
    "F3",
    "F4",
    "N1",
    "N2",
    "N3",
    "N4",
    "T1",
    "L1",
    "L2",
    "L3",
    "CM",
    "wCM",
    "dwCM",
)
TARGETS = [
    f"{name}_{class_role}" for class_role in ("minority", "majority") for name in SIMULATED_MEASURES
]
FEATURE_GROUPS = ("general", "statistical", "information", "model", "clustering", "landmarking")
SHIPPED_FILE = "simulation.npz"
NETWORK_COUNT, HIDDEN_UNITS, EPOCH_COUNT, L2_PENALTY = 5, 128, 60, 0.03
KNOT_COUNT = 17


def compute_cheap_features(
    task: Task, catalog: Catalog, *, seed: int, threads: int
) -> dict[str, float]:
    """Return the meta-features that require no complexity measure."""
    specs = [catalog.find(MeasureSpec, group) for group in FEATURE_GROUPS]
    geometry = make_bounded_geometry(task, seed=seed, threads=threads)
    return compute_size_features(task) | run_measures(geometry, specs, catalog).meta_features


@dataclass(frozen=True, eq=False)
class Simulator:
    """Regressors from meta-features to the measures of the minority and the majority.

    Attributes
    ----------
    knots : ndarray of shape (features, knots)
        Quantiles of the training tables. A network's input is a value's rank among them.
    inner, outer : ndarray
        The weights of the hidden and the output layer, with the biases in the last row.
    errors : ndarray of shape (targets,)
        The 95th percentile of the absolute error on held-out tables.
    """

    features: np.ndarray
    knots: Floats
    inner: Floats
    outer: Floats
    errors: Floats

    @staticmethod
    @cache
    def load_shipped() -> "Simulator":
        with as_file(files("imbauto_registry") / SHIPPED_FILE) as path, np.load(path) as tables:
            return Simulator(**tables)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, allow_pickle=False, **vars(self))

    @classmethod
    def fit(cls, features: pd.DataFrame, exact_measures: pd.DataFrame, weights: Floats) -> Self:
        """Regress `exact_measures` on `features`, one row per table. `errors` is left as NaN."""
        knots = features.quantile(np.linspace(0, 1, KNOT_COUNT)).to_numpy().T
        inputs = _encode_inputs(features.to_numpy(), knots)
        make_network = partial(
            MLPRegressor, hidden_layer_sizes=[HIDDEN_UNITS], alpha=L2_PENALTY, max_iter=EPOCH_COUNT
        )
        networks = [make_network(random_state=seed) for seed in range(NETWORK_COUNT)]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for network in networks:
                network.fit(
                    inputs, exact_measures[TARGETS].to_numpy(np.float32), weights / weights.mean()
                )
        # The mean of several networks is one wider network.
        hidden_weights = np.hstack(
            [np.vstack([network.coefs_[0], network.intercepts_[0]]) for network in networks]
        )
        bias = np.sum([network.intercepts_[1] for network in networks], axis=0)
        output_weights = (
            np.vstack([*(network.coefs_[1] for network in networks), bias]) / NETWORK_COUNT
        )
        errors = np.full(len(TARGETS), np.nan)
        return cls(np.array(list(features)), knots, hidden_weights, output_weights, errors)

    def predict(self, meta_features: pd.DataFrame) -> pd.DataFrame:
        """Estimate columns such as ``N3_minority`` from profiles' meta-features, one per row."""
        inputs = _encode_inputs(meta_features.reindex(columns=self.features).to_numpy(), self.knots)
        hidden_activations = (inputs @ self.inner[:-1] + self.inner[-1]).clip(0)
        estimates = (hidden_activations @ self.outer[:-1] + self.outer[-1]).clip(0, 1)
        return pd.DataFrame(estimates, meta_features.index, TARGETS, dtype=float)


def _encode_inputs(values: Floats, knots: Floats) -> Floats:
    """Encode each value as its rank and its min-max scaled value; 0 if it is missing."""
    ranks = [
        np.interp(column, *_deduplicate_knots(column_knots))
        for column, column_knots in zip(values.T, knots, strict=True)
    ]
    spans = knots[:, -1] - knots[:, 0]
    scaled_values = ((values - knots[:, 0]) / np.where(spans > 0, spans, 1)).clip(0, 1)
    return np.asarray(
        np.nan_to_num(np.hstack([np.transpose(ranks), scaled_values]) - 0.5), np.float32
    )


def _deduplicate_knots(knots: Floats) -> tuple[Floats, Floats]:
    values, first_indices, counts = np.unique(knots, return_index=True, return_counts=True)
    return values, (first_indices + (counts - 1) / 2) / (len(knots) - 1)


def simulate_measures(
    task: Task, catalog: Catalog, *, seed: int, threads: int
) -> dict[str, Measurement]:
    """Estimate the per-class measures; with over 2 classes, one-versus-rest per class."""
    simulator, is_binary = Simulator.load_shipped(), len(task.classes) == 2
    minority_classes = [int(task.class_counts.argmin())] if is_binary else range(len(task.classes))
    tasks = [replace(task, positive=class_index) for class_index in minority_classes]
    features = [
        compute_cheap_features(class_task, catalog, seed=seed, threads=threads)
        for class_task in tasks
    ]
    estimates = (
        simulator.predict(pd.DataFrame(features)).to_numpy().reshape(-1, 2, len(SIMULATED_MEASURES))
    )
    errors = simulator.errors.reshape(2, -1)
    if is_binary:
        class_order = [minority_classes[0], 1 - minority_classes[0]]
        values, errors = estimates[0, class_order], errors[class_order]
    else:
        values, errors = estimates[:, 0], errors[[0] * len(minority_classes)]
    return {
        name: Measurement(values[:, measure_index], np.nan, errors[:, measure_index], np.nan)
        for measure_index, name in enumerate(SIMULATED_MEASURES)
    }

"""Run one plugin of any kind as imbauto does, and validate its output."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from imbauto.arrays import Floats
from imbauto.data.task import Task
from imbauto.errors import ImbAutoError
from imbauto.pipelines.builder import build_estimator, is_classifier_spec, make_context
from imbauto.pipelines.candidate import Candidate, Step
from imbauto.pipelines.sampling import resample
from imbauto.pipelines.step_fitting import fit_step
from imbauto.plugin.catalog import UNPACKAGED, Catalog, Entry, list_plugins
from imbauto.plugin.roles import FALLBACK_CANDIDATE
from imbauto.plugin.specs import (
    Context,
    MeasureSpec,
    MetaRegressorSpec,
    ResamplerSpec,
    Spec,
    StepSpec,
)
from imbauto.profiling.geometry import Geometry
from imbauto.profiling.measure_runner import compute_measurement, compute_meta_features
from imbauto.profiling.profiler import make_bounded_geometry

SEED = 3
# The deterministic learner that follows a resampler or a method under test.
TEST_LEARNER = Step(FALLBACK_CANDIDATE)


@dataclass(frozen=True, eq=False)
class PluginResult:
    """A plugin's numeric output and, for a step, the fitted estimator."""

    output: Floats
    estimator: Any = None


def run_plugin(spec: Spec, task: Task, config: Mapping[str, Any] | None = None) -> PluginResult:
    if isinstance(spec, MeasureSpec):
        return PluginResult(_run_measure(spec, make_bounded_geometry(task, seed=SEED, threads=1)))
    if isinstance(spec, MetaRegressorSpec):
        return PluginResult(_run_meta_regressor(spec, task.X, _make_scores(task)))
    assert isinstance(spec, StepSpec)
    estimator = build_step(spec, task, config or {})
    if isinstance(spec, ResamplerSpec):
        # Validate the rows first, so that an error in them is not attributed to the learner.
        sample = resample(estimator.sampler, task.X, task.y, estimator.context, spec.requirements)
        if np.isinf(sample.X).any() or (np.isnan(sample.X).any(axis=0) > task.has_missing).any():
            raise ImbAutoError("fit_resample returned NaN or infinity; expected finite values.")
    estimator.fit(task.X, task.y, **task.row_data)
    return PluginResult(_predict_and_validate(estimator, task), estimator)


def find_modified_inputs(spec: Spec, task: Task) -> list[str]:
    """Pass the task's arrays to a plugin without copying, and name those that it modifies."""
    arrays: dict[str, Any] = {"X": task.X, "y": task.y}
    geometry, scores = Geometry(task, seed=SEED), _make_scores(task)
    if isinstance(spec, MeasureSpec):
        arrays |= _get_shared_arrays(geometry)
    arrays |= {"the scores": scores, **task.row_data}
    snapshots = {name: np.copy(values) for name, values in arrays.items()}

    if isinstance(spec, MeasureSpec):
        _run_measure(spec, geometry)
    elif isinstance(spec, MetaRegressorSpec):
        _run_meta_regressor(spec, task.X, scores)
    elif isinstance(spec, ResamplerSpec):
        build_step(spec, task, {}).sampler.fit_resample(task.X, task.y)
    elif isinstance(spec, StepSpec):
        unprepared_estimator = build_step(spec, task, {}).set_params(preparation=None)
        _predict_and_validate(unprepared_estimator.fit(task.X, task.y, **task.row_data), task)
    return [name for name, values in arrays.items() if not np.array_equal(values, snapshots[name])]


def build_step(spec: StepSpec, task: Task, hyperparameters: Mapping[str, Any]) -> Any:
    step = Step(spec.name, tuple(hyperparameters.items()))
    candidate = Candidate((step,) if is_classifier_spec(spec) else (step, TEST_LEARNER))
    catalog = Catalog((*list_plugins()[0], Entry(spec, UNPACKAGED)))
    return build_estimator(candidate, catalog, make_context(task, seed=SEED))


def _predict_and_validate(estimator: Any, task: Task) -> Floats:
    probabilities: Floats = estimator.predict_proba(task.X)
    if probabilities.shape != (expected_shape := (len(task.y), len(task.classes))):
        raise ImbAutoError(
            f"predict_proba has shape {probabilities.shape}; expected {expected_shape}."
        )
    row_sums = probabilities.sum(axis=1)
    if not ((probabilities >= 0).all() and np.allclose(row_sums, 1, atol=1e-4)):
        raise ImbAutoError(
            "predict_proba must return rows of values >= 0 that sum to 1; got a minimum of "
            f"{probabilities.min():g} and row sums from {row_sums.min():g} to {row_sums.max():g}."
        )
    if (shape := np.shape(estimator.predict(task.X))) != task.y.shape:
        raise ImbAutoError(f"predict has shape {shape}; expected {task.y.shape}.")
    return probabilities


def _run_measure(spec: MeasureSpec, geometry: Geometry) -> Floats:
    if spec.scope == "meta-features":
        return np.array(list(compute_meta_features(spec, geometry).values()))
    measurement = compute_measurement(spec, geometry)
    return np.append(measurement.per_class, measurement.overall)


def _get_shared_arrays(geometry: Geometry) -> dict[str, Any]:
    arrays = {name: getattr(geometry, name) for name in ("counts", "asked", "hostile")}
    arrays["columns.values"] = geometry.columns.values
    for name in "neighbours", "enemies", "friends":
        nearest_neighbours = getattr(geometry, name)
        arrays |= {
            f"{name}.rows": nearest_neighbours.rows,
            f"{name}.distances": nearest_neighbours.distances,
        }
    return {f"geometry.{name}": values for name, values in arrays.items()}


def _make_scores(task: Task) -> Floats:
    """Return synthetic scores of three candidates, treating each row of `task` as a dataset."""
    return np.asarray(0.7 + 0.2 * np.tanh(task.X[:, :3]))


def _run_meta_regressor(spec: MetaRegressorSpec, features: Floats, scores: Floats) -> Floats:
    weights = np.linspace(0.2, 1, len(scores))
    names = tuple(f"synthetic.{column}" for column in range(features.shape[1]))
    context = Context(seed=SEED, meta_features=names)
    regressor = fit_step(spec.factory(context), features, scores, sample_weight=weights)
    predicted_scores = np.asarray(regressor.predict(features))
    if predicted_scores.shape != scores.shape or not np.isfinite(predicted_scores).all():
        raise ImbAutoError(
            f"predict must return finite scores of shape {scores.shape}; got shape "
            f"{predicted_scores.shape}, with {(~np.isfinite(predicted_scores)).sum()} not finite."
        )
    return predicted_scores

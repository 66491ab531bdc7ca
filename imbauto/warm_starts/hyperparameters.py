"""The tunable hyperparameters of a candidate, with the initial values that reproduce it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from imbauto.pipelines.builder import resolve_specs
from imbauto.pipelines.candidate import Candidate, Step
from imbauto.pipelines.hyperparameters import get_hyperparameters
from imbauto.plugin.catalog import Catalog
from imbauto.plugin.specs import Choice, Range, StepSpec

# Marks a hyperparameter for which the plugin's factory declares no numeric default.
DEFAULT_CHOICE = "default"
GRID_POINT_COUNT = 7


@dataclass(frozen=True)
class Hyperparameter:
    """A search domain and an initial value. `values` contains `start`, or hosts would drop it."""

    values: Range | Choice
    start: Any


type Hyperparameters = Mapping[str, Hyperparameter]


def get_tunable_hyperparameters(candidate: Candidate, catalog: Catalog) -> Hyperparameters:
    """Return a candidate's hyperparameters, under keys such as ``smote__rate``."""
    return {
        _format_key(step, name): parameter
        for step, spec in zip(candidate.steps, resolve_specs(candidate, catalog), strict=True)
        for name, parameter in _get_step_space(step, spec).items()
    }


def apply_hyperparameters(
    candidate: Candidate, hyperparameters: Hyperparameters, config: Mapping[str, Any]
) -> Candidate:
    """Return `candidate` with the values in `config` that differ from the initial ones."""

    def update_step(step: Step) -> Step:
        prefix = _format_key(step, "")
        changed_values = {
            key.removeprefix(prefix): _to_literal(config[key])
            for key, parameter in hyperparameters.items()
            if key.startswith(prefix) and config.get(key, DEFAULT_CHOICE) != DEFAULT_CHOICE
            if _to_literal(config[key]) != _to_literal(parameter.start)
        }
        return step.with_settings(changed_values)

    return Candidate(tuple(map(update_step, candidate.steps)))


def describe_steps(candidate: Candidate, catalog: Catalog) -> list[dict[str, Any]]:
    """Describe each step with JSON-compatible values, for a host that has no exporter."""
    return [
        {
            "name": step.name,
            "kind": spec.kind,
            "package": catalog.get_package(spec),
            "settings": dict(step.settings),
            "space": {name: _to_dict(item) for name, item in _get_step_space(step, spec).items()},
        }
        for step, spec in zip(candidate.steps, resolve_specs(candidate, catalog), strict=True)
    ]


def _get_step_space(step: Step, spec: StepSpec) -> Hyperparameters:
    starts = (
        dict.fromkeys(spec.space, DEFAULT_CHOICE) | get_hyperparameters(step, spec)
        if spec.space
        else {}
    )
    return {name: _make_hyperparameter(values, starts[name]) for name, values in spec.space.items()}


def _to_dict(parameter: Hyperparameter) -> dict[str, Any]:
    domain = parameter.values
    if isinstance(domain, Choice):
        return {"type": "choice", **asdict(domain), "start": parameter.start}
    bounds = {"low": domain.low, "high": domain.high, "log": domain.log}
    return {"type": "int" if domain.whole else "float", **bounds, "start": parameter.start}


def _format_key(step: Step, name: str) -> str:
    return f"{step.name}__{name}"


def _make_hyperparameter(values: Range | Choice, start: Any) -> Hyperparameter:
    if isinstance(values, Choice):
        if start in values.values:
            return Hyperparameter(values, start)
        return Hyperparameter(Choice((DEFAULT_CHOICE, *values.values)), DEFAULT_CHOICE)
    number_type = int if values.whole else float
    if isinstance(start, int | number_type) and (start > 0 or not values.log):
        min_value, max_value = (
            number_type(min(values.low, start)),
            number_type(max(values.high, start)),
        )
        return Hyperparameter(replace(values, low=min_value, high=max_value), number_type(start))
    make_grid = np.geomspace if values.log else np.linspace
    points = make_grid(values.low, values.high, GRID_POINT_COUNT).tolist()
    grid = dict.fromkeys(map(round if values.whole else _to_literal, points))
    return Hyperparameter(Choice((DEFAULT_CHOICE, *grid)), DEFAULT_CHOICE)


def _to_literal(value: Any) -> Any:
    """Convert a NumPy scalar and round to three digits, to keep candidate names short."""
    value = value.item() if isinstance(value, np.generic) else value
    return float(f"{value:.3g}") if isinstance(value, float) else value

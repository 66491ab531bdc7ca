"""Adjust a candidate's hyperparameters: randomly, by power laws, or to a time budget."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeGuard

import numpy as np

from imbauto.pipelines.candidate import Candidate, Step
from imbauto.plugin.specs import Range, StepSpec

PERTURBED_FRACTION = 0.5
# A change below MIN_RATIO is within noise, and ratios above the two maxima were not measured.
MIN_RATIO, MAX_GROWTH, MAX_SPEEDUP = 1.5, 16, 4


def get_hyperparameters(step: Step, spec: StepSpec) -> dict[str, Any]:
    """Return the factory's defaults, overridden by its bound keywords and by `step.settings`."""
    parameters = inspect.signature(spec.factory).parameters.values()
    defaults = {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.default is not parameter.empty
    }
    return defaults | getattr(spec.factory, "keywords", {}) | dict(step.settings)


def perturb_hyperparameters(step: Step, spec: StepSpec, rng: np.random.Generator) -> Step:
    """Return `step` with about half of its hyperparameters randomly perturbed."""
    current_values, changes = get_hyperparameters(step, spec), {}
    for key, domain in spec.space.items():
        if rng.random() < PERTURBED_FRACTION:
            changes[key] = (
                domain.near(current_values[key], rng)
                if _is_in_range(domain, current_values.get(key))
                else domain.draw(rng)
            )
    return step.with_settings(changes)


def scale_to_budget(candidate: Candidate, specs: Mapping[str, StepSpec], ratio: float) -> Candidate:
    """Return `candidate` scaled to run about `ratio` times faster, by the `haste` exponents."""
    for step in candidate.steps if ratio >= MIN_RATIO else ():
        spec = specs[step.name]
        # Scaling only some of the hyperparameters might lose quality and save no time.
        if spec.haste.keys() & spec.space.keys() - get_hyperparameters(step, spec).keys():
            return candidate
    return scale_hyperparameters(candidate, specs, min(ratio, MAX_SPEEDUP), lambda spec: spec.haste)


def scale_hyperparameters(
    candidate: Candidate,
    specs: Mapping[str, StepSpec],
    ratio: float,
    get_exponents: Callable[[StepSpec], Mapping[str, float]],
) -> Candidate:
    """Multiply each hyperparameter that `get_exponents` names by `ratio` to that power."""

    def scale_step(step: Step) -> Step:
        spec = specs[step.name]
        current_values = get_hyperparameters(step, spec) if get_exponents(spec) else {}
        changes = {}
        for key, exponent in get_exponents(spec).items():
            value, domain = current_values.get(key), spec.space.get(key)
            if _is_in_range(domain, value):
                changes[key] = domain.rounded(current_values[key] * ratio**exponent)
            elif domain is None and isinstance(value, int):
                changes[key] = max(1, round(value * ratio**exponent))
        return step.with_settings(changes)

    return Candidate(tuple(map(scale_step, candidate.steps))) if ratio >= MIN_RATIO else candidate


def _is_in_range(domain: object, value: Any) -> TypeGuard[Range]:
    is_number = isinstance(value, int | float)
    return isinstance(domain, Range) and is_number and domain.low <= value <= domain.high

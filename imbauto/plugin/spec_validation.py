"""Validate a spec on loading, so that an error can name the plugin that caused it."""

import keyword
from collections.abc import Mapping
from numbers import Real

from imbauto.errors import ImbAutoError
from imbauto.plugin.specs import (
    Choice,
    FeaturizerSpec,
    MeasureSpec,
    Range,
    Requirements,
    Spec,
    StepSpec,
)

SCOPES = ("classes", "minority", "table", "meta-features")
FEATURIZER_COLUMN_TYPES = ("number", "category", "ordinal", "text", "date", "entity")


def validate_spec[S: Spec](spec: object, kind: type[S]) -> S:
    """Return `spec` if it is a well-formed `kind`."""
    if not isinstance(spec, kind) or not hasattr(spec, "kind"):
        raise ImbAutoError(f"spec must be a {kind.__name__}; got {spec!r:.80}.")
    if not _is_identifier(spec.name):
        raise ImbAutoError(
            "name must be a Python identifier (letters, digits and underscores, with no leading "
            f"digit) and not a keyword; got {spec.name!r}."
        )
    if reason := _find_error(spec):
        raise ImbAutoError(f"The {spec.kind} {spec.name!r} {reason}.")
    return spec


def _find_error(spec: Spec) -> str | None:
    if not (isinstance(spec.summary, str) and isinstance(spec.version, str)):
        return f"needs str as summary and version; got {spec.summary!r} and {spec.version!r}"
    requirements = spec.requirements
    if not isinstance(requirements, Requirements):
        return f"needs an imbauto.Requirements as requirements; got {requirements!r}"
    if not all(
        isinstance(limit, Real)
        for limit in (requirements.min_minority_rows, requirements.max_rows or 0)
    ):
        return f"needs numbers as min_minority_rows and max_rows; got {requirements!r}"
    callable_field = "compute" if isinstance(spec, MeasureSpec) else "factory"
    if not callable(value := getattr(spec, callable_field)):
        return f"needs a function as {callable_field}; got {value!r}"
    if isinstance(spec, MeasureSpec) and spec.scope not in SCOPES:
        return f"needs one of {', '.join(SCOPES)} as scope; got {spec.scope!r}"
    if isinstance(spec, FeaturizerSpec):
        return _find_featurizer_error(spec)
    if isinstance(spec, StepSpec):
        if not isinstance(spec.space, Mapping):
            return f"needs a mapping as space; got {spec.space!r}"
        if not isinstance(spec.haste, Mapping) or not all(
            isinstance(exponent, int | float) for exponent in spec.haste.values()
        ):
            return f"needs a mapping from hyperparameters to numbers as haste; got {spec.haste!r}"
        for key, domain in spec.space.items():
            if not (_is_identifier(key) and _is_valid_domain(domain)):
                return (
                    f"cannot tune {key!r} over {domain!r}. Use a Range from low to high, "
                    "above 0 if it is logarithmic, or a Choice of some values"
                )
    return None


def _find_featurizer_error(spec: FeaturizerSpec) -> str | None:
    column_types = spec.column_types
    if not (isinstance(column_types, tuple | list) and column_types) or any(
        name not in FEATURIZER_COLUMN_TYPES for name in column_types
    ):
        choices = ", ".join(FEATURIZER_COLUMN_TYPES)
        return f"needs a tuple of any of {choices} as column_types; got {column_types!r}"
    if "entity" in column_types and not spec.reads_times:
        return "needs reads_times=True to take entity columns; got False"
    return None


def _is_identifier(name: object) -> bool:
    """Return whether `name` can occur in a candidate name, which is parsed as Python."""
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


def _is_valid_domain(domain: object) -> bool:
    match domain:
        case Range(low=int() | float() as low, high=int() | float() as high, log=log):
            return low < high and (low > 0 or not log)
        case Choice(values=[_, *_]):
            return True
    return False

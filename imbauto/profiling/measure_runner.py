"""Run the plugins' measures and validate their results."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from imbauto.errors import ImbAutoError, NotApplicableError, format_exception
from imbauto.notices import Notice
from imbauto.plugin.catalog import Catalog
from imbauto.plugin.specs import Context, MeasureSpec
from imbauto.profiling.geometry import Geometry
from imbauto.profiling.measurement import Measurement
from imbauto.workers.threads import limit_blas_threads

ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True)
class MeasureResults:
    """The measurements by name, the meta-features by key, and a notice for each failure."""

    measurements: dict[str, Measurement] = field(default_factory=dict)
    meta_features: dict[str, float] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)


def run_measures(
    geometry: Geometry, specs: Iterable[MeasureSpec], catalog: Catalog
) -> MeasureResults:
    """Run every measure. A failure becomes a notice that names the measure's package."""
    results = MeasureResults()
    # Threads change the order of a matrix product's sums, and gain nothing on thin matrices.
    with limit_blas_threads():
        for spec in specs:
            try:
                if spec.scope == "meta-features":
                    results.meta_features.update(compute_meta_features(spec, geometry))
                else:
                    results.measurements[spec.name] = compute_measurement(spec, geometry)
            except (Exception, SystemExit) as error:
                package = next(entry.package for entry in catalog.entries if entry.spec is spec)
                message = f"Skipped the measure {spec.name} of {package}: {format_exception(error)}"
                kind = "not_applicable" if isinstance(error, NotApplicableError) else "plugin"
                results.notices.append(Notice(kind, message))
    return results


def compute_measurement(spec: MeasureSpec, geometry: Geometry) -> Measurement:
    """Run one complexity measure; raise if its result has an invalid shape or range."""
    spec_geometry = _select_geometry(spec, geometry)
    result = spec.compute(spec_geometry)
    class_count = len(geometry.counts)
    if spec.scope == "table" and not isinstance(result, Measurement):
        result = Measurement(np.full(class_count, np.nan), float(result))
    raw_values = result.per_class if isinstance(result, Measurement) else result
    per_class = np.array(raw_values, dtype=float)
    if per_class.shape != (class_count,):
        raise ImbAutoError(f"per_class must have shape ({class_count},); got {per_class.shape}.")
    measurement = result if isinstance(result, Measurement) else geometry.weighted(per_class)
    overall_value = float(measurement.overall)

    required_values = {"classes": per_class, "minority": per_class[geometry.counts.argmin()]}
    if np.isnan(required_values.get(spec.scope, overall_value)).any():
        raise ImbAutoError(f"{spec.name} must return a number; got NaN.")
    if spec.bounded:
        values = np.append(per_class, overall_value)
        if (out_of_range_values := values[np.abs(values - 0.5) > 0.5 + ROUNDING_TOLERANCE]).size:
            raise ImbAutoError(
                f"{spec.name} must return values between 0 and 1; got {out_of_range_values[0]:g}."
            )
        per_class, overall_value = per_class.clip(0, 1), float(np.clip(overall_value, 0, 1))
    if len(spec_geometry.y) < len(geometry.y):
        # Subsampling biases a measure by an unknown amount.
        return Measurement(per_class, overall_value, np.nan, np.nan)
    return replace(measurement, per_class=per_class, overall=overall_value)


def compute_meta_features(spec: MeasureSpec, geometry: Geometry) -> dict[str, float]:
    """Run one group of meta-features. A value that is not finite becomes NaN."""
    with np.errstate(all="ignore"):
        result: Any = spec.compute(_select_geometry(spec, geometry))
    if not isinstance(result, Mapping):
        raise ImbAutoError(
            f"{spec.name} must return a mapping of names to numbers; got {type(result).__name__}."
        )
    return {f"{spec.name}.{name}": to_finite_or_nan(value) for name, value in result.items()}


def to_finite_or_nan(value: float) -> float:
    return float(value) if np.isfinite(float(value)) else np.nan


def _select_geometry(spec: MeasureSpec, geometry: Geometry) -> Geometry:
    spec_geometry = geometry if spec.scalable else geometry.thinned
    context = Context(class_counts=tuple(spec_geometry.counts.tolist()))
    if reason := spec.requirements.unmet(context):
        raise NotApplicableError(f"{spec.name} {reason}.")
    return spec_geometry

"""The sampling-rate curve: a table's complexity as a function of the resampling rate."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from imbauto.data.preparation import prepare_task
from imbauto.errors import ImbAutoError, NotApplicableError
from imbauto.notices import emit_warnings
from imbauto.pipelines.builder import featurize_task, make_context
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import load_catalog
from imbauto.plugin.specs import Context, Requirements, ResamplerSpec
from imbauto.profiling.rates import trace_rates
from imbauto.seeds import resolve_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RATES = tuple(step / 10 for step in range(21))


@dataclass(frozen=True, eq=False)
class RateCurve:
    """Complexity against the rate of one resampler.

    Attributes
    ----------
    table : DataFrame
        One row per rate that could apply. Its columns pair each measure with ``"minority"``,
        ``"majority"`` (the mean of the other classes) and ``"gmean"``.
    complexity : Series
        By rate: the mean of the `guides`' gmean combinations.
    guides : tuple of str
        N1, N3 and L2; only L2 if the resampler adds duplicates, which bias N1 and N3.
    suggested : float
        Of the rates whose complexity ties with the minimum: 0, or else the nearest to 1.
    """

    resampler: str
    table: pd.DataFrame
    complexity: pd.Series
    guides: tuple[str, ...]
    suggested: float

    def __repr__(self) -> str:
        table = self.table.round(2).to_string()
        return f"{table}\nSuggested rate for {self.resampler}: {self.suggested:g}"

    def plot(self) -> "Figure":
        """Plot one panel per measure, and one for the combined complexity."""
        from matplotlib import pyplot

        measures = self.table.columns.unique(0)
        panel_count = len(measures) + 1
        figure, axes = pyplot.subplots(
            1, panel_count, figsize=(3 * panel_count, 3.4), sharey=True, layout="constrained"
        )
        styles = {"minority": "C1--", "majority": "C0:", "gmean": "k-"}
        for panel, measure in zip(axes, measures, strict=False):
            for aggregate, style in styles.items():
                panel.plot(self.table[measure, aggregate], style, label=aggregate)
            panel.set_title(measure)
        axes[-1].plot(self.complexity, "k.-")
        axes[-1].set_title(f"gmean of {', '.join(self.guides)}")
        for panel in axes:
            panel.axvline(self.suggested, color="C2", linewidth=1)
            panel.set_xlabel("rate (1 = balanced)")
        axes[0].set(ylabel="complexity (higher is harder)", ylim=(-0.02, 1.02))
        axes[0].legend(frameon=False)
        figure.suptitle(f"{self.resampler}: suggested rate {self.suggested:g}", parse_math=False)
        return figure


def rate_curve(
    X: Any,
    y: Any,
    resampler: str | Callable[[float], Any] = "smote",
    *,
    rates: Iterable[float] = RATES,
    measures: Sequence[str] = (),
    random_state: int | None = 0,
) -> RateCurve:
    """Compute a table's complexity after resampling at each rate, and suggest a rate.

    Parameters
    ----------
    X, y
        A table of over 3,000 rows is first subsampled to that size.
    resampler : str or callable
        A resampler's name, with hyperparameters: ``"smote(neighbours=3)"``. Or a function from a
        rate to an object with ``fit_resample``.
    rates : iterable of float
        Fractions of the class size difference to remove; by default 0 to 2 in steps of 0.1.
        A rate at which the resampler cannot apply is left out.
    measures : sequence of str
        Measures to show besides N1, N3 and L2.
    """
    rates = list(rates)
    if not all(isinstance(rate, Real) and rate >= 0 for rate in rates) or not any(rates):
        raise ImbAutoError(f"rates must be numbers >= 0, at least one > 0; got {rates!r}.")
    seed = resolve_seed(random_state)
    _, task = featurize_task(*prepare_task(X, y, checks=False), seed=seed)
    emit_warnings(task.notices)
    context = make_context(task, seed=seed)
    if callable(resampler):
        name = getattr(resampler, "__name__", "resampler")
        make_sampler, requirements = resampler, Requirements()
    else:
        name = resampler
        make_sampler, requirements = _resolve_resampler(resampler, context)
    rates = [float(rate) for rate in rates]
    measures = [measures] if isinstance(measures, str) else measures
    trace = trace_rates(
        make_sampler, task.X, task.y, context, requirements, rates=rates, measures=measures
    )
    rows = {
        rate: {
            (measure, aggregate): value
            for measure, measurement in measurements.items()
            for aggregate, value in (
                ("minority", measurement.per_class[task.positive]),
                ("majority", np.delete(measurement.per_class, task.positive).mean()),
                ("gmean", measurement.gmean),
            )
        }
        for rate, measurements in trace.measurements.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("rate")
    complexity = pd.Series(trace.complexity, name="complexity").rename_axis("rate")
    return RateCurve(name, table, complexity, trace.guides, trace.suggested)


def _resolve_resampler(name: str, context: Context) -> tuple[Callable[[float], Any], Requirements]:
    steps = Candidate.parse(name).steps if isinstance(name, str) else ()
    if len(steps) != 1:
        raise ImbAutoError(
            f"resampler must be one name or a function from a rate to a sampler; got {name!r}."
        )
    spec = load_catalog().find(ResamplerSpec, steps[0].name)
    hyperparameters = dict(steps[0].settings)
    try:
        inspect.signature(spec.factory).bind(context, rate=1.0, **hyperparameters)
    except TypeError as error:
        message = f"resampler must accept a rate and not set it; got {name!r}: {error}."
        raise ImbAutoError(message) from None
    if reason := spec.requirements.unmet(context):
        raise NotApplicableError(f"{spec.name} {reason}.")
    return lambda rate: spec.factory(context, rate=rate, **hyperparameters), spec.requirements

"""The immutable records with which a plugin declares its techniques."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from imbauto.arrays import Mask


@dataclass(frozen=True, kw_only=True)
class Context:
    """The properties of the table and of the run that a factory receives.

    Attributes
    ----------
    seed : int
        The seed for every random number generator.
    threads : int
        The maximum number of threads to use.
    class_counts : tuple of int
        For each class, its minimum row count over the training folds.
    positive : int
        The index of the positive class. Steps receive the labels 0, 1, 2 and so on.
    levels : tuple of int
        For each column that the step receives, its number of levels; 0 if it is numeric.
    gappy : tuple of bool
        For each of those columns, whether it has missing values.
    meta_features : tuple of str
        For a meta-regressor, the names of its columns.
    monotone_constraints : tuple of int
        For each column, the direction in which the positive class's probability must move as it
        grows: -1, 1, or 0 for any. Empty if no column is constrained.
    """

    seed: int = 0
    threads: int = 1
    class_counts: tuple[int, ...] = ()
    positive: int = 1
    levels: tuple[int, ...] = ()
    gappy: tuple[bool, ...] = ()
    meta_features: tuple[str, ...] = ()
    monotone_constraints: tuple[int, ...] = ()

    @property
    def categorical(self) -> Mask:
        """A mask of the columns that hold category codes."""
        return np.array(self.levels) > 0

    @property
    def rows(self) -> int:
        return sum(self.class_counts)

    @property
    def minority_rows(self) -> int:
        """The size of the smallest class that is in every training fold."""
        return min(count for count in self.class_counts if count)


@dataclass(frozen=True, kw_only=True)
class Requirements:
    """A technique's constraints on its input.

    A table that violates `min_minority_rows`, `max_rows`, `binary_only` or `categorical_only` is
    skipped, with the reason. For the ``accepts_`` fields, imbauto preprocesses the rows inside each
    fold.

    Attributes
    ----------
    accepts_nan : bool
        If false, missing values are imputed first.
    accepts_categories : bool
        If true, numeric columns arrive unscaled and categories as codes. If false, numeric
        columns are standardised, categories encoded and missing values imputed.
    accepts_sparse : bool
        If true for all steps, `make_pipeline` passes them a wide SciPy matrix as it is, and
        `Context.levels` is empty. A resampler must then set ``sample_indices_``.
    supports_monotone_constraints : bool
        Whether the technique obeys `Context.monotone_constraints`.
    """

    min_minority_rows: int = 1
    max_rows: int | None = None
    binary_only: bool = False
    accepts_nan: bool = False
    accepts_categories: bool = False
    accepts_sparse: bool = False
    supports_monotone_constraints: bool = False
    categorical_only: bool = False

    def unmet(self, context: Context) -> str | None:
        """Describe the first requirement that `context` violates, or return None."""
        if self.binary_only and len(context.class_counts) > 2:
            return f"needs two classes, and the table has {len(context.class_counts)}"
        if self.categorical_only and (numeric_count := context.levels.count(0)):
            return f"needs only categorical columns, and {numeric_count} are numeric"
        if context.monotone_constraints and not self.supports_monotone_constraints:
            return "cannot obey monotone_constraints"
        if context.minority_rows < self.min_minority_rows:
            return (
                f"needs {self.min_minority_rows} training rows of every class, "
                f"and one has {context.minority_rows}"
            )
        if self.max_rows is not None and context.rows > self.max_rows:
            return f"takes at most {self.max_rows:,} training rows, and there are {context.rows:,}"
        return None


@dataclass(frozen=True)
class Range:
    """A numeric hyperparameter to tune. It takes integers if both bounds are `int`.

    Attributes
    ----------
    growth : float
        On a large table, the value is multiplied by the size ratio, raised to this power. That is
        the smaller of the training rows over 6,000 and the minority rows over 500.
    """

    low: float
    high: float
    log: bool = False
    growth: float = 0.0

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def draw(self, rng: np.random.Generator) -> float:
        bounds = np.log([self.low, self.high]) if self.log else (self.low, self.high)
        sampled_value = rng.uniform(*bounds)
        return self.rounded(np.exp(sampled_value) if self.log else sampled_value)

    def near(self, value: float, rng: np.random.Generator) -> float:
        """Add Gaussian noise to `value`, with a standard deviation of a fifth of the range."""
        step = rng.normal(0, 0.2)
        if self.log:
            return self.rounded(value * (self.high / self.low) ** step)
        return self.rounded(value + (self.high - self.low) * step)

    def rounded(self, value: float) -> float:
        """Clip `value` to the range, rounded to three digits to keep candidate names short."""
        rounded_value = round(float(value)) if self.whole else float(f"{value:.3g}")
        return min(max(rounded_value, self.low), self.high)


@dataclass(frozen=True)
class Choice:
    """A hyperparameter to tune over a few literal values."""

    values: tuple[Any, ...]

    def draw(self, rng: np.random.Generator) -> Any:
        return self.values[rng.integers(len(self.values))]


@dataclass(frozen=True, kw_only=True)
class Spec:
    """The fields common to all specs.

    Attributes
    ----------
    name : str
        Letters, digits and underscores, not starting with a digit.
    summary : str
        One line for ``imbauto plugins``.
    version : str
        Increase it when the technique's results change.
    """

    kind: ClassVar[str]

    name: str
    summary: str
    version: str = "1"
    requirements: Requirements = field(default_factory=Requirements)


@dataclass(frozen=True, kw_only=True)
class StepSpec(Spec):
    """A technique that can be a step of a candidate.

    Attributes
    ----------
    factory : callable
        Returns a new, unfitted object. Hyperparameters in a candidate name, as in
        ``smote(rate=0.5)``, are passed as keyword arguments.
    space : mapping of str to Range or Choice
        The keyword arguments of `factory` that a search may tune.
    haste : mapping of str to float
        Speedup exponents. To run k times as fast on a short budget, `fit` multiplies each of
        these hyperparameters by k to the given power.
    keeps_rows : bool
        Whether the fitted object holds training rows, as a nearest-neighbour learner does. Models
        get logged and shared, so `fit` tries such a step only if `include` names it.
    """

    factory: Callable[..., Any]
    space: Mapping[str, Range | Choice] = field(default_factory=dict)
    haste: Mapping[str, float] = field(default_factory=dict)
    keeps_rows: bool = False


@dataclass(frozen=True, kw_only=True)
class ResamplerSpec(StepSpec):
    """``factory(context)`` returns an object with imbalanced-learn's ``fit_resample``."""

    kind = "resampler"


@dataclass(frozen=True, kw_only=True)
class LearnerSpec(StepSpec):
    """``factory(context)`` returns a scikit-learn classifier."""

    kind = "learner"


@dataclass(frozen=True, kw_only=True)
class MethodSpec(StepSpec):
    """``factory(context, estimator)`` returns a classifier built around the steps after it.

    `estimator` takes `sample_weight` and has ``predict_proba``, whichever learner is inside.

    Attributes
    ----------
    takes_learner : bool
        If false, the method ends a candidate and is built by ``factory(context)``.
    adds_columns : int
        How many numeric columns the method appends for the steps after it.
    """

    kind = "method"

    takes_learner: bool = True
    adds_columns: int = 0


@dataclass(frozen=True, kw_only=True)
class MetaRegressorSpec(Spec):
    """``factory(context)`` returns a scikit-learn regressor with several outputs.

    It is fitted on one row per dataset: the inputs are standardised meta-features and the outputs
    are the candidates' scores. Neither has missing values.
    """

    kind = "meta-regressor"

    factory: Callable[[Context], Any]


@dataclass(frozen=True, kw_only=True)
class MeasureSpec(Spec):
    """``compute(geometry)`` measures a table, given as an `imbauto.profiling.Geometry`.

    Attributes
    ----------
    scope : str
        What `compute` returns.

        - ``"classes"``: a `Measurement`, such as ``geometry.mean(...)`` gives, or one number
          per class.
        - ``"minority"``: the same, with NaN for the largest class and no overall value.
        - ``"table"``: one number for the table.
        - ``"meta-features"``: a mapping of names to numbers, for the recommender alone.
    bounded : bool
        The values lie in [0, 1], and higher means harder.
    scalable : bool
        The measure is fast for any row count, because it reads only
        ``geometry.asked`` or makes a few passes over the columns. If false, a large table is
        measured through ``geometry.thinned`` whenever sampling is allowed.
    """

    kind = "measure"

    compute: Callable[[Any], Any]
    scope: Literal["classes", "minority", "table", "meta-features"] = "classes"
    bounded: bool = True
    scalable: bool = False


@dataclass(frozen=True)
class Feature:
    """One column of a featurizer's output.

    Attributes
    ----------
    name : str
        A readable name, such as ``"terminal: events, last 7 days"``.
    sources : tuple of str
        The input columns that it is computed from.
    """

    name: str
    sources: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class FeaturizerSpec(Spec):
    """``factory(context)`` returns an object that turns columns into features.

    Once fitted, its ``get_features()`` returns a `Feature` for each column of its output.

    Attributes
    ----------
    column_types : tuple of str
        The types of column that it takes: ``"number"``, ``"category"``, ``"ordinal"``,
        ``"text"``, ``"date"`` or ``"entity"``. It is used if the table has one of the first type.
    reads_labels : bool
        If false, it receives no labels.
    reads_times : bool
        If false, it is a scikit-learn transformer of a DataFrame of those columns, and is fitted
        inside each fold. If true, it is an `EventFeaturizer`, which computes each row's features
        from earlier events, once for all folds.
    """

    kind = "featurizer"

    factory: Callable[..., Any]
    column_types: tuple[str, ...]
    reads_labels: bool = False
    reads_times: bool = False

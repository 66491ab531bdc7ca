"""The geometry shared by complexity measures, and the meta-features computed from it."""

__lazy_modules__ = [
    "imbauto.profiling.columns",
    "imbauto.profiling.geometry",
    "imbauto.profiling.measurement",
    "imbauto.profiling.rates",
    "imbauto.profiling.space",
    "imbauto.profiling.svm",
]

from imbauto.profiling.columns import Columns, Encoding
from imbauto.profiling.geometry import Geometry
from imbauto.profiling.measurement import Z_SCORE_95, Measurement
from imbauto.profiling.rates import trace_rates
from imbauto.profiling.space import Nearest, Space
from imbauto.profiling.svm import LinearModel

__all__ = [
    "Z_SCORE_95",
    "Columns",
    "Encoding",
    "Geometry",
    "LinearModel",
    "Measurement",
    "Nearest",
    "Space",
    "trace_rates",
]

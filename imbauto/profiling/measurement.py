"""The result type of a complexity measure."""

from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Floats

# Standard errors on either side of a 95% interval.
Z_SCORE_95 = 1.96


@dataclass(frozen=True, eq=False)
class Measurement:
    """One measure's values for a table.

    Attributes
    ----------
    per_class : ndarray of shape (classes,)
        NaN where the measure is not defined.
    per_class_error, overall_error
        Half the width of a 95% interval: 0 if the value is exact, NaN if unknown.
    """

    per_class: Floats
    overall: float = np.nan
    per_class_error: Floats | float = 0.0
    overall_error: float = 0.0

    @property
    def gmean(self) -> float:
        """One minus the geometric mean of ``1 - per_class``, for a measure in [0, 1]."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(1 - np.exp(np.log1p(-self.per_class).mean()))

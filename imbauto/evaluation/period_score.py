"""`PeriodScore`: a model's average precision by time elapsed since training."""

from dataclasses import dataclass

from imbauto.evaluation.estimates import Estimate


@dataclass(frozen=True)
class PeriodScore:
    """The average precision, in one test period, of the top member fitted on the first fold.

    Attributes
    ----------
    start, end : float
        The time from the last training row to the period's first and last row. It is in seconds if
        the times are dates.
    period : str
        The range from `start` to `end` as text, such as "7 days to 14 days".
    retrained_average_precision : float
        The score on the same rows when that member is retrained just before the period.
    """

    start: float
    end: float
    period: str
    average_precision: Estimate
    retrained_average_precision: float

"""The result of `detect_drift`."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class ScoreDrift:
    """The positive class's score statistics on new rows, and their cross-validated values.

    Attributes
    ----------
    status : {"ok", "drifted"}
    shift : float
        The change in the mean log-odds.
    decile_fractions : tuple of float
        The fraction of rows in each decile of the expected scores, from the lowest.
    """

    status: str
    psi: float
    shift: float
    mean_probability: float
    expected_mean_probability: float
    flagged: float
    expected_flagged: float
    decile_fractions: tuple[float, ...]
    expected_decile_fractions: tuple[float, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Drift:
    """The differences between new rows and the training rows, and their effect on the scores.

    Attributes
    ----------
    status : {"ok", "drifted", "invalid"}
        Drifted: a change is significant and has a large effect on the scores. Invalid: an
        important column is empty, constant or on another scale.
    columns : DataFrame
        Indexed by column, with the worst first. It has the `status`; the `problem`, if any; the
        `psi`; the `effect` on the log-odds, in standard deviations; the signed `score_shift`, in
        log-odds; the fractions that are `missing`, `unseen` and `out_of_range`; the `min` and
        `max`; and the training values, as `expected_missing` and so on.
    periods : dict of Drift
        By the start of each period, in order. Empty without a time column.
    """

    status: str
    rows: int
    positive: str
    scores: ScoreDrift
    columns: pd.DataFrame
    periods: dict[str, "Drift"]

    @property
    def affected_columns(self) -> list[str]:
        """The columns whose status is not ``"ok"``, with the worst first."""
        return list(self.columns.index[self.columns["status"] != "ok"])

    def __repr__(self) -> str:
        return f"Drift({self.status!r}, rows={self.rows}, affected_columns={self.affected_columns})"

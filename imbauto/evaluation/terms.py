"""The report's records of a distilled model: its score differences and its term tables."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from imbauto.arrays import Floats
from imbauto.evaluation.estimates import Estimate

PAIR_SEPARATOR = " \N{MULTIPLICATION SIGN} "


@dataclass(frozen=True)
class Bin:
    """One bin of a feature: the interval (`lower`, `upper`], a set of `levels`, or missing."""

    label: str
    lower: float = math.nan
    upper: float = math.nan
    levels: tuple[str, ...] = ()
    is_missing: bool = False


@dataclass(frozen=True)
class TermTable:
    """The term of one feature or a pair. Its cells are the combinations of bins, row-major.

    Attributes
    ----------
    bins : tuple
        The bins of each of `features`.
    row_counts, positive_counts : tuple of int
        The training rows in each cell.
    values : tuple
        For each output, its cells' uncalibrated values. A scorecard's are its points.
    """

    features: tuple[str, ...]
    bins: tuple[tuple[Bin, ...], ...]
    row_counts: tuple[int, ...]
    positive_counts: tuple[int, ...]
    values: tuple[tuple[float, ...], ...]

    @property
    def name(self) -> str:
        return PAIR_SEPARATOR.join(self.features)

    @property
    def means(self) -> Floats:
        """Each output's mean value over the training rows."""
        return np.asarray(np.average(self.values, axis=1, weights=self.row_counts))


@dataclass(frozen=True)
class Distillation:
    """The report's summary of a compact model, an additive model or a scorecard.

    Attributes
    ----------
    blend_scores : dict of float
        The cross-validated scores of the blend that it was distilled from.
    differences : dict of Estimate
        Its score minus the blend's, on the same rows.
    terms : tuple of TermTable
        Empty for a compact model.
    outputs : tuple of str
        The classes that have a logit: the positive one of two, and otherwise all.
    slope, intercepts : float, tuple of float
        An output's logit is `slope` times the sum of its terms' values, plus its intercept.
    points_per_logit : float
        The scale of an additive model's points.
    """

    model_type: str
    blend_scores: dict[str, float]
    differences: dict[str, Estimate]
    terms: tuple[TermTable, ...]
    outputs: tuple[str, ...]
    points_per_logit: float
    slope: float = 1.0
    intercepts: tuple[float, ...] = ()

    @property
    def base_log_odds(self) -> Floats:
        """Each output's mean logit over the training rows: the baseline for term contributions."""
        means = sum(term.means for term in self.terms)
        return np.asarray(np.add(self.intercepts, self.slope * means))

    def compute_log_odds(self, term: TermTable) -> Floats:
        """Return the cells' contributions to the logits, with shape (outputs, cells)."""
        return np.asarray(self.slope * (np.array(term.values) - term.means[:, None]))

    def tabulate_terms(self) -> pd.DataFrame:
        """Return a row for each term and cell, and with more than two classes for each class."""
        records = []
        for term in self.terms:
            log_odds = self.compute_log_odds(term)
            points = self.points_per_logit * log_odds
            if self.model_type == "scorecard":
                points = np.array(term.values, np.int64)
            cells = enumerate(product(*term.bins))
            for (output, label), (cell, bins) in product(enumerate(self.outputs), cells):
                records.append(
                    {
                        "column": term.name,
                        **({"class": label} if len(self.outputs) > 1 else {}),
                        "bin": PAIR_SEPARATOR.join(feature_bin.label for feature_bin in bins),
                        "row_count": term.row_counts[cell],
                        "positive_count": term.positive_counts[cell],
                        "log_odds": log_odds[output, cell],
                        "points": points[output, cell],
                        **{
                            prefix + name: getattr(feature_bin, name)
                            for prefix, feature_bin in zip(("", "second_"), bins, strict=False)
                            for name in ("lower", "upper", "levels", "is_missing")
                        },
                    }
                )
        return pd.DataFrame(records)

"""Compute exact column contributions from the terms of an additive model or a scorecard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imbauto.arrays import Floats, Ints
from imbauto.data.schema import Schema
from imbauto.evaluation.terms import Distillation
from imbauto.model.distillation.bins import Term
from imbauto.model.ensemble import Ensemble
from imbauto.model.explanation import Explainer


@dataclass(frozen=True, eq=False)
class TermExplainer(Explainer):
    """An explainer whose effects sum to a row's logit minus the mean training logit.

    Attributes
    ----------
    terms : tuple of Term
        Uncalibrated, with a mean of 0 over the training rows. A pair's columns share its effect.
    """

    terms: tuple[Term, ...]

    def compute_effects(
        self, ensemble: Ensemble, X: Floats, threads: int = 1, class_indices: Ints | None = None
    ) -> Floats:
        classes = np.full(len(X), self.positive) if class_indices is None else class_indices
        effects = np.zeros((len(X), len(self.columns)))
        for term in self.terms:
            values = term.values if len(term.values) > 1 else np.vstack([-term.values, term.values])
            axis_contributions = values[classes, term.assign(X)] / len(term.axes)
            for axis in term.axes:
                effects[:, self.sources[axis.feature]] += axis_contributions
        return np.asarray(ensemble.calibration.slopes[0] * effects)


def make_term_explainer(
    explainer: Explainer, schema: Schema, terms: Sequence[Term], summary: Distillation
) -> TermExplainer:
    """Return an explainer for the columns in `terms`, centred with `summary`'s row counts."""
    used_columns = {schema.sources[axis.feature] for term in terms for axis in term.axes}
    columns = tuple(name for name in schema.used_columns if name in used_columns)
    sources = np.array(
        [columns.index(name) if name in used_columns else -1 for name in schema.sources]
    )
    centred_terms = tuple(
        replace(term, values=term.values - np.average(term.values, 1, table.row_counts)[:, None])
        for term, table in zip(terms, summary.terms, strict=True)
    )
    return TermExplainer(explainer.baseline, sources, columns, explainer.positive, centred_terms)

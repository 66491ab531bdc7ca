"""Statistical meta-features: the columns' distributions and correlations."""

import numpy as np

from imbauto.profiling import Geometry
from imbauto_plugins.measures.sample import get_sample, summarise_values

OUTLIER_Z_SCORE = 3
STRONG_CORRELATION = 0.7


def compute_features(geometry: Geometry) -> dict[str, float]:
    sample = get_sample(geometry)
    table = sample.table
    numeric_values = table[:, geometry.encoding.numeric]
    squares = numeric_values * numeric_values
    correlations = table.T @ table / len(table)
    pair_correlations = np.abs(correlations[np.triu_indices(len(correlations), 1)])
    spectrum = np.linalg.eigvalsh(correlations)[::-1].clip(0) / correlations.trace()
    minority_rows, majority_rows = table[sample.is_positive], table[~sample.is_positive]
    log_spread_ratios = (
        np.log((minority_rows.var(axis=0) + 0.01) / (majority_rows.var(axis=0) + 0.01)) / 2
    )
    minority_overlaps = (
        (minority_rows >= majority_rows.min(axis=0)) & (minority_rows <= majority_rows.max(axis=0))
    ).mean(axis=0)
    majority_overlaps = (
        (majority_rows >= minority_rows.min(axis=0)) & (majority_rows <= minority_rows.max(axis=0))
    ).mean(axis=0)
    return {
        # Logarithms keep one extreme column from dominating the summary.
        **summarise_values(
            "log_skewness", np.log1p(np.abs((squares * numeric_values).mean(axis=0)))
        ),
        **summarise_values("log_kurtosis", np.log((squares * squares).mean(axis=0))),
        **summarise_values("correlation", pair_correlations),
        **summarise_values(
            "mean_difference", np.abs(minority_rows.mean(axis=0) - majority_rows.mean(axis=0))
        ),
        **summarise_values("log_spread_ratio", log_spread_ratios),
        **summarise_values("minority_in_range", minority_overlaps),
        **summarise_values("majority_in_range", majority_overlaps),
        "outlier_share": np.mean(np.abs(table) > OUTLIER_Z_SCORE),
        "correlated_share": np.sum(pair_correlations > STRONG_CORRELATION)
        / max(len(pair_correlations), 1),
        "first_component": spectrum[0],
        "components_for_95": (1 + np.sum(np.cumsum(spectrum) < 0.95)) / len(spectrum),
        "effective_dimensions": 1 / np.sum(spectrum**2),
    }

"""The probe tables: small, seeded tables on which plugins and known candidates are compared.

A change to any table invalidates every plugin's stored scores, so it needs a new table name.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits

from imbauto.arrays import Floats, Labels

type Signal = Callable[[Floats, np.random.Generator], Floats]

# Rows, columns, the positive fraction, and the label noise in standard deviations of the signal.
TABLE_SHAPES = {
    "small": (250, 8, 0.15, 0.5),
    "noisy": (600, 24, 0.1, 1.1),
    "large": (1500, 12, 0.04, 0.3),
}
SIGNAL_COLUMN_COUNT = 6
LEVEL_COUNT = 5
MISSING_FRACTION = 0.05


def generate_probe_tables() -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each table's name and rows. The label is the column ``target``."""
    yield from _load_bundled_tables()
    for seed, (signal_name, shape_name) in enumerate(product(SIGNALS, TABLE_SHAPES)):
        table = _generate_table(SIGNALS[signal_name], *TABLE_SHAPES[shape_name], seed=seed)
        yield f"{signal_name}-{shape_name}", table


def _load_bundled_tables() -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield imbalanced tasks on the real tables that scikit-learn installs."""
    pixels, digits = load_digits(return_X_y=True)
    yield "digits-8", _to_table(pixels[:700], digits[:700] == 8)
    yield "digits-3", _to_table(pixels[700:, 1::5], digits[700:] == 3)
    yield "digits-multi", _to_table(pixels[:600, ::3], np.minimum(digits[:600], 2))
    cells, is_benign = load_breast_cancer(return_X_y=True)
    is_sampled = (is_benign == 1) | (np.arange(len(cells)) % 6 == 0)
    yield "cancer", _to_table(cells[is_sampled, :20], is_benign[is_sampled])
    yield "cancer-errors", _to_table(cells[is_sampled, 14:20], is_benign[is_sampled])
    measurements, progression = load_diabetes(return_X_y=True, scaled=False)
    yield "diabetes", _to_table(measurements, progression > 250)


def _generate_table(
    compute_signal: Signal,
    row_count: int,
    column_count: int,
    positive_fraction: float,
    noise_scale: float,
    *,
    seed: int,
) -> pd.DataFrame:
    """Label the rows with the highest noisy signal as positive, then distort the columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count)) + 0.6 * rng.normal(size=(row_count, 1))
    signal = compute_signal(X[:, :SIGNAL_COLUMN_COUNT], rng)
    signal += noise_scale * signal.std() * rng.normal(size=row_count)
    y = signal > np.quantile(signal, 1 - positive_fraction)
    if seed % 2:
        return _to_table(X, y)
    X[:, 1::4] = np.exp(X[:, 1::4])
    X[:, 2::4] = np.round(X[:, 2::4])
    X[:, 0] = np.where(rng.random(row_count) < MISSING_FRACTION, np.nan, X[:, 0])
    table = _to_table(X, y)
    for column in table.columns[3:-1:4]:
        levels = rng.permutation(list("abcde"))
        table[column] = pd.qcut(table[column], LEVEL_COUNT, labels=levels).astype(str)
    return table


def _to_table(X: Floats, y: Labels) -> pd.DataFrame:
    # Rounding hides the last digits, in which platforms differ.
    return pd.DataFrame(X.round(3)).add_prefix("x").assign(target=y.astype(int))


def _compute_linear_signal(X: Floats, rng: np.random.Generator) -> Floats:
    return X @ rng.normal(size=X.shape[1])


def _compute_additive_signal(X: Floats, rng: np.random.Generator) -> Floats:
    return np.asarray(np.sin(1.5 * X + rng.normal(size=X.shape[1])).sum(axis=1))


def _compute_rule_signal(X: Floats, rng: np.random.Generator) -> Floats:
    is_above = rng.uniform(0, 1, X.shape[1]) < X * rng.choice([-1, 1], X.shape[1])
    return np.asarray((is_above[:, ::2] & is_above[:, 1::2]).sum(axis=1), float)


def _compute_product_signal(X: Floats, rng: np.random.Generator) -> Floats:
    return X[:, 0] * X[:, 1] - X[:, 2] * X[:, 4] + 0.3 * _compute_linear_signal(X, rng)


def _compute_cluster_signal(X: Floats, rng: np.random.Generator) -> Floats:
    offsets = X[:, None, :4] - 1.2 * rng.normal(size=(3, 4))
    return np.asarray(-np.linalg.norm(offsets, axis=2).min(axis=1))


def _compute_outlier_signal(X: Floats, rng: np.random.Generator) -> Floats:
    return np.asarray(np.linalg.norm(X * rng.uniform(0.3, 1, X.shape[1]), axis=1))


SIGNALS: dict[str, Signal] = {
    "linear": _compute_linear_signal,
    "additive": _compute_additive_signal,
    "rules": _compute_rule_signal,
    "products": _compute_product_signal,
    "clusters": _compute_cluster_signal,
    "outliers": _compute_outlier_signal,
}

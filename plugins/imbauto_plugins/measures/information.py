"""Information-theoretic meta-features, in bits, on binned columns."""

import numpy as np
from scipy.special import entr

from imbauto.arrays import Floats
from imbauto.profiling import Geometry
from imbauto_plugins.measures.sample import BIN_COUNT, get_sample, summarise_values


def compute_features(geometry: Geometry) -> dict[str, float]:
    sample = get_sample(geometry)
    class_count = len(geometry.counts)
    joint_fractions = np.array(
        [
            np.bincount(
                bins * class_count + sample.y, sample.weights, minlength=BIN_COUNT * class_count
            )
            for bins in sample.bins
        ],
        dtype=float,
    )
    column_entropies = _compute_entropy(
        joint_fractions.reshape(-1, BIN_COUNT, class_count).sum(axis=2)
    )
    class_entropy = float(_compute_entropy(geometry.counts / len(geometry.y)))
    mutual_information = np.subtract(
        column_entropies + class_entropy, _compute_entropy(joint_fractions)
    ).clip(0)
    return {
        "class_entropy": class_entropy,
        "class_balance": class_entropy / np.log2(class_count),
        **summarise_values("column_entropy", column_entropies),
        **summarise_values("explained", mutual_information / class_entropy),
        "log_equivalent_columns": np.log(class_entropy / mutual_information.mean()),
        "log_noise_ratio": np.log(column_entropies.mean() / mutual_information.mean()),
        "best_column_share": mutual_information.max() / mutual_information.sum(),
    }


def _compute_entropy(fractions: Floats) -> Floats:
    bits: Floats = entr(fractions).sum(axis=-1) / np.log(2)
    return bits

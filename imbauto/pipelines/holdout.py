"""Split a validation set from a training fold, respecting its groups and times."""

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.alignment import check_row_alignment


def holdout(
    y: Ints, share: float, *, groups: Ints | None = None, times: Floats | None = None, seed: int = 0
) -> Mask:
    """Return a mask of a fraction `share` of the rows, for early stopping or model selection.

    With `times`, these are the latest rows; otherwise the split is stratified. A group is never
    split. With few rows, either side may lack a class.
    """
    check_row_alignment(None, y=y, groups=groups, times=times)
    group_indices = np.arange(len(y)) if groups is None else np.unique_inverse(groups)[1]
    group_count = group_indices.max() + 1
    if times is not None:
        start_times = np.full(group_count, np.inf)
        np.minimum.at(start_times, group_indices, times)
        row_times = start_times[group_indices]
        return np.asarray(row_times > np.quantile(row_times, 1 - share))
    min_class_sizes = np.full(group_count, len(y))
    np.minimum.at(min_class_sizes, group_indices, np.bincount(y)[y])
    rng = np.random.default_rng(seed)
    is_held_out = np.zeros(group_count, dtype=bool)
    for class_size in np.unique(min_class_sizes):
        members = rng.permutation(np.flatnonzero(min_class_sizes == class_size))
        is_held_out[members[: min(round(share * len(members)), len(members) - 1)]] = True
    return is_held_out[group_indices]

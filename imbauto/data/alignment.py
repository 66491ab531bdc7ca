"""Reject per-row values whose pandas index is a permutation of the index of `X`."""

from typing import Any

import pandas as pd

from imbauto.errors import ImbAutoError


def check_row_alignment(X: Any, **row_values: Any) -> None:
    """Raise if a value in `row_values` has the index labels of `X` in another order.

    Neither pairing is safe to assume: sorting `X` alone makes the labels correct, while a new
    Series built for a shuffled `X` makes the positions correct.
    """
    indices = {
        name: values.index
        for name, values in {"X": X, **row_values}.items()
        if isinstance(values, pd.Series | pd.DataFrame)
    }
    reference_name = next(iter(indices), "")
    for name, index in indices.items():
        if _is_permutation(index, indices[reference_name]):
            raise ImbAutoError(
                f"The index of {name} must be in the order of {reference_name}'s; got the same "
                f"labels in another order. Pass {name}.loc[{reference_name}.index] to align the "
                f"rows by label, or {name}.to_numpy() to pair them by position."
            )


def _is_permutation(index: pd.Index, reference_index: pd.Index) -> bool:
    if len(index) != len(reference_index) or index.equals(reference_index):
        return False
    labels = index.to_flat_index().append(reference_index.to_flat_index())
    codes = pd.factorize(labels, use_na_sentinel=False)[0].reshape(2, -1)
    if (codes[0] == codes[1]).all():
        return False
    codes.sort(axis=1)
    return bool((codes[0] == codes[1]).all())

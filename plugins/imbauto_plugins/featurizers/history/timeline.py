"""Index events by key and time with running totals, for window sums by binary search."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_kernel


class Timeline:
    """A sorted index of one batch of events, with causal running sums and maxima."""

    def __init__(self, keys: Ints, times: Floats) -> None:
        self._order = sort_by_key_and_time(keys, times)
        self._keys, self._times = keys[self._order], times[self._order]
        self._running_values: dict[Hashable, NDArray[Any]] = {}

    def locate(self, keys: Ints, cutoffs: Floats) -> Ints:
        """Return the index of each key's last event strictly before its cutoff, or -1."""
        return _search_events(self._keys, self._times, keys, cutoffs)

    def accumulate(
        self, name: Hashable, get_values: Callable[[], NDArray[Any]], is_max: bool
    ) -> NDArray[Any]:
        """Return each key's running sum or maximum, cached by `name`. Index -1 is the identity."""
        if name not in self._running_values:
            values = get_values().take(self._order)
            results = _scan_values(self._keys, np.asarray(values, float), is_max)
            self._running_values[name] = (
                results.astype(np.int32) if values.dtype == bool else results
            )
        return self._running_values[name]


def sort_by_key_and_time(keys: Ints, times: Floats) -> Ints:
    """Return the order of ``np.lexsort((times, keys))``, several times faster."""
    if len(keys) < 2:
        return np.arange(len(keys))
    time_order = np.argsort(times, kind="stable")
    packed_keys = pd.factorize(keys[time_order], sort=True)[0] << 32 | np.arange(len(keys))
    packed_keys.sort()
    return np.asarray(time_order[packed_keys & 0xFFFFFFFF], np.int32)


@compile_kernel
def _search_events(keys: Ints, times: Floats, query_keys: Ints, cutoffs: Floats) -> Ints:
    """Return the index of each query's last earlier event, or -1, by exponential search."""
    indices = np.empty(len(cutoffs), np.int64)
    lower_index = -1
    for i in range(len(cutoffs)):
        key, cutoff = query_keys[i], cutoffs[i]
        if lower_index >= 0 and not (
            keys[lower_index] < key or (keys[lower_index] == key and times[lower_index] < cutoff)
        ):
            lower_index = -1
        # Invariant: the event at `lower_index` precedes the query, and `upper_index` does not.
        upper_index, step = len(keys), 1
        while upper_index - lower_index > 1:
            middle_index = min(lower_index + step, (lower_index + upper_index) // 2)
            if keys[middle_index] < key or (
                keys[middle_index] == key and times[middle_index] < cutoff
            ):
                lower_index, step = middle_index, min(2 * step, upper_index)
            else:
                upper_index = middle_index
        indices[i] = lower_index if lower_index >= 0 and keys[lower_index] == key else -1
    return indices


@compile_kernel
def _scan_values(keys: Ints, values: Floats, is_max: bool) -> Floats:
    identity = -np.inf if is_max else 0.0
    results = np.empty(len(values) + 1)
    results[-1] = running_value = identity
    for i in range(len(values)):
        if i and keys[i] != keys[i - 1]:
            running_value = identity
        running_value = max(running_value, values[i]) if is_max else running_value + values[i]
        results[i] = running_value
    return results

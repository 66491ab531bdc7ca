"""Pickle registered plugins with an estimator, for example for joblib's workers."""

import pickle
from contextlib import suppress
from typing import Any, Self

import cloudpickle
from sklearn.base import BaseEstimator

from imbauto.errors import format_exception
from imbauto.notices import Notice, emit_warnings
from imbauto.plugin.catalog import Catalog, get_registered_entries, load_catalog, raise_if_strict


class PluginAwareEstimator(BaseEstimator):
    """An estimator whose pickles, and their clones, keep what was passed to `register`.

    The entries stay serialised until `fit`, so unpickling imports and registers nothing.
    """

    _pickled_plugins: tuple[tuple[tuple[str, str], bytes], ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        plugins = dict(self._pickled_plugins)
        for entry in get_registered_entries():
            # A plugin that cannot be pickled must not prevent pickling the estimator.
            with suppress(pickle.PicklingError, TypeError):
                plugins[entry.key] = cloudpickle.dumps(entry)
        state = dict(super().__getstate__())
        return state | {"_pickled_plugins": tuple(plugins.items())} if plugins else state

    def __sklearn_clone__(self) -> Self:
        estimator: Self = super().__sklearn_clone__()
        if self._pickled_plugins:
            estimator._pickled_plugins = self._pickled_plugins
        return estimator

    def _load_catalog(self) -> Catalog:
        """Return this process's catalog, plus the pickled plugins whose names it lacks."""
        catalog = load_catalog()
        known_keys = {entry.key for entry in catalog.entries}
        entries, error_notices = [], []
        for key, pickled_entry in self._pickled_plugins:
            if key in known_keys:
                continue
            try:
                entries.append(pickle.loads(pickled_entry))
            except Exception as error:
                message = f"The registered plugin {key[1]!r} failed to unpickle: "
                error_notices.append(Notice("plugin", message + format_exception(error)))
        raise_if_strict(error_notices)
        emit_warnings(error_notices)
        return Catalog((*catalog.entries, *entries), (*catalog.problems, *error_notices))

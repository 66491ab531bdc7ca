"""The history file of a logged model, which a server reloads whenever the file is replaced."""

import os
from functools import lru_cache
from pathlib import Path

from imbauto.errors import ImbAutoError
from imbauto.model.event_features import EventFeatures
from imbauto.storage.history_file import read_history

HISTORY_VARIABLE = "IMBAUTO_HISTORY"


def attach_served_history(features: EventFeatures | None) -> EventFeatures | None:
    """Attach the file that `HISTORY_VARIABLE` names, if the model reads history."""
    if features is None:
        return None
    if name := os.environ.get(HISTORY_VARIABLE):
        try:
            status = Path(name).expanduser().stat()
        except OSError as error:
            raise ImbAutoError(
                f"Cannot read {HISTORY_VARIABLE}={name}: {error.strerror}. "
                "Expected a file from save_history."
            ) from None
        return _read_version(features, name, (status.st_ino, status.st_mtime_ns, status.st_size))
    if features.history is None:
        raise ImbAutoError(
            f"A model with entity_columns requires a history; got none. Set {HISTORY_VARIABLE} to "
            "a file from save_history, or log with Tracking(history=True)."
        )
    return features


@lru_cache(maxsize=2)
def _read_version(features: EventFeatures, name: str, version: tuple[int, ...]) -> EventFeatures:
    return read_history(features, name)

"""Resolve the ``--baseline`` option."""

__lazy_modules__ = ["imbauto.classifier", "imbauto.data.column_names", "pandas"]

from collections.abc import Sequence

import pandas as pd

from imbauto.classifier import ImbAutoClassifier, load
from imbauto.cli.history import attach_history_files
from imbauto.data.column_names import match_names
from imbauto.errors import ImbAutoError


def load_baseline(
    name: str | None,
    X: pd.DataFrame,
    history: Sequence[str] | None,
    target: str | None,
    encoding: str | None,
) -> ImbAutoClassifier | str | None:
    """Return `name` if it is a column of `X`, and otherwise the model at that path or URI."""
    if name is None or match_names([name], list(X.columns)) != [-1]:
        return name
    try:
        classifier = load(name)
    except (ImbAutoError, OSError) as error:
        raise ImbAutoError(
            f"--baseline must be a column of the table or a model; got {name!r}. {error}"
        ) from error
    if classifier.fitted_.events is not None:
        classifier.fitted_ = attach_history_files(classifier.fitted_, history, target, encoding)
    return classifier

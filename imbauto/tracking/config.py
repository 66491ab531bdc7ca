"""The user-facing options of MLflow logging."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from imbauto.errors import ImbAutoError
from imbauto.tracking.credentials import redact_uri

# MLflow reserves "latest" and names such as "v1".
_ALIAS = re.compile(r"(?!(latest|v\d+)$)[\w-]{1,255}", re.I)


@dataclass(frozen=True, repr=False)
class Tracking:
    """The MLflow store, experiment and optional contents of a run.

    Parameters
    ----------
    uri : str, optional
        The tracking URI. By default, MLflow's current one, or else ``sqlite:///mlflow.db``.
    experiment : str, optional
        By default, MLflow's current experiment, or else ``imbauto``.
    run_name : str, optional
    register : str, optional
        Add the model to the model registry, as a new version under this name.
    trial_models : bool
        Also log each trial's fitted model.
    data : bool
        Also log the training rows.
    tags : dict
        Added to the run and to its children.
    alias : str, optional
        Point this alias of the registered model at the new version. It needs `register`.
    history : bool
        Also log the events attached to the model, which hold entity identifiers.
    """

    uri: str | None = None
    experiment: str | None = None
    run_name: str | None = None
    register: str | None = None
    trial_models: bool = False
    data: bool = False
    tags: Mapping[str, Any] = field(default_factory=dict, hash=False)
    alias: str | None = None
    history: bool = False

    def __post_init__(self) -> None:
        for name in "uri", "experiment", "run_name", "register", "alias":
            if not isinstance(value := getattr(self, name), str | None):
                raise ImbAutoError(f"{name} must be a str or None; got {type(value).__name__}.")
        if not isinstance(self.tags, Mapping):
            raise ImbAutoError(f"tags must be a mapping; got {type(self.tags).__name__}.")
        if self.register and {"/", ":"} & set(self.register):
            raise ImbAutoError(f"register must not contain '/' or ':'; got {self.register!r}.")
        if self.alias and not self.register:
            raise ImbAutoError(
                f"alias={self.alias!r} requires register, the model's name; got "
                f"register={self.register!r}."
            )
        if self.alias and not _ALIAS.fullmatch(self.alias):
            raise ImbAutoError(
                "alias must consist of letters, digits, '_' and '-', and be neither 'latest' nor "
                f"a version such as 'v1'; got {self.alias!r}."
            )

    def __repr__(self) -> str:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values["uri"] = self.uri and redact_uri(self.uri)
        arguments = (f"{name}={value!r}" for name, value in values.items() if value)
        return f"Tracking({', '.join(arguments)})"

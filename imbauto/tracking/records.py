"""The records sent to the logger process, with keys and values that every store accepts."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from imbauto.tracking.credentials import redact_text

COMMAND_TAG = "imbauto.command"
DIGEST_TAG = "imbauto.digest"
MODEL_DIGEST_TAG = "imbauto.model_digest"
SCORE_TAG = "imbauto.score"
DESCRIPTION_TAG = "mlflow.note.content"
STATUS_TAG = "imbauto.status"
REASON_TAG = "imbauto.reason"
PARENT_TAG = "mlflow.parentRunId"
PROFILE_PREFIX = "profile/"
MAX_KEY_LENGTH, MAX_VALUE_LENGTH = 250, 5000  # Within the limits of every MLflow store.

type ChildKey = int | str
type Values = Mapping[str, Any] | None
type Files = Mapping[str, str | bytes]
# The name of a `Writer` method, and its arguments.
type Message = tuple[str, tuple[Any, ...]]


def get_timestamp_ms() -> int:
    return round(time.time() * 1000)


@dataclass(frozen=True)
class RunEntries:
    """A run's parameters, metrics and tags."""

    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]

    @classmethod
    def from_values(
        cls, params: Values = None, metrics: Values = None, tags: Values = None
    ) -> Self:
        """Drop None values, and replace the characters that MLflow rejects in a key."""
        numbers = {key: float(value) for key, value in _sanitise_keys(metrics).items()}
        return cls(_sanitise_items(params), numbers, _sanitise_items(tags))


@dataclass(frozen=True)
class Dataset:
    """A table's metadata. `column_types` has MLflow's type names."""

    name: str
    digest: str
    row_count: int
    column_types: dict[str, str]
    context: str


@dataclass(frozen=True)
class ChildRun:
    """A finished nested run. Later messages refer to it by `key`."""

    key: ChildKey
    name: str
    entries: RunEntries
    status: str = "FINISHED"
    elapsed_seconds: float = 0.0
    dataset: Dataset | None = None
    end_time_ms: int = field(default_factory=get_timestamp_ms)

    @property
    def start_time_ms(self) -> int:
        return self.end_time_ms - round(self.elapsed_seconds * 1000)


@dataclass(frozen=True)
class ModelCard:
    """The signature and requirements that MLflow needs to load and serve a model."""

    data_path: str
    inputs: tuple[str, ...]  # Empty if columns are read by position or have integer labels.
    outputs: dict[str, str]  # The MLflow type of each column.
    requirements: tuple[str, ...]
    column_types: dict[str, str]  # The MLflow type that each input is parsed to.
    example: dict[str, Any]  # One synthetic row.
    loader_module: str | None = None  # By default, that of imbauto's own models.


def _sanitise_keys(values: Values) -> dict[str, Any]:
    sanitised_values: dict[str, Any] = {}
    for name, value in (values or {}).items():
        # A name must also be a normalised relative path.
        parts = re.sub(r"[^\w ./-]", "_", str(name)[: MAX_KEY_LENGTH - 10]).split("/")
        key = "/".join(part.strip(".") or "_" for part in parts)
        if value is not None:
            sanitised_values[
                f"{key}_{len(sanitised_values)}" if key in sanitised_values else key
            ] = value
    return sanitised_values


def _sanitise_items(values: Values) -> dict[str, str]:
    return {key: sanitise_value(value) for key, value in _sanitise_keys(values).items()}


def sanitise_name(name: str) -> str:
    """Return a run's or a dataset's name, shortened in the middle to MAX_KEY_LENGTH characters."""
    text, half_length = sanitise_value(name), MAX_KEY_LENGTH // 2
    is_short = len(text) <= MAX_KEY_LENGTH
    return text if is_short else f"{text[: half_length - 1]}…{text[-half_length:]}"


def sanitise_value(value: object) -> str:
    text = redact_text(str(value)[: 2 * MAX_VALUE_LENGTH])
    return text[:MAX_VALUE_LENGTH].encode(errors="replace").decode()

"""The files in which packages ship their techniques' scores on the probe tables."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import pandas as pd

from imbauto.errors import format_exception
from imbauto.files import write_atomically
from imbauto.notices import Notice
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import BUILT_IN, Entry, list_plugins
from imbauto.plugin.specs import Spec, StepSpec

FORMAT_VERSION = 1
SCORES_DIRECTORY = "imbauto_scores"
TEXT_COLUMNS = ["dataset", "candidate", "status", "reason"]
STATUSES = "done", "skipped", "stopped", "failed"
MAX_UNBOUNDED_VALUE = 1e6


@dataclass(frozen=True, eq=False)
class PluginScores:
    """One technique's trials. Equal files give one object, so caches can key on its identity."""

    trials: pd.DataFrame


def get_scores_directory(entry: Entry) -> Path:
    """Return the directory of score files beside the module with the hooks of `entry`."""
    return Path(str(files(entry.module)), SCORES_DIRECTORY)


def write_scores(spec: Spec, trials: pd.DataFrame, directory: Path) -> Path:
    """Write `trials`, which have a knowledge base's columns, and return the file's path."""
    content = {
        "format_version": FORMAT_VERSION,
        "version": spec.version,
        "trials": json.loads(trials.to_json(orient="records", double_precision=5)),
    }
    path = directory / f"{spec.name}.json"
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content) + "\n", encoding="utf-8")
    return path


def read_installed_scores() -> tuple[tuple[PluginScores, ...], list[Notice]]:
    """Return the scores of the installed third-party plugins, and a notice per unusable file."""
    scores, notices = [], []
    for entry in list_plugins()[0]:
        spec = entry.spec
        if not (entry.module and entry.package != BUILT_IN and isinstance(spec, StepSpec)):
            continue
        path = get_scores_directory(entry) / f"{spec.name}.json"
        try:
            if path.exists():
                scores.append(_parse_scores(path.read_bytes(), spec.name, spec.version))
        except (OSError, ValueError, KeyError, TypeError) as error:
            message = (
                f"The scores of {spec.name} in {entry.package} were ignored: "
                f"{format_exception(error)} `imbauto plugins score {spec.name}` rewrites {path}."
            )
            notices.append(Notice("plugin_scores", message))
    return tuple(scores), notices


@cache
def _parse_scores(data: bytes, name: str, version: str) -> PluginScores:
    content = json.loads(data)
    for key, expected_value in ("format_version", FORMAT_VERSION), ("version", version):
        if content[key] != expected_value:
            raise ValueError(f"{key} must be {expected_value!r}; got {content[key]!r}.")
    table = pd.DataFrame(content["trials"])
    trials = table[TEXT_COLUMNS].astype(str).join(table.drop(columns=TEXT_COLUMNS).astype(float))
    if trials["fold_seconds"].isna().any():
        raise ValueError("fold_seconds must be a number in every trial; got null.")
    if unknown_statuses := set(trials["status"]) - set(STATUSES):
        raise ValueError(f"status must be one of {STATUSES}; got {min(unknown_statuses)!r}.")
    for column, values in trials.drop(columns=TEXT_COLUMNS).items():
        limit = MAX_UNBOUNDED_VALUE if str(column).endswith(("log_loss", "seconds")) else 1
        if values.abs().max() > limit:
            raise ValueError(f"{column} must be at most {limit:g}; got {values.abs().max():g}.")
    # Otherwise a package could replace the scores of other techniques.
    for candidate_name in trials["candidate"].unique():
        if not Candidate.parse(candidate_name).is_among([name]):
            raise ValueError(f"each candidate must have the step {name}; got {candidate_name!r}.")
    return PluginScores(trials)

"""Build the `fit` arguments that retrain a model's members on new rows without a search."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sklearn.model_selection import PredefinedSplit

from imbauto.model.config import FitConfig
from imbauto.model.fitted_model import FittedModel
from imbauto.notices import Notice, emit_warnings
from imbauto.pipelines.builder import check_candidates


def restrict_to_members(config: FitConfig, model: FittedModel) -> FitConfig:
    """Return `config` limited to the blend members of `model`, or of its teacher if distilled."""
    weights = {trial.name: trial.weight for trial in model.report.trials if trial.weight}
    included_candidates = check_candidates(list(weights), config.catalog)
    return replace(
        config,
        include=included_candidates,
        max_trials=len(included_candidates),
        member_weights=weights,
    )


def make_refit_parameters(model: FittedModel, cv: Any) -> dict[str, Any]:
    """Return the estimator parameters that a refit overrides."""
    parameters = {"warm_start": False, "positive": model.classes[model.decision.rule.positive]}
    if isinstance(cv, Iterable | PredefinedSplit):
        parameters["cv"] = None  # Its indices are those of the previous rows.
    if model.events is not None:
        parameters["entity_columns"] = model.events.schema.get_columns("entity")
    return parameters


def describe_row_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the `Report.settings` entries for `groups`, `times` and `sample_weight`."""
    settings = {name: value for name, value in arguments.items() if isinstance(value, str | bool)}
    arrays = [name for name in arguments if name not in settings and arguments[name] is not None]
    return settings | ({"row_arrays": arrays} if arrays else {})


def inherit_row_arguments(model: FittedModel, arguments: dict[str, Any]) -> dict[str, Any]:
    """Replace each None in `arguments` with the column name or False that `fit` received."""
    settings = model.report.settings
    if model.events is not None:
        settings = settings | {"times": model.time_column}
    inherited_options = {
        name: settings.get(name) if value is None else value for name, value in arguments.items()
    }
    emit_warnings(
        Notice(
            "row_argument",
            f"The model was fitted with an array as {name}, which does not apply to new rows. "
            f"Pass {name} again, or the new model and its scores may ignore it.",
        )
        for name in settings.get("row_arrays", ())
        if inherited_options[name] is None
    )
    return inherited_options

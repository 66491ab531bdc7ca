"""Conversion of trials and fitted models to MLflow parameters, metrics, tags and artifacts."""

import hashlib
import io
import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from imbauto.data.parsing.formats import Category, Date, Number, Ordinal
from imbauto.data.schema import Schema
from imbauto.data.table import Table, to_array_like
from imbauto.evaluation.report import Assessment, DataSummary, Report
from imbauto.evaluation.targets import OutOfFoldTargets
from imbauto.evaluation.trial import Trial
from imbauto.model.evaluation import Evaluation
from imbauto.model.featurization import iterate_embedding_scorers
from imbauto.model.fitted_model import FittedModel
from imbauto.model.host_model import EvaluableModel
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import list_plugins
from imbauto.plugin.specs import MethodSpec
from imbauto.reporting.html import render_evaluation_html, render_html
from imbauto.reporting.json_encoding import to_json
from imbauto.tracking import records
from imbauto.tracking.datasets import get_column_types, get_mlflow_type
from imbauto.tracking.descriptions import describe_assessment, format_objective_score, format_score
from imbauto.tracking.flavor import list_requirements
from imbauto.tracking.records import (
    DESCRIPTION_TAG,
    DIGEST_TAG,
    MODEL_DIGEST_TAG,
    SCORE_TAG,
    ChildKey,
    ChildRun,
    Files,
    ModelCard,
    RunEntries,
)

RUN_STATUS = {"done": "FINISHED", "failed": "FAILED", "skipped": "KILLED", "stopped": "KILLED"}
# MLflow's plots open on the first metric, in the order of logging, that all selected runs have.
PLOTTED_METRIC = "average_precision"
EXAMPLE_NUMBER, EXAMPLE_DATE, EXAMPLE_TEXT = 0.5, "2000-01-01", "example text"


def make_trial_run(key: ChildKey, trial: Trial, ranking_metric: str) -> ChildRun:
    """Return a child run. All trials use the same keys, so that MLflow can chart them together."""
    hyperparameters = {
        f"tuned.{step.name}.{name}": value
        for step in Candidate.parse(trial.name).steps
        for name, value in step.settings
    }
    # MLflow's plots open on the first three parameters, in alphabetical order, that differ.
    params = {
        "learner": trial.learner,
        "treatment": _get_treatment(trial),
        "trial": trial.number,
        "trial_recipe": trial.name,
    }
    score = trial.metrics.get(ranking_metric)
    tags = {
        records.STATUS_TAG: trial.status,
        records.REASON_TAG: trial.reason or None,
        SCORE_TAG: trial.status if score is None else format_score(ranking_metric, score),
    }
    metrics = {PLOTTED_METRIC: math.nan} | trial.metrics | {"seconds": trial.seconds}
    entries = RunEntries.from_values(params | hyperparameters, metrics, tags)
    name = records.sanitise_name(trial.name)
    return ChildRun(key, name, entries, RUN_STATUS[trial.status], trial.seconds)


def make_shared_params(
    data: DataSummary, schema: Schema, targets: OutOfFoldTargets, **settings: Any
) -> dict[str, str]:
    """Return the parameters that a fit shares with its trials, which MLflow's plots omit."""
    params = settings | {
        "positive": data.positive,
        "rows": data.rows,
        "columns": len(data.columns),
        "features": len(schema.features),
        "classes": len(data.classes),
        "folds": len(np.unique(targets.fold_indices)),
    }
    return RunEntries.from_values(params).params


def make_fit_entries(fitted_model: FittedModel) -> RunEntries:
    report, data, assessment = (
        fitted_model.report,
        fitted_model.report.data,
        fitted_model.report.assessment,
    )
    members = fitted_model.ensemble.members
    params = {
        "validation": report.validation,
        "validated_rows": len(fitted_model.validation.targets.y),
    }
    metrics = {
        "threshold": assessment.threshold,
        "trials": len(report.trials),
        **{f"interval/{name}_low": score.low for name, score in report.scores.items()},
        **{f"interval/{name}_high": score.high for name, score in report.scores.items()},
        **{f"stage_seconds/{stage}": seconds for stage, seconds in report.seconds.items()},
        **{
            records.PROFILE_PREFIX + name: value
            for name, value in report.profile.meta_features.items()
        },
    }
    tags = {
        DIGEST_TAG: data.digest,
        SCORE_TAG: format_objective_score(assessment),
        DESCRIPTION_TAG: describe_fit(report),
        "imbauto.blend": ", ".join(f"{member.weight:.0%} {member.name}" for member in members),
        "imbauto.rule": assessment.rule,
        "imbauto.verdict": report.profile.verdict,
        **{f"plugin.{name}": version for name, version in report.plugins.items()},
    }
    return RunEntries.from_values(params, metrics, tags)


def describe_fit(report: Report) -> str:
    data, objective = report.data, report.assessment.objective
    table = f"{data.source or 'a table'} ({data.rows:,} rows)"
    return describe_assessment(report.assessment, f"Fitted on {table} for {objective}.")


def make_model_entries(report: Report) -> RunEntries:
    assessment = report.assessment
    tags = {
        DIGEST_TAG: report.data.digest,
        MODEL_DIGEST_TAG: compute_model_digest(report),
        "imbauto.source": report.data.source,
        "imbauto.objective": assessment.objective,
    }
    params = {"objective": assessment.objective, "threshold": assessment.threshold}
    return RunEntries.from_values(params, _get_score_metrics(assessment), tags)


def make_evaluation_entries(evaluation: Evaluation) -> RunEntries:
    assessment = evaluation.assessment
    heading = f"Evaluated on {evaluation.rows:,} rows for {assessment.objective}."
    tags = {
        SCORE_TAG: format_objective_score(assessment),
        DESCRIPTION_TAG: describe_assessment(assessment, heading),
    }
    params = {"objective": assessment.objective, "rows": evaluation.rows}
    return RunEntries.from_values(params, _get_score_metrics(assessment), tags)


def compute_model_digest(report: Report) -> str:
    """Return a hash of the fit and its rule that is stable across saving and loading."""
    assessment = report.assessment
    identifying_fields = [report.data.digest, report.seconds, assessment.objective, assessment.rule]
    content = json.dumps([*identifying_fields, _get_score_metrics(assessment)], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:32]


def make_evaluation_files(evaluation: Evaluation) -> Files:
    html = render_evaluation_html(evaluation)
    return {"evaluation.html": html, "evaluation.json": to_json(evaluation)}


def make_report_files(report: Report) -> Files:
    return {
        "report.html": render_html(report),
        "report.json": to_json(report),
        "leaderboard.csv": report.leaderboard().to_csv(index=False),
        "notices.txt": "".join(f"{notice.message}\n" for notice in report.notices),
    }


def make_data_files(X: Any, y: Any) -> Files:
    features = Table.from_input(X).to_frame()
    labels = pd.DataFrame(to_array_like(y, "y")).rename(columns=str)
    return {
        "data/features.parquet": _to_parquet(features),
        "data/labels.parquet": _to_parquet(labels),
    }


def make_model_card(
    fitted_model: EvaluableModel, data_path: str, plugins: Iterable[str]
) -> ModelCard:
    schema, amount_column = fitted_model.input_schema, fitted_model.decision.amount_column
    input_names = dict.fromkeys([*schema.used_columns, *([amount_column] if amount_column else [])])
    outputs = {"prediction": get_mlflow_type(fitted_model.classes.dtype)}
    outputs |= {f"probability_{label}": "double" for label in fitted_model.classes}
    # MLflow would not match a DataFrame's integer label 2023 with the name "2023".
    has_text_names = schema.has_names and not any(
        name.lstrip("-").isdecimal() for name in input_names
    )
    # Columns that are read by position must all be present.
    example = _make_example(schema, input_names if schema.has_names else schema.columns)
    inputs = tuple(input_names) if has_text_names else ()
    libraries = ["sentence-transformers"] if any(iterate_embedding_scorers(schema)) else []
    requirements = list_requirements([*plugins, *libraries])
    return ModelCard(data_path, inputs, outputs, requirements, get_column_types(schema), example)


def _make_example(schema: Schema, names: Iterable[str]) -> dict[str, Any]:
    """Return a valid row that is built from constants and levels, never from a training row."""
    example: dict[str, Any] = dict.fromkeys(names, EXAMPLE_NUMBER)
    for name, column_format in zip(schema.used_columns, schema.formats, strict=True):
        match column_format:
            case Category(levels=levels) | Ordinal(categories=levels):
                example[name] = next(iter(levels), None)
            case Date():
                example[name] = EXAMPLE_DATE
            case _ if not isinstance(column_format, Number):
                example[name] = EXAMPLE_TEXT
    if all(isinstance(item, Category | Ordinal) for item in schema.formats):
        # Any combination of levels could be a training row.
        example |= dict.fromkeys(schema.used_columns[:1])
    return example


def _get_score_metrics(assessment: Assessment) -> dict[str, float]:
    scores = {name: float(score.value) for name, score in assessment.scores.items()}
    return {PLOTTED_METRIC: math.nan} | scores


def _get_treatment(trial: Trial) -> str:
    """Return the imbalance treatments, including a method that is its own learner."""
    specs = (entry.spec for entry in list_plugins()[0])
    is_method = any(isinstance(spec, MethodSpec) and spec.name == trial.learner for spec in specs)
    steps = filter(None, [trial.treatment, trial.learner if is_method else ""])
    return "+".join(steps) or "none"


def _to_parquet(frame: pd.DataFrame) -> bytes:
    """Serialise `frame`, with object columns as strings, since Parquet has no mixed type."""
    object_columns = [name for name, dtype in frame.dtypes.items() if dtype == np.dtype(object)]
    buffer = io.BytesIO()
    frame.astype(dict.fromkeys(object_columns, "string")).to_parquet(buffer, index=False)
    return buffer.getvalue()

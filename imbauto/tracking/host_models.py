"""Log the result of `calibrate` as an MLflow model, and load it.

Every such logged model names this module as its loader, so it can never move.
"""

import copy
import io
import pickle
import sys
from dataclasses import dataclass, replace
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from imbauto.errors import ImbAutoError, format_exception
from imbauto.model.host_model import HostModel
from imbauto.reporting.json_encoding import to_json
from imbauto.tracking import run_entries
from imbauto.tracking.config import Tracking
from imbauto.tracking.descriptions import format_objective_score
from imbauto.tracking.flavor import LIBRARIES
from imbauto.tracking.records import DESCRIPTION_TAG, DIGEST_TAG, SCORE_TAG
from imbauto.tracking.runs import open_run

PICKLE_FILE = "model.pickle"
AUTOGLUON_DIRECTORY = "autogluon"
# AutoGluon caches its training rows here. Prediction does not need them.
AUTOGLUON_ROWS_DIRECTORY = "utils/data/"


def log_host_model(estimator: Any, model: HostModel, tracking: bool | Tracking) -> str | None:
    """Log the `CalibratedModel` `estimator`, which `model` describes. Return the run's id."""
    report, assessment = model.report, model.report.assessment
    files, packages = _serialize_estimator(estimator)
    model_card = run_entries.make_model_card(model, PICKLE_FILE, packages)
    # A host may need columns that imbauto would drop.
    inputs = model.schema.columns if model_card.inputs else ()
    model_card = replace(model_card, inputs=inputs, loader_module=__name__)
    with open_run(tracking, "calibrate") as run:
        run.set_subject(report.data.source or report.describe_model(), assessment.objective)
        run.create_model(report)
        run.log(
            params={
                "objective": assessment.objective,
                "model": report.describe_model(),
                "positive": report.data.positive,
                "rows": report.data.rows,
            },
            metrics={"threshold": assessment.threshold},
            tags={
                DIGEST_TAG: report.data.digest,
                SCORE_TAG: format_objective_score(assessment),
                DESCRIPTION_TAG: run_entries.describe_fit(report),
                "imbauto.rule": assessment.rule,
            },
            artifacts={"assessment.json": to_json(assessment)},
        )
        run.upload_model(report, model_card, files)
    return run.id


@dataclass(frozen=True)
class ServedHostModel:
    estimator: Any

    def predict(self, model_input: Any) -> pd.DataFrame:
        table: pd.DataFrame = self.estimator.predict_table(model_input)
        return table


def _load_pyfunc(data: str) -> ServedHostModel:
    from mlflow.environment_variables import MLFLOW_ALLOW_PICKLE_DESERIALIZATION

    if not MLFLOW_ALLOW_PICKLE_DESERIALIZATION.get():
        raise ImbAutoError(
            f"The model {data} is a pickle, which runs code when it is loaded, so it requires "
            "MLFLOW_ALLOW_PICKLE_DESERIALIZATION=true; got false. Set it only if you trust the "
            "model."
        )
    estimator = pickle.loads(Path(data).read_bytes())
    if estimator.model is None:
        from autogluon.tabular import TabularPredictor

        estimator.model = TabularPredictor.load(str(Path(data).with_name(AUTOGLUON_DIRECTORY)))
    return ServedHostModel(estimator)


class _RecordingPickler(cloudpickle.Pickler):
    """Records the top-level module of each object that it pickles."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.module_names: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        self.module_names.add(type(value).__module__.partition(".")[0])
        return super().reducer_override(value)


def _serialize_estimator(estimator: Any) -> tuple[dict[str, bytes], list[str]]:
    """Return the model's files, and the packages that it needs beyond imbauto's own."""
    files, buffer = {}, io.BytesIO()
    pickler = _RecordingPickler(buffer)
    autogluon = sys.modules.get("autogluon.tabular")
    if autogluon and isinstance(estimator.model, autogluon.TabularPredictor):
        # A pickled predictor only refers to its directory.
        directory, estimator = Path(estimator.model.path), copy.copy(estimator)
        estimator.model = None
        pickler.module_names.add("autogluon")
        for path in filter(Path.is_file, directory.rglob("*")):
            name = path.relative_to(directory).as_posix()
            if not name.startswith(AUTOGLUON_ROWS_DIRECTORY):
                files[f"{AUTOGLUON_DIRECTORY}/{name}"] = path.read_bytes()
    try:
        pickler.dump(estimator)
    except (pickle.PicklingError, TypeError) as error:
        raise ImbAutoError(f"model must be picklable; got {format_exception(error)}") from error
    distributions = packages_distributions()
    packages = {name for module in pickler.module_names for name in distributions.get(module, ())}
    return files | {PICKLE_FILE: buffer.getvalue()}, sorted(packages - {"imbauto", *LIBRARIES})

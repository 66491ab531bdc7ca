"""The metadata files and pip requirements that make a directory an MLflow model."""

import json
import platform
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from imbauto.tracking.records import ModelCard

if TYPE_CHECKING:
    from mlflow.entities import LoggedModel


# Every logged model names this module, so it can never move.
LOADER_MODULE = "imbauto.tracking.pyfunc"
MODEL_FILE = "model.imbauto"
TRIAL_DIRECTORY = "trial"
TRIAL_ESTIMATORS = f"{TRIAL_DIRECTORY}/estimators.imbauto"
TRIAL_COLUMNS = f"{TRIAL_DIRECTORY}/columns.imbauto"
EXAMPLE_INFO = {
    "artifact_path": "input_example.json",
    "serving_input_path": "serving_input_example.json",
    "type": "dataframe",
    "pandas_orient": "split",
}
# The libraries whose objects or arithmetic are in a model.
LIBRARIES = (
    "mlflow",
    "imbalanced-learn",
    "lightgbm",
    "numpy",
    "pandas",
    "scikit-learn",
    "scipy",
    "skops",
)


def make_model_files(logged_model: "LoggedModel", model_card: ModelCard) -> dict[str, str]:
    """Return MLmodel, the input example and the environment, avoiding MLflow's slow inference."""
    import mlflow.pyfunc
    import yaml  # type: ignore[import-untyped]
    from mlflow.models import Model, ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

    # Any stricter type would reject missing values, categories or integers that the model accepts.
    inputs: list[Any] = [ColSpec(AnyType(), name) for name in model_card.inputs]
    if not inputs and mlflow.get_registry_uri().startswith("databricks-uc"):
        # Unity Catalog requires an input schema. An unnamed one drops any extra columns.
        inputs = [ColSpec(AnyType()) for _ in model_card.example]
    params: Any = (
        ParamSchema([ParamSpec("explain", "long", 0)])
        if model_card.data_path == MODEL_FILE
        else None
    )
    outputs = Schema([ColSpec(dtype, name) for name, dtype in model_card.outputs.items()])
    model = Model(
        artifact_path=logged_model.artifact_location,
        run_id=logged_model.source_run_id,
        model_id=logged_model.model_id,
        signature=ModelSignature(Schema(inputs) if inputs else None, outputs, params),
        metadata={"column_types": model_card.column_types},
    )
    example = {"columns": list(model_card.example), "data": [list(model_card.example.values())]}
    model.saved_input_example_info = EXAMPLE_INFO
    env_files = {"conda_env": "conda.yaml", "python_env": "python_env.yaml"}
    loader_module = model_card.loader_module or LOADER_MODULE
    mlflow.pyfunc.add_to_model(model, loader_module, data=model_card.data_path, **env_files)
    python_version = platform.python_version()
    conda_specs = [f"python={python_version}", "pip", {"pip": list(model_card.requirements)}]
    python_env = {"python": python_version, "build_dependencies": ["pip"]}
    return {
        "MLmodel": model.to_yaml(),
        EXAMPLE_INFO["artifact_path"]: json.dumps(example),
        EXAMPLE_INFO["serving_input_path"]: json.dumps({"dataframe_split": example}, indent=2),
        "requirements.txt": "\n".join(model_card.requirements) + "\n",
        "conda.yaml": yaml.safe_dump({"channels": ["conda-forge"], "dependencies": conda_specs}),
        "python_env.yaml": yaml.safe_dump(python_env | {"dependencies": ["-r requirements.txt"]}),
    }


def list_requirements(plugins: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(_format_requirement, ["imbauto", *plugins, *LIBRARIES]))


@cache
def _format_requirement(name: str) -> str:
    """Pin `name` to its origin (PEP 610), since an index may host another package of that name."""
    distribution = metadata.distribution(name)
    origin = json.loads(distribution.read_text("direct_url.json") or "null")
    # conda records a library's build directory, which does not exist on other machines.
    if origin is None or name in LIBRARIES:
        return f"{name}=={distribution.version}"
    url = urlsplit(origin["url"])
    if url.scheme.startswith("http"):
        url = url._replace(netloc=url.netloc.rpartition("@")[2], query="")
    location = url.geturl()
    if vcs := origin.get("vcs_info"):
        location = f"{vcs['vcs']}+{location}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        location += f"#subdirectory={subdirectory}"
    return f"{name} @ {location}"

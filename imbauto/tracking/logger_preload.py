"""Imports MLflow on import, so that a logger process can start before its run is opened."""

import os

from imbauto.tracking.logger_process import DEFAULT_ENVIRONMENT, import_mlflow

os.environ.update(DEFAULT_ENVIRONMENT | os.environ)
import_mlflow(is_sqlite=False)

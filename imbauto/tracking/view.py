"""The experiment tags that configure MLflow's table of runs."""

import json

from imbauto.tracking.records import SCORE_TAG

VIEW_NAME = "imbauto"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW_NAME}"
# In pixels, in display order. The objective and its score stay within a window of 1280 pixels
# even while MLflow's assistant panel is open.
COLUMN_WIDTHS = {
    "attributes.`Run Name`": 240,
    "runDateAndNestInfo": 90,
    "params.`objective`": 120,
    f"tags.`{SCORE_TAG}`": 170,
    "metrics.`average_precision`": 100,
    "attributes.`Dataset`": 230,
    "duration": 80,
    "metrics.`roc_auc`": 100,
    "metrics.`mean_rank`": 100,
    "params.`learner`": 140,
    "params.`treatment`": 140,
}
DEFAULT_COLUMNS = ("attributes.`Run Name`", "runDateAndNestInfo", "duration")
VIEW = {
    "selectedColumns": [name for name in COLUMN_WIDTHS if name not in DEFAULT_COLUMNS],
    "columnOrder": list(COLUMN_WIDTHS),
    "columnWidths": COLUMN_WIDTHS,
}
# By default, MLflow's UI opens on its pages for language models, and its table shows no score.
EXPERIMENT_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    VIEW_TAG: json.dumps(VIEW),
}

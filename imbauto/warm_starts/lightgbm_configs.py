"""Express the LightGBM candidates in LightGBM's own parameters, for a host's search space."""

import re
from collections.abc import Iterable
from typing import Any

from imbauto.errors import ImbAutoError
from imbauto.pipelines.candidate import Candidate
from imbauto.pipelines.hyperparameters import get_hyperparameters
from imbauto.plugin.catalog import BUILT_IN, load_catalog
from imbauto.plugin.specs import Context, LearnerSpec

CLASS_WEIGHTS_STEP = "weighted"
DEFAULT_CONFIG: dict[str, Any] = {
    "boosting_type": "gbdt",
    "n_estimators": 100,
    "learning_rate": 0.1,
    "num_leaves": 31,
    "min_child_samples": 20,
    "min_child_weight": 0.001,
    "min_split_gain": 0.0,
    "colsample_bytree": 1.0,
    "feature_fraction_bynode": 1.0,
    "subsample": 1.0,
    "subsample_freq": 1,
    "reg_alpha": 0.0,
    "reg_lambda": 0.0,
    "max_bin": 255,
    "extra_trees": False,
}
# The names in LightGBM's native API and in XGBoost, and common abbreviations.
ALIASES = {
    "boosting": "boosting_type",
    "num_iterations": "n_estimators",
    "num_boost_round": "n_estimators",
    "eta": "learning_rate",
    "lr": "learning_rate",
    "max_leaves": "num_leaves",
    "min_data_in_leaf": "min_child_samples",
    "min_sum_hessian_in_leaf": "min_child_weight",
    "min_gain_to_split": "min_split_gain",
    "gamma": "min_split_gain",
    "feature_fraction": "colsample_bytree",
    "colsample_bynode": "feature_fraction_bynode",
    "bagging_fraction": "subsample",
    "bagging_freq": "subsample_freq",
    "lambda_l1": "reg_alpha",
    "alpha": "reg_alpha",
    "lambda_l2": "reg_lambda",
    "lambda": "reg_lambda",
}
_PREFIX = re.compile(r"^(.*(__|[./:]))?((lgbm?|lightgbm|xgb|xgboost)_)?")


def make_lightgbm_configs(
    names: Iterable[str], context: Context, *, has_class_weights: bool
) -> dict[str, dict[str, Any]]:
    """Return the parameters of each candidate in `names` that is LightGBM without a resampler."""
    specs = {
        entry.spec.name: entry.spec
        for entry in load_catalog().entries
        if entry.package == BUILT_IN and isinstance(entry.spec, LearnerSpec)
        if entry.spec.name.startswith("lightgbm")
    }
    treatments = ("", CLASS_WEIGHTS_STEP) if has_class_weights else ("",)
    configs = {}
    for name in names:
        candidate = Candidate.parse(name)
        if candidate.learner in specs and candidate.treatment in treatments:
            preset = get_hyperparameters(candidate.steps[-1], specs[candidate.learner])
            config = DEFAULT_CONFIG | preset
            configs[name] = config | _make_class_weights(context, bool(candidate.treatment))
            # The candidates limit only the leaves, so this depth leaves room for all of them.
            configs[name]["max_depth"] = config["num_leaves"].bit_length()
    if not configs:
        raise ImbAutoError(
            "Seeding needs at least 1 LightGBM candidate; got none. Check the exclude and "
            "knowledge_base arguments of recommend."
        )
    return configs


def resolve_parameter_name(name: str) -> str:
    """Return LightGBM's name for a parameter of a user's space, such as ``model__eta``."""
    name = _PREFIX.sub("", name.lower())
    return ALIASES.get(name, name)


def _make_class_weights(context: Context, is_weighted: bool) -> dict[str, Any]:
    """Return the same weights in each of the three forms that LightGBM accepts."""
    # LightGBM's positive class is the one that sorts last.
    ratio = context.class_counts[0] / context.class_counts[-1]
    return {
        "scale_pos_weight": ratio if is_weighted else 1.0,
        "is_unbalance": is_weighted,
        "class_weight": "balanced" if is_weighted else None,
    }

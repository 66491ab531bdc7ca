"""Resolve LightGBM's parameter aliases, and reject the parameters that it would silently ignore."""
# ruff: noqa: SIM905 (a list literal would take a line for each name)

from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any

from imbauto import ImbAutoError

# The names that presets and search spaces use. They need no lookup, which would import LightGBM.
PREFERRED_NAMES = frozenset(
    """n_estimators learning_rate num_leaves min_child_samples colsample_bytree subsample
    subsample_freq reg_lambda max_bin cat_smooth cat_l2 seed num_threads""".split()
)
# These configure files, prediction, validation sets, clusters, or objectives other than log loss.
UNUSED_PARAMETERS = frozenset(
    """config task data valid input_model output_model output_result snapshot_freq save_binary
    saved_feature_importance_type convert_model convert_model_language header two_round
    label_column weight_column group_column ignore_column categorical_feature precise_float_parser
    parser_config_file start_iteration_predict num_iteration_predict predict_raw_score
    predict_leaf_index predict_contrib predict_disable_shape_check pred_early_stop
    pred_early_stop_freq pred_early_stop_margin refit_decay_rate early_stopping_round
    early_stopping_min_delta first_metric_only metric_freq is_provide_training_metric eval_at
    multi_error_top_k auc_mu_weights num_machines machines machine_list_filename local_listen_port
    time_out pre_partition top_k reg_sqrt alpha fair_c poisson_max_delta_step
    tweedie_variance_power lambdarank_truncation_level lambdarank_norm label_gain
    lambdarank_position_bias_regularization objective_seed""".split()
)
BINARY_PARAMETERS = frozenset(
    ["is_unbalance", "scale_pos_weight", "pos_bagging_fraction", "neg_bagging_fraction"]
)
# Each of these takes effect only if some parameter has the given value.
REQUIRED_MODES = dict.fromkeys(["top_rate", "other_rate"], "goss") | dict.fromkeys(
    ["drop_rate", "max_drop", "skip_drop", "xgboost_dart_mode", "uniform_drop", "drop_seed"], "dart"
)


def merge_parameters(
    defaults: Mapping[str, Any], overrides: Mapping[str, Any], class_count: int
) -> dict[str, Any]:
    """Return `defaults` with `overrides`, each of which replaces its aliases among the defaults."""
    if overrides.keys() <= PREFERRED_NAMES:
        return {**defaults, **overrides}
    canonical_names = _load_canonical_names()
    names: dict[str, str] = {}
    for name in overrides:
        _check_parameter(name, overrides, class_count)
        if (first_name := names.setdefault(canonical_names[name], name)) != name:
            raise ImbAutoError(
                f"LightGBM's {canonical_names[name]} must be set under one alias; "
                f"got both {first_name} and {name}."
            )
    # A default is overwritten under its own name, so that LightGBM's precedence plays no part.
    default_names = {canonical_names[name]: name for name in (*PREFERRED_NAMES, *defaults)}
    return {
        **defaults,
        **{default_names.get(key, key): overrides[name] for key, name in names.items()},
    }


def _check_parameter(name: str, overrides: Mapping[str, Any], class_count: int) -> None:
    canonical_names = _load_canonical_names()
    if name not in canonical_names:
        matches = get_close_matches(name, canonical_names, n=1)
        suggestion = f" Did you mean {matches[0]}?" if matches else ""
        raise ImbAutoError(f"A keyword must be a LightGBM parameter; got {name!r}.{suggestion}")
    canonical_name = canonical_names[name]
    if canonical_name in UNUSED_PARAMETERS:
        condition = "on training a classifier in imbauto"
    elif canonical_name in BINARY_PARAMETERS and class_count > 2:
        condition = f"with {class_count} classes"
    elif (mode := REQUIRED_MODES.get(canonical_name)) and mode not in overrides.values():
        condition = f"without boosting={mode!r}"
    else:
        return
    raise ImbAutoError(
        f"LightGBM's {name} must be unset, since it has no effect {condition}; "
        f"got {overrides[name]!r}."
    )


@cache
def _load_canonical_names() -> dict[str, str]:
    # LightGBM has no public Python function that lists its parameters.
    from lightgbm.basic import _ConfigAliases

    aliases = _ConfigAliases._get_all_param_aliases()
    return {alias: name for name in aliases for alias in (name, *aliases[name])}

"""Infer a spec from a scikit-learn or imbalanced-learn estimator."""

from collections.abc import Callable
from dataclasses import replace
from inspect import Parameter, Signature
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from imbauto.errors import ImbAutoError
from imbauto.plugin import specs
from imbauto.plugin.specs import Context, Requirements, Spec


def infer_spec(estimator: Any, name: str) -> Spec:
    """Return a learner, resampler or meta-regressor spec for a classifier, sampler or regressor."""
    class_name = type(estimator).__name__
    if not hasattr(estimator, "__sklearn_tags__"):
        raise ImbAutoError(
            f"A plugin estimator must inherit from scikit-learn's BaseEstimator; got {class_name}, "
            "which has no __sklearn_tags__."
        )
    tags = get_tags(estimator)
    # Estimators that accept NaN are trees and random samplers, which need no encoding either.
    accepts_nan = tags.input_tags.allow_nan
    requirements = Requirements(accepts_nan=accepts_nan, accepts_categories=accepts_nan)
    spec_type: Callable[..., Spec]
    if is_classifier(estimator):
        spec_type = specs.LearnerSpec
        requirements = replace(requirements, binary_only=not tags.classifier_tags.multi_class)
    elif hasattr(estimator, "fit_resample"):
        neighbour_count = getattr(estimator, "k_neighbors", None)
        min_rows = neighbour_count + 1 if isinstance(neighbour_count, int) else 1
        spec_type = specs.ResamplerSpec
        requirements = replace(requirements, min_minority_rows=min_rows)
    elif is_regressor(estimator):
        spec_type = specs.MetaRegressorSpec
        if not tags.target_tags.multi_output:
            estimator = MultiOutputRegressor(estimator)
    else:
        raise ImbAutoError(
            f"{class_name} is neither a classifier, a sampler nor a regressor; expected one of "
            f"these, got estimator_type={tags.estimator_type!r}."
        )
    summary, factory = f"{class_name}.", _make_factory(estimator)
    return spec_type(name=name, summary=summary, factory=factory, requirements=requirements)


def _make_factory(estimator: Any) -> Callable[..., Any]:
    template = clone(estimator)

    def build_estimator(context: Context, **overrides: Any) -> Any:
        return clone(template).set_params(**_get_context_parameters(template, context) | overrides)

    # The signature defines the hyperparameters that a candidate name may set.
    names = {key: value for key, value in template.get_params().items() if key.isidentifier()}
    keywords = [
        Parameter(key, Parameter.KEYWORD_ONLY, default=value) for key, value in names.items()
    ]
    context_parameter = Parameter("context", Parameter.POSITIONAL_ONLY)
    vars(build_estimator)["__signature__"] = Signature([context_parameter, *keywords])
    # Saving adds the module of a registered factory to the type allowlist.
    build_estimator.__module__ = type(estimator).__module__
    return build_estimator


def _get_context_parameters(estimator: Any, context: Context) -> dict[str, int]:
    """Return a seed for each unset `random_state`, and the thread count for each `n_jobs`."""
    parameters, overrides = estimator.get_params(), {}
    for key, value in parameters.items():
        path, _, name = key.rpartition("__")
        parent_estimator = parameters.get(path, estimator)
        if name == "random_state" and value is None:
            overrides[key] = context.seed
        # LogisticRegression warns of any n_jobs, which it no longer uses.
        elif name == "n_jobs" and not isinstance(parent_estimator, LogisticRegression):
            overrides[key] = context.threads
    return overrides

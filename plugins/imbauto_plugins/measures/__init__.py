"""The built-in complexity measures and meta-features.

The twelve classical measures are those of Ho and Basu (2002), split by class as in Barella,
Garcia, de Souto, Lorena and de Carvalho (2021).
"""

__lazy_modules__ = ["imbauto_plugins.measures.rate_choosing"]

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import imbauto
from imbauto_plugins.measures.rate_choosing import AutoRate


def _make_spec(name: str, function_name: str, summary: str, **options: Any) -> imbauto.MeasureSpec:
    compute = partial(_import_and_run, function_name)
    return imbauto.MeasureSpec(
        name=name, summary=summary, compute=compute, scalable=True, **options
    )


def _import_and_run(function_name: str, geometry: Any) -> Any:
    """Run ``compute_<name>`` of a module, given `function_name` as ``"<module>.<name>"``."""
    module, name = function_name.split(".")
    return getattr(import_module(f"{__name__}.{module}"), f"compute_{name}")(geometry)


@imbauto.hookimpl
def imbauto_measures() -> Iterator[imbauto.MeasureSpec]:
    yield _make_spec("F1", "fisher.f1", "Within-class variance on the best column.", scope="table")
    yield _make_spec("F2", "overlap.f2", "Volume of the box in which the classes overlap.")
    yield _make_spec("F3", "overlap.f3", "Rows that the best column cannot separate.")
    yield _make_spec("F4", "overlap.f4", "Rows that all columns in turn cannot separate.")
    yield _make_spec("N1", "neighbourhood.n1", "Rows joined to another class in the spanning tree.")
    yield _make_spec("N2", "neighbourhood.n2", "Intra-class relative to inter-class distance.")
    yield _make_spec("N3", "neighbourhood.n3", "Rows whose nearest neighbour is of another class.")
    yield _make_spec("N4", "neighbourhood.n4", "Nearest-neighbour error on interpolated points.")
    yield _make_spec("T1", "spheres.t1", "Spheres needed to cover the class, per row.")
    yield _make_spec("L1", "linearity.l1", "Error distance of a linear SVM.")
    yield _make_spec("L2", "linearity.l2", "Error rate of a linear SVM.")
    yield _make_spec("L3", "linearity.l3", "Linear SVM error on interpolated points.")
    yield _make_spec("CM", "votes.cm", "Rows outvoted by their 3 nearest neighbours.")
    yield _make_spec("wCM", "votes.wcm", "Rows outvoted by 11 neighbours, weighted by distance.")
    yield _make_spec("dwCM", "votes.dwcm", "Rows outvoted by 11 neighbours, doubly weighted.")
    yield _make_spec("BI3", "votes.bi3", "Bayes imbalance impact index.", scope="minority")
    yield _make_spec(
        "Fisher",
        "fisher.fisher_ratio",
        "Fisher's ratio of the best column; higher is easier.",
        scope="table",
        bounded=False,
    )
    for group, summary in {
        "general": "Column types, level counts and duplicate rows.",
        "statistical": "Column moments and correlations.",
        "information": "Entropies and mutual information with the class.",
        "model": "The shape of a decision tree.",
        "clustering": "Cluster validity indices of the classes.",
        "landmarking": "Cross-validated scores of the simplest learners.",
        "probing": "Relative held-out scores of eleven small models.",
    }.items():
        yield _make_spec(group, f"{group}.features", summary, scope="meta-features")


def make_auto_rate(context: imbauto.Context, estimator: Any) -> Any:
    if not isinstance(estimator, imbauto.Resampled):
        smote = imbauto.load_catalog().find(imbauto.ResamplerSpec, "smote")
        estimator = imbauto.Resampled(
            smote.factory(context), estimator, context, smote.requirements
        )
    if "sampler__rate" not in estimator.get_params():
        raise imbauto.NotApplicableError(
            "auto_rate requires a resampler with a rate, such as smote; got "
            f"{type(estimator.sampler).__name__}."
        )
    return AutoRate(estimator, context)


@imbauto.hookimpl
def imbauto_methods() -> Iterator[imbauto.MethodSpec]:
    yield imbauto.MethodSpec(
        name="auto_rate",
        summary="Choose the next resampler's rate (or SMOTE's) by complexity.",
        factory=make_auto_rate,
        requirements=imbauto.Requirements(
            min_minority_rows=2, accepts_nan=True, accepts_categories=True
        ),
    )

"""AutoML for imbalanced tabular classification. Each public name is imported on first use."""

__lazy_modules__ = [
    "imbauto.classifier",
    "imbauto.data.events.records",
    "imbauto.data.io.reader",
    "imbauto.errors",
    "imbauto.evaluation.estimates",
    "imbauto.evaluation.objectives",
    "imbauto.evaluation.report",
    "imbauto.evaluation.trial",
    "imbauto.model.drift.result",
    "imbauto.model.evaluation",
    "imbauto.notices",
    "imbauto.pipelines.builder",
    "imbauto.pipelines.holdout",
    "imbauto.pipelines.learner_adapter",
    "imbauto.pipelines.linear_scoring",
    "imbauto.pipelines.resampling",
    "imbauto.pipelines.step_fitting",
    "imbauto.plugin.catalog",
    "imbauto.plugin.event_featurizer",
    "imbauto.plugin.hookspecs",
    "imbauto.plugin.specs",
    "imbauto.plugin_tools.conformance",
    "imbauto.profiling.gaussians",
    "imbauto.profiling.rate_curve",
    "imbauto.recommender.knowledge_base",
    "imbauto.studies.comparison.result",
    "imbauto.studies.comparison.runner",
    "imbauto.studies.complexity.result",
    "imbauto.studies.complexity.runner",
    "imbauto.tracking.config",
    "imbauto.warm_starts.calibrating",
    "imbauto.warm_starts.for_optuna",
    "imbauto.warm_starts.recipe",
    "imbauto.warm_starts.recommendation",
    "imbauto.warm_starts.recommending",
    "imbauto.workers.batches",
    "imbauto.workers.threads",
]

# pandas and joblib import these, which fails in a thread that has outlived the main thread.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
import sys

from imbauto.autologging import ImportHookPatcher
from imbauto.classifier import ImbAutoClassifier, load
from imbauto.data.events.records import Events, EventSchema
from imbauto.data.io.reader import read_table
from imbauto.errors import ImbAutoError, ImbAutoWarning, NotApplicableError
from imbauto.evaluation.estimates import Estimate
from imbauto.evaluation.objectives import Cost, MaxFlagged, MinPrecision, MinRecall, Threshold
from imbauto.evaluation.report import Assessment, Report
from imbauto.evaluation.trial import Trial
from imbauto.model.drift.result import Drift
from imbauto.model.evaluation import Evaluation
from imbauto.notices import Notice
from imbauto.pipelines.builder import make_pipeline
from imbauto.pipelines.holdout import holdout
from imbauto.pipelines.learner_adapter import AdaptedLearner
from imbauto.pipelines.linear_scoring import LinearScorer
from imbauto.pipelines.resampling import Resampled
from imbauto.pipelines.step_fitting import fit_step
from imbauto.plugin.catalog import load_catalog, register
from imbauto.plugin.event_featurizer import EventFeaturizer
from imbauto.plugin.hookspecs import hookimpl
from imbauto.plugin.specs import (
    Choice,
    Context,
    Feature,
    FeaturizerSpec,
    LearnerSpec,
    MeasureSpec,
    MetaRegressorSpec,
    MethodSpec,
    Range,
    Requirements,
    ResamplerSpec,
)
from imbauto.plugin_tools.conformance import plugin_checks
from imbauto.profiling.gaussians import make_gaussians
from imbauto.profiling.rate_curve import rate_curve
from imbauto.recommender.knowledge_base import KnowledgeBase
from imbauto.studies.comparison.result import Comparison
from imbauto.studies.comparison.runner import compare
from imbauto.studies.complexity.result import Complexity
from imbauto.studies.complexity.runner import complexity
from imbauto.tracking.config import Tracking
from imbauto.warm_starts.calibrating import CalibratedModel, calibrate
from imbauto.warm_starts.for_optuna import OptunaSpace
from imbauto.warm_starts.recipe import Recipe
from imbauto.warm_starts.recommendation import Recommendation, Recommendations
from imbauto.warm_starts.recommending import recommend
from imbauto.workers.batches import in_batches
from imbauto.workers.threads import map_in_threads

__all__ = [
    "AdaptedLearner",
    "Assessment",
    "CalibratedModel",
    "Choice",
    "Comparison",
    "Complexity",
    "Context",
    "Cost",
    "Drift",
    "Estimate",
    "Evaluation",
    "EventFeaturizer",
    "EventSchema",
    "Events",
    "Feature",
    "FeaturizerSpec",
    "ImbAutoClassifier",
    "ImbAutoError",
    "ImbAutoWarning",
    "KnowledgeBase",
    "LearnerSpec",
    "LinearScorer",
    "MaxFlagged",
    "MeasureSpec",
    "MetaRegressorSpec",
    "MethodSpec",
    "MinPrecision",
    "MinRecall",
    "NotApplicableError",
    "Notice",
    "OptunaSpace",
    "Range",
    "Recipe",
    "Recommendation",
    "Recommendations",
    "Report",
    "Requirements",
    "Resampled",
    "ResamplerSpec",
    "Threshold",
    "Tracking",
    "Trial",
    "calibrate",
    "compare",
    "complexity",
    "fit_step",
    "holdout",
    "hookimpl",
    "in_batches",
    "load",
    "load_catalog",
    "make_gaussians",
    "make_pipeline",
    "map_in_threads",
    "plugin_checks",
    "rate_curve",
    "read_table",
    "recommend",
    "register",
]

sys.meta_path.insert(0, ImportHookPatcher())

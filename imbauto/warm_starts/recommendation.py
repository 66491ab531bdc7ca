"""The result of `recommend`, and its exports to other tools."""

__lazy_modules__ = [
    "imbauto.warm_starts.for_optuna",
    "imbauto.warm_starts.hyperparameters",
    "imbauto.warm_starts.lightgbm_configs",
    "imbauto.warm_starts.starts",
]

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, overload

import pandas as pd
from sklearn.pipeline import Pipeline

from imbauto.arrays import Labels
from imbauto.data.schema import Schema
from imbauto.errors import ImbAutoError
from imbauto.evaluation.estimates import Estimate
from imbauto.evaluation.report import Profile
from imbauto.notices import Notice
from imbauto.pipelines.builder import build_estimator, prepend_schema_step
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import load_catalog
from imbauto.plugin.specs import Context
from imbauto.recommender.ranker import SHORTLIST_SIZE
from imbauto.reporting.json_encoding import to_json
from imbauto.reporting.text import format_paragraph, format_table
from imbauto.warm_starts.candidate_pool import CandidatePool
from imbauto.warm_starts.for_optuna import OptunaSpace, check_study, enqueue_points
from imbauto.warm_starts.hyperparameters import describe_steps
from imbauto.warm_starts.lightgbm_configs import make_lightgbm_configs
from imbauto.warm_starts.splitter import TableSplitter
from imbauto.warm_starts.starts import (
    check_count,
    check_not_empty,
    get_shared_parameters,
    list_start_names,
    require_extra,
    select_in_budget,
)

if TYPE_CHECKING:
    from imbauto.warm_starts.optuna_samplers import RecommenderSampler


@dataclass(frozen=True)
class Recommendation:
    """A recommended pipeline, with its predicted score and fit time.

    Attributes
    ----------
    score : Estimate
        The predicted score of the untuned pipeline from `build`, with a 95% interval. It is NaN
        for a plugin that the knowledge base has not scored.
    seconds : float
        The predicted duration of one fit on all rows, on one core.
    drivers : dict of str to float
        The meta-features that contribute most to its rank, with the table's values.
    similar : tuple of str
        Similar datasets in the knowledge base on which it scored well.
    reason : str
        `drivers` and `similar` as sentences.
    schema, context
        The table's schema, and the `Context` that the steps receive.
    """

    name: str
    score: Estimate
    seconds: float
    drivers: dict[str, float]
    similar: tuple[str, ...]
    reason: str
    schema: Schema = field(repr=False, compare=False)
    context: Context = field(repr=False, compare=False)

    def build(self) -> Pipeline:
        """Return an unfitted pipeline that accepts the raw table."""
        estimator = build_estimator(Candidate.parse(self.name), load_catalog(), self.context)
        return prepend_schema_step(self.schema, estimator)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, and each step with its search space, as JSON-compatible values."""
        fields = {key: vars(self)[key] for key in vars(self) if key not in ("schema", "context")}
        steps = describe_steps(Candidate.parse(self.name), load_catalog())
        return dict(json.loads(to_json(fields | {"steps": steps})))


@dataclass(frozen=True, repr=False)
class Recommendations(Sequence[Recommendation]):
    """Pipelines in the order in which to try them. Each complements the ones before it.

    Attributes
    ----------
    metric : str
        The metric of the predicted scores.
    classes : ndarray
        The table's labels, sorted.
    cv : splitter
        The table's folds, which respect its groups and times, for scikit-learn's `cv` parameters.
    """

    items: tuple[Recommendation, ...]
    metric: str
    profile: Profile
    notices: tuple[Notice, ...]
    classes: Labels = field(compare=False)
    cv: TableSplitter = field(compare=False)
    _pool: CandidatePool = field(compare=False)
    _is_subset: bool = field(default=False, compare=False)

    @overload
    def __getitem__(self, index: int) -> Recommendation: ...

    @overload
    def __getitem__(self, index: slice) -> "Recommendations": ...

    def __getitem__(self, index: int | slice) -> "Recommendation | Recommendations":
        if isinstance(index, slice):
            return replace(self, items=self.items[index], _is_subset=True)
        return self.items[index]

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        header, rows = self._tabulate()
        table = format_table(header[:-1], (row[:-1] for row in rows), align="><<>")
        reasons = "\n".join(format_paragraph(f"{row[0]}. {row[-1]}") for row in rows)
        return "\n\n".join([format_paragraph(self.profile.verdict), table, reasons])

    def _repr_html_(self) -> str:
        header, rows = self._tabulate()
        return str(pd.DataFrame(rows, columns=header).to_html(index=False))

    def within(self, seconds: float) -> "Recommendations":
        """Keep the first pipeline, and each later one whose fit time still fits in `seconds`."""
        return replace(self, items=select_in_budget(self.items, seconds), _is_subset=True)

    def to_dict(self) -> dict[str, Any]:
        """Return only JSON's types. A number that is NaN or infinite becomes None."""
        return {
            "metric": self.metric,
            "recommendations": [item.to_dict() for item in self.items],
            "verdict": self.profile.verdict,
            "notices": json.loads(to_json(self.notices)),
        }

    def to_flaml(
        self,
        automl: Any,
        time_budget: float | None = None,
        *,
        also: Sequence[str] = (),
        averages: bool = True,
    ) -> dict[str, Any]:
        """Register the pipelines as learners of `automl`, and return arguments for its `fit`.

        Parameters
        ----------
        time_budget : float, optional
            Seconds for FLAML's search and final refit. Pass it here instead of to `fit`; only
            the pipelines that fit in it are exported.
        also : list of str
            FLAML's own learners to try after these, such as ``"xgboost"``. ``"lgbm"`` starts from
            `to_flaml_starting_points`.
        averages : bool
            Also try the averages of the first few pipelines, which need no further fits.
        """
        require_extra("flaml")
        from imbauto.warm_starts.for_flaml import export_learners

        arguments = export_learners(
            self, self.classes, self.cv, automl, time_budget, also, averages
        )
        if "lgbm" in arguments["estimator_list"]:
            # Without a LightGBM candidate, FLAML's default is the only starting point.
            with suppress(ImbAutoError):
                arguments["starting_points"] |= self.to_flaml_starting_points()
        return arguments

    def to_flaml_starting_points(self, count: int = 3) -> dict[str, list[dict[str, Any]]]:
        """Return `count` LightGBM candidates as `starting_points` for FLAML's own ``lgbm``."""
        require_extra("flaml")
        from imbauto.warm_starts.for_flaml import make_lgbm_point

        check_count("count", count)
        configs = self._make_lightgbm_configs(has_class_weights=False)
        names, row_count = self._pool.rank_candidates(configs, count), self[0].context.rows
        return {"lgbm": [make_lgbm_point(configs[name], row_count) for name in names]}

    def to_optuna(self, study: Any = None, *, averages: bool = True) -> "OptunaSpace":
        """Queue the pipelines as the next trials of `study`, and return their search space.

        Parameters
        ----------
        study : optuna.Study, optional
            Without one, nothing is queued. A resumed study keeps its own candidates.
        averages : bool
            As for `to_flaml`.
        """
        names = list_start_names(self, averages=averages)
        space = OptunaSpace(names, get_shared_parameters(self, is_raw=True))
        if study is not None:
            enqueue_points(space, study)
        return space

    def to_optuna_sampler(
        self, base_sampler: Any = None, *, trial_count: int = 15
    ) -> "RecommenderSampler":
        """Return a sampler that chooses each next pipeline from the study's finished trials.

        Its `space` has these pipelines and, unless this is a slice or the result of `within`, the
        others with the best predicted scores.

        Parameters
        ----------
        base_sampler : optuna.samplers.BaseSampler, optional
            Samples the later trials, and parameters outside `space`. By default, `TPESampler`.
        trial_count : int
            The number of pipelines to try untuned.
        """
        require_extra("optuna")
        from optuna.samplers import TPESampler

        from imbauto.warm_starts.optuna_samplers import RecommenderSampler

        parameters, names = get_shared_parameters(self, is_raw=True), [item.name for item in self]
        if not self._is_subset:
            names += self._pool.rank_candidates(set(self._pool.names.values()), SHORTLIST_SIZE)
        space = OptunaSpace(list(dict.fromkeys(names)), parameters)
        base_sampler = TPESampler() if base_sampler is None else base_sampler
        return RecommenderSampler(space, self._pool, base_sampler, trial_count)

    def seed_optuna(
        self, study: Any, parameter_names: Mapping[str, str] | None = None, *, trial_count: int = 5
    ) -> None:
        """Start a study of your own LightGBM or XGBoost space from the best LightGBM candidates.

        It wraps ``study.sampler``, which still samples the later trials and unknown parameters.

        Parameters
        ----------
        parameter_names : dict, optional
            LightGBM's name for each parameter that the objective names otherwise.
        trial_count : int
            The number of candidates to try.
        """
        check_study(study)
        from imbauto.warm_starts.optuna_samplers import LightGBMSampler

        configs = self._make_lightgbm_configs(has_class_weights=True)
        study.sampler = LightGBMSampler(
            configs, parameter_names or {}, self._pool, study.sampler, trial_count
        )

    def to_autogluon(self, portfolio: str | None = "default") -> dict[Any, Any]:
        """Return `hyperparameters` for ``TabularPredictor.fit``, with the pipelines first.

        Parameters
        ----------
        portfolio : str or None
            The portfolio of AutoGluon's own models to fit after them, if any.
        """
        require_extra("autogluon")
        from imbauto.warm_starts.for_autogluon import export_models

        return export_models(self, self.cv, portfolio)

    def to_param_grid(self) -> list[dict[str, list[Any]]]:
        """Return a grid for ``GridSearchCV(ranked[0].build(), grid)``, one point per pipeline."""
        return [{"model": [item.build()["model"]]} for item in self.items]

    def _make_lightgbm_configs(self, *, has_class_weights: bool) -> dict[str, dict[str, Any]]:
        check_not_empty(self)
        names, context = self._pool.names.values(), self[0].context
        return make_lightgbm_configs(names, context, has_class_weights=has_class_weights)

    def _tabulate(self) -> tuple[list[str], list[list[object]]]:
        rows: list[list[object]] = []
        for rank, item in enumerate(self.items, start=1):
            score = "not scored" if math.isnan(item.score.value) else str(item.score)
            rows.append([rank, item.name, score, f"{item.seconds:.2f}", item.reason])
        return ["", "pipeline", f"expected {self.metric}", "seconds", "reason"], rows

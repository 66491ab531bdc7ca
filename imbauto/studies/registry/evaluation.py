"""Score the recommender on held-out dataset families."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from imbauto.arrays import Floats, Ints
from imbauto.errors import ImbAutoError
from imbauto.evaluation.estimates import Estimate, bootstrap_statistic
from imbauto.plugin.specs import MetaRegressorSpec
from imbauto.profiling.simulation import FEATURE_GROUPS
from imbauto.recommender.knowledge_base import KnowledgeBase
from imbauto.recommender.meta_dataset import MetaDataset
from imbauto.studies.registry.cross_validation import (
    add_simulated_measures,
    compute_errors,
    compute_masking_losses,
    compute_median_orders,
    compute_portfolio_orders,
    compute_random_regrets,
    compute_recommended_orders,
    compute_regrets,
)

MIN_FAMILY_COUNT = 4
TIE_TOLERANCE = 1e-6
ABLATION_GROUPS: dict[str, tuple[str, ...]] = {
    "size and ratio": ("size",),
    "plus standard groups": ("size", *FEATURE_GROUPS),
    "plus overall complexity": ("size", *FEATURE_GROUPS, "overall"),
    "plus per-class complexity, simulated": ("size", *FEATURE_GROUPS, "overall", "simulated"),
    "plus per-class complexity, exact": ("size", *FEATURE_GROUPS, "overall", "per_class"),
    "plus probes": ("size", *FEATURE_GROUPS, "overall", "per_class", "probing"),
}


@dataclass(frozen=True, eq=False)
class RecommenderEvaluation:
    """Means over families, each with a 95% interval from resampling them.

    Attributes
    ----------
    errors : DataFrame
        Each meta-regressor's mean absolute error, and its ratio to the median baseline's.
    regrets : DataFrame
        For each ordering and each k: the best score of all minus the best score among the
        first k. `ratio` is the recommender's regret over that one's; `wins` and `losses` are
        the fractions of families on which the recommender does better and worse.
    seconds : DataFrame
        The seconds to profile a table, run the first k and run all candidates, with the speedup
        over running all as `ratio`.
    ablation : DataFrame
        The regret with cumulative groups of meta-features.
    importances : DataFrame
        How much the error in each candidate's advantage grows when a meta-feature is masked.
    """

    metric: str
    families: int
    errors: pd.DataFrame
    regrets: pd.DataFrame
    seconds: pd.DataFrame
    ablation: pd.DataFrame
    importances: pd.DataFrame

    def get_tables(self) -> dict[str, pd.DataFrame]:
        fields = vars(self).items()
        return {name: value for name, value in fields if isinstance(value, pd.DataFrame)}

    def to_dict(self) -> dict[str, object]:
        tables = self.get_tables().items()
        return vars(self) | {name: table.to_dict("records") for name, table in tables}


def evaluate_recommender(
    knowledge_base: KnowledgeBase,
    metric: str,
    specs: Mapping[str, MetaRegressorSpec],
    main_spec: MetaRegressorSpec,
    top_k: int = 7,
    advance_progress: Callable[[str], None] = lambda step: None,
    reported_names: Collection[str] = (),
) -> RecommenderEvaluation:
    """Cross-validate by family. `advance_progress` is called `count_steps(specs)` times.

    If any families are `reported_names`, the others are used only for training.
    """
    meta_dataset = MetaDataset.from_knowledge_base(knowledge_base, metric)
    if unknown_families := set(reported_names) - set(knowledge_base.datasets["family"]):
        raise ImbAutoError(
            f"The knowledge base has no family named {min(unknown_families)!r}; expected a value "
            "of its family column."
        )
    names = sorted(set(meta_dataset.families) & set(reported_names or meta_dataset.families))
    family_count = len(names)
    if family_count < MIN_FAMILY_COUNT:
        raise ImbAutoError(f"An evaluation needs {MIN_FAMILY_COUNT} families; got {family_count}.")
    top_k = min(top_k, len(meta_dataset.candidates))
    family_means = FamilyMeans(meta_dataset, names)

    baseline = compute_errors(meta_dataset, None)
    errors = []
    for name, spec in specs.items():
        error = compute_errors(meta_dataset, spec)
        columns = family_means.estimate_mean("error", error)
        columns |= family_means.estimate_ratio(error, baseline)
        errors.append({"meta_regressor": name, **columns})
        advance_progress(name)

    orders = compute_recommended_orders(meta_dataset, main_spec, top_k)
    regrets = _tabulate_regrets(meta_dataset, orders, family_means)
    advance_progress("regret")

    ablation = []
    for label, groups in ABLATION_GROUPS.items():
        rows = _evaluate_groups(meta_dataset, groups, main_spec, family_means)
        ablation += [{"meta_features": label, **row} for row in rows]
        advance_progress(label)

    masking_losses = compute_masking_losses(meta_dataset, main_spec)
    losses = family_means.average_by_family(masking_losses).mean(axis=0)
    importances = pd.DataFrame({"meta_feature": meta_dataset.feature_names, "added_error": losses})
    return RecommenderEvaluation(
        metric,
        family_count,
        pd.DataFrame(errors),
        regrets,
        _tabulate_seconds(knowledge_base, meta_dataset, orders, family_means),
        pd.DataFrame(ablation),
        importances.sort_values("added_error", ascending=False, ignore_index=True),
    )


def count_steps(specs: Mapping[str, MetaRegressorSpec]) -> int:
    return len(specs) + 1 + len(ABLATION_GROUPS)


class FamilyMeans:
    """Means in which each family counts once, with intervals from resampling the families."""

    def __init__(self, meta_dataset: MetaDataset, names: Sequence[str]) -> None:
        is_member = np.array(names)[:, None] == meta_dataset.families
        self._family_weights = is_member * meta_dataset.weights

    def average_by_family(self, values: Floats) -> Floats:
        return np.asarray(self._family_weights @ values)

    def compute_win_rate(self, regrets: Floats, baseline: Floats) -> float:
        return float((self.average_by_family(baseline - regrets) > TIE_TOLERANCE).mean())

    def estimate_mean(self, name: str, values: Floats) -> dict[str, float]:
        family_means = self.average_by_family(values)
        return _to_columns(
            name, bootstrap_statistic(lambda i: family_means[i].mean(axis=1), len(family_means))
        )

    @np.errstate(invalid="ignore", divide="ignore")
    def estimate_ratio(self, values: Floats, baseline: Floats) -> dict[str, float]:
        family_means, baselines = self.average_by_family(values), self.average_by_family(baseline)
        estimate = bootstrap_statistic(
            lambda i: family_means[i].sum(axis=1) / baselines[i].sum(axis=1), len(family_means)
        )
        return _to_columns("ratio", estimate)


def _to_columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def _tabulate_regrets(
    meta_dataset: MetaDataset, orders: Ints, family_means: FamilyMeans
) -> pd.DataFrame:
    top_k = orders.shape[1]
    portfolio_orders = compute_portfolio_orders(meta_dataset, top_k)
    recommender_regrets = compute_regrets(meta_dataset, orders)
    regrets = {
        "recommender": recommender_regrets,
        "greedy portfolio": compute_regrets(meta_dataset, portfolio_orders),
        "median baseline": compute_regrets(
            meta_dataset, compute_median_orders(meta_dataset, top_k)
        ),
        "random order": compute_random_regrets(meta_dataset, top_k),
    }
    return pd.DataFrame(
        {
            "order": name,
            "k": i + 1,
            **family_means.estimate_mean("regret", regret[:, i]),
            **family_means.estimate_ratio(recommender_regrets[:, i], regret[:, i]),
            "wins": family_means.compute_win_rate(recommender_regrets[:, i], regret[:, i]),
            "losses": family_means.compute_win_rate(regret[:, i], recommender_regrets[:, i]),
        }
        for i in range(top_k)
        for name, regret in regrets.items()
    )


def _evaluate_groups(
    meta_dataset: MetaDataset,
    groups: Sequence[str],
    spec: MetaRegressorSpec,
    family_means: FamilyMeans,
) -> Iterator[dict[str, float]]:
    if "simulated" in groups:
        meta_dataset = add_simulated_measures(meta_dataset)
    names = meta_dataset.get_group_features(groups)
    if any(name.startswith(f"{groups[-1]}.") for name in names):
        orders = compute_recommended_orders(meta_dataset.with_features(names), spec, 3)
        regrets = compute_regrets(meta_dataset, orders)
        yield from (
            {"k": top_k, **family_means.estimate_mean("regret", regrets[:, top_k - 1])}
            for top_k in (1, 3)
        )


def _tabulate_seconds(
    knowledge_base: KnowledgeBase,
    meta_dataset: MetaDataset,
    orders: Ints,
    family_means: FamilyMeans,
) -> pd.DataFrame:
    datasets = knowledge_base.datasets.loc[meta_dataset.datasets]
    per_fold = knowledge_base.trials.pivot(
        index="dataset", columns="candidate", values="fold_seconds"
    )
    per_fold = per_fold.loc[datasets.index, list(meta_dataset.candidates)].fillna(0)
    trials = per_fold.mul(datasets["folds"], axis=0).to_numpy(float)
    durations = {
        "measure the table": datasets["profile_seconds"].to_numpy(float),
        f"try the first {orders.shape[1]}": np.take_along_axis(trials, orders, 1).sum(axis=1),
        "try everything": trials.sum(axis=1),
    }
    return pd.DataFrame(
        {
            "work": name,
            **family_means.estimate_mean("seconds", seconds),
            **family_means.estimate_ratio(trials.sum(axis=1), seconds),
        }
        for name, seconds in durations.items()
    )

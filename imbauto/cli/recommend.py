"""The ``imbauto recommend`` command."""

__lazy_modules__ = [
    "imbauto.plugin.roles",
    "imbauto.tracking.runs",
    "imbauto.warm_starts.recommending",
]

from typing import Annotated

from imbauto.cli import options
from imbauto.cli.inputs import check_plugin_loading, read_labelled_table
from imbauto.cli.option_groups import StructureGroup, TrackingGroup, expand_option_groups
from imbauto.cli.options import SEARCH_PANEL, make_option
from imbauto.cli.output import print_blocks, print_json
from imbauto.plugin.roles import DEFAULT_META_REGRESSOR
from imbauto.reporting.json_encoding import to_json
from imbauto.tracking.runs import open_run
from imbauto.warm_starts.recommending import recommend


@expand_option_groups
def recommend_pipelines(
    data: options.Data,
    *,
    target: options.Target = None,
    top_k: Annotated[int, make_option("--top K", "The number of pipelines to list.", min=1)] = 7,
    as_json: options.Json = False,
    seed: options.Seed = 0,
    objective: options.ObjectiveName = None,
    drop: options.Drop = None,
    positive: options.Positive = None,
    row_structure: StructureGroup,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    knowledge_base: options.KnowledgeBases = None,
    meta_regressor: Annotated[
        str | None,
        make_option("--meta-regressor NAME", "The model that predicts scores.", SEARCH_PANEL),
    ] = None,
    jobs: options.Jobs = -1,
    strict_plugins: options.StrictPlugins = False,
    tracking: TrackingGroup,
) -> None:
    """List the best pipelines for a table, without training any."""
    check_plugin_loading(strict_plugins)
    with open_run(tracking, "recommend") as run:
        X, y = read_labelled_table(data, target, drop, encoding, sheet)
        result = recommend(
            X,
            y,
            top_k=top_k,
            objective=objective or "gmean",
            positive=positive,
            **row_structure,
            knowledge_base=knowledge_base,
            meta_regressor=meta_regressor or DEFAULT_META_REGRESSOR,
            random_state=seed,
            n_jobs=jobs,
        )
        if as_json:
            print_json(result.to_dict())
        else:
            print_blocks(str(result))
        best_recommendation = result[0]
        run.link_table(X)
        run.log(
            params={
                "objective": result.metric,
                "top_k": top_k,
                "seed": seed,
                "first": best_recommendation.name,
            },
            metrics={f"expected_{result.metric}": best_recommendation.score.value},
            artifacts={"recommendations.json": to_json(result.to_dict())},
        )

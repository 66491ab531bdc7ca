"""Notices about scores that the recommender cannot use."""

from imbauto.notices import Notice
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.catalog import Catalog
from imbauto.plugin.specs import StepSpec
from imbauto.recommender.knowledge_base import KnowledgeBase
from imbauto.recommender.plugin_scores import read_installed_scores


def make_plugin_notices(knowledge_base: KnowledgeBase, catalog: Catalog) -> list[Notice]:
    """Report each unusable score file, and each scored plugin that is not installed."""
    _, notices = read_installed_scores()
    candidates = map(Candidate.parse, knowledge_base.trials["candidate"].unique())
    scored_names = {step.name for candidate in candidates for step in candidate.steps}
    versions = knowledge_base.manifest.get("plugins", {})
    for name in sorted(scored_names - catalog.specs(StepSpec).keys()):
        origin = f", version {versions[name]}," if name in versions else ","
        message = (
            f"The knowledge base has scores for the plugin {name}{origin} which is not installed, "
            "so its candidates were left out. Install or register it to use them."
        )
        notices.append(Notice("plugin_not_installed", message))
    return notices

import json
from dataclasses import replace

import pytest

import imbauto
from imbauto import KnowledgeBase
from imbauto.data.preparation import prepare_task
from imbauto.data.task import compute_digest
from imbauto.studies.registry.sources import list_probes

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")

# It does nothing, so its scores equal those of the learner after it.
IDENTITY_PLUGIN = """
from imblearn import FunctionSampler

import imbauto

@imbauto.hookimpl
def imbauto_resamplers():
    yield imbauto.ResamplerSpec(name="identity", summary="", factory=lambda _: FunctionSampler())
"""


@pytest.fixture
def scores_path(install_module, site_directory):
    install_module("identity_plugin", IDENTITY_PLUGIN)
    return site_directory / "imbauto_scores" / "identity.json"


@pytest.fixture
def recommend_small(make_imbalanced_table):
    """Recommend from the probes and a few other shipped datasets, with `logistic` renamed."""

    def recommend(name, **arguments):
        knowledge_base = KnowledgeBase.shipped()
        knowledge_base = knowledge_base.without(
            set(knowledge_base.datasets["family"].unique()[5:]) - {list_probes()[0].family}
        )
        trials = knowledge_base.trials[
            knowledge_base.trials["candidate"].isin(["logistic", "lightgbm", "c45"])
        ]
        knowledge_base = replace(
            knowledge_base, trials=trials.replace({"candidate": {"logistic": name}})
        )
        return imbauto.recommend(
            *make_imbalanced_table(), knowledge_base=knowledge_base, n_jobs=1, **arguments
        )

    return recommend


def get_messages(recommendations, kind):
    return [notice.message for notice in recommendations.notices if notice.kind == kind]


def test_scored_plugin_is_ranked_like_the_learner_that_it_ties(
    scores_path, run_command, recommend_small
):
    arguments = "identity", "--candidate", "identity+logistic", "--jobs", "1"
    status, stdout, _ = run_command("plugins", "score", *arguments)
    assert (status, scores_path.exists()) == (0, True)
    assert "24 of 24" in stdout

    recommendations = recommend_small("logistic")
    scores = {item.name: item.score.value for item in recommendations if item.score}
    assert scores["identity+logistic"] == pytest.approx(scores["logistic"], abs=0.01)


TRIAL = {"dataset": "d", "candidate": "logistic", "status": "done", "reason": "", "fold_seconds": 1}


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        ({"version": "0"}, "version"),
        ({"format_version": 2}, "format_version"),
        ({"trials": []}, "dataset"),
        ({}, "'logistic'"),
        ({"trials": [TRIAL | {"status": "ok"}]}, "'ok'"),
        ({"trials": [TRIAL | {"gmean": 85}]}, "gmean"),
        ({"trials": [TRIAL | {"log_loss": float("inf")}]}, "log_loss"),
    ],
)
def test_unusable_scores_give_a_notice(changes, expected_text, scores_path, recommend_small):
    content = {"format_version": 1, "version": "1", "trials": [TRIAL]}
    scores_path.parent.mkdir()
    scores_path.write_text(json.dumps(content | changes))
    (message,) = get_messages(recommend_small("logistic"), "plugin_scores")
    assert expected_text in message


def test_scored_plugin_that_is_not_installed_gives_a_notice(recommend_small):
    recommendations = recommend_small("absent+logistic")
    (message,) = get_messages(recommendations, "plugin_not_installed")
    assert "absent" in message


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [(["smote"], "--out"), (["smote", "--out", "scores", "--candidate", "c45"], "'c45'")],
)
def test_score_rejects_invalid_arguments(arguments, expected_text, run_command):
    status, _, stderr = run_command("plugins", "score", *arguments)
    assert status == 2
    assert expected_text in stderr


def test_probe_tables_match_those_of_the_shipped_scores():
    shipped_digests = KnowledgeBase.shipped().datasets["digest"]
    for probe in list_probes():
        _, task = prepare_task(probe.source.drop(columns="target"), probe.source["target"], seed=0)
        assert compute_digest(task) == shipped_digests[probe.name], probe.name


def test_example_package_ships_usable_scores(install_project, recommend_small):
    install_project()
    recommendations = recommend_small("logistic", top_k=20)
    assert not get_messages(recommendations, "plugin_scores")
    scored_names = {item.name for item in recommendations if item.score}
    assert {"class_mixtures", "simplex_over+logistic", "focal_refit+logistic"} <= scored_names

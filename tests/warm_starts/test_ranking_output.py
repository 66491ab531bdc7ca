import json
import re
from dataclasses import replace

import optuna
import pytest
from sklearn.linear_model import RidgeClassifier

import imbauto
from imbauto.recommender.meta_feature_descriptions import describe_meta_features


@pytest.fixture(scope="module")
def ranking(table):
    return imbauto.recommend(*table, top_k=4, n_jobs=1)


def register_learner(name, **options):
    def make_learner(context):
        return RidgeClassifier()

    imbauto.register(
        imbauto.LearnerSpec(name=name, summary="New.", factory=make_learner, **options)
    )


def test_ranking_prints_as_a_table(ranking):
    lines = str(ranking).splitlines()
    header_index = next(index for index, line in enumerate(lines) if "expected gmean" in line)
    for line, item in zip(lines[header_index + 2 :], ranking, strict=False):
        assert line.split()[1] == item.name
        assert line.index(str(item.score)) == lines[header_index].index("expected")
    assert repr(ranking) == str(ranking)
    assert ranking[0].name not in str(ranking[:0])


def test_notebook_table_escapes_text(ranking):
    page = replace(
        ranking, items=(replace(ranking[0], reason="<b>bold</b>"), ranking[1])
    )._repr_html_()
    assert "<td>&lt;b&gt;bold&lt;/b&gt;</td>" in page
    assert ranking[1].reason in page


def test_reasons_have_no_meta_feature_keys(ranking):
    values = dict.fromkeys(ranking.profile.meta_features, 1.0)
    descriptions = describe_meta_features(values, imbauto.load_catalog().specs(imbauto.MeasureSpec))
    for key, description in descriptions.items():
        # Only the fallback for a plugin's key quotes its group's summary.
        assert '("' not in description or key.startswith(("overall.", "per_class.")), key
        assert "_" not in description
    for item in ranking:
        assert not re.search(r"[a-z]\.[a-zA-Z]", item.reason.partition("similar")[0])
        assert not item.drivers or "% of known datasets" in item.reason


def test_reason_compares_the_table_with_known_datasets(ranking):
    key, value = next(iter(ranking[0].drivers.items()))
    known_values = imbauto.KnowledgeBase.shipped().datasets[key].dropna()
    comparison, percent = re.search(r"is (\w+) than in (\d+)%", ranking[0].reason).groups()
    is_beyond = known_values < value if comparison == "higher" else known_values > value
    assert int(percent) == pytest.approx(100 * is_beyond.mean(), abs=5)


@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
def test_unscored_plugin_is_ranked_and_exported(table):
    register_learner("new_ridge")
    register_learner("unsuitable", requirements=imbauto.Requirements(max_rows=10))
    ranking = imbauto.recommend(table[0].assign(constant=1), table[1], top_k=4, n_jobs=1)

    assert [item.name == "new_ridge" for item in ranking] == [False, False, True, False]
    assert "unsuitable" not in str(ranking)
    assert ranking[2].build().fit(table[0].assign(constant=1), table[1]).classes_.tolist() == [0, 1]
    record = ranking.to_dict()
    assert json.loads(json.dumps(record, allow_nan=False)) == record
    assert record["recommendations"][2]["score"] == {"value": None, "low": None, "high": None}
    assert record["recommendations"][0]["score"]["value"] == ranking[0].score.value
    assert record["notices"][0]["kind"] == ranking.notices[0].kind

    sampler = ranking.to_optuna_sampler()
    study = optuna.create_study(sampler=sampler)
    study.optimize(lambda trial: len(sampler.space.suggest(trial).names), n_trials=3)
    assert study.trials[2].params["candidate"] == "new_ridge"


def test_unscored_plugin_beyond_top_k_is_named_unless_excluded(table):
    register_learner("new_ridge")
    register_learner("excluded_ridge")
    with pytest.warns(imbauto.ImbAutoWarning, match="new_ridge"):
        ranking = imbauto.recommend(*table, top_k=1, exclude=["excluded_ridge"], n_jobs=1)
    assert [notice.kind for notice in ranking.notices] == ["unscored"]
    assert "excluded_ridge" not in ranking.notices[0].message

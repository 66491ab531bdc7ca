import json
import os
import signal
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression

import imbauto
from imbauto import ImbAutoError, KnowledgeBase
from imbauto.cli.app import main
from imbauto.recommender.knowledge_base import open_knowledge_base

BUILD = ["registry", "build", "tables", "--target", "label", "--no-tracking"]
CANDIDATES = ["--candidate", "logistic", "--candidate", "smote+lightgbm"]


@pytest.fixture
def tables(tmp_path, make_imbalanced_table):
    (tmp_path / "tables").mkdir()
    for seed in range(4):
        X, y = make_imbalanced_table(200, seed)
        X.assign(label=y).to_csv(f"tables/shop-{seed}.csv", index=False)
    return tmp_path / "tables"


@pytest.fixture
def minimal_knowledge_base():
    datasets = pd.DataFrame({"family": ["shop"]}, index=pd.Index(["shop-0"], name="dataset"))
    trials = pd.DataFrame({"dataset": ["shop-0"], "candidate": ["logistic"], "status": ["done"]})
    return KnowledgeBase(datasets, trials)


def build_base(output_directory, *arguments):
    with pytest.raises(SystemExit) as exit_info:
        main([*BUILD, "--out", output_directory, *arguments])
    assert not exit_info.value.code
    return KnowledgeBase.load(output_directory)


def get_scores(knowledge_base):
    return knowledge_base.trials.drop(columns="fold_seconds")


def test_a_build_resumes_after_a_kill_and_adds_only_what_is_missing(tables, tmp_path):
    command = [sys.executable, "-c", "from imbauto.cli.app import main; main()"]
    process = subprocess.Popen([*command, *BUILD, "--out", "base", *CANDIDATES, "--jobs", "1"])
    while process.poll() is None and not (tmp_path / "base/manifest.json").exists():
        time.sleep(0.005)
    process.kill()
    process.wait()
    initial_trials = KnowledgeBase.load("base").trials
    assert 0 < len(initial_trials) < 8

    resumed_trials = build_base("base", *CANDIDATES, "--candidate", "naive_bayes").trials
    assert len(resumed_trials) == 12
    assert len(
        resumed_trials.merge(initial_trials[["dataset", "candidate", "fold_seconds"]])
    ) == len(initial_trials)


def test_build_records_failures_timeouts_and_unusable_tables(tables):
    class Slow(LogisticRegression):
        def fit(self, X, y):
            time.sleep(600)

    imbauto.register(imbauto.LearnerSpec(name="slow", summary="Slow.", factory=lambda _: Slow()))
    (tables / "flat.csv").write_text("x,label\n1,a\n2,a\n")
    names = ["--candidate", "slow", "--candidate", "logistic(C=-1)", "--fold-seconds", "1"]
    knowledge_base = build_base("base", *names, "--dataset", "shop-0", "--dataset", "flat")
    trials = knowledge_base.trials.set_index("candidate")
    assert trials["status"].to_dict() == {"logistic(C=-1)": "failed", "slow": "stopped"}
    assert "gmean" not in trials
    assert "one class" in knowledge_base.manifest["unusable"]["flat"]


def test_a_resumed_build_retries_only_trials_whose_worker_died(tables, tmp_path):
    class KilledOnce(LogisticRegression):
        def fit(self, X, y):
            if not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().fit(X, y)

    imbauto.register(
        imbauto.LearnerSpec(name="killed", summary="Dies.", factory=lambda _: KilledOnce())
    )
    arguments = ["--candidate", "killed", "--candidate", "logistic(C=-1)", "--dataset", "shop-0"]
    initial_trials = build_base("base", *arguments, "--jobs", "1").trials
    resumed_trials = build_base("base", *arguments, "--jobs", "1").trials
    assert initial_trials["status"].tolist() == ["failed", "failed"]
    assert resumed_trials.set_index("candidate")["status"]["killed"] == "done"
    assert resumed_trials["fold_seconds"].isin(initial_trials["fold_seconds"]).sum() == 1


@pytest.mark.parametrize("name", ["datasets.parquet", "trials.parquet", "manifest.json"])
def test_unrelated_files_are_not_replaced(name, tmp_path):
    pd.DataFrame({"family": ["a"]}).to_parquet(name)
    with pytest.raises(ImbAutoError, match="knowledge base"):
        KnowledgeBase.load_or_create(tmp_path)


def test_a_save_that_ended_before_the_manifest_can_be_restarted(minimal_knowledge_base, tmp_path):
    minimal_knowledge_base.save(tmp_path)
    (tmp_path / "manifest.json").unlink()
    assert KnowledgeBase.load_or_create(tmp_path).trials.empty


def test_custom_base_works_alone_and_with_shipped_base(tables, make_imbalanced_table):
    (tables / "manifest.csv").write_text("name,family\nshop-0,shops\nshop-1,shops\n")
    knowledge_base = build_base("base", "--candidate", "logistic(C=7.0)")
    assert knowledge_base.datasets["family"].tolist() == ["shops", "shops"]
    recommendations = imbauto.recommend(*make_imbalanced_table(), knowledge_base="base")
    assert [item.name for item in recommendations] == ["logistic(C=7.0)"]
    merged_base = open_knowledge_base(["shipped", "base"])
    assert len(merged_base.datasets) == len(KnowledgeBase.shipped().datasets) + 2
    assert len(imbauto.recommend(*make_imbalanced_table(), knowledge_base=merged_base)) == 7


def test_load_rejects_newer_or_corrupt_base(minimal_knowledge_base, tmp_path):
    minimal_knowledge_base.save("base")
    (tmp_path / "base/trials.parquet").write_bytes(b"PAR1")
    with pytest.raises(ImbAutoError, match="Cannot read"):
        KnowledgeBase.load("base")
    (tmp_path / "base/manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ImbAutoError, match="format_version"):
        KnowledgeBase.load("base")


def test_cluster_scores_match_local_after_worker_is_killed(tables, tmp_path, make_imbalanced_table):
    cluster_options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **cluster_options) as cluster,
        Client(cluster) as client,
    ):
        worker_pid = next(iter(client.run(os.getpid).values()))

        def kill_worker():
            while not (tmp_path / "remote/manifest.json").exists():
                time.sleep(0.005)
            os.kill(worker_pid, signal.SIGKILL)

        kill_thread = threading.Thread(target=kill_worker, daemon=True)
        kill_thread.start()
        cluster_base = build_base("remote", *CANDIDATES, "--scheduler", cluster.scheduler_address)
        assert not kill_thread.is_alive()
        model = imbauto.ImbAutoClassifier(
            max_trials=1, tracking=False, scheduler=cluster.scheduler_address
        )
        assert model.fit(*make_imbalanced_table()).report_.scores["roc_auc"].value > 0.75
        comparisons = [
            imbauto.compare(
                [make_imbalanced_table()],
                ["logistic", "lightgbm"],
                tracking=False,
                scheduler=address,
            )
            for address in (cluster.scheduler_address, None)
        ]
        pd.testing.assert_frame_equal(comparisons[0].scores, comparisons[1].scores)
    assert set(cluster_base.trials["status"]) == {"done"}
    pd.testing.assert_frame_equal(
        get_scores(cluster_base), get_scores(build_base("local", *CANDIDATES))
    )


def test_history_builds_knowledge_base_from_runs(make_imbalanced_table):
    candidates = ["logistic(C=7.0)", "weighted+logistic"]
    for seed in 0, 1:
        imbauto.ImbAutoClassifier(include=candidates, max_trials=2).fit(
            *make_imbalanced_table(seed=seed)
        )
    with pytest.raises(SystemExit) as exit_info:
        main(["registry", "history", "--out", "history"])
    assert not exit_info.value.code
    assert KnowledgeBase.load("history").counts()["datasets"] == 2
    recommendations = imbauto.recommend(*make_imbalanced_table(seed=2), knowledge_base="history")
    assert [item.name for item in recommendations] == candidates[::-1], (
        "class weights raise the uncalibrated gmean"
    )


def test_skipped_slow_trials_are_added_on_resume(tables, make_imbalanced_table):
    for seed in range(4, 10):
        X, y = make_imbalanced_table(200, seed)
        X.assign(label=y).to_csv(f"tables/shop-{seed}.csv", index=False)
    knowledge_base = build_base("base", "--candidate", "logistic", "--skip-over", "0")
    assert (len(knowledge_base.datasets), len(knowledge_base.trials)) == (10, 8)
    assert knowledge_base.manifest["left_out"] == {"logistic": {"datasets": 2, "skip_over": 0}}
    knowledge_base = build_base("base", "--candidate", "logistic", "--skip-over", "60")
    assert (len(knowledge_base.trials), knowledge_base.manifest["left_out"]) == (10, {})


def test_cut_is_a_larger_sample_in_the_family_of_its_table(tables, tmp_path):
    (tmp_path / "shops.csv").write_text("name,family\nshop-0,shops\n")
    arguments = ["--candidate", "logistic", "--manifest", "shops.csv", "--max-rows", "100"]
    build_base("base", *arguments)
    datasets = build_base("base", *arguments, "--cut", "200").datasets
    assert datasets["family"].to_dict() == {"shop-0": "shops", "shop-0@200": "shops"}
    assert datasets["size.rows"].diff().iloc[-1] > 0
    assert datasets["folds"].tolist() == [4, 2], "two folds of 50 rows test max_rows rows"
    assert "shop-0@100" in build_base("base", *arguments, "--cut", "100").manifest["unusable"]

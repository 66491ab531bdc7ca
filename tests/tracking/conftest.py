import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import imbauto
from imbauto.cli.app import main


@pytest.fixture(autouse=True)
def restore_environment():
    """Restore `os.environ`, which MLflow's setters modify."""
    original_environment = dict(os.environ)
    yield
    os.environ.clear()
    os.environ.update(original_environment)


@pytest.fixture(scope="session")
def fit_classifier(make_imbalanced_table):
    def fit_model(tracking=True, include=("logistic",), table=None, cv=3, **options):
        model = imbauto.ImbAutoClassifier(
            600,
            tracking=tracking,
            n_jobs=1,
            include=include,
            max_trials=len(include),
            cv=cv,
            **options,
        )
        return model.fit(*(table or make_imbalanced_table()))

    return fit_model


@pytest.fixture(scope="session")
def untracked_model(fit_classifier):
    return fit_classifier(False)


@pytest.fixture(scope="session")
def open_client():
    from mlflow import MlflowClient

    def connect(path="mlflow.db"):
        assert Path(path).exists()
        return MlflowClient(f"sqlite:///{Path(path).resolve()}")

    return connect


@pytest.fixture(scope="session")
def find_free_port():
    def find_port():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find_port


@pytest.fixture(scope="session")
def start_process():
    """Return a context manager that runs a console script, and kills it on exit."""

    @contextlib.contextmanager
    def start(*command, **environment):
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        parent = psutil.Popen(
            list(map(str, command)),
            env=os.environ | path | environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            yield parent
        finally:
            if parent.poll() is None:
                for process in [*parent.children(recursive=True), parent]:
                    process.kill()
            parent.communicate()

    return start


@pytest.fixture(scope="session")
def command_store(make_imbalanced_table, tmp_path_factory):
    """The path of a store in which each kind of command has logged a run."""
    directory = tmp_path_factory.mktemp("commands")
    options = "--target outcome --folds 3 --jobs 1"
    fit = f"fit claims.csv {options} --time-budget 600 --register fraud"
    commands = [
        f"{fit} --out first --max-trials 3 --include logistic,smote+logistic,smoten+logistic",
        f"{fit} --out second --max-trials 1 --include logistic --objective f1 --alias champion",
        "evaluate models:/fraud@champion march.csv",
        "predict first march.csv --out flags.csv --threshold 0.3 --jobs 1",
        f"compare claims.csv {options} --candidates logistic,smote+logistic,balanced_random_forest",
    ]
    with contextlib.chdir(directory):
        for seed, name in enumerate(["claims.csv", "march.csv"]):
            X, y = make_imbalanced_table(seed=seed)
            X.assign(outcome=y).to_csv(name, index=False)
        for command in commands:
            with pytest.raises(SystemExit, match=r"^0$"):
                main(command.split())
    return directory / "mlflow.db"


@pytest.fixture(scope="session")
def command_runs(command_store, open_client):
    """The runs of `command_store` by name; of equal names, the earliest."""
    client = open_client(command_store)
    return {run.info.run_name: client.get_run(run.info.run_id) for run in client.search_runs(["1"])}


@pytest.fixture(scope="session")
def logged_fit(fit_classifier, make_imbalanced_table, tmp_path_factory):
    """A fit with edge-case columns and labels, logged with every option: (model, X, store path)."""
    X, y = make_imbalanced_table()
    X["shop"] = X["shop"].map({"north": "007", "south": "010", "web": "200"}).astype("category")
    X["visits"] = (X["noise"].abs() * 3).round().astype("Int64").mask(X["weak"] > 1)
    X["<b>new</b>"] = (X["strong"] > 0).astype("boolean").mask(X["noise"] > 1)
    y = y.map({"fraud": ">50K", "fine": "<=50K"}).rename("income")
    store = tmp_path_factory.mktemp("logged") / "mlflow.db"
    tracking = imbauto.Tracking(
        f"sqlite:///{store}", None, "first", "income", True, True, {"team": "risk"}
    )
    candidate_names = ["logistic(C=0.5)", "smote+lightgbm(n_estimators=10)", "smoten+logistic"]
    return fit_classifier(tracking, candidate_names, (X, y), cv=4), X, store

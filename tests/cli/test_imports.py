"""The libraries that scoring a saved model imports."""

import subprocess
import sys

import pytest

import imbauto

# Prints the loaded modules and exits, just before the output file is renamed into place.
PREDICT_COMMAND = """
import os, sys

def print_modules(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("predictions.csv"):
        print(*sys.modules, flush=True)
        os._exit(0)

sys.addaudithook(print_modules)
from imbauto.cli.app import main
main(["predict", "model", "data.csv", "--out", "predictions.csv"])
"""
PREDICT_FUNCTION = """
import sys, imbauto
imbauto.load("model").predict(imbauto.read_table("data.csv"))
print(*sys.modules)
"""
SLOW_MODULES = {"lightgbm", "mlflow", "skops", "sklearn.ensemble", "sklearn.linear_model"}


@pytest.fixture(autouse=True)
def write_blend(isolate_directory, make_imbalanced_table):
    X, y = make_imbalanced_table()
    names = ["weighted+lightgbm_small", "logistic", "focused_trees"]
    model = imbauto.ImbAutoClassifier(tracking=False, n_jobs=1, include=names, max_trials=3, cv=2)
    model.fit(X, y).save("model")
    X.to_csv("data.csv", index=False)


@pytest.mark.parametrize(
    ("script", "other_modules"),
    [(PREDICT_COMMAND, {"sklearn", "scipy.linalg", "scipy.special"}), (PREDICT_FUNCTION, set())],
    ids=["command", "function"],
)
def test_scoring_imports_no_slow_library(script, other_modules):
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "imbauto.model.prediction" in modules
    assert not modules & (SLOW_MODULES | other_modules)

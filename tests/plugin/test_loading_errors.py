import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import imbauto

MODULE_HEADER = """
import itertools, sys
from imbauto import LearnerSpec, MeasureSpec, Range, hookimpl

def spec(name, **fields):
    return LearnerSpec(**{"name": name, "summary": "Fine.", "factory": print} | fields)
"""


def make_learner_hook(body):
    return f"{MODULE_HEADER}\n@hookimpl\ndef imbauto_learners():\n    {body}\n"


# Maps a module name to its source and to text that its error message must contain.
BROKEN_MODULES = {
    "unimportable": ("import nowhere_to_be_found", "No module named"),
    "exiting": ("raise SystemExit(3)", "SystemExit"),
    "hookless": ("x = 1", "no function marked"),
    "unmarked": ("def imbauto_learners(): return []", "imbauto_learners is not marked"),
    "misspelt": (
        make_learner_hook("yield spec('valid_a')")
        + "@hookimpl\ndef imbauto_resampler(): return []",
        "imbauto_resamplers?",
    ),
    "returns_none": (make_learner_hook("return None"), "got None"),
    "invalid_item": (make_learner_hook("return [42, spec('valid_b')]"), "got 42"),
    "raising": (make_learner_hook("yield spec('valid_c'); 1 / 0"), "ZeroDivisionError"),
    "infinite": (
        make_learner_hook("return (spec(f'n{n}') for n in itertools.count())"),
        "more than 1,000",
    ),
    "duplicate": (
        make_learner_hook("return [spec('smote'), spec('valid_d')]"),
        "imbauto already has that name",
    ),
    "wrong_kind": (
        make_learner_hook("yield MeasureSpec(name='m', summary='', compute=len)"),
        "a LearnerSpec",
    ),
    "nameless": (make_learner_hook("yield spec(None)"), "must be a Python identifier"),
    "keyworded": (make_learner_hook("yield spec('lambda')"), "must be a Python identifier"),
    "uncallable": (make_learner_hook("yield spec('u', factory=3)"), "needs a function"),
    "badspace": (
        make_learner_hook("yield spec('s', space={'C': Range(0, 1, log=True)})"),
        "cannot tune",
    ),
    "extra_argument": (
        MODULE_HEADER + "@hookimpl\ndef imbauto_learners(context): return []",
        "context",
    ),
}


def test_broken_packages_are_reported_and_valid_specs_load(install_module):
    for name, (source, _) in BROKEN_MODULES.items():
        install_module(name, source)
    install_module("printing", "print('hello')\n" + make_learner_hook("yield spec('valid_e')"))
    script = "from imbauto.cli.app import main; main()"

    process = subprocess.run(
        [sys.executable, "-c", script, "plugins", "--json"], capture_output=True, text=True
    )

    assert process.returncode == 0
    assert "Traceback" not in process.stderr
    for name, (_, reason) in BROKEN_MODULES.items():
        (line,) = [line for line in process.stderr.splitlines() if f" {name}-package " in line]
        assert reason in line
    packages = {record["name"]: record["package"] for record in json.loads(process.stdout)}
    assert packages["smote"] == "imbauto"
    third_party_names = {name for name, package in packages.items() if package != "imbauto"}
    assert third_party_names == {f"valid_{letter}" for letter in "abcde"}


def test_strict_mode_raises_for_broken_package(install_module, run_command, monkeypatch):
    install_module("unimportable", BROKEN_MODULES["unimportable"][0])

    status, stdout, stderr = run_command("plugins", "--strict-plugins")
    assert (status, stdout) == (2, "")
    assert "unimportable-package" in stderr
    monkeypatch.setenv("IMBAUTO_STRICT_PLUGINS", "1")
    with pytest.raises(imbauto.ImbAutoError, match="unimportable-package"):
        imbauto.load_catalog()


def test_plugins_check_fails_for_unimportable_package(install_module, run_command):
    install_module("unimportable", BROKEN_MODULES["unimportable"][0])

    status, stdout, _ = run_command("plugins", "check")

    assert status == 1
    assert "loading: " in stdout
    assert "nowhere_to_be_found" in stdout


class WrongShapeRegressor(BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        return self

    def predict(self, X):
        return np.zeros(1)


@pytest.mark.parametrize("factory", [lambda context: 1 / 0, lambda context: WrongShapeRegressor()])
def test_failing_meta_regressor_falls_back_to_default(make_imbalanced_table, monkeypatch, factory):
    X, y = make_imbalanced_table(200, level=-2)
    imbauto.register(imbauto.MetaRegressorSpec(name="bad", summary="", factory=factory))

    with pytest.warns(imbauto.ImbAutoWarning, match="meta-regressor bad"):
        recommendations = imbauto.recommend(X, y, meta_regressor="bad", n_jobs=1)

    assert list(recommendations) == list(imbauto.recommend(X, y, n_jobs=1))
    monkeypatch.setenv("IMBAUTO_STRICT_PLUGINS", "1")
    with pytest.raises(imbauto.ImbAutoError, match="meta-regressor bad"):
        imbauto.recommend(X, y, meta_regressor="bad", n_jobs=1)


def test_plugins_check_rejects_unknown_name(run_command):
    status, _, stderr = run_command("plugins", "check", "smotte")

    assert status == 2
    assert "smote?" in stderr

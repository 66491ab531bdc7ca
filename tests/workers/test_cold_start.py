"""Fitting with an empty kernel cache, as after installation."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil

import imbauto
from imbauto.jit import compile_kernel
from imbauto.model import cold_start

SHORT_FIT = """
import json, psutil, imbauto

X, y = imbauto.make_gaussians(minority_rows=60, distance=3, majority_rows=400)
report = imbauto.ImbAutoClassifier(2, n_jobs=1, tracking=False).fit(X, y).report_
[pid] = [child.pid for child in psutil.Process().children() if "compile" in child.cmdline()]
kinds = [notice.kind for notice in report.notices]
print(json.dumps([pid, kinds, report.scores["roc_auc"].value]))
"""


def list_compiled_kernels():
    return {path.name.partition(".")[0] for path in Path("kernels").rglob("*.nbc")}


def test_a_short_fit_leaves_compilation_to_a_background_process(monkeypatch, wait_until):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "kernels")
    pid, notice_kinds, roc_auc = json.loads(
        subprocess.check_output([sys.executable, "-c", SHORT_FIT])
    )
    compiler = psutil.Process(pid)
    try:
        assert not list_compiled_kernels() & {"find_nearest", "grow_tree"}
        assert "uncompiled" in notice_kinds
        assert roc_auc > 0.9
        wait_until(lambda: "_find_bounds" in list_compiled_kernels())
    finally:
        compiler.kill()


def test_compilation_does_not_change_a_fit_with_max_trials(make_imbalanced_table, monkeypatch):
    X, y = make_imbalanced_table()
    model = imbauto.ImbAutoClassifier(20, n_jobs=1, tracking=False, max_trials=2, cv=2)
    expected_probabilities = model.fit(X, y).predict_proba(X)
    read_clock = time.monotonic
    # A function without a source file is never cached.
    kernel = compile_kernel(eval("lambda: 0"))

    def compile_slowly():
        kernel()
        monkeypatch.setattr(time, "monotonic", lambda: read_clock() + 100)

    monkeypatch.setattr(cold_start, "warm_up_kernels", compile_slowly)
    assert (model.fit(X, y).predict_proba(X) == expected_probabilities).all()
    assert kernel.signatures
    assert model.report_.seconds["total"] < 100

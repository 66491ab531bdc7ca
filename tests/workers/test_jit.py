"""Invalidation of the kernel cache, and recovery from cache I/O errors."""

import importlib
import resource
import sys
from pathlib import Path

import numba
import pytest

SOURCES = {
    "jit_constants": "OFFSET = 10\n",
    "jit_unrelated": "UNUSED = 1\n",
    "jit_inner": (
        "from imbauto.jit import compile_kernel\n@compile_kernel\ndef scale(x): return x * 2\n"
    ),
    "jit_middle": (
        "import numba, jit_inner\n@numba.njit\ndef forward(x): return jit_inner.scale(x)\n"
    ),
    "jit_outer": (
        "import jit_unrelated\n"
        "from imbauto.jit import compile_kernel\n"
        "from jit_constants import OFFSET\n"
        "from jit_middle import forward\n"
        "@compile_kernel\n"
        "def compute(x): return forward(x) + OFFSET\n"
    ),
}


@pytest.fixture(autouse=True)
def write_modules(tmp_path, monkeypatch):
    for name, source in SOURCES.items():
        Path(f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")


def run_kernel():
    """Import the modules anew, and return the kernel's result and whether it was cached."""
    kernel = importlib.import_module("jit_outer").compute
    try:
        return kernel(1), bool(kernel.stats.cache_hits)
    finally:
        for name in SOURCES:
            del sys.modules[name]


def edit_module(name, old_text, new_text):
    Path(f"{name}.py").write_text(SOURCES[name].replace(old_text, new_text))


def test_only_a_change_to_a_dependency_recompiles():
    assert run_kernel() == (12, False)
    edit_module("jit_unrelated", "1", "2")
    assert run_kernel() == (12, True)
    edit_module("jit_inner", "* 2", "* 3")
    assert run_kernel() == (13, False)
    edit_module("jit_constants", "10", "20")
    assert run_kernel() == (23, False)


def test_a_failed_write_leaves_no_stale_code():
    run_kernel()
    edit_module("jit_inner", "* 2", "* 3")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # The index fits in this size, and the machine code does not.
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        result = run_kernel()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == run_kernel() == (13, False)


def test_a_truncated_cache_file_is_replaced():
    run_kernel()
    for path in Path("__pycache__").glob("*.nb?"):
        path.write_bytes(path.read_bytes()[:40])
    assert run_kernel() == (12, False)
    assert run_kernel() == (12, True)


def test_a_kernel_runs_without_a_cache_directory(tmp_path, monkeypatch):
    # Files block the directories, since permissions would not stop root.
    Path("__pycache__").touch()
    for variable in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path / "__pycache__"))
    assert run_kernel() == run_kernel() == (12, False)

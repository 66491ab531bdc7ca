import os
import time
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(autouse=True)
def isolate_directory(tmp_path, monkeypatch):
    """Keep each test's files and MLflow store out of the checkout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="session", autouse=True)
def compile_kernels():
    """Without compiled kernels, a short fit leaves out the learners and measures that use them."""
    from imbauto.profiling.profiler import warm_up_kernels

    warm_up_kernels()


@pytest.fixture(scope="session")
def shared_directory():
    """The directory with the corpus, the edge-case files and the reference values."""
    if not (SHARED / "corpus").is_dir():
        pytest.skip("needs the corpus beside the checkout")
    return SHARED


@pytest.fixture(autouse=True)
def restore_plugins():
    """Unregister the plugins that a test registers."""
    from imbauto.plugin import catalog

    registered_plugins = dict(catalog._registered)
    yield
    catalog._registered.clear()
    catalog._registered.update(registered_plugins)


@pytest.fixture(scope="session")
def make_imbalanced_table():
    """Make a seeded table of numbers, a category and missing values. `fraud` is the minority."""
    import numpy as np
    import pandas as pd

    def make(rows=400, seed=0, level=-3.4):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["strong", "weak", "noise"])
        X["shop"] = rng.choice(["north", "south", "web"], rows)
        odds = np.exp(level + 2 * X["strong"] + 0.5 * X["weak"] + (X["shop"] == "web"))
        y = pd.Series(np.where(rng.random(rows) < odds / (1 + odds), "fraud", "fine"))
        X.loc[rng.random(rows) < 0.05, "weak"] = np.nan
        return X, y

    return make


@pytest.fixture(scope="session")
def wait_until():
    """Poll `condition` until it returns a true value, and return that value."""

    def poll(condition, timeout_seconds=60):
        deadline = time.monotonic() + timeout_seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"{condition} is false after {timeout_seconds} s"
            time.sleep(0.02)
        return result

    return poll

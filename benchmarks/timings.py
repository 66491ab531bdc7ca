"""Time the public functions, the commands and the served model on small and large tables.

Each part is saved when it ends, and a later run continues with the parts that are missing.
"""

import argparse
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from corpus import RESULTS_DIRECTORY
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from timed_features import BUDGET_SECONDS, MODEL_KINDS, time_model_kind
from timed_interfaces import (
    BIN_DIRECTORY,
    MODEL_NAME,
    Action,
    Timing,
    time_actions,
    time_commands,
    time_requests,
)

import imbauto
from imbauto.cli.measure import MAX_EXACT_ROWS

RESULTS_PATH = RESULTS_DIRECTORY / "timings.csv"
COLUMNS = ["part", "table", "operation", "interface", "seconds"]
SHAPES = {"small": (1_000, 10), "large": (200_000, 30), "wide": (2_000, 1_000)}
CANDIDATES = ["logistic", "random_under+logistic"]
FIT_COMMAND = f"fit tables/table.csv --target label --out again --time-budget {BUDGET_SECONDS}"
TABLE_COMMANDS = [
    FIT_COMMAND,
    "predict model tables/table.csv",
    "predict model tables/table.csv --no-tracking",
    "evaluate model tables/table.csv",
    "decide model --min-recall 0.9 --out decided",
    "report model",
    "log model",
    "measure tables/table.csv --target label",
    "recommend tables/table.csv --target label",
    f"compare tables/table.csv --target label --candidates {','.join(CANDIDATES)} --folds 3",
    "registry build tables --target label --out base --candidate logistic",
]
OTHER_COMMANDS = [
    "--help",
    "plugins",
    "plugins new outpost",
    "plugins check smote",
    "demo",
    "registry history --out history",
]


def make_table(row_count: int, column_count: int) -> pd.DataFrame:
    """Make a table with 1% missing values, two categorical columns and 5% positive rows."""
    X, y = make_classification(
        row_count, column_count, n_informative=6, weights=[0.95], random_state=0
    )
    table = pd.DataFrame(X.round(4)).mask(np.random.default_rng(0).random(X.shape) < 0.01)
    for column, level_count in enumerate([5, 40]):
        table[column] = "level " + pd.Series(pd.qcut(X[:, column], level_count, False)).astype(str)
    return table.add_prefix("c").assign(label=y)


def make_function_actions(X: pd.DataFrame, y: pd.Series) -> dict[str, Action]:
    model = imbauto.ImbAutoClassifier(
        BUDGET_SECONDS, tracking=imbauto.Tracking(register=MODEL_NAME)
    )
    recommendations, X_numeric = imbauto.recommend(X, y), X.select_dtypes("number")
    baseline = LGBMClassifier(verbosity=-1).fit(X_numeric, y)
    return {
        "read_table": lambda: imbauto.read_table("tables/table.csv"),
        f"fit, with a budget of {BUDGET_SECONDS} s": lambda: model.fit(X, y),
        "predict, one row": lambda: model.predict(X[:1]),
        "predict": lambda: model.predict(X),
        "predict_table, explaining 100 rows": lambda: model.predict_table(X[:100], explain=3),
        "evaluate": lambda: model.evaluate(X, y),
        "with_decision": lambda: model.with_decision(imbauto.MinRecall(0.9)),
        "save": lambda: model.save("model"),
        "load": lambda: imbauto.load("model"),
        "log": model.log,
        "complexity, sampled as by the command": lambda: imbauto.complexity(
            X, y, None, MAX_EXACT_ROWS
        ),
        "rate_curve": lambda: imbauto.rate_curve(X, y),
        "recommend": lambda: imbauto.recommend(X, y),
        "to_param_grid": recommendations.to_param_grid,
        "make_pipeline, and its fit": lambda: imbauto.make_pipeline("logistic", X, y).fit(X, y),
        "compare, two candidates": lambda: imbauto.compare((X, y), CANDIDATES, cv=3),
        "calibrate": lambda: imbauto.calibrate(baseline, X_numeric, y, held_out=True),
    }


def write_table(shape: str) -> tuple[pd.DataFrame, pd.Series]:
    """Write the table of `shape` for the commands, and return its features and labels."""
    table = make_table(*SHAPES[shape])
    Path("tables").mkdir()
    table.to_csv("tables/table.csv", index=False)
    return table.drop(columns="label"), table["label"]


def time_shape(shape: str) -> Iterator[Timing]:
    X, y = write_table(shape)
    yield from time_actions("Python", make_function_actions(X, y))
    yield from time_commands({f"imbauto {line}": line for line in TABLE_COMMANDS})
    yield from time_requests({"served, one row": X[:1], "served, all rows": X})


def time_other_commands() -> Iterator[Timing]:
    write_table("small")
    yield from time_commands({f"imbauto {line}": line for line in OTHER_COMMANDS})
    # A new installation has no kernel cache and no store. This is last, since it leaves a process
    # that compiles.
    yield from time_commands(
        {"imbauto fit, first after installing": FIT_COMMAND},
        NUMBA_CACHE_DIR="kernels",
        MLFLOW_TRACKING_URI="sqlite:///first.db",
    )


def list_parts() -> dict[tuple[str, str], Callable[[], Iterator[Timing]]]:
    """Return the function that times each pair of a part and a table."""
    parts = {("general", shape): partial(time_shape, shape) for shape in SHAPES}
    for shape in "small", "large":
        row_count = SHAPES[shape][0]
        parts |= {(kind, shape): partial(time_model_kind, kind, row_count) for kind in MODEL_KINDS}
    return parts | {("other", "small"): time_other_commands}


@contextmanager
def enter_temporary_directory() -> Iterator[None]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory, chdir(directory):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{directory}/mlflow.db"
        yield


def warm_up() -> None:
    """Compile the kernels, and start this process's workers and logger."""
    subprocess.run([BIN_DIRECTORY / "imbauto", "compile"], check=True)
    with enter_temporary_directory():
        imbauto.ImbAutoClassifier(max_trials=2).fit(*write_table("small"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--restart", action="store_true", help="Discard the saved parts.")
    is_resumed = not parser.parse_args().restart and RESULTS_PATH.exists()
    rows = pd.read_csv(RESULTS_PATH).to_numpy().tolist() if is_resumed else []
    warnings.simplefilter("ignore")
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    warm_up()
    for key, time_part in list_parts().items():
        if not any(tuple(row[:2]) == key for row in rows):
            with enter_temporary_directory():
                rows += [[*key, *timing] for timing in time_part()]
            pd.DataFrame(rows, columns=COLUMNS).round(3).to_csv(RESULTS_PATH, index=False)


if __name__ == "__main__":
    main()

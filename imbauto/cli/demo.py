"""The ``imbauto demo`` command."""

__lazy_modules__ = [
    "imbauto.classifier",
    "imbauto.evaluation.estimates",
    "imbauto.profiling.profiler",
    "imbauto.reporting.formatting",
    "imbauto.reporting.text",
    "numpy",
    "pandas",
    "sklearn.datasets",
    "sklearn.model_selection",
]

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from imbauto.classifier import ImbAutoClassifier
from imbauto.cli import options
from imbauto.cli.fit import save_and_report
from imbauto.cli.inputs import start_workers
from imbauto.cli.option_groups import TrackingGroup, expand_option_groups
from imbauto.cli.output import print_blocks, print_status
from imbauto.cli.output_kinds import MODEL, REPORT
from imbauto.errors import ImbAutoError
from imbauto.evaluation.estimates import Predictions
from imbauto.files import OutputKind, write_atomically
from imbauto.profiling.profiler import warm_up_kernels
from imbauto.reporting.formatting import METRICS, format_number
from imbauto.reporting.text import format_table

TARGET, MINORITY_LABEL, MAJORITY_LABEL = "digit", "eight", "other"
DIRECTORY = Path("imbauto-demo")
METRIC_NAMES = ("recall", "precision", "gmean", "average_precision", "roc_auc", "log_loss")
# Marks a directory that the demo created, whose files it may overwrite.
MARKER_FILE = "about-this-demo.txt"
DESCRIPTION = (
    "Handwritten digits of 8 by 8 pixels, from E. Alpaydin and C. Kaynak's set in the UCI "
    "repository, as scikit-learn ships them. The task is to find the eights."
)
_DIGITS_TABLE = OutputKind("the demo's table", lambda content: content.startswith(b"pixel_0_0,"))
OUTPUT_KINDS = {
    MARKER_FILE: OutputKind(
        "the demo's description", lambda content: content.strip() == DESCRIPTION.encode()
    ),
    "train.csv": _DIGITS_TABLE,
    "test.csv": _DIGITS_TABLE,
    "model": MODEL,
    "report.html": REPORT,
}


@expand_option_groups
def run_demo(
    *,
    directory: Annotated[
        Path, options.make_option("--out DIR", "The output directory.")
    ] = DIRECTORY,
    time_budget: options.TimeBudget = 10,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    tracking: TrackingGroup,
) -> None:
    """Train a model that detects the eights among handwritten digits."""
    start_workers(jobs, tracking)
    _prepare_directory(directory)
    print_status(DESCRIPTION)
    warm_up_kernels()  # The report would otherwise lack the measures after installation.
    train, test = _split_digits(seed)
    for name, rows in ("train.csv", train), ("test.csv", test):
        with write_atomically(directory / name) as temporary_path:
            rows.to_csv(temporary_path, index=False)
    model = ImbAutoClassifier(time_budget, "gmean", seed, jobs, tracking, verbose=True)
    model.fit(train.drop(columns=TARGET), train[TARGET])
    output_paths = directory / "model", directory / "report.html"
    save_and_report(model.fitted_, model.run_id_, *output_paths, as_json=False)

    arguments = shlex.join([str(directory / "model"), str(directory / "test.csv")])
    next_commands = [
        f"Open {directory / 'report.html'} in a browser",
        f"imbauto predict {arguments} --explain",
        f"imbauto evaluate {arguments} --min-recall 0.95",
        *["imbauto ui"] * bool(tracking),
        "imbauto fit YOUR_TABLE --target COLUMN --out model",
    ]
    print()
    print_blocks(_format_scores(model, train, test), "\n  ".join(["Next steps:", *next_commands]))


def _prepare_directory(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    if any(directory.iterdir()) and not (directory / MARKER_FILE).exists():
        raise ImbAutoError(
            f"--out must be a new or empty directory; got {directory}, which has other files."
        )
    for name, kind in OUTPUT_KINDS.items():
        kind.check_replaceable(directory / name)
    with write_atomically(directory / MARKER_FILE) as temporary_path:
        temporary_path.write_text(DESCRIPTION + "\n")


def _split_digits(seed: int) -> list[pd.DataFrame]:
    pixels, digits = load_digits(return_X_y=True, as_frame=True)
    labels = (digits == 8).map({True: MINORITY_LABEL, False: MAJORITY_LABEL})
    rows = pixels.astype(int).assign(**{TARGET: labels})
    return list(train_test_split(rows, test_size=1 / 3, stratify=rows[TARGET], random_state=seed))


def _format_scores(model: ImbAutoClassifier, train: pd.DataFrame, test: pd.DataFrame) -> str:
    """Score the held-out rows with `model` and with a default LightGBM, as a table."""
    scores = model.evaluate(test.drop(columns=TARGET), test[TARGET]).scores
    columns = {"imbauto": {name: score.value for name, score in scores.items()}}
    # Importing LightGBM raises OSError on a system without an OpenMP runtime.
    with suppress(OSError):
        columns["Default LightGBM"] = _score_default_lightgbm(train, test)
    rows = (
        [METRICS[name].title, *(format_number(column[name]) for column in columns.values())]
        for name in METRIC_NAMES
    )
    return format_table([f"On {len(test)} held-out rows", *columns], rows, "<>")


def _score_default_lightgbm(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    from lightgbm import LGBMClassifier

    baseline = LGBMClassifier(n_jobs=1, verbose=-1)
    baseline.fit(train.drop(columns=TARGET), train[TARGET] == MINORITY_LABEL)
    probabilities = np.asarray(baseline.predict_proba(test.drop(columns=TARGET)))
    y_true = (test[TARGET] == MINORITY_LABEL).to_numpy(int)
    y_predicted = probabilities.argmax(axis=1)
    return Predictions(y_true, y_predicted, probabilities, 1, np.ones(len(test))).compute_metrics()

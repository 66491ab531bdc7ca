"""Score and time each model type on the tune sets. It resumes from its results.

Run model_types_peer.py first, since one entry's budget is half of EBM's time.
"""

import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from corpus import RESULTS_DIRECTORY, make_parser
from entrants import load_held_out_base, measure_seconds
from splits import Split, generate_splits

import imbauto

RESULTS_PATH = RESULTS_DIRECTORY / "model_types.csv"
EBM_PATH = RESULTS_DIRECTORY / "model_types_ebm.csv"
TIME_BUDGET, CORE_COUNT = 6, 2
HALF_TIME = "additive in half of EBM's time"
ENTRIES = ("blend", "compact", "additive", "scorecard", HALF_TIME)
TIMED_ENTRIES = ("blend", "compact")


def fit_model(split: Split, model_type: str, time_budget: float) -> imbauto.ImbAutoClassifier:
    model = imbauto.ImbAutoClassifier(
        time_budget,
        "average_precision",
        n_jobs=CORE_COUNT,
        tracking=False,
        model_type=model_type,
        knowledge_base=load_held_out_base(split),
    )
    return model.fit(split.X, split.y)


def measure_deployment(split: Split, model: imbauto.ImbAutoClassifier) -> dict[str, float]:
    row, rows = split.X_test[:1], split.X_test.sample(100_000, replace=True, random_state=0)
    one_row_seconds = min(measure_seconds(lambda: model.predict_proba(row)) for _ in range(30))
    result = {
        "one_row_ms": 1000 * one_row_seconds,
        "many_rows_seconds": min(
            measure_seconds(lambda: model.predict_proba(rows)) for _ in range(2)
        ),
    }
    if model.model_type != "blend":
        with TemporaryDirectory() as directory:
            model.export_onnx(path := Path(directory, "model.onnx"))
            result["onnx_megabytes"] = path.stat().st_size / 1e6
    return result


def get_time_budget(split: Split, entry: str) -> float:
    if entry != HALF_TIME:
        return TIME_BUDGET
    # EBM ran on one core, and is credited with perfect scaling to all of them.
    cpu_seconds = pd.read_csv(EBM_PATH, index_col="dataset")["cpu_seconds"][split.name]
    return min(TIME_BUDGET, cpu_seconds / CORE_COUNT / 2)


def run_entry(split: Split, entry: str, is_timed: bool) -> dict[str, object]:
    time_budget = get_time_budget(split, entry)
    start_time = time.perf_counter()
    model = fit_model(split, entry.split()[0], time_budget)
    elapsed_seconds = time.perf_counter() - start_time
    probabilities = model.predict_proba(split.X_test)
    scores = split.score(probabilities, probabilities.argmax(axis=1))
    del scores["gmean"]
    return {
        "dataset": split.name,
        "entry": entry,
        "time_budget": time_budget,
        "seconds": elapsed_seconds,
        **scores,
        "reported_roc_auc": model.report_.scores["roc_auc"].value if split.is_binary else None,
        **(measure_deployment(split, model) if is_timed and entry in TIMED_ENTRIES else {}),
    }


def main() -> None:
    parser = make_parser(__doc__.splitlines()[0])
    parser.add_argument("--entries", nargs="+", choices=ENTRIES, default=ENTRIES)
    parser.add_argument("--datasets", nargs="+", help="by default, all the tune sets")
    parser.add_argument("--timing-step", type=int, default=3, help="time every STEP-th set")
    arguments = parser.parse_args()
    records = pd.read_csv(RESULTS_PATH).to_dict("records") if RESULTS_PATH.exists() else []
    runs = {(record["dataset"], record["entry"]): record for record in records}
    splits = list(generate_splits(arguments.corpus, "tune"))
    # This starts the workers and loads the compiled kernels, as the peer's import is not timed.
    fit_model(splits[0], "compact", 4)
    for entry, (index, split) in product(arguments.entries, enumerate(splits)):
        if (split.name, entry) in runs or split.name not in (arguments.datasets or [split.name]):
            continue
        full_run = runs.get((split.name, "additive"))
        if entry == HALF_TIME and full_run and get_time_budget(split, entry) == TIME_BUDGET:
            runs[split.name, entry] = full_run | {"entry": entry}
        else:
            runs[split.name, entry] = run_entry(split, entry, index % arguments.timing_step == 0)
        pd.DataFrame(runs.values()).round(4).to_csv(RESULTS_PATH, index=False)


if __name__ == "__main__":
    main()

"""Benchmark the tools on the same splits and cores. Finished runs are saved, so it resumes.

The peers need a separate environment:

    python3.13 -m venv .venv-peers
    .venv-peers/bin/pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]" flaml
    .venv-peers/bin/pip install "plum-dispatch<2.6"  # AutoGluon's fastai network fails with 2.11
    .venv-peers/bin/python benchmarks/race.py final --peers
    imbauto compile
    python benchmarks/race.py final
    python benchmarks/standings.py
"""

import argparse
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from entrants import IMBAUTO_TOOLS, PEERS, FittedTool, measure_seconds
from sklearn.metrics import roc_curve
from splits import Split, generate_splits

RUNS_PATH = Path(__file__).parent / "results" / "race_runs.csv"
# Prediction is timed only for these, since the slowest takes almost a minute.
TIMED_TOOLS = ("AutoGluon best, 60 s", "imbauto, 10 s", "imbauto, default")
TIMED_SETS = ("seismic-bumps", "student-dropout-multi", "taxi-cancellation", "bank-marketing")


def compute_scores(split: Split, fitted_tool: FittedTool) -> dict[str, float]:
    """A peer is scored under two rules for gmean, and the standings take the better one."""
    probabilities = fitted_tool.predict_proba(split.X_test)
    if fitted_tool.predict is not None:
        return split.score(probabilities, fitted_tool.predict(split.X_test))
    prior_adjusted_scores = split.score(
        probabilities, (probabilities / np.bincount(split.y)).argmax(axis=1)
    )
    if not split.is_binary:
        return prior_adjusted_scores
    false_positive_rates, recalls, thresholds = roc_curve(
        fitted_tool.held_out[0], fitted_tool.held_out[1][:, 1]
    )
    is_flagged = probabilities[:, 1] >= thresholds[(recalls * (1 - false_positive_rates)).argmax()]
    return split.score(probabilities, is_flagged.astype(int)) | {
        "gmean_at_prevalence": prior_adjusted_scores["gmean"]
    }


def measure_latencies(split: Split, fitted_tool: FittedTool) -> dict[str, float]:
    row, rows = split.X_test[:1], split.X_test.sample(100_000, replace=True, random_state=0)
    rows = rows.reset_index(drop=True)
    return {
        "one_row_ms": 1000
        * np.median([measure_seconds(lambda: fitted_tool.predict_proba(row)) for _ in range(9)]),
        "many_rows_seconds": measure_seconds(lambda: fitted_tool.predict_proba(rows)),
    }


def run_tool(split: Split, tool: str) -> dict[str, object]:
    with (PEERS | IMBAUTO_TOOLS)[tool](split) as fitted_tool:
        result = {
            "seconds": fitted_tool.seconds,
            **compute_scores(split, fitted_tool),
            "model": fitted_tool.model,
        }
        result["megabytes"] = fitted_tool.megabytes
        if tool in TIMED_TOOLS and split.name in TIMED_SETS:
            result |= measure_latencies(split, fitted_tool)
    return {"dataset": split.name, "binary": split.is_binary, "tool": tool, **result}


def warm_up(corpus: Path) -> None:
    """Start imbauto's workers and MLflow before timing, as the peers' imports are not timed."""
    split = min(generate_splits(corpus, "tune"), key=lambda split: split.X.size)
    for tool in "first recommendation", "imbauto, 1 s", "imbauto, 1 s", "imbauto, 1 s":
        with IMBAUTO_TOOLS[tool](split):
            pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["tune", "final", "large", "text", "events"])
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpus"))
    parser.add_argument("--peers", action="store_true", help="run the peers, not imbauto")
    parser.add_argument("--tools", nargs="+", choices=[*PEERS, *IMBAUTO_TOOLS])
    parser.add_argument("--datasets", nargs="+", help="run only these sets of the part")
    parser.add_argument("--binary", action="store_true", help="leave out the multiclass sets")
    parser.add_argument("--fresh", action="store_true", help="delete these tools' saved runs")
    parser.add_argument("--out", type=Path, default=RUNS_PATH)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tools = arguments.tools or list(PEERS if arguments.peers else IMBAUTO_TOOLS)

    def is_selected(dataset: str) -> bool:
        return not arguments.datasets or dataset in arguments.datasets

    runs = pd.read_csv(arguments.out).to_dict("records") if arguments.out.exists() else []
    if arguments.fresh:
        runs = [
            record
            for record in runs
            if record["part"] != arguments.part
            or record["tool"] not in tools
            or not is_selected(record["dataset"])
        ]
    completed_runs = {(record["dataset"], record["tool"]) for record in runs}
    corpus, output_path = arguments.corpus.resolve(), arguments.out.resolve()
    # The tools write their logs and stores in the working directory.
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        if set(tools) & set(IMBAUTO_TOOLS):
            warm_up(corpus)
        for split in generate_splits(corpus, arguments.part, binary_only=arguments.binary):
            for tool in tools if is_selected(split.name) else ():
                if (split.name, tool) in completed_runs:
                    continue
                runs.append({"part": arguments.part, **run_tool(split, tool)})
                pd.DataFrame(runs).round(4).to_csv(output_path, index=False)
                print(f"{split.name}, {tool}: {runs[-1]['average_precision']:.4f}", flush=True)


if __name__ == "__main__":
    main()

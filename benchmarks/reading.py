"""Time reading, preparing and streaming, beside pandas and at growing sizes.

Usage: python benchmarks/reading.py
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from corpus import report_results

from imbauto.data.io.reader import read_batches, read_table, split_target
from imbauto.data.io.writer import write_batches
from imbauto.data.preparation import prepare_task
from imbauto.data.schema import Schema

COMPARISON_SHAPES = [
    ("mixed", 500, 10),
    ("mixed", 5_000, 30),
    ("mixed", 200_000, 30),
    ("decimals", 200_000, 30),
    ("integers", 200_000, 30),
    ("words", 200_000, 30),
    ("mixed", 2_000, 1_000),
]
SCALING_SHAPES = [(50_000, 30), (500_000, 30), (5_000, 100), (5_000, 1_000)]


def make_table(kind: str, row_count: int, column_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    generators = {
        "decimals": lambda: rng.normal(50, 20, row_count).round(4),
        "integers": lambda: rng.integers(1000, size=row_count),
        "words": lambda: pd.Categorical.from_codes(
            rng.integers(4, size=row_count), ["north", "south", "east", "far west"]
        ),
    }
    kinds = ["decimals", "integers", "decimals", "words"] if kind == "mixed" else [kind]
    table = {f"c{index}": generators[kinds[index % len(kinds)]]() for index in range(column_count)}
    return pd.DataFrame({**table, "label": np.where(rng.random(row_count) < 0.05, "yes", "no")})


def measure_cpu_seconds(job: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the minimum CPU time of `job` over `repeat_count` runs, summed over threads."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.process_time()
        job()
        durations.append(time.process_time() - start_time)
    return min(durations)


def stream_predictions(path: Path, schema: Schema) -> None:
    """Read, transform and write as `imbauto predict` does, with a stub for the model."""
    scores = (np.tanh(schema.transform(batch)[0][:, 0]) for batch in read_batches(path, schema))
    write_batches(
        (pd.DataFrame({"prediction": "no", "probability_yes": score}) for score in scores),
        path.with_suffix(".out"),
    )


def measure_peak_megabytes(path: Path, sample_path: Path) -> float:
    command = [sys.executable, __file__, str(path), str(sample_path)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def compare_with_pandas(
    path: Path, kind: str, row_count: int, column_count: int
) -> dict[str, object]:
    write_batches([make_table(kind, row_count, column_count)], path)
    repeat_count = 9 if row_count * column_count > 1_000_000 else 30
    pandas_seconds = measure_cpu_seconds(lambda: pd.read_csv(path), repeat_count)
    imbauto_seconds = measure_cpu_seconds(lambda: read_table(path), repeat_count)
    return {
        "table": f"{row_count:,} x {column_count:,} {kind}",
        "pandas.read_csv (ms)": round(1000 * pandas_seconds, 1),
        "read_table (ms)": round(1000 * imbauto_seconds, 1),
        "ratio": round(imbauto_seconds / pandas_seconds, 2),
    }


def measure_scaling(path: Path, row_count: int, column_count: int) -> dict[str, object]:
    table = make_table("mixed", row_count, column_count)
    write_batches([table], path)
    write_batches([table.head(500)], sample_path := path.with_name("sample.csv"))
    X, y = split_target(read_table(path), "label")
    schema, _ = prepare_task(X, y)
    return {
        "table": f"{row_count:,} x {column_count:,}",
        "read_table (s)": round(measure_cpu_seconds(lambda: read_table(path), 2), 3),
        "prepare (s)": round(measure_cpu_seconds(lambda: prepare_task(X, y), 2), 3),
        "stream (s)": round(measure_cpu_seconds(lambda: stream_predictions(path, schema), 2), 3),
        "stream peak (MB)": round(measure_peak_megabytes(path, sample_path)),
    }


def measure_in_memory() -> list[dict[str, object]]:
    X, y = split_target(make_table("mixed", 5_000, 30), "label")
    schema, _ = prepare_task(X, y)
    row = X.head(1)
    rng = np.random.default_rng(0)
    large_matrix, labels = rng.random((1_000_000, 50)), rng.random(1_000_000) < 0.05
    jobs = {
        "transform one row of 30 mixed columns": (lambda: schema.transform(row), 200),
        "prepare 5,000 x 30 mixed": (lambda: prepare_task(X, y), 5),
        "prepare 1,000,000 x 50 floats": (lambda: prepare_task(large_matrix, labels), 2),
    }
    return [
        {"job": name, "ms": round(1000 * measure_cpu_seconds(*job), 2)}
        for name, job in jobs.items()
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        results = {
            "against_pandas": [compare_with_pandas(path, *shape) for shape in COMPARISON_SHAPES],
            "growth": [measure_scaling(path, *shape) for shape in SCALING_SHAPES],
            "in_memory": measure_in_memory(),
        }
    for name, records in results.items():
        report_results(f"reading_{name}", pd.DataFrame(records))


def report_peak(path: Path, sample_path: Path) -> None:
    """Stream a file in this fresh process, and print its peak memory as Linux reports it."""
    stream_predictions(path, prepare_task(*split_target(read_table(sample_path), "label"))[0])
    status = Path("/proc/self/status").read_text()
    print(int(status.split("VmHWM:")[1].split()[0]) / 1024)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if len(sys.argv) == 3:
        report_peak(*map(Path, sys.argv[1:]))
    else:
        main()

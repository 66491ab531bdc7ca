"""Time the measures against pymfe, problexity and LightGBM, and record their peak memory.

Install the peers in a separate environment, and pass its interpreter with --peers:

    uv venv .venv-peers && uv pip install --python .venv-peers pymfe problexity

Each timing runs in a fresh process, after a warm-up on a few rows.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
import warnings

import numpy as np
from sklearn.datasets import make_classification

CLASSICAL_MEASURES = ["F1", "F2", "F3", "F4", "N1", "N2", "N3", "N4", "T1", "L1", "L2", "L3"]
NEIGHBOURHOOD_MEASURES = ["N1", "N2", "N3", "N4", "T1"]
SAMPLE_SIZE = 20_000


def run_pymfe(X, y):
    from pymfe.mfe import MFE

    MFE(groups=["complexity"], features=[name.lower() for name in CLASSICAL_MEASURES]).fit(
        X, y
    ).extract()


def run_problexity(X, y):
    import problexity

    for name in CLASSICAL_MEASURES:
        getattr(problexity, name.lower())(X, y)


def run_lightgbm(X, y):
    from lightgbm import LGBMClassifier

    LGBMClassifier(verbose=-1).fit(X, y)


def make_job(**parameters):
    def run_complexity(X, y):
        import imbauto

        return imbauto.complexity(X, y, **parameters).per_class.loc["N3", 1]

    return run_complexity


def compute_minority_n3(X, y):
    """Query only the minority rows, which is exact and much faster than querying all rows."""
    from imbauto.data.preparation import prepare_task
    from imbauto.profiling import Geometry

    geometry = Geometry(prepare_task(X, y, checks=False)[1], threads=2)
    minority_rows = geometry.members[1]
    neighbours = geometry.space.nearest(
        geometry.columns.values[:, minority_rows], avoid=minority_rows
    )
    return np.mean(y[neighbours.rows[:, 0]] != 1)


def compute_profile(X, y):
    import imbauto
    from imbauto.data.preparation import prepare_task
    from imbauto.profiling.profiler import compute_profile

    compute_profile(prepare_task(X, y, checks=False)[1], imbauto.load_catalog(), threads=2)


JOBS = {
    "pymfe": run_pymfe,
    "problexity": run_problexity,
    "classical": make_job(measures=CLASSICAL_MEASURES),
    "all": make_job(),
    "simulated": make_job(simulated=True),
    "neighbourhood": make_job(measures=NEIGHBOURHOOD_MEASURES),
    "sampled": make_job(max_rows=SAMPLE_SIZE),
    "exact minority N3": compute_minority_n3,
    "lightgbm": run_lightgbm,
    "profile": compute_profile,
}
PEERS = ("pymfe", "problexity")
JOBS_BY_SHAPE = {
    (200, 5): ["classical", *PEERS, "profile"],
    (2_000, 20): ["classical", *PEERS, "profile"],
    (2_000, 200): ["classical", *PEERS, "profile"],
    (10_000, 20): ["classical", *PEERS, "all", "simulated", "profile"],
    (100_000, 20): ["neighbourhood", "profile"],
    (1_000_000, 20): ["sampled", "lightgbm", "exact minority N3", "profile"],
}


def run_job(job: str, row_count: int, column_count: int) -> dict[str, float]:
    warnings.simplefilter("ignore")
    X, y = make_classification(
        row_count,
        column_count,
        n_informative=min(8, column_count - 2),
        weights=[0.95],
        random_state=0,
    )
    JOBS[job](X[:100], np.arange(100) % 2)
    durations, start_cpu_seconds = [], time.process_time()
    while len(durations) < 5 and sum(durations) < 6:
        start_time = time.perf_counter()
        n3 = JOBS[job](X, y)
        durations.append(time.perf_counter() - start_time)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    cpu_seconds = (time.process_time() - start_cpu_seconds) / len(durations)
    return {
        "seconds": min(durations),
        "CPU seconds": cpu_seconds,
        "peak MB": megabytes,
        "minority N3": n3,
    }


def main(peer_python: str | None, max_rows: int) -> None:
    import pandas as pd
    from corpus import report_results

    results = []
    for (row_count, column_count), jobs in JOBS_BY_SHAPE.items():
        for job in jobs:
            python = peer_python if job in PEERS else sys.executable
            if python and row_count <= max_rows:
                command = [python, __file__, "--job", job, str(row_count), str(column_count)]
                timing = json.loads(subprocess.check_output(command))
                results.append({"rows": row_count, "columns": column_count, "job": job, **timing})
    table = pd.DataFrame(results)
    imbauto_seconds = table.groupby(["rows", "columns"])["seconds"].transform("first")
    table["times ours"] = (table["seconds"] / imbauto_seconds).where(
        table["job"].isin([*PEERS, "lightgbm"])
    )
    report_results("measures_speed", table.round({"times ours": 1}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="the Python that has pymfe and problexity")
    parser.add_argument("--max-rows", type=int, default=1_000_000)
    parser.add_argument("--job", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        print(json.dumps(run_job(arguments.job[0], *map(int, arguments.job[1:]))))
    else:
        main(arguments.peers, arguments.max_rows)

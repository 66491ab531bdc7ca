"""Run Evidently's default drift preset on the cases that drift.py wrote. It reads them on stdin."""

import json
import os
import sys
import time
import warnings
from pathlib import Path

os.environ["DO_NOT_TRACK"] = "1"

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset


def run_preset(reference: pd.DataFrame, batch: pd.DataFrame, column: str) -> dict:
    try:
        result = Report([DataDriftPreset()], include_tests=True).run(batch, reference).dict()
    except ValueError as error:
        # It rejects an empty column with an error that names it, which counts as a detection.
        return {"status": "error", "alarm": True, "any_column": True, "named": column in str(error)}
    failed_tests = [
        test["metric_config"]["params"] for test in result["tests"] if test["status"] == "FAIL"
    ]
    columns = [parameters["column"] for parameters in failed_tests if "column" in parameters]
    has_dataset_drift = len(failed_tests) > len(columns)
    return {
        "status": "drifted" if has_dataset_drift else "ok",
        "alarm": has_dataset_drift,
        "any_column": bool(columns),
        "named": column in columns,
    }


def main() -> None:
    warnings.simplefilter("ignore")
    directory, rows = Path(sys.argv[1]), []
    for index, case in enumerate(json.load(sys.stdin)):
        reference = pd.read_parquet(directory / f"{case['dataset']}.parquet")
        batch = pd.read_parquet(directory / f"batch_{index}.parquet")
        start_time = time.process_time()
        result = run_preset(reference, batch, case["column"])
        rows.append(case | result | {"seconds": time.process_time() - start_time})
    print(json.dumps(rows))


if __name__ == "__main__":
    main()

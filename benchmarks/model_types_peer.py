"""Score InterpretML's EBM without interactions on the tune sets. It resumes from its results.

EBM needs a separate environment:

    python -m venv .venv-ebm
    .venv-ebm/bin/pip install interpret-core pandas pyarrow scikit-learn
    .venv-ebm/bin/python benchmarks/model_types_peer.py
"""

import argparse
import time
import warnings
from pathlib import Path

import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from splits import generate_splits

RESULTS_PATH = Path(__file__).parent / "results" / "model_types_ebm.csv"

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("corpus", nargs="?", type=Path, default=Path("../shared/corpus"))
warnings.simplefilter("ignore")
runs = pd.read_csv(RESULTS_PATH).to_dict("records") if RESULTS_PATH.exists() else []
for split in sorted(
    generate_splits(parser.parse_args().corpus, "tune"), key=lambda item: item.X.size
):
    if split.name in {run["dataset"] for run in runs}:
        continue
    model = ExplainableBoostingClassifier(interactions=0, n_jobs=1, random_state=0)
    start_time = time.process_time()
    model.fit(split.X, split.y)
    cpu_seconds = time.process_time() - start_time
    probabilities = model.predict_proba(split.X_test)
    scores = split.score(probabilities, probabilities.argmax(axis=1))
    runs.append({"dataset": split.name, "cpu_seconds": cpu_seconds, **scores})
    pd.DataFrame(runs).drop(columns="gmean").round(4).to_csv(RESULTS_PATH, index=False)

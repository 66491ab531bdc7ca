"""Score the growth exponents on the shipped cuts, with each cut's family held out.

Only the settings in registry/candidates/growth.txt have trials, so a law is scored by the one that
is nearest to its result.
"""

import numpy as np
import pandas as pd
from corpus import report_results

import imbauto
from imbauto.pipelines.candidate import Candidate, Step
from imbauto.pipelines.hyperparameters import get_hyperparameters
from imbauto.recommender.growth import fit_growth_exponents, get_size_ratios, load_growth_base
from imbauto.recommender.timing import REFERENCE_ROWS

FIXED_EXPONENTS = {"learning_rate": 0.22, "num_leaves": 0.5, "min_child_samples": 0.4, "cuts": 0.8}
SPECS = imbauto.load_catalog().specs(imbauto.LearnerSpec)


def measure_distance(candidate_name, exponents, size_ratio):
    """Return the distance from the law's values, in log size ratio under `FIXED_EXPONENTS`."""
    (step,) = Candidate.parse(candidate_name).steps
    spec = SPECS[step.name]
    values, defaults = (get_hyperparameters(item, spec) for item in (step, Step(step.name)))
    return np.linalg.norm(
        [
            np.log(values[name] / defaults[name] / size_ratio ** exponents[name]) / unit
            for name, unit in FIXED_EXPONENTS.items()
            if name in spec.space
        ]
    )


def score_laws():
    base = load_growth_base()
    size_ratios = get_size_ratios(base)
    learners = base.trials["candidate"].str.partition("(")[0]
    for (dataset, _), trials in base.trials.groupby(["dataset", learners]):
        family, row_count = base.datasets.loc[dataset, ["family", "train_rows"]]
        exponents = fit_growth_exponents(base.without([family]))
        laws = {
            "No growth": (FIXED_EXPONENTS, 1),
            "Fixed exponents of the row count": (FIXED_EXPONENTS, row_count / REFERENCE_ROWS),
            "Fitted exponents of the size ratio": (
                {name: exponent for (name, _), exponent in exponents.items()},
                size_ratios[dataset],
            ),
        }
        for law, arguments in laws.items():
            distances = [measure_distance(name, *arguments) for name in trials["candidate"]]
            trial = trials.iloc[np.argmin(distances)]
            yield {
                "law": law,
                "dataset": dataset,
                "average_precision": trials["average_precision"].max() - trial["average_precision"],
                "log_loss": trial["log_loss"] - trials["log_loss"].min(),
            }


if __name__ == "__main__":
    regrets = pd.DataFrame(score_laws())
    print(regrets.pivot_table("log_loss", "dataset", "law").to_string())
    means = regrets.drop(columns="dataset").groupby("law", sort=False).mean()
    report_results("growth", (1000 * means.astype(float)).reset_index())

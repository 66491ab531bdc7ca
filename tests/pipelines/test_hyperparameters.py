import numpy as np

import imbauto
from imbauto.pipelines.candidate import Candidate
from imbauto.pipelines.hyperparameters import perturb_hyperparameters
from imbauto.plugin.specs import StepSpec


def test_perturbed_values_stay_in_range_and_near_current_value():
    spec, rng = imbauto.load_catalog().find(StepSpec, "logistic"), np.random.default_rng(0)
    (step,) = Candidate.parse("logistic(C=0.002)").steps
    values = [dict(perturb_hyperparameters(step, spec, rng).settings)["C"] for _ in range(300)]
    assert min(values) == 0.001
    assert len(set(values)) > 30
    assert np.quantile(values, 0.9) < 0.05

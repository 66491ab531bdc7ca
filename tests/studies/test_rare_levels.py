import numpy as np
import pandas as pd
import pytest

import imbauto


@pytest.mark.parametrize("level_count", [60, 200, 100_000])
def test_an_unrelated_high_cardinality_column_does_not_separate_the_classes(level_count):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"]), rng.random(600) < 0.1
    accounts = [f"account {number}" for number in rng.integers(level_count, size=600)]
    expected_values = imbauto.complexity(X, y, ["F4", "L2"], n_jobs=1).per_class[True]
    with pytest.warns(imbauto.ImbAutoWarning, match="account"):
        complexity = imbauto.complexity(X.assign(account=accounts), y, ["F4", "L2"], n_jobs=1)
    assert complexity.per_class[True].tolist() == pytest.approx(expected_values.tolist(), abs=0.1)

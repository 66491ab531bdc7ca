import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE

import imbauto
from imbauto import ImbAutoError


@pytest.fixture(scope="module")
def table():
    return imbauto.make_gaussians(40, 0.8, majority_rows=400)


def test_undersampling_curve_has_minimum_near_balance(table, tmp_path):
    curve = imbauto.rate_curve(*table, "random_under")
    assert curve.table.index.max() <= 1.1
    assert 0.7 <= curve.suggested <= 1.0
    assert curve.table["N3", "minority"][1.0] < curve.table["N3", "minority"][0.0]
    assert curve.table["N3", "majority"][1.0] > curve.table["N3", "majority"][0.0]
    figure = curve.plot()
    figure.savefig(tmp_path / "curve.png")
    assert [axes.get_title() for axes in figure.axes][:3] == ["N1", "N3", "L2"]


@pytest.mark.parametrize(("name", "guide_count"), [("random_over", 1), ("smote(neighbours=3)", 3)])
def test_duplicating_samplers_skip_neighbour_measures(table, name, guide_count):
    assert len(imbauto.rate_curve(*table, name, rates=[0, 1]).guides) == guide_count


def test_separable_table_gets_rate_zero():
    assert imbauto.rate_curve(*imbauto.make_gaussians(30, 9), rates=[0, 0.5, 1]).suggested == 0


def test_rate_curve_accepts_sampler_factory(table):
    def make_smote(rate):
        return SMOTE(sampling_strategy={1: 40 + round(360 * rate)}, random_state=0)

    curve = imbauto.rate_curve(*table, make_smote, rates=[0, 1], measures=["CM"])
    assert curve.table["CM", "minority"].is_monotonic_decreasing
    assert curve.suggested == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"resampler": "smoot"}, "smoot.*smote"),
        ({"resampler": "smote+random_under"}, r"smote\+random_under"),
        ({"resampler": "smote(rate=1)"}, "rate"),
        ({"resampler": "random_under", "rates": [2]}, "remove all"),
        ({"rates": [-1]}, r"rates.*\[-1\]"),
    ],
)
def test_rate_curve_rejects_invalid_arguments(table, arguments, message):
    with pytest.raises(ImbAutoError, match=message):
        imbauto.rate_curve(*table, **arguments)


@pytest.mark.parametrize("name", ["auto_rate+random_under+lightgbm", "auto_rate+lightgbm"])
def test_auto_rate_chooses_from_the_training_rows(table, name):
    X, y = table
    X = pd.DataFrame(X).assign(kind=pd.Categorical(np.arange(len(y)) % 2)).rename(columns=str)
    X.iloc[::9, 1] = np.nan
    pipeline = imbauto.make_pipeline(name, X, y)
    auto_rate = pipeline.fit(X, y)[-1].estimator_
    assert auto_rate.rate_ >= 0.6
    assert auto_rate.estimator_.sampler.rate == auto_rate.rate_
    assert pipeline.predict(X)[y == 1].mean() > 0.6

    X_separable = X.assign(**{"0": X["0"] + 1_000 * y, "1": 0.0, "kind": X["kind"][0]})
    assert pipeline.fit(X_separable, y)[-1].estimator_.rate_ == 0

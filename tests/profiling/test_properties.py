"""Property-based tests of the complexity measures."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import imbauto

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
property_settings = settings(max_examples=25, derandomize=True, deadline=None)


@st.composite
def draw_table(draw):
    sizes = draw(st.lists(st.integers(2, 40), min_size=2, max_size=4, unique=True))
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = pd.DataFrame(
        {
            "number": rng.normal(size=len(y)) + y * draw(st.sampled_from([0, 1, 10])),
            "count": rng.integers(3, size=len(y)).astype(float),
            "colour": pd.Categorical(rng.choice(["red", "green", "blue"], len(y))),
            "constant": 1.0,
        }
    )
    is_missing = rng.random(X.shape) < draw(st.sampled_from([0, 0.2]))
    is_missing[:2, 0] = False
    return X.mask(is_missing), y


def assert_close(actual_complexity, expected_complexity, atol=1e-4):
    np.testing.assert_allclose(
        actual_complexity.per_class, expected_complexity.per_class, atol=atol, rtol=0
    )
    np.testing.assert_allclose(
        actual_complexity.overall, expected_complexity.overall, atol=atol, rtol=atol
    )


@property_settings
@given(draw_table())
def test_measures_are_bounded(table):
    complexity = imbauto.complexity(*table)
    assert not [notice for notice in complexity.notices if notice.kind == "plugin"]
    for values in (
        complexity.per_class.drop("BI3"),
        complexity.overall.drop("Fisher"),
        complexity.gmean,
    ):
        assert ((values >= 0) & (values <= 1)).to_numpy().all()
    assert (complexity.per_class.loc["F4"] <= complexity.per_class.loc["F3"]).all()
    assert (complexity.per_class.loc["N3"] <= complexity.per_class.loc["N1"]).all()


@property_settings
@given(draw_table(), st.sampled_from([1e-200, 1e-6, -1.0, 3.7, 1e9, 1e200]))
def test_measures_are_invariant_to_column_scale(table, factor):
    X, y = table
    rescaled_table = X.assign(number=X["number"] * factor, count=X["count"] * 7 + 1e6)
    assert_close(imbauto.complexity(X, y), imbauto.complexity(rescaled_table, y))


@property_settings
@given(draw_table())
def test_measures_are_invariant_to_label_names(table):
    X, y = table
    names = np.array(["z", "b", "m", "a"])
    actual_complexity, expected_complexity = (
        imbauto.complexity(X, y),
        imbauto.complexity(X, names[y]),
    )
    np.testing.assert_allclose(
        actual_complexity.per_class, expected_complexity.per_class[names[: y.max() + 1]], atol=1e-9
    )
    np.testing.assert_allclose(actual_complexity.overall, expected_complexity.overall, atol=1e-9)


@pytest.mark.parametrize("max_rows", [None, 1_000])
def test_measures_are_invariant_to_thread_count(max_rows):
    X, y = imbauto.make_gaussians(300, 1.0, 12, majority_rows=3_000)
    actual_complexity, threaded_complexity = (
        imbauto.complexity(X.round(1), y, None, max_rows, n_jobs=thread_count)
        for thread_count in (1, 5)
    )
    assert_close(actual_complexity, threaded_complexity, atol=0)
    pd.testing.assert_frame_equal(actual_complexity.hardest, threaded_complexity.hardest)

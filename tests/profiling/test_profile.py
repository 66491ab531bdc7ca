from dataclasses import replace

import numpy as np
import pytest

import imbauto
from imbauto.profiling.profiler import compute_profile

GROUPS = (
    "size general statistical information model clustering landmarking overall per_class probing"
)


def profile_task(task, seed=0, threads=1):
    return compute_profile(task, imbauto.load_catalog(), seed=seed, threads=threads)


@pytest.fixture
def task(make_task):
    return make_task(*imbauto.make_gaussians(40, 1.0, 3, majority_rows=300))


def test_small_table_profile_is_exact(task):
    profile, exact_complexity = profile_task(task), imbauto.complexity(task.X, task.y)
    for name in ("F2", "F4", "N1", "N2", "N3", "T1", "L1", "wCM"):
        assert profile.per_class[name] == pytest.approx(
            exact_complexity.per_class.loc[name].tolist(), abs=1e-6
        )
        assert profile.meta_features[f"per_class.{name}_minority"] == profile.per_class[name][1]
    assert {key.split(".")[0] for key in profile.meta_features} == set(GROUPS.split())
    assert not profile.sampled


@pytest.mark.parametrize(
    ("rows", "columns", "classes", "levels"),
    [(4, 1, 2, 0), (300, 400, 2, 0), (6_000, 3, 9, 0), (3_000, 2, 3, 2_000), (50, 2, 25, 2)],
)
def test_every_table_has_the_same_keys(task, make_task, rows, columns, classes, levels):
    rng = np.random.default_rng(0)
    X = rng.integers(levels or 1_000, size=(rows, columns)).astype(float)
    X[rng.random(X.shape) < 0.1] = np.nan
    profile = profile_task(make_task(X, np.arange(rows) % classes, [levels] * columns))
    assert not profile.notices
    assert list(profile.meta_features) == list(profile_task(task).meta_features)
    assert not np.isinf(list(profile.meta_features.values())).any()
    assert 0 <= profile.meta_features["per_class.N3_gmean"] <= 1


def test_profile_depends_on_seed_but_not_thread_count(make_task):
    task = make_task(*imbauto.make_gaussians(400, 1.0, 8, majority_rows=5_000))
    np.testing.assert_equal(vars(profile_task(task)), vars(profile_task(task, threads=3)))
    assert profile_task(task).meta_features != profile_task(task, seed=1).meta_features


def test_row_order_does_not_bias_tie_breaking(make_task):
    X, y = np.arange(2_000)[:, None] % 50, np.arange(2_000) >= 400
    assert profile_task(make_task(X, y)).meta_features["per_class.N3_minority"] > 0.6


def test_wide_table_keeps_informative_column(make_task):
    X, y = np.random.default_rng(0).normal(size=(200, 900)), np.arange(200) % 5 == 0
    X[y, 777] += 30
    assert profile_task(make_task(X, y)).meta_features["per_class.F3_minority"] == 0


def test_minority_features_describe_positive_class(task):
    default_features, swapped_features = (
        profile_task(task).meta_features,
        profile_task(replace(task, positive=0)).meta_features,
    )
    assert default_features["per_class.N3_minority"] == swapped_features["per_class.N3_majority"]


def test_empty_class_is_skipped(task):
    profile = profile_task(replace(task, y=task.y * 2, classes=np.arange(3), positive=2))
    np.testing.assert_equal(profile.per_class["N3"][::2], profile_task(task).per_class["N3"])


def test_profile_includes_plugin_measure(task, add_measure):
    add_measure("margin", lambda geometry: geometry.mean(geometry.enemies.distances))
    add_measure("custom", lambda geometry: {"width": len(geometry.columns)}, scope="meta-features")
    features = profile_task(task).meta_features
    assert 0 < features["per_class.margin_minority"] < features["per_class.margin_majority"]
    assert features["custom.width"] == 3


@pytest.mark.parametrize(
    ("compute", "reason"),
    [
        (lambda geometry: 1 / 0, "ZeroDivisionError"),
        (lambda geometry: [0.1, 7], "got 7"),
        (lambda geometry: [0.1, np.nan], "NaN"),
        (lambda geometry: [0.1], "shape"),
        (lambda geometry: None, "shape"),
        (lambda geometry: "hard", "ValueError"),
    ],
)
def test_failing_plugin_is_reported_and_skipped(task, add_measure, compute, reason):
    add_measure("broken", compute)
    profile = profile_task(task)
    (notice,) = profile.notices
    assert "broken" in notice.message
    assert reason in notice.message
    assert np.isnan(profile.meta_features["per_class.broken_minority"])
    assert profile.meta_features["per_class.N3_minority"] > 0

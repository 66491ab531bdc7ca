from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, LeaveOneOut, PredefinedSplit, TimeSeriesSplit

from imbauto import ImbAutoError, holdout, load_catalog
from imbauto.data.task import Task
from imbauto.evaluation.folds import make_folds, make_folds_from_splits
from imbauto.pipelines.candidate import Candidate
from imbauto.search.planning import make_plan, read_cv
from imbauto.search.scheduler import Study


def make_task(counts, seed=0, **row_data):
    y = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)), counts))
    rows = np.arange(len(y))
    return Task(1.0 * rows[:, None], y, ("row",), (0,), np.arange(len(counts)), 1, rows, **row_data)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(2, 60), min_size=2, max_size=4), st.integers(1, 3), st.integers(0, 99))
def test_each_row_is_predicted_once_per_repeat_and_classes_spread_evenly(counts, repeats, seed):
    task = make_task(counts, seed)
    folds = make_folds(task, repeats=repeats, seed=seed)
    assert (np.bincount(folds.stacked_rows) == repeats).all()
    assert all(not set(fold.train) & set(fold.test) for fold in folds.folds)
    per_fold = [np.bincount(task.y[fold.test], minlength=len(counts)) for fold in folds.folds]
    assert np.ptp(per_fold, axis=0).max() <= 1


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_train_and_test_groups_are_disjoint(seed):
    groups = np.random.default_rng(seed).integers(40, size=200)
    task = make_task([180, 20], seed, groups=groups)
    for fold in make_folds(task, seed=seed).folds:
        assert not set(groups[fold.train]) & set(groups[fold.test])
        assert task.y[fold.test].any()
    is_held_out = holdout(task.y, 0.25, groups=groups, seed=seed)
    assert is_held_out.any()
    assert not set(groups[is_held_out]) & set(groups[~is_held_out])


def test_time_folds_train_on_the_past_and_final_fold_on_all_rows():
    times = np.random.default_rng(0).integers(50, size=300) * 1.0
    *validation_folds, final_fold = make_folds(make_task([270, 30], times=times)).folds
    assert all(
        times[fold.train].max() < times[fold.test].min() and not fold.is_in_model
        for fold in validation_folds
    )
    assert final_fold.is_in_model
    assert len(final_fold.train) == 300


def test_time_folds_separate_recurring_groups():
    rows = np.arange(600)
    task = make_task([540, 60], times=1.0 * rows, groups=rows % 50)
    for fold in make_folds(task).folds[:-1]:
        assert fold.train.max() < fold.test.min()
        assert not set(fold.train % 50) & set(fold.test % 50)


def test_splitter_receives_groups_and_time_ordered_rows():
    rows = np.arange(100)
    grouped_task = make_task([80, 20], groups=rows // 10)
    assert (
        len(make_folds_from_splits(grouped_task, read_cv(GroupKFold(4), grouped_task)).folds) == 4
    )
    reversed_task = make_task([80, 20], times=-1.0 * rows)
    first_fold = make_folds_from_splits(
        reversed_task, read_cv(TimeSeriesSplit(3), reversed_task)
    ).folds[0]
    assert first_fold.train.min() > first_fold.test.max()


def test_make_folds_rejects_minority_class_in_one_group():
    task = make_task([50, 10])
    groups = np.where(task.y == 1, -1, task.rows) + 1
    with pytest.raises(ImbAutoError, match="at least two groups"):
        make_folds(make_task([50, 10], groups=groups))


def test_fold_and_repeat_counts_depend_on_minority_count():
    assert len(make_folds(make_task([100, 3])).folds) == 3
    assert (
        make_plan(make_task([500, 20]), 60, 0).repeats
        > make_plan(make_task([500, 200]), 60, 0).repeats
    )


def test_max_rows_grows_with_minority_count():
    small_limit, medium_limit, large_limit = (
        make_plan(make_task([200_000, minority_count]), 1, 0).max_rows
        for minority_count in (100, 3000, 50_000)
    )
    assert (
        small_limit < medium_limit == 24_000 < large_limit == pytest.approx(4 * small_limit, abs=4)
    )


def test_predefined_split_indexes_input_rows_regardless_of_times():
    task = make_task([80, 20], times=-1.0 * np.arange(100))
    test_fold = np.where(np.arange(100) < 30, 0, -1)
    assert (
        make_folds_from_splits(task, read_cv(PredefinedSplit(test_fold), task)).folds[0].test.max()
        == 29
    )


def test_read_cv_rejects_too_many_splits():
    with pytest.raises(ImbAutoError, match=r"cv.*200"):
        read_cv(LeaveOneOut(), make_task([5000, 50]))


def test_two_distinct_times_give_one_fold():
    times = 1.0 * (np.arange(400) >= 370)
    fold = make_folds(make_task([300, 100], times=times)).folds[0]
    assert (len(fold.train), len(fold.test)) == (370, 30)


def test_final_fold_excludes_class_absent_from_training_folds():
    task = make_task([200, 50, 3])
    times = np.where(task.y == 2, 999.0, task.rows)
    assert set(task.y[make_folds(replace(task, times=times)).folds[-1].train]) == {0, 1}


@pytest.mark.parametrize(("keep_estimators", "seed_count"), [(True, 5), (False, 1)])
def test_fold_seeds_differ_only_when_estimators_are_kept(keep_estimators, seed_count):
    task = make_task([80, 20])
    study = Study(task, make_folds(task), load_catalog(), 7, keep_estimators)
    assert (
        len(
            {
                estimator.random_state
                for estimator in study.build_estimators(Candidate.parse("neural_net"))
            }
        )
        == seed_count
    )

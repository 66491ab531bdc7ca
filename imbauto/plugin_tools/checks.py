"""The conformance checks. Each raises an exception if the plugin fails it."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from imbauto.data.task import Task
from imbauto.errors import ImbAutoError, NotApplicableError, format_exception
from imbauto.plugin.specs import Choice, MetaRegressorSpec, Spec, StepSpec
from imbauto.plugin_tools import tables
from imbauto.plugin_tools.runner import build_step, find_modified_inputs, run_plugin
from imbauto.plugin_tools.tables import add_sample_weights, make_numeric_task
from imbauto.storage.archive import pack_model, unpack_model

MINORITY_ROW_COUNT = 20
IMBALANCE_RATIO = 4


def check_results(spec: Spec) -> None:
    """Check that the plugin returns a valid result for a numeric table."""
    run_plugin(spec, _make_default_task(spec))


def check_seeding(spec: Spec) -> None:
    """Check that two runs with the same seed return the same result."""
    first_output, second_output = (
        run_plugin(spec, _make_default_task(spec)).output for _ in range(2)
    )
    if not is_close(first_output, second_output):
        raise ImbAutoError(
            f"Two runs of {spec.name} with one seed gave different results; expected equal "
            "results. Pass context.seed, or geometry.seed in a measure, to every random number "
            "generator."
        )


def check_inputs_unchanged(spec: Spec) -> None:
    """Check that the plugin does not modify its input arrays."""
    for task in _make_default_task(spec), add_sample_weights(_make_default_task(spec)):
        if modified_names := find_modified_inputs(spec, task):
            raise ImbAutoError(f"{spec.name} modified {modified_names}; expected it to use a copy.")


def check_tiny_classes(spec: Spec) -> None:
    """Check that a class of `min_minority_rows` rows works or raises `NotApplicableError`."""
    min_rows = spec.requirements.min_minority_rows
    # A meta-regressor's rows are datasets, of which a user's own history may hold very few.
    is_meta_regressor = isinstance(spec, MetaRegressorSpec)
    majority_count = 1 if is_meta_regressor else IMBALANCE_RATIO * max(min_rows, 10)
    for minority_count in min_rows, min_rows + 1, min_rows + 3:
        with _label_failure(f"With {minority_count} minority and {majority_count} majority rows"):
            run_plugin(spec, make_numeric_task(majority_count, minority_count))


def check_requirements(spec: Spec) -> None:
    """Check NaN, categories and weights, and three classes unless the spec is `binary_only`."""
    task = make_numeric_task(*_make_default_task(spec).class_counts)
    majority_count, minority_count = task.class_counts
    with _label_failure("With three classes, although it is not binary_only"):
        run_plugin(spec, make_numeric_task(majority_count, minority_count + 5, minority_count))
    with _label_failure("With missing values, a categorical column and a constant column"):
        run_plugin(spec, tables.add_irregular_columns(task))
    with _label_failure("With weights"):
        run_plugin(spec, add_sample_weights(_make_default_task(spec)))


def check_tuning_space(spec: Spec) -> None:
    """Check both bounds of each `Range`, and each value of each `Choice`."""
    assert isinstance(spec, StepSpec)
    task = _make_default_task(spec)
    test_values = {
        key: values.values if isinstance(values, Choice) else (values.low, values.high)
        for key, values in spec.space.items()
    }
    for index in range(max(map(len, test_values.values()), default=0)):
        hyperparameters = {key: values[index % len(values)] for key, values in test_values.items()}
        with _label_failure(f"With {hyperparameters}"):
            run_plugin(spec, task, hyperparameters)


def check_saving(spec: Spec) -> None:
    """Check that predictions are unchanged after pickling, saving and loading."""
    task = _make_default_task(spec)
    original_run = run_plugin(spec, task)
    if not is_close(
        save_and_load(original_run.estimator).predict_proba(task.X), original_run.output
    ):
        raise ImbAutoError(
            f"predict_proba of {spec.name} changed after saving and loading; expected equal "
            "probabilities."
        )


def save_and_load(fitted_plugin: object) -> Any:
    unpickled_estimator = pickle.loads(cloudpickle.dumps(fitted_plugin))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model")
        path.write_bytes(pack_model(unpickled_estimator).content)
        return unpack_model(path, type(unpickled_estimator))


def list_checks(spec: Spec) -> list[Callable[[Any], None]]:
    checks: list[Callable[[Any], None]] = [
        check_results,
        check_seeding,
        check_inputs_unchanged,
        check_tiny_classes,
    ]
    if not isinstance(spec, MetaRegressorSpec):
        checks.append(check_requirements)
    if isinstance(spec, StepSpec):  # A saved model contains no measure or meta-regressor.
        checks += [check_tuning_space, check_saving]
    return checks


def _make_default_task(spec: Spec) -> Task:
    """Make a task that meets the requirements: numeric, unless the step needs categories."""
    requirements = spec.requirements
    minority_count = max(MINORITY_ROW_COUNT, requirements.min_minority_rows)
    max_majority = (requirements.max_rows or np.inf) - minority_count
    majority_count = max(min(IMBALANCE_RATIO * minority_count, max_majority), minority_count)
    task = make_numeric_task(int(majority_count), minority_count)
    if requirements.accepts_categories and isinstance(spec, StepSpec):
        try:
            build_step(spec, task, {})
        except NotApplicableError:
            return tables.discretise_columns(task)
    return task


@contextmanager
def _label_failure(case: str) -> Iterator[None]:
    """Prefix an error with `case`. `NotApplicableError` is a valid response, and is suppressed."""
    try:
        with suppress(NotApplicableError):
            yield
    except Exception as error:
        raise ImbAutoError(f"{case}: {format_exception(error)}") from error


def is_close(first_output: np.ndarray, second_output: np.ndarray) -> bool:
    return first_output.shape == second_output.shape and np.allclose(
        first_output, second_output, 1e-7, 1e-9, equal_nan=True
    )

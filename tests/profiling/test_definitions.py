"""The fast measures against their definitions, written out with a full distance matrix."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import imbauto
from imbauto.profiling import Geometry

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")


def make_edge_case_table(seed):
    """Return a table with ties, duplicates, outliers, categories and distant clusters."""
    rng = np.random.default_rng(seed)
    row_count = [14, 70, 300, 620][seed % 4]
    y = rng.permutation(np.arange(row_count) ** 2 * (2 + seed % 3) // row_count**2)
    generators = {
        "normal": lambda: rng.normal(size=row_count) + y * rng.choice([0, 1, 6]),
        "tied": lambda: rng.integers(4, size=row_count) / 10 + y * rng.choice([0, 0.1]),
        "skewed": lambda: rng.lognormal(0, 5, size=row_count),
        "clusters": lambda: rng.integers(9, size=row_count) * 100 + rng.random(row_count),
        "nominal": lambda: rng.integers(3, size=row_count) + y * rng.integers(2),
    }
    kinds = rng.choice(list(generators), rng.integers(1, 8))
    X = np.column_stack([generators[kind]() for kind in kinds]).astype(float)
    return X, y, kinds == "nominal"


def to_frame(X, nominal_mask):
    frame = pd.DataFrame(X)
    return frame.astype(dict.fromkeys(np.flatnonzero(nominal_mask).tolist(), "category"))


def encode_table(X, nominal_mask):
    blocks = [
        column[:, None] == np.unique(column) if is_nominal else column[:, None]
        for column, is_nominal in zip(X.T, nominal_mask, strict=True)
    ]
    is_numeric = np.repeat(~nominal_mask, [block.shape[1] for block in blocks])
    return np.hstack(blocks).astype(float), is_numeric


def compute_gower(points, X, nominal_mask):
    differences = np.abs(points[:, None] - X)
    return (
        np.where(nominal_mask, differences > 0, differences / np.ptp(X, axis=0))
        .mean(axis=2)
        .round(12)
    )


def find_border_rows(distances, y):
    lower_rows, upper_rows = np.triu_indices(len(y), 1)
    component, is_border = np.arange(len(y)), np.zeros(len(y), bool)
    for edge in np.argsort(distances[lower_rows, upper_rows], kind="stable"):
        first_row, second_row = lower_rows[edge], upper_rows[edge]
        if component[first_row] != component[second_row]:
            component[component == component[first_row]] = component[second_row]
            is_border[[first_row, second_row]] |= y[first_row] != y[second_row]
    return is_border


def select_spheres(distances, y):
    other_class_row = np.where(y[:, None] != y, distances, np.inf).argmin(axis=1)

    def compute_radius(i):
        return (
            distances[i, other_class_row[i]] / 2
            if other_class_row[other_class_row[i]] == i
            else distances[i, other_class_row[i]] - compute_radius(other_class_row[i])
        )

    radii = np.array([compute_radius(i) for i in range(len(y))])
    is_covered = (radii[:, None] - 1e-10 > distances) | np.eye(len(y), dtype=bool)
    is_remaining, is_selected = np.ones(len(y), bool), np.zeros(len(y), bool)
    while is_remaining.any():
        best_index = ((is_covered & is_remaining).sum(axis=1) * is_remaining).argmax()
        is_selected[best_index] = True
        is_remaining &= ~is_covered[best_index]
    return is_selected


def count_unseparated(encoded_matrix, in_first_group, in_second_group, counted_rows):
    is_remaining, unused_columns = (
        in_first_group | in_second_group,
        list(range(encoded_matrix.shape[1])),
    )
    while (
        unused_columns
        and (is_remaining & in_first_group).any()
        and (is_remaining & in_second_group).any()
    ):
        first_rows, second_rows = (
            encoded_matrix[is_remaining & in_first_group],
            encoded_matrix[is_remaining & in_second_group],
        )
        lower_bounds, upper_bounds = (
            np.maximum(first_rows.min(0), second_rows.min(0)),
            np.minimum(first_rows.max(0), second_rows.max(0)),
        )
        is_inside = (
            (lower_bounds <= encoded_matrix)
            & (upper_bounds >= encoded_matrix)
            & is_remaining[:, None]
        )
        best_index = min(
            unused_columns,
            key=lambda column_index: (
                is_inside[counted_rows, column_index].sum(),
                is_inside[:, column_index].sum(),
            ),
        )
        is_remaining = is_inside[:, best_index]
        unused_columns.remove(best_index)
    return is_remaining[counted_rows].mean()


@pytest.mark.parametrize("seed", range(24))
def test_neighbour_measures_match_definitions(seed):
    X, y, nominal_mask = make_edge_case_table(seed)
    complexity = imbauto.complexity(to_frame(X, nominal_mask), y).per_class
    distances = compute_gower(X, X, nominal_mask)
    off_diagonal = distances + np.diag(np.full(len(y), np.inf))
    order = np.argsort(off_diagonal, axis=1, kind="stable")
    is_other_class = y[order] != y[:, None]
    values_by_row = {
        "N1": find_border_rows(distances, y),
        "N3": is_other_class[:, 0],
        "T1": select_spheres(distances, y),
        "CM": is_other_class[:, :3].sum(axis=1) >= 2,
    }
    for name, indicators in values_by_row.items():
        np.testing.assert_allclose(
            complexity.loc[name], np.bincount(y, indicators) / np.bincount(y), 1e-12
        )

    in_class = y == np.bincount(y).argmin()
    if in_class.sum() > 1:
        intra_distance, inter_distance = (
            off_diagonal[in_class][:, in_class].min(axis=1).sum(),
            distances[in_class][:, ~in_class].min(axis=1).sum(),
        )
        assert complexity.loc["N2", y[in_class][0]] == pytest.approx(
            intra_distance / (intra_distance + inter_distance) if inter_distance else 1
        )
        is_same_class = ~is_other_class[in_class]
        probabilities = is_same_class[:, :5].mean(axis=1)
        probabilities = np.where(
            probabilities > 0, probabilities, 1 / (1 + is_same_class.argmax(axis=1))
        )
        odds = (~in_class).sum() / in_class.sum()
        assert complexity.loc["BI3", y[in_class][0]] == pytest.approx(
            np.mean(
                odds * probabilities / (1 - probabilities + odds * probabilities) - probabilities
            )
        )


@pytest.mark.parametrize("seed", range(24))
def test_f4_matches_definition(seed):
    X, y, nominal_mask = make_edge_case_table(seed)
    complexity = imbauto.complexity(to_frame(X, nominal_mask), y, "F4")
    encoded_matrix, classes = (
        encode_table(X, nominal_mask)[0],
        [y == class_index for class_index in np.unique(y)],
    )
    per_class = [
        count_unseparated(encoded_matrix, in_class, ~in_class, in_class) for in_class in classes
    ]
    counts_by_pair = [
        count_unseparated(encoded_matrix, first_mask, second_mask, first_mask | second_mask)
        for first_mask, second_mask in combinations(classes, 2)
    ]
    np.testing.assert_allclose(complexity.per_class.loc["F4"], per_class)
    assert complexity.overall["F4"] == pytest.approx(np.mean(counts_by_pair))


def test_n4_matches_definition_for_dominant_class(make_task):
    X, y = imbauto.make_gaussians(20, 0.5, majority_rows=200)
    points = np.hstack(list(Geometry(make_task(X, y)).synthetic(0))).T
    expected_values = np.mean(y[compute_gower(points, X, np.zeros(2, bool)).argmin(axis=1)] != 0)
    assert imbauto.complexity(X, y, "N4").per_class.loc["N4", 0] == pytest.approx(expected_values)


@pytest.mark.parametrize(
    ("row_count", "columns", "levels"), [(200, 4, 3), (30, 80, 2), (700, 2, 500)], ids=str
)
def test_linear_model_matches_libsvm(make_task, row_count, columns, levels):
    rng = np.random.default_rng(row_count)
    y = (rng.random(row_count) < 0.3).astype(int)
    X = np.column_stack(
        [rng.normal(size=(row_count, columns)) + y[:, None], rng.choice(levels, row_count)]
    )
    geometry = Geometry(make_task(X, y, [0] * columns + [levels]))
    encoded_matrix, is_numeric = encode_table(X, np.arange(columns + 1) == columns)
    encoded_matrix[:, is_numeric] = (encoded_matrix - encoded_matrix.mean(axis=0))[
        :, is_numeric
    ] / encoded_matrix.std(axis=0, ddof=1)[is_numeric]
    expected_values = (
        SVC(kernel="linear", tol=1e-7).fit(encoded_matrix, y).decision_function(encoded_matrix)
    )
    actual_values = geometry.linear_model(1).scores(geometry.columns.values)
    np.testing.assert_allclose(actual_values, expected_values, atol=2e-3)


def test_measures_match_hand_computed_values():
    complexity = imbauto.complexity([[0], [1], [2], [6], [5], [10]], list("aaaabb"))
    minority_values = complexity.per_class["b"]
    # The classes overlap from 5 to 6, and each b lies nearest to the a at 6.
    assert minority_values[["F2", "F3", "N3"]].tolist() == pytest.approx([1 / 5, 1 / 2, 1])
    assert minority_values["N2"] == pytest.approx((5 + 5) / (5 + 5 + 1 + 4))
    assert complexity.overall["N3"] == pytest.approx(3 / 6)
    assert complexity.gmean["F3"] == pytest.approx(1 - np.sqrt((1 - 1 / 4) * (1 - 1 / 2)))

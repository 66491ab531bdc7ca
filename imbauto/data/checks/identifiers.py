"""Detect identifier columns and constant columns."""

import re

import numpy as np

from imbauto.arrays import Floats, Ints, Mask
from imbauto.data.checks.duplicates import hash_rows
from imbauto.data.column_names import format_names
from imbauto.data.parsing.cells import format_values
from imbauto.data.parsing.formats import Category, Number
from imbauto.data.schema import Schema
from imbauto.notices import Notice

MAX_SAMPLE_ROWS = 20_000
MIN_ROWS = 20
# A lack of ties indicates a serial number only if a measurement would have at least this many.
MIN_EXPECTED_TIES = 8
MIN_RANGE_PURITY = 0.9

_ID_NAME = re.compile(r"\b(id|uuid|guid|rowid|recordid|userid|customerid)\b")
_SERIAL_NAME = re.compile(
    r"(^| )(no|nr|nbr|num|number|key|code|ref|reference|serial)$|^(index|idx|row|unnamed 0)$"
)
_MEASURE_NAME = re.compile(
    r"\b(amount|amt|price|cost|income|salary|balance|revenue|total|score|rank|age|size|count"
    r"|length|duration|since|seconds|minutes|hours|days|weeks|months|years)\b(?!.* id$)"
)


def find_unusable_columns(
    schema: Schema, X: Floats, y: Ints, *, protected_columns: set[str], seed: int
) -> tuple[list[str], list[Notice]]:
    """Return the columns to drop, except `protected_columns`, and notices with the reasons."""
    rng = np.random.default_rng(seed)
    sample, labels = X, y
    if len(X) > MAX_SAMPLE_ROWS:
        rows = np.sort(rng.choice(len(X), MAX_SAMPLE_ROWS, replace=False))
        sample, labels = X[rows], y[rows]
    constant_columns = [
        name for name in _find_constant_columns(schema, sample, X) if name not in protected_columns
    ]

    # A duplicate row repeats its identifier. In a narrow table, equal rows are coincidental.
    distinct_rows = np.sort(np.unique(hash_rows(sample), return_index=True)[1])
    distinct_fraction = 1.0
    varying_count = len(schema.used_columns) - len(constant_columns)
    if varying_count > 2 and len(sample) > len(distinct_rows) >= len(sample) / 10:
        distinct_fraction = len(distinct_rows) / len(sample)
        sample, labels = sample[distinct_rows], labels[distinct_rows]

    is_integer = np.count_nonzero((sample > np.floor(sample)) | (abs(sample) > 1e30), axis=0) == 0
    # Serial numbers are mostly distinct, so a small range excludes most columns cheaply.
    is_narrow = np.fmax.reduce(sample) < np.fmin.reduce(sample) + len(sample) / 3
    feature_indices = {name: feature for feature, name in enumerate(schema.sources)}
    identifier_columns = []
    for name, column_format in zip(schema.used_columns, schema.formats, strict=True):
        feature = feature_indices[name]
        is_key_type = is_integer[feature] and isinstance(column_format, Number | Category)
        if name in protected_columns or not is_key_type:
            continue
        words, has_id_name = split_words(name), has_identifier_name(name)
        is_excluded = has_measure_name(name) or (is_narrow[feature] and not has_id_name)
        if isinstance(column_format, Number) and is_excluded:
            continue
        is_present = ~np.isnan(sample[:, feature])
        values = sample[is_present, feature]
        if len(values) < max(MIN_ROWS, len(sample) / 2):
            continue
        # A sample overestimates the fraction of distinct values, so count them in all rows.
        present_count = len(values) / len(sample) * len(X) * distinct_fraction
        if isinstance(column_format, Category):
            unique_fraction = len(column_format.levels) / present_count
            is_unique = unique_fraction > 0.9
        else:
            unique_fraction = len(np.unique(X[:, feature])) / present_count if has_id_name else 0
            is_unique = _is_serial_number(values, labels[is_present])
            if has_id_name and not is_unique and _is_measurement(values, labels[is_present]):
                continue
        if is_unique or unique_fraction > (0.5 if _ID_NAME.search(words) else 0.95):
            identifier_columns.append(name)
    return _report_columns(schema, constant_columns, identifier_columns)


def _report_columns(
    schema: Schema, constant_columns: list[str], identifier_columns: list[str]
) -> tuple[list[str], list[Notice]]:
    if len({*constant_columns, *identifier_columns}) == len(schema.used_columns):
        message = (
            f"Every column ({format_values(schema.used_columns)}) is constant or an identifier. "
            "None was dropped, because no feature would remain. Expect low scores."
        )
        return [], [Notice("identifier", message)]
    reasons = (
        (
            "identifier",
            identifier_columns,
            "Dropped {}: identifiers do not generalize to new rows.",
        ),
        ("constant", constant_columns, "Dropped {}: empty or constant."),
    )
    return constant_columns + identifier_columns, [
        Notice(kind, message.format(format_names(names)))
        for kind, names, message in reasons
        if names
    ]


def _find_constant_columns(schema: Schema, sample: Floats, X: Floats) -> list[str]:
    def is_invariant(values: Floats) -> Mask:
        is_equal = (values == values[0]) | (np.isnan(values) & np.isnan(values[0]))
        return np.asarray(is_equal.all(axis=0))

    is_constant = is_invariant(sample)
    if len(sample) < len(X):
        for start in range(0, len(X), MAX_SAMPLE_ROWS):
            # Consecutive blocks overlap by one row.
            rows = slice(max(start - 1, 0), start + MAX_SAMPLE_ROWS)
            is_constant[is_constant] = is_invariant(X[rows, is_constant])
    varying_columns = {schema.sources[feature] for feature in np.flatnonzero(~is_constant)}
    return [name for name in schema.used_columns if name not in varying_columns]


def _is_serial_number(values: Floats, labels: Ints) -> bool:
    """Test whether the integers in `values` are serial numbers rather than measurements."""
    differences = np.diff(values)
    is_monotonic = bool((differences > 0).all() or (differences < 0).all())
    if is_monotonic:
        differences = np.abs(differences)
        # A table sorted by a measurement has uneven steps, and its labels are seldom in order.
        if differences.max() <= (20 if _is_contiguous(labels) else 1.5) * np.median(differences):
            return True
    values, labels = np.sort(values), labels[values.argsort()]
    if _has_separate_series(values, labels):
        return True
    if not _has_too_few_ties(values):
        return False
    return (
        is_monotonic
        or _is_contiguous(labels)
        or not has_label_trend(labels)
        or _has_minority_range(labels)
    )


def _has_too_few_ties(sorted_values: Floats) -> bool:
    """Test whether `sorted_values` has far fewer ties than the birthday problem predicts."""
    differences = np.diff(sorted_values)
    # The median step estimates the density, even if the column has several series.
    value_range = min(
        sorted_values[-1] - sorted_values[0] + 1, 2 * np.median(differences) * len(sorted_values)
    )
    expected_ties = len(sorted_values) ** 2 / (2 * max(value_range, 1))
    tie_count = np.count_nonzero(differences == 0)
    return bool(
        expected_ties >= MIN_EXPECTED_TIES
        and tie_count <= min(expected_ties, len(sorted_values)) / 25
    )


def _is_contiguous(labels: Ints) -> bool:
    return bool(np.count_nonzero(np.diff(labels)) < len(np.unique(labels)))


def _is_measurement(values: Floats, labels: Ints) -> bool:
    """Detect a unimodal, non-uniform distribution along which the label changes gradually."""
    values, labels = np.sort(values), labels[values.argsort()]
    is_gradual = has_label_trend(labels) and not _has_minority_range(labels)
    return is_gradual and not _is_uniform(values) and not _find_series_boundary(values)


def _is_uniform(sorted_values: Floats) -> bool:
    """Apply the Kolmogorov-Smirnov test at a level of about 0.001."""
    quantiles = (sorted_values - sorted_values[0]) / max(sorted_values[-1] - sorted_values[0], 1)
    distance = np.abs(quantiles - np.linspace(0, 1, len(sorted_values))).max()
    return bool(distance < 2 / np.sqrt(len(sorted_values)))


def _find_series_boundary(sorted_values: Floats) -> int:
    """Return the index after a difference that far exceeds its neighboring differences, or 0."""
    differences = np.diff(sorted_values)
    index = int(differences.argmax())
    segments = differences[:index], differences[index + 1 :]
    is_boundary = all(
        len(segment) >= 4 and differences[index] > 20 * segment.mean() for segment in segments
    )
    return index + 1 if is_boundary else 0


def _has_separate_series(sorted_values: Floats, labels: Ints) -> bool:
    """Detect two uniform series of distinct numbers, of which one holds a single class."""
    if np.mean(np.diff(sorted_values) == 0) > 0.05 or not (
        boundary := _find_series_boundary(sorted_values)
    ):
        return False
    segments = np.split(labels, [boundary])
    is_pure = any(
        np.bincount(segment).max() >= MIN_RANGE_PURITY * len(segment) for segment in segments
    )
    return is_pure and all(map(_is_uniform, np.split(sorted_values, [boundary])))


def _has_minority_range(labels: Ints) -> bool:
    """Test whether one run of `labels` holds only minority rows and the rest has no trend."""
    is_minority = labels != np.bincount(labels).argmax()
    cumulative_sums = np.append(0, np.cumsum(is_minority - 0.5))
    stop = int((cumulative_sums - np.minimum.accumulate(cumulative_sums)).argmax())
    start = int(cumulative_sums[: stop + 1].argmin())
    if stop - start < 5 or is_minority[start:stop].mean() < MIN_RANGE_PURITY:
        return False
    return not has_label_trend(np.delete(labels, slice(start, stop)), min_z_score=3)


def has_label_trend(labels: Ints, min_z_score: float = 4) -> bool:
    """Test whether the largest class is correlated with the position in `labels`."""
    is_majority = labels == np.bincount(labels).argmax()
    if is_majority.all():
        return False
    correlation = np.corrcoef(is_majority, np.arange(len(labels)))[0, 1]
    return bool(correlation**2 * len(labels) > min_z_score**2)


def has_identifier_name(name: str) -> bool:
    words = split_words(name)
    return bool(_ID_NAME.search(words) or _SERIAL_NAME.search(words))


def has_measure_name(name: str) -> bool:
    words = split_words(name)
    return bool(_MEASURE_NAME.search(words) and not _SERIAL_NAME.search(words))


def split_words(name: str) -> str:
    """Return the lowercase words of a column name, separated by spaces."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced_name.lower()))

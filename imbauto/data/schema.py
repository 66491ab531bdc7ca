"""The Schema: the columns that a model reads, and their conversion to features."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from imbauto.arrays import Floats, Ints, Labels, Mask
from imbauto.data.column_names import find_required_columns
from imbauto.data.featurizer import FittedFeaturizer, decode_column
from imbauto.data.parsing.cells import format_cell, normalize_text
from imbauto.data.parsing.coercion_notices import make_coercion_notice
from imbauto.data.parsing.column import Column, may_contain
from imbauto.data.parsing.formats import Category, Date, Format, Number, Ordinal, Text
from imbauto.data.parsing.numbers import POINT
from imbauto.data.parsing.styles import (
    DATE_ORDERS,
    DECIMAL_MARKS,
    find_ambiguous_value,
    infer_style,
)
from imbauto.data.table import Table
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

type Notices = tuple[Notice, ...]

TYPE_NAMES = {
    Number: "number",
    Category: "category",
    Ordinal: "ordinal",
    Text: "text",
    Date: "date",
}


@dataclass(frozen=True, repr=False)
class Schema:
    """The column names and formats inferred at fit.

    `columns` has every name seen at fit. Unless `has_names`, these are ``x0``, ``x1`` and so on,
    and later tables are read by position. Prediction requires `used_columns`, and `formats` has
    the format of each. The matrix has the features of `formats`, then those of `featurizers`.
    """

    columns: tuple[str, ...]
    has_names: bool
    used_columns: tuple[str, ...]
    formats: tuple[Format, ...]
    featurizers: tuple[FittedFeaturizer, ...] = ()

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The name of each column of the matrix."""
        return tuple(feature for feature, _, _ in self._iterate_features())

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The input column of each feature."""
        return tuple(name for _, name, _ in self._iterate_features())

    @cached_property
    def levels(self) -> tuple[int, ...]:
        """The number of levels of each feature; 0 for a numeric one."""
        return tuple(len(getattr(item, "levels", ())) for _, _, item in self._iterate_features())

    def find_features(self, *format_types: type) -> Ints:
        """Return the indices of the features whose format is one of `format_types`."""
        formats = (column_format for _, _, column_format in self._iterate_features())
        return np.flatnonzero([isinstance(item, format_types) for item in formats])

    def find_columns(self, column_types: Sequence[str]) -> tuple[str, ...]:
        """Return the used columns whose type, such as ``"text"``, is in `column_types`."""
        pairs = zip(self.used_columns, self.formats, strict=True)
        return tuple(name for name, item in pairs if TYPE_NAMES[type(item)] in column_types)

    def read_texts(self, table: Table, cached_columns: Mapping[int, Column]) -> pd.DataFrame | None:
        """Return the text columns of `table`, or None if there are none."""
        if not (names := self.find_columns(["text"])):
            return None
        indices = dict(zip(self.used_columns, self.locate_in_table(table)[0], strict=True))
        columns = (
            cached_columns.get(indices[name]) or table.get_column(indices[name]) for name in names
        )
        return pd.DataFrame({name: item.texts for name, item in zip(names, columns, strict=True)})

    def read_sparse(self, table: Table) -> Any:
        """Return `table` as a sparse matrix if a featurizer reads all of it, and otherwise None."""
        if all(featurizer.columns for featurizer in self.featurizers):
            return None
        if len(table.names) != len(self.columns):
            raise ImbAutoError(
                f"X must have the {len(self.columns):,} columns of the sparse matrix at fit; "
                f"got {len(table.names):,}."
            )
        return table.to_sparse()

    def select_input(
        self, columns: Sequence[str], matrix: Floats, texts: pd.DataFrame | None, sparse: Any
    ) -> Any:
        """Return a featurizer's input: a DataFrame of the parsed `columns`, or else `sparse`."""
        values = {}
        for name in columns:
            index = self.used_columns.index(name)
            if texts is not None and name in texts:
                values[name] = texts[name].array
            else:
                values[name] = decode_column(matrix[:, self._offsets[index]], self.formats[index])
        return pd.DataFrame(values) if columns else sparse

    def transform(self, X: Any) -> tuple[Floats, Notices]:
        """Return `X` as a new float64 matrix, with notices of the values coerced to NaN."""
        return self.convert(Table.from_input(X), {})

    def convert(self, table: Table, cached_columns: Mapping[int, Column]) -> tuple[Floats, Notices]:
        """Transform `table`, reusing `cached_columns`, which are keyed by column index."""
        indices, name_notices = self.locate_in_table(table)
        notices = list(name_notices)
        matrix = np.empty((len(table), self._offsets[-1]))
        pending_indices = self._copy_numbers(table, indices, matrix)
        uncached_columns = table.iterate_columns(
            [indices[i] for i in pending_indices if indices[i] not in cached_columns]
        )
        styles, text_columns = table.styles, {}
        for i in pending_indices:
            name, column_format = self.used_columns[i], self.formats[i]
            column = cached_columns.get(indices[i]) or next(uncached_columns)
            if isinstance(column_format, Text):
                text_columns[indices[i]] = column
            if isinstance(column_format, Number | Date):
                style = styles.get(column.name)
                column_format = _resolve_style(column_format, column, style, notices)
            values, invalid_counts = column_format.convert(column)
            if isinstance(column_format, Number) and column_format.median_percent:
                values = _to_percent(column_format, column, values, notices)
            start, stop = self._offsets[i : i + 2]
            matrix[:, start if values.ndim == 1 else slice(start, stop)] = values
            if invalid_counts:
                is_category = isinstance(column_format, Category | Ordinal)
                kind = "unseen_levels" if is_category else "unreadable"
                notices.append(make_coercion_notice(kind, name, invalid_counts))
        notices.extend(self._replace_infinity(matrix))
        if self.featurizers:
            inputs = matrix, self.read_texts(table, text_columns), self.read_sparse(table)
            blocks = [
                item.transform(self.select_input(item.columns, *inputs))
                for item in self.featurizers
            ]
            matrix = np.hstack([matrix, *blocks])
        return matrix, tuple(notices)

    def locate_in_table(self, table: Table) -> tuple[list[int], Notices]:
        """Return the index of each used column. Integer labels are names if they were at fit."""
        if self.has_names and table.has_range_labels:
            labels = [str(i) for i in range(len(table.names))]
            if not set(labels).isdisjoint(self.columns):
                return self.locate_columns(labels, has_names=True)
        return self.locate_columns(table.names, has_names=table.has_names)

    def locate_columns(self, names: Sequence[str], *, has_names: bool) -> tuple[list[int], Notices]:
        """Return the index of each used column in `names`."""
        if names == self.columns and self.has_names:
            return self._fit_indices, ()
        if has_names and self.has_names:
            return find_required_columns(self.used_columns, names, self.columns)
        if has_names:
            # A frame or file made from an array names its columns by their positions.
            for prefix in "x", "":
                index_names = [prefix + name[1:] for name in self.used_columns]
                if set(index_names) <= set(names) and (prefix or "0" in names):
                    return find_required_columns(index_names, names, ())
            if _are_reordered_indices(names):
                return find_required_columns(index_names, names, ())
        if len(names) != len(self.columns):
            raise ImbAutoError(
                f"X has {len(names)} features, but imbauto is expecting {len(self.columns)} "
                "features as input. Without names on both sides, columns are matched by position."
            )
        return self._fit_indices, ()

    def drop_columns(self, names: Iterable[str]) -> Self:
        """Return a copy without the used columns in `names`, and without featurizers."""
        dropped_names = set(names)
        pairs = zip(self.used_columns, self.formats, strict=True)
        formats = {
            name: column_format for name, column_format in pairs if name not in dropped_names
        }
        return replace(
            self, used_columns=tuple(formats), formats=tuple(formats.values()), featurizers=()
        )

    def __repr__(self) -> str:
        return f"Schema({len(self.used_columns)} columns, {len(self.features)} features)"

    def _iterate_features(self) -> Iterator[tuple[str, str, Format | None]]:
        for name, column_format in zip(self.used_columns, self.formats, strict=True):
            for feature in column_format.get_feature_names(name):
                yield feature, name, column_format
        for featurizer in self.featurizers:
            for feature, source in zip(featurizer.features, featurizer.sources, strict=True):
                yield feature, source, None

    @cached_property
    def _offsets(self) -> list[int]:
        """The index of each used column's first feature, followed by the feature count."""
        return [
            0,
            *accumulate(len(column_format.get_feature_names("")) for column_format in self.formats),
        ]

    @cached_property
    def _fit_indices(self) -> list[int]:
        return find_required_columns(self.used_columns, self.columns, ())[0]

    def _copy_numbers(self, table: Table, indices: list[int], matrix: Floats) -> list[int]:
        """Copy the numeric columns in bulk. Return the indices in `formats` of the others."""
        if table.is_small_frame:
            return self._copy_number_cells(table.small_cells, indices, matrix)
        is_numeric = table.get_numeric_mask()
        ready_indices: list[int] = []
        pending_indices: list[int] = []
        for i, is_unscaled in enumerate(self._is_unscaled_number.tolist()):
            (ready_indices if is_unscaled and is_numeric[indices[i]] else pending_indices).append(i)
        if ready_indices:
            offsets = [self._offsets[i] for i in ready_indices]
            table.copy_numbers([indices[i] for i in ready_indices], matrix, offsets)
        return pending_indices

    def _copy_number_cells(
        self, cells: Labels | None, indices: list[int], matrix: Floats
    ) -> list[int]:
        """Like `_copy_numbers` for a small frame, if every numeric column holds only numbers."""
        is_number = self._is_unscaled_number
        if cells is not None:
            block = cells[:, np.array(indices, np.intp)[is_number]]
            if set(map(type, block.flat)) <= {int, float}:
                with suppress(OverflowError):  # An integer can exceed the range of a float.
                    matrix[:, self._number_offsets] = block
                    return np.flatnonzero(~is_number).tolist()
        return list(range(len(indices)))

    @cached_property
    def _is_unscaled_number(self) -> Mask:
        is_unscaled = [
            isinstance(item, Number) and not item.median_percent for item in self.formats
        ]
        return np.array(is_unscaled, bool)

    @cached_property
    def _number_offsets(self) -> Ints:
        return np.array(self._offsets[:-1], np.intp)[self._is_unscaled_number]

    def _replace_infinity(self, matrix: Floats) -> list[Notice]:
        is_infinite = np.isinf(matrix)
        if not is_infinite.any():
            return []
        matrix[is_infinite] = np.nan
        counts = is_infinite.sum(axis=0)
        return [
            make_coercion_notice("infinite", self.sources[i], {"infinity": int(counts[i])})
            for i in np.flatnonzero(counts)
        ]


def _are_reordered_indices(names: Sequence[str]) -> bool:
    indices = [int(name) for name in names if name.isdecimal()]
    return len(indices) == len(names) and indices != sorted(indices) and min(indices) < len(names)


def _to_percent(
    fitted_format: Number, column: Column, values: Floats, notices: list[Notice]
) -> Floats:
    """Convert fractions to percentages where that is closer to the training median.

    A workbook displays 12% but stores 0.12.
    """
    max_fraction = fitted_format.max_fraction
    values = values.astype(float)
    is_fraction = (values != 0) & (np.abs(values) <= max_fraction)
    if is_fraction.any() and column.kind not in "iufb":
        is_fraction &= column.map(lambda cell: "%" in normalize_text(format_cell(cell)))[0] == 0
    if is_fraction.any():
        values[is_fraction] = (values[is_fraction] * 100).round(12)
        message = (
            f"Column {column.name!r} had % signs in training. Values up to {max_fraction:g} "
            "without one were read as fractions: 0.01 is 1%. Add the % sign to prevent that."
        )
        notices.append(Notice("format", message))
    return values


def _resolve_style(
    fitted_format: Number | Date, column: Column, style: str | None, notices: list[Notice]
) -> Number | Date:
    """Apply `style`, which the reader inferred for the file, or else keep the fitted style."""
    choices = DECIMAL_MARKS if isinstance(fitted_format, Number) else DATE_ORDERS
    if style in choices:
        return (
            fitted_format if style == fitted_format.style else replace(fitted_format, style=style)
        )
    cells = column.cells
    if (
        fitted_format.style == POINT
        and isinstance(cells, pa.Array)
        and not may_contain(cells, b",")
    ):
        return fitted_format
    if column.kind in "OUT" and len(column.cells) > 1 and fitted_format.style:
        inferred_style = infer_style(column.sample, choices)
        is_changed = inferred_style not in ("", fitted_format.style)
        if is_changed and (example := find_ambiguous_value(column.sample, choices)):
            message = (
                f"Column {column.name!r} is now written with {inferred_style!r} where training had "
                f"{fitted_format.style!r}. Ambiguous values such as {example!r} were read as in "
                "training. "
                "Convert the column to numbers or dates if that is wrong."
            )
            notices.append(Notice("ambiguous", message))
    return fitted_format

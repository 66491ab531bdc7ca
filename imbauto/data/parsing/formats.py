"""Column formats, inferred at fit and applied unchanged at prediction.

`convert` returns the column's features and the counts of its invalid values. A row's features
depend on that row alone.
"""

import math
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, timedelta, tzinfo
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbauto.arrays import Floats
from imbauto.data.parsing.cells import (
    BOOLEAN_VALUES,
    POSSIBLE_MISSING_TOKENS,
    Lookup,
    fold_case,
    format_cell,
    is_missing,
)
from imbauto.data.parsing.column import Column
from imbauto.data.parsing.dates import (
    POSIX_FIRST_YEAR,
    SECONDS_PER_DAY,
    convert_number_to_date,
    read_date,
    to_epoch_seconds,
)
from imbauto.data.parsing.durations import SECONDS_PER_UNIT
from imbauto.data.parsing.numbers import COMMA, POINT, is_currency, is_same_unit, read_number

type ConversionResult = tuple[Floats, dict[str, int]]

# Chinese and Japanese put no spaces between words, so each character counts as one.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_GROUPED_NUMBER = {
    mark: rf"^-?(\d{{1,18}}|[1-9]\d{{0,2}}([{group}]\d{{3}}){{1,6}})([{mark}]\d{{1,30}})?$"
    for mark, group in ((POINT, COMMA), (COMMA, POINT))
}


@dataclass(frozen=True)
class Number:
    """A number with the decimal mark `style`. A value in another unit than `unit` is invalid.

    If `unit` is ``%``, `median_percent` is the median magnitude of the training values.
    """

    style: str = POINT
    unit: str = ""
    median_percent: float = 0.0

    @property
    def max_fraction(self) -> float:
        """The largest magnitude without a % sign that is read as a fraction."""
        max_magnitude = self.median_percent / 10
        return min(max_magnitude, 1) if self.median_percent <= 100 else max_magnitude

    def get_feature_names(self, name: str) -> tuple[str, ...]:
        return (name,)

    def convert(self, column: Column) -> ConversionResult:
        if column.kind in "iufb":
            return column.cells, {}
        if column.kind == "m":
            return self._convert_seconds(column.cells / np.timedelta64(1, "s")), {}
        if not isinstance(column.cells, pa.Array):
            return column.map(self._parse_cell)
        text = column.cells
        if self.style == POINT:
            with suppress(pa.ArrowInvalid):
                return _cast_to_floats(text), {}
        # Arrow parses the regular values in bulk, and Python the remainder.
        matches = pc.match_substring_regex(text, _GROUPED_NUMBER[self.style]).fill_null(False)
        separator = COMMA if self.style == POINT else POINT
        digits = pc.replace_substring(text.filter(matches), separator, "")
        is_regular = matches.to_numpy(zero_copy_only=False)
        irregular_rows = np.flatnonzero(~is_regular)
        numbers = np.empty(len(text))
        numbers[is_regular] = _cast_to_floats(pc.replace_substring(digits, COMMA, POINT))
        numbers[irregular_rows], invalid_counts = column.take(irregular_rows).map(self._parse_cell)
        return numbers, invalid_counts

    def _parse_cell(self, cell: Any) -> float | None:
        if isinstance(cell, float | np.floating):
            return float(cell)
        if isinstance(cell, timedelta | np.timedelta64):
            return float(self._convert_seconds(cell / np.timedelta64(1, "s")))
        is_numeric = isinstance(cell, int | np.number | Decimal)
        text = format_cell(cell)
        if number := read_number(text, POINT if is_numeric else self.style):
            value, unit = number
            if not unit or (is_same_unit(unit, self.unit) if self.unit else is_currency(unit)):
                return value
            if unit in SECONDS_PER_UNIT and self.unit in SECONDS_PER_UNIT:
                return float(self._convert_seconds(value * SECONDS_PER_UNIT[unit]))
            return None
        key = fold_case(text)
        return math.nan if key in POSSIBLE_MISSING_TOKENS else BOOLEAN_VALUES.get(key)

    def _convert_seconds(self, seconds: Any) -> Any:
        return seconds / SECONDS_PER_UNIT.get(self.unit, 1)


@dataclass(frozen=True)
class Date:
    """A date, with a time of day if `has_time`. `style` is the order of day and month, if known.

    Two-digit years are in the 100 years that start at `first_year`. Features are wall-clock times
    in `timezone`, which naive values are assumed to be in. If it is empty, offsets are ignored.
    """

    style: str = ""
    has_time: bool = False
    first_year: int = POSIX_FIRST_YEAR
    timezone: str = "UTC"

    def get_feature_names(self, name: str) -> tuple[str, ...]:
        parts = ("date", "month", "day", "weekday", "hour")
        return tuple(f"{name} ({part})" for part in parts[: 4 + self.has_time])

    def convert(self, column: Column) -> ConversionResult:
        seconds, invalid_counts = self.to_seconds(column)
        is_null = np.isnan(seconds)
        days, day_seconds = np.divmod(
            np.where(is_null, 0, seconds).astype(np.int64), SECONDS_PER_DAY
        )
        dates = days.astype("datetime64[D]")
        months = dates.astype("datetime64[M]")
        parts = [
            days + day_seconds / SECONDS_PER_DAY,
            months.astype(np.int64) % 12 + 1,
            (dates - months).astype(np.int64) + 1,
            (days + 3) % 7,
            day_seconds / 3600,
        ]
        features = np.array(parts[: 4 + self.has_time]).T
        features[is_null] = np.nan
        return features, invalid_counts

    def to_seconds(self, column: Column) -> ConversionResult:
        """Return the wall-clock seconds since 1970, to the microsecond."""
        cells, timezone = column.cells, column.timezone
        if isinstance(cells, pa.Array):
            # Casting offsets to UTC discards the wall-clock time.
            for zone in (None, "UTC") if self.timezone else (None,):
                with suppress(pa.ArrowInvalid):
                    cells = cells.cast(pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
                    timezone = UTC if zone else None
                    break
        if not (isinstance(cells, np.ndarray) and cells.dtype.kind == "M"):
            return column.map(self._parse_cell)
        cells = cells.astype("datetime64[us]")
        if timezone:
            times = pd.DatetimeIndex(cells, tz=UTC).tz_convert(self._tzinfo or timezone)
            cells = times.tz_localize(None).to_numpy()
        return (cells - np.datetime64(0, "us")) / np.timedelta64(1, "s"), {}

    @cached_property
    def _tzinfo(self) -> tzinfo | None:
        return pd.Timestamp(0, tz=self.timezone).tzinfo if self.timezone else None

    def _parse_cell(self, cell: Any) -> float | None:
        if is_missing(cell):
            return math.nan
        if isinstance(cell, date):
            return to_epoch_seconds(cell, self._tzinfo)
        text = format_cell(cell)
        timestamp = read_date(text, self.style, self.first_year)
        if timestamp is None:
            number, unit = read_number(text, POINT) or (0, "")
            timestamp = None if unit else convert_number_to_date(number)
        if timestamp is not None:
            return to_epoch_seconds(timestamp, self._tzinfo)
        return math.nan if fold_case(text) in POSSIBLE_MISSING_TOKENS else None


@dataclass(frozen=True)
class Category:
    """A nominal category, encoded as its index in `levels`. An unseen level becomes NaN.

    `is_numeric` records that the values were numbers at fit, which sets an exported input's type.
    """

    levels: tuple[str, ...]
    is_numeric: bool = field(default=False, compare=False)

    def get_feature_names(self, name: str) -> tuple[str, ...]:
        return (name,)

    def convert(self, column: Column) -> ConversionResult:
        return column.map(self._parse_cell)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.levels)

    def _parse_cell(self, cell: Any) -> float | None:
        if is_missing(cell):
            return math.nan
        text = format_cell(cell)
        code = self._lookup.find(text)
        return math.nan if code is None and fold_case(text) in POSSIBLE_MISSING_TOKENS else code


@dataclass(frozen=True)
class Ordinal:
    """An ordered category: its rank in `categories`, and an indicator per `indicator_ranks`."""

    categories: tuple[str, ...]
    indicator_ranks: tuple[int, ...] = ()
    is_numeric: bool = field(default=False, compare=False)

    def get_feature_names(self, name: str) -> tuple[str, ...]:
        return (name, *(f"{name} (rank {rank})" for rank in self.indicator_ranks))

    def convert(self, column: Column) -> ConversionResult:
        ranks, unseen_counts = self._category.convert(column)
        return np.column_stack([ranks, ranks[:, None] == self.indicator_ranks]), unseen_counts

    @cached_property
    def _category(self) -> Category:
        return Category(self.categories)


@dataclass(frozen=True)
class Text:
    """Free text. Its one feature is its length, since featurizers read the text itself.

    A model from release 0.1.0 has a `bucket_count`, and hashes words into that many more features.
    """

    bucket_count: int = 0

    def get_feature_names(self, name: str) -> tuple[str, ...]:
        return (f"{name} (length)", *(f"{name} (words {i + 1})" for i in range(self.bucket_count)))

    def convert(self, column: Column) -> ConversionResult:
        if self.bucket_count:
            return self._hash_words(column)
        return np.log1p(np.fromiter(map(len, column.texts), float))[:, None], {}

    def _hash_words(self, column: Column) -> ConversionResult:
        cells = column.cells
        is_list = isinstance(cells, list)
        values, codes = (cells, np.arange(len(cells))) if is_list else column.distinct
        features = np.zeros((len(values) + 1, 1 + self.bucket_count), np.float32)
        rows: list[int] = []
        hashes: list[int] = []
        for row, value in enumerate(values):
            text = fold_case(format_cell(value))
            if text not in POSSIBLE_MISSING_TOKENS:
                words = _WORD.findall(text)
                features[row, 0] = math.log1p(len(words))
                hashes.extend(map(zlib.crc32, map(str.encode, set(words))))
                rows.extend([row] * (len(hashes) - len(rows)))
        signs, buckets = np.divmod(np.array(hashes, np.int64), self.bucket_count)
        np.add.at(features, (np.array(rows, np.int64), 1 + buckets), 1 - 2 * (signs % 2))
        return features[codes], {}


type Format = Number | Date | Category | Ordinal | Text
DEFAULT_NUMBER = Number()


def _cast_to_floats(text: Any) -> Floats:
    return np.asarray(text.cast(pa.float64()).to_numpy(zero_copy_only=False))

"""Infer each column's format from its values."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from imbauto.data.parsing import ordinals
from imbauto.data.parsing.cells import (
    MISSING_VALUE_TOKENS,
    find_canonical_spellings,
    fold_case,
    format_cell,
    format_values,
    normalize_text,
)
from imbauto.data.parsing.column import Column
from imbauto.data.parsing.date_inference import find_ambiguous_date, infer_date_format
from imbauto.data.parsing.dates import DAY_FIRST, SERIAL_DAYS, read_date
from imbauto.data.parsing.durations import SECONDS, SECONDS_PER_UNIT
from imbauto.data.parsing.formats import (
    DEFAULT_NUMBER,
    Category,
    Date,
    Format,
    Number,
    Ordinal,
    Text,
)
from imbauto.data.parsing.numbers import (
    CODE_PATTERN,
    COMMA,
    POINT,
    is_currency,
    is_same_unit,
    read_number,
)
from imbauto.data.parsing.styles import (
    DECIMAL_MARKS,
    find_ambiguous_value,
    infer_style,
    infer_styles,
)
from imbauto.data.table import Table
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

# The fraction of typos tolerated in a column of numbers or dates.
MAX_INVALID_FRACTION = 0.1
# Up to this many distinct values, a word among numbers is more likely a level: 1, 2, 3, more.
MAX_LEVEL_COUNT = 20
MIN_MEAN_WORDS = 3
COMPACT_DATE_RANGE = (1900_01_01, 2100_01_01)

# Only words after whitespace count, so that codes and phone numbers are not free text. Thai,
# Lao, Burmese and Khmer have no spaces, and about four characters per word.
_WORD_START = re.compile(
    r"[\u3040-\u9fff]|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{4}|(?<!\S)[^\W\d]"
)
# Only the column name distinguishes serial dates from other numbers, such as salaries.
_DATE_NAME = re.compile(
    r"(?<![a-zA-Z])(?i:date|datetime|dob|timestamp)(?![a-z])|Date(?![a-z])|^[dD]ay$"
)


def infer_formats(
    table: Table, indices: Sequence[int], declared_types: Mapping[int, str]
) -> tuple[list[Format], dict[int, Column], list[Notice]]:
    """Return the formats, the non-numeric columns by index, and notices of the inferences."""
    is_numeric = table.get_numeric_mask()
    columns = {index: table.get_column(index) for index in indices if not is_numeric[index]}
    text_columns = [column for column in columns.values() if _needs_parsing(column)]
    styles = infer_styles({column.name: column.sample for column in text_columns})
    styles = {**table.styles, **styles}
    formats: list[Format] = []
    notices: list[Notice] = []
    for index in indices:
        column_format: Format = DEFAULT_NUMBER
        name = table.names[index]
        style = styles.get(name, "")
        if index in declared_types:
            column = columns.get(index) or table.get_column(index)
            column_format = build_declared_format(column, declared_types[index], style)
            notices += _describe_format(column_format, column, is_inferred=name in styles)
        elif _DATE_NAME.search(name) and _has_serial_dates(table.get_column(index)):
            column_format = infer_date_format(table.get_column(index))
            message = f"Parsed {name!r} as dates: spreadsheet serial numbers or YYYYMMDD."
            notices.append(Notice("format", message))
        elif index in columns:
            column_format = infer_format(columns[index], style, detect_text=True)
            notices += _describe_format(column_format, columns[index], is_inferred=name in styles)
        if isinstance(column_format, Category | Ordinal):
            is_number = is_numeric[index] or _has_only_numbers(columns[index])
            column_format = replace(column_format, is_numeric=is_number)
        formats.append(column_format)
    return formats, columns, notices


def infer_format(column: Column, style: str, *, detect_text: bool = False) -> Format:
    if column.kind in "iuf":
        return DEFAULT_NUMBER
    if column.kind == "m":
        return Number(unit=SECONDS)
    if column.kind == "M":
        return infer_date_format(column)
    if categories := ordinals.infer_ordered_categories(column):
        return ordinals.build_ordinal(column, categories)
    if not column.is_categorical:
        if column_format := _infer_number(column.sample, style) or _infer_date(column, style):
            return column_format
        if detect_text and _is_free_text(column):
            return Text()
    levels = find_levels(column)
    return Category(levels) if levels else DEFAULT_NUMBER


def build_declared_format(column: Column, column_type: str, style: str) -> Format:
    """Return the format for an entry of `column_types`, or raise if most values contradict it."""
    if column_type == "text":
        return Text()
    if column_type == "category":
        return Category(levels) if (levels := find_levels(column)) else DEFAULT_NUMBER
    if column_type == "ordinal":
        if categories := ordinals.get_dtype_categories(column):
            return Ordinal(categories)
        if number_format := _infer_number(column.sample, style):
            return number_format
        return ordinals.build_ordinal(column, ordinals.sort_categories(find_levels(column)))
    if column_type == "number" and column.kind == "m":
        return Number(unit=SECONDS)
    column_format: Number | Date
    if column_type == "date":
        column_format = infer_date_format(column, style)
    else:
        column_format = _infer_number(column.sample, style, is_declared=True) or DEFAULT_NUMBER
    sample = Column(column.name, list(column.sample.elements()))
    invalid_counts = column_format.convert(sample)[1]
    if 2 * sum(invalid_counts.values()) > len(sample.cells):
        raise ImbAutoError(
            f"Column {column.name!r} must hold {column_type}s, as column_types declares; got "
            f"mostly other values, such as {format_values(invalid_counts)}."
        )
    return column_format


def find_levels(column: Column) -> tuple[str, ...]:
    """Return the sorted levels. Spelling variants are merged unless the dtype is categorical."""
    texts = [format_cell(value) for value in column.distinct[0]]
    if column.is_categorical:
        return tuple(sorted(set(texts)))
    if not _is_case_sensitive(texts):
        texts = [texts[i] for i in set(find_canonical_spellings(texts, column.counts.tolist()))]
    levels = set(map(normalize_text, texts))
    return tuple(sorted(level for level in levels if level.lower() not in MISSING_VALUE_TOKENS))


def _is_case_sensitive(texts: list[str]) -> bool:
    """Detect one-letter codes that use both cases for more than two letters."""
    letters = {text for text in texts if len(text) == 1}
    return len(letters) - len({letter.lower() for letter in letters}) > 2


def _has_only_numbers(column: Column) -> bool:
    number_types = (int, float, np.integer, np.floating)
    values = column.distinct[0]
    return all(isinstance(value, number_types) and type(value) is not bool for value in values)


def _needs_parsing(column: Column) -> bool:
    return column.kind not in "iufmM" and not column.is_categorical


def _infer_number(sample: Counter[str], style: str, *, is_declared: bool = False) -> Number | None:
    decimal_mark = style if style in DECIMAL_MARKS else POINT
    numbers = {text: number for text in sample if (number := read_number(text, decimal_mark))}
    # Mostly distinct non-integers are continuous, and useless as levels.
    fraction_count = sum(value % 1 > 0 for value, _ in numbers.values())
    is_continuous = fraction_count > max(MAX_LEVEL_COUNT, sample.total() / 2)
    code_count = sum(count for text, count in sample.items() if CODE_PATTERN.fullmatch(text))
    has_codes = code_count > (sample.total() > MAX_LEVEL_COUNT)  # A single one is a typo.
    if not numbers or (has_codes and not is_continuous and not is_declared):
        return None
    units = {text: unit for text, (_, unit) in numbers.items()}
    time_units = SECONDS_PER_UNIT.keys() & units.values()
    if len({SECONDS_PER_UNIT[unit] for unit in time_units}) > 1:
        units = {text: SECONDS if unit in time_units else unit for text, unit in units.items()}
    unit, unit_count = (Counter(filter(None, units.values())).most_common(1) or [("", 0)])[0]
    if 2 * unit_count < len(units) and not is_currency(unit):
        unit = ""
    valid_units = {
        other_unit
        for other_unit in set(units.values())
        if not other_unit or is_same_unit(other_unit, unit)
    }
    invalid_texts = [text for text in sample if units.get(text) not in valid_units]
    valid_count = len(sample) - len(invalid_texts)
    if valid_count > MAX_LEVEL_COUNT:
        max_fraction = 0.5 if is_continuous else MAX_INVALID_FRACTION
        is_valid = len(invalid_texts) <= max(3, max_fraction * len(sample))
    else:
        invalid_rows = sum(sample[text] for text in invalid_texts)
        is_valid = invalid_rows <= max(valid_count > 2, MAX_INVALID_FRACTION / 10 * sample.total())
    magnitudes = [abs(value) for value, _ in numbers.values() if unit == "%" and abs(value) > 0]
    median_percent = float(f"{np.median(magnitudes or 0):.2g}")
    return Number(decimal_mark, unit, median_percent) if is_valid or is_declared else None


def _infer_date(column: Column, style: str) -> Date | None:
    sample = column.sample
    max_invalid = max(len(sample) > 2, MAX_INVALID_FRACTION * len(sample))
    invalid_count = 0
    for text in sample:
        invalid_count += read_date(text, DAY_FIRST) is None
        if invalid_count > max_invalid:
            return None
    return infer_date_format(column, style) if sample else None


def _has_serial_dates(column: Column) -> bool:
    if column.kind not in "iuf":
        return False
    numbers = np.sort(column.cells[~np.isnan(column.cells)])
    if len(numbers) > MAX_LEVEL_COUNT:
        numbers = numbers[1:-1]  # A single outlier is a typo.
    return len(numbers) > 0 and any(
        min_value <= float(numbers[0]) and float(numbers[-1]) <= max_value
        for min_value, max_value in (SERIAL_DAYS, COMPACT_DATE_RANGE)
    )


def _is_free_text(column: Column) -> bool:
    sample = column.sample
    is_diverse = len(sample) > min(100, sample.total() / 2)
    word_counts = (len(_WORD_START.findall(text)) for text in sample)
    return is_diverse and sum(word_counts) >= MIN_MEAN_WORDS * len(sample)


def _describe_format(column_format: Format, column: Column, *, is_inferred: bool) -> list[Notice]:
    if not _needs_parsing(column):
        return []
    name, sample = repr(column.name), column.sample
    match column_format:
        case Text():
            return [Notice("format", f"Treated {name} as free text.")]
        case Ordinal():
            order = format_values(column_format.categories, MAX_LEVEL_COUNT)
            return [Notice("format", f"Ordered {name} as {order}.")]
        case Date() if not is_inferred and (example := find_ambiguous_date(column)):
            message = (
                f"The dates in {name}, such as {example!r}, are ambiguous. They were read "
                f"{column_format.style}. If that is wrong, write them as year-month-day."
            )
            return [Notice("ambiguous", message)]
        case Number():
            return _describe_number(column_format, column, is_inferred=is_inferred)
        case Category() if examples := _find_mixed_units(sample):
            message = (
                f"{name} looks like numbers, but is treated as a category because it mixes units: "
                f"{format_values(examples)}. If it is numeric, convert all values to one unit."
            )
            return [Notice("format", message)]
        case Category():
            levels = set(column_format.levels)
            spelling_variants = [
                text
                for text in map(format_cell, column.distinct[0])
                if text not in levels
                and normalize_text(text) not in levels
                and fold_case(text) not in MISSING_VALUE_TOKENS
            ]
            if spelling_variants:
                message = (
                    f"Merged the spelling {format_values(spelling_variants)} into levels of {name}."
                )
                return [Notice("level_variants", message)]
    return []


def _find_mixed_units(sample: Counter[str]) -> list[str]:
    """Return one value per unit, if a high-cardinality column is mostly numeric."""
    numbers = {text: read_number(text, POINT) for text in sample}
    if sum(map(bool, numbers.values())) <= max(MAX_LEVEL_COUNT, len(sample) / 2):
        return []
    examples = {number[1] if number else None: text for text, number in numbers.items()}
    return list(examples.values()) if len(examples) > 1 else []


def _describe_number(column_format: Number, column: Column, *, is_inferred: bool) -> list[Notice]:
    example = find_ambiguous_value(column.sample, DECIMAL_MARKS)
    if example and "," in example and not is_inferred:
        message = (
            f"The comma in {column.name!r}, as in {example!r}, was read as a thousands separator. "
            "If it is a decimal mark, write it as a point."
        )
        return [Notice("ambiguous", message)]
    has_point = example and "." in example and column_format.style == COMMA
    if has_point and not infer_style(column.sample, DECIMAL_MARKS):
        message = (
            f"The point in {column.name!r}, as in {example!r}, was read as a thousands separator, "
            "because other columns have decimal commas."
        )
        return [Notice("ambiguous", message)]
    if column_format.unit:
        return [Notice("format", f"Parsed {column.name!r} as numbers in {column_format.unit!r}.")]
    return []

"""Infer a date column's day order, century, time zone and resolution."""

import re
from collections import Counter
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from imbauto.data.parsing.column import MAX_SAMPLE_CELLS, Column
from imbauto.data.parsing.dates import DAY_FIRST, MONTH_FIRST, SECONDS_PER_DAY, read_date
from imbauto.data.parsing.formats import Date
from imbauto.data.parsing.styles import DATE_ORDERS, find_ambiguous_value, infer_style

MAX_OUTLIER_FRACTION = 0.1
# Two-digit training years are centered in the 100 years that start here.
MIN_CENTER_YEAR = 1945
# Years further out are usually placeholders, such as 1900 or 9999.
MAX_YEARS_FROM_MEDIAN = 60


def infer_date_format(column: Column, style: str = "") -> Date:
    """Return the format of a column of dates, given the day order of its table if known."""
    if column.kind == "M":
        reference_time = datetime(2000, 1, 1, tzinfo=column.timezone)
        date_format = Date(timezone=_get_timezone_name(reference_time))
    else:
        order = style if style in DATE_ORDERS else _infer_order(column.sample)
        date_format = Date(order, timezone=_infer_timezone(column, order))
        column = Column(column.name, list(column.sample))
    seconds = date_format.to_seconds(column)[0]
    years = _compute_years(seconds)
    if not len(years):
        return date_format
    shifted_years = _compute_years(replace(date_format, first_year=1800).to_seconds(column)[0])
    full_years = years[np.isin(years, shifted_years)]
    if 2 * len(full_years) > len(years):
        distances = np.abs(full_years - np.quantile(full_years, 0.5, method="nearest"))
        inlier_years = full_years[distances <= MAX_YEARS_FROM_MEDIAN]
        center_year = int(inlier_years.min() + inlier_years.max()) // 2
    else:
        center_year = _infer_center_year(years)
    has_time = bool(np.any(seconds % SECONDS_PER_DAY > 0))
    return replace(date_format, has_time=has_time, first_year=center_year - 49)


def find_ambiguous_date(column: Column) -> str | None:
    """Return an ambiguous date, unless the other values determine the order of day and month."""
    sample = column.sample
    return None if infer_style(sample, DATE_ORDERS) else find_ambiguous_value(sample, DATE_ORDERS)


def _infer_order(sample: Counter[str]) -> str:
    order = infer_style(sample, DATE_ORDERS)
    if order or not find_ambiguous_value(sample, DATE_ORDERS):
        return order
    # Monthly data is dated on the first. Otherwise slashes are most often American.
    other_count = sum(count for text, count in sample.items() if not re.match(r"0?1\D", text))
    return DAY_FIRST if other_count <= MAX_OUTLIER_FRACTION * sample.total() else MONTH_FIRST


def _infer_timezone(column: Column, order: str) -> str:
    """Return the most common time zone; UTC if naive times are mixed with others."""
    cells: Any = column.cells[:MAX_SAMPLE_CELLS] if isinstance(column.cells, np.ndarray) else []
    timestamps: list[datetime | None] = [cell for cell in cells if isinstance(cell, datetime)]
    timestamps = timestamps or [read_date(text, order) for text in column.sample]
    names = Counter(map(_get_timezone_name, filter(None, timestamps)))
    if names[""] >= (1 - MAX_OUTLIER_FRACTION) * names.total():
        return ""
    return names.most_common(1)[0][0] or "UTC"


def _get_timezone_name(timestamp: datetime) -> str:
    return str(pa.scalar(timestamp).type.tz) if timestamp.tzinfo else ""


def _compute_years(seconds: Any) -> Any:
    times = seconds[~np.isnan(seconds)].astype("datetime64[s]")
    return times.astype("datetime64[Y]").astype(int) + 1970


def _infer_center_year(years: Any) -> int:
    """Return the middle of the shortest run of years that holds all the two-digit `years`."""
    starts = np.unique(years % 100)
    year_differences = np.diff(starts, append=starts[0] + 100)
    center = starts[year_differences.argmax()] + year_differences.max() // 2 + 50
    return int(MIN_CENTER_YEAR + (center - MIN_CENTER_YEAR) % 100)

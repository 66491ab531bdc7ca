"""Parse dates and times in their common text and numeric forms."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo

from imbauto.data.parsing.cells import normalize_text

DAY_FIRST, MONTH_FIRST = "day first", "month first"
SECONDS_PER_DAY = 86_400
# The default century of two-digit years, as in POSIX.
POSIX_FIRST_YEAR = 1969
# Spreadsheets count days from the end of 1899. These are the years 1927 to 2119.
SERIAL_DAYS = (10_000, 80_000)
SERIAL_OF_1970 = 25_569

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_DATE_PATTERN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(\. |[-/. ])(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:\2|,? )(\d{4}|\d{1,2})"
    r"(?:(?:[t:_-]|,? | at )(\d{1,2})([:.]\d\d(?:[:.]\d\d(?:[.,:]\d+)?)?|(?= ?[ap]m)) ?([ap]m)?"
    r" ?(z|utc|gmt|[a-z]{1,2}[sde]t)?([+-]\d\d(?::?\d\d)?)?(?: \(.+\)| utc)?)?",
    re.ASCII,
)
_ISO_PATTERN = re.compile(
    r"\d{4}-(?:\d\d-\d\d(?:[T ]\d\d(?![.\d]).*)?|W\d\d(?:-\d)?)|\d{8}T\d{4}.*|\d{4}W\d\d"
)
_QUARTERS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>(?:19|20)\d\d)[-/ ]?q(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])(?:[-/ ]|(?=\d{4}))(?P<year>(?:19|20|')?\d\d)",
        r"(?P<quarter>[1-4])q ?(?P<year>(?:19|20)?\d\d)",
    )
]
# Other formats, each with a template that rewrites it to match `_DATE_PATTERN`.
_REWRITES = [
    (re.compile(pattern, re.ASCII), template)
    for pattern, template in (
        (r"([a-z]{3,9})(?:[-/ ']|[,.] | '|)((?:19|20)?\d\d)", r"1 \1 \2"),  # Jan 2024, Dec-11
        (r"(\d\d?)[-/]((?:19|20)\d\d)", r"\2/\1/1"),  # 01/2024
        (r"((?:19|20)\d\d)(?:[-/m]|[- ](?=[a-z]))(\d\d|[a-z]{3,9})", r"\1/\2/1"),  # 2024-01
        (r"(\d\d?)([a-z]{3})(\d{4}|\d\d)([: ].+)?", r"\1 \2 \3\4"),  # 31JAN2024:10:00:00
        (r"(\d{4}):(\d\d):(\d\d) (.+)", r"\1/\2/\3 \4"),  # 2024:01:31 10:00:00
        (r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d", r"\1"),  # A weekly period
        (r"(\w{3} \w{3} \d\d?) (\d\d:.+) (\d{4})", r"\1 \3 \2"),  # Wed Jan 31 10:00:00 2024
        (r"(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일](.*)", r"\1/\2/\3\4"),
    )
]


def to_epoch_seconds(timestamp: date, timezone: tzinfo | None = UTC) -> float:
    """Return the wall-clock time in `timezone` (None: no conversion) as seconds since 1970."""
    if not isinstance(timestamp, datetime):
        timestamp = datetime(timestamp.year, timestamp.month, timestamp.day)
    if timestamp.tzinfo and timezone:
        with suppress(OverflowError):  # The conversion may leave the years 1 to 9999.
            timestamp = timestamp.astimezone(timezone)
    return timestamp.replace(tzinfo=UTC).timestamp()


def parse_date(text: str, order: str, first_year: int = POSIX_FIRST_YEAR) -> datetime | None:
    """Parse `text` in `order`, or return None. Two-digit years start at `first_year`."""
    text = normalize_text(text)
    if _ISO_PATTERN.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    try:
        text = text.lower()
        parts = _DATE_PATTERN.fullmatch(text) or _DATE_PATTERN.fullmatch(_rewrite_date(text))
        return datetime.fromisoformat(_format_iso(parts, order, first_year)) if parts else None
    except ValueError:
        return None


def read_date(text: str, order: str, first_year: int = POSIX_FIRST_YEAR) -> datetime | None:
    """Parse `text` in `order`, or else in either order if the result is unambiguous."""
    if order and (timestamp := parse_date(text, order, first_year)) is not None:
        return timestamp
    candidates = {
        parse_date(text, other_order, first_year) for other_order in (DAY_FIRST, MONTH_FIRST)
    } - {None}
    return candidates.pop() if len(candidates) == 1 else None


def convert_number_to_date(number: float) -> datetime | None:
    """Interpret a spreadsheet day number, YYYY, YYYYMM, YYYYMMDD or Unix time, by magnitude."""
    if SERIAL_DAYS[0] <= number <= SERIAL_DAYS[1]:
        seconds = round((number - SERIAL_OF_1970) * SECONDS_PER_DAY)
        return datetime(1970, 1, 1) + timedelta(seconds=seconds)
    for scale, suffix in (1, "0101"), (100, "01"), (10_000, ""):
        if 1800 <= number / scale < 2200 and number % 1 == 0:
            with suppress(ValueError):
                return datetime.fromisoformat(f"{number:.0f}{suffix}")
    for ticks_per_second in 1, 1e3, 1e6, 1e9:
        if 1e8 <= number / ticks_per_second < 5e9:
            return datetime(1970, 1, 1) + timedelta(seconds=number / ticks_per_second)
    return None


def _rewrite_date(text: str) -> str:
    for pattern in _QUARTERS if "q" in text else ():
        if period := pattern.fullmatch(text):
            month = _MONTH_NAMES.split()[3 * int(period["quarter"]) - 3]
            return f"1 {month} {period['year'].lstrip("'")}"
    matches = ((pattern.fullmatch(text), template) for pattern, template in _REWRITES)
    return next((match.expand(template) for match, template in matches if match), "")


def _format_iso(parts: re.Match[str], order: str, first_year: int) -> str:
    (
        first_field,
        separator,
        second_field,
        third_field,
        hour,
        minutes,
        meridiem,
        zone_name,
        offset,
    ) = parts.groups("")
    if first_field.isdigit() and len(first_field) == 4:
        year, month, day = first_field, second_field, third_field
    elif first_field.isalpha() or (
        order == MONTH_FIRST and second_field.isdigit() and "." not in separator
    ):
        month, day, year = first_field, second_field, third_field
    else:
        day, month, year = first_field, second_field, third_field
    if len(year) == 2:
        # With dots, 1.2.10 is more often a version or a section than a date.
        if "." in separator and len(day + month) < 4:
            raise ValueError(parts.string)
        year = f"{first_year + (int(year) - first_year) % 100:04}"
    hours = int(hour or 0)
    if meridiem:
        hours = hours % 12 + 12 * (meridiem == "pm")
    # Oracle separates minutes and seconds with points, and SQL Server milliseconds with a colon.
    time_text = f"{hours:02}{minutes[:6].replace('.', ':')}{minutes[6:].replace(':', '.')}"
    offset = offset or "Z" * (zone_name in ("z", "utc", "gmt"))
    return f"{year}-{int(_MONTHS.get(month, month)):02}-{int(day):02}T{time_text}{offset}"

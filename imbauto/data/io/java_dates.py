"""Parse dates by a pattern of Java's SimpleDateFormat, which ARFF date attributes declare."""

import re
from collections.abc import Callable
from datetime import date, datetime

from imbauto.errors import ImbAutoError

# Java maps a two-digit year to the century that ends this many years from now.
MAX_FUTURE_YEARS = 20

# The longest matching prefix of a run of letters selects the directive.
_DIRECTIVES = {
    **{"y": "%Y", "yy": "%y", "yyy": "%Y", "M": "%m", "MMM": "%b", "MMMM": "%B"},
    **{"d": "%d", "D": "%j", "E": "%a", "EEEE": "%A", "H": "%H", "h": "%I", "a": "%p"},
    **{"m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z", "z": "%Z"},
}
_PATTERN_PART = re.compile(r"'((?:[^']|'')+)'|'(')|(([A-Za-z])\4*)|(.)")


def make_date_converter(pattern: str) -> Callable[[str], str]:
    """Return a function that rewrites a date from `pattern` to ISO 8601, or raises ValueError."""
    strptime_format = _PATTERN_PART.sub(_translate_part, pattern)
    has_time = re.search("%[HIMSz]", strptime_format)
    timespec = "milliseconds" if "%f" in strptime_format else "seconds"
    # 2000 is a leap year, so February 29 is valid in a pattern without a year.
    year_format, year = ("", "") if re.search("%[yY]", strptime_format) else ("%Y ", "2000 ")
    max_year = date.today().year + MAX_FUTURE_YEARS

    def convert_date(text: str) -> str:
        value = datetime.strptime(year + text, year_format + strptime_format)
        if "%y" in strptime_format:
            value = value.replace(year=max_year - (max_year - value.year) % 100)
        return value.isoformat(" ", timespec) if has_time else value.date().isoformat()

    return convert_date


def _translate_part(pattern_match: re.Match[str]) -> str:
    if not (letters := pattern_match[3]):
        return (
            (pattern_match[1] or pattern_match[2] or pattern_match[5])
            .replace("''", "'")
            .replace("%", "%%")
        )
    if letters[0] not in _DIRECTIVES:
        raise ImbAutoError(
            f"The date format {pattern_match.string!r} has the unsupported field {letters!r}; "
            f"expected one of {', '.join(_DIRECTIVES)}."
        )
    return _DIRECTIVES[max(filter(letters.startswith, _DIRECTIVES), key=len)]

"""Parse formatted numbers: 1,234.50, 1.234,50, (12), $3, 5 kg, 10:30."""

import re

from imbauto.data.parsing.cells import normalize_text
from imbauto.data.parsing.durations import SECONDS, parse_duration

POINT, COMMA = ".", ","
# Leading zeros, or more digits than a float64 represents exactly, indicate a code.
CODE_PATTERN = re.compile(r"0\d+|[1-9]\d{15,}")

_CURRENCY = (
    r"[A-Z]{0,2}[$€£¥₹₩₽₺₪₦₱฿₫]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|BRL"
    r"|(?:SEK|NOK|DKK|PLN|CZK|HUF|CNY|HKD|SGD|NZD|ZAR|MXN|KRW|AED|(?i:rs|kr)\.?)(?![0-9])"
)
# Accounting notation puts a negative amount in brackets, with the currency inside or outside.
_BRACKET_PATTERN = re.compile(rf"((?:{_CURRENCY}) ?)?\((.*)\)")
_NUMBER_PATTERN = re.compile(
    rf"(?P<sign>[+-]?) ?(?:(?P<currency>{_CURRENCY}) ?(?P<inner>[+-]?))?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'\u2019 ]*[0-9])?\.?)(?P<exponent>[eE][+-]?[0-9]{1,3})?"
    rf"(?P<trailing>-?) ?(?P<unit>{_CURRENCY}|%|(?:°|sq\.? )?(?:[^\W\d_]|/){{1,12}}[23.]?|°)?"
)
_TWELVE_HOUR_TIME = re.compile(r"(0?[1-9]|1[0-2])(:[0-9:.]+) ?([ap])m", re.I)
_IP_ADDRESS = re.compile(r"\d+(\.(1\d\d|2[0-5]\d)){3}")
_DIGIT_PATTERNS = {
    # Indian digit grouping has groups of two before the last: 12,34,567.
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}'\u2019 ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:[{mark}]\d*)?"
    )
    for mark, group in ((POINT, COMMA), (COMMA, POINT))
}
_DIGIT_TRANSLATIONS = {
    POINT: str.maketrans("", "", ",'\u2019 "),
    COMMA: str.maketrans(",", ".", ".'\u2019 "),
}
_MAX_TEXT_LENGTH = 400
# A fast path that rejects most names and levels.
_WORD = re.compile(r"(?!inf|nan)[a-z](?:[a-z_ -]*|\d+)", re.I | re.A)


def parse_number(text: str, decimal_mark: str) -> tuple[float, str] | None:
    """Return the value and unit of `text` with `decimal_mark`, or None if it is invalid."""
    if len(text) > _MAX_TEXT_LENGTH or _WORD.fullmatch(text):
        return None
    if "_" not in text and (decimal_mark == POINT or POINT not in text):
        try:
            return float(text), ""
        except ValueError:
            pass
    # Spreadsheets prefix text numbers with an apostrophe; word processors write minus as en dash.
    text = normalize_text(text).removeprefix("'").replace("\u2013", "-")
    if clock_match := _TWELVE_HOUR_TIME.fullmatch(text):
        text = f"{int(clock_match[1]) % 12 + 12 * (clock_match[3] in 'pP')}{clock_match[2]}"
    if (seconds := parse_duration(text)) is not None:
        return seconds, SECONDS
    bracket_match = _BRACKET_PATTERN.fullmatch(text)
    parts = _NUMBER_PATTERN.fullmatch("".join(bracket_match.groups("")) if bracket_match else text)
    if (
        not parts
        or _IP_ADDRESS.fullmatch(text)
        or not _DIGIT_PATTERNS[decimal_mark].fullmatch(parts["digits"])
    ):
        return None
    digits = parts["digits"].translate(_DIGIT_TRANSLATIONS[decimal_mark])
    if digits.count(POINT) > 1:
        return None
    value = float(digits + (parts["exponent"] or ""))
    is_negative = bracket_match or "-" in (parts["sign"], parts["inner"], parts["trailing"])
    unit = (parts["currency"] or "") + (parts["unit"] or "")
    return -value if is_negative else value, unit.casefold()


def read_number(text: str, decimal_mark: str) -> tuple[float, str] | None:
    """Parse `text` with `decimal_mark`, or else with the other decimal mark."""
    return parse_number(text, decimal_mark) or parse_number(
        text, COMMA if decimal_mark == POINT else POINT
    )


def is_number(text: str) -> bool:
    return read_number(text, POINT) is not None


def is_same_unit(unit: str, other_unit: str) -> bool:
    """Test whether two units are equal up to a plural: "year" and "years", not "m" and "ms"."""
    shorter_text, longer_text = sorted((unit, other_unit), key=len)
    return unit == other_unit or (len(shorter_text) > 1 and longer_text == shorter_text + "s")


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit.upper()) is not None

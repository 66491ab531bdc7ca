"""Parse durations of several units: 1h 30m, P1DT2H, -1 days +23:00:00."""

import re

SECONDS = "seconds"
SECONDS_PER_UNIT = {
    name: seconds
    for names, seconds in (
        ("w wk wks week weeks", 604_800),
        ("d day days", 86_400),
        ("h hr hrs hour hours", 3_600),
        ("min mins minute minutes", 60),
        ("s sec secs second seconds", 1),
        ("ms", 1e-3),
    )
    for name in names.split()
}

# Alone, "m" may be metres. Next to other time units it is minutes.
_TERM_SECONDS = SECONDS_PER_UNIT | {"m": 60}
_AMOUNT = r"\d{1,12}(?:\.\d+)?"
_TERM = re.compile(rf"({_AMOUNT}) ?({'|'.join(_TERM_SECONDS)})(?![a-z])", re.A)
_TERMS = re.compile(rf"-?(?:{_TERM.pattern},? ?){{2,6}}", re.A)
_ISO_TERMS = re.compile(rf"-?p(?=.{{3}})(?:\d+[wd])*(?:t(?:{_AMOUNT}[hms])+)?|-?p\d[wd]", re.A)
_CLOCK = re.compile(
    r"(?:(-?\d{1,6}) days?,? )?([+-]?)(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", re.A
)


def parse_duration(text: str) -> float | None:
    """Return a clock time or a duration of several units in seconds, or None."""
    text = text.lower()
    if clock_match := _CLOCK.fullmatch(text):
        days, sign, hours, minutes, seconds = clock_match.groups("0")
        clock_seconds = (int(hours) * 60 + int(minutes)) * 60 + float(seconds)
        return int(days) * 86_400 + (-clock_seconds if sign == "-" else clock_seconds)
    if _TERMS.fullmatch(text) or _ISO_TERMS.fullmatch(text):
        terms = _TERM.findall(text.replace("dt", "d "))
        total_seconds = sum(float(amount) * _TERM_SECONDS[unit] for amount, unit in terms)
        return -total_seconds if text.startswith("-") else total_seconds
    return None

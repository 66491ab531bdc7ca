"""Read a table's columns in SQL: numbers, durations, dates and the levels of categories."""

import string
from collections import defaultdict
from collections.abc import Iterable

from imbauto.data.parsing.dates import SECONDS_PER_DAY, SERIAL_DAYS, SERIAL_OF_1970
from imbauto.model.export.spellings import Spellings
from imbauto.model.export.sql_dialects import Dialect, quote_name
from imbauto.model.export.sql_terms import SOURCE_ALIAS, Term, escape_template, make_term

WHITESPACE = "\t\n\r\xa0"
# Each pass halves the runs of spaces, so runs of up to 16 are collapsed.
COLLAPSE_PASS_COUNT = 4

_ASCII_LOWERCASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def read_column(name: str, template: str = "{0}", *literals: str) -> Term:
    # Unless it is qualified, SQLite reads the name of an absent column as a string.
    return Term(template, (f"{SOURCE_ALIAS}.{quote_name(name)}", *literals), is_stored=True)


def read_number(dialect: Dialect, name: str, seconds_per_unit: float | None) -> Term:
    if seconds_per_unit is None:
        return read_column(name, dialect.to_number)
    return read_column(name, dialect.to_duration, dialect.format_number(seconds_per_unit))


def read_date(dialect: Dialect, name: str) -> tuple[Term, Term]:
    """Return the wall-clock and UTC seconds since 1970. The latter is NULL without an offset.

    The column may have a date type, ISO 8601 text or the numbers of `convert_number_to_date`.
    Text without digits is missing, and other text fails the query.
    """
    text = read_column(name, f"trim({dialect.to_text})")
    # The minutes end at character 16, and what follows the seconds is the time zone.
    zone_text = make_term("ltrim(substr({0}, 17), ':.0123456789 ')", text)
    message = dialect.format_text(f"imbauto expected an ISO 8601 date in {name!r}; got ")
    error = dialect.error.format("{2} || {0}")
    number = f"CAST({{0}} AS {dialect.double})"
    local_text = "rtrim(substr({0}, 1, length({0}) - length({1})))"
    compact_text = "substr({0}, 1, 4) || '-' || substr({0}, 5, 2) || '-' || substr({0}, 7, 2)"
    unix_times = " ".join(
        f"WHEN {number} BETWEEN 1e{8 + digits} AND 5e{9 + digits} THEN {number} / 1e{digits}"
        for digits in (0, 3, 6, 9)
    )
    template = (
        f"CASE WHEN {{0}} IS NULL OR NOT {dialect.has_digit} THEN NULL"
        "\n      WHEN {0} LIKE '____-__-__%'"
        " AND ({1} IN ('', 'Z', 'UTC') OR substr({1}, 1, 1) IN ('+', '-'))"
        f" THEN {dialect.to_epoch.format(local_text)}"
        f"\n      WHEN ltrim({{0}}, '.0123456789') <> '' OR {{0}} LIKE '%.%.%' THEN {error}"
        f"\n      WHEN {number} BETWEEN {SERIAL_DAYS[0]} AND {SERIAL_DAYS[1]}"
        f" THEN round(({number} - {SERIAL_OF_1970}) * {SECONDS_PER_DAY})"
        f"\n      WHEN {number} BETWEEN 18000101 AND 21991231"
        f" THEN {dialect.to_epoch.format(compact_text)}"
        f"\n      {unix_times} ELSE {error} END"
    )
    wall_clock = make_term(template, text, zone_text, message)
    digits = make_term("replace(substr({0}, 2), ':', '') || '000000'", zone_text)
    offset = " + ".join(
        f"CAST(substr({{2}}, {start}, 2) AS INTEGER) * {seconds}"
        for start, seconds in ((1, 3600), (3, 60), (5, 1))
    )
    template = (
        "CASE WHEN {0} IS NULL THEN NULL WHEN {1} IN ('Z', 'UTC') THEN {0}"
        f" WHEN {{1}} LIKE '+%' THEN {{0}} - ({offset})"
        f" WHEN {{1}} LIKE '-%' THEN {{0}} + ({offset}) END"
    )
    return wall_clock, make_term(template, wall_clock, zone_text, digits)


def read_category(dialect: Dialect, name: str, spellings: Spellings) -> Term:
    text = read_column(name, "CAST({0} AS TEXT)")
    template = "{0}"
    for character in WHITESPACE:
        template = f"replace({template}, {dialect.character.format(ord(character))}, ' ')"
    for _ in range(COLLAPSE_PASS_COUNT):
        template = f"replace({template}, '  ', ' ')"
    trimmed_text = make_term(f"trim({template})", text)
    # Many databases lowercase only ASCII letters.
    lowercase_codes = {
        variant.translate(_ASCII_LOWERCASE): code
        for spelling, code in spellings.caseless.items()
        for variant in (spelling, spelling.upper(), spelling.title(), spelling.capitalize())
    }
    branches = [
        format_branches(
            dialect, f"{{{index}}}", [(dialect.format_text(key), codes[key]) for key in codes]
        )
        for index, codes in enumerate((spellings.exact, spellings.trimmed, lowercase_codes))
    ]
    template = f"CASE WHEN {{0}} IS NULL THEN 0{''.join(branches)} ELSE 0 END"
    return make_term(template, text, trimmed_text, make_term("lower({0})", trimmed_text))


def format_branches(dialect: Dialect, subject: str, codes: Iterable[tuple[str, int]]) -> str:
    """Return the template of the WHEN clauses that map each literal in `codes` to its code."""
    literals = defaultdict(list)
    for literal, code in codes:
        literals[code].append(escape_template(literal))
    return "".join(
        f"\n      WHEN {dialect.membership.format(subject, ', '.join(group))} THEN {code}"
        for code, group in literals.items()
    )

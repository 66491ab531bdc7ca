"""The syntax of each SQL dialect: literals, identifiers and functions."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from imbauto.errors import ImbAutoError

MAX_POSTGRESQL_NAME_BYTES = 63

# Editors and drivers alter control characters, and some servers treat a backslash as an escape.
_UNSAFE_CHARACTER = re.compile(r"([\x00-\x1f\\])")


@dataclass(frozen=True)
class Dialect:
    """A dialect's syntax. Each string is a template for `str.format`, with positional operands.

    Attributes
    ----------
    membership : str
        Tests whether operand 0 is in the comma-separated operand 1.
    barrier : str
        Ends a subquery, so that the planner does not copy its expressions into every use.
    to_number, to_duration : str
        Read a column as a double. A duration's operand 1 is the number of seconds per unit.
    to_epoch : str
        Converts ISO 8601 text without an offset to seconds since 1970.
    error : str
        Fails the query with the operand as the message.
    normalize_name : callable
        Gives equal results for identifiers that the database does not distinguish.
    """

    double: str
    double_literal: str
    infinity: str
    character: str
    nul_character: str
    greatest: str
    membership: str
    barrier: str
    to_text: str
    to_number: str
    to_duration: str
    to_epoch: str
    has_digit: str
    error: str
    normalize_name: Callable[[str], bytes]

    def format_number(self, value: float) -> str:
        if math.isnan(value):
            return "NULL"
        if math.isinf(value):
            return f"({'-' * (value < 0)}{self.infinity})"
        text = repr(float(value)).removesuffix(".0")
        # Without an exponent, a literal is an integer or a fixed-point decimal.
        return self.double_literal.format(text if "e" in text else f"{text}e0")

    def format_text(self, text: str) -> str:
        parts = _UNSAFE_CHARACTER.split(text)
        parts[::2] = ["'" + part.replace("'", "''") + "'" for part in parts[::2]]
        codes = map(ord, parts[1::2])
        parts[1::2] = [
            self.character.format(code) if code else self.nul_character for code in codes
        ]
        return " || ".join(parts)

    def format_label(self, label: Any) -> str:
        if isinstance(label, bool | int):
            return str(label).upper()
        return (
            self.format_number(label) if isinstance(label, float) else self.format_text(str(label))
        )


def quote_name(name: str) -> str:
    if not name or "\0" in name:
        raise ImbAutoError(f"A SQL identifier must be non-empty and without NUL; got {name!r}.")
    return '"' + name.replace('"', '""') + '"'


# SQLite has no function that raises an error, but an invalid JSON path is reported in one.
_SQLITE_ERROR = "json_extract('[]', {0})"
# A plain CAST would read '$1,234' as 0.
_SQLITE_NUMBER = (
    "CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) WHEN {0} GLOB '*[0-9]*' THEN "
    + _SQLITE_ERROR.format("'imbauto expected a number; got ' || {0}")
    + " WHEN lower({0}) IN ('true', 'yes') THEN 1e0 WHEN lower({0}) IN ('false', 'no') THEN 0e0 END"
)

DIALECTS = {
    "sqlite": Dialect(
        double="REAL",
        double_literal="{0}",
        infinity="9e999",
        character="char({0})",
        nul_character="char(0)",
        greatest="max",
        membership="{0} IN ({1})",
        barrier="LIMIT -1 OFFSET 0",
        to_text="CAST({0} AS TEXT)",
        to_number=_SQLITE_NUMBER,
        to_duration=_SQLITE_NUMBER,
        to_epoch="(strftime('%s', substr({0}, 1, 19)) + CAST('0' || substr({0}, 20) AS REAL))",
        has_digit="{0} GLOB '*[0-9]*'",
        error=_SQLITE_ERROR,
        normalize_name=lambda name: name.encode().lower(),
    ),
    "duckdb": Dialect(
        double="DOUBLE",
        double_literal="{0}",
        infinity="CAST('Infinity' AS DOUBLE)",
        character="chr({0})",
        nul_character="chr(0)",
        greatest="greatest",
        # DuckDB plans each long IN list as a join, which is slow and reorders the rows.
        membership="list_contains([{1}], {0})",
        barrier="",
        to_text="CAST({0} AS TEXT)",
        to_number="CAST({0} AS DOUBLE)",
        to_duration=(
            "coalesce(TRY_CAST({0} AS DOUBLE), epoch(CAST(CAST({0} AS TEXT) AS INTERVAL)) / {1})"
        ),
        to_epoch="epoch(CAST({0} AS TIMESTAMP))",
        has_digit="regexp_matches({0}, '[0-9]')",
        error="error({0})",
        normalize_name=lambda name: name.encode().lower(),
    ),
    "postgresql": Dialect(
        double="float8",
        double_literal="{0}::float8",
        infinity="'Infinity'::float8",
        character="chr({0})",
        nul_character="NULL",  # PostgreSQL's text cannot hold NUL, so nothing equals such a level.
        greatest="greatest",
        membership="{0} IN ({1})",
        barrier="OFFSET 0",
        # Unlike a cast, this writes dates as ISO 8601 under every DateStyle.
        to_text="(to_jsonb({0}) #>> '{{}}')",
        to_number="CAST({0} AS float8)",
        to_duration=(
            "CASE WHEN {0}::text ~* '^([-+.0-9e]+|nan|-?infinity)$' THEN {0}::text::float8 "
            "ELSE date_part('epoch', {0}::text::interval) / {1} END"
        ),
        to_epoch="date_part('epoch', CAST({0} AS timestamp))",
        has_digit="{0} ~ '[0-9]'",
        error="CAST({0} AS float8)",
        normalize_name=lambda name: name.encode()[:MAX_POSTGRESQL_NAME_BYTES],
    ),
}


def get_dialect(name: str) -> Dialect:
    if not isinstance(name, str) or name not in DIALECTS:
        raise ImbAutoError(f"dialect must be one of {', '.join(DIALECTS)}; got {name!r}.")
    return DIALECTS[name]

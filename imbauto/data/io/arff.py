"""ARFF as Weka specifies it, dense or sparse, and KEEL's dialect of it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

import pyarrow as pa

from imbauto.data.column_names import check_unique_names
from imbauto.data.io.java_dates import make_date_converter
from imbauto.data.io.source import Source, make_text_tables
from imbauto.data.io.streams import iter_lines
from imbauto.data.limits import check_size
from imbauto.data.parsing.cells import format_cell, format_values
from imbauto.data.parsing.numbers import POINT
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

MISSING_TOKENS = frozenset({"?", "<null>", ""})
MAX_REASON_LENGTH = 300

_QUOTED_TOKEN = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A value, a brace, a comment, the empty value between two commas, or an unclosed quote.
_TOKEN = re.compile(
    rf"""{_QUOTED_TOKEN}|[^\s,{{}}%'"][^\s,{{}}]*|[{{}}]|%.*|(?<=,)\s*(?=,|$)|^(?=,)|['"]"""
)
_NEEDS_TOKENIZER = re.compile(r"""[\s{}%'"]""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{1,3}|.)")
_CONTROL_CHARACTERS = {"t": "\t", "n": "\n", "r": "\r", "b": "\b", "f": "\f"}


@dataclass(frozen=True)
class Attribute:
    """A declared column. `default` is the value that a sparse row omits."""

    name: str
    type_name: str
    convert: Callable[[str], str] = str
    default: str = ""


@dataclass
class Header:
    attributes: list[Attribute] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


def open_arff(text: IO[str], notices: list[Notice]) -> Source:
    lines = enumerate(map(str.strip, iter_lines(text)), 1)
    header = _parse_header(lines)
    attributes = header.attributes
    all_names = [attribute.name for attribute in attributes]
    check_unique_names(all_names)
    if unknown_names := {*header.inputs, *header.outputs} - set(all_names):
        raise ImbAutoError(
            f"@inputs and @outputs must name attributes among {format_values(all_names)}; got "
            f"{format_values(unknown_names)}."
        )
    non_inputs = [name for name in all_names if name not in header.inputs] or all_names
    class_names = [name for name in non_inputs if name.lower() == "class"]
    targets = header.outputs or class_names[:1] or non_inputs[-1:]
    used_names = {*(header.inputs or all_names), *targets}
    indices = [index for index, name in enumerate(all_names) if name in used_names]

    def read_columns(selection: Sequence[int]) -> Iterator[pa.Table]:
        selected_indices = [indices[i] for i in selection]
        rows = _parse_rows(lines, attributes, notices)
        selected_rows = ([row[index] for index in selected_indices] for row in rows)
        return make_text_tables(selected_rows, [all_names[index] for index in selected_indices])

    return Source(
        [all_names[index] for index in indices],
        read_columns,
        style=POINT,
        targets=targets,
        nominal_columns=frozenset(item.name for item in attributes if item.type_name == "nominal"),
        text_columns=frozenset(item.name for item in attributes if item.type_name == "string"),
        notices=notices,
    )


def _parse_header(lines: Iterator[tuple[int, str]]) -> Header:
    header = Header()
    for line_number, line in lines:
        if not line or line.lower().startswith(("%", "@relation")):
            continue
        with _locate_errors(line_number):
            keyword, *tokens = _tokenize(line)
            match keyword.lower():
                case "@attribute":
                    header.attributes.append(_parse_attribute(tokens))
                case "@input" | "@inputs":
                    header.inputs += map(_unquote, filter(None, tokens))
                case "@output" | "@outputs":
                    header.outputs += map(_unquote, filter(None, tokens))
                case "@data" if header.attributes:
                    return header
                case _:
                    raise ValueError(f"expected @attribute; got {keyword!r}")
        check_size(0, len(header.attributes))
    raise ImbAutoError(
        "The file is not valid ARFF or KEEL: it has no @data line. Expected one after the "
        "@attribute lines."
    )


def _parse_attribute(tokens: list[str]) -> Attribute:
    if len(tokens) < 2:
        raise ValueError(f"@attribute needs a name and a type; got {tokens}")
    name, arguments = _unquote(tokens[0]), tokens[2:]
    # KEEL appends a range, as in real[0,1].
    match tokens[1].lower().partition("[")[0]:
        case "numeric" | "real" | "integer":
            return Attribute(name, "numeric", _normalize_number, "0")
        case "string":
            return Attribute(name, "string")
        case "date":
            # The default format is ISO 8601 already.
            pattern = _unquote(" ".join(arguments))
            return Attribute(name, "date", make_date_converter(pattern) if pattern else str)
        case "{" if arguments[-1:] == ["}"]:
            return _make_nominal_attribute(name, [_unquote(token) for token in arguments[:-1]])
    raise ValueError(
        f"the type of {name!r} must be numeric, string, date or {{values}}; got {tokens[1]!r}"
    )


def _make_nominal_attribute(name: str, values: list[str]) -> Attribute:
    declared_values = set(values)

    def check_value(value: str) -> str:
        if value not in declared_values:
            raise ValueError(
                f"{value!r} is not a declared value of {name!r}; expected one of "
                f"{format_values(values)}"
            )
        return value

    return Attribute(name, "nominal", check_value, values[0] if values else "")


def _normalize_number(text: str) -> str:
    return format_cell(float(text))


def _parse_rows(
    lines: Iterator[tuple[int, str]], attributes: list[Attribute], notices: list[Notice]
) -> Iterator[list[str]]:
    defaults = [attribute.default for attribute in attributes]
    has_weights = False
    for line_number, line in lines:
        if not line or line.startswith("%"):
            continue
        with _locate_errors(line_number):
            tokens = _tokenize(line)
            if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
                has_weights |= float(tokens[-2]) != 1
                del tokens[-3:]
            row = defaults.copy()
            for index, token in _index_tokens(tokens, len(attributes)):
                is_missing = token in MISSING_TOKENS
                row[index] = "" if is_missing else attributes[index].convert(_unquote(token))
        yield row
    if has_weights:
        message = "Ignored the instance weights. To use them, put them in a --weights column."
        notices.append(Notice("instance_weights", message))


def _index_tokens(tokens: list[str], column_count: int) -> Iterator[tuple[int, str]]:
    """Pair each value of a dense or sparse row with its attribute's index."""
    if tokens[0] != "{":
        if len(tokens) < column_count or any(tokens[column_count:]):
            raise ValueError(f"expected {column_count} values; got {len(tokens)}")
        return enumerate(tokens[:column_count])
    if tokens[-1] != "}" or len(tokens) % 2:
        raise ValueError(
            f"expected a sparse row {{index value, ...}}; got {tokens[-6:]} at its end"
        )
    indices = [int(token) for token in tokens[1:-1:2]]
    if not all(0 <= index < column_count for index in indices):
        raise ValueError(
            f"expected indices from 0 to {column_count - 1}; got {min(indices)} to {max(indices)}"
        )
    return zip(indices, tokens[2:-1:2], strict=True)


def _tokenize(line: str) -> list[str]:
    """Split at commas and whitespace. Quotes stay, to distinguish '?' from a missing value."""
    if not _NEEDS_TOKENIZER.search(line):
        return line.split(",")
    return [token.strip() for token in _TOKEN.findall(line) if not token.startswith("%")]


def _unquote(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    if len(token) == 1:
        raise ValueError(
            f"the quote {token} is never closed; expected a matching quote on that line"
        )
    return _ESCAPE.sub(_unescape_character, token[1:-1])


def _unescape_character(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROL_CHARACTERS.get(code, code)


@contextmanager
def _locate_errors(line_number: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, re.error) as error:
        reason = str(error)[:MAX_REASON_LENGTH]
        raise ImbAutoError(f"Line {line_number:,} is not valid ARFF or KEEL: {reason}") from None

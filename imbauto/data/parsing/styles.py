"""Infer a column's style (decimal mark or date order) from its unambiguous values."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Self

from imbauto.data.parsing.dates import DAY_FIRST, MONTH_FIRST, parse_date
from imbauto.data.parsing.numbers import COMMA, POINT, parse_number

DECIMAL_MARKS = (POINT, COMMA)
DATE_ORDERS = (DAY_FIRST, MONTH_FIRST)
# The key in `DataFrame.attrs` under which the reader passes on the styles of a file.
STYLES_ATTRIBUTE = "imbauto_styles"
DECISIVE_VOTE_MARGIN = 9
# Unambiguous values are typos unless they outnumber this fraction of the ambiguous ones.
MAX_TYPO_FRACTION = 0.02
# Among at most this many ambiguous values, a single unambiguous one is not an outlier.
MAX_AMBIGUOUS_FOR_ONE_VOTE = 3

_PARSERS: dict[tuple[str, str], Callable[[str, str], object]] = {
    DECIMAL_MARKS: parse_number,
    DATE_ORDERS: parse_date,
}


class Styles(dict[str, str]):
    """Styles by column name, treated as immutable."""

    def __deepcopy__(self, memo: object) -> Self:
        # pandas copies `attrs` on each column access, which is quadratic in wide tables.
        return self


def infer_style(texts: Iterable[str], choices: tuple[str, str]) -> str:
    """Return the style that the unambiguous `texts` support, or an empty string."""
    votes, ambiguous_count = _count_votes(texts, choices)
    min_margin = 1 if ambiguous_count <= MAX_AMBIGUOUS_FOR_ONE_VOTE else 2
    return _select_style(votes, ambiguous_count, min_margin)


def find_ambiguous_value(texts: Iterable[str], choices: tuple[str, str]) -> str | None:
    """Return a text that parses to a different value in each style, or None."""
    disagreements = _iterate_disagreements(texts, choices)
    return next((text for text, *results in disagreements if None not in results), None)


def infer_styles(samples: Mapping[str, Collection[str]]) -> dict[str, str]:
    """Return each column's style, or else the table's. A style must lead by at least 2 votes."""
    styles: dict[str, str] = {}
    for choices in DECIMAL_MARKS, DATE_ORDERS:
        column_votes = {
            name: _count_votes(texts, choices)
            for name, texts in samples.items()
            if name not in styles and _is_mostly_parsable(texts, choices)
        }
        table_votes = sum((votes for votes, _ in column_votes.values()), Counter[str]())
        for name, (votes, count) in column_votes.items():
            if style := _select_style(votes, count) or _select_style(table_votes, count):
                styles[name] = style
    return styles


def _is_mostly_parsable(sample: Iterable[str], choices: tuple[str, str]) -> bool:
    parse, texts = _PARSERS[choices], list(islice(sample, DECISIVE_VOTE_MARGIN))
    invalid_texts = (text for text in texts if all(parse(text, style) is None for style in choices))
    return bool(texts) and next(islice(invalid_texts, len(texts) // 3, None), None) is None


def _iterate_disagreements(
    texts: Iterable[str], choices: tuple[str, str]
) -> Iterator[tuple[str, object, object]]:
    parse = _PARSERS[choices]
    for text in texts:
        if not text.isdigit():
            first_value, second_value = parse(text, choices[0]), parse(text, choices[1])
            if first_value != second_value and text.strip().lower() != "nan":
                yield text, first_value, second_value


def _count_votes(texts: Iterable[str], choices: tuple[str, str]) -> tuple[Counter[str], int]:
    """Count the cells that only one style can parse, by style, and the ambiguous cells."""
    counts = Counter(texts)
    votes: Counter[str] = Counter()
    ambiguous_count = 0
    for text, first_value, second_value in _iterate_disagreements(counts, choices):
        if first_value is None or second_value is None:
            votes[choices[first_value is None]] += counts[text]
        else:
            ambiguous_count += counts[text]
        if abs(votes[choices[0]] - votes[choices[1]]) >= DECISIVE_VOTE_MARGIN:
            break
    return votes, ambiguous_count


def _select_style(votes: Counter[str], ambiguous_count: int, min_margin: int = 2) -> str:
    (style, count), (_, other_count) = [*votes.most_common(2), ("", 0), ("", 0)][:2]
    margin = count - other_count
    return style if margin >= max(min_margin, MAX_TYPO_FRACTION * ambiguous_count) else ""

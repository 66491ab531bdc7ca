"""Detect an infrequent label that is a misspelling of a frequent one."""

import re
from collections.abc import Sequence

from imbauto.data.parsing.cells import BOOLEAN_VALUES, fold_case

MAX_MISSPELLED_ROWS = 9
MIN_FREQUENCY_RATIO = 5
# Shorter words that differ by one letter, such as "cat" and "car", are often distinct classes.
MIN_WORD_LENGTH = 5

_WORD = re.compile(r"[^\W_]+|[+<>-]$")
_ROMAN_NUMERAL_OR_RATING = re.compile(r"[ivx]+|(.)\1*")


def find_misspellings(texts: Sequence[str], counts: Sequence[int]) -> dict[int, int]:
    """Map the index of each misspelled label to the index of the only label that it resembles."""
    keys = [fold_case(text) for text in texts]
    frequent_indices = [index for index, count in enumerate(counts) if count > MAX_MISSPELLED_ROWS]
    corrections = {}
    for index, count in enumerate(counts):
        if 0 < count <= MAX_MISSPELLED_ROWS:
            matches = [
                other_index
                for other_index in frequent_indices
                if counts[other_index] >= MIN_FREQUENCY_RATIO * count
                and is_misspelling(keys[index], keys[other_index])
            ]
            if len(matches) == 1:
                corrections[index] = matches[0]
    return corrections


def is_misspelling(text: str, label: str) -> bool:
    """Test whether `text` misspells `label`, both case-folded. "type a" and "type b" differ."""
    if label in BOOLEAN_VALUES:
        is_synonym = BOOLEAN_VALUES.get(text) == BOOLEAN_VALUES[label]
        return text == label[0] or is_synonym or _is_one_edit(text, label)
    if not _is_one_edit(text, label) or "a" + label == text or "a" + text == label:
        return False
    words, label_words = _WORD.findall(text), _WORD.findall(label)
    if len(words) != len(label_words) or words == label_words:
        return "".join(words) == "".join(label_words) and "".join(words).isalpha()
    pairs = zip(words, label_words, strict=True)
    word, label_word = next(pair for pair in pairs if pair[0] != pair[1])
    if not (word + label_word).isalpha() or _ROMAN_NUMERAL_OR_RATING.fullmatch(label_word):
        return False
    if len(word) == len(label_word) and sorted(word) != sorted(label_word):
        # A different last letter usually enumerates classes: ClassA, ClassB.
        return len(label_word) >= MIN_WORD_LENGTH and word[-1] == label_word[-1]
    has_same_letters = len(label_word) > 2 and set(word) == set(label_word)
    return len(label_word) >= MIN_WORD_LENGTH - 1 or has_same_letters


def _is_one_edit(text: str, other_text: str) -> bool:
    """Test for one insertion, deletion, substitution or transposition."""
    if text == other_text or abs(len(text) - len(other_text)) > 1:
        return False
    length = min(len(text), len(other_text))
    start = next((i for i in range(length) if text[i] != other_text[i]), length)
    text, other_text = text[start:], other_text[start:]
    is_transposition = text == other_text[1::-1] + other_text[2:]
    return text[1:] in (other_text, other_text[1:]) or text == other_text[1:] or is_transposition

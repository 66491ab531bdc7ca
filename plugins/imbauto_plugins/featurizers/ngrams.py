"""Count the word and character n-grams of texts in hash buckets (Weinberger et al. 2009).

Stored models index these buckets, so a change to the tokens or the hash needs a new featurizer.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from imbauto.arrays import Floats, Ints
from imbauto.jit import compile_kernel

BUCKET_BITS = 21
MIN_NGRAM_LENGTH, MAX_NGRAM_LENGTH = 3, 5
# Character n-grams are most of the cost, and past this offset they add little to the words.
MAX_NGRAM_OFFSET = 1000
MAX_TEXT_LENGTH = 20_000
SPACE, ZERO, NINE = map(ord, " 09")
SEPARATOR, LETTER, IDEOGRAPH = range(3)
# The 64-bit FNV-1a prime, and the multiplier of Fibonacci hashing.
HASH_PRIME, BUCKET_MULTIPLIER = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)
WORD_SEED, NGRAM_SEED = np.uint64(0xCBF29CE484222325), np.uint64(0x84222325CBF29CE4)


def count_ngrams(columns: Sequence[Sequence[str]]) -> Any:
    """Return a CSR matrix with a row of counts for each row of the text `columns`.

    The columns share their n-grams, so a term in a title is evidence for the same term in an
    abstract. With several columns, each word is also counted for its own column.
    """
    cells = [
        f" {text[:MAX_TEXT_LENGTH].casefold()} "
        for row in zip(*columns, strict=True)
        for text in row
    ]
    offsets = np.cumsum([0, *map(len, cells)])
    characters = np.frombuffer("".join(cells).encode("utf-32-le", "replace"), np.uint32)
    lengths = np.diff(offsets)
    # A character ends at most one word, which gives three tokens.
    capacity = 3 * lengths.sum() + 3 * np.minimum(lengths, MAX_NGRAM_OFFSET).sum()
    arrays = _count_tokens(characters, offsets, len(columns), capacity)
    return csr_array(arrays, shape=(len(cells) // len(columns), 2**BUCKET_BITS))


@compile_kernel
def _count_tokens(
    characters: Ints, offsets: Ints, column_count: int, capacity: int
) -> tuple[Floats, Ints, Ints]:
    row_count = (len(offsets) - 1) // column_count
    counts, buckets = np.empty(capacity, np.float32), np.empty(capacity, np.int32)
    row_starts = np.zeros(row_count + 1, np.int32)
    hashes = np.empty(6 * (MAX_TEXT_LENGTH * 3 + 2), np.uint64)
    # For each bucket, 1 + the index of its latest entry in `buckets`.
    entries = np.zeros(2**BUCKET_BITS, np.int32)
    entry_count = 0
    for row in range(row_count):
        for column in range(column_count):
            cell = row * column_count + column
            text = characters[offsets[cell] : offsets[cell + 1]]
            hash_count = _hash_words(text, column + 1 if column_count > 1 else 0, hashes)
            hash_count += _hash_characters(text[:MAX_NGRAM_OFFSET], hashes[hash_count:])
            for token in hashes[:hash_count]:
                bucket = (token * BUCKET_MULTIPLIER) >> np.uint64(64 - BUCKET_BITS)
                if entries[bucket] > row_starts[row]:
                    counts[entries[bucket] - 1] += 1
                else:
                    buckets[entry_count], counts[entry_count] = bucket, 1
                    entry_count += 1
                    entries[bucket] = entry_count
        row_starts[row + 1] = entry_count
    return counts[:entry_count], buckets[:entry_count], row_starts


@compile_kernel
def _hash_words(text: Ints, column_salt: int, hashes: Ints) -> int:
    """Write the hashes of words and word pairs. A non-zero `column_salt` adds the salted words."""
    hash_count, word, previous_word = 0, WORD_SEED, WORD_SEED
    for index in range(len(text) - 1):
        character_class = _classify_character(text[index])
        if character_class == SEPARATOR:
            continue
        word = _extend_hash(word, text[index])
        if character_class == LETTER and _classify_character(text[index + 1]) == LETTER:
            continue
        hashes[hash_count], hashes[hash_count + 1] = (
            word,
            _extend_hash(previous_word * HASH_PRIME, word),
        )
        hashes[hash_count + 2] = _extend_hash(word, column_salt)
        hash_count += 3 if column_salt else 2
        word, previous_word = WORD_SEED, word
    return hash_count


@compile_kernel
def _hash_characters(text: Ints, hashes: Ints) -> int:
    """Write the hashes of the n-grams that span no inner space. All digits count as 0."""
    hash_count = 0
    for start in range(len(text)):
        ngram = NGRAM_SEED
        for index in range(start, min(len(text), start + MAX_NGRAM_LENGTH)):
            character = text[index]
            ngram = _extend_hash(ngram, ZERO if ZERO <= character <= NINE else character)
            if index - start + 1 >= MIN_NGRAM_LENGTH:
                hashes[hash_count] = ngram
                hash_count += 1
            if character == SPACE and index > start:
                break
    return hash_count


@compile_kernel
def _extend_hash(state: Any, value: Any) -> Any:
    return (state ^ np.uint64(value)) * HASH_PRIME


@compile_kernel
def _classify_character(code: int) -> int:
    """Return the class of the code point `code`, by ranges independent of Unicode versions."""
    if code < 0xC0:
        return LETTER if 0x61 <= code <= 0x7A or ZERO <= code <= NINE else SEPARATOR
    # Kana, Han and emoji are written without spaces, so each character counts as a word.
    if 0x3040 <= code <= 0x9FFF or 0x2600 <= code <= 0x27BF or code >= 0x1F000:
        return IDEOGRAPH
    # General and CJK punctuation, the Arabic comma and question mark, and the danda.
    is_punctuation = 0x2000 <= code <= 0x303F or code in (0x60C, 0x61F, 0x964)
    return SEPARATOR if is_punctuation else LETTER

"""Open a path as a byte stream, decompress it and decode it as text."""

import bz2
import codecs
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import pyarrow as pa

from imbauto.data.limits import MAX_LINE_LENGTH, check_expansion
from imbauto.data.parsing.cells import format_values
from imbauto.errors import ImbAutoError
from imbauto.notices import Notice

ENCODINGS = ("utf_8", "utf_16", "cp1252")
# The limit of the scan for a non-ASCII byte, and the sample size for encoding detection.
MAX_SCANNED_BYTES, SAMPLE_BYTES = 2**27, 2**16
BLOCK_BYTES = 2**20

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"
ZIP_MAGIC = b"PK\x03\x04"


def open_bytes(source: str, stack: ExitStack) -> IO[bytes]:
    """Open a file or standard input as a seekable stream."""
    stream = sys.stdin.buffer if source == "-" else Path(source).expanduser().open("rb")
    if source != "-":
        stack.enter_context(stream)
    return _spool_stream(stream, stack) if source == "-" or not stream.seekable() else stream


def measure_size(stream: IO[bytes]) -> int:
    byte_count = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    return byte_count


def decompress(stream: IO[bytes], max_bytes: int, stack: ExitStack) -> IO[bytes]:
    """Return the seekable content of an archive, verified to be intact and within `max_bytes`.

    Any other stream, and a workbook, is returned unchanged.
    """
    prefix = peek_bytes(stream, 8)
    for magic_bytes, opener in _OPENERS.items():
        if prefix.startswith(magic_bytes):
            content: IO[bytes] = stack.enter_context(opener(stream))
            _verify_streams([content], max_bytes)
            content.seek(0)
            return content
    if prefix.startswith(_ZSTANDARD_MAGIC):
        # Arrow's stream cannot seek, and closing it closes `stream`.
        _verify_streams([stack.enter_context(pa.CompressedInputStream(stream, "zstd"))], max_bytes)
        stream.seek(0)
        return _spool_stream(pa.CompressedInputStream(stream, "zstd"), stack)
    if prefix.startswith(ZIP_MAGIC):
        return _open_zip_member(stream, max_bytes, stack)
    return stream


def peek_bytes(stream: IO[bytes], byte_count: int) -> bytes:
    prefix = stream.read(byte_count)
    stream.seek(0)
    return prefix


def open_text(stream: IO[bytes], encoding: str | None, notices: list[Notice]) -> IO[str]:
    encoding = encoding or _detect_encoding(stream)
    if encoding == "cp1252":
        message = "Read the file as Windows-1252. If that is wrong, pass --encoding."
        notices.append(Notice("encoding", message))
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        return io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else encoding)
    except LookupError:
        raise ImbAutoError(f"encoding must name a text codec; got {encoding!r}.") from None


def read_line(text: IO[str]) -> str:
    line = text.readline(MAX_LINE_LENGTH + 1)
    if len(line) > MAX_LINE_LENGTH:
        raise ImbAutoError(
            f"Each line must be within the limit of {MAX_LINE_LENGTH:,} characters; got a longer "
            f"line that starts with {line[:20]!r}."
        )
    return line


def iter_lines(text: IO[str]) -> Iterator[str]:
    return iter(lambda: read_line(text), "")


def _detect_encoding(stream: IO[bytes]) -> str:
    sample = b""
    while sample.isascii() and stream.tell() < MAX_SCANNED_BYTES:
        if not (block := stream.read(SAMPLE_BYTES)):
            break
        sample = block
    # The sample must not end inside a multibyte character.
    while sample[-1:] > b"\x7f" and len(sample) < 2 * SAMPLE_BYTES and (suffix := stream.read(2)):
        sample += suffix
    stream.seek(0)
    if sample.isascii():
        return "utf_8"
    # The library's heuristics for prose reject tables, so the threshold disables them.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=list(ENCODINGS), threshold=1e9)
    valid_encodings = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in ENCODINGS if name in valid_encodings), "utf_8")


def _verify_streams(streams: Iterable[IO[bytes]], max_bytes: int) -> None:
    """Read `streams` to the end, which checks their checksums and their total size."""
    byte_count = 0
    for stream in streams:
        while block := stream.read(BLOCK_BYTES):
            check_expansion(byte_count := byte_count + len(block), max_bytes)


def _spool_stream(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, spool)
    spool.seek(0)
    return spool


def _open_zip_member(stream: IO[bytes], max_bytes: int, stack: ExitStack) -> IO[bytes]:
    archive = stack.enter_context(zipfile.ZipFile(stream))
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise ImbAutoError(
            "The zip file is encrypted; expected an archive without a password. Extract it first."
        )
    _verify_streams(map(archive.open, archive.infolist()), max_bytes)
    if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        stream.seek(0)
        return stream  # A workbook is a zip file too.
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not member.filename.startswith(("__MACOSX", "."))
    ]
    if len(members) != 1:
        raise ImbAutoError(
            "A zip file must contain exactly one table; got "
            f"{format_values(member.filename for member in members)}. Extract it first."
        )
    return stack.enter_context(archive.open(members[0]))

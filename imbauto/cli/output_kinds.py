"""The kinds of file that commands write. A command replaces only a file of the same kind."""

__lazy_modules__ = ["imbauto.storage.archive"]

import csv
import io
import re
import zlib
from contextlib import suppress

from imbauto.files import OutputKind
from imbauto.storage.archive import DOCUMENT_FILE, HEADER_FILE

# The start of a history file's document, which follows a short header.
HISTORY_SIGNATURE, HISTORY_SIGNATURE_BYTES = b'{"record":["History",', 4096
PLOT_METADATA = {"Creator": "imbauto"}

_REPORT = re.compile(
    rb"\s*<!DOCTYPE html>.{0,500}Content-Security-Policy.{0,500}"
    rb"<title>(Model report|Evaluation|Drift check): ",
    re.S,
)
# PLOT_METADATA as PNG, PDF and SVG encode it.
_PLOT = re.compile(rb"tEXtCreator\0imbauto|/Creator \(imbauto\)|<dc:title>imbauto</dc:title>")
_PREDICTION_COLUMN = re.compile(r"probability_.*|(reason|value|effect)_\d+", re.S)


def _is_model(content: bytes) -> bool:
    return _is_archive(content) and not _is_history(content)


def _is_history(content: bytes) -> bool:
    # A zip member's data follows its name, and is either stored or deflated.
    document = content[:HISTORY_SIGNATURE_BYTES].partition(DOCUMENT_FILE.encode())[2]
    if not document.startswith(HISTORY_SIGNATURE):
        with suppress(zlib.error):
            decompressor = zlib.decompressobj(-zlib.MAX_WBITS)
            document = decompressor.decompress(document, len(HISTORY_SIGNATURE))
    return _is_archive(content) and document.startswith(HISTORY_SIGNATURE)


def _is_archive(content: bytes) -> bool:
    # A zip file has the name of its first member at offset 30.
    return content.startswith(b"PK") and content.startswith(HEADER_FILE.encode(), 30)


def _is_predictions(content: bytes) -> bool:
    """Match a CSV header that ends in the columns of `predict_table`."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", errors="replace", newline="")
    try:
        names = next(csv.reader(text))
        following_names = names[names.index("prediction") + 1 :]
    except (csv.Error, ValueError):
        return False
    return len(following_names) > 1 and all(map(_PREDICTION_COLUMN.fullmatch, following_names))


def _is_review_queue(content: bytes) -> bool:
    return re.match(rb"(period,)?rank,row,([^\n]*,)?probability\b", content) is not None


MODEL = OutputKind("an imbauto model", _is_model)
HISTORY = OutputKind("an imbauto history", _is_history)
REPORT = OutputKind("an imbauto report", _REPORT.match)
PLOT = OutputKind("an imbauto plot", _PLOT.search)
REVIEW_QUEUE = OutputKind("an imbauto review queue", _is_review_queue)
PREDICTIONS = OutputKind("a file of imbauto predictions", _is_predictions)

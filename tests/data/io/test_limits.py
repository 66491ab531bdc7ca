"""Files that expand far beyond their size, and damaged files."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from imbauto import ImbAutoError, read_table
from imbauto.data import limits
from imbauto.data.io import jsonl, parquet

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")


def compress_zip(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", content)
    return buffer.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": compress_zip,
}


def read_bytes(content):
    Path("table").write_bytes(content)
    return read_table("table")


@pytest.fixture
def low_expansion_limit(monkeypatch):
    monkeypatch.setattr(limits, "MIN_EXPANDED_BYTES", 100_000)


@pytest.mark.usefixtures("low_expansion_limit")
@pytest.mark.parametrize("compression", COMPRESSORS)
def test_decompressed_size_is_limited(compression):
    with pytest.raises(ImbAutoError, match="limit"):
        read_bytes(COMPRESSORS[compression](b"a,b\n1,2\n" + b"\n" * 300_000))


@pytest.mark.usefixtures("low_expansion_limit")
@pytest.mark.parametrize(
    "text",
    [
        ",".join(f"c{index}" for index in range(200)) + "\n" + "1," * 199 + "1\n" + "1\n" * 2000,
        json.dumps({f"c{index}": 1 for index in range(200)}) + "\n{}" * 2000,
        "@relation r\n@attribute a {" + "x" * 5000 + "}\n@data\n" + "{}\n" * 2000,
    ],
    ids=["short rows", "absent fields", "sparse rows"],
)
def test_omitted_cells_count_towards_the_limit(text):
    with pytest.raises(ImbAutoError, match="limit"):
        read_bytes(text.encode())


@pytest.mark.usefixtures("low_expansion_limit")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_dictionary": False},
        {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
    ],
)
def test_repeated_parquet_strings_are_limited(options):
    table = pa.table({"text": ["x" * 10_000] * 500})
    pq.write_table(table, "table", compression="zstd", **options)
    with pytest.raises(ImbAutoError, match="limit"):
        read_table("table")


@pytest.mark.parametrize("encoding", [None, "DELTA_BYTE_ARRAY"])
def test_parquet_batches_shrink_for_long_strings(encoding, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_BATCH_BYTES", 100_000)
    table = pa.table({"text": ["short"] + ["x" * 10_000] * 99})
    pq.write_table(table, "table", use_dictionary=not encoding, column_encoding=encoding)
    with Path("table").open("rb") as file:
        batches = list(parquet.open_parquet(file, 10**9).read_columns([0]))
    assert max(batch.nbytes for batch in batches) <= 100_000
    assert pa.concat_tables(batches).equals(table)


def test_json_arrays_are_read_in_blocks(monkeypatch):
    monkeypatch.setattr(jsonl, "BLOCK_CHARACTERS", 7)
    records = [{"a": index, "b": f"}}, ]{index}"} for index in range(30)]
    assert read_bytes(json.dumps(records, indent=1).encode()).to_dict("records") == records


@pytest.mark.parametrize("suffix", ["", ",", ",]", '{"a": 3}]', '][{"a": 3}]'])
def test_malformed_json_arrays_are_rejected(suffix):
    with pytest.raises(ImbAutoError, match="Line 3 is not valid JSON"):
        read_bytes(('[\n{"a": 1},\n{"a": 2}' + suffix).encode())


@linux_only
@pytest.mark.parametrize("reference", ["BZ1048576", "XFD1048576"])
def test_distant_cell_is_rejected_only_in_the_selected_sheet(reference):
    workbook = openpyxl.Workbook()
    for sheet in workbook.create_sheet("near"), workbook.create_sheet("far"):
        sheet.append(["a", "b"])
        sheet.append([1, 2])
    workbook["far"][reference] = "x"
    workbook.save("table.xlsx")
    assert read_table("table.xlsx", sheet="near").shape == (1, 2)
    with pytest.raises(ImbAutoError, match="memory limit"):
        read_table("table.xlsx", sheet="far")


@linux_only
def test_repeated_shared_strings_are_limited(monkeypatch):
    monkeypatch.setattr(limits, "MIN_EXPANDED_BYTES", 60_000_000)
    workbook = openpyxl.Workbook()
    workbook.active.append(["a", "b"])
    workbook.save(buffer := io.BytesIO())
    row = '<row><c t="s"><v>0</v></c><c t="s"><v>0</v></c></row>'
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{row * 2000}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst><si><t>{'x' * 30_000}</t></si></sst>",
    }
    with zipfile.ZipFile(buffer) as source, zipfile.ZipFile("table.xlsx", "w") as destination:
        for name in {*source.namelist(), *parts}:
            destination.writestr(name, parts.get(name) or source.read(name))
    with pytest.raises(ImbAutoError, match="memory limit"):
        read_table("table.xlsx")


@pytest.mark.parametrize("corruption", ["truncated", "overwritten"])
@pytest.mark.parametrize("file_format", [*COMPRESSORS, "xlsx", "parquet"])
def test_corrupt_files_are_rejected(file_format, corruption):
    table = pd.DataFrame({"a": range(500), "b": [f"text {index**3}" for index in range(500)]})
    buffer = io.BytesIO()
    if file_format == "xlsx":
        table.to_excel(buffer)
    elif file_format == "parquet":
        table.to_parquet(buffer, write_page_checksum=True)
    else:
        buffer.write(COMPRESSORS[file_format](table.to_csv().encode()))
    content = buffer.getvalue()
    middle_offset = len(content) // 2
    suffix = b"" if corruption == "truncated" else bytes(200) + content[middle_offset + 200 :]
    with pytest.raises(ImbAutoError, match=r"table.*damaged"):
        read_bytes(content[:middle_offset] + suffix)

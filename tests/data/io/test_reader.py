import bz2
import gzip
import io
import lzma
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from imbauto.data import limits
from imbauto.data.io import delimited
from imbauto.data.io.reader import read_batches, read_table, split_target
from imbauto.data.preparation import prepare_task
from imbauto.errors import ImbAutoError, ImbAutoWarning

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.errors.ImbAutoWarning")

HEADER = "amount,ratio,city,label\n"
BODY = "1200.5,1.125,Köln,no\n3.25,2.375,Bern,yes\n-40.75,3.125,Köln,no\n7.5,4.625,Bern,yes\n"
CSV_TEXT = HEADER + BODY
MATRIX = [[1200.5, 1.125, 1], [3.25, 2.375, 0], [-40.75, 3.125, 1], [7.5, 4.625, 0]]
DECIMAL_COMMA_TEXT = CSV_TEXT.replace(",", ";").replace(".", ",")
ARFF = """% a comment
@RELATION 'my data'
@attribute amount numeric
@attribute ratio integer
@attribute city {Köln,Bern}
@attribute label {no,yes}
@data
"""
KEEL = """@relation sample
@attribute amount real [-50.0, 1300.0]
@attribute ratio real[1.0,5.0]
@attribute city{Köln, Bern}
@attribute label {no, yes}
@inputs amount, ratio, city
@outputs label
@data
"""


def write_file(content, name="table"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def compress_zip(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", text)
        archive.writestr("__MACOSX/._data.csv", "")
    return buffer.getvalue()


def make_workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return buffer.getvalue()


FRAME = pd.read_csv(io.StringIO(CSV_TEXT))
VARIANTS = {
    "clean": CSV_TEXT,
    "tabs": CSV_TEXT.replace(",", "\t"),
    "pipes": CSV_TEXT.replace(",", "|"),
    "spaces between cells": CSV_TEXT.replace(",", " "),
    "decimal commas": DECIMAL_COMMA_TEXT,
    "thousands points": DECIMAL_COMMA_TEXT.replace("1200", "1.200"),
    "thousands commas": CSV_TEXT.replace("1200.5", '"1,200.5"'),
    "padded quotes": CSV_TEXT.replace(",", ", ").replace("Bern", '"Bern"'),
    "padded cells": CSV_TEXT.replace(",", " , ").replace("\n", " \n"),
    "Windows": CSV_TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CSV_TEXT.replace("\n", "\r"),
    "byte-order mark": CSV_TEXT.encode("utf-8-sig"),
    "UTF-16": CSV_TEXT.encode("utf-16"),
    "title": "Sales report,,,\n,,,\n" + CSV_TEXT,
    "export details": "# Exported: May 1, 2024, 10:00\nAuthor:,Finance\n\n" + CSV_TEXT,
    "group names": "Money,,Place,Outcome\n" + CSV_TEXT,
    "declared separator": "sep=;\n" + DECIMAL_COMMA_TEXT,
    "units": HEADER + "EUR,%,,\n" + BODY,
    "total and note": CSV_TEXT + "Total,11.25,,\n\nSource: the ledger\n",
    "blank rows": CSV_TEXT.replace("yes\n", "yes\n\n  \n") + ",,,\n,,,\n",
    "separator after data": HEADER + BODY.replace("\n", ",\n"),
    "separator after all": CSV_TEXT.replace("\n", ",\n"),
    "database output": (HEADER + "---,---,---,---\n" + BODY).replace(",", "|") + "(4 rows)\n",
    "joined files": CSV_TEXT.replace("yes\n", "yes\n" + HEADER, 1),
    "header in capitals": HEADER.upper() + BODY,
    "gzip": gzip.compress(CSV_TEXT.encode()),
    "bzip2": bz2.compress(CSV_TEXT.encode()),
    "xz": lzma.compress(CSV_TEXT.encode()),
    "zstd": pa.compress(CSV_TEXT.encode(), "zstd", asbytes=True),
    "zip": compress_zip(CSV_TEXT),
    "Parquet": FRAME.set_axis([9, 3, 5, 1]).to_parquet(),
    "Parquet with bad notes": FRAME.to_parquet().replace(b'{"index_c', b"?" * 9),
    "Excel": make_workbook(cover=pd.DataFrame({"Sales": ["2024"]}), data=FRAME),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON array": FRAME.to_json(orient="records", indent=2),
    "ARFF": ARFF + BODY,
    "KEEL": KEEL + BODY.replace(",", ", "),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_gives_the_same_matrix_at_fit_and_prediction(variant):
    path = write_file(VARIANTS[variant])
    schema, task = prepare_task(*split_target(read_table(path), "label"))
    assert_array_equal(task.X, MATRIX)
    assert task.classes[task.y].tolist() == ["no", "yes", "no", "yes"]

    clean_schema, _ = prepare_task(FRAME.drop(columns="label"), FRAME["label"])
    for fitted_schema, source in (clean_schema, path), (schema, write_file(CSV_TEXT, "clean")):
        (batch,) = read_batches(source, fitted_schema)
        assert_array_equal(fitted_schema.transform(batch)[0], MATRIX)


@pytest.mark.parametrize("variant", ["clean", "gzip", "Parquet", "Excel"])
def test_read_table_reads_stdin(variant, monkeypatch):
    data = Path(write_file(VARIANTS[variant])).read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read_table("-")["amount"].tolist() == FRAME["amount"].tolist()


@pytest.mark.parametrize(
    ("variant", "pattern"),
    [("title", "Sales report"), ("total and note", "Total"), ("units", "EUR"), ("Excel", "'data'")],
)
def test_layout_inference_emits_notice(variant, pattern):
    with pytest.warns(ImbAutoWarning, match=pattern):
        read_table(write_file(VARIANTS[variant]))


def test_ip_addresses_do_not_imply_decimal_comma():
    table = read_table(write_file("ip,ratio\n192.168.100.101,1.125\n10.100.200.250,2.375\n"))
    assert table["ratio"].tolist() == [1.125, 2.375]


def test_ambiguous_point_emits_notice():
    with pytest.warns(ImbAutoWarning, match=r"'1\.200'"):
        read_table(write_file("amount;label\n950;a\n1.200;b\n"))


@pytest.mark.parametrize(
    "labels",
    [
        ["None", "NA"],
        ["01", "02"],
        ["1.0", "0.0"],
        ["1.50", "2.00"],
        ["+1", "-1"],
        ["TRUE", "FALSE"],
        ["0", "1"],
        ["1e3", "2e3"],
        ["12345678901234567890123", "2"],
    ],
)
def test_labels_are_read_verbatim(labels):
    rows = "".join(f"{i}.5,{label}\n" for i, label in enumerate([*labels * 3, ""]))
    _, task = prepare_task(*split_target(read_table(write_file("x,label\n" + rows)), "label"))
    assert [str(label) for label in task.classes[task.y]] == labels * 3


@pytest.mark.parametrize(
    ("content", "pattern"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        ("a,b,a\n1,2,3\n", "'a'"),
        ('{"a": 1, "a": 2}\n', "'a'"),
        (CSV_TEXT + "1,200.5,1,Bern,no\n", "Line 6 has 5 cells"),
        (CSV_TEXT + '1,1,"Bern,no\n2,2,Bern,no\n', "line 6 is never closed"),
        (CSV_TEXT + '1,1,Bern,"no\n2,2,Bern,no\n', "line 6 is never closed"),
        ("1.5,2.5,no\n3.5,1.5,no\n2.5,0.5,yes\n", "rather than column names"),
        ('{"a": 1}\n{"a": \n', "Line 2 is not valid JSON"),
        (ARFF + "1,2,Rome,no\n", "Rome"),
        (VARIANTS["gzip"][:-12], "truncated"),
        (VARIANTS["Parquet"][:-12], "damaged"),
        (VARIANTS["Excel"][:-400], "damaged"),
        (CSV_TEXT.encode("utf-16-le"), "--encoding"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_invalid_files_are_rejected_with_the_cause(content, pattern):
    with pytest.raises(ImbAutoError, match=pattern):
        read_table(write_file(content))


def test_errors_name_invalid_path_encoding_and_sheet():
    with pytest.raises(ImbAutoError, match=r"absent\.csv: No such file"):
        read_table("absent.csv")
    with pytest.raises(ImbAutoError, match="directory"):
        read_table(".")
    with pytest.raises(ImbAutoError, match=r"encoding.*'klingon'"):
        read_table(write_file(CSV_TEXT), encoding="klingon")
    with pytest.raises(ImbAutoError, match=r"'cover', 'data'.*'other'"):
        read_table(write_file(VARIANTS["Excel"]), sheet="other")


def test_legacy_encodings_are_decoded():
    assert read_table(write_file("a,b\nЁж,1\n".encode("cp1251")), encoding="cp1251")["a"][0] == "Ёж"
    content = ("a,b\n" + "plain,1\n" * 50_000 + "café,2\n").encode("cp1252")
    assert read_table(write_file(content))["a"].iloc[-1] == "café"


@pytest.mark.parametrize("first_row", [",unknown,unknown", "P01,high,low"])
def test_first_data_row_of_text_is_not_a_unit_row(first_row):
    assert len(read_table(write_file(f"id,a,b\n{first_row}\nP02,1,2\nP03,2,3\nP04,3,4\n"))) == 4


def test_url_is_rejected_without_leaking_password():
    with pytest.raises(ImbAutoError, match="URL") as error_info:
        read_table("http://ann:s3cret@127.0.0.1/table.csv")
    assert "s3cret" not in str(error_info.value)


def test_short_rows_are_padded_and_reported():
    with pytest.warns(ImbAutoWarning, match="line 6"):
        table = read_table(write_file(CSV_TEXT + "5.5,1.5\n"))
    assert table.iloc[-1].isna().tolist() == [False, False, True, True]


@pytest.mark.parametrize("header", ["0,1,2,label", "2019,2020,2021,label", ",a,b,label", "#,a,b,c"])
def test_numeric_and_unnamed_headers_are_accepted(header):
    table = read_table(write_file(f"{header}\n0,1.5,2.5,no\n1,3.5,4.5,yes\n2,0.5,1.5,no\n"))
    assert table.shape == (3, 4)
    assert table.columns[-1] == header.split(",")[-1]


def test_sparse_arff_uses_declared_categories():
    text = "@relation r\n@attribute x numeric\n@attribute k {5,7}\n@attribute class {a,b}\n@data\n"
    X, y = split_target(read_table(write_file(text + "{0 2.5}\n{1 7, 2 b}\n?,7,a\n")), None)
    assert y.tolist() == ["a", "b", "a"]
    assert_array_equal(prepare_task(X, y, checks=False)[1].X, [[2.5, 0], [0, 1], [np.nan, 1]])


def test_json_fields_may_be_absent_or_nested():
    table = read_table(write_file('{"a": 1}\n{"a": 2, "b": {"c": true}}\n'))
    assert table.fillna("").to_dict("list") == {"a": [1, 2], "b.c": ["", "true"]}


def test_split_target_separates_labels_and_rejects_unknown_columns():
    X, y = split_target(read_table(write_file(VARIANTS["KEEL"])), None, drop=["city"])
    assert (list(X), y.name) == (["amount", "ratio"], "label")
    with pytest.raises(ImbAutoError, match="--target"):
        split_target(FRAME, None)
    with pytest.raises(ImbAutoError, match=r"'lable'.*'label'"):
        split_target(FRAME, "lable")
    with pytest.raises(ImbAutoError, match="'town'"):
        split_target(FRAME, "label", ["town"])


def test_batches_preserve_values_and_keep_columns_verbatim(monkeypatch):
    keys = ["None", "NA", "01", "1.0", 'two\n"lines"'] * 400
    table = pd.DataFrame({"key": keys, "amount": ["1,200"] * 1999 + ["3.5"], "other": 1})
    table.to_csv("new.csv", index=False)
    schema, _ = prepare_task(FRAME[["amount"]], FRAME["label"])
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    batches = list(read_batches("new.csv", schema, keep=["key"]))
    assert len(batches) > 5
    assert pd.concat(batches)["key"].tolist() == keys
    numbers = np.vstack([schema.transform(batch)[0] for batch in batches])
    assert numbers.ravel().tolist() == [1200] * 1999 + [3.5]


@pytest.mark.parametrize("block_size", [10, 10_000])
@pytest.mark.parametrize("suffix", ["", ",,,\n" * 30, ",,,\nTotal,11.25,,\n,,,\n"])
@pytest.mark.parametrize("separators", [",,,\n", '"", ,,,\n'])
def test_separator_only_rows_are_retained_only_at_prediction(
    block_size, suffix, separators, monkeypatch
):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block_size)
    path = write_file(HEADER + (separators + BODY + "\n") * 40 + suffix)
    assert read_table(path)["amount"].tolist() == FRAME["amount"].tolist() * 40

    schema, _ = prepare_task(FRAME.drop(columns="label"), FRAME["label"])
    with pytest.warns(ImbAutoWarning, match="40 rows"):
        matrix = np.vstack([schema.transform(batch)[0] for batch in read_batches(path, schema)])
    assert_array_equal(matrix, [[np.nan] * 3, *MATRIX] * 40)


def test_missing_value_in_single_column_file_is_a_row():
    schema, _ = prepare_task(FRAME[["amount"]], FRAME["label"])
    pd.DataFrame({"amount": [1.5, None, 2.5]}).to_csv("new.csv", index=False)
    (batch,) = read_batches("new.csv", schema)
    assert_array_equal(schema.transform(batch)[0], [[1.5], [np.nan], [2.5]])


def test_batches_name_a_missing_column_and_allow_no_rows():
    schema, _ = prepare_task(FRAME.drop(columns="label"), FRAME["label"])
    with pytest.raises(ImbAutoError, match="'ratio'"):
        next(read_batches(write_file("amount,city\n1,Bern\n"), schema))
    (batch,) = read_batches(write_file(HEADER), schema)
    assert schema.transform(batch)[0].shape == (0, 3)


def test_a_model_without_names_reads_files_by_position():
    schema, _ = prepare_task(np.array(MATRIX), FRAME["label"])
    (batch,) = read_batches(write_file("id,a,b,c\nk1,1,2,3\n"), schema, keep=["id"])
    assert schema.transform(batch)[0].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("variant", ["clean", "Parquet"])
@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_size_limits_are_enforced(variant, limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(ImbAutoError, match=r"\b3\b"):
        read_table(write_file(VARIANTS[variant]))


@pytest.mark.parametrize("suffix", ["", ","])
def test_cell_length_limit_is_enforced(suffix):
    longest_cell = "x" * limits.MAX_CELL_LENGTH
    assert read_table(write_file(f"a,b\n1,{longest_cell}{suffix}\n"))["b"][0] == longest_cell
    with pytest.raises(ImbAutoError, match="1,000,000"):
        read_table(write_file(f"a,b\n1,{longest_cell}x{suffix}\n"))


def test_line_length_limit_is_enforced():
    with pytest.raises(ImbAutoError, match=f"{limits.MAX_LINE_LENGTH:,}"):
        read_table(write_file(gzip.compress(b"x" * 2 * limits.MAX_LINE_LENGTH, 1)))


def test_legacy_parquet_timestamps_keep_distant_years():
    times = pd.Series(np.array(["1500-01-01", "2024-05-06T07:08", "9999-12-31"], "datetime64[us]"))
    times.to_frame("time").to_parquet("table", use_deprecated_int96_timestamps=True)
    assert read_table("table")["time"].tolist() == times.tolist()


def test_parquet_dictionaries_are_categories():
    sizes = pd.Categorical(["large", "small"] * 3, ["small", "large"], ordered=True)
    table = pd.DataFrame({"code": pd.Categorical([30, 10, None, 20, 10, 30]), "size": sizes})
    table.to_parquet("table", row_group_size=2)
    actual_table = read_table("table")
    assert actual_table["code"].dtype == "category" and not actual_table["code"].cat.ordered
    assert actual_table["code"].dropna().tolist() == [30, 10, 20, 10, 30]
    assert actual_table["size"].dtype == sizes.dtype


@pytest.mark.parametrize("column_type", ["category", "text"])
def test_declared_columns_keep_their_text(column_type):
    versions = [f"1.{minor_version}" for minor_version in range(200)]
    path = write_file("Version,y\n" + "".join(f"{version},0\n" for version in versions))
    table = read_table(path, column_types={"version": column_type})
    assert table["Version"].tolist() == versions

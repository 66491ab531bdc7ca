from pathlib import Path

import pytest

from imbauto import ImbAutoError, ImbAutoWarning, read_table
from imbauto.data.io.reader import split_target

HEADER = "@relation r\n@attribute a numeric\n@attribute s string\n@attribute class {n,p}\n@data\n"


def read_arff(text):
    Path("table.arff").write_text(text)
    return read_table("table.arff")


@pytest.mark.parametrize(
    "row",
    [
        "1.5,x,p",
        "1.5\tx\tp",
        "1.5 x , p,",
        "1.5,'x',\"p\" % a comment, with a comma",
        "1.5,x,p,{1}",
        "{0 1.5, 1 x, 2 p}",
        "{0 1.5,1 'x',2 p}, {1.0}",
    ],
)
def test_dense_and_sparse_rows_are_parsed(row):
    assert read_arff(f"{HEADER}{row}\n").iloc[0].tolist() == [1.5, "x", "p"]


@pytest.mark.parametrize(
    ("token", "expected_text"),
    [("'?'", "?"), ("'a <null>'", "a <null>"), (r"'it\'s\t{5}'", "it's\t{5}"), ("1.10", "1.10")],
)
def test_strings_are_verbatim(token, expected_text):
    table = read_arff(f"{HEADER}1,{token},n\n2,?,p\n")
    assert table["s"].fillna("missing").tolist() == [expected_text, "missing"]


def test_instance_weights_are_reported():
    with pytest.warns(ImbAutoWarning, match="--weights"):
        assert read_arff(f"{HEADER}1,x,n,{{5}}\n2,y,p\n").shape == (2, 3)


@pytest.mark.parametrize(
    ("pattern", "value", "expected_date"),
    [
        ("yy-MM-dd", "24-11-03", "2024-11-03"),
        ("dd/MM/yy", "01/02/65", "1965-02-01"),
        ("yyyyMMdd", "20240102", "2024-01-02"),
        ("d MMM yyyy 'at' h:mm a", "3 Feb 2024 at 1:05 PM", "2024-02-03 13:05:00"),
        ("yyyy-MM-dd'T'HH:mm:ssZ", "2024-02-03T10:00:00+0100", "2024-02-03 10:00:00+01:00"),
    ],
)
def test_dates_follow_their_declared_format(pattern, value, expected_date):
    text = f'@relation r\n@attribute d date "{pattern}"\n@attribute y {{0}}\n@data\n"{value}",0\n'
    assert read_arff(text)["d"].tolist() == [expected_date]


@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
def test_keel_features_are_its_inputs():
    attributes = "".join(f"@attribute {name} real [0, 9]\n" for name in "yzab")
    table = read_arff(f"@relation r\n{attributes}@inputs b\n@outputs y, z\n@data\n1, 2, 3, 4\n")
    X, y = split_target(table, None)
    assert (X.to_dict("list"), y.name) == ({"b": [4]}, "y")


def test_nominal_columns_are_unordered_categories():
    assert not read_arff(f"{HEADER}1,x,p\n2,y,n\n")["class"].cat.ordered


@pytest.mark.parametrize(
    ("text", "error_pattern"),
    [
        (HEADER + "1,x\n", "Line 6.*3 values"),
        (HEADER + "1,x,n,n\n", "Line 6.*3 values"),
        (HEADER + "one,x,n\n", "Line 6.*'one'"),
        (HEADER + "1,'x,n\n", "Line 6"),
        (HEADER + "{3 1}\n", "Line 6.*0 to 2"),
        (HEADER.replace("string", "relational"), "Line 3.*'relational'"),
        (HEADER.replace("string", "date yyyy") + "1,x,n\n", "Line 6.*'x'"),
        (HEADER.replace("@data", "@inputs b\n@data"), "'b'"),
        (HEADER.replace("@data", ""), "@data"),
    ],
)
def test_invalid_files_are_rejected(text, error_pattern):
    with pytest.raises(ImbAutoError, match=error_pattern):
        read_arff(text)

import csv
import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from imbauto.data.io.writer import write_batches
from imbauto.errors import ImbAutoError


def write_and_parse(*batches):
    write_batches(batches, "out.csv")
    return list(csv.reader(io.StringIO(Path("out.csv").read_bytes().decode(), newline="")))


@pytest.mark.parametrize("dtype", [object, "str", "category"])
@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\t1", "\uff1d1", "-1\n=2"]
)
def test_formulas_become_text_in_cells_and_headers(text, dtype):
    assert write_and_parse(pd.DataFrame({text: [text]}, dtype=dtype)) == [["'" + text]] * 2


def test_non_formula_values_are_written_verbatim():
    texts = ["-1", "+1", "-1.5e-3", "-1,200.50", "-", "01", "None", 'say "hi", é\n', "a;=1"]
    assert write_and_parse(pd.DataFrame({"x": texts}))[1:] == [[text] for text in texts]
    assert '"a;=1"' in Path("out.csv").read_text(encoding="utf-8")
    typed_columns = {
        "i": pd.array([-1, None]),
        "f": [-1.0, np.nan],
        "b": [True, False],
        "p": [1 / 3, 1e-9],
    }
    assert write_and_parse(pd.DataFrame(typed_columns))[1:] == [
        ["-1", "-1.0", "True", "0.3333333333333333"],
        ["", "", "False", "1e-9"],
    ]


def test_batches_stream_to_standard_output_under_one_header(capfd):
    batch = pd.DataFrame({"a": [1], "b": ["x"]})
    assert write_batches([batch[:0], batch, pd.concat([batch, batch])]) == 3
    assert capfd.readouterr().out == "a,b\n" + "1,x\n" * 3


def test_interrupt_preserves_the_existing_file():
    def iter_then_interrupt():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    Path("out.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_batches(iter_then_interrupt(), "out.csv")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.csv", "earlier")]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_symlink_and_mode_are_preserved():
    Path("real.csv").touch(0o600)
    Path("out.csv").symlink_to("real.csv")
    write_and_parse(pd.DataFrame({"a": [1]}))
    assert Path("real.csv").read_text() == "a\n1\n"
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("output_path", ["absent/out.csv", ".", "out.parquet"])
def test_invalid_output_path_is_named_in_the_error(output_path):
    with pytest.raises(ImbAutoError, match=output_path):
        write_batches([pd.DataFrame({"a": [1]})], output_path)

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils import Bunch

import imbauto
from imbauto import ImbAutoError
from imbauto.storage.archive import pack_model, unpack_model

NOISE = np.random.default_rng(0).normal(size=5000)


def write_array(array):
    Path("file").write_bytes(pack_model((array,)).content)
    return Path("file")


def replace_member(content, name, transform, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer, "w") as target:
        for member in source.namelist():
            data = source.read(member)
            target.writestr(member, transform(data) if member == name else data, method)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("array", "max_size_ratio"),
    [
        (np.resize([-128, 128], 5000), 0.05),
        (np.resize([-1, 2**63 - 1, -(2**63)], 5000), 0.05),
        (np.resize(np.uint64([0, 2**64 - 1]), 5000), 0.05),
        ((40 * NOISE).astype(int).reshape(50, 100).T, 0.3),
        (np.append(NOISE.astype(np.float32), [np.nan, np.inf, -0.0]), 0.55),
        (np.append(NOISE, [1e300, 1e-300]), 1.05),
        (np.zeros(5000, [("index", np.int32), ("value", np.float64)]), 0.05),
        (np.zeros(2_000_000), 0.55),  # Compressed, it would exceed the reader's expansion limit.
    ],
)
def test_arrays_shrink_without_loss(array, max_size_ratio):
    path = write_array(array)
    [loaded_array] = unpack_model(path, tuple)
    assert_array_equal(loaded_array, array, strict=True)
    assert loaded_array.flags.f_contiguous == array.flags.f_contiguous
    assert path.stat().st_size < max_size_ratio * array.nbytes


@pytest.mark.parametrize(
    ("method", "message"), [(zipfile.ZIP_DEFLATED, "expand"), (zipfile.ZIP_BZIP2, "method 12")]
)
def test_load_rejects_unbounded_expansion(method, message):
    padding = bytes(10_000_000 if method == zipfile.ZIP_DEFLATED else 0)
    content = write_array(NOISE).read_bytes()
    Path("file").write_bytes(replace_member(content, "arrays.bin", lambda b: b + padding, method))
    with pytest.raises(ImbAutoError, match=message):
        imbauto.load("file")


def test_load_rejects_a_compressed_skops_member():
    def compress_schema(content):
        return replace_member(content, "schema.json", lambda schema: schema + b" " * 100_000)

    content = write_array(Bunch(a=1)).read_bytes()
    Path("file").write_bytes(replace_member(content, "objects.skops", compress_schema))
    with pytest.raises(ImbAutoError, match="expand"):
        imbauto.load("file")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([{"array": ["<f8", [5000], "C", 0]}] * 2, "total size"),
        ([{"array": ["<U999", [5000], "C", 0, "|u1", 0]}], "U999"),
    ],
)
def test_load_rejects_arrays_larger_than_their_data(nodes, message, rewrite_archive_member):
    rewrite_archive_member(write_array(NOISE), "model.json", lambda _: {"tuple": nodes})
    with pytest.raises(ImbAutoError, match=message):
        imbauto.load("file")

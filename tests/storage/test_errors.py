import os
import pickle
import resource
import signal
import zipfile
from pathlib import Path

import numpy as np
import pytest
import skops.io

import imbauto
from imbauto import ImbAutoError
from imbauto.storage.archive import pack_model, unpack_model
from imbauto.storage.model_file import check_writable


def test_truncated_or_corrupted_file_raises_or_predicts_the_same(model, make_imbalanced_table):
    X, _ = make_imbalanced_table(20)
    model.save("model")
    content, rng = Path("model").read_bytes(), np.random.default_rng(0)
    for length in 0, 3, 60, len(content) // 2, len(content) - 1:
        Path("truncated").write_bytes(content[:length])
        with pytest.raises(ImbAutoError, match="damaged"):
            imbauto.load("truncated")
    error_count = 0
    for index in [
        *rng.integers(len(content), size=30),
        *range(len(content) - 200, len(content), 7),
    ]:
        corrupted_content = bytearray(content)
        corrupted_content[index] ^= 0x10
        Path("corrupted").write_bytes(corrupted_content)
        try:
            loaded_model = imbauto.load("corrupted")
        except ImbAutoError as error:
            assert "damaged" in str(error)
            error_count += 1
        else:
            np.testing.assert_array_equal(loaded_model.predict_proba(X), model.predict_proba(X))
    assert error_count >= 30


def test_load_rejects_paths_that_are_not_models():
    Path("pickle").write_bytes(pickle.dumps([1, 2]))
    zipfile.ZipFile("zip", "w").close()
    for path, message in {
        "pickle": "not an imbauto model",
        "zip": "not an imbauto model",
        "absent": "No such file",
        ".": "directory",
    }.items():
        with pytest.raises(ImbAutoError, match=message):
            imbauto.load(path)


def test_newer_format_asks_for_an_upgrade(model, rewrite_archive_member):
    model.save("model")
    rewrite_archive_member(
        "model", "imbauto.json", lambda _: {"format_version": 99, "imbauto": "9.0"}
    )
    with pytest.raises(ImbAutoError, match=r"newer imbauto \(9.0\).*Upgrade"):
        imbauto.load("model")


@pytest.mark.parametrize(
    "node",
    [
        {"named": "os.getcwd"},
        {"named": "numpy.load"},
        {"named": "imbauto.files.write_atomically"},
        {"object": ["pathlib.PosixPath", {}]},
        {"object": ["imbauto.files.Path", {}]},
        {"object": ["imbauto.workers.process.Worker", {}]},
        {"object": ["numpy.memmap", {}]},
        {"object": ["untrusted_module.Thing", {}]},
        {"object": ["imbauto.notices.Notice", {}]},
        {"record": ["Imputer", {"levels": []}]},
        {"record": ["sklearn.svm.SVC", {}]},
    ],
    ids=str,
)
def test_file_cannot_name_code_outside_the_allowlist(
    model, rewrite_archive_member, node, monkeypatch
):
    Path("untrusted_module.py").write_text("open('imported', 'w').close()\nclass Thing: pass")
    monkeypatch.syspath_prepend(Path.cwd())
    model.save("model")
    rewrite_archive_member("model", "model.json", lambda _: node)
    with pytest.raises(ImbAutoError, match="not safe to load"):
        imbauto.load("model")
    assert not Path("imported").exists()


@pytest.mark.parametrize("is_declared", [True, False])
def test_skops_never_trusts_a_function(model, rewrite_archive_member, is_declared):
    from sklearn.metrics import f1_score

    model.save("model")
    content = skops.io.dumps([f1_score])
    with zipfile.ZipFile("model", "a") as archive:
        archive.writestr("objects.skops", content)
    names = skops.io.get_untrusted_types(data=content) if is_declared else []
    rewrite_archive_member("model", "imbauto.json", lambda header: header | {"skops_types": names})
    with pytest.raises(ImbAutoError, match="f1_score"):
        imbauto.load("model")


@pytest.mark.parametrize(
    ("path", "message"),
    [("absent/model", "no directory"), (".", "a directory"), ("pipe", "a device")],
)
def test_unwritable_path_raises_in_check_writable_and_save(model, path, message):
    os.mkfifo("pipe")
    for write_model in check_writable, model.save:
        with pytest.raises(ImbAutoError, match=message):
            write_model(path)
    assert [file.name for file in Path().iterdir()] == ["pipe"]


def test_full_disk_is_reported_and_keeps_the_previous_file(model):
    Path("model").write_bytes(b"previous")
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for write_model in check_writable, model.save:
        with pytest.raises(ImbAutoError, match="Cannot write model: File too large"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, original_limits[1]))
            try:
                write_model("model")
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
    assert {file.name: file.read_bytes() for file in Path().iterdir()} == {"model": b"previous"}


def test_kill_while_writing_keeps_the_previous_model(model):
    model.save("model")
    previous_content = Path("model").read_bytes()
    if (child := os.fork()) == 0:
        try:
            # The kernel ends the process at the byte where the file exceeds this size.
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (len(previous_content) // 2,) * 2)
            model.save("model")
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGXFSZ
    assert Path("model").read_bytes() == previous_content


def test_saving_again_keeps_a_private_file_private(model):
    Path("model").touch(0o600)
    model.save("model")
    assert Path("model").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("epoch", ["0", "99999999999"])
def test_save_accepts_a_source_date_epoch_outside_the_zip_range(monkeypatch, epoch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
    structured_array = np.ones(2, [("count", int)])  # It goes to objects.skops, also a ZIP archive.
    Path("model").write_bytes(pack_model(structured_array).content)
    np.testing.assert_array_equal(unpack_model(Path("model"), np.ndarray), structured_array)
    assert os.environ["SOURCE_DATE_EPOCH"] == epoch
